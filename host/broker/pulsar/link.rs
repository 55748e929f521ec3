//! A consumer or a producer, for as long as the broker knows of it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pulsar::proto::base_command::Type;
use pulsar::proto::{self, CommandProducer, CommandSubscribe};
use tokio::sync::mpsc;

use super::command;
use super::connection::{Connection, Notice, fresh_id};

/// Dropping it closes it on the broker too.
pub struct Link {
    pub connection: Arc<Connection>,
    pub id: u64,
    pub inbox: mpsc::UnboundedReceiver<Notice>,
    farewell: fn(u64, u64) -> Vec<u8>,
}

impl Link {
    pub async fn consumer(connection: Arc<Connection>, terms: CommandSubscribe) -> Result<Self> {
        let link = Self::new(connection, |consumer_id, request_id| {
            let close = proto::CommandCloseConsumer {
                consumer_id,
                request_id,
            };
            command::frame(Type::CloseConsumer, &close)
        });
        let subscribe = |request_id| CommandSubscribe {
            consumer_id: link.id,
            request_id,
            ..terms
        };
        link.connection.ask(Type::Subscribe, subscribe).await?;
        Ok(link)
    }

    /// `anchor` is subscribed again if the topic has been deleted and comes back without it.
    pub async fn producer(
        connection: Arc<Connection>,
        topic: &str,
        name: &str,
        anchor: Option<String>,
    ) -> Result<Self> {
        let link = Self::new(connection, |producer_id, request_id| {
            let close = proto::CommandCloseProducer {
                producer_id,
                request_id,
            };
            command::frame(Type::CloseProducer, &close)
        });
        let produce = |request_id| CommandProducer {
            topic: topic.to_owned(),
            producer_id: link.id,
            producer_name: Some(name.to_owned()),
            initial_subscription_name: anchor,
            request_id,
            ..Default::default()
        };
        link.connection.ask(Type::Producer, produce).await?;
        Ok(link)
    }

    fn new(connection: Arc<Connection>, farewell: fn(u64, u64) -> Vec<u8>) -> Self {
        let id = fresh_id();
        Self {
            inbox: connection.listen(id),
            connection,
            id,
            farewell,
        }
    }

    /// The broker takes commands in order, so its answer vouches for all that were sent before.
    pub async fn close(&mut self) -> Result<()> {
        ensure!(self.connection.forget(self.id), "the connection was lost");
        while self.inbox.try_recv().is_ok() {}
        let farewell = |request_id| (self.farewell)(self.id, request_id);
        self.connection.request(farewell).await.map(drop)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.connection.forget(self.id) {
            self.connection.write((self.farewell)(self.id, fresh_id()));
        }
    }
}

pub async fn consumer_stats(
    connection: &Connection,
    consumer_id: u64,
) -> Result<proto::CommandConsumerStatsResponse> {
    let question = |request_id| proto::CommandConsumerStats {
        request_id,
        consumer_id,
    };
    let answer = connection.ask(Type::ConsumerStats, question).await?;
    answer.consumer_stats_response.context(command::ODD_ANSWER)
}

pub async fn last_message_id(link: &Link) -> Result<proto::CommandGetLastMessageIdResponse> {
    let question = |request_id| proto::CommandGetLastMessageId {
        consumer_id: link.id,
        request_id,
    };
    let answer = link
        .connection
        .ask(Type::GetLastMessageId, question)
        .await?;
    answer
        .get_last_message_id_response
        .context(command::ODD_ANSWER)
}
