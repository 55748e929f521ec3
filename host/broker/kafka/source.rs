use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures::future::BoxFuture;
use rdkafka::consumer::Consumer as _;
use tokio::sync::{mpsc, oneshot};

use super::commits::Commits;
use super::reader::{Command, Reader};
use super::resume::Resume;
use super::{Consumer, Kafka, offsets};
use crate::broker::{Feed, Outlook, Redelivery, Source, Subscription, Visitor};
use crate::message::{Assignment, Position, Progress, Standing};

/// The pipeline's end of a [`Reader`].
pub struct KafkaSource {
    commands: mpsc::UnboundedSender<Command>,
    consumer: Arc<Consumer>,
    topics: Vec<String>,
}

impl KafkaSource {
    /// Blocks.
    pub fn start(kafka: Arc<Kafka>, subscription: Subscription, feed: Feed) -> Result<Self> {
        let consumer = Arc::new(kafka.consumer(&subscription.group)?);
        let topics: Vec<_> = subscription
            .topics
            .iter()
            .map(|(topic, _)| topic.clone())
            .collect();
        let resume = Resume::new(kafka.clone(), consumer.clone(), &subscription)?;
        let commits = Commits::new(kafka, consumer.clone(), subscription);
        let reader = Reader::new(consumer.clone(), commits, resume, feed);
        reader.subscribe()?;

        let (commands, inbox) = mpsc::unbounded_channel();
        let runtime = tokio::runtime::Handle::current();
        std::thread::Builder::new()
            .name("kafka-reader".into())
            .spawn(move || runtime.block_on(reader.run(inbox)))?;
        Ok(Self {
            commands,
            consumer,
            topics,
        })
    }

    /// Asks where the group stands on all its partitions. `read` may block too.
    fn ask_places<T: Send + 'static>(
        &self,
        read: fn(&Consumer, Vec<offsets::Place>) -> Result<T>,
    ) -> BoxFuture<'static, Result<T>> {
        let (consumer, topics) = (self.consumer.clone(), self.topics.clone());
        let ask = move || {
            let mut ids = Vec::new();
            for topic in &topics {
                ids.extend(offsets::partitions(&consumer, topic)?);
            }
            read(&consumer, offsets::places(&consumer, &ids)?)
        };
        Box::pin(async { tokio::task::spawn_blocking(ask).await? })
    }

    fn send(&self, command: Command) {
        // The reader ends only when told to, and `close` reports it if it has panicked.
        let _ = self.commands.send(command);
    }
}

#[async_trait]
impl Source for KafkaSource {
    fn commit(&self, progress: Vec<Progress>) {
        self.send(Command::Commit(progress));
    }

    fn pause(&self, assignment: Assignment, paused: bool) {
        self.send(Command::Pause(assignment, paused));
    }

    fn unread(&self, assignment: Assignment, from: Position) -> bool {
        self.send(Command::Unread(assignment, from));
        true
    }

    fn redeliver(&self, assignment: Assignment, _: Position, _: &Standing) -> Redelivery {
        self.send(Command::Redeliver(assignment));
        Redelivery::PartitionWaits
    }

    fn release(&self, progress: Progress) {
        self.send(Command::Release(progress));
    }

    fn set_time_to_end(&self, time: Duration) {
        self.send(Command::TimeToEnd(time));
    }

    fn is_idle(&self) -> BoxFuture<'static, Result<bool>> {
        self.ask_places(|_, places| {
            let at_end =
                |it: &offsets::Place| it.log.is_some_and(|log| it.committed == Some(log.end));
            Ok(places.iter().all(at_end))
        })
    }

    fn outlook(&self) -> BoxFuture<'static, Result<Outlook>> {
        self.ask_places(|consumer, places| {
            // A lag of zero would mislead.
            let any_known = places.iter().any(|it| it.log.is_some());
            ensure!(any_known, "no broker answers for any partition");
            let (mut outlook, ours) = (Outlook::default(), consumer.assignment()?);
            for place in places {
                let (topic, partition) = &place.id;
                let reading = outlook.topics.entry(topic.clone()).or_default();
                reading.lag += place.behind().unwrap_or(0);
                if ours.find_partition(topic, *partition).is_some() {
                    reading.partitions.insert(*partition);
                }
            }
            Ok(outlook)
        })
    }

    fn visit_handed_back(&self, visitor: Visitor) -> BoxFuture<'static, ()> {
        let (done, visited) = oneshot::channel();
        self.send(Command::Visit(visitor, done));
        Box::pin(async { drop(visited.await) })
    }

    async fn close(self: Box<Self>) -> Result<()> {
        let (reply, result) = oneshot::channel();
        let Self {
            commands, consumer, ..
        } = *self;
        // The last owner destroys the consumer, which blocks: leave that to the reader's thread.
        drop(consumer);
        let _ = commands.send(Command::Close(reply));
        result.await.context("the Kafka reader has died")?
    }
}
