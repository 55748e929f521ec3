use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use slab::Slab;

use super::Ticket;
use super::breaker::{Passage, Probe};
use super::entry::Entry;
use super::lane::Lane;
use crate::message::{Stage, Time};

/// The heads of chains that are not running, by what they wait for.
#[derive(Default)]
pub(super) struct Queues {
    timers: BinaryHeap<Reverse<(Time, Ticket)>>,
    retries: VecDeque<u32>,
    untried: VecDeque<u32>,
    chores: VecDeque<u32>,
    /// Whether the next batch begins with untried messages, rather than retries.
    untried_first: bool,
}

impl Queues {
    #[inline]
    pub fn offer<B>(&mut self, ticket: Ticket, entry: &Entry<B>, lane: &mut Lane, now: Time) {
        if !lane.may_start(entry) {
            return;
        }
        let queue = match entry.standing.as_deref() {
            Some(standing) if standing.due > now => {
                lane.waiting += entry.weight();
                return self.timers.push(Reverse((standing.due, ticket)));
            }
            Some(standing) if standing.stage != Stage::Attempt => &mut self.chores,
            Some(standing) if standing.attempts > 0 => &mut self.retries,
            _ => &mut self.untried,
        };
        queue.push_back(ticket.index);
        lane.queued += 1;
    }

    pub fn next_due(&self) -> Option<Time> {
        self.timers.peek().map(|Reverse((due, _))| *due)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Ticket> {
        self.next_due().filter(|&due| due <= now)?;
        self.timers.pop().map(|Reverse((_, ticket))| ticket)
    }

    pub fn attempts(&self) -> usize {
        self.retries.len() + self.untried.len()
    }

    #[inline]
    pub fn untried(&self) -> usize {
        self.untried.len()
    }

    /// Decides what the next batch begins with.
    #[inline]
    pub fn line_up<B>(&mut self, passage: Passage, entries: &Slab<Entry<B>>) {
        self.untried_first = match passage {
            // By turns, so that neither a backlog nor slow poison can keep the other waiting.
            Passage::Free => !self.untried_first || self.retries.is_empty(),
            Passage::Sweep => true,
            Passage::Probe(Probe::InTurn) => false,
            Passage::Probe(Probe::Newest) => {
                self.bring_newest_forward(entries);
                false
            }
        };
    }

    #[inline]
    pub fn next_attempts(&mut self) -> &mut VecDeque<u32> {
        if self.retries.is_empty() || (self.untried_first && !self.untried.is_empty()) {
            &mut self.untried
        } else {
            &mut self.retries
        }
    }

    /// Puts the newest of the messages that have been tried least before the retries.
    fn bring_newest_forward<B>(&mut self, entries: &Slab<Entry<B>>) {
        let newest = self.untried.pop_back().or_else(|| {
            let place = (0..self.retries.len()).min_by_key(|&place| {
                let entry = &entries[self.retries[place] as usize];
                let attempts = entry.standing.as_ref().map(|it| it.attempts);
                (attempts, Reverse(entry.serial))
            });
            self.retries.remove(place?)
        });
        if let Some(index) = newest {
            self.retries.push_front(index);
        }
    }

    pub fn pop_chore(&mut self) -> Option<u32> {
        self.chores.pop_front()
    }

    pub fn retain_queued(&mut self, mut keep: impl FnMut(u32) -> bool) {
        for queue in [&mut self.retries, &mut self.untried, &mut self.chores] {
            queue.retain(|&index| keep(index));
        }
    }

    /// `reset` gives the new time of each timer that is to change.
    pub fn reset_timers(&mut self, mut reset: impl FnMut(u32) -> Option<Time>) {
        let mut timers = std::mem::take(&mut self.timers).into_vec();
        for Reverse((due, ticket)) in &mut timers {
            *due = reset(ticket.index).unwrap_or(*due);
        }
        self.timers = timers.into();
    }

    pub fn retain_timers(&mut self, mut keep: impl FnMut(u32) -> bool) {
        self.timers
            .retain(|Reverse((_, ticket))| keep(ticket.index));
    }
}
