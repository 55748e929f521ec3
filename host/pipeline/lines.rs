//! Logs what becomes of messages.

use tracing::Level;

use super::journal::Happening;
use crate::log::Repeat;
use crate::message::{Failure, Frame, Origin, Trace};

pub(super) struct Lines {
    pipeline: String,
}

impl Lines {
    pub fn new(pipeline: &str) -> Self {
        let pipeline = pipeline.into();
        Self { pipeline }
    }

    pub fn write(&self, frame: &Frame<'_>, happening: Happening<'_>) {
        use Happening::*;
        let (pipeline, origin, attempt) = (self.pipeline.as_str(), Origin(frame), frame.attempt);
        macro_rules! log {
            ($level:ident, $line:literal $(, $($fields:tt)*)?) => {
                tracing::event!(
                    Level::$level,
                    pipeline,
                    %origin,
                    $($($fields)*,)?
                    trace_id = Trace::of(frame.headers).map(Trace::id),
                    $line
                )
            };
        }
        macro_rules! log_news {
            ($level:ident, $line:literal, ($plugin:expr, $kind:expr, $reason:expr), $($fields:tt)*) => {{
                let repeat = Repeat {
                    level: Level::$level,
                    pipeline: Some(pipeline),
                    plugin: $plugin,
                    line: $line,
                    kind: $kind,
                    reason: $reason,
                };
                if tracing::enabled!(Level::$level) && repeat.is_news() {
                    let Repeat { plugin, kind, reason, .. } = repeat;
                    log!($level, $line, $($fields)*, plugin, kind, reason)
                }
            }};
        }
        match happening {
            Publishing { topic, .. } => log!(DEBUG, "publishing", topic),
            Handled { outputs } => log!(DEBUG, "handled", attempt, outputs),
            Dropped { by } => log!(DEBUG, "dropped", by),
            Deferred { until } => log!(DEBUG, "deferred", %until),
            Recovered => log!(DEBUG, "recovered"),
            Retrying {
                failure: Failure { kind, reason, .. },
                at,
            } => log_news!(WARN, "will retry", (None, Some(kind), reason), attempt, %at),
            GivenUp {
                failure: Failure { kind, reason, .. },
            } => log_news!(
                WARN,
                "gave up",
                (None, Some(kind), reason),
                attempts = attempt
            ),
            Stuck {
                plugin,
                reason,
                until,
                ..
            } => log_news!(ERROR, "stuck", (Some(plugin), None, reason), next_try = %until),
            SkippedStep { plugin, reason } => log_news!(
                WARN,
                "skipped an optional recover step",
                (Some(plugin), None, reason),
                attempts = attempt
            ),
        }
    }
}
