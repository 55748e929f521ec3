use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Result;

pub type Out = BufWriter<StdoutLock<'static>>;

/// A reader such as `head` leaves when it has seen enough, and that is no error.
pub async fn print(write: impl AsyncFnOnce(&mut Out) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let has_left = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match write(&mut out).await.and_then(|()| Ok(out.flush()?)) {
        Err(error) if error.downcast_ref().is_some_and(has_left) => Ok(()),
        result => result,
    }
}
