//! What happened to a pipeline's messages, and whether that kept the promises.
//!
//! The simulation writes [`Event`]s itself. `./dev chaos` leaves a [`recording`], which is read
//! into the same events. [`check`] judges both.

mod judge;
mod message;
pub mod recording;

use std::collections::BTreeMap;

pub use judge::{Summary, check};

/// Unique, and rising within a chain.
pub type Id = u64;
/// One process.
pub type Host = u32;
/// Every message, and the chain within which it must keep its order, if any.
pub type Chains = BTreeMap<Id, Option<u64>>;

/// The promises that depend on the broker and the retry mode.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub waiting: Waiting,
    /// A message's count and due time are lost when it goes to another host.
    pub counts_stay_on_host: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Waiting {
    #[default]
    InLine,
    OutOfLine,
    /// Out of line, on a retry topic.
    OnCopy,
}

/// Where a message's result goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// One topic, which must get each chain in order.
    Output,
    DeadLetters,
    /// Several topics, with no order among them.
    Others,
}

#[derive(Clone, Debug)]
pub enum Event {
    Started {
        id: Id,
        attempt: u32,
        at: i64,
        host: Host,
    },
    Failed {
        id: Id,
        due: i64,
    },
    /// Handled or given up on. Its key may go on, but its output or dead letter is only queued.
    Finished {
        id: Id,
        sink: Sink,
    },
    /// A whole attempt, by a host that may have lost the assignment and not known it yet.
    Strayed {
        id: Id,
        finished: Option<Sink>,
    },
    Stored {
        id: Id,
        sink: Sink,
    },
    /// A copy was stored on the retry topic that holds it for `hold` seconds.
    Copied {
        id: Id,
        attempts: u32,
        hold: u32,
    },
    /// The group has gone past the message, or one of its copies, for good.
    Acknowledged {
        id: Id,
    },
    /// What a reader of this commit's metadata would skip. It left out everything from `cut` on.
    Committed {
        settled: Vec<Id>,
        cut: Option<Id>,
    },
    /// What was due by then stays due.
    ClockSetBack {
        from: i64,
    },
    /// A clean stop or a revoke. It excuses nothing, but any host may now hold what this one did.
    HandedOver {
        host: Host,
    },
    /// Or it lost an assignment.
    Crashed {
        host: Host,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    Lost(Id),
    /// An output or dead letter that no attempt called for, or a message that nobody sent.
    Invented(Id),
    Repeated(Id),
    Overtook(Id),
    Overlapped(Id),
    Early(Id),
    Miscounted(Id),
    NeverSettled(Id),
}
