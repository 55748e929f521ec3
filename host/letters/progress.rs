//! The entries of a progress topic, and what they add up to. It does no I/O.
//!
//! Entries are a stored format, which docs/dead-letters.md describes.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::{Result, bail};
use rangemap::RangeMap;
use serde::{Deserialize, Serialize};

use super::State;
use super::letter::Spot;
use crate::message::{Frame, Time};

const VERSION: u32 = 1;
/// No mark takes more than this, and nor does the rest of an entry.
pub const MARK_BYTES: usize = 320;

/// An offset; or a ledger, an entry and, within a batch, an index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(Vec<u64>);

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    version: u32,
    /// Names one replay or resolve.
    pub run: String,
    #[serde(flatten)]
    pub act: Act,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "lowercase")]
pub enum Act {
    /// Succeeds if no run holds the claim, or the one named in `over` does.
    Claim {
        by: String,
        over: Option<String>,
    },
    /// Also shows that the run is alive.
    Checkpoint {
        marks: Vec<Mark>,
    },
    Release,
}

/// Closes the letters from `first` to `last`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    partition: i32,
    first: Place,
    last: Place,
    #[serde(flatten)]
    cover: Cover,
}

/// The times keep a mark from closing the letters of a topic that was deleted and made again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Cover {
    earliest: i64,
    latest: i64,
    state: State,
}

#[derive(Default)]
pub struct Progress {
    pub holder: Option<Holder>,
    pub marks: Marks,
}

#[derive(Clone, Debug)]
pub struct Holder {
    pub run: String,
    pub by: String,
    pub since: Time,
}

/// By partition.
#[derive(Default)]
pub struct Marks(HashMap<i32, RangeMap<Place, Cover>>);

impl Place {
    pub fn of(stored: &Frame<'_>) -> Self {
        let Some(id) = stored.message_id else {
            return Self(vec![stored.offset.cast_unsigned()]);
        };
        let without_partition = id.split(':').enumerate().filter(|(index, _)| *index != 2);
        let number = |(_, part): (_, &str)| part.parse().expect("the host writes message ids");
        Self(without_partition.map(number).collect())
    }

    /// No place lies between it and this.
    fn successor(mut self) -> Self {
        self.0.push(0);
        self
    }
}

impl Entry {
    pub fn to_bytes(run: &str, act: Act) -> Vec<u8> {
        let entry = Self {
            version: VERSION,
            run: run.into(),
            act,
        };
        serde_json::to_vec(&entry).expect("an entry is plain data")
    }
}

impl Mark {
    /// As few as close exactly these letters, which are of one topic and one scan.
    pub fn covering(spots: &mut [Spot], state: State) -> Vec<Self> {
        spots.sort_unstable();
        let adjoin = |a: &Spot, b: &Spot| a.partition == b.partition && a.ordinal + 1 == b.ordinal;
        let mark = |row: &[Spot]| {
            let (first, times) = (&row[0], row.iter().map(|spot| spot.written.0));
            Self {
                partition: first.partition,
                first: first.place.clone(),
                last: row[row.len() - 1].place.clone(),
                cover: Cover {
                    earliest: times.clone().fold(first.written.0, i64::min),
                    latest: times.fold(first.written.0, i64::max),
                    state,
                },
            }
        };
        spots.chunk_by(adjoin).map(mark).collect()
    }
}

impl Progress {
    /// Takes in the topic's next message, and returns the run that wrote it.
    pub fn read(&mut self, stored: &Frame<'_>) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes = stored.value.unwrap_or_default();
        let topic = String::from_utf8_lossy(stored.topic);
        if serde_json::from_slice(bytes).is_ok_and(|it: Versioned| it.version > VERSION) {
            bail!("a later version of Reprise has written to `{topic}`; use that version");
        }
        let Ok(Entry { run, act, .. }) = serde_json::from_slice(bytes) else {
            tracing::warn!(%topic, "passed over a message that Reprise did not write");
            return Ok(None);
        };
        match act {
            Act::Claim { by, over } => {
                if self.holder.is_none() || over.is_some_and(|over| self.is_held_by(&over)) {
                    let (run, since) = (run.clone(), Time(stored.timestamp_ms));
                    self.holder = Some(Holder { run, by, since });
                }
            }
            // What a run has done is done, even if it has lost its claim since.
            Act::Checkpoint { marks } => marks.into_iter().for_each(|it| self.marks.add(it)),
            Act::Release => drop(self.holder.take_if(|holder| holder.run == run)),
        }
        Ok(Some(run))
    }

    pub fn is_held_by(&self, run: &str) -> bool {
        self.holder.as_ref().is_some_and(|it| it.run == run)
    }
}

impl Marks {
    fn add(&mut self, mark: Mark) {
        if mark.first <= mark.last {
            let partition = self.0.entry(mark.partition).or_default();
            partition.insert(mark.first..mark.last.successor(), mark.cover);
        }
    }

    pub(super) fn state(&self, spot: &Spot) -> State {
        let partition = self.0.get(&spot.partition);
        let cover = partition.and_then(|marks| marks.get(&spot.place));
        let cover = cover.filter(|it| (it.earliest..=it.latest).contains(&spot.written.0));
        cover.map_or(State::Open, |cover| cover.state)
    }
}
