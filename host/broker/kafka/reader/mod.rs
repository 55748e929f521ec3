//! The thread that is a pipeline's member of its consumer group.

mod committing;
mod rebalance;
mod rejoin;
mod waiting;

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinHandle;

use super::Consumer;
use super::commits::{Commits, Failed};
use super::native::Queue;
use super::partitions::{Partitions, Tenure};
use super::resume::Resume;
use super::voice::Rebalance;
use crate::broker::{Event, Feed, Visitor};
use crate::message::{Assignment, Clock, Position, Progress, Time};
use rejoin::Rejoin;
use waiting::Waiting;

/// The longest time between polls. Polling goes on whatever the pipeline is waiting for.
const HEARTBEAT: Duration = Duration::from_millis(250);

pub enum Command {
    Commit(Vec<Progress>),
    Pause(Assignment, bool),
    Unread(Assignment, Position),
    Redeliver(Assignment),
    Release(Progress),
    TimeToEnd(Duration),
    Visit(Visitor, oneshot::Sender<()>),
    Close(oneshot::Sender<Result<()>>),
}

pub struct Reader {
    consumer: Arc<Consumer>,
    commits: Arc<Commits>,
    resume: Arc<Resume>,
    feed: Feed,
    wake: Arc<Notify>,
    events: Queue,
    partitions: Partitions,
    waiting: Waiting,
    /// The group waits for our answer to this.
    rebalance: Option<Rebalance>,
    rebalance_began: Instant,
    rebalance_ended: Instant,
    rejoin: Option<Rejoin>,
    time_to_end: Duration,
    commit_wanted: bool,
    committing: Option<JoinHandle<Vec<Failed>>>,
    /// When every partition was last due for a commit, changed or not.
    renewed: Instant,
}

impl Reader {
    pub fn new(consumer: Arc<Consumer>, commits: Commits, resume: Resume, feed: Feed) -> Self {
        let wake = Arc::new(Notify::new());
        Self {
            events: Queue::of_group(consumer.clone()).waking(wake.clone()),
            partitions: Partitions::new(consumer.clone(), feed.clone(), wake.clone()),
            commits: Arc::new(commits),
            resume: Arc::new(resume),
            waiting: Waiting::default(),
            consumer,
            feed,
            wake,
            rebalance: None,
            rebalance_began: Instant::now(),
            rebalance_ended: Instant::now(),
            rejoin: None,
            time_to_end: Duration::ZERO,
            commit_wanted: false,
            committing: None,
            renewed: Instant::now(),
        }
    }

    pub fn subscribe(&self) -> Result<()> {
        let topics = self.commits.subscription.topics.iter();
        let topics: Vec<_> = topics.map(|(topic, _)| topic.as_str()).collect();
        Ok(self.consumer.subscribe(&topics)?)
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut healthy = true;
        let reply = loop {
            let (mut more, room) = (false, self.feed.has_room());
            // A turn can wait long for a broker, so commands that have piled up come first.
            if healthy && commands.is_empty() {
                match self.turn(room).await {
                    Ok(pulled) => more = pulled,
                    Err(error) => {
                        healthy = false;
                        self.feed.send(Event::Failed(error));
                    }
                }
            }
            let command = tokio::select! {
                biased;
                command = commands.recv() => command,
                () = std::future::ready(()), if more => continue,
                () = self.wake.notified(), if healthy => continue,
                () = self.feed.room(), if !room && healthy => continue,
                () = tokio::time::sleep(self.next_turn()), if healthy => continue,
            };
            match command {
                Some(Command::Close(reply)) => break Some(reply),
                Some(command) => self.obey(command),
                None => break None,
            }
        };
        let ids: Vec<_> = self.partitions.held.keys().cloned().collect();
        let result = self.hand_over(&ids, Instant::now()).await;
        self.leave();
        reply.map(|reply| reply.send(result));
    }

    /// True if there may be more to pull at once.
    async fn turn(&mut self, room: bool) -> Result<bool> {
        self.poll()?;
        self.answer_rebalances().await?;
        self.commit();
        if self.rebalance.is_none() {
            self.rejoin_if_in_doubt()?;
        }
        if self.may_begin() {
            self.begin_waiting()?;
            self.partitions.rewind()?;
        }
        self.partitions.pauses.wake_fetchers();
        self.partitions.fetched.fit_wait();
        Ok(room && self.partitions.pull()?)
    }

    /// Whether a new tenure may.
    fn may_begin(&self) -> bool {
        self.rebalance.is_none() && !matches!(self.rejoin, Some(Rejoin::Draining | Rejoin::Leaving))
    }

    /// Asks on a plain thread, which a stop does not wait for. The answer brings on a turn.
    fn aside<T: Send + 'static>(
        &self,
        ask: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Receiver<T>> {
        let ((reply, answer), wake) = (std::sync::mpsc::channel(), self.wake.clone());
        let thread = std::thread::Builder::new().name("kafka-aside".into());
        thread.spawn(move || {
            let _ = reply.send(ask());
            wake.notify_one();
        })?;
        Ok(answer)
    }

    fn next_turn(&self) -> Duration {
        let now = Clock::System.now();
        let rest = self
            .partitions
            .held
            .values()
            .filter_map(|it| match it.tenure {
                Tenure::Resting { until } if self.may_begin() => Some(until.since(now)),
                _ => None,
            });
        rest.fold(HEARTBEAT, Duration::min)
    }

    /// Serves log lines, errors and rebalances. Messages go to another queue.
    fn poll(&self) -> Result<()> {
        loop {
            match self.consumer.poll(Duration::ZERO) {
                Some(Ok(_)) => bail!("librdkafka put a message on the wrong queue"),
                Some(Err(error)) => self.weigh(&error)?,
                None if self.events.is_empty() => return Ok(()),
                None => {}
            }
        }
    }

    /// Most errors pass by themselves, and have been logged.
    fn weigh(&self, error: &KafkaError) -> Result<()> {
        let group = &self.commits.subscription.group;
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::InconsistentGroupProtocol) => bail!(
                "the members of group `{group}` share no assignor with this host. Stop them first, \
                 or name theirs in the broker's properties: \"partition.assignment.strategy\" = \"range\""
            ),
            Some(RDKafkaErrorCode::GroupAuthorizationFailed) => {
                bail!("the broker denies access to group `{group}`")
            }
            Some(RDKafkaErrorCode::InvalidSessionTimeout) => {
                bail!("the broker refuses this `session.timeout.ms`")
            }
            _ => match self.consumer.client().fatal_error() {
                Some((_, why)) => bail!("{}", self.consumer.context().voice.tidy(&why)),
                None => Ok(()),
            },
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Commit(all) => {
                all.into_iter().for_each(|progress| self.record(progress));
                self.commit_wanted = true;
            }
            Command::Pause(assignment, paused) => {
                if let Some((id, partition)) = self.partitions.find(assignment)
                    && partition.tenure == Tenure::Reading(assignment)
                {
                    self.partitions.pauses.set(&id, paused);
                }
            }
            Command::Unread(assignment, from) => {
                if let Err(error) = self.partitions.unread(assignment, from) {
                    self.feed.send(Event::Failed(error));
                }
            }
            Command::Redeliver(assignment) => {
                if let Some((id, partition)) = self.partitions.find(assignment) {
                    partition.tenure = Tenure::Draining {
                        assignment,
                        redelivers: true,
                    };
                    self.partitions.pauses.set(&id, true);
                }
            }
            Command::Release(progress) => {
                let assignment = progress.assignment;
                self.record(progress);
                if let Some((id, partition)) = self.partitions.find(assignment) {
                    let redelivers = matches!(
                        partition.tenure,
                        Tenure::Draining {
                            redelivers: true,
                            ..
                        }
                    );
                    let first = partition.marks.first_standing().filter(|_| redelivers);
                    partition.tenure = Tenure::Resting {
                        until: first.map_or(Time(0), |it| it.due),
                    };
                    self.partitions.pauses.set(&id, true);
                }
            }
            Command::Visit(visitor, done) => {
                for (id, partition) in &mut self.partitions.held {
                    partition.visit_if_resting(id, &visitor);
                }
                let _ = done.send(());
            }
            Command::TimeToEnd(time) => self.time_to_end = time,
            Command::Close(_) => unreachable!("it ends the loop"),
        }
    }

    fn record(&mut self, progress: Progress) {
        if let Some((_, partition)) = self.partitions.find(progress.assignment) {
            let marks = partition.restored.after(progress);
            partition.committed &= marks == partition.marks;
            partition.marks = marks;
        }
    }
}
