//! Makes the batches of a topic's next producer smaller, after the broker has refused a batch
//! without naming a record. In the end they fit, or the record at fault is alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::broker::Topic;

/// By topic: the bytes to try, and the topic's facts at the refusal.
#[derive(Clone, Default)]
pub struct Refusals(Arc<Mutex<HashMap<String, (usize, Topic)>>>);

impl Refusals {
    pub fn note(&self, topic: &str, facts: &Topic, bytes: usize) {
        self.all().insert(topic.into(), (bytes, facts.clone()));
    }

    /// If the facts have changed, they most likely explain the refusal.
    pub fn largest_batch(&self, topic: &str, facts: &Topic) -> usize {
        match self.all().remove(topic) {
            Some((bytes, then)) if then == *facts => {
                tracing::warn!(
                    topic,
                    bytes,
                    "a batch was refused, so batches are now smaller"
                );
                bytes
            }
            _ => facts.max_record,
        }
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, (usize, Topic)>> {
        self.0.lock().expect("no holder panics")
    }
}
