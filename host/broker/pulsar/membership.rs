//! What the consumers of one source share, and the terms on which they subscribe.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, Once};

use anyhow::Result;
use hashbrown::HashMap;
use pulsar::proto::command_subscribe::{InitialPosition, SubType};
use pulsar::proto::{CommandSubscribe, KeySharedMeta, ServerError};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::client::{Client, Partition, unique_name};
use super::command::Refusal;
use super::connection::Connection;
use super::consumer::Request;
use super::intake::PREFETCH;
use super::link::Link;
use crate::broker::{Feed, Subscription};
use crate::config::{Order, Start};
use crate::message::Assignment;

pub struct Membership {
    pub client: Arc<Client>,
    pub feed: Feed,
    pub handles: Mutex<HashMap<Assignment, Handle>>,
    /// How many handles there are when every partition is subscribed to.
    pub partitions: AtomicUsize,
    pub closing: CancellationToken,
    pub warned_of_limit: Arc<Once>,
    reader: Client,
    group: String,
    order: Order,
    /// The same on every partition: Failover deals them out by the order of consumers' names.
    name: String,
}

/// The way to a live assignment.
pub struct Handle {
    pub requests: mpsc::UnboundedSender<Request>,
    pub connection: Arc<Connection>,
    pub consumer: u64,
    /// The broker has let go of the consumer, and the pipeline is draining it.
    pub is_broken: bool,
    pub partition: Partition,
    /// Another consumer of a Failover subscription has the partition.
    pub stands_by: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "subscription {group} on {topic} has consumers of another type than {wanted:?}; stop them, or \
     set `order` to match: \"key\" for Key_Shared, \"partition\" for Failover, \"none\" for Shared"
)]
pub struct Clash {
    group: String,
    topic: String,
    wanted: SubType,
}

impl Membership {
    pub fn new(client: Arc<Client>, subscription: &Subscription, feed: Feed) -> Self {
        Self {
            reader: client.for_reading(PREFETCH * subscription.topics.len()),
            client,
            feed,
            handles: Mutex::default(),
            partitions: AtomicUsize::new(0),
            closing: CancellationToken::new(),
            warned_of_limit: Arc::new(Once::new()),
            group: subscription.group.clone(),
            order: subscription.order,
            name: unique_name(),
        }
    }

    pub async fn join(&self, partition: &Partition, start: Start) -> Result<Link> {
        let wanted = match self.order {
            Order::Key => SubType::KeyShared,
            Order::Partition => SubType::Failover,
            Order::None => SubType::Shared,
        };
        let terms = CommandSubscribe {
            consumer_name: Some(self.name.clone()),
            key_shared_meta: (self.order == Order::Key).then(KeySharedMeta::default),
            // Partitions come into being on first use. A deleted topic must stay deleted.
            force_topic_creation: Some(partition.index >= 0),
            ..terms(partition, &self.group, wanted, start)
        };
        let link = async { Link::consumer(self.reader.owner(partition).await?, terms).await };
        link.await.map_err(|error| {
            let (group, topic) = (self.group.clone(), partition.topic.clone());
            match error.downcast_ref::<Refusal>() {
                Some(refusal) if is_clash(refusal) => error.context(Clash {
                    group,
                    topic,
                    wanted,
                }),
                _ => error.context(format!("cannot subscribe {group} to {}", partition.name())),
            }
        })
    }
}

/// The broker uses the same code when a subscription merely has too many consumers.
fn is_clash(refusal: &Refusal) -> bool {
    let says = |words| refusal.message.contains(words);
    refusal.code == ServerError::ConsumerBusy && (says("different") || says("Exclusive"))
}

pub fn terms(partition: &Partition, group: &str, kind: SubType, start: Start) -> CommandSubscribe {
    let position = match start {
        Start::Earliest => InitialPosition::Earliest,
        Start::Latest => InitialPosition::Latest,
    };
    CommandSubscribe {
        topic: partition.name(),
        subscription: group.to_owned(),
        sub_type: kind.into(),
        initial_position: Some(position.into()),
        ..Default::default()
    }
}
