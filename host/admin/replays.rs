//! Replays that run inside the host, so that they outlast the page that asked for them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use serde::Serialize;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::letters::{Letters, Replay, Summary};
use crate::message::{Clock, Time};

#[derive(Clone, Default)]
pub struct Replays {
    /// The last one of each pipeline.
    runs: Arc<Mutex<HashMap<String, Run>>>,
    stop_all: CancellationToken,
}

#[derive(Clone)]
struct Run {
    started: Time,
    progress: watch::Receiver<Summary>,
    stop: CancellationToken,
    ending: Shared<BoxFuture<'static, Ending>>,
}

#[derive(Clone)]
struct Ending {
    at: Time,
    error: Option<String>,
}

#[derive(Serialize)]
pub struct Report {
    started: Time,
    ended: Option<Time>,
    error: Option<String>,
    summary: Summary,
}

impl Replays {
    pub fn start(&self, pipeline: &str, letters: Letters, replay: Replay) -> Result<()> {
        let mut runs = self.runs();
        ensure!(!self.stop_all.is_cancelled(), "the host is stopping");
        ensure!(
            runs.get(pipeline)
                .is_none_or(|it| it.ending.peek().is_some()),
            "a replay is under way; wait for it to end, or stop it"
        );
        let (sender, progress) = watch::channel(Summary::default());
        let stop = self.stop_all.child_token();
        let ending = run(pipeline.into(), letters, replay, sender, stop.clone());
        let run = Run {
            started: Clock::System.now(),
            progress,
            stop,
            ending: ending.boxed().shared(),
        };
        tokio::spawn(run.ending.clone());
        runs.insert(pipeline.into(), run);
        Ok(())
    }

    pub fn last(&self, pipeline: &str) -> Option<Report> {
        let runs = self.runs();
        let run = runs.get(pipeline)?;
        let ending = run.ending.peek();
        Some(Report {
            started: run.started,
            ended: ending.map(|it| it.at),
            error: ending.and_then(|it| it.error.clone()),
            summary: run.progress.borrow().clone(),
        })
    }

    /// Returns once what was in flight has finished, and the progress is kept.
    pub async fn stop(&self, pipeline: &str) {
        let run = self.runs().get(pipeline).cloned();
        if let Some(run) = run {
            run.stop.cancel();
            run.ending.await;
        }
    }

    /// As `stop`, and no more can start.
    pub async fn stop_all(&self) {
        self.stop_all.cancel();
        let endings: Vec<_> = self.runs().values().map(|it| it.ending.clone()).collect();
        join_all(endings).await;
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<String, Run>> {
        self.runs.lock().expect("no holder panics")
    }
}

async fn run(
    pipeline: String,
    letters: Letters,
    replay: Replay,
    progress: watch::Sender<Summary>,
    stop: CancellationToken,
) -> Ending {
    tracing::info!(pipeline, "replaying dead letters");
    let result = letters.replay(replay, &progress, &stop).await;
    match &result {
        Ok(summary) => {
            let ended_early = summary.ended_early.as_deref();
            tracing::info!(pipeline, ended_early, "the replay has ended: {summary}");
        }
        Err(error) => tracing::error!(pipeline, "the replay failed: {error:#}"),
    }
    Ending {
        at: Clock::System.now(),
        error: result.err().map(|error| format!("{error:#}")),
    }
}
