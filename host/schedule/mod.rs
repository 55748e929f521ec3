//! Decides what may run, what waits and what is done with. It does no I/O and reads no clock.

mod assignments;
mod breaker;
mod census;
mod entry;
mod lane;
mod queues;
mod rate;
mod results;
mod steering;
#[cfg(test)]
mod tests;

use hashbrown::HashMap;
use slab::Slab;

pub use breaker::Health;
pub use census::{Census, Gauges, LISTED};
pub use lane::Arrivals;

use crate::config::Order;
use crate::message::{Assignment, KeyHash, Position, Standing, Time};
use breaker::{Breaker, Passage};
use entry::{Entry, find};
use lane::Lane;
use queues::Queues;
use rate::Rate;

/// Holds a pipeline's unsettled messages. `B` is a message's body, which it never looks at.
///
/// A caller goes round this loop:
///
/// 1. [`wake`](Self::wake) with the time;
/// 2. [`admit`](Self::admit) as many messages as it [`wants`](Self::wants);
/// 3. [`take_attempts`](Self::take_attempts) and [`take_chore`](Self::take_chore), and run them;
/// 4. [`finish`](Self::finish) each message in the order taken, then [`end_turn`](Self::end_turn);
/// 5. sleep until something arrives, or until [`next_wake`](Self::next_wake).
///
/// The messages of a key form a chain, and only the head of a chain is ever queued.
pub struct Scheduler<B> {
    entries: Slab<Entry<B>>,
    lanes: HashMap<Assignment, Lane>,
    queues: Queues,
    breaker: Breaker,
    rate: Rate,
    buffer: usize,
    held: usize,
    paused: bool,
    serial: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub buffer: usize,
    pub rate: Option<f64>,
    pub breaker: Option<u32>,
}

/// Names a message. Once the message is gone, calls with its ticket do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    serial: u32,
    index: u32,
}

pub struct Arrival<B> {
    pub position: Position,
    pub key: Option<KeyHash>,
    /// Whether `order` applies to it.
    pub in_line: bool,
    pub standing: Option<Box<Standing>>,
    pub size: usize,
    pub body: B,
}

pub struct Taken<'a, B> {
    pub ticket: Ticket,
    pub body: &'a B,
    pub standing: Option<&'a Standing>,
    /// It is the next of the same key as the message taken before it.
    pub follows: bool,
}

#[derive(Clone, Copy)]
pub struct BatchLimit {
    pub messages: usize,
    pub bytes: usize,
}

/// One batch's leave from the breaker and the rate limit.
#[must_use]
#[derive(Debug)]
pub struct Turn {
    taken: usize,
    first: Ticket,
}

#[derive(Debug)]
pub enum Outcome {
    /// It leaves the scheduler.
    Done,
    /// Its key may go on, and it leaves at [`Scheduler::confirm`].
    Publishing,
    Wait(Box<Standing>),
    /// It was not attempted. With `alone`, it shares no batch from now on.
    Untouched {
        alone: bool,
    },
}

impl<B> Scheduler<B> {
    pub fn new(limits: Limits) -> Self {
        Self {
            entries: Slab::new(),
            lanes: HashMap::new(),
            queues: Queues::default(),
            breaker: Breaker::new(limits.breaker),
            rate: Rate::new(limits.rate),
            buffer: limits.buffer,
            held: 0,
            paused: false,
            serial: 0,
        }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.buffer = limits.buffer;
        self.rate = Rate::new(limits.rate);
        self.breaker.set_threshold(limits.breaker);
    }

    pub fn assign(&mut self, assignment: Assignment, order: Order, arrivals: Arrivals) {
        self.lanes.insert(assignment, Lane::new(order, arrivals));
    }

    /// How many more messages to admit before taking a batch of `batch`.
    ///
    /// Admitting no sooner than needed keeps work close to the order of arrival, which keeps commits
    /// small. An open breaker wants them all, to try the newest.
    pub fn wants(&self, batch: usize) -> usize {
        if self.breaker.is_open() {
            usize::MAX
        } else {
            batch.saturating_sub(self.queues.untried())
        }
    }

    #[inline]
    pub fn admit(&mut self, assignment: Assignment, arrival: Arrival<B>, now: Time) -> Ticket {
        let lane = self.lanes.get_mut(&assignment).expect("it was assigned");
        let index = self.entries.vacant_key() as u32;
        let key = lane.chain_of(arrival.key).filter(|_| arrival.in_line);
        let tail = key.and_then(|key| lane.tails.insert(key, index));
        self.serial = self.serial.wrapping_add(1);
        let entry = Entry {
            serial: self.serial,
            assignment,
            position: arrival.position,
            key,
            next: None,
            head: tail.is_none(),
            running: false,
            alone: false,
            overtaken: false,
            followers: u16::MAX,
            failed_in: None,
            size: arrival.size,
            standing: arrival.standing,
            body: Some(arrival.body),
        };
        lane.held += entry.weight();
        self.held += entry.weight();
        lane.read_to(arrival.position.next());
        let ticket = entry.ticket(index);
        if tail.is_none() {
            self.queues.offer(ticket, &entry, lane, now);
        }
        self.entries.insert(entry);
        if let Some(tail) = tail {
            self.entries[tail as usize].next = Some(index);
        }
        ticket
    }

    /// Everything before `end` has been admitted, or is not for this pipeline.
    pub fn read_to(&mut self, assignment: Assignment, end: Position) {
        if let Some(lane) = self.lanes.get_mut(&assignment) {
            lane.read_to(end);
        }
    }

    /// Queues the messages that have come due.
    pub fn wake(&mut self, now: Time) {
        self.rate.keep_up_with(now);
        self.breaker.keep_up_with(now);
        while let Some(ticket) = self.queues.pop_due(now) {
            let entry = &self.entries[ticket.index as usize];
            let lane = entry.lane(&mut self.lanes);
            lane.waiting -= entry.weight();
            self.queues.offer(ticket, entry, lane, now);
        }
    }

    /// When time alone will next let something run.
    pub fn next_wake(&self, now: Time) -> Option<Time> {
        let passage = self.breaker.next_passage(self.queues.untried() > 0);
        let gate = self.rate.opens_at().max(passage);
        let gate = gate.filter(|&at| at > now && self.queues.attempts() > 0 && !self.paused);
        gate.into_iter().chain(self.queues.next_due()).min()
    }

    /// Gives `each` the messages of one batch. None if nothing may be attempted now.
    #[inline]
    pub fn take_attempts(
        &mut self,
        mut limit: BatchLimit,
        now: Time,
        mut each: impl FnMut(Taken<'_, B>),
    ) -> Option<Turn> {
        if self.paused {
            return None;
        }
        let passage = self.breaker.passage(now, self.queues.untried() > 0)?;
        if passage != Passage::Free {
            limit.messages = 1;
        }
        limit.messages = limit.messages.min(self.rate.allowance(now));
        if limit.messages == 0 {
            self.rate.refuse(now);
            return None;
        }
        self.queues.line_up(passage, &self.entries);
        let first = self.queues.next_attempts().front().copied()?;
        let first = self.entries[first as usize].ticket(first);

        let (mut taken, mut bytes) = (0, 0);
        let (mut successor, mut followers) = (None, 0);
        while taken < limit.messages && bytes < limit.bytes {
            let index = match successor.or_else(|| self.queues.next_attempts().front().copied()) {
                Some(index) if taken == 0 || !self.entries[index as usize].alone => index,
                _ => break,
            };
            let entry = &mut self.entries[index as usize];
            let lane = entry.lane(&mut self.lanes);
            if successor.is_none() {
                self.queues.next_attempts().pop_front();
                lane.queued -= 1;
                followers = entry.followers;
            } else {
                followers -= 1;
            }
            each(entry.start(index, lane, successor.is_some()));
            taken += 1;
            bytes += entry.size;
            if entry.alone {
                break;
            }
            successor = entry.next.filter(|_| followers > 0).filter(|&next| {
                let next = &self.entries[next as usize];
                next.standing.is_none() && lane.may_start(next)
            });
        }
        self.rate.spend(taken, now);
        self.breaker.begin(passage, first, now);
        Some(Turn { taken, first })
    }

    /// A message whose next stage is not an attempt, which neither breaker nor rate holds back.
    pub fn take_chore(&mut self) -> Option<Taken<'_, B>> {
        let index = self.queues.pop_chore()?;
        let entry = &mut self.entries[index as usize];
        let lane = entry.lane(&mut self.lanes);
        lane.queued -= 1;
        Some(entry.start(index, lane, false))
    }

    pub fn place(&self, ticket: Ticket) -> Option<(Assignment, Position)> {
        let entry = self.entries.get(ticket.index as usize)?;
        (entry.serial == ticket.serial).then_some((entry.assignment, entry.position))
    }

    pub fn body_mut(&mut self, ticket: Ticket) -> Option<&mut B> {
        find(&mut self.entries, ticket)?.body.as_mut()
    }
}
