use std::process::ExitCode;

/// Replaces `malloc` too, which librdkafka calls several times for each message.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc's `mi_option_purge_delay`, which the crate does not name.
const PURGE_DELAY_MS: libmimalloc_sys::mi_option_t = 15;

fn main() -> ExitCode {
    // With its default of a second, what a busy host has freed can take it past its memory bound.
    // SAFETY: it stores one number, and no other thread runs yet.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY_MS, 100) };
    reprise::cli::main()
}
