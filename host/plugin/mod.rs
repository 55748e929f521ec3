//! Runs WebAssembly plugins in their sandboxes.

mod bindings;
mod command;
mod deadline;
mod growth;
mod http;
mod instance;
mod load;
mod module;
mod output;
mod request;
mod restore;
mod runtime;
mod sandbox;
mod typed;
mod wrap;

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use wasmtime::Store;

pub use bindings::setup::{Broker, Hook};
pub use http::Transport;
pub use restore::Restored;
pub use runtime::Runtime;

use crate::config::{self, Secrets};
use crate::message::{Failure, Frame, frame_of};
use crate::text::clip;
use instance::{Export, Instance, guarded};
use sandbox::Sandbox;

/// A batch should take well under a millisecond, so one that takes this long is split up.
const BATCH_TIME: Duration = Duration::from_secs(1);
/// A recover step's line may be the only record of a message, so each call may log this many.
const LINES_PER_RECOVERY: u32 = 8;

const LONGEST_KIND: usize = 64;
const LONGEST_REASON: usize = 4 << 10;
const LONGEST_BACKTRACE: usize = 16 << 10;

/// What the plugins of one pipeline are told.
#[derive(Clone)]
pub struct Context {
    pub pipeline: String,
    pub broker: Broker,
    pub group: String,
    pub topics: Vec<String>,
    pub has_output: bool,
    /// None while loading the handler itself.
    pub handler_digest: Option<String>,
    pub secrets: Secrets,
}

/// One plugin with its settings, serving one hook. It makes instances as calls overlap.
///
/// A call's error is a fault: a trap, a broken limit or a failure to start. It takes the instance
/// with it.
pub struct Plugin {
    pub name: String,
    /// What it does, in its own words.
    pub summary: String,
    /// The topics that it may publish to.
    pub topics: Vec<String>,
    /// Those of them that it asked for.
    pub needed_topics: Vec<String>,
    pub config: config::Plugin,
    setup: bindings::setup::Context,
    code: Arc<runtime::Compiled>,
    runtime: Arc<Runtime>,
    gate: http::Gate,
    log: Arc<output::Log>,
    idle: Mutex<Vec<Instance>>,
    instances_made: AtomicU64,
    memory: Arc<AtomicUsize>,
}

impl Plugin {
    pub fn digest(&self) -> &str {
        &self.code.digest
    }

    /// The first digits of the digest, for people.
    pub fn version(&self) -> &str {
        clip(self.digest().trim_start_matches("sha256:"), 12)
    }

    pub fn hook(&self) -> Hook {
        self.setup.hook
    }

    /// The bytes of all its instances.
    pub fn memory(&self) -> usize {
        self.memory.load(Ordering::Relaxed)
    }

    /// The origins that it may call.
    pub fn origins(&self) -> &[url::Origin] {
        self.gate.origins()
    }

    /// Runs a filter or a handler on `count` frames, and returns its packed answers.
    pub async fn answer(&self, frames: &[u8], count: usize) -> Result<Vec<u8>, Failure> {
        let timeout = self.config.sandbox.timeout;
        let timeout = if count > 1 {
            timeout.min(BATCH_TIME)
        } else {
            timeout
        };
        if let Some(command) = &self.code.command {
            let mut answers = Box::pin(self.run_each(command, frames, timeout)).await;
            if let Err(fault) = &mut answers {
                self.tidy(fault);
            }
            return answers;
        }
        let group = &self.setup.group;
        self.call(
            &frame_of(frames),
            timeout,
            async |export, store| match export {
                Export::PackedFilter(guest) => guest.call_check(store, group, frames).await,
                Export::PackedHandler(guest) => guest.call_handle(store, group, frames).await,
                Export::Filter(guest) => typed::check_each(guest, store, group, frames).await,
                Export::Handler(guest) => typed::handle_each(guest, store, group, frames).await,
                _ => unreachable!("it was loaded as a filter or a handler"),
            },
        )
        .await
    }

    /// The time until the next attempt, or None to give up.
    pub async fn retry_delay(
        &self,
        frame: &Frame<'_>,
        failure: &Failure,
        elapsed: Duration,
    ) -> Result<Option<Duration>, Failure> {
        let message = typed::message(&self.setup.group, frame);
        let (failure, elapsed) = (failure.clone().into(), elapsed.as_millis() as u64);
        self.call(frame, self.config.sandbox.timeout, async |export, store| {
            let Export::Retry(guest) = export else {
                unreachable!("it was loaded as a retry plugin")
            };
            let delay = guest
                .call_delay_ms(store, &message, &failure, elapsed)
                .await?;
            Ok(delay.map(Duration::from_millis))
        })
        .await
    }

    /// Runs a recover step, and returns its answer packed as a handler's is.
    pub async fn recover(&self, frame: &Frame<'_>, failure: &Failure) -> Result<Vec<u8>, Failure> {
        let (message, failure) = (
            typed::message(&self.setup.group, frame),
            failure.clone().into(),
        );
        self.log.allowance.give_back(LINES_PER_RECOVERY);
        self.call(frame, self.config.sandbox.timeout, async |export, store| {
            let Export::Recover(guest, _) = export else {
                unreachable!("it was loaded as a recover step")
            };
            let mut answer = Vec::new();
            typed::write_reply(
                guest.call_recover(store, &message, &failure).await?,
                &mut answer,
            );
            Ok(answer)
        })
        .await
    }

    /// Bounds a failure that this plugin reported, and scrubs secrets from it.
    pub fn tidy(&self, failure: &mut Failure) {
        let tidy = |text: &mut String, limit| *text = self.log.secrets.scrub_clipped(text, limit);
        tidy(&mut failure.kind, LONGEST_KIND);
        tidy(&mut failure.reason, LONGEST_REASON);
        if let Some(backtrace) = &mut failure.backtrace {
            tidy(backtrace, LONGEST_BACKTRACE);
        }
    }

    /// Frees the instances that no call is using.
    pub fn rest(&self) {
        self.idle().clear();
    }

    /// `first` is the first of the messages that it is about.
    async fn call<T>(
        &self,
        first: &Frame<'_>,
        timeout: Duration,
        call: impl AsyncFnOnce(&Export, &mut Store<Sandbox>) -> wasmtime::Result<T>,
    ) -> Result<T, Failure> {
        let attempt = async {
            let idle = self.idle().pop();
            let mut instance = match idle {
                Some(instance) => instance,
                // Boxed, or every call's future would have room for it.
                None => Box::pin(self.instantiate()).await?,
            };
            let Instance { store, export, .. } = &mut instance;
            store.data_mut().gate.follow(first.headers);
            let result = guarded(store, timeout, async |store| call(export, store).await).await?;
            self.keep(instance);
            Ok(result)
        };
        let mut result = attempt.await;
        if let Err(fault) = &mut result {
            self.tidy(fault);
        }
        result
    }

    fn keep(&self, mut instance: Instance) {
        let (sandbox, limit) = (instance.store.data_mut(), self.config.sandbox.memory);
        if instance.growth.is_tolerable(sandbox.memory, limit) && !sandbox.leaks_handles() {
            self.idle().push(instance);
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Instance>> {
        self.idle.lock().expect("no holder panics")
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Filter => "filter",
            Self::Handler => "handler",
            Self::Retry => "retry",
            Self::Recover => "recover",
        })
    }
}
