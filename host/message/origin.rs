use std::fmt;

use super::Frame;
use crate::text::printable;

/// Names a message to people, by where it was first read.
pub struct Origin<'a>(pub &'a Frame<'a>);

impl Origin<'_> {
    /// The message's id, as every SDK derives it.
    pub fn id(&self, group: &str) -> String {
        let Frame {
            partition,
            timestamp_ms,
            ..
        } = self.0;
        let (topic, offset) = (
            String::from_utf8_lossy(self.0.topic),
            self.0.offset.to_string(),
        );
        let position = self.0.message_id.unwrap_or(&offset);
        format!("{group}:{topic}:{partition}:{position}:{timestamp_ms}")
    }
}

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
