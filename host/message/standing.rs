use std::sync::Arc;

use super::{Assignment, Failure, KeyHash, Position, Time};
use crate::text::clip;

/// The bytes of a reason that are kept where there is little room.
pub const BRIEF_REASON: usize = 256;

/// What has happened to a message so far. One that has neither failed nor waited has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// Attempts made.
    pub attempts: u32,
    /// Nothing is done with the message before this.
    pub due: Time,
    pub first_failure: Option<Time>,
    pub stage: Stage,
    /// All of this was read from a retry copy's headers, so no commit needs to repeat it.
    pub on_copy: bool,
    /// Only for people to see. It is stored nowhere, so a restart forgets it.
    pub cause: Option<Arc<Cause>>,
}

/// Why a message waits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Failed { kind: String, reason: String },
    Stuck { plugin: String, reason: String },
}

impl Standing {
    pub fn is_stuck(&self) -> bool {
        matches!(
            self.stage,
            Stage::Decide { .. } | Stage::Recover { tries: 1.., .. }
        )
    }

    /// When a plugin next sees it. A copy may move between retry topics before that.
    pub fn next_at(&self) -> Time {
        match self.stage {
            Stage::Relay { until } => until,
            _ => self.due,
        }
    }

    /// Ends its wait, and says whether it did. A filter would only defer an untried message again.
    pub fn hasten(&mut self, now: Time) -> bool {
        let waits = self.next_at() > now && (self.attempts > 0 || self.is_stuck());
        if waits {
            self.due = now;
            if let Stage::Relay { .. } = self.stage {
                self.stage = Stage::Attempt;
            }
        }
        waits
    }

    /// Drops the bulk of its failure, which the buffer has no room for.
    pub fn shed_diagnostics(&mut self) {
        if let Stage::Decide { failure, .. } | Stage::Recover { failure, .. } = &mut self.stage {
            failure.reason = clip(&failure.reason, BRIEF_REASON).into();
            failure.backtrace = None;
        }
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        let text = self.stage.failure().map_or(0, |failure| {
            let backtrace = failure.backtrace.as_ref().map_or(0, String::len);
            size_of::<Failure>() + failure.kind.len() + failure.reason.len() + backtrace
        });
        size_of::<Self>() + text
    }
}

/// What is done with a message next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// Filters, then the handler.
    #[default]
    Attempt,
    /// Moves on to the retry topic that suits the rest of its wait.
    Relay { until: Time },
    /// Asks the retry plugin again, which has trapped `tries` times.
    Decide { failure: Box<Failure>, tries: u32 },
    /// Runs recover step `step`, which has failed `tries` times.
    Recover {
        failure: Box<Failure>,
        step: u32,
        tries: u32,
    },
}

impl Stage {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Attempt | Self::Relay { .. } => None,
            Self::Decide { failure, .. } | Self::Recover { failure, .. } => Some(failure),
        }
    }
}

/// How far work on one assignment has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub assignment: Assignment,
    /// Every message before this is either settled or listed in `unsettled`.
    pub read: Position,
    /// No message from here on has been settled under this assignment.
    pub settled: Position,
    /// In no particular order.
    pub unsettled: Vec<Unsettled>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsettled {
    pub position: Position,
    /// Set if the later messages of this key wait for this one.
    pub key: Option<KeyHash>,
    pub standing: Option<Box<Standing>>,
}
