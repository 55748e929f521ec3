//! Chooses librdkafka's limits from what its messages weigh. Pure.

/// Where a consumer begins, since nothing is known of the compression. A broker always sends one
/// whole batch, however small the limit.
pub const LEAST_BYTES: usize = 8 << 10;
/// The memory that the queue may take, for each byte of `queued.max.messages.kbytes`.
const BUDGET_FACTOR: usize = 8;
/// A round lasts this many times its longest queue, so that it sees a fetch made under its limits.
const ROUND_QUEUES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// `fetch.max.bytes`
    pub fetch_bytes: usize,
    /// `queued.min.messages`: no fetch begins while this many are queued.
    pub queued_messages: usize,
}

/// One taking of messages from the queue.
#[derive(Clone, Copy)]
pub struct Pull {
    pub messages: usize,
    /// The memory that they take, bookkeeping included.
    pub bytes: usize,
    /// The messages still queued.
    pub left: usize,
}

pub struct Sizing {
    pub limits: Limits,
    most: Limits,
    budget: usize,
    round: Round,
}

#[derive(Default)]
struct Round {
    taken: usize,
    longest: usize,
    heaviest: usize,
    is_behind: bool,
}

impl Sizing {
    /// `most` and `queued_bytes` are as configured.
    pub fn new(most: Limits, queued_bytes: usize) -> Self {
        Self {
            limits: Limits {
                fetch_bytes: LEAST_BYTES.min(most.fetch_bytes),
                queued_messages: 1,
            },
            most,
            budget: BUDGET_FACTOR * queued_bytes,
            round: Round::default(),
        }
    }

    /// Gives the new limits, if they have changed. `is_behind` tells whether the broker has more than
    /// was fetched.
    pub fn note(&mut self, pull: Pull, is_behind: impl FnOnce() -> bool) -> Option<Limits> {
        let each = pull.bytes.checked_div(pull.messages).filter(|&it| it > 0)?;
        let (round, queued) = (&mut self.round, pull.messages + pull.left);
        let may_grow = self.limits.fetch_bytes < self.most.fetch_bytes;
        round.taken += pull.messages;
        round.longest = round.longest.max(queued);
        round.heaviest = round.heaviest.max(queued * each);
        round.is_behind = round.is_behind || (may_grow && is_behind());
        if round.taken < ROUND_QUEUES * round.longest {
            return None;
        }
        let limits = Limits {
            fetch_bytes: self.next_fetch_bytes(),
            // A power of two changes seldom.
            queued_messages: (self.budget / 4 / each)
                .next_power_of_two()
                .min(self.most.queued_messages),
        };
        self.round = Round::default();
        (std::mem::replace(&mut self.limits, limits) != limits).then_some(limits)
    }

    /// Only a fetch that was full shows what a larger one would weigh. So the limit grows only behind a
    /// backlog, and is never left far above what arrives.
    fn next_fetch_bytes(&self) -> usize {
        let (now, heaviest) = (self.limits.fetch_bytes, self.round.heaviest);
        let needed = if self.round.is_behind { 2 * now } else { now };
        let fitting = now.saturating_mul(self.budget) / heaviest;
        let wanted = needed.min(fitting).min(2 * heaviest);
        wanted.max(LEAST_BYTES).min(self.most.fetch_bytes)
    }
}
