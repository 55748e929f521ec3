use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::progress::Place;
use crate::message::{Failure, Frame, KeyHash, Time, frame_of, jsonl};

/// What a letter's JSON has beside its message.
pub(super) const FIELDS: [&str; 9] = [
    "letter",
    "state",
    "written",
    "id",
    "group",
    "kind",
    "reason",
    "backtrace",
    "attempts",
];

/// A dead letter, read back.
pub struct Letter {
    /// Where it is stored, such as `orders.DLT/0@5`.
    pub name: String,
    pub state: State,
    /// The message's id, which every letter about that message has.
    pub id: String,
    /// None if it does not say which group gave up on the message.
    pub group: Option<String>,
    pub failure: Failure,
    pub attempts: Option<u32>,
    pub(super) spot: Spot,
    pub(super) frame: Vec<u8>,
    pub(super) key: Option<KeyHash>,
}

/// Where a letter is, as its progress needs to know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot {
    pub topic: String,
    pub partition: i32,
    /// Counts the partition's messages in one scan, leaving out other groups' letters.
    pub ordinal: u64,
    pub place: Place,
    pub written: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    /// It has been through the handler again. If it failed there, it has a successor.
    Replayed,
    Resolved,
}

impl Letter {
    /// As its handler saw it.
    pub fn message(&self) -> Frame<'_> {
        frame_of(&self.frame)
    }

    pub fn written(&self) -> Time {
        self.spot.written
    }
}

impl Serialize for Letter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let facts = [
            json!(self.name),
            json!(self.state),
            json!(self.written().0),
            json!(self.id),
            json!(self.group),
            json!(self.failure.kind),
            json!(self.failure.reason),
            json!(self.failure.backtrace),
            json!(self.attempts),
        ];
        let mut line = Vec::new();
        jsonl::write(&self.message(), &mut line).map_err(S::Error::custom)?;
        let mut json: Value = serde_json::from_slice(&line).map_err(S::Error::custom)?;
        for (name, fact) in FIELDS.into_iter().zip(facts) {
            json[name] = fact;
        }
        json.serialize(serializer)
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Replayed => "replayed",
            Self::Resolved => "resolved",
        }
    }
}
