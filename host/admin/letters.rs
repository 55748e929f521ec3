//! The API for dead letters. docs/console.md has its shapes.

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Answer;
use super::{ApiError, Host};
use crate::config;
use crate::letters::{Busy, Filter, Letter, Letters, Listing, Replay};
use crate::message::Time;
use crate::text::clip;

const NEWEST: usize = 100;
/// Of each text in a letter, so that a page of large letters is still a small answer.
const MOST_BYTES: usize = 32 << 10;

/// A misspelt condition is refused, because without it a replay would take too much.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Conditions {
    since: Option<i64>,
    until: Option<i64>,
    kind: Option<String>,
    reason: Option<String>,
    key: Option<String>,
    text: Option<String>,
    letter: Option<String>,
    #[serde(default)]
    closed: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReplayRequest {
    filter: Conditions,
    rate: Option<String>,
    #[serde(default)]
    ungrouped: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResolveRequest {
    filter: Conditions,
}

pub fn routes() -> Router<Host> {
    let letters = Router::new()
        .route("/", get(newest))
        .route("/groups", get(groups))
        .route("/resolve", post(resolve))
        .route("/replay", get(last_replay).post(start_replay))
        .route("/replay/stop", post(stop_replay));
    Router::new().nest("/api/pipelines/{name}/letters", letters)
}

async fn groups(
    State(host): State<Host>,
    Path(name): Path<String>,
    conditions: Result<Query<Conditions>, QueryRejection>,
) -> Answer<Listing> {
    let filter = conditions?.0.into();
    Ok(Json(letters_of(&host, &name).await?.list(&filter).await?))
}

async fn newest(
    State(host): State<Host>,
    Path(name): Path<String>,
    conditions: Result<Query<Conditions>, QueryRejection>,
) -> Answer<Value> {
    let filter = conditions?.0.into();
    let letters = letters_of(&host, &name).await?;
    let letters = letters.newest(&filter, NEWEST, preview).await?;
    Ok(Json(json!({ "letters": letters })))
}

async fn resolve(
    State(host): State<Host>,
    Path(name): Path<String>,
    request: Result<Json<ResolveRequest>, JsonRejection>,
) -> Answer<Value> {
    let filter = request?.0.filter.into();
    let letters = letters_of(&host, &name).await?;
    match letters.resolve(&filter, None, false).await {
        Ok(resolved) => {
            tracing::info!(pipeline = name, resolved, "resolved dead letters");
            Ok(Json(json!({ "resolved": resolved })))
        }
        Err(error) if error.is::<Busy>() => Err(conflict(error)),
        Err(error) => Err(error.into()),
    }
}

async fn last_replay(State(host): State<Host>, Path(name): Path<String>) -> Answer<Value> {
    host.pipeline(&name)?;
    Ok(Json(json!({ "replay": host.replays.last(&name) })))
}

async fn start_replay(
    State(host): State<Host>,
    Path(name): Path<String>,
    request: Result<Json<ReplayRequest>, JsonRejection>,
) -> Answer<Value> {
    let Json(request) = request?;
    let replay = Replay {
        filter: request.filter.into(),
        rate: request.rate.as_deref().map(rate).transpose()?,
        ungrouped: request.ungrouped,
        ..Replay::default()
    };
    let letters = letters_of(&host, &name).await?;
    let started = host.replays.start(&name, letters, replay);
    started.map_err(conflict)?;
    last_replay(State(host), Path(name)).await
}

async fn stop_replay(State(host): State<Host>, Path(name): Path<String>) -> Answer<Value> {
    host.replays.stop(&name).await;
    last_replay(State(host), Path(name)).await
}

/// With the plugins that are in service, so that a replay never runs one that was rolled back.
async fn letters_of(host: &Host, name: &str) -> Result<Letters, ApiError> {
    let listed = host.pipeline(name)?;
    let running = match &listed.remote {
        Some(remote) => remote.plan().await,
        None => None,
    };
    Letters::of(running.unwrap_or(listed.plan), &listed.brokers).map_err(conflict)
}

fn rate(text: &str) -> Result<f64, ApiError> {
    config::parse_rate(text).ok_or_else(|| {
        let why = format!("`rate` must be {}", config::RATE_FORM);
        ApiError::new(StatusCode::BAD_REQUEST, why)
    })
}

fn conflict(error: anyhow::Error) -> ApiError {
    ApiError::new(StatusCode::CONFLICT, format!("{error:#}"))
}

fn preview(letter: &Letter) -> Value {
    let mut json = json!(letter);
    json["cut"] = cut_short(&mut json).into();
    json
}

/// Returns whether anything was too long.
fn cut_short(json: &mut Value) -> bool {
    let cut_each = |was_cut, part| cut_short(part) || was_cut;
    match json {
        Value::String(text) if text.len() > MOST_BYTES => {
            *text = clip(text, MOST_BYTES).into();
            true
        }
        Value::Array(items) => items.iter_mut().fold(false, cut_each),
        Value::Object(fields) => fields.values_mut().fold(false, cut_each),
        _ => false,
    }
}

impl From<Conditions> for Filter {
    fn from(given: Conditions) -> Self {
        Self {
            since: given.since.map(Time),
            until: given.until.map(Time),
            kinds: given.kind.into_iter().collect(),
            reason: given.reason,
            key: given.key,
            text: given.text,
            ids: Vec::new(),
            letters: given.letter.into_iter().collect(),
            closed: given.closed,
        }
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(StatusCode::BAD_REQUEST, rejection.body_text())
    }
}
