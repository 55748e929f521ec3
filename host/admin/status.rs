//! One picture of the host, from which the API, the metrics and `reprise status` are all drawn.

use std::collections::BTreeMap;

use futures::future::{OptionFuture, join_all};
use serde::{Deserialize, Serialize};

use super::Host;
use super::holds::{self, Hold};
use crate::broker::Outlook;
use crate::message::{Clock, Time};
use crate::pipeline::{Change, ChangeKind, Counts, Failures, Heard, Plan, Snapshot};
use crate::service::{Listed, Phase};

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub version: String,
    pub now: Time,
    pub started: Time,
    pub phase: Phase,
    pub refused: Option<String>,
    pub pipelines: Vec<PipelineStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct PipelineStatus {
    pub name: String,
    pub broker: String,
    pub protocol: String,
    pub group: String,
    pub order: String,
    pub retry_mode: String,
    pub concurrency: usize,
    pub rate: Option<f64>,
    pub state: State,
    pub holds: Vec<Hold>,
    pub topics: Vec<TopicStatus>,
    pub lag: Option<u64>,
    pub output: Option<Output>,
    pub plugins: Vec<PluginStatus>,
    pub counts: Counts,
    pub unsettled: usize,
    pub running: usize,
    pub waiting: usize,
    pub stuck: usize,
    pub oldest_unsettled: Option<Time>,
    pub buffer: Buffer,
    pub breaker: Breaker,
    pub failures: Vec<Failures>,
    pub changes: Vec<Change>,
    #[serde(skip)]
    pub change_counts: BTreeMap<ChangeKind, u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    Paused,
    Stopping,
    Failed,
}

#[derive(Serialize, Deserialize)]
pub struct TopicStatus {
    pub name: String,
    pub role: TopicRole,
    /// Those that this host reads.
    pub partitions: Option<Vec<i32>>,
    pub lag: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopicRole {
    Source,
    Retry,
}

#[derive(Serialize, Deserialize)]
pub struct Output {
    pub broker: String,
    pub topic: String,
}

#[derive(Serialize, Deserialize)]
pub struct PluginStatus {
    pub hook: String,
    pub step: usize,
    pub name: String,
    pub summary: String,
    pub version: String,
    pub memory_bytes: usize,
    pub topics: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Buffer {
    pub used: usize,
    pub limit: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Breaker {
    pub open: bool,
    pub next_probe: Option<Time>,
}

impl Status {
    pub async fn of(host: &Host) -> Self {
        let view = host.board.view().clone();
        let remotes = || view.pipelines.values().map(|it| it.remote.as_ref());
        // Brokers come first, because they may take a while, and the rest must be as of `now`.
        let heard = remotes().map(|it| OptionFuture::from(it.map(|it| it.outlook())));
        let heard = join_all(heard).await;
        let snapshots = remotes().map(|it| OptionFuture::from(it.map(|it| it.snapshot())));
        let snapshots = join_all(snapshots).await;
        let now = Clock::System.now();
        let pipelines = view.pipelines.values().zip(snapshots).zip(heard);
        let pipelines = pipelines.map(|((listed, snapshot), heard)| {
            PipelineStatus::new(listed, snapshot.flatten(), heard.flatten(), now)
        });
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            now,
            started: host.started,
            phase: view.phase,
            pipelines: pipelines.collect(),
            refused: view.refused,
        }
    }
}

impl PipelineStatus {
    fn new(listed: &Listed, snapshot: Option<Snapshot>, heard: Option<Heard>, now: Time) -> Self {
        let heard = heard.filter(|_| snapshot.is_some());
        let snapshot = snapshot.unwrap_or_else(|| Snapshot::ended(listed.plan.clone()));
        let pages = listed.logbook.pages().clone();
        let sighting = heard.as_ref().and_then(|heard| heard.as_deref().ok());
        let topics = topics(&snapshot, sighting.map(|it| &it.outlook));
        let sources = topics.iter().filter(|it| it.role == TopicRole::Source);
        let handed_back = sighting.map_or(0, |it| it.handed_back);
        let (plan, config, gauges) = (&snapshot.plan, &snapshot.plan.config, snapshot.gauges);
        Self {
            name: config.name.clone(),
            broker: config.broker.clone(),
            protocol: format!("{:?}", plan.protocol).to_lowercase(),
            group: config.group.clone(),
            order: format!("{:?}", config.order).to_lowercase(),
            retry_mode: format!("{:?}", config.retry_mode).to_lowercase(),
            concurrency: config.concurrency,
            rate: config.rate,
            state: match pages.error {
                Some(_) => State::Failed,
                None if snapshot.is_stopping => State::Stopping,
                None if pages.paused => State::Paused,
                None => State::Running,
            },
            holds: holds::find(&snapshot, &pages, heard.as_ref(), now),
            lag: sources.map(|topic| topic.lag).sum(),
            topics,
            output: plan.output.clone().map(|it| Output {
                broker: it.broker,
                topic: it.topic,
            }),
            plugins: plugins(plan),
            counts: pages.counts,
            unsettled: gauges.unsettled + handed_back,
            running: gauges.running,
            waiting: snapshot.waiting + handed_back,
            stuck: snapshot.stuck,
            oldest_unsettled: snapshot.oldest_unsettled,
            buffer: Buffer {
                used: gauges.held_bytes,
                limit: config.buffer,
            },
            breaker: Breaker {
                open: gauges.next_probe.is_some(),
                next_probe: gauges.next_probe,
            },
            failures: pages.failures,
            changes: pages.changes.into(),
            change_counts: pages.change_counts,
        }
    }

    /// How many partitions of its source topics this host reads, if the broker has said.
    pub fn partitions(&self) -> Option<usize> {
        let sources = self.topics.iter().filter(|it| it.role == TopicRole::Source);
        sources.map(|it| Some(it.partitions.as_ref()?.len())).sum()
    }
}

fn topics(snapshot: &Snapshot, outlook: Option<&Outlook>) -> Vec<TopicStatus> {
    let describe = |name: &String, role| {
        let reading = outlook.and_then(|it| it.topics.get(name));
        TopicStatus {
            name: name.clone(),
            role,
            partitions: reading.map(|it| it.partitions.iter().copied().collect()),
            lag: reading.map(|it| it.lag),
        }
    };
    let (sources, retries) = (snapshot.plan.sources.iter(), snapshot.retry_topics.iter());
    (sources.map(|name| describe(name, TopicRole::Source)))
        .chain(retries.map(|name| describe(name, TopicRole::Retry)))
        .collect()
}

fn plugins(plan: &Plan) -> Vec<PluginStatus> {
    let mut all = Vec::<PluginStatus>::new();
    for plugin in plan.plugins() {
        let hook = plugin.hook().to_string();
        all.push(PluginStatus {
            step: all.iter().filter(|earlier| earlier.hook == hook).count(),
            hook,
            name: plugin.name.clone(),
            summary: plugin.summary.clone(),
            version: plugin.version().into(),
            memory_bytes: plugin.memory(),
            topics: plugin.topics.clone(),
        });
    }
    all
}
