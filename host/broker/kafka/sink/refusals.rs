//! Finds the record at fault when the broker refuses a batch of several, by halving the batches of
//! the topic's next producer. A batch that was only too large as a whole is mended the same way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::broker::Topic;

/// By topic: the bytes of the last batch that was refused, and the topic's facts at that time.
#[derive(Clone, Default)]
pub struct Refusals(Arc<Mutex<HashMap<String, (usize, Topic)>>>);

impl Refusals {
    /// If the facts have changed, they most likely explain the refusal.
    pub fn largest_batch(&self, topic: &str, facts: &Topic) -> usize {
        match self.all().get(topic) {
            Some((bytes, then)) if then == facts => facts.max_record.min(bytes / 2),
            _ => facts.max_record,
        }
    }

    pub fn note(&self, topic: &str, facts: &Topic, bytes: usize) {
        self.all().insert(topic.into(), (bytes, facts.clone()));
    }

    pub fn note_culprit(&self, topic: &str) {
        self.all().remove(topic);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, (usize, Topic)>> {
        self.0.lock().expect("no holder panics")
    }
}
