//! The admin side of a running host: probes, metrics, the API and the console.

mod api;
mod client;
mod console;
mod guard;
mod history;
mod holds;
mod letters;
mod metrics;
mod probes;
mod replays;
mod server;
mod skip;
mod status;

use std::sync::Arc;

use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

pub use api::Reloaded;
pub use client::Client;
pub use server::Admin;
pub use skip::Skipped;
pub use status::{PipelineStatus, State, Status, TopicRole};

use crate::message::Time;
use crate::service::{Board, Listed, Outcome};
use crate::spelling;
use guard::Guard;
use history::History;
use replays::Replays;

/// Asks for a reload, and is told what came of it.
pub type ReloadRequest = oneshot::Sender<Vec<Outcome>>;

/// What the routes have to work with.
#[derive(Clone)]
pub struct Host {
    board: Board,
    started: Time,
    history: History,
    replays: Replays,
    reloads: mpsc::UnboundedSender<ReloadRequest>,
}

pub struct ApiError {
    status: StatusCode,
    text: String,
}

fn router(host: Host, guard: Arc<Guard>) -> Router {
    let open = console::routes()
        .route("/healthz", get(probes::health))
        .route("/readyz", get(probes::readiness));
    let guarded = api::routes()
        .merge(letters::routes())
        .route("/metrics", get(metrics::serve));
    let guarded = guarded.layer(from_fn_with_state(guard.clone(), guard::check_token));
    open.merge(guarded)
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such path"))
        .layer(from_fn_with_state(guard, guard::check_site))
        .with_state(host)
}

impl Host {
    pub fn pipeline(&self, name: &str) -> Result<Listed, ApiError> {
        let view = self.board.view();
        let names: Vec<_> = view.pipelines.keys().map(String::as_str).collect();
        match view.pipelines.get(name) {
            Some(listed) => Ok(listed.clone()),
            None if names.is_empty() => Err(ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the host is still starting",
            )),
            None => Err(ApiError::new(
                StatusCode::NOT_FOUND,
                format!(
                    "there is no pipeline `{name}`; {}",
                    spelling::hint(name, &names)
                ),
            )),
        }
    }
}

impl ApiError {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { status, text }
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.text }))).into_response()
    }
}
