//! The scheduler's view of whole assignments: pausing, progress, draining and ending them.

use hashbrown::HashMap;

use super::Scheduler;
use super::lane::Lane;
use crate::config::Order;
use crate::message::{Assignment, Position, Progress, Unsettled};

impl<B> Scheduler<B> {
    pub fn assignments(&self) -> Vec<Assignment> {
        self.lanes.keys().copied().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn breaker_is_open(&self) -> bool {
        self.breaker.is_open()
    }

    /// The lanes share seven eighths of the buffer, and split the rest evenly. So a partition that
    /// fills the buffer stops itself and not the others.
    pub fn has_room(&self) -> bool {
        self.held < self.eighths(7)
            || (self.held < self.buffer && self.a_lane_is_within_its_share())
    }

    /// Whether what room there is belongs to other assignments.
    pub fn is_in_the_way(&self, assignment: Assignment) -> bool {
        self.lanes[&assignment].held > self.most_for_a_lane()
    }

    /// While [`held`](Self::held) is below this, the assignment's messages may be admitted without
    /// asking again.
    pub fn ceiling(&self, assignment: Assignment) -> usize {
        if self.held < self.eighths(7) || !self.has_room() {
            return self.eighths(7);
        }
        let own_room = self.share().checked_sub(self.lanes[&assignment].held);
        own_room.map_or(self.buffer, |room| self.buffer.min(self.held + room + 1))
    }

    /// The bytes of all messages.
    pub fn held(&self) -> usize {
        self.held
    }

    /// Calls `set` for each assignment whose reading should stop or go on.
    ///
    /// Pausing throws away what was fetched, so a paused lane resumes only well below the mark.
    pub fn poll_pauses(&mut self, mut set: impl FnMut(Assignment, bool)) {
        let (most, share) = (self.most_for_a_lane(), self.share());
        let still_crowded = self.held >= self.eighths(6);
        for (&assignment, lane) in &mut self.lanes {
            let in_the_way = match lane.paused {
                true => still_crowded && lane.held > share / 2,
                false => lane.held > most,
            };
            if (in_the_way || lane.needs_no_more()) != lane.paused {
                lane.paused = !lane.paused;
                set(assignment, lane.paused);
            }
        }
    }

    /// While all lanes want more than their share, none makes way: they take turns at what room
    /// there is.
    fn most_for_a_lane(&self) -> usize {
        let is_contested = self.held >= self.eighths(7)
            && (self.a_lane_is_within_its_share() || self.lanes.values().any(|lane| lane.paused));
        if is_contested {
            self.share()
        } else {
            usize::MAX
        }
    }

    fn eighths(&self, count: usize) -> usize {
        self.buffer / 8 * count
    }

    fn share(&self) -> usize {
        self.eighths(1) / self.lanes.len().max(1)
    }

    fn a_lane_is_within_its_share(&self) -> bool {
        let share = self.share();
        self.lanes.values().any(|lane| lane.held <= share)
    }

    /// The progress of the assignments that have changed since the last call.
    pub fn poll_progress(&mut self) -> Vec<Progress> {
        let progress = self.progress(|_, lane| lane.changed);
        self.lanes
            .values_mut()
            .for_each(|lane| lane.changed = false);
        progress
    }

    /// The first position from which nothing has been started.
    pub fn started(&self, assignment: Assignment) -> Option<Position> {
        self.lanes.get(&assignment).map(|lane| lane.started)
    }

    /// From now on, each assignment starts only the messages before its limit.
    pub fn drain(&mut self, limits: &[(Assignment, Position)]) {
        for (assignment, limit) in limits {
            if let Some(lane) = self.lanes.get_mut(assignment) {
                lane.drain = Some(*limit);
            }
        }
        self.queues.retain_queued(|index| {
            let entry = &self.entries[index as usize];
            let lane = entry.lane(&mut self.lanes);
            let keep = lane.may_start(entry);
            lane.queued -= usize::from(!keep);
            keep
        });
    }

    /// Whether nothing of it is running or about to. Messages that wait do not count.
    pub fn is_drained(&self, assignment: Assignment) -> bool {
        let lane = &self.lanes[&assignment];
        lane.running == 0 && (lane.queued == 0 || self.breaker.is_open() || self.paused)
    }

    pub fn is_at_rest(&self) -> bool {
        self.lanes
            .keys()
            .all(|&assignment| self.is_drained(assignment))
    }

    /// Forgets these assignments and their messages, and returns their last progress.
    pub fn end(&mut self, assignments: &[Assignment]) -> Vec<Progress> {
        let progress = self.progress(|assignment, _| assignments.contains(&assignment));
        for assignment in assignments {
            self.held -= self.lanes.remove(assignment).map_or(0, |lane| lane.held);
        }
        self.entries
            .retain(|_, entry| self.lanes.contains_key(&entry.assignment));
        let remains = |index: u32| self.entries.contains(index as usize);
        self.queues.retain_queued(remains);
        self.queues.retain_timers(remains);
        progress
    }

    fn progress(&self, wanted: impl Fn(Assignment, &Lane) -> bool) -> Vec<Progress> {
        let mut all = HashMap::new();
        for (&assignment, lane) in &self.lanes {
            if wanted(assignment, lane) {
                let progress = Progress {
                    assignment,
                    read: lane.read,
                    settled: lane.settled,
                    unsettled: Vec::new(),
                };
                all.insert(assignment, (lane.order, progress));
            }
        }
        if all.is_empty() {
            return Vec::new();
        }
        for (_, entry) in &self.entries {
            if let Some((order, progress)) = all.get_mut(&entry.assignment) {
                progress.unsettled.push(Unsettled {
                    position: entry.position,
                    key: entry
                        .key
                        .filter(|_| *order == Order::Key && !entry.overtaken),
                    standing: entry.standing.clone().filter(|it| !it.on_copy),
                });
            }
        }
        all.into_values().map(|(_, progress)| progress).collect()
    }
}
