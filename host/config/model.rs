use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Admin, Place, Secrets};

#[derive(Clone)]
pub struct Config {
    pub path: PathBuf,
    /// Whether edits to this file and to plugin files take effect while running.
    pub watch: bool,
    pub admin: Option<Admin>,
    pub brokers: Vec<Broker>,
    pub pipelines: Vec<Pipeline>,
}

#[derive(Clone, PartialEq)]
pub struct Broker {
    pub name: String,
    pub kind: BrokerKind,
    pub place: Place,
}

#[derive(Clone, PartialEq)]
pub enum BrokerKind {
    Kafka(Kafka),
    Pulsar(Pulsar),
    /// `seed` maps a topic to the JSON Lines file that fills it.
    Embedded {
        seed: BTreeMap<String, PathBuf>,
    },
}

#[derive(Clone, Default, PartialEq)]
pub struct Kafka {
    pub address: String,
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq)]
pub struct Pulsar {
    pub address: String,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    pub auth: Option<PulsarAuth>,
}

#[derive(Clone, PartialEq)]
pub enum PulsarAuth {
    Token(String),
    OAuth2 {
        issuer: String,
        client_id: String,
        client_secret: String,
        audience: Option<String>,
        scope: Option<String>,
    },
}

#[derive(Clone, PartialEq)]
pub struct Pipeline {
    pub name: String,
    /// The name of one of [`Config::brokers`].
    pub broker: String,
    pub topics: Vec<String>,
    pub group: String,
    pub start: Start,
    pub order: Order,
    pub concurrency: usize,
    /// Handler calls a second.
    pub rate: Option<f64>,
    pub buffer: usize,
    /// The breaker opens after this many failures in a row.
    pub breaker: Option<u32>,
    pub output: Option<Destination>,
    pub retry_mode: RetryMode,
    pub retry_topic: Option<String>,
    pub commit_interval: Duration,
    pub drain_timeout: Duration,
    pub filters: Vec<Plugin>,
    pub handler: Plugin,
    pub retry: Plugin,
    pub recover: Vec<Plugin>,
    pub place: Place,
}

impl Pipeline {
    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        let middle = [&self.handler, &self.retry];
        self.filters.iter().chain(middle).chain(&self.recover)
    }

    /// Those of its plugins that are not built in.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.plugins().filter_map(|plugin| match &plugin.code {
            Code::File(path) => Some(path.as_path()),
            Code::BuiltIn(_) => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub broker: String,
    pub topic: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Key,
    Partition,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryMode {
    Memory,
    Redeliver,
    Topic,
}

#[derive(Clone, PartialEq)]
pub struct Plugin {
    pub code: Code,
    pub sandbox: Sandbox,
    /// Only a recover step can be optional.
    pub optional: bool,
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// What was interpolated into `settings` and `sandbox.env`.
    pub secrets: Secrets,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    BuiltIn(String),
    File(PathBuf),
}

#[derive(Clone, PartialEq)]
pub struct Sandbox {
    pub timeout: Duration,
    pub memory: usize,
    pub http: Vec<url::Origin>,
    pub tls: Tls,
    pub topics: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub files: Vec<Mount>,
}

/// PEM files for a plugin's HTTPS calls. The host reads them; the plugin cannot.
#[derive(Clone, Default, PartialEq)]
pub struct Tls {
    /// The authorities to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// A client certificate and its private key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// A directory that a plugin may read.
#[derive(Clone, PartialEq)]
pub struct Mount {
    pub host: PathBuf,
    /// The path as the file spells it, which is the one that the plugin opens.
    pub guest: String,
}
