//! How assignments end: start nothing more, wait for what runs until a deadline, then release.

use std::collections::HashMap;

use super::driver::Driver;
use crate::message::{Assignment, Position, Time};

/// The part of `drain_timeout` in which begun batches are finished. The rest is for calls to end in.
const FINISHING_SHARE: u32 = 5;

#[derive(Default)]
pub(super) struct Drains {
    deadlines: HashMap<Assignment, Time>,
    /// Assignments that are finishing the batches that they have begun, and until when they may.
    finishing: Vec<(Assignment, Time)>,
    /// The deadline of the whole pipeline's stop.
    stop: Option<Time>,
}

impl Drains {
    pub fn is_stopping(&self) -> bool {
        self.stop.is_some()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let deadline = self.stop.or(self.deadlines.values().copied().min());
        self.finishing
            .iter()
            .map(|(_, until)| *until)
            .chain(deadline)
            .min()
    }
}

impl Driver {
    pub fn stop(&mut self, now: Time) {
        self.drains
            .stop
            .get_or_insert(now.after(self.work.plan.config.drain_timeout));
        self.drain(&self.scheduler.assignments(), now);
    }

    pub fn drain(&mut self, assignments: &[Assignment], now: Time) {
        let timeout = self.work.plan.config.drain_timeout;
        let deadline = now.after(timeout);
        let mut limits = Vec::new();
        for &assignment in assignments {
            if let Some(started) = self.scheduler.started(assignment)
                && !self.drains.deadlines.contains_key(&assignment)
            {
                let limit = self.source.must_finish(assignment, started);
                self.intake
                    .close(assignment, limit, &mut self.scheduler, &self.work, now);
                self.drains.deadlines.insert(assignment, deadline);
                if limit > Position::default() {
                    self.drains
                        .finishing
                        .push((assignment, now.after(timeout / FINISHING_SHARE)));
                }
                limits.push((assignment, limit));
            }
        }
        if !limits.is_empty() {
            self.scheduler.drain(&limits);
        }
    }

    pub fn abandon(&mut self, assignment: Assignment, now: Time) {
        self.intake.close(
            assignment,
            Position::default(),
            &mut self.scheduler,
            &self.work,
            now,
        );
        self.drains.deadlines.remove(&assignment);
        if self.scheduler.started(assignment).is_some() && !self.scheduler.is_drained(assignment) {
            self.tasks.orphan_calls();
        }
        self.scheduler.end(&[assignment]);
    }

    /// True once the pipeline has stopped. A stop releases all assignments together, or the source
    /// would begin the first ones again while the last are draining.
    pub fn release_drained(&mut self, now: Time) -> bool {
        let Drains {
            deadlines,
            finishing,
            stop,
        } = &mut self.drains;
        let finished = finishing.extract_if(.., |(_, until)| now >= *until);
        let finished: Vec<_> = finished.map(|(it, _)| (it, Position::default())).collect();
        if !finished.is_empty() {
            self.scheduler.drain(&finished);
        }
        let is_over = |(assignment, deadline): &(&Assignment, &Time)| {
            self.scheduler.is_drained(**assignment) || now >= stop.unwrap_or(**deadline)
        };
        let over: Vec<_> = deadlines
            .iter()
            .filter(is_over)
            .map(|(&it, _)| it)
            .collect();
        if stop.is_some() && over.len() < deadlines.len() {
            return false;
        }
        if !over.is_empty() {
            if !over.iter().all(|&it| self.scheduler.is_drained(it)) {
                let pipeline = self.work.plan.config.name.as_str();
                tracing::warn!(
                    pipeline,
                    "work outlasted `drain_timeout`, so messages may repeat"
                );
                self.tasks.orphan_calls();
            }
            deadlines.retain(|assignment, _| !over.contains(assignment));
            self.scheduler
                .end(&over)
                .into_iter()
                .for_each(|progress| self.source.release(progress));
        }
        if let Some(deadline) = stop {
            self.source.set_time_to_end(deadline.since(now));
        }
        stop.is_some()
    }
}
