//! Topic names, as each kind of broker spells them.

use anyhow::Result;

use super::{BrokerKind, Value};

const LONGEST: usize = 249;

/// Decides the names and formats of dead letters and retry copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Kafka,
    Pulsar,
}

impl Protocol {
    /// One spelling for each topic: Pulsar's short names stand for full ones.
    pub fn topic_name(self, name: &str) -> String {
        match self {
            Self::Pulsar if !name.contains('/') => format!("persistent://public/default/{name}"),
            Self::Pulsar if !name.contains("://") => format!("persistent://{name}"),
            _ => name.to_owned(),
        }
    }
}

impl BrokerKind {
    pub fn protocol(&self) -> Protocol {
        match self {
            Self::Pulsar(_) => Protocol::Pulsar,
            Self::Kafka(_) | Self::Embedded { .. } => Protocol::Kafka,
        }
    }
}

pub(super) fn read(value: &Value, kind: &BrokerKind) -> Result<String> {
    let name = value.trimmed()?;
    check(&name, kind).map_err(|problem| value.quoting_error(problem))?;
    Ok(name)
}

pub(super) fn read_list(value: &Value, kind: &BrokerKind) -> Result<Vec<String>> {
    let mut seen = std::collections::HashSet::new();
    value.list(|item| {
        let name = read(item, kind)?;
        match seen.insert(kind.protocol().topic_name(&name)) {
            true => Ok(name),
            false => Err(item.quoting_error("this topic is listed twice")),
        }
    })
}

pub(super) fn check(name: &str, kind: &BrokerKind) -> Result<(), &'static str> {
    match kind {
        BrokerKind::Pulsar(_) if name.starts_with("non-persistent://") => {
            Err("a non-persistent topic can lose messages; use a persistent one")
        }
        BrokerKind::Pulsar(_) if !fits_pulsar(name) => Err(
            "a Pulsar topic is `name`, `tenant/namespace/name` or `persistent://tenant/namespace/name`, \
             with no spaces and at most 249 bytes a part",
        ),
        BrokerKind::Kafka(_) | BrokerKind::Embedded { .. } if !fits_kafka(name) => Err(
            "a Kafka topic's name is 1 to 249 of the characters a-z, A-Z, 0-9, `.`, `_` and `-`",
        ),
        _ => Ok(()),
    }
}

fn fits_kafka(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    !matches!(name, "" | "." | "..") && name.len() <= LONGEST && name.chars().all(allowed)
}

fn fits_pulsar(name: &str) -> bool {
    let path = name.strip_prefix("persistent://");
    let parts: Vec<_> = path.unwrap_or(name).split('/').collect();
    let fits = |part: &&str| {
        (1..=LONGEST).contains(&part.len())
            && !part.contains(|c: char| c.is_whitespace() || c.is_control())
    };
    (parts.len() == 3 || parts.len() == 1 && path.is_none()) && parts.iter().all(fits)
}
