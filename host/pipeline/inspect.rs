//! The driver's answers to questions about what it holds.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Plan;
use super::driver::Driver;
use super::outbox::Delay;
use crate::message::{BRIEF_REASON, Cause, Origin, Standing, Time, frame_of};
use crate::schedule::{Census, Gauges, Ticket};
use crate::text::clip;

/// A census serves this long for each message held: five seconds for a million. That keeps its
/// cost under a hundredth of the driver's time, however often it is asked for.
const CENSUS_LIFE: Duration = Duration::from_micros(5);
const LONGEST_KEY: usize = 256;

pub struct Snapshot {
    /// After a rollback, this is not the one that was last loaded.
    pub plan: Arc<Plan>,
    pub is_stopping: bool,
    pub gauges: Gauges,
    pub waiting: usize,
    pub stuck: usize,
    pub stuck_longest: Option<Held>,
    pub oldest_unsettled: Option<Time>,
    /// The retry topics that it reads.
    pub retry_topics: Vec<String>,
    /// Of the output that has awaited its broker the longest.
    pub publishing: Option<Delay>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub stuck: Vec<Held>,
    pub waiting: Vec<Held>,
}

/// A message that waits or is stuck.
#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    pub id: String,
    pub key: Option<String>,
    pub timestamp: Option<Time>,
    pub attempts: u32,
    pub first_failure: Option<Time>,
    pub state: HeldState,
    pub next_at: Time,
    pub behind: usize,
    pub failure: Option<Failed>,
    pub stuck: Option<Stuck>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeldState {
    Deferred,
    Retrying,
    Stuck,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failed {
    pub kind: String,
    pub reason: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stuck {
    pub plugin: String,
    pub reason: String,
}

/// The last census, and until when it serves.
pub(super) type Counted = Option<(Arc<Census>, Instant)>;

impl Snapshot {
    /// Of a pipeline that has ended.
    pub fn ended(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            is_stopping: true,
            gauges: Gauges::default(),
            waiting: 0,
            stuck: 0,
            stuck_longest: None,
            oldest_unsettled: None,
            retry_topics: Vec::new(),
            publishing: None,
        }
    }
}

impl Held {
    pub(super) fn new(id: &dyn Display, standing: &Standing) -> Self {
        let failed = |kind: &str, reason: &str| Failed {
            kind: kind.into(),
            reason: clip(reason, BRIEF_REASON).into(),
        };
        let mut failure = (standing.stage.failure()).map(|it| failed(&it.kind, &it.reason));
        let mut stuck = None;
        match standing.cause.as_deref().cloned() {
            Some(Cause::Failed { kind, reason }) => failure = Some(Failed { kind, reason }),
            Some(Cause::Stuck { plugin, reason }) => stuck = Some(Stuck { plugin, reason }),
            None => {}
        }
        Self {
            id: id.to_string(),
            key: None,
            timestamp: None,
            attempts: standing.attempts,
            first_failure: standing.first_failure,
            state: match standing.attempts {
                _ if standing.is_stuck() => HeldState::Stuck,
                0 => HeldState::Deferred,
                _ => HeldState::Retrying,
            },
            next_at: standing.next_at(),
            behind: 0,
            failure,
            stuck,
        }
    }
}

impl Driver {
    pub fn snapshot(&mut self, now: Time) -> Snapshot {
        let census = self.census();
        let wiring = &self.work.wiring;
        let outboxes = wiring.outboxes.values().chain(&wiring.output);
        let publishing = outboxes.filter_map(|it| it.delay());
        let publishing = publishing.min_by_key(|delay| delay.since);
        // A message whose outputs are queued has been let go of, and its timestamp with it.
        let handled = (publishing.as_ref()).map(|it| now.before(it.since.elapsed()));
        let firsts = census.firsts.iter();
        let timestamps = firsts.filter_map(|&it| timestamp(self.scheduler.see(it)?.body));
        let rungs = wiring.ladder.rungs.iter().map(|rung| rung.topic.clone());
        Snapshot {
            plan: self.work.plan.clone(),
            is_stopping: self.drains.is_stopping(),
            gauges: self.scheduler.gauges(now),
            waiting: census.waiting,
            stuck: census.stuck,
            stuck_longest: census.stuck_longest.iter().find_map(|&it| self.held(it)),
            oldest_unsettled: timestamps.chain(handled).min(),
            retry_topics: (rungs.filter(|it| !self.work.plan.sources.contains(it))).collect(),
            publishing,
        }
    }

    pub fn listing(&mut self) -> Listing {
        let census = self.census();
        let list = |tickets: &[Ticket]| tickets.iter().filter_map(|&it| self.held(it)).collect();
        Listing {
            stuck: list(&census.stuck_longest),
            waiting: list(&census.due_soonest),
        }
    }

    fn census(&mut self) -> Arc<Census> {
        let held = self.scheduler.unsettled();
        self.counted.take_if(|(_, until)| *until <= Instant::now());
        let count = || {
            let census = Arc::new(self.scheduler.census());
            (census, Instant::now() + CENSUS_LIFE * held as u32)
        };
        self.counted.get_or_insert_with(count).0.clone()
    }

    fn held(&self, ticket: Ticket) -> Option<Held> {
        let seen = self.scheduler.see(ticket)?;
        let frame = frame_of(seen.body);
        let brief = |key: &[u8]| String::from_utf8_lossy(&key[..key.len().min(LONGEST_KEY)]).into();
        Some(Held {
            key: frame.key.map(brief),
            timestamp: timestamp(seen.body),
            behind: seen.behind,
            ..Held::new(&Origin(&frame), seen.standing?)
        })
    }
}

fn timestamp(body: &[u8]) -> Option<Time> {
    Some(Time(frame_of(body).timestamp_ms)).filter(|time| time.0 >= 0)
}
