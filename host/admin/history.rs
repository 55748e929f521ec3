//! The last quarter of an hour, so that a chart is full when the console opens. Sampling also keeps
//! what is known of the brokers up to date between requests.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Host, Status};
use crate::message::Time;
use crate::pipeline::Counts;

const INTERVAL: Duration = Duration::from_secs(5);
const SAMPLES: usize = 180;

#[derive(Clone, Default)]
pub struct History(Arc<Mutex<BTreeMap<String, VecDeque<Sample>>>>);

#[derive(Serialize)]
struct Sample {
    at: Time,
    counts: Counts,
    lag: Option<u64>,
    waiting: usize,
    stuck: usize,
}

impl History {
    pub async fn keep(host: Host) {
        let mut ticks = tokio::time::interval(INTERVAL);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            host.history.add(Status::of(&host).await);
        }
    }

    fn add(&self, status: Status) {
        let mut all = self.0.lock().expect("no holder panics");
        let mut before = std::mem::take(&mut *all);
        for pipeline in status.pipelines {
            let mut samples = before.remove(&pipeline.name).unwrap_or_default();
            if samples.len() == SAMPLES {
                samples.pop_front();
            }
            samples.push_back(Sample {
                at: status.now,
                counts: pipeline.counts,
                lag: pipeline.lag,
                waiting: pipeline.waiting,
                stuck: pipeline.stuck,
            });
            all.insert(pipeline.name, samples);
        }
    }
}

pub async fn serve(State(host): State<Host>) -> Json<Value> {
    Json(json!({ "pipelines": *host.history.0.lock().expect("no holder panics") }))
}
