//! `/healthz` and `/readyz`. They need no token, so they name nothing.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use futures::future::join_all;

use super::Host;
use crate::service::Phase;

const PATIENCE: Duration = Duration::from_secs(5);

type Answer = (StatusCode, &'static str);

/// Fails only for what a restart would mend.
pub async fn health(State(host): State<Host>) -> Answer {
    let pipelines = host.board.view().pipelines.clone();
    let remotes = pipelines.values().filter_map(|it| it.remote.as_ref());
    match tokio::time::timeout(PATIENCE, join_all(remotes.map(|it| it.ping()))).await {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => unavailable("a pipeline does not answer\n"),
    }
}

/// Asks nothing about partitions or brokers: a rolling deploy waits for this, and a sound host may
/// get no partition.
pub async fn readiness(State(host): State<Host>) -> Answer {
    let view = host.board.view();
    let mut pipelines = view.pipelines.values();
    match view.phase {
        Phase::Starting => unavailable("starting\n"),
        Phase::Stopping => unavailable("stopping\n"),
        Phase::Running if pipelines.any(|it| it.logbook.pages().error.is_some()) => {
            unavailable("a pipeline has failed\n")
        }
        Phase::Running => (StatusCode::OK, "ready\n"),
    }
}

fn unavailable(why: &'static str) -> Answer {
    (StatusCode::SERVICE_UNAVAILABLE, why)
}
