//! Runs letters through their pipeline's handler again.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::claim::Claim;
use super::scan::Marked;
use super::selection::{Selection, Wanted};
use super::source::{Closed, LetterSource};
use super::{Edits, Filter, Letters, State};
use crate::broker::Feed;
use crate::message::Clock;
use crate::pipeline::{Happening, Observer, Pipeline, Prepared};

/// How often progress is told and the breaker is looked at, which is well within its first gap.
const TICK: Duration = Duration::from_millis(50);
/// Nobody can skip a replay's stuck letter, so the replay ends after this many tries.
const STUCK_TRIES: u32 = 5;
const STOPPED: &str = "it was told to stop";

#[derive(Default)]
pub struct Replay {
    pub filter: Filter,
    /// Takes only these letters, as they are there.
    pub edits: Option<Edits>,
    /// Also takes the letters that name no group.
    pub ungrouped: bool,
    /// Handler calls a second, in place of the pipeline's `rate`.
    pub rate: Option<f64>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// The open letters that it is to take.
    pub matched: u64,
    pub handled: u64,
    /// Each of these has a new letter.
    pub failed_again: u64,
    /// Those of `matched` that are still open.
    pub left: u64,
    /// Letters that match, but were left alone because they name no group.
    pub ungrouped: u64,
    pub dry_run: bool,
    /// Why, if it did not get to its end.
    pub ended_early: Option<String>,
}

/// What the pipeline has told of failures.
#[derive(Default)]
struct Failures {
    recovered: u64,
    last: String,
    /// Why, once a letter has used up its tries.
    stuck: Option<String>,
}

/// A replay under way.
struct Running<'a> {
    pipeline: Pipeline,
    source: LetterSource,
    failures: Arc<Mutex<Failures>>,
    progress: &'a watch::Sender<Summary>,
}

impl Letters {
    /// `progress` holds the summary so far. `stop` lets what is in flight finish.
    pub async fn replay(
        &self,
        replay: Replay,
        progress: &watch::Sender<Summary>,
        stop: &CancellationToken,
    ) -> Result<Summary> {
        progress.send_replace(Summary {
            dry_run: replay.dry_run,
            ..Summary::default()
        });
        let stop = stop.child_token();
        if replay.dry_run {
            let count = async {
                self.select(&replay, &self.read_marks().await?, progress)
                    .await
            };
            unless_stopped(count, &stop, progress).await?;
        } else if let Some(claim) =
            unless_stopped(Claim::take(self, State::Replayed, &stop), &stop, progress).await?
        {
            let replayed = self.run(&replay, &claim, progress, &stop).await;
            claim.release().await.and(replayed)?;
        }
        Ok(progress.borrow().clone())
    }

    async fn select<'a>(
        &self,
        replay: &'a Replay,
        topics: &[Marked],
        progress: &watch::Sender<Summary>,
    ) -> Result<Selection<'a>> {
        let wanted = Wanted {
            filter: &replay.filter,
            edits: replay.edits.as_ref(),
            ungrouped: replay.ungrouped,
        };
        let selection = Selection::new(self, topics, wanted).await?;
        progress.send_modify(|summary| {
            (summary.matched, summary.left) = (selection.count, selection.count);
            summary.ungrouped = selection.ungrouped;
        });
        Ok(selection)
    }

    async fn run(
        &self,
        replay: &Replay,
        claim: &Claim,
        progress: &watch::Sender<Summary>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let selection = self.select(replay, &claim.topics, progress);
        let selection = unless_stopped(selection, stop, progress).await?;
        let Some(selection) = selection.filter(|it| it.count > 0) else {
            return Ok(());
        };
        let (plan, failures) = (Arc::new(self.plan.for_replay(replay.rate)), Arc::default());
        let (feed, events) = Feed::new(plan.read_ahead());
        let source = LetterSource::new(feed, claim.closer.clone(), &plan);
        let observer = Some(observer(Arc::clone(&failures)));
        let prepared = Prepared::new(plan, &self.brokers, Clock::System, observer, None).await?;
        let running = Running {
            pipeline: prepared.start_from(Box::new(source.clone()), events),
            source,
            failures,
            progress,
        };
        running.finish(selection, stop).await
    }
}

impl Running<'_> {
    async fn finish(self, selection: Selection<'_>, stop: &CancellationToken) -> Result<()> {
        let (fed, ended_early) = tokio::select! {
            fed = self.feed(selection) => (fed, None),
            why = self.watch() => (Ok(()), Some(why)),
            () = stop.cancelled() => (Ok(()), Some(STOPPED.into())),
        };
        let (_, stopped) = self.pipeline.stop().await;
        self.progress.send_modify(|summary| {
            summary.count(&self.source, &self.failures);
            summary.ended_early = ended_early;
        });
        fed.and(stopped)
    }

    /// Returns once every letter is settled.
    async fn feed(&self, mut selection: Selection<'_>) -> Result<()> {
        while let Some(letter) = selection.next().await? {
            self.source.offer(letter).await;
        }
        while !self.source.is_settled() {
            tokio::time::sleep(TICK).await;
        }
        Ok(())
    }

    /// Tells of progress until the replay cannot go on, and returns why.
    async fn watch(&self) -> String {
        while !self.pipeline.has_ended() {
            tokio::time::sleep(TICK).await;
            let count = |summary: &mut Summary| summary.count(&self.source, &self.failures);
            self.progress.send_modify(count);
            if let Some(why) = self.failures.lock().expect("no holder panics").stuck.take() {
                return why;
            }
            if self.pipeline.breaker_is_open().await {
                let last = &self.failures.lock().expect("no holder panics").last;
                return format!("the breaker opened, and the last failure was {last}");
            }
        }
        "its pipeline has stopped".into()
    }
}

async fn unless_stopped<T>(
    step: impl Future<Output = Result<T>>,
    stop: &CancellationToken,
    progress: &watch::Sender<Summary>,
) -> Result<Option<T>> {
    let result = stop.run_until_cancelled(step).await;
    if result.is_none() {
        progress.send_modify(|summary| summary.ended_early = Some(STOPPED.into()));
    }
    result.transpose()
}

fn observer(failures: Arc<Mutex<Failures>>) -> Observer {
    Arc::new(move |_, happening| {
        let failures = || failures.lock().expect("no holder panics");
        match happening {
            Happening::Recovered => failures().recovered += 1,
            Happening::Retrying { failure, .. } | Happening::GivenUp { failure } => {
                failures().last = format!("{}: {}", failure.kind, failure.reason);
            }
            Happening::Stuck {
                plugin,
                reason,
                failures: STUCK_TRIES,
                ..
            } => {
                let why = format!("a letter is stuck after {STUCK_TRIES} tries of `{plugin}`");
                failures().stuck = Some(format!("{why}: {reason}"));
            }
            _ => {}
        }
    })
}

impl Summary {
    fn count(&mut self, source: &LetterSource, failures: &Mutex<Failures>) {
        let Closed {
            settled,
            half_recovered,
        } = source.closed();
        // A message is recovered a moment before it is settled.
        let recovered = failures.lock().expect("no holder panics").recovered;
        self.handled = settled.saturating_sub(recovered);
        self.failed_again = settled - self.handled + half_recovered;
        self.left = self.matched.saturating_sub(settled + half_recovered);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            matched,
            handled,
            failed_again,
            left,
            ..
        } = self;
        match self.dry_run {
            true => write!(f, "{matched} would be replayed"),
            false => write!(
                f,
                "{handled} handled, {failed_again} failed again, {left} left"
            ),
        }
    }
}
