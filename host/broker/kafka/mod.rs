//! Kafka, on librdkafka.

mod admin;
mod commits;
mod embedded;
mod fetches;
mod headers;
pub mod marks;
mod native;
mod offsets;
mod overflow;
mod partitions;
mod pauses;
mod reader;
mod resume;
pub mod settings;
mod sink;
mod source;
mod tail;
mod turns;
mod voice;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use rdkafka::consumer::BaseConsumer;
use tokio::task::spawn_blocking;

use super::{Backlog, Broker, Feed, NewTopic, Purpose, Sink, Source, Subscription, Topic};
use crate::config::{self, Start};
use admin::Admin;
use embedded::Cluster;
pub use native::keep_openssl_at_exit;
pub use sink::hasten_producer_id;
use voice::{Member, Voice};

/// How long to wait for the answer to any one question.
const PATIENCE: Duration = Duration::from_secs(10);

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

type Consumer = BaseConsumer<Member>;

pub struct Kafka {
    config: config::Kafka,
    voice: Voice,
    admin: Admin,
    cluster: Option<Cluster>,
    refusals: sink::Refusals,
}

impl Kafka {
    pub async fn connect(config: &config::Kafka) -> Result<Arc<Self>> {
        Self::open(config.clone(), None).await
    }

    /// Starts an embedded broker, which lives as long as the result.
    pub async fn embed() -> Result<Arc<Self>> {
        let mut config = config::Kafka::default();
        let cluster = Cluster::start(Voice::new(&config))?;
        config.address = cluster.address()?;
        Self::open(config, Some(cluster)).await
    }

    /// Whether librdkafka takes these properties.
    pub fn vet(config: &config::Kafka) -> Result<()> {
        for name in settings::IN_FLIGHT {
            let requests = config.properties.get(name).and_then(|it| it.parse().ok());
            ensure!(
                requests.is_none_or(|it: u32| it <= 5),
                "property `{name}` may be 5 at most, because producers are idempotent"
            );
        }
        settings::admin(config)
            .create_native_config()
            .map_err(settings::refusal)?;
        Ok(())
    }

    /// Gives an embedded broker this topic. A real one is left alone.
    pub fn furnish(&self, topic: &str) -> Result<()> {
        self.cluster
            .as_ref()
            .map_or(Ok(()), |cluster| cluster.create(topic))
    }

    pub fn address(&self) -> &str {
        &self.config.address
    }

    /// Logs the messages that an embedded broker has dropped since the last call, and counts them.
    pub async fn report_dropped(self: &Arc<Self>) -> Result<u64> {
        let kafka = self.clone();
        let dropped = spawn_blocking(move || match &kafka.cluster {
            Some(cluster) => cluster.dropped(&kafka.consumer("reprise-embedded")?),
            None => Ok(Vec::new()),
        });
        let mut total = 0;
        for ((topic, partition), count) in dropped.await?? {
            tracing::warn!(
                topic,
                partition,
                count,
                "the embedded broker is full, and dropped its oldest messages"
            );
            total += count;
        }
        Ok(total)
    }

    async fn open(config: config::Kafka, cluster: Option<Cluster>) -> Result<Arc<Self>> {
        spawn_blocking(move || {
            let voice = Voice::new(&config);
            let admin = Admin::connect(&config, voice.clone())?;
            Ok(Arc::new(Self {
                config,
                voice,
                admin,
                cluster,
                refusals: sink::Refusals::default(),
            }))
        })
        .await?
    }

    fn consumer(&self, group: &str) -> Result<Consumer> {
        let member = Member::new(self.voice.clone());
        settings::consumer(&self.config, group)
            .create_with_context(member)
            .map_err(settings::refusal)
    }

    async fn create(
        &self,
        topic: &str,
        partitions: u32,
        like: &str,
        config: &[(&str, &str)],
    ) -> Result<()> {
        match &self.cluster {
            Some(cluster) => cluster.create(topic),
            None => self.admin.create(topic, partitions, like, config).await,
        }
    }
}

#[async_trait]
impl Broker for Arc<Kafka> {
    async fn describe(&self, topic: &str) -> Result<Option<Topic>> {
        self.admin.describe(topic).await
    }

    async fn topics(&self) -> Result<Vec<String>> {
        self.admin.topics().await
    }

    async fn provide(&self, topic: &str, wanted: &NewTopic) -> Result<()> {
        let largest = (wanted.max_record + admin::FRAMING)
            .min(i32::MAX as usize)
            .to_string();
        let mut config = vec![
            ("cleanup.policy", "delete"),
            ("max.message.bytes", &largest),
        ];
        let retention_ms;
        match wanted.purpose {
            Purpose::DeadLetters => config.push(("retention.ms", "-1")),
            // A copy stands in for its message, through a stop of any length that the source allows.
            Purpose::Retries => {
                let source = self.describe(&wanted.like).await?;
                let kept = source.and_then(|it| it.retention).unwrap_or(Duration::MAX);
                retention_ms = kept.clamp(7 * DAY, 30 * DAY).as_millis().to_string();
                config.push(("retention.ms", &retention_ms));
            }
        }
        config.push(("retention.bytes", "-1"));
        self.create(topic, wanted.partitions, &wanted.like, &config)
            .await
    }

    async fn subscribe(&self, subscription: Subscription, feed: Feed) -> Result<Box<dyn Source>> {
        let kafka = self.clone();
        let source = spawn_blocking(move || source::KafkaSource::start(kafka, subscription, feed));
        Ok(Box::new(source.await??))
    }

    async fn sink(&self, topic: &str, facts: &Topic) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::KafkaSink::new(self, topic, facts)?))
    }

    async fn backlog(&self, group: &str, topic: &str) -> Result<Vec<Backlog>> {
        let (consumer, topic) = (self.consumer(group)?, topic.to_owned());
        let ask = move || offsets::places(&consumer, &offsets::partitions(&consumer, &topic)?);
        let backlog = |place: offsets::Place| Backlog {
            partition: place.id.1,
            resumes_at: place.committed.map(|offset| offset.to_string()),
            behind: place.behind(),
        };
        Ok(spawn_blocking(ask)
            .await??
            .into_iter()
            .map(backlog)
            .collect())
    }

    async fn tail(&self, topic: &str, start: Start, follow: bool, feed: Feed) -> Result<()> {
        let (kafka, topic) = (self.clone(), topic.to_owned());
        let runtime = tokio::runtime::Handle::current();
        spawn_blocking(move || runtime.block_on(tail::tail(&kafka, &topic, start, follow, feed)))
            .await?
    }
}
