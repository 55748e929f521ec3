use std::fmt;

use super::Frame;
use crate::text::printable;

/// Names a message to people, by where it was first read.
pub struct Origin<'a>(pub &'a Frame<'a>);

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Frame {
            topic,
            partition,
            offset,
            ..
        } = self.0;
        let topic = String::from_utf8_lossy(topic);
        match self.0.message_id {
            Some(id) => write!(f, "{topic}@{}", printable(id)),
            None => write!(f, "{topic}/{partition}@{offset}"),
        }
    }
}
