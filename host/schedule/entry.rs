use hashbrown::HashMap;
use slab::Slab;

use super::breaker::Spell;
use super::lane::Lane;
use super::{Taken, Ticket};
use crate::message::{Assignment, KeyHash, Position, Standing};

/// What the scheduler's tables take for each message, rounded up.
const BOOKKEEPING: usize = 192;

/// One unsettled message.
pub(super) struct Entry<B> {
    pub serial: u32,
    pub assignment: Assignment,
    pub position: Position,
    pub key: Option<KeyHash>,
    /// The next message of its chain.
    pub next: Option<u32>,
    pub head: bool,
    pub running: bool,
    pub alone: bool,
    /// It was taken back, after later messages of its key had gone on.
    pub overtaken: bool,
    /// How many of its chain may follow it in a batch. Those behind a failure go to the plugin in
    /// vain, so this starts over at each wait, and grows with each success.
    pub followers: u16,
    pub failed_in: Option<Spell>,
    pub size: usize,
    pub standing: Option<Box<Standing>>,
    /// None once only its outputs are awaited.
    pub body: Option<B>,
}

impl<B> Entry<B> {
    pub fn weight(&self) -> usize {
        BOOKKEEPING + self.size + self.standing.as_deref().map_or(0, Standing::size)
    }

    pub fn ticket(&self, index: u32) -> Ticket {
        let serial = self.serial;
        Ticket { serial, index }
    }

    #[inline]
    pub fn lane<'a>(&self, lanes: &'a mut HashMap<Assignment, Lane>) -> &'a mut Lane {
        let lane = lanes.get_mut(&self.assignment);
        lane.expect("a lane outlives its messages")
    }

    #[inline]
    pub fn start(&mut self, index: u32, lane: &mut Lane, follows: bool) -> Taken<'_, B> {
        self.running = true;
        lane.running += 1;
        lane.started = lane.started.max(self.position.next());
        Taken {
            ticket: self.ticket(index),
            body: self.body.as_ref().expect("it has not been handled"),
            standing: self.standing.as_deref(),
            follows,
        }
    }
}

#[inline]
pub(super) fn find<B>(entries: &mut Slab<Entry<B>>, ticket: Ticket) -> Option<&mut Entry<B>> {
    let entry = entries.get_mut(ticket.index as usize);
    entry.filter(|entry| entry.serial == ticket.serial)
}
