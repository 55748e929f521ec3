//! Asks about topics, and creates them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::types::RDKafkaErrorCode;

use super::native::Queue;
use super::voice::Voice;
use super::{PATIENCE, offsets, settings};
use crate::broker::Topic;
use crate::config;

/// What a batch of one record takes beyond [`crate::message::Record::size`], at most.
pub const FRAMING: usize = 61 + 36;
/// The broker's default, which is assumed where it does not say.
const MAX_MESSAGE_BYTES: usize = 1_048_588;
const BROKERS_DEFAULT: i32 = -1;
/// How an embedded broker's cluster id begins. It may be another process's.
const EMBEDDED_ID: &str = "mockCluster";

pub struct Admin {
    client: Arc<AdminClient<Voice>>,
    log: Queue,
    voice: Voice,
    /// The embedded broker has no admin API.
    embedded: bool,
    /// Topics that were made a moment ago, perhaps, so that some brokers have not heard of them.
    provided: Mutex<HashSet<String>>,
}

impl Admin {
    /// Blocks until a broker answers, or it is plain that none will.
    pub fn connect(broker: &config::Kafka, voice: Voice) -> Result<Self> {
        let client = settings::admin(broker).create_with_context(voice.clone());
        let client: Arc<AdminClient<_>> = Arc::new(client.map_err(settings::refusal)?);
        let log = Queue::main(client.clone());
        let mut admin = Self {
            client,
            log,
            voice,
            embedded: false,
            provided: Mutex::default(),
        };
        let mut complaint = None;
        for _ in 0..PATIENCE.as_secs() {
            let client = admin.client.inner();
            if let Some(id) = client.fetch_cluster_id(Duration::from_secs(1)) {
                admin.embedded = id.starts_with(EMBEDDED_ID);
                return Ok(admin);
            }
            complaint = admin.complaints().pop().or(complaint);
            complaint.as_deref().map_or(Ok(()), fail_if_refusal)?;
        }
        bail!(
            "no broker answered: {}; check the address and `security.protocol`",
            complaint.unwrap_or("timed out".into())
        )
    }

    pub async fn describe(&self, topic: &str) -> Result<Option<Topic>> {
        let (client, name) = (self.client.clone(), topic.to_owned());
        let count = match self.provided().contains(topic) {
            true => offsets::partition_count_once_known,
            false => offsets::partition_count,
        };
        let count = tokio::task::spawn_blocking(move || count(client.inner(), &name));
        let count = count.await?;
        let complaint = self.complaints().pop();
        let count = count.map_err(|error| match complaint {
            Some(complaint) => anyhow!("{error:#} ({complaint})"),
            None => error,
        });
        let Some(partitions) = count? else {
            return Ok(None);
        };

        let mut config = None;
        if !self.embedded {
            let asked = [ResourceSpecifier::Topic(topic)];
            // A principal may read and write a topic whose settings it may not see.
            config = self
                .client
                .describe_configs(&asked, &options())
                .await?
                .pop()
                .and_then(Result::ok);
        }
        let setting = |name| config.as_ref()?.get(name)?.value.as_deref();
        let policy = setting("cleanup.policy").unwrap_or("delete");
        let retention = setting("retention.ms").and_then(|ms| ms.parse().ok());
        let largest = setting("max.message.bytes").and_then(|bytes| bytes.parse().ok());
        Ok(Some(Topic {
            partitions,
            compacted: policy.contains("compact"),
            retention: retention
                .filter(|_| policy.contains("delete"))
                .map(Duration::from_millis),
            max_record: largest.unwrap_or(MAX_MESSAGE_BYTES).saturating_sub(FRAMING),
        }))
    }

    pub async fn topics(&self) -> Result<Vec<String>> {
        let client = self.client.clone();
        tokio::task::spawn_blocking(move || {
            let metadata = client.inner().fetch_metadata(None, PATIENCE);
            let metadata = metadata.context("listing topics")?;
            let topics = metadata.topics().iter();
            Ok(topics.map(|topic| topic.name().to_owned()).collect())
        })
        .await?
    }

    /// It gets as many replicas as the topic `like`. Does nothing if it exists.
    pub async fn create(
        &self,
        topic: &str,
        partitions: u32,
        like: &str,
        config: &[(&str, &str)],
    ) -> Result<()> {
        let exists = self.describe(topic).await?.is_some();
        self.provided().insert(topic.to_owned());
        if exists {
            return Ok(());
        }
        let replicas = TopicReplication::Fixed(self.replicas(like).await?);
        let mut wanted = NewTopic::new(topic, partitions.max(1).try_into()?, replicas);
        wanted.config = config.to_vec();
        let result = self
            .client
            .create_topics([&wanted], &options())
            .await?
            .pop();
        match result.context("the broker's answer is empty")? {
            Ok(_) => tracing::info!(topic, partitions, "created a topic"),
            Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Err((_, error)) => return Err(error.into()),
        }
        // The brokers hear of it a moment after the controller has answered.
        let known = async {
            while !matches!(self.describe(topic).await, Ok(Some(_))) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(PATIENCE, known)
            .await
            .context("the new topic did not appear")
    }

    /// The broker's default is never below one, and may be safer.
    async fn replicas(&self, topic: &str) -> Result<i32> {
        let (client, topic) = (self.client.clone(), topic.to_owned());
        let ask = move || client.inner().fetch_metadata(Some(&topic), PATIENCE);
        let metadata = tokio::task::spawn_blocking(ask).await??;
        let partitions = metadata.topics().iter().flat_map(|it| it.partitions());
        // A partition that is being moved lists its old replicas and its new ones.
        let fewest = partitions.map(|it| it.replicas().len() as i32).min();
        Ok(fewest.filter(|&it| it > 1).unwrap_or(BROKERS_DEFAULT))
    }

    fn provided(&self) -> MutexGuard<'_, HashSet<String>> {
        self.provided.lock().expect("no holder panics")
    }

    /// The errors that librdkafka has logged since the last call.
    fn complaints(&self) -> Vec<String> {
        const SYSLOG_ERROR: i32 = 3;
        let events = std::iter::from_fn(|| self.log.next_event(Duration::ZERO));
        let complaint = |(level, line): (i32, std::borrow::Cow<str>)| {
            let is_telling = level <= SYSLOG_ERROR && !line.contains("brokers are down");
            is_telling.then(|| self.voice.tidy(&line))
        };
        events
            .filter_map(|event| event.log().and_then(complaint))
            .collect()
    }
}

/// Waiting will not mend these.
fn fail_if_refusal(complaint: &str) -> Result<()> {
    let says = |words| complaint.contains(words);
    if says("authentication error") {
        bail!("the broker refused the credentials: {complaint}");
    }
    if says("certificate verify failed") {
        bail!("the broker's certificate is not trusted: {complaint}");
    }
    if says("SSL alert") && (says("certificate") || says("unknown ca")) {
        bail!(
            "the broker wants a client certificate that it trusts, in `ssl.certificate.location`: \
             {complaint}"
        );
    }
    Ok(())
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE))
}
