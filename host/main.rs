use std::process::ExitCode;

/// Replaces `malloc` too, which librdkafka calls several times for each message.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    reprise::cli::main()
}
