//! What is remembered of a pipeline for its operators. It lasts through swaps and reconnections.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use prometheus_client::metrics::histogram::Histogram;
use serde::{Deserialize, Serialize};

use super::{Plan, Tally};
use crate::message::{BRIEF_REASON, Cause, Clock, Failure, Frame, Origin, Time};
use crate::text::clip;

/// Plugins name the kinds, and each becomes a series of a metric.
const MOST_KINDS: usize = 16;
const OTHER_KINDS: &str = "other";
const MOST_CHANGES: usize = 50;
/// Waiting messages share their causes, which the buffer does not count.
const MOST_CAUSES: usize = 1024;
const CALL_SECONDS: [f64; 16] = [
    0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
    30.0,
];

pub struct Logbook {
    pages: Mutex<Pages>,
    causes: Mutex<Causes>,
    pub call_seconds: Histogram,
}

#[derive(Clone, Default)]
pub struct Pages {
    pub counts: Counts,
    pub paused: bool,
    /// What stopped it, if it has not been started since.
    pub error: Option<String>,
    pub failures: Vec<Failures>,
    /// The newest first.
    pub changes: VecDeque<Change>,
    pub change_counts: BTreeMap<ChangeKind, u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    #[serde(flatten)]
    pub tally: Tally,
    /// From the source topics. A message that is read again counts again.
    pub received: u64,
    pub attempts: u64,
    pub failed: u64,
    pub given_up: u64,
    pub skipped: u64,
    pub calls: u64,
    pub call_seconds: f64,
}

/// The failures of one kind, and the last of them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Failures {
    pub kind: String,
    pub count: u64,
    pub reason: String,
    pub id: String,
    pub at: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub at: Time,
    pub kind: ChangeKind,
    pub detail: String,
    /// The handler's, afterwards.
    pub version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Started,
    Swapped,
    RolledBack,
    Refused,
    Reconnected,
    Removed,
    Paused,
    Resumed,
    Retried,
    Skipped,
}

#[derive(Default)]
struct Causes {
    known: HashSet<Arc<Cause>>,
    /// Since those that no message holds were last let go.
    misses: usize,
}

impl Default for Logbook {
    fn default() -> Self {
        Self {
            pages: Mutex::default(),
            causes: Mutex::default(),
            call_seconds: Histogram::new(CALL_SECONDS),
        }
    }
}

impl Logbook {
    pub fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().expect("no holder panics")
    }

    /// `plan` is the one that runs afterwards, or None if that is the same as before.
    pub fn note_change(&self, kind: ChangeKind, detail: impl Into<String>, plan: Option<&Plan>) {
        let mut pages = self.pages();
        let before = pages.changes.front().map(|it| it.version.as_str());
        let version = plan.map(|plan| plan.handler.version()).or(before);
        let change = Change {
            at: Clock::System.now(),
            kind,
            detail: detail.into(),
            version: version.unwrap_or_default().into(),
        };
        pages.changes.truncate(MOST_CHANGES - 1);
        pages.changes.push_front(change);
        *pages.change_counts.entry(kind).or_default() += 1;
    }

    pub(super) fn note_call(&self, tally: Tally, attempts: usize, took: Duration) {
        self.call_seconds.observe(took.as_secs_f64());
        let counts = &mut self.pages().counts;
        counts.tally += tally;
        counts.attempts += attempts as u64;
        counts.calls += 1;
        counts.call_seconds += took.as_secs_f64();
    }

    pub(super) fn note_failure(&self, frame: &Frame<'_>, failure: &Failure, is_last: bool) {
        let mut latest = Failures {
            kind: failure.kind.clone(),
            count: 1,
            reason: clip(&failure.reason, BRIEF_REASON).into(),
            id: Origin(frame).to_string(),
            at: Clock::System.now(),
        };
        let pages = &mut *self.pages();
        pages.counts.failed += 1;
        pages.counts.given_up += u64::from(is_last);
        let kinds = &mut pages.failures;
        if kinds.len() >= MOST_KINDS && kinds.iter().all(|it| it.kind != latest.kind) {
            latest.reason = format!("{}: {}", latest.kind, latest.reason);
            latest.kind = OTHER_KINDS.into();
        }
        if let Some(index) = kinds.iter().position(|it| it.kind == latest.kind) {
            latest.count += kinds.remove(index).count;
        }
        kinds.insert(0, latest);
    }

    /// The one copy of this cause. None if too many different ones are held.
    pub(super) fn share(&self, cause: Cause) -> Option<Arc<Cause>> {
        let causes = &mut *self.causes.lock().expect("no holder panics");
        if let Some(known) = causes.known.get(&cause) {
            return Some(known.clone());
        }
        causes.misses += 1;
        if causes.misses >= MOST_CAUSES / 8 {
            causes.misses = 0;
            causes.known.retain(|known| Arc::strong_count(known) > 1);
        }
        (causes.known.len() < MOST_CAUSES).then(|| {
            let cause = Arc::new(cause);
            causes.known.insert(cause.clone());
            cause
        })
    }
}
