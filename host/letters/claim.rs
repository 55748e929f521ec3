//! The sole right to close a group's letters, and the checkpoints that use it.
//!
//! The progress topic orders all claims, so every reader agrees on who holds it. A holder writes a
//! checkpoint each second. No two clocks are ever compared: a rival times the holder's silence itself.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;

use super::letter::Spot;
use super::progress::{Act, Entry, MARK_BYTES, Mark, Progress};
use super::scan::Marked;
use super::tail::Tail;
use super::{LetterTopic, Letters, State};
use crate::broker::{Broker, NewTopic, Purpose, Sink, Topic};
use crate::message::{Record, Time, frame_of};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
/// A holder that has been silent for this long has crashed.
const SILENCE: Duration = Duration::from_secs(15);
/// A holder that cannot write gives up before a rival would take over.
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(12);
/// For the first entry and the last, which nothing runs beside.
const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_ENTRY: usize = 512 << 10;

#[derive(Debug, thiserror::Error)]
#[error("{by} has been at work on `{topic}` since {since}; wait for it to end, or stop it")]
pub struct Busy {
    by: String,
    topic: String,
    since: Time,
}

/// On each of a pipeline's dead-letter topics. Dropping it releases them in the background.
#[derive(Default)]
pub(super) struct Claim {
    pub topics: Vec<Marked>,
    pub closer: Closer,
    keepers: Vec<JoinHandle<Result<()>>>,
}

/// Has letters closed by the next checkpoint. A claim lasts until every clone is gone.
#[derive(Clone, Default)]
pub(super) struct Closer(HashMap<String, UnboundedSender<Spot>>);

/// One run's view of one progress topic.
struct Log {
    broker: Arc<dyn Broker>,
    topic: LetterTopic,
    facts: Topic,
    run: String,
    /// What this run makes of the letters that it closes.
    state: State,
    progress: Progress,
    tail: Tail,
    /// None once it has failed.
    sink: Option<Box<dyn Sink>>,
}

impl Claim {
    /// Cancels `lost` if it cannot be kept, and [`Self::release`] then says why.
    pub async fn take(letters: &Letters, state: State, lost: &CancellationToken) -> Result<Self> {
        let mut claim = Self::default();
        for topic in letters.existing_topics().await? {
            let acquired = async { Log::open(letters, &topic, state).await?.acquire().await };
            let mut log = match acquired.await {
                Ok(log) => log,
                Err(error) => return claim.release().await.and(Err(error)),
            };
            let (sender, spots) = mpsc::unbounded_channel();
            claim.closer.0.insert(topic.name.clone(), sender);
            let marks = std::mem::take(&mut log.progress.marks);
            claim.topics.push((topic, Arc::new(marks)));
            claim
                .keepers
                .push(tokio::spawn(log.keep(spots, lost.clone())));
        }
        Ok(claim)
    }

    /// Returns once the broker has the last checkpoint.
    pub async fn release(self) -> Result<()> {
        drop(self.closer);
        let kept = futures::future::join_all(self.keepers).await;
        kept.into_iter().try_for_each(|kept| kept?)
    }
}

impl Closer {
    pub fn close(&self, spot: Spot) {
        // A keeper listens to the end. If it has panicked, `release` says so.
        let _ = self.0[&spot.topic].send(spot);
    }
}

impl Log {
    async fn open(letters: &Letters, topic: &LetterTopic, state: State) -> Result<Self> {
        let (broker, name) = (letters.broker().clone(), &topic.progress);
        let wanted = NewTopic {
            like: topic.name.clone(),
            partitions: 1,
            max_record: LARGEST_ENTRY,
            group: letters.plan.config.group.clone(),
            purpose: Purpose::DeadLetters,
        };
        let provided = async {
            broker.provide(name, &wanted).await?;
            broker.describe(name).await?.context("it is still missing")
        };
        let facts = provided.await;
        let facts = facts.with_context(|| format!("creating the progress topic `{name}`"))?;
        ensure!(
            !facts.compacted && facts.retention.is_none(),
            "topic `{name}` would forget which letters were dealt with; set its `cleanup.policy` \
             to `delete` and its `retention.ms` to -1"
        );
        Ok(Self {
            tail: Tail::new(&broker, name, true),
            broker,
            topic: topic.clone(),
            facts,
            run: format!("{:016x}", fastrand::u64(..)),
            state,
            progress: Progress::default(),
            sink: None,
        })
    }

    async fn acquire(mut self) -> Result<Self> {
        let (run, mut over) = (self.run.clone(), None);
        loop {
            let by = introduction(self.state);
            self.write(Act::Claim { by, over }, PATIENCE).await?;
            self.read_until(&run).await?;
            let holder = self.progress.holder.clone();
            let holder = holder.expect("a claim leaves someone holding it");
            if holder.run == run {
                return Ok(self);
            }
            tracing::info!(
                by = holder.by,
                "the letters are claimed; waiting up to {SILENCE:?} for a sign of life"
            );
            if let Ok(heard) = timeout(SILENCE, self.read_until(&holder.run)).await {
                heard?;
                if self.progress.is_held_by(&holder.run) {
                    bail!(Busy {
                        by: holder.by,
                        topic: self.topic.name,
                        since: holder.since,
                    });
                }
            }
            over = Some(holder.run);
        }
    }

    async fn keep(
        mut self,
        mut spots: UnboundedReceiver<Spot>,
        lost: CancellationToken,
    ) -> Result<()> {
        let mut unsaved = Vec::new();
        let held = self.hold(&mut spots, &mut unsaved).await;
        if held.is_err() {
            lost.cancel();
            while spots.recv_many(&mut unsaved, usize::MAX).await > 0 {}
        }
        let saved = self.checkpoint(&mut unsaved, PATIENCE).await;
        saved.context("the letters that were finished last are still open, and may repeat")?;
        held.and(self.write(Act::Release, PATIENCE).await)
    }

    async fn hold(
        &mut self,
        spots: &mut UnboundedReceiver<Spot>,
        unsaved: &mut Vec<Spot>,
    ) -> Result<()> {
        let mut due = interval(CHECKPOINT_INTERVAL);
        due.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while self.progress.is_held_by(&self.run) {
            tokio::select! {
                count = spots.recv_many(unsaved, usize::MAX) => if count == 0 { return Ok(()) },
                _ = due.tick() => self.checkpoint(unsaved, CHECKPOINT_PATIENCE).await?,
                read = self.read() => drop(read?),
            }
        }
        bail!(
            "another run took over `{}`, after {SILENCE:?} without a checkpoint from this one",
            self.topic.name
        )
    }

    async fn checkpoint(&mut self, unsaved: &mut Vec<Spot>, patience: Duration) -> Result<()> {
        let room = self.facts.max_record.min(LARGEST_ENTRY) / MARK_BYTES;
        let mut rest = Mark::covering(unsaved, self.state);
        loop {
            let count = rest.len().min(room.max(2) - 1);
            let marks = rest.drain(..count).collect();
            self.write(Act::Checkpoint { marks }, patience).await?;
            if rest.is_empty() {
                unsaved.clear();
                return Ok(());
            }
        }
    }

    async fn write(&mut self, act: Act, patience: Duration) -> Result<()> {
        let (entry, topic) = (Entry::to_bytes(&self.run, act), &self.topic.progress);
        let record = Record {
            partition: Some(0),
            value: Some(&entry),
            ..Record::default()
        };
        let mut sink = match self.sink.take() {
            Some(sink) => sink,
            None => self.broker.sink(topic, &self.facts).await?,
        };
        let receipt = sink.send(Arc::new([record].into_iter().collect()));
        let why = match timeout(patience, receipt).await {
            Ok(Ok(())) => {
                self.sink = Some(sink);
                return Ok(());
            }
            Ok(Err(refused)) => refused.reason,
            Err(_) => format!("there was no answer within {patience:?}"),
        };
        Err(anyhow!("cannot write to `{topic}`: {why}"))
    }

    /// The run that wrote the next entry. Safe to cancel.
    async fn read(&mut self) -> Result<Option<String>> {
        let stored = self.tail.next().await?;
        let stored = stored.context("the progress topic has no partition to read")?;
        self.progress.read(&frame_of(&stored.frame))
    }

    async fn read_until(&mut self, run: &str) -> Result<()> {
        while self.read().await?.as_deref() != Some(run) {}
        Ok(())
    }
}

/// Tells whoever is refused where to look.
fn introduction(state: State) -> String {
    let what = match state {
        State::Resolved => "a resolve",
        _ => "a replay",
    };
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname");
    let host = host.as_deref().map_or("an unnamed host", str::trim);
    format!("{what} (process {} on {host})", std::process::id())
}
