//! How long the broker may hold a fetch. Pure.
//!
//! A fetch may be left with only idle partitions, and the broker would then hold it while the
//! others' turn comes. So behind a backlog it may hold one only as long as a turn lasts.

use std::time::{Duration, Instant};

const SHORTEST_WAIT: Duration = Duration::from_millis(1);

pub struct Pace {
    /// As configured.
    longest_wait: Duration,
    last_turn: Option<Instant>,
    usual_turn: Duration,
    /// If so, the time since the last turn tells of the broker's pace, and not of the pipeline's.
    ran_dry: bool,
}

impl Pace {
    pub fn new(longest_wait: Duration) -> Self {
        Self {
            longest_wait,
            last_turn: None,
            usual_turn: Duration::ZERO,
            ran_dry: false,
        }
    }

    pub fn run_dry(&mut self) {
        self.ran_dry = true;
    }

    pub fn end_turn(&mut self, now: Instant) {
        let ran_dry = std::mem::take(&mut self.ran_dry);
        self.usual_turn = match self.last_turn.replace(now) {
            Some(last) if !ran_dry => (3 * self.usual_turn + self.longest_wait.min(now - last)) / 4,
            _ => Duration::ZERO,
        };
    }

    pub fn wait(&self, now: Instant) -> Duration {
        let since = self.last_turn.map_or(Duration::MAX, |last| now - last);
        let wait = since.max(self.usual_turn).max(SHORTEST_WAIT);
        wait.min(self.longest_wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// After twenty turns of 40 ms.
    fn slow_pipeline() -> (Pace, Instant) {
        let (mut pace, began) = (Pace::new(100 * MS), Instant::now());
        (1..=20).for_each(|turn| pace.end_turn(began + turn * 40 * MS));
        (pace, began + 800 * MS)
    }

    #[test]
    fn without_a_backlog_the_wait_is_as_configured() {
        assert_eq!(Pace::new(100 * MS).wait(Instant::now()), 100 * MS);
        let (pace, now) = slow_pipeline();
        assert_eq!(pace.wait(now + 500 * MS), 100 * MS);
    }

    #[test]
    fn behind_a_backlog_it_is_about_a_turn() {
        let (pace, now) = slow_pipeline();
        assert!((39 * MS..=40 * MS).contains(&pace.wait(now)));
    }

    #[test]
    fn time_spent_waiting_for_the_broker_does_not_lengthen_it() {
        let (mut pace, now) = slow_pipeline();
        pace.run_dry();
        pace.end_turn(now + 90 * MS);
        assert_eq!(pace.wait(now + 90 * MS), MS);
    }
}
