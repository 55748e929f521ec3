//! Asks where a subscription stands, from outside it. The binary protocol tells only a consumer, so
//! this is one for a moment, and asks for no messages.

use anyhow::Result;
use pulsar::proto::command_subscribe::SubType;
use pulsar::proto::{CommandSubscribe, ServerError};

use super::client::{Client, Partition};
use super::command::Refusal;
use super::entry::EntryId;
use super::link::{Link, consumer_stats, last_message_id};
use super::membership::terms;
use crate::broker::Backlog;
use crate::config::Start;

pub async fn ask(client: &Client, group: &str, partition: &Partition) -> Result<Backlog> {
    let connection = client.owner(partition).await?;
    // Exclusive, so that it is refused where joining would take keys or partitions from others.
    let durable = terms(partition, group, SubType::Exclusive, Start::Earliest);
    // This kind leaves nothing behind, and is refused if the group has a subscription.
    let passing = CommandSubscribe {
        durable: Some(false),
        start_message_id: Some(EntryId(-1, -1).to_proto()),
        ..durable.clone()
    };
    let (link, is_new) = match Link::consumer(connection.clone(), passing).await {
        Err(error) if exists(&error) => (Link::consumer(connection, durable).await, false),
        link => (link, true),
    };
    let mut backlog = Backlog {
        partition: partition.index,
        resumes_at: None,
        behind: None,
    };
    let mut link = match link {
        Err(error) if is_barred(&error) => return Ok(backlog),
        link => link?,
    };
    let stats = consumer_stats(&link.connection, link.id).await?;
    backlog.behind = stats.msg_backlog;
    if !is_new {
        let settled = last_message_id(&link).await?.consumer_mark_delete_position;
        backlog.resumes_at =
            settled.map(|it| format!("{}:{}", it.ledger_id, it.entry_id.wrapping_add(1)));
    }
    link.close().await?;
    Ok(backlog)
}

fn exists(error: &anyhow::Error) -> bool {
    let refusal = error.downcast_ref::<Refusal>();
    refusal.is_some_and(|it| it.message.contains("same name already exists"))
}

fn is_barred(error: &anyhow::Error) -> bool {
    use ServerError::*;
    matches!(
        Refusal::code_of(error),
        Some(ConsumerBusy | NotAllowedError)
    )
}
