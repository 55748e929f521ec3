use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;

use super::Common;
use crate::broker::Broker;
use crate::config::{self, BrokerKind, Config};
use crate::{service, spelling};

/// A topic, for the commands that work on one.
#[derive(Args)]
pub struct Target {
    topic: String,
    /// Which of the file's brokers, if it has several
    #[arg(long, value_name = "NAME")]
    broker: Option<String>,
    /// Kafka's HOST:PORT or a pulsar:// URL, in place of a broker from the file
    #[arg(long, conflicts_with = "broker")]
    address: Option<String>,
}

impl Target {
    /// The broker, and the topic's full name there.
    pub async fn open(self, common: &Common) -> Result<(Arc<dyn Broker>, String)> {
        let kind = match self.address {
            Some(address) if address.starts_with("pulsar") && address.contains("://") => {
                BrokerKind::Pulsar(config::Pulsar {
                    address,
                    ca: None,
                    auth: None,
                })
            }
            Some(address) => BrokerKind::Kafka(config::Kafka {
                address,
                ..Default::default()
            }),
            None => choose(&Config::load(&common.config)?, self.broker.as_deref())?,
        };
        Ok((
            service::connect(&kind).await?,
            kind.protocol().topic_name(&self.topic),
        ))
    }
}

fn choose(config: &Config, name: Option<&str>) -> Result<BrokerKind> {
    let names: Vec<_> = config
        .brokers
        .iter()
        .map(|broker| broker.name.as_str())
        .collect();
    match (name, &names[..]) {
        (Some(name), _) if names.contains(&name) => Ok(config.broker(name).kind.clone()),
        (Some(name), _) => bail!(
            "there is no broker `{name}`; {}",
            spelling::hint(name, &names)
        ),
        (None, [only]) => Ok(config.broker(only).kind.clone()),
        (None, _) => bail!("say which broker, with --broker: `{}`", names.join("`, `")),
    }
}
