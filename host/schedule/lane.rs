use hashbrown::HashMap;

use super::entry::Entry;
use crate::config::Order;
use crate::message::{KeyHash, Position, Stage};

/// Reading on in due order gains nothing, so such a lane pauses with this much waiting.
const WAITING_IN_DUE_ORDER: usize = 128 << 10;

/// How the due times of an assignment's messages relate to their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrivals {
    Unordered,
    /// A message is due no sooner than the one before it, give or take a few seconds.
    InDueOrder,
}

/// What the scheduler keeps for one assignment.
pub(super) struct Lane {
    pub order: Order,
    arrivals: Arrivals,
    /// The last message of each chain.
    pub tails: HashMap<KeyHash, u32>,
    pub read: Position,
    /// Nothing from here on has been started.
    pub started: Position,
    /// Nothing from here on has been settled.
    pub settled: Position,
    /// Messages that may start.
    pub queued: usize,
    /// Messages that are running or publishing.
    pub running: usize,
    /// Bytes of all its messages.
    pub held: usize,
    /// Bytes of the messages that have a timer.
    pub waiting: usize,
    /// While draining, only messages before this start.
    pub drain: Option<Position>,
    pub paused: bool,
    /// Since its progress was last reported.
    pub changed: bool,
}

impl Lane {
    pub fn new(order: Order, arrivals: Arrivals) -> Self {
        Self {
            order,
            arrivals,
            tails: HashMap::new(),
            read: Position::default(),
            started: Position::default(),
            settled: Position::default(),
            queued: 0,
            running: 0,
            held: 0,
            waiting: 0,
            drain: None,
            paused: false,
            changed: false,
        }
    }

    #[inline]
    pub fn chain_of(&self, key: Option<KeyHash>) -> Option<KeyHash> {
        match self.order {
            Order::Key => key,
            Order::Partition => Some(KeyHash(0)),
            Order::None => None,
        }
    }

    #[inline]
    pub fn read_to(&mut self, end: Position) {
        self.changed |= end > self.read;
        self.read = self.read.max(end);
    }

    /// A drain lets recovery run to its end, while the whole failure is still at hand.
    #[inline]
    pub fn may_start<B>(&self, entry: &Entry<B>) -> bool {
        self.drain.is_none_or(|limit| {
            let stage = entry.standing.as_ref().map(|standing| &standing.stage);
            entry.position < limit || matches!(stage, Some(Stage::Recover { tries: 0, .. }))
        })
    }

    /// Whether reading on would gain it nothing, however much room there is.
    pub fn needs_no_more(&self) -> bool {
        let enough = WAITING_IN_DUE_ORDER / if self.paused { 2 } else { 1 };
        (self.arrivals == Arrivals::InDueOrder && self.waiting >= enough) || self.drain.is_some()
    }
}
