//! The JSON API. docs/admin.md has its shapes.

use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::skip::{self, Skipped};
use super::{ApiError, Host, Status, history};
use crate::pipeline::{Listing, Remote, Retried};
use crate::service::{Listed, Outcome, Phase};

pub(super) type Answer<T> = Result<Json<T>, ApiError>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Which {
    id: Option<String>,
    #[serde(default)]
    all: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Reloaded {
    pub changes: Vec<Outcome>,
}

pub fn routes() -> Router<Host> {
    let pause = |paused| post(move |host, name| set_paused(host, name, paused));
    Router::new()
        .route("/api/status", get(status))
        .route("/api/history", get(history::serve))
        .route("/api/reload", post(reload))
        .route("/api/pipelines/{name}/messages", get(messages))
        .route("/api/pipelines/{name}/pause", pause(true))
        .route("/api/pipelines/{name}/resume", pause(false))
        .route("/api/pipelines/{name}/retry-now", post(retry_now))
        .route("/api/pipelines/{name}/skip", post(skip))
}

async fn status(State(host): State<Host>) -> Json<Status> {
    Json(Status::of(&host).await)
}

async fn reload(State(host): State<Host>) -> Answer<Reloaded> {
    let (request, answer) = oneshot::channel();
    // If nobody listens any more, the answer says so.
    let _ = host.reloads.send(request);
    let changes = answer.await.map_err(|_| stopping())?;
    Ok(Json(Reloaded { changes }))
}

async fn messages(State(host): State<Host>, Path(name): Path<String>) -> Answer<Listing> {
    let listing = match host.pipeline(&name)?.remote {
        Some(remote) => remote.listing().await,
        None => None,
    };
    Ok(Json(listing.unwrap_or_default()))
}

async fn set_paused(
    State(host): State<Host>,
    Path(name): Path<String>,
    paused: bool,
) -> Answer<Value> {
    let (_, remote) = running(&host, &name)?;
    remote.set_paused(paused).await.ok_or_else(ended)?;
    Ok(Json(json!({ "paused": paused })))
}

async fn retry_now(
    State(host): State<Host>,
    Path(name): Path<String>,
    which: Result<Json<Which>, JsonRejection>,
) -> Answer<Retried> {
    let (Json(Which { id, .. }), (_, remote)) = (which?, running(&host, &name)?);
    let retried = remote.retry_now(id.clone()).await.ok_or_else(ended)?;
    match id {
        Some(id) if retried.retried == 0 && !retried.breaker_closed => Err(ApiError::new(
            StatusCode::NOT_FOUND,
            format!("no message `{id}` waits for a retry on this host"),
        )),
        _ => Ok(Json(retried)),
    }
}

async fn skip(
    State(host): State<Host>,
    Path(name): Path<String>,
    which: Result<Json<Which>, JsonRejection>,
) -> Answer<Skipped> {
    let (Json(Which { id, all }), (listed, remote)) = (which?, running(&host, &name)?);
    if id.is_some() == all {
        let why = "give either an `id` or `\"all\": true`";
        return Err(ApiError::new(StatusCode::BAD_REQUEST, why));
    }
    let stuck = remote.stuck(id.clone()).await.ok_or_else(ended)?;
    if stuck.is_empty() {
        let which = id.map(|id| format!(" `{id}`")).unwrap_or_default();
        let why = format!("no message{which} is stuck on this host");
        return Err(ApiError::new(StatusCode::NOT_FOUND, why));
    }
    let (tickets, frames) = stuck.into_iter().unzip();
    let file = skip::save(&listed, frames).await?;
    let skipped = remote.skip(tickets, file.clone()).await.ok_or_else(ended)?;
    Ok(Json(Skipped { skipped, file }))
}

fn running(host: &Host, name: &str) -> Result<(Listed, Remote), ApiError> {
    let listed = host.pipeline(name)?;
    if host.board.view().phase == Phase::Stopping {
        return Err(stopping());
    }
    let remote = listed.remote.clone().ok_or_else(ended)?;
    Ok((listed, remote))
}

fn stopping() -> ApiError {
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the host is stopping")
}

fn ended() -> ApiError {
    let why = "the pipeline is not running; `reprise status` says why";
    ApiError::new(StatusCode::CONFLICT, why)
}

impl From<JsonRejection> for ApiError {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(StatusCode::BAD_REQUEST, rejection.body_text())
    }
}
