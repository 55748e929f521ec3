//! Finds the broker that serves a topic, and keeps one connection to each.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use hashbrown::HashMap;
use pulsar::proto::base_command::Type;
use pulsar::proto::command_lookup_topic_response::LookupType;
use pulsar::proto::{CommandLookupTopic, ServerError};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::command::{self, ODD_ANSWER, Refusal};
use super::connection::{Connection, LEAST_HOLD, lock};
use super::dialer::{Address, Dialer};
use super::membership::Clash;
use crate::config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REDIRECTS: usize = 20;
/// How often sources and sinks look for added partitions.
pub const PARTITION_CHECK: Duration = Duration::from_secs(10);

/// An address, and the broker behind it if it is a proxy.
type Route = (Address, Option<String>);
type Slot = tokio::sync::Mutex<Option<Arc<Connection>>>;

pub struct Client {
    dialer: Arc<Dialer>,
    service: Vec<Address>,
    /// Which of `service` answered last.
    favourite: AtomicUsize,
    pool: Mutex<HashMap<Route, Arc<Slot>>>,
    hold: Arc<Semaphore>,
    anchors: Mutex<HashMap<String, String>>,
}

/// A topic without partitions has one of these, with index -1.
#[derive(Clone)]
pub struct Partition {
    pub topic: String,
    pub index: i32,
}

impl Partition {
    pub fn all(topic: &str, count: u32) -> impl Iterator<Item = Self> + use<> {
        let topic = topic.to_owned();
        let indices = if count == 0 { -1..0 } else { 0..count as i32 };
        indices.map(move |index| Self {
            topic: topic.clone(),
            index,
        })
    }

    /// What the broker calls it.
    pub fn name(&self) -> String {
        match self.index {
            -1 => self.topic.clone(),
            index => format!("{}-partition-{index}", self.topic),
        }
    }
}

impl Client {
    pub fn new(config: &config::Pulsar) -> Result<Self> {
        let (service, tls) = Address::parse(&config.address)?;
        let dialer = Arc::new(Dialer::new(config, tls)?);
        Ok(Self::with(dialer, service, 0))
    }

    /// A client with connections of its own, which hold up to `bytes` more of entries. When those
    /// fill up and stop reading, no receipt or lookup waits behind them.
    pub fn for_reading(&self, bytes: usize) -> Self {
        Self::with(self.dialer.clone(), self.service.clone(), bytes)
    }

    fn with(dialer: Arc<Dialer>, service: Vec<Address>, bytes: usize) -> Self {
        Self {
            dialer,
            service,
            anchors: Mutex::default(),
            favourite: AtomicUsize::new(0),
            pool: Mutex::default(),
            hold: Arc::new(Semaphore::new(LEAST_HOLD + bytes)),
        }
    }

    /// A connection to the first configured address that answers.
    pub async fn any(&self) -> Result<(&Address, Arc<Connection>)> {
        let (first, count) = (self.favourite.load(Ordering::Relaxed), self.service.len());
        let mut failure = anyhow!("there is no address");
        for index in (first..count).chain(0..first) {
            let address = &self.service[index];
            let limit = CONNECT_TIMEOUT / count.min(4) as u32;
            match self.connection((address.clone(), None), limit).await {
                Ok(connection) => {
                    self.favourite.store(index, Ordering::Relaxed);
                    return Ok((address, connection));
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// A connection to the broker that serves a partition.
    pub async fn owner(&self, partition: &Partition) -> Result<Arc<Connection>> {
        let (service, mut connection) = self.any().await?;
        let mut asked = service.clone();
        let mut authoritative = None;
        for _ in 0..MAX_REDIRECTS {
            let question = |request_id| CommandLookupTopic {
                topic: partition.name(),
                request_id,
                authoritative,
                ..Default::default()
            };
            let answer = connection.ask(Type::Lookup, question).await?;
            let answer = answer.lookup_topic_response.context(ODD_ANSWER)?;
            let url = match self.dialer.uses_tls() {
                true => answer.broker_service_url_tls(),
                false => answer.broker_service_url(),
            };
            let route = match url.split_once("://") {
                None => bail!("the topic's broker has no address of the configured scheme"),
                Some((_, broker)) if answer.proxy_through_service_url() => {
                    (asked, Some(broker.to_owned()))
                }
                Some(_) => (Address::parse(url)?.0.remove(0), None),
            };
            asked = route.0.clone();
            let next = self.connection(route, CONNECT_TIMEOUT).await;
            connection = next.with_context(|| format!("cannot reach the topic's broker, {url}"))?;
            if answer.response() != LookupType::Redirect {
                return Ok(connection);
            }
            authoritative = answer.authoritative;
        }
        bail!("the brokers keep referring to each other")
    }

    /// None if there is no such topic, and 0 if it has no partitions. With `create`, the broker's
    /// policy may create it.
    pub async fn partition_count(&self, topic: &str, create: bool) -> Result<Option<u32>> {
        let question = |id| command::partition_count(id, topic, create);
        match self.any().await?.1.request(question).await {
            Ok(answer) => {
                let answer = answer.partition_metadata_response.context(ODD_ANSWER)?;
                Ok(Some(answer.partitions()))
            }
            Err(error) if Refusal::code_of(&error) == Some(ServerError::TopicNotFound) => Ok(None),
            Err(error) => Err(error.context(format!("cannot look up {topic}"))),
        }
    }

    pub async fn partitions(&self, topic: &str) -> Result<Vec<Partition>> {
        let count = briefly(|| self.partition_count(topic, false)).await?;
        let count = count.with_context(|| format!("there is no topic {topic}"))?;
        Ok(Partition::all(topic, count).collect())
    }

    /// A proxy does not state the limit of the brokers behind it, so one of those is asked.
    pub async fn max_record(&self, partition: &Partition) -> Result<usize> {
        let (_, connection) = self.any().await?;
        match connection.states_limit {
            true => Ok(connection.max_record()),
            false => Ok(self.owner(partition).await?.max_record()),
        }
    }

    /// The subscription that keeps the messages of one of Reprise's own topics.
    pub fn anchor(&self, topic: &str) -> Option<String> {
        lock(&self.anchors).get(topic).cloned()
    }

    pub fn set_anchor(&self, topic: &str, group: &str) {
        lock(&self.anchors).insert(topic.into(), group.into());
    }

    async fn connection(&self, route: Route, limit: Duration) -> Result<Arc<Connection>> {
        let slot = lock(&self.pool).entry(route.clone()).or_default().clone();
        let find = async {
            let mut slot = slot.lock().await;
            if let Some(connection) = slot.as_ref().filter(|connection| connection.is_open()) {
                return Ok(connection.clone());
            }
            let (dialer, hold) = (self.dialer.clone(), self.hold.clone());
            let connection = Connection::open(dialer, &route.0, route.1, hold).await?;
            Ok(slot.insert(Arc::new(connection)).clone())
        };
        let found = timeout(limit, find).await.ok();
        found.with_context(|| format!("there was no answer within {limit:.0?}"))?
    }
}

/// Pauses that double from 50 ms to 3 s.
pub fn pauses() -> impl Iterator<Item = Duration> {
    let double = |pause: &Duration| Some((*pause * 2).min(Duration::from_secs(3)));
    std::iter::successors(Some(Duration::from_millis(50)), double)
}

/// Tries again for a few seconds, which is as long as a topic takes to move between brokers.
pub async fn briefly<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let deadline = Instant::now() + Duration::from_secs(5);
    for pause in pauses().take_while(|_| Instant::now() < deadline) {
        match attempt().await {
            // Another host that is creating the topic holds a Shared subscription for a moment.
            Err(error) if !Refusal::is_lasting(&error) || error.is::<Clash>() => sleep(pause).await,
            outcome => return outcome,
        }
    }
    attempt().await
}

/// A name for a consumer or producer that no other has.
pub fn unique_name() -> String {
    format!("reprise-{:016x}", fastrand::u64(..))
}
