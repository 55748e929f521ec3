use std::time::Duration;

use crate::message::Time;

/// Timers fire this many milliseconds late, and the calls that this costs are made up.
const LATENESS: f64 = 2.0;
/// A driver with messages queued asks at least once a second.
const LATELY: Duration = Duration::from_secs(2);

/// Spaces handler calls evenly. Times are milliseconds, with fractions.
pub(super) struct Rate {
    interval: Option<f64>,
    next: f64,
    refused: Option<Time>,
}

impl Rate {
    pub fn new(per_second: Option<f64>) -> Self {
        Self {
            interval: per_second.map(|rate| 1000.0 / rate),
            next: f64::MIN,
            refused: None,
        }
    }

    pub fn allowance(&self, now: Time) -> usize {
        let Some(interval) = self.interval else {
            return usize::MAX;
        };
        let overdue = now.0 as f64 - self.next_at(now);
        (overdue / interval + 1.0) as usize
    }

    pub fn spend(&mut self, calls: usize, now: Time) {
        if let Some(interval) = self.interval {
            self.next = self.next_at(now) + calls as f64 * interval;
        }
    }

    pub fn refund(&mut self, calls: usize) {
        self.next -= calls as f64 * self.interval.unwrap_or(0.0);
    }

    /// Keeps a clock that has been set back from lengthening the interval.
    pub fn keep_up_with(&mut self, now: Time) {
        if let Some(interval) = self.interval {
            self.next = self.next.min(now.0 as f64 + interval);
        }
    }

    pub fn refuse(&mut self, now: Time) {
        self.refused = Some(now);
    }

    pub fn has_refused_lately(&self, now: Time) -> bool {
        self.refused.is_some_and(|at| now.since(at) < LATELY)
    }

    pub fn opens_at(&self) -> Option<Time> {
        self.interval.map(|_| Time(self.next.ceil() as i64))
    }

    fn next_at(&self, now: Time) -> f64 {
        self.next.max(now.0 as f64 - LATENESS)
    }
}
