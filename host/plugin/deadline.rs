//! A call's time limit: the time since it began, less the time for which it yielded its core.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;

/// Shared by the ticks, which stop a guest that computes, and the timer, which stops one that waits.
#[derive(Clone)]
pub(super) struct Deadline(Arc<Mutex<Instant>>);

impl Deadline {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    /// None if the time ran out while `call` was waiting.
    pub async fn limit<T>(
        &self,
        timeout: Duration,
        mut call: impl Future<Output = T> + Unpin,
    ) -> Option<T> {
        let mut end = Instant::now() + timeout;
        *self.end() = end;
        loop {
            // A timer polls the call before it gives up, which ends a yield and so moves the end.
            match tokio::time::timeout_at(end, &mut call).await {
                Ok(result) => return Some(result),
                Err(_) if self.has_passed() => return None,
                Err(_) => end = *self.end(),
            }
        }
    }

    pub fn has_passed(&self) -> bool {
        *self.end() <= Instant::now()
    }

    /// Lets other tasks have the core, at no cost to this call.
    pub async fn yield_core(self) {
        let since = Instant::now();
        tokio::task::yield_now().await;
        *self.end() += since.elapsed();
    }

    fn end(&self) -> MutexGuard<'_, Instant> {
        self.0.lock().expect("no holder panics")
    }
}
