use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;

use super::Ladder;
use crate::broker::Protocol;
use crate::config::{self, Config, Destination, Secrets};
use crate::plugin::{self, Hook, Plugin, Runtime};

const READ_AHEAD: usize = 2 << 20;

/// A pipeline with its plugins loaded. Nothing here has touched a broker.
pub struct Plan {
    pub config: config::Pipeline,
    pub protocol: Protocol,
    /// `config.topics`, by their full names.
    pub sources: Vec<String>,
    pub output: Option<Destination>,
    pub ladder: Ladder,
    pub filters: Vec<Arc<Plugin>>,
    pub handler: Arc<Plugin>,
    pub retry: Arc<Plugin>,
    pub recover: Vec<Arc<Plugin>>,
    is_replay: bool,
}

/// Why plugins write to a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Output,
    /// A recover step asked for it, so it is created if it is missing.
    DeadLetters,
}

impl Plan {
    pub async fn load(
        runtime: &Arc<Runtime>,
        file: &Config,
        config: &config::Pipeline,
    ) -> Result<Self> {
        let protocol_of = |broker| file.broker(broker).kind.protocol();
        let protocol = protocol_of(&config.broker);
        let sources: Vec<_> = config
            .topics
            .iter()
            .map(|topic| protocol.topic_name(topic))
            .collect();
        let output = config.output.as_ref().map(|output| Destination {
            broker: output.broker.clone(),
            topic: protocol_of(&output.broker).topic_name(&output.topic),
        });

        // A failure passes from plugin to plugin, so each scrubs the secrets of all.
        let mut secrets = Secrets::default();
        config
            .plugins()
            .for_each(|plugin| secrets.merge(&plugin.secrets));
        let mut context = plugin::Context {
            pipeline: config.name.clone(),
            broker: match protocol {
                Protocol::Kafka => plugin::Broker::Kafka,
                Protocol::Pulsar => plugin::Broker::Pulsar,
            },
            group: config.group.clone(),
            topics: sources.clone(),
            has_output: output.is_some(),
            handler_digest: None,
            secrets,
        };
        let handler = Plugin::load(runtime, &config.handler, Hook::Handler, &context).await?;
        context.handler_digest = Some(handler.digest().into());
        let load = |plugin, hook| Plugin::load(runtime, plugin, hook, &context);
        let (filters, retry, recover) = futures::try_join!(
            try_join_all(config.filters.iter().map(|it| load(it, Hook::Filter))),
            load(&config.retry, Hook::Retry),
            try_join_all(config.recover.iter().map(|it| load(it, Hook::Recover))),
        )?;
        Ok(Self {
            ladder: Ladder::new(config, protocol, &sources),
            config: config.clone(),
            protocol,
            sources,
            output,
            filters: filters.into_iter().map(Arc::new).collect(),
            handler: handler.into(),
            retry: retry.into(),
            recover: recover.into_iter().map(Arc::new).collect(),
            is_replay: false,
        })
    }

    /// Without filters, which would drop old letters. Retries wait in memory, because a copy on a
    /// retry topic would meet those filters again, and that topic may be the source.
    pub fn for_replay(&self, rate: Option<f64>) -> Self {
        Self {
            config: config::Pipeline {
                rate: rate.or(self.config.rate),
                retry_mode: config::RetryMode::Memory,
                filters: Vec::new(),
                ..self.config.clone()
            },
            protocol: self.protocol,
            sources: self.sources.clone(),
            output: self.output.clone(),
            ladder: Ladder::default(),
            filters: Vec::new(),
            handler: self.handler.clone(),
            retry: self.retry.clone(),
            recover: self.recover.clone(),
            is_replay: true,
        }
    }

    /// The recover step whose letters are read back. Those of any other are copies, and an
    /// optional step's may have gaps.
    pub fn letter_step(&self) -> Option<usize> {
        let steps = self.recover.iter().enumerate();
        steps
            .filter(|(_, step)| step.restores() && !step.needed_topics.is_empty())
            .min_by_key(|(_, step)| step.config.optional)
            .map(|(index, _)| index)
    }

    /// A replay closes the old letter, so it cannot do without the new one.
    pub fn may_skip(&self, step: usize) -> bool {
        self.recover[step].config.optional && !(self.is_replay && self.letter_step() == Some(step))
    }

    /// In the order that a message meets them.
    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.filters
            .iter()
            .chain([&self.handler, &self.retry])
            .chain(&self.recover)
            .map(Arc::as_ref)
    }

    pub fn has_same_code(&self, other: &Self) -> bool {
        self.plugins()
            .map(Plugin::digest)
            .eq(other.plugins().map(Plugin::digest))
    }

    /// A topic that a plugin names, which is on the pipeline's own broker.
    pub fn destination(&self, topic: &str) -> Destination {
        Destination {
            broker: self.config.broker.clone(),
            topic: self.protocol.topic_name(topic),
        }
    }

    /// Every topic that its plugins may write to, once each.
    pub fn writes(&self) -> Vec<(Destination, Role)> {
        let letters = self.recover.iter().flat_map(|step| &step.needed_topics);
        let letters = letters.map(|topic| (self.destination(topic), Role::DeadLetters));
        let granted = self
            .recover
            .iter()
            .chain([&self.handler])
            .flat_map(|plugin| &plugin.topics);
        let outputs = self
            .output
            .clone()
            .into_iter()
            .chain(granted.map(|topic| self.destination(topic)));
        let mut writes = Vec::<(Destination, Role)>::new();
        for (destination, role) in letters.chain(outputs.map(|it| (it, Role::Output))) {
            if writes.iter().all(|(known, _)| *known != destination) {
                writes.push((destination, role));
            }
        }
        writes
    }

    /// A call with side effects takes one message, so that a trap never repeats another's.
    pub fn may_batch(&self) -> bool {
        self.filters
            .iter()
            .chain([&self.handler])
            .all(|plugin| plugin.origins().is_empty())
    }

    /// Bytes that are read before they are wanted. As many again stay in their chunks afterwards.
    pub fn read_ahead(&self) -> usize {
        READ_AHEAD.min(self.config.buffer / 16)
    }

    /// Bytes of outputs that may await the broker before handling stops, and of messages in recovery.
    pub fn unconfirmed_limit(&self) -> usize {
        self.config.buffer / 8
    }
}
