//! Keeps librdkafka from spinning behind a slow broker. Pure.
//!
//! Once a batch has lingered its time, and the partition's batch before it still awaits the broker,
//! librdkafka polls without pause and takes a whole core. So where the broker takes longer than
//! `linger.ms`, records go in rounds: those of one `linger.ms`, then none until they are reported.

use std::time::{Duration, Instant};

/// With fewer records in flight, librdkafka does not make a batch wait for the one before it.
const FEWEST_TO_SPIN: usize = 5;
/// A partition that is stuck holds up the others no longer than this.
const LONGEST_ROUND: Duration = Duration::from_millis(250);

pub struct Pacing {
    linger: Duration,
    round_began: Option<Instant>,
    is_slow: bool,
}

impl Pacing {
    pub fn new(linger: Duration) -> Self {
        Self {
            linger,
            round_began: None,
            is_slow: false,
        }
    }

    /// Whether librdkafka may be given more, while it has `unreported` records.
    pub fn is_open(&self, unreported: usize, now: Instant) -> bool {
        let is_waiting = |began| (self.linger..LONGEST_ROUND).contains(&(now - began));
        !(self.is_slow && unreported >= FEWEST_TO_SPIN && self.round_began.is_some_and(is_waiting))
    }

    pub fn note_sent(&mut self, now: Instant) {
        self.round_began = self.round_began.filter(|&it| now - it < LONGEST_ROUND);
        self.round_began.get_or_insert(now);
    }

    /// A batch was reported `took` after its first record was sent, and `unreported` records are left.
    pub fn note_reported(&mut self, took: Duration, unreported: usize) {
        self.is_slow = took > 2 * self.linger;
        self.round_began.take_if(|_| unreported < FEWEST_TO_SPIN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Sent at the instant given, to a broker whose last report took `took`.
    fn sent_after(took: Duration) -> (Pacing, Instant) {
        let (mut pacing, began) = (Pacing::new(5 * MS), Instant::now());
        pacing.note_reported(took, 0);
        pacing.note_sent(began);
        (pacing, began)
    }

    #[test]
    fn a_quick_broker_is_given_records_at_any_time() {
        let (pacing, began) = sent_after(7 * MS);
        assert!(pacing.is_open(1000, began + 6 * MS));
    }

    #[test]
    fn a_slow_broker_is_given_one_lingers_worth_until_it_has_answered() {
        let (mut pacing, began) = sent_after(30 * MS);
        assert!(pacing.is_open(1000, began + 4 * MS));
        pacing.note_sent(began + 4 * MS);
        assert!(!pacing.is_open(1000, began + 6 * MS));
        pacing.note_reported(30 * MS, 500);
        assert!(!pacing.is_open(500, began + 30 * MS));
        pacing.note_reported(40 * MS, 0);
        pacing.note_sent(began + 40 * MS);
        assert!(pacing.is_open(1000, began + 44 * MS));
    }

    #[test]
    fn a_trickle_is_not_held_and_nothing_is_for_long() {
        let (pacing, began) = sent_after(30 * MS);
        assert!(pacing.is_open(FEWEST_TO_SPIN - 1, began + 6 * MS));
        assert!(pacing.is_open(1000, began + LONGEST_ROUND));
    }
}
