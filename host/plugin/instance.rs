use std::pin::pin;
use std::time::Duration;

use wasmtime::component::{self, InstancePre, ResourceTableError};
use wasmtime::{Store, WasmBacktrace};

use super::Hook;
use super::bindings::{
    filter, handler, packed_filter, packed_handler, recover, restore, retry, setup,
};
use super::growth::Growth;
use super::module::Panic;
use super::sandbox::{Exceeded, MOST_HANDLES, Sandbox};
use crate::message::{Failure, failure, kind};

/// The export that serves a plugin's hook.
pub(super) enum Export {
    Filter(filter::Guest),
    PackedFilter(packed_filter::Guest),
    Handler(handler::Guest),
    PackedHandler(packed_handler::Guest),
    Retry(retry::Guest),
    Recover(recover::Guest, Option<restore::Guest>),
}

impl Export {
    /// Prefers the packed shape where a plugin has both.
    pub fn find(
        hook: Hook,
        linked: &InstancePre<Sandbox>,
        store: &mut Store<Sandbox>,
        instance: &component::Instance,
    ) -> wasmtime::Result<Self> {
        macro_rules! load {
            ($interface:ident) => {
                $interface::GuestIndices::new(linked)
                    .and_then(|indices| indices.load(&mut *store, instance))
            };
            ($interface:ident as $variant:ident) => {
                load!($interface).map(Self::$variant)
            };
        }
        match hook {
            Hook::Filter => {
                load!(packed_filter as PackedFilter).or_else(|_| load!(filter as Filter))
            }
            Hook::Handler => {
                load!(packed_handler as PackedHandler).or_else(|_| load!(handler as Handler))
            }
            Hook::Retry => load!(retry as Retry),
            Hook::Recover => Ok(Self::Recover(load!(recover)?, load!(restore).ok())),
        }
    }
}

/// A plugin that has been given its settings. A call that fails leaves it unfit for another.
pub(super) struct Instance {
    pub store: Store<Sandbox>,
    pub export: Export,
    pub needs: Option<setup::Needs>,
    pub growth: Growth,
}

/// Runs guest code under a time limit, and turns a trap or a broken limit into a failure.
pub(super) async fn guarded<T>(
    store: &mut Store<Sandbox>,
    timeout: Duration,
    call: impl AsyncFnOnce(&mut Store<Sandbox>) -> wasmtime::Result<T>,
) -> Result<T, Failure> {
    store.data_mut().virtual_time_left = timeout;
    // Two, because the first tick may be about to come.
    store.set_epoch_deadline(2);
    let deadline = store.data().deadline.clone();
    let result = deadline.limit(timeout, pin!(call(store))).await;
    let result = result.unwrap_or_else(|| Err(Exceeded::Time.into()));
    store.data().stdout.finish();
    let last_words = store.data().stderr.finish();
    result.map_err(|error| fault(&error, &last_words, timeout, store.data()))
}

fn fault(
    error: &wasmtime::Error,
    last_words: &[String],
    timeout: Duration,
    sandbox: &Sandbox,
) -> Failure {
    if let Some(panic) = error.downcast_ref::<Panic>() {
        return Failure {
            backtrace: Some(panic.backtrace.clone()),
            ..failure(kind::TRAP, panic.to_string())
        };
    }
    let (kind, reason) = match error.downcast_ref() {
        Some(Exceeded::Time) => {
            let timeout = humantime::format_duration(timeout);
            (
                kind::TIMEOUT,
                format!("the plugin took longer than {timeout}"),
            )
        }
        Some(Exceeded::Memory) => {
            let wanted = bytesize::ByteSize(sandbox.memory as u64);
            (
                kind::MEMORY,
                format!("the plugin wanted {wanted}, which is over its limit"),
            )
        }
        Some(Exceeded::Result) => (kind::TRAP, Exceeded::Result.to_string()),
        // wasmtime keeps this error's type to itself.
        None if error.root_cause().to_string().contains("for hostcalls") => {
            (kind::TRAP, Exceeded::Result.to_string())
        }
        None if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => (
            kind::TRAP,
            format!(
                "the plugin is over the limit of {MOST_HANDLES} open streams, files and requests"
            ),
        ),
        // A panic's message goes to stderr, and says more than the trap that follows it.
        None if !last_words.is_empty() => (
            kind::TRAP,
            format!("{} ({})", last_words.join(" "), error.root_cause()),
        ),
        None => (kind::TRAP, error.root_cause().to_string()),
    };
    Failure {
        backtrace: error
            .downcast_ref::<WasmBacktrace>()
            .map(ToString::to_string),
        ..failure(kind, reason)
    }
}
