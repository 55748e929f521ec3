//! Reads a topic through subscriptions that last only as long as their connection.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use pulsar::proto::CommandSubscribe;
use pulsar::proto::command_subscribe::SubType;
use tokio::time::sleep;

use super::client::{Client, Partition, briefly, unique_name};
use super::connection::{Notice, PATIENCE};
use super::entry::EntryId;
use super::intake::{Intake, PREFETCH};
use super::link::{Link, last_message_id};
use super::membership::terms;
use crate::broker::Feed;
use crate::config::Start;

pub async fn run(
    client: &Arc<Client>,
    topic: &str,
    start: Start,
    follow: bool,
    feed: &Feed,
) -> Result<()> {
    let reader = &client.for_reading(PREFETCH);
    let partitions = client.partitions(topic).await?;
    let open = |partition| briefly(move || open(reader, partition, start));
    // Every end is known before any entry can get in the way of an answer.
    let readers = try_join_all(partitions.iter().map(open)).await?;
    let siblings = partitions.len();
    let reads = partitions.into_iter().zip(readers);
    let reads = reads.filter(|(_, (_, last))| follow || last.is_some());
    let reads = reads.map(|(partition, (link, last))| {
        let intake = Intake::new(client.clone(), link, partition, siblings);
        read(intake, last.filter(|_| !follow), feed)
    });
    try_join_all(reads).await.map(drop)
}

/// Gives a reader and the last entry ahead of it, if there is one.
async fn open(reader: &Client, from: &Partition, start: Start) -> Result<(Link, Option<EntryId>)> {
    let after = match start {
        Start::Earliest => EntryId(-1, -1),
        Start::Latest => EntryId(i64::MAX, i64::MAX),
    };
    let terms = CommandSubscribe {
        durable: Some(false),
        start_message_id: Some(after.to_proto()),
        ..terms(from, &unique_name(), SubType::Exclusive, start)
    };
    let link = Link::consumer(reader.owner(from).await?, terms).await?;
    let answer = last_message_id(&link).await?;
    let last = EntryId::of(&answer.last_message_id);
    let place = answer.consumer_mark_delete_position.as_ref();
    let is_ahead = last.1 >= 0 && last > place.map_or(after, EntryId::of);
    Ok((link, is_ahead.then_some(last)))
}

async fn read(mut intake: Intake, last: Option<EntryId>, feed: &Feed) -> Result<()> {
    let assignment = feed.assign(&intake.partition.topic, intake.partition.index);
    let mut ended = false;
    while !ended || intake.is_ready() {
        intake.ask();
        let expects_more = last.is_some() && !intake.is_ready() && feed.has_room();
        tokio::select! {
            biased;
            notice = intake.link.inbox.recv() => match notice {
                Some(Notice::Entry(arrival)) => {
                    let id = EntryId::of(&arrival.header.message_id);
                    ended = last.is_some_and(|last| id >= last);
                    if last.is_none_or(|last| id <= last) {
                        intake.receive(arrival);
                    }
                }
                Some(_) => {}
                None => bail!("the broker let go of {}", intake.partition.name()),
            },
            () = feed.room(), if intake.is_ready() => {
                intake.deliver(assignment, feed).await?;
                intake.unacked.forget_all();
            }
            () = sleep(PATIENCE), if expects_more => if feed.has_room() {
                bail!("the broker stopped short of the end of {}", intake.partition.name());
            },
        }
    }
    Ok(())
}
