//! Marks as commit metadata: `reprise1:` and the base64 of a [`Head`] and some [`Entry`]s, each in
//! postcard's encoding. These types are a stored format: a change needs a new prefix.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde::{Deserialize, Serialize};

use super::Marks;
use crate::message::{BRIEF_REASON, Failure, KeyHash, Stage, Standing, Time};
use crate::text::clip;

const PREFIX: &str = "reprise1:";

/// Where the whole of some marks is kept, when the metadata holds only their beginning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Of the records in the progress topic whose values, joined, are the marks.
    pub offsets: Vec<u64>,
    pub checksum: u64,
}

#[derive(Serialize, Deserialize)]
struct Head {
    base: u64,
    /// From `base` to `reach`.
    span: u64,
    /// Entries count their times from this, which keeps them short.
    epoch: i64,
    whole: Option<Pointer>,
}

/// Each begins with the distance from the offset of the entry before it, or from `base`.
#[derive(Serialize, Deserialize)]
enum Entry {
    Untried(u64),
    Key(u64, [u8; 8]),
    Waiting(u64, Waiting),
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    attempts: u32,
    due: i64,
    first_failure: Option<i64>,
    next: Next,
}

#[derive(Serialize, Deserialize)]
enum Next {
    Attempt,
    Decide { cause: Cause, tries: u32 },
    Recover { cause: Cause, step: u32, tries: u32 },
}

#[derive(Serialize, Deserialize)]
struct Cause {
    kind: String,
    reason: String,
    permanent: bool,
}

pub struct Metadata {
    pub text: String,
    pub is_whole: bool,
}

impl Marks {
    /// As much as fits in `limit` characters, from the lowest offset up.
    pub fn to_metadata(&self, limit: usize, whole: Option<Pointer>) -> Metadata {
        let bare = self.reach == self.base && self.open.is_empty();
        let room = limit.saturating_sub(PREFIX.len()) / 4 * 3;
        match self.encode(room, whole).filter(|_| !bare) {
            Some((bytes, is_whole)) => Metadata {
                text: format!("{PREFIX}{}", BASE64.encode(bytes)),
                is_whole,
            },
            None => Metadata {
                text: String::new(),
                is_whole: bare,
            },
        }
    }

    /// None if Reprise did not write this for that offset.
    pub fn from_metadata(text: &str, committed: u64) -> Option<(Self, Option<Pointer>)> {
        let bytes = BASE64.decode(text.strip_prefix(PREFIX)?).ok()?;
        Self::decode(&bytes).filter(|(marks, _)| marks.base == committed)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode(usize::MAX, None)
            .expect("there is room for a head")
            .0
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).map(|(marks, _)| marks)
    }

    fn encode(&self, room: usize, whole: Option<Pointer>) -> Option<(Vec<u8>, bool)> {
        let epoch = self.first_standing().map_or(0, |standing| standing.due.0);
        let mut head = Head {
            base: self.base,
            span: self.reach - self.base,
            epoch,
            whole,
        };
        // A shorter span never takes more bytes.
        let room = room.checked_sub(append(Vec::new(), &head).len())?;

        let mut keys: Vec<_> = self
            .keys
            .iter()
            .map(|(&key, &first)| (first, key))
            .collect();
        keys.sort_unstable();
        let (mut keys, mut open) = (keys.into_iter().peekable(), self.open.iter().peekable());
        let (mut entries, mut previous, mut is_whole) = (Vec::new(), self.base, true);
        loop {
            let key = keys.next_if(|(first, _)| open.peek().is_none_or(|(next, _)| first <= next));
            let (offset, entry) = match key {
                Some((first, key)) => (first, Entry::Key(first - previous, key.0.to_le_bytes())),
                None => match open.next() {
                    Some((&offset, None)) => (offset, Entry::Untried(offset - previous)),
                    Some((&offset, Some(standing))) => (
                        offset,
                        Entry::Waiting(offset - previous, Waiting::of(standing, epoch)),
                    ),
                    None => break,
                },
            };
            let before = entries.len();
            entries = append(entries, &entry);
            if entries.len() > room {
                entries.truncate(before);
                (head.span, is_whole) = (head.span.min(offset - self.base), false);
                break;
            }
            previous = offset;
        }
        Some(([append(Vec::new(), &head), entries].concat(), is_whole))
    }

    fn decode(bytes: &[u8]) -> Option<(Self, Option<Pointer>)> {
        let (head, mut rest) = postcard::take_from_bytes::<Head>(bytes).ok()?;
        let mut marks = Self::at(head.base);
        marks.reach = head.base.checked_add(head.span)?;
        let mut offset = head.base;
        while !rest.is_empty() {
            let entry;
            (entry, rest) = postcard::take_from_bytes::<Entry>(rest).ok()?;
            let (Entry::Untried(gap) | Entry::Key(gap, _) | Entry::Waiting(gap, _)) = entry;
            offset = offset.checked_add(gap)?;
            match entry {
                Entry::Untried(_) => {
                    marks.open.insert(offset, None);
                }
                Entry::Key(_, hash) => {
                    marks.keys.insert(KeyHash(u64::from_le_bytes(hash)), offset);
                }
                Entry::Waiting(_, waiting) => {
                    marks
                        .open
                        .insert(offset, Some(waiting.standing(head.epoch)));
                }
            }
        }
        Some((marks, head.whole))
    }
}

fn append(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("a vector takes any write")
}

impl Waiting {
    fn of(standing: &Standing, epoch: i64) -> Self {
        let cause = |failure: &Failure| Cause {
            kind: failure.kind.clone(),
            reason: clip(&failure.reason, BRIEF_REASON).into(),
            permanent: failure.permanent,
        };
        let (due, next) = match standing.stage {
            Stage::Attempt => (standing.due, Next::Attempt),
            Stage::Relay { until } => (until, Next::Attempt),
            Stage::Decide { ref failure, tries } => (
                standing.due,
                Next::Decide {
                    cause: cause(failure),
                    tries,
                },
            ),
            Stage::Recover {
                ref failure,
                step,
                tries,
            } => (
                standing.due,
                Next::Recover {
                    cause: cause(failure),
                    step,
                    tries,
                },
            ),
        };
        Self {
            attempts: standing.attempts,
            due: due.0.wrapping_sub(epoch),
            first_failure: standing
                .first_failure
                .map(|time| time.0.wrapping_sub(epoch)),
            next,
        }
    }

    fn standing(self, epoch: i64) -> Box<Standing> {
        let failure = |Cause {
                           kind,
                           reason,
                           permanent,
                       }| {
            Box::new(Failure {
                kind,
                reason,
                permanent,
                ..Failure::default()
            })
        };
        Box::new(Standing {
            attempts: self.attempts,
            due: Time(self.due.wrapping_add(epoch)),
            first_failure: self
                .first_failure
                .map(|time| Time(time.wrapping_add(epoch))),
            stage: match self.next {
                Next::Attempt => Stage::Attempt,
                Next::Decide { cause, tries } => Stage::Decide {
                    failure: failure(cause),
                    tries,
                },
                Next::Recover { cause, step, tries } => Stage::Recover {
                    failure: failure(cause),
                    step,
                    tries,
                },
            },
            ..Standing::default()
        })
    }
}
