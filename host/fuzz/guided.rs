use std::ffi::{CString, c_char, c_int};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, fs};

use libfuzzer_sys::fuzz_target;

static PROPERTY: OnceLock<fn(&[u8])> = OnceLock::new();

fuzz_target!(|bytes: &[u8]| PROPERTY.get().expect("it is set first")(bytes));

type Target = unsafe extern "C" fn(*const u8, usize) -> c_int;

unsafe extern "C" {
    fn LLVMFuzzerTestOneInput(bytes: *const u8, length: usize) -> c_int;
    fn LLVMFuzzerRunDriver(count: *mut c_int, list: *mut *mut *mut c_char, target: Target)
    -> c_int;
}

/// Takes over the process, and ends it. `run`, beside this file, sets the variables.
pub fn check(samples: &[impl AsRef<[u8]>], property: fn(&[u8])) {
    PROPERTY.set(property).expect("one property a process");
    let variable = |name| env::var(name).expect("use ./dev fuzz");
    let corpus = PathBuf::from(variable("FUZZ_CORPUS"));
    for (index, sample) in samples.iter().enumerate() {
        fs::write(corpus.join(format!("sample-{index}")), sample).expect("the corpus is writable");
    }
    let arguments = [
        "fuzz".to_owned(),
        corpus.display().to_string(),
        // An input that fails joins the corpus, so the next run tries it first.
        format!("-artifact_prefix={}/", corpus.display()),
        format!("-max_total_time={}", variable("FUZZ_SECONDS")),
        "-timeout=20".to_owned(),
        "-rss_limit_mb=1024".to_owned(),
    ];
    let mut list = arguments.map(|it| CString::new(it).expect("it is a path").into_raw());
    let (mut count, mut list) = (list.len() as c_int, list.as_mut_ptr());
    // SAFETY: the list holds that many C strings, which are never freed.
    unsafe { LLVMFuzzerRunDriver(&mut count, &mut list, LLVMFuzzerTestOneInput) };
}
