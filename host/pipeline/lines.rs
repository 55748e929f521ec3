//! Logs what becomes of messages.

use super::journal::Happening;
use crate::message::{Failure, Frame, Origin};
use crate::text::Allowance;

/// A storm of failures is mostly the same line, so this many a second of each kind are enough.
const LINES_PER_SECOND: u32 = 10;

pub(super) struct Lines {
    pipeline: String,
    retries: Allowance,
    give_ups: Allowance,
    stuck: Allowance,
}

impl Lines {
    pub fn new(pipeline: &str) -> Self {
        Self {
            pipeline: pipeline.into(),
            retries: Allowance::per_second(LINES_PER_SECOND),
            give_ups: Allowance::per_second(LINES_PER_SECOND),
            stuck: Allowance::per_second(LINES_PER_SECOND),
        }
    }

    pub fn write(&self, frame: &Frame<'_>, happening: Happening<'_>) {
        use Happening::*;
        let allowance = match happening {
            Retrying { .. } => self.retries.take(),
            GivenUp { .. } => self.give_ups.take(),
            Stuck { .. } | SkippedStep { .. } => self.stuck.take(),
            _ => Some(0),
        };
        let Some(left_out) = allowance else { return };
        let left_out = (left_out > 0).then_some(left_out);
        let (pipeline, origin, attempt) = (self.pipeline.as_str(), Origin(frame), frame.attempt);
        macro_rules! log {
            ($level:ident, $text:literal $(, $($fields:tt)*)?) => {
                tracing::$level!(pipeline, %origin, $($($fields)*,)? left_out, $text)
            };
        }
        match happening {
            Publishing { topic, .. } => log!(debug, "publishing", topic),
            Handled { outputs } => log!(debug, "handled", attempt, outputs),
            Dropped { by } => log!(debug, "dropped", by),
            Deferred { until } => log!(debug, "deferred", %until),
            Recovered => log!(debug, "recovered"),
            Retrying {
                failure: Failure { kind, reason, .. },
                at,
            } => log!(warn, "will retry", attempt, kind, reason, %at),
            GivenUp {
                failure: Failure { kind, reason, .. },
            } => log!(warn, "gave up", attempts = attempt, kind, reason),
            Stuck {
                plugin,
                reason,
                until,
            } => log!(error, "stuck", plugin, reason, next_try = %until),
            SkippedStep { plugin, reason } => {
                log!(warn, "skipped an optional recover step", plugin, reason)
            }
        }
    }
}
