use std::ffi::{c_int, c_void};

const INIT_NO_ATEXIT: u64 = 0x0008_0000;

unsafe extern "C" {
    fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
}

/// OpenSSL frees its state as the process exits, which crashes any librdkafka thread that is still
/// at work. This stops that, if it comes before OpenSSL's first use.
pub fn keep_openssl_at_exit() {
    // SAFETY: librdkafka links OpenSSL, and the settings may be null.
    unsafe { OPENSSL_init_crypto(INIT_NO_ATEXIT, std::ptr::null()) };
}
