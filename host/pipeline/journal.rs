//! Counts what becomes of messages, and passes it on to the log.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lines::Lines;
use super::logbook::Logbook;
use crate::message::{Failure, Frame, Record, Time};

#[derive(Clone, Copy, Debug)]
pub enum Happening<'a> {
    /// An output of the handler or of a recover step.
    Publishing {
        topic: &'a str,
        record: Record<'a>,
    },
    Handled {
        outputs: u32,
    },
    Dropped {
        by: &'a str,
    },
    Deferred {
        until: Time,
    },
    /// The frame's attempt failed, and another will be made.
    Retrying {
        failure: &'a Failure,
        at: Time,
    },
    /// Recovery begins. The frame's attempt is the number made.
    GivenUp {
        failure: &'a Failure,
    },
    Stuck {
        plugin: &'a str,
        reason: &'a str,
        /// How often in a row the plugin has failed on this message.
        failures: u32,
        until: Time,
    },
    /// An optional recover step has failed too often.
    SkippedStep {
        plugin: &'a str,
        reason: &'a str,
    },
    Recovered,
}

/// Told of everything that happens, as `reprise test` needs to be.
pub type Observer = Arc<dyn Fn(&Frame<'_>, Happening<'_>) + Send + Sync>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub handled: u64,
    pub dropped: u64,
    pub deferred: u64,
    pub retried: u64,
    pub recovered: u64,
    /// Outputs of the handler.
    pub published: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.handled += more.handled;
        self.dropped += more.dropped;
        self.deferred += more.deferred;
        self.retried += more.retried;
        self.recovered += more.recovered;
        self.published += more.published;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            handled,
            dropped,
            deferred,
            retried,
            recovered,
            published,
        } = self;
        write!(
            f,
            "{handled} handled, {dropped} dropped, {recovered} given up on and recovered; "
        )?;
        write!(
            f,
            "{retried} retried, {deferred} deferred, {published} published"
        )
    }
}

pub(super) struct Journal {
    observer: Option<Observer>,
    /// Whether anyone wants to hear of messages for which all goes well.
    verbose: bool,
    lines: Lines,
    pub logbook: Arc<Logbook>,
}

impl Journal {
    pub fn new(pipeline: &str, observer: Option<Observer>) -> Self {
        Self {
            verbose: observer.is_some() || tracing::enabled!(tracing::Level::DEBUG),
            observer,
            lines: Lines::new(pipeline),
            logbook: Arc::default(),
        }
    }

    /// `frame` is called only if the message is to be named.
    #[inline]
    pub fn note<'a>(
        &self,
        tally: &mut Tally,
        frame: impl FnOnce() -> Frame<'a>,
        happening: Happening<'_>,
    ) {
        use Happening::*;
        match happening {
            Handled { outputs } => {
                tally.handled += 1;
                tally.published += u64::from(outputs);
            }
            Dropped { .. } => tally.dropped += 1,
            Deferred { .. } => tally.deferred += 1,
            Retrying { .. } => tally.retried += 1,
            Recovered => tally.recovered += 1,
            Publishing { .. } | GivenUp { .. } | Stuck { .. } | SkippedStep { .. } => {}
        }
        if self.verbose
            || !matches!(
                happening,
                Handled { .. } | Dropped { .. } | Deferred { .. } | Recovered
            )
        {
            self.tell(&frame(), happening);
        }
    }

    #[inline]
    pub fn note_output(&self, frame: &Frame<'_>, topic: &str, record: Record<'_>) {
        if self.verbose {
            self.tell(frame, Happening::Publishing { topic, record });
        }
    }

    fn tell(&self, frame: &Frame<'_>, happening: Happening<'_>) {
        if let Some(observer) = &self.observer {
            observer(frame, happening);
        }
        if let Happening::Retrying { failure, .. } | Happening::GivenUp { failure } = happening {
            let is_last = matches!(happening, Happening::GivenUp { .. });
            self.logbook.note_failure(frame, failure, is_last);
        }
        self.lines.write(frame, happening);
    }
}
