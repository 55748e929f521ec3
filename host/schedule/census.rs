//! What the scheduler holds, for people to look at. Nothing is kept up to date for this: it is
//! counted when asked for, so that it costs a message nothing.

use std::collections::BinaryHeap;

use hashbrown::HashMap;

use super::{Scheduler, Ticket};
use crate::message::{Standing, Time};

/// How many waiting messages, and how many stuck ones, are named.
pub const LISTED: usize = 100;
/// A chain is followed no further than this.
const LONGEST_CHAIN: usize = 1000;

/// What can be told without looking at each message.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gauges {
    pub unsettled: usize,
    pub running: usize,
    pub held_bytes: usize,
    /// Some partition is not being read, for want of room.
    pub is_full: bool,
    pub is_rate_bound: bool,
    /// Set while the breaker is open.
    pub next_probe: Option<Time>,
}

#[derive(Debug, Default)]
pub struct Census {
    pub waiting: usize,
    pub stuck: usize,
    pub due_soonest: Vec<Ticket>,
    pub stuck_longest: Vec<Ticket>,
    /// The first message of each assignment.
    pub firsts: Vec<Ticket>,
}

pub struct Seen<'a, B> {
    pub body: &'a B,
    pub standing: Option<&'a Standing>,
    /// How many messages of its key queue behind it, up to a limit.
    pub behind: usize,
}

impl<B> Scheduler<B> {
    pub fn unsettled(&self) -> usize {
        self.entries.len()
    }

    pub fn gauges(&self, now: Time) -> Gauges {
        let mut lanes = self.lanes.values();
        let crowded_out = lanes.any(|lane| lane.paused && !lane.needs_no_more());
        let passage = self.breaker.next_passage(self.queues.untried() > 0);
        Gauges {
            unsettled: self.entries.len(),
            running: self.lanes.values().map(|lane| lane.running).sum(),
            held_bytes: self.held,
            is_full: crowded_out || !self.has_room(),
            is_rate_bound: self.queues.attempts() > 0 && self.rate.has_refused_lately(now),
            next_probe: self.breaker.is_open().then(|| passage.unwrap_or(now)),
        }
    }

    /// Takes one pass over all messages.
    pub fn census(&self) -> Census {
        let (mut waiting, mut stuck) = (Least::default(), Least::default());
        let mut firsts = HashMap::new();
        for (index, entry) in self.entries.iter().filter(|(_, it)| it.body.is_some()) {
            let ticket = entry.ticket(index as u32);
            let place = (entry.position, ticket);
            let first = firsts.entry(entry.assignment).or_insert(place);
            *first = place.min(*first);
            match entry.standing.as_deref() {
                Some(it) if it.is_stuck() => {
                    stuck.offer(it.first_failure.unwrap_or(it.due), ticket)
                }
                Some(it) if it.stage.failure().is_none() && !entry.running => {
                    waiting.offer(it.next_at(), ticket);
                }
                _ => {}
            }
        }
        Census {
            waiting: waiting.offered,
            stuck: stuck.offered,
            due_soonest: waiting.into_tickets(),
            stuck_longest: stuck.into_tickets(),
            firsts: firsts.into_values().map(|(_, ticket)| ticket).collect(),
        }
    }

    /// None once the message has been handled.
    pub fn see(&self, ticket: Ticket) -> Option<Seen<'_, B>> {
        self.place(ticket)?;
        let entry = &self.entries[ticket.index as usize];
        let chain = std::iter::successors(entry.next, |&next| self.entries[next as usize].next);
        Some(Seen {
            body: entry.body.as_ref()?,
            standing: entry.standing.as_deref(),
            behind: chain.take(LONGEST_CHAIN).count(),
        })
    }

    pub fn stuck(&self) -> impl Iterator<Item = (Ticket, &B)> {
        self.entries.iter().filter_map(|(index, entry)| {
            let is_stuck = entry.head && entry.standing.as_ref()?.is_stuck();
            is_stuck.then_some((entry.ticket(index as u32), entry.body.as_ref()?))
        })
    }
}

/// Keeps the [`LISTED`] earliest of what it is offered.
#[derive(Default)]
struct Least {
    offered: usize,
    kept: BinaryHeap<(Time, Ticket)>,
}

impl Least {
    fn offer(&mut self, time: Time, ticket: Ticket) {
        self.offered += 1;
        if self.kept.len() < LISTED {
            self.kept.push((time, ticket));
        } else if let Some(mut last) = self.kept.peek_mut().filter(|last| time < last.0) {
            *last = (time, ticket);
        }
    }

    fn into_tickets(self) -> Vec<Ticket> {
        let sorted = self.kept.into_sorted_vec();
        sorted.into_iter().map(|(_, ticket)| ticket).collect()
    }
}
