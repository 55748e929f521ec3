use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::try_join_all;

use crate::broker::kafka::Kafka;
use crate::broker::{Broker, Receipt, pulsar};
use crate::config::{self, BrokerKind, Config};
use crate::letters;
use crate::message::jsonl::Line;
use crate::message::{Records, jsonl};
use crate::pipeline::{Brokers, Plan};

pub const EMBEDDED_ELSEWHERE: &str =
    "an embedded broker lives inside `reprise run`, which logs its address; give that as --address";

/// The brokers that a file's pipelines use.
#[derive(Default)]
pub struct Connections {
    pub brokers: Brokers,
    opened: HashMap<String, Opened>,
}

#[derive(Clone)]
struct Opened {
    kind: BrokerKind,
    broker: Arc<dyn Broker>,
    embedded: Option<Arc<Kafka>>,
}

impl Connections {
    /// Keeps those of `earlier` whose settings are the same. An embedded broker is given every topic
    /// that must exist beforehand.
    pub async fn open(
        config: &Config,
        plans: &[Arc<Plan>],
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let is_used = |broker: &&config::Broker| {
            let outputs = config
                .pipelines
                .iter()
                .filter_map(|it| Some(&it.output.as_ref()?.broker));
            config
                .pipelines
                .iter()
                .map(|it| &it.broker)
                .chain(outputs)
                .any(|name| *name == broker.name)
        };
        let open = async |broker: &config::Broker| {
            let known = earlier.and_then(|earlier| earlier.opened.get(&broker.name));
            let opened = match known.filter(|known| known.kind == broker.kind) {
                Some(known) => known.clone(),
                None => Opened::new(broker)
                    .await
                    .with_context(|| format!("broker `{}`", broker.name))?,
            };
            anyhow::Ok((broker.name.clone(), opened))
        };
        let opened: HashMap<_, _> = try_join_all(config.brokers.iter().filter(is_used).map(open))
            .await?
            .into_iter()
            .collect();
        for plan in plans {
            let sources = plan.sources.iter().map(|topic| plan.destination(topic));
            let writes = plan.writes().into_iter().map(|(to, _)| to);
            let progress = letters::topics(plan).into_iter();
            let progress = progress.map(|topic| plan.destination(&topic.progress));
            for needed in sources.chain(writes).chain(progress) {
                if let Some(embedded) = &opened[&needed.broker].embedded {
                    embedded.furnish(&needed.topic)?;
                }
            }
        }
        let brokers = opened
            .iter()
            .map(|(name, it)| (name.clone(), it.broker.clone()))
            .collect();
        Ok(Self { brokers, opened })
    }

    pub async fn report_dropped(&self) {
        for embedded in self.opened.values().filter_map(|it| it.embedded.as_ref()) {
            if let Err(error) = embedded.report_dropped().await {
                tracing::warn!("cannot tell what the embedded broker has dropped: {error:#}");
            }
        }
    }
}

impl Opened {
    async fn new(config: &config::Broker) -> Result<Self> {
        let kind = config.kind.clone();
        let BrokerKind::Embedded { seed } = &config.kind else {
            return Ok(Self {
                broker: connect(&kind).await?,
                kind,
                embedded: None,
            });
        };
        let kafka = embed(seed).await?;
        tracing::info!(
            broker = config.name,
            address = kafka.address(),
            "the embedded broker is listening"
        );
        Ok(Self {
            kind,
            broker: Arc::new(kafka.clone()),
            embedded: Some(kafka),
        })
    }
}

/// Connects to a broker that is running elsewhere.
pub async fn connect(kind: &BrokerKind) -> Result<Arc<dyn Broker>> {
    let (address, connected) = match kind {
        BrokerKind::Kafka(config) => (
            &config.address,
            Kafka::connect(config).await.map(|it| Arc::new(it) as _),
        ),
        BrokerKind::Pulsar(config) => (&config.address, pulsar::connect(config).await),
        BrokerKind::Embedded { .. } => bail!(EMBEDDED_ELSEWHERE),
    };
    connected.with_context(|| format!("cannot connect to {}", config::shown(address)))
}

async fn embed(seeds: &BTreeMap<String, PathBuf>) -> Result<Arc<Kafka>> {
    let kafka = Kafka::embed().await?;
    for (topic, path) in seeds {
        let seeded = async {
            kafka.furnish(topic)?;
            publish(&kafka, topic, || lines(path)).await?;
            let dropped = kafka.report_dropped().await?;
            ensure!(
                dropped == 0,
                "it is more than the embedded broker keeps; use a real broker"
            );
            Ok(())
        };
        seeded
            .await
            .with_context(|| format!("seeding topic `{topic}` from {}", path.display()))?;
    }
    Ok(kafka)
}

fn lines(path: &Path) -> Result<impl Iterator<Item = Result<Line>> + use<>> {
    Ok(jsonl::read(BufReader::new(File::open(path)?)))
}

/// Publishes JSON Lines in order, and counts them. It reads them twice: nothing is sent unless all are fit.
pub async fn publish<I: Iterator<Item = Result<Line>>>(
    broker: &dyn Broker,
    topic: &str,
    lines: impl Fn() -> Result<I>,
) -> Result<usize> {
    const PARCEL_BYTES: usize = 1 << 20;
    const PARCELS_OUT: usize = 8;
    let facts = broker
        .describe(topic)
        .await?
        .with_context(|| format!("there is no topic `{topic}`"))?;
    let mut count = 0;
    for line in lines()? {
        let line = line?;
        if let Some(objection) = facts.objection(&line.record()) {
            bail!(
                "line {}: topic `{topic}` cannot take this message: {objection}",
                line.number
            );
        }
        count += 1;
    }

    let mut sink = broker.sink(topic, &facts).await?;
    let (mut lines, mut receipts) = (
        lines()?.peekable(),
        VecDeque::<(Receipt, Vec<usize>)>::new(),
    );
    loop {
        if lines.peek().is_some() && receipts.len() < PARCELS_OUT {
            let (mut records, mut numbers) = (Records::default(), Vec::new());
            while let Some(line) = lines
                .next_if(|_| records.size() < PARCEL_BYTES)
                .transpose()?
            {
                records.push(line.record());
                numbers.push(line.number);
            }
            receipts.push_back((sink.send(Arc::new(records)), numbers));
        } else if let Some((receipt, numbers)) = receipts.pop_front() {
            receipt.await.map_err(|refused| {
                let first = numbers[refused.indices[0]];
                anyhow!(
                    "line {first}: the broker refused it, after storing the lines before it: {}",
                    refused.reason
                )
            })?;
        } else {
            return Ok(count);
        }
    }
}
