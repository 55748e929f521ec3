//! Reads a pipeline's dead-letter topics, and yields the letters that may be its own.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;

use super::letter::Spot;
use super::progress::{Marks, Place, Progress};
use super::tail::{Stored, Tail};
use super::{Letter, LetterTopic, Letters};
use crate::message::{KeyHash, Origin, Time, failure, frame_of};

/// The kind of a letter that records no failure, as those of Pulsar's Java client do not.
const UNKNOWN_KIND: &str = "unknown";

/// A topic, and which of its letters were closed when its progress was read.
pub(super) type Marked = (LetterTopic, Arc<Marks>);

/// One pass, to the end that each topic has when its turn comes.
pub struct Scan {
    letters: Letters,
    topics: VecDeque<Marked>,
    tail: Option<Tail>,
    ordinals: HashMap<i32, u64>,
    /// Messages passed over so far: letters of other groups and topics, and what is no letter.
    pub others: u64,
}

impl Letters {
    /// It changes nothing on the broker.
    pub async fn scan(&self) -> Result<Scan> {
        Ok(Scan::new(self, &self.read_marks().await?))
    }

    pub(super) async fn read_marks(&self) -> Result<Vec<Marked>> {
        let mut all = Vec::new();
        for topic in self.existing_topics().await? {
            let mut progress = Progress::default();
            if self.has_topic(&topic.progress).await? {
                let mut tail = Tail::new(self.broker(), &topic.progress, false);
                while let Some(stored) = tail.next().await? {
                    progress.read(&frame_of(&stored.frame))?;
                }
            }
            all.push((topic, Arc::new(progress.marks)));
        }
        Ok(all)
    }
}

impl Scan {
    pub(super) fn new(letters: &Letters, topics: &[Marked]) -> Self {
        Self {
            letters: letters.clone(),
            topics: topics.iter().cloned().collect(),
            tail: None,
            ordinals: HashMap::new(),
            others: 0,
        }
    }

    /// Each partition's letters come in order.
    pub async fn next(&mut self) -> Result<Option<Letter>> {
        while let Some((topic, _)) = self.topics.front() {
            let open = || Tail::new(self.letters.broker(), &topic.name, false);
            let Some(stored) = self.tail.get_or_insert_with(open).next().await? else {
                self.topics.pop_front();
                (self.tail, self.ordinals) = Default::default();
                continue;
            };
            match self.restore(stored).await {
                Some(letter) => return Ok(Some(letter)),
                None => self.others += 1,
            }
        }
        Ok(None)
    }

    async fn restore(&mut self, Stored { frame, key }: Stored) -> Option<Letter> {
        let ((topic, marks), plan) = (&self.topics[0], &self.letters.plan);
        let stored = frame_of(&frame);
        let name = Origin(&stored).to_string();
        let restored = topic.step.restore(&stored).await.unwrap_or_else(|fault| {
            tracing::warn!(letter = name, fault.reason, "cannot read a letter back");
            None
        });
        let group = restored.as_ref().and_then(|it| it.group.as_ref());
        if group.is_some_and(|group| *group != plan.config.group) {
            return None;
        }
        let ordinal = self.ordinals.entry(stored.partition).or_default();
        *ordinal += 1;

        let restored = restored?;
        let message = frame_of(&restored.frame);
        // Plugins derive topic names from this one, so a header must not be able to choose it.
        let mut sources = plan.sources.iter();
        sources.find(|source| source.as_bytes() == message.topic)?;
        let spot = Spot {
            topic: topic.name.clone(),
            partition: stored.partition,
            ordinal: *ordinal,
            place: Place::of(&stored),
            written: Time(stored.timestamp_ms),
        };
        Some(Letter {
            name,
            state: marks.state(&spot),
            id: Origin(&message).id(&plan.config.group),
            group: restored.group,
            failure: restored.failure.unwrap_or(failure(UNKNOWN_KIND, "")),
            attempts: restored.attempts,
            spot,
            // The broker's hash stands for the ordering key, where there is one.
            key: match message.key == stored.key {
                true => key,
                false => message.key.map(KeyHash::of),
            },
            frame: restored.frame,
        })
    }
}
