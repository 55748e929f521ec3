//! Keeps what librdkafka has fetched within a budget of memory.
//!
//! librdkafka limits a fetch by its bytes on the wire, unpacks all of it at once, and measures its
//! queue by values alone. So its limits are set as it runs, from what the messages turn out to weigh.

mod sizing;
#[cfg(test)]
mod tests;

use std::ffi::CStr;
use std::sync::Arc;

use super::Consumer;
use super::native::{self, Message};
use sizing::{Limits, Pull, Sizing};

const FETCH_BYTES: &CStr = c"fetch.max.bytes";
const QUEUED_MESSAGES: &CStr = c"queued.min.messages";

pub struct Fetches {
    consumer: Arc<Consumer>,
    sizing: Sizing,
}

impl Fetches {
    /// Must come before the consumer's first assignment.
    pub fn new(consumer: Arc<Consumer>) -> Self {
        let most = Limits {
            fetch_bytes: native::setting(&*consumer, FETCH_BYTES),
            queued_messages: native::setting(&*consumer, QUEUED_MESSAGES),
        };
        let queued_kbytes: usize = native::setting(&*consumer, c"queued.max.messages.kbytes");
        let sizing = Sizing::new(most, queued_kbytes << 10);
        let fetches = Self { consumer, sizing };
        fetches.apply(fetches.sizing.limits);
        fetches
    }

    /// `taken` came to `bytes` in chunks, and `left` more messages are queued.
    pub fn note(&mut self, taken: &[Message], bytes: usize, left: usize) {
        let Some(last) = taken.last() else { return };
        let is_behind = || {
            let end = native::log_end(&*self.consumer, &last.topic(), last.partition());
            // A transaction's marker may follow the last message.
            let fetched = last.offset().saturating_add(left as i64 + 2);
            end.is_some_and(|end| end.cast_signed() > fetched)
        };
        let pull = Pull {
            messages: taken.len(),
            bytes,
            left,
        };
        if let Some(limits) = self.sizing.note(pull, is_behind) {
            self.apply(limits);
        }
    }

    fn apply(&self, limits: Limits) {
        native::change_setting(&*self.consumer, FETCH_BYTES, limits.fetch_bytes);
        native::change_setting(&*self.consumer, QUEUED_MESSAGES, limits.queued_messages);
    }
}
