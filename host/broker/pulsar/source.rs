//! A pipeline's subscription: starts a consumer for each partition, and passes requests to them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures::future::{BoxFuture, join_all, try_join_all};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;
use tokio_util::sync::DropGuard;

use super::client::{Client, PARTITION_CHECK, Partition, briefly};
use super::connection::lock;
use super::consumer::{self, Request};
use super::link::{Link, consumer_stats};
use super::membership::Membership;
use super::unacked;
use crate::broker::{Feed, Outlook, Redelivery, Source, Subscription, Visitor};
use crate::config::Start;
use crate::message::{Assignment, Position, Progress, Standing};

pub struct PulsarSource {
    member: Arc<Membership>,
    topics: Vec<JoinHandle<Result<()>>>,
    closing: DropGuard,
}

impl PulsarSource {
    /// Returns once the subscription exists on every partition.
    pub async fn open(client: Arc<Client>, subscription: Subscription, feed: Feed) -> Result<Self> {
        let member = Arc::new(Membership::new(client, &subscription, feed));
        let topics = subscription.topics.iter();
        let joined =
            try_join_all(topics.map(|(topic, start)| join(&member, topic, *start))).await?;
        let partitions = joined.iter().map(Vec::len).sum();
        member.partitions.store(partitions, Ordering::Release);
        let follow = |links| tokio::spawn(follow(member.clone(), links));
        Ok(Self {
            topics: joined.into_iter().map(follow).collect(),
            closing: member.closing.clone().drop_guard(),
            member,
        })
    }

    fn request(&self, assignment: Assignment, request: Request) {
        if let Some(handle) = lock(&self.member.handles).get(&assignment) {
            // An assignment that is just ending has no use for it.
            let _ = handle.requests.send(request);
        }
    }
}

async fn join(member: &Membership, topic: &str, start: Start) -> Result<Vec<(Partition, Link)>> {
    let partitions = member.client.partitions(topic).await?;
    let join = |partition: Partition| async move {
        let link = briefly(|| member.join(&partition, start)).await?;
        Ok((partition, link))
    };
    try_join_all(partitions.into_iter().map(join)).await
}

/// Runs a topic's consumers, and adds one for each partition that is added.
async fn follow(member: Arc<Membership>, links: Vec<(Partition, Link)>) -> Result<()> {
    let (first, mut known) = (links[0].0.clone(), links.len());
    let mut consumers = JoinSet::new();
    for (partition, link) in links {
        consumers.spawn(consumer::run(member.clone(), partition, known, Some(link)));
    }
    let watch = async {
        if first.index < 0 {
            return;
        }
        loop {
            sleep(PARTITION_CHECK).await;
            // If the broker is away, the consumers say so.
            let Ok(Some(count)) = member.client.partition_count(&first.topic, false).await else {
                continue;
            };
            for partition in Partition::all(&first.topic, count).skip(known) {
                tracing::info!(topic = partition.name(), "found a new partition");
                member.partitions.fetch_add(1, Ordering::AcqRel);
                consumers.spawn(consumer::run(
                    member.clone(),
                    partition,
                    count as usize,
                    None,
                ));
                known += 1;
            }
        }
    };
    member.closing.run_until_cancelled(watch).await;
    consumers.join_all().await.into_iter().collect()
}

#[async_trait]
impl Source for PulsarSource {
    fn settle(&self, messages: &[(Assignment, Position)]) {
        let mut messages = messages.to_vec();
        messages.sort_by_key(|&(assignment, _)| assignment);
        for run in messages.chunk_by(|a, b| a.0 == b.0) {
            let positions = run.iter().map(|&(_, position)| position).collect();
            self.request(run[0].0, Request::Settle(positions));
        }
    }

    fn pause(&self, assignment: Assignment, paused: bool) {
        self.request(assignment, Request::Pause(paused));
    }

    fn redeliver(&self, assignment: Assignment, at: Position, standing: &Standing) -> Redelivery {
        self.request(assignment, Request::HandBack(at, standing.clone().into()));
        Redelivery::StepsOut
    }

    fn must_finish(&self, assignment: Assignment, started: Position) -> Position {
        match lock(&self.member.handles).get(&assignment) {
            Some(handle) if !handle.is_broken => unacked::boundary(started),
            _ => Position::default(),
        }
    }

    fn release(&self, progress: Progress) {
        self.request(progress.assignment, Request::Release(progress.unsettled));
    }

    fn is_idle(&self) -> BoxFuture<'static, Result<bool>> {
        let outlook = self.outlook();
        Box::pin(async { Ok(outlook.await?.topics.values().all(|it| it.lag == 0)) })
    }

    fn outlook(&self) -> BoxFuture<'static, Result<Outlook>> {
        let handles = lock(&self.member.handles);
        let live = handles.values().filter(|handle| !handle.is_broken);
        let all_subscribed = live.clone().count() == self.member.partitions.load(Ordering::Acquire);
        let stats = live.map(|handle| {
            let (connection, consumer) = (handle.connection.clone(), handle.consumer);
            let about = (handle.partition.clone(), handle.stands_by);
            async move { anyhow::Ok((about, consumer_stats(&connection, consumer).await?)) }
        });
        let stats = try_join_all(stats.collect::<Vec<_>>());
        Box::pin(async move {
            ensure!(all_subscribed, "the host is trying to subscribe again");
            let mut outlook = Outlook::default();
            for ((partition, stands_by), stats) in stats.await? {
                let reading = outlook.topics.entry(partition.topic).or_default();
                reading.lag += stats
                    .msg_backlog
                    .context("the broker left out the backlog")?;
                reading
                    .partitions
                    .extend((!stands_by).then_some(partition.index));
                if stats.blocked_consumer_on_unacked_msgs() {
                    outlook.blocked_at = Some(stats.unacked_messages());
                }
            }
            Ok(outlook)
        })
    }

    fn visit_handed_back(&self, visitor: Visitor) -> BoxFuture<'static, ()> {
        let handles = lock(&self.member.handles);
        let visits = handles.values().map(|handle| {
            let (done, visited) = oneshot::channel();
            let _ = handle.requests.send(Request::Visit(visitor.clone(), done));
            visited
        });
        let visits = join_all(visits.collect::<Vec<_>>());
        Box::pin(async { drop(visits.await) })
    }

    async fn close(self: Box<Self>) -> Result<()> {
        drop(self.closing);
        let topics = join_all(self.topics).await;
        topics.into_iter().try_for_each(|topic| topic?)
    }
}
