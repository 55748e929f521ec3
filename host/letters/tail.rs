//! Reads a topic from its start, a message at a time.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use crate::broker::{Broker, Event, Feed};
use crate::config::Start;
use crate::message::{KeyHash, Row};

const READ_AHEAD: usize = 2 << 20;

/// Dropping it ends the reading.
pub struct Tail {
    topic: String,
    events: UnboundedReceiver<Event>,
    reading: JoinSet<Result<()>>,
    frames: Bytes,
    rows: std::vec::IntoIter<Row>,
}

pub struct Stored {
    pub frame: Bytes,
    pub key: Option<KeyHash>,
}

impl Tail {
    /// Without `follow`, it ends where the topic ends now.
    pub fn new(broker: &Arc<dyn Broker>, topic: &str, follow: bool) -> Self {
        let (feed, events) = Feed::new(READ_AHEAD);
        let (broker, name, mut reading) = (broker.clone(), topic.to_owned(), JoinSet::new());
        reading.spawn(async move { broker.tail(&name, Start::Earliest, follow, feed).await });
        Self {
            topic: topic.into(),
            events,
            reading,
            frames: Bytes::new(),
            rows: Vec::new().into_iter(),
        }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Stored>> {
        // A chunk takes long enough to hold up the pipelines that share this thread.
        tokio::task::consume_budget().await;
        while self.rows.len() == 0 {
            let refilled = self.refill().await;
            if !refilled.with_context(|| format!("reading `{}`", self.topic))? {
                return Ok(None);
            }
        }
        Ok(self.rows.next().map(|row| Stored {
            frame: self.frames.slice(row.span),
            key: row.key,
        }))
    }

    async fn refill(&mut self) -> Result<bool> {
        match self.events.recv().await {
            Some(Event::Chunk(chunk, _)) => {
                (self.frames, self.rows) = (chunk.frames.into(), chunk.rows.into_iter());
            }
            Some(Event::Failed(error)) => return Err(error),
            Some(Event::Lost(_)) => bail!("its log was cut short meanwhile"),
            Some(_) => {}
            None => {
                self.reading.join_next().await.transpose()?.transpose()?;
                return Ok(false);
            }
        }
        Ok(true)
    }
}
