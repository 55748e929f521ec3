use reprise_frames::Clock;

use crate::{Failure, Message, Recover};

/// A recover step that can read back what it published, which `reprise dlt` needs of it.
/// `export!(restore = Step)` exports both.
pub trait Restore: Recover {
    /// `stored` was read from one of the topics that the step needs. `None` if it is no letter.
    fn read(&mut self, stored: &Message) -> Option<Letter>;
}

/// A message as its handler saw it, and why it was given up on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Letter {
    pub origin: Origin,
    /// The group that gave up on it, if the letter says.
    pub group: Option<String>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    pub attempts: Option<u32>,
    pub failure: Option<Failure>,
}

/// Where a message was first published. Its id is made of this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub message_id: Option<String>,
    pub timestamp_ms: i64,
    pub clock: Clock,
}

impl Letter {
    /// The stored message as it is, for [`Restore::read`] to amend.
    pub fn copy_of(stored: &Message) -> Self {
        let own = |(name, value): (&str, Option<&[u8]>)| (name.into(), value.map(Into::into));
        Self {
            origin: Origin {
                topic: stored.topic().into(),
                partition: stored.partition(),
                offset: stored.offset(),
                message_id: stored.message_id().map(Into::into),
                timestamp_ms: stored.timestamp_ms(),
                clock: stored.clock(),
            },
            group: None,
            key: stored.key().map(Into::into),
            value: stored.value().map(Into::into),
            headers: stored.headers().map(own).collect(),
            attempts: None,
            failure: None,
        }
    }
}
