//! Prepares what the binary embeds: the built-in plugins, and the files that `reprise new` writes.

#[path = "config/built_ins.rs"]
mod built_ins;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use built_ins::BUILT_INS;

const TARGET: &str = "wasm32-wasip2";
/// The SDKs' own checks, and what tools leave behind.
const NOT_FOR_PROJECTS: [&str; 8] = [
    "lint",
    "tests",
    "target",
    "node_modules",
    ".venv",
    "__pycache__",
    ".mypy_cache",
    ".ruff_cache",
];

fn main() {
    for input in ["plugins", "plugin-sdk"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    require_target();

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    // Beside the host's profile directories: inside one, the two Cargos would wait for each other.
    let profile = out.ancestors().nth(3).expect("OUT_DIR lies in a profile");
    let target_dir = profile.with_file_name("built-ins");
    let mut cargo = Command::new(env::var_os("CARGO").expect("Cargo sets CARGO"));
    cargo.args([
        "build",
        "--locked",
        "--profile",
        "plugin",
        "--target",
        TARGET,
    ]);
    cargo.arg("--target-dir").arg(&target_dir);
    cargo.args(
        BUILT_INS
            .iter()
            .map(|name| format!("--package=reprise-{name}")),
    );
    for host_only in [
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTFLAGS",
        "RUSTC_WORKSPACE_WRAPPER",
    ] {
        cargo.env_remove(host_only);
    }
    cargo.env_remove("CARGO_PROFILE_RELEASE_INCREMENTAL");
    let status = cargo.status().expect("Cargo starts");
    assert!(status.success(), "the built-in plugins did not build");

    let mut table = String::from("&[");
    for name in BUILT_INS {
        let file = format!("reprise_{}.wasm", name.replace('-', "_"));
        let path = target_dir.join(TARGET).join("plugin").join(file);
        table += &format!("({name:?}, include_bytes!({path:?})),");
    }
    fs::write(out.join("built_ins.rs"), table + "]").expect("OUT_DIR is writable");

    let sdk = fs::canonicalize("../plugin-sdk").expect("the SDK is beside the host");
    let table = format!("&[{}]", embed_files(&sdk, &sdk));
    fs::write(out.join("sdk.rs"), table).expect("OUT_DIR is writable");
}

/// A `(path from root, bytes),` for each file under `path`.
fn embed_files(root: &Path, path: &Path) -> String {
    if path.is_file() {
        let name = path.strip_prefix(root).expect("it is under the root");
        return format!("({name:?}, include_bytes!({path:?})),");
    }
    let entries = fs::read_dir(path).expect("the SDK is readable");
    let paths = entries.map(|entry| entry.expect("the SDK is readable").path());
    let mut paths: Vec<_> = paths.collect();
    paths.retain(|path| !NOT_FOR_PROJECTS.iter().any(|name| path.ends_with(name)));
    paths.sort();
    paths.iter().map(|path| embed_files(root, path)).collect()
}

fn require_target() {
    let rustc = env::var_os("RUSTC").expect("Cargo sets RUSTC");
    let asked = Command::new(rustc)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .expect("rustc starts");
    if !Path::new(String::from_utf8_lossy(&asked.stdout).trim()).is_dir() {
        eprintln!("The built-in plugins need Rust's WebAssembly target. Install it with:");
        eprintln!("    rustup target add {TARGET}");
        std::process::exit(1);
    }
}
