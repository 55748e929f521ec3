//! Apache Pulsar, over its binary protocol. docs/pulsar.md says how it behaves, and why.
//!
//! In: `connection` → `intake` (`permits`, `entry`) → the feed → `source` → `consumer` (`unacked`).
//! Out: `sink` → `producer` (`flight`, `batch`) → `connection`.

mod backlog;
mod batch;
mod client;
mod command;
mod connection;
mod consumer;
mod dialer;
mod entry;
mod extra;
mod flight;
mod intake;
mod link;
mod membership;
mod oauth;
mod permits;
mod producer;
mod properties;
mod protobuf;
mod schema;
mod sink;
mod source;
mod tags;
mod tail;
#[cfg(test)]
mod tests;
mod unacked;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::future::try_join_all;
use pulsar::proto::ServerError;
use pulsar::proto::command_subscribe::SubType;

use self::client::{Client, Partition, briefly};
use self::command::Refusal;
use self::link::Link;
use self::sink::PulsarSink;
use self::source::PulsarSource;
use super::{Backlog, Broker, Feed, NewTopic, Sink, Source, Subscription, Topic};
use crate::config::{self, Start};
use crate::message::LARGEST_MESSAGE;

/// Fails within ten seconds if the broker cannot be reached or refuses the credential.
pub async fn connect(config: &config::Pulsar) -> Result<Arc<dyn Broker>> {
    let client = Client::new(config)?;
    client.any().await?;
    Ok(Arc::new(Pulsar(Arc::new(client))))
}

struct Pulsar(Arc<Client>);

impl Pulsar {
    /// Leaves a subscription behind, without which the partition would keep nothing.
    async fn anchor(&self, partition: &Partition, group: &str) -> Result<()> {
        let terms = membership::terms(partition, group, SubType::Shared, Start::Earliest);
        match Link::consumer(self.0.owner(partition).await?, terms).await {
            Ok(mut link) => link.close().await,
            Err(error) if Refusal::code_of(&error) == Some(ServerError::ConsumerBusy) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Broker for Pulsar {
    async fn describe(&self, topic: &str) -> Result<Option<Topic>> {
        let Some(partitions) = briefly(|| self.0.partition_count(topic, false)).await? else {
            return Ok(None);
        };
        let first = Partition::all(topic, partitions)
            .next()
            .expect("there is always one");
        let max_record = match self.0.anchor(topic) {
            // A message that came compressed can leave only so, and only the sink can tell if it fits.
            Some(_) => LARGEST_MESSAGE - connection::FRAME_PADDING,
            None => briefly(|| self.0.max_record(&first)).await?,
        };
        Ok(Some(Topic {
            partitions,
            // Compaction makes a second view of a topic, and takes nothing from subscriptions.
            compacted: false,
            retention: None,
            max_record,
        }))
    }

    /// The binary protocol cannot ask for a partition count: the namespace's policy decides.
    async fn provide(&self, topic: &str, wanted: &NewTopic) -> Result<()> {
        self.0.set_anchor(topic, &wanted.group);
        let provide = async {
            let count = briefly(|| self.0.partition_count(topic, true)).await?;
            let partitions: Vec<_> = Partition::all(topic, count.unwrap_or(0)).collect();
            let anchor = |partition| briefly(move || self.anchor(partition, &wanted.group));
            try_join_all(partitions.iter().map(anchor)).await
        };
        provide.await.map(drop).with_context(|| {
            let group = &wanted.group;
            format!(
                "cannot create {topic} with subscription {group}; create both with pulsar-admin"
            )
        })
    }

    async fn subscribe(&self, subscription: Subscription, feed: Feed) -> Result<Box<dyn Source>> {
        let source = PulsarSource::open(self.0.clone(), subscription, feed).await?;
        Ok(Box::new(source))
    }

    async fn sink(&self, topic: &str, facts: &Topic) -> Result<Box<dyn Sink>> {
        let sink = PulsarSink::new(self.0.clone(), topic, facts.partitions);
        Ok(Box::new(sink))
    }

    async fn backlog(&self, group: &str, topic: &str) -> Result<Vec<Backlog>> {
        let partitions = self.0.partitions(topic).await?;
        let ask = |partition| briefly(move || backlog::ask(&self.0, group, partition));
        try_join_all(partitions.iter().map(ask)).await
    }

    async fn tail(&self, topic: &str, start: Start, follow: bool, feed: Feed) -> Result<()> {
        tail::run(&self.0, topic, start, follow, &feed).await
    }
}
