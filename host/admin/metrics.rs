//! `/metrics`: the status, as Prometheus reads it. Every label's values come from the
//! configuration or from a fixed list, except `kind`, which the logbook bounds.

use std::fmt;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::Host;
use super::holds::Reason;
use super::status::{self, PipelineStatus, PluginStatus, Status};
use crate::pipeline::ChangeKind;
use crate::text::name_of;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
/// A metric's values for one pipeline, each with its further labels.
type Samples = Vec<(Labels, u64)>;
type Metric = (&'static str, &'static str, fn(&PipelineStatus) -> Samples);

const COUNTERS: &[Metric] = &[
    ("messages", "Messages that are done with", |it| {
        let (tally, skipped) = (it.counts.tally, it.counts.skipped);
        let outcomes = [
            ("handled", tally.handled),
            ("dropped", tally.dropped),
            ("recovered", tally.recovered),
            ("skipped", skipped),
        ];
        by("outcome", outcomes)
    }),
    ("attempts", "Messages given to the handler", |it| {
        plain(it.counts.attempts)
    }),
    ("failures", "Failed attempts and rejections", |it| {
        by("kind", it.failures.iter().map(|it| (&it.kind, it.count)))
    }),
    ("retries", "Decisions to make another attempt", |it| {
        plain(it.counts.tally.retried)
    }),
    ("deferrals", "Decisions of a filter to defer", |it| {
        plain(it.counts.tally.deferred)
    }),
    ("given_up", "Messages that went to recover", |it| {
        plain(it.counts.given_up)
    }),
    ("outputs", "The handler's outputs", |it| {
        plain(it.counts.tally.published)
    }),
    ("changes", "Replacements of plugins or settings", |it| {
        use ChangeKind::*;
        let count = |kind| it.change_counts.get(&kind).copied().unwrap_or(0);
        let kinds = [Swapped, RolledBack, Refused];
        by("kind", kinds.map(|kind| (name_of(kind), count(kind))))
    }),
];

const GAUGES: &[Metric] = &[
    ("pipeline_up", "0 once it has stopped for an error", |it| {
        plain((it.state != status::State::Failed).into())
    }),
    ("held_back", "1 while this holds the pipeline back", |it| {
        let holds = |reason| it.holds.iter().any(|hold| hold.reason == reason).into();
        by("reason", Reason::ALL.map(|it| (name_of(it), holds(it))))
    }),
    ("lag_messages", "The whole group's lag", |it| {
        let samples = it.topics.iter().filter_map(|topic| {
            let labels = vec![("topic", topic.name.clone()), ("role", name_of(topic.role))];
            Some((labels, topic.lag?))
        });
        samples.collect()
    }),
    ("partitions", "Source partitions that it reads", |it| {
        (it.partitions()).map_or(Vec::new(), |count| plain(count as u64))
    }),
    ("unsettled_messages", "Messages that it holds", |it| {
        plain(it.unsettled as u64)
    }),
    ("waiting_messages", "Retries and deferred messages", |it| {
        plain(it.waiting as u64)
    }),
    ("stuck_messages", "Messages that fail to recover", |it| {
        plain(it.stuck as u64)
    }),
    ("buffer_bytes", "What unsettled messages take", |it| {
        plain(it.buffer.used as u64)
    }),
    ("buffer_limit_bytes", "The `buffer` setting", |it| {
        plain(it.buffer.limit as u64)
    }),
    ("plugin_info", "1 for each plugin in service", |it| {
        let version = |it: &PluginStatus| vec![("version", it.version.clone())];
        let sample = |it| ([plugin(it), version(it)].concat(), 1);
        it.plugins.iter().map(sample).collect()
    }),
    ("plugin_memory_bytes", "Of all a plugin's instances", |it| {
        let sample = |it| (plugin(it), it.memory_bytes as u64);
        it.plugins.iter().map(sample).collect()
    }),
];

pub async fn serve(State(host): State<Host>) -> impl IntoResponse {
    let status = Status::of(&host).await;
    let text = encode(&host, &status).expect("a string takes any write");
    ([(CONTENT_TYPE, OPENMETRICS)], text)
}

fn encode(host: &Host, status: &Status) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("reprise");
    let of_all = |samples: &dyn Fn(&PipelineStatus) -> Samples| {
        let mut all = Samples::new();
        for pipeline in &status.pipelines {
            let name = || vec![("pipeline", pipeline.name.clone())];
            let label = |(labels, value)| ([name(), labels].concat(), value);
            all.extend(samples(pipeline).into_iter().map(label));
        }
        all
    };
    for (name, help, samples) in COUNTERS {
        let family = Family::<Labels, Counter>::default();
        for (labels, value) in of_all(samples) {
            family.get_or_create(&labels).inc_by(value);
        }
        registry.register(*name, *help, family);
    }

    let mut gauge = |name: &str, help: &str, samples: Samples| {
        let family = Family::<Labels, Gauge>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).set(value.cast_signed());
        }
        registry.register(name, help, family);
    };
    for (name, help, samples) in GAUGES {
        gauge(name, help, of_all(samples));
    }
    let age = |time| status.now.since(time).as_secs();
    gauge(
        "oldest_unsettled_age_seconds",
        "Since the timestamp of the oldest message that it holds",
        of_all(&|it| plain(it.oldest_unsettled.map_or(0, age))),
    );
    let version = by("version", [(&status.version, 1)]);
    gauge("build_info", "The host's version", version);
    let refused = plain(status.refused.is_some().into());
    gauge("reload_refused", "1 while a reload stands refused", refused);

    let view = host.board.view();
    let durations = view.pipelines.iter();
    let durations = durations.map(|(name, it)| (name.clone(), it.logbook.call_seconds.clone()));
    registry.register(
        "call_duration_seconds",
        "One batch through the filters and the handler",
        ByPipeline(durations.collect()),
    );

    let mut text = String::new();
    text::encode(&mut text, &registry)?;
    Ok(text)
}

/// Histograms that are kept elsewhere, which a `Family` cannot take in.
#[derive(Debug)]
struct ByPipeline(Vec<(String, Histogram)>);

impl EncodeMetric for ByPipeline {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        for (name, histogram) in &self.0 {
            histogram.encode(encoder.encode_family(&[("pipeline", name)])?)?;
        }
        Ok(())
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}

fn plain(value: u64) -> Samples {
    vec![(Vec::new(), value)]
}

fn by(label: &'static str, values: impl IntoIterator<Item = (impl ToString, u64)>) -> Samples {
    let values = values.into_iter();
    (values.map(|(name, value)| (vec![(label, name.to_string())], value))).collect()
}

fn plugin(plugin: &PluginStatus) -> Labels {
    vec![
        ("hook", plugin.hook.clone()),
        ("step", plugin.step.to_string()),
        ("plugin", plugin.name.clone()),
    ]
}
