//! The file as a whole.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::{Admin, Broker, BrokerKind, Config, Pipeline, Table, Value, brokers, pipelines};

impl Config {
    /// Checks all that can be checked without loading a plugin or reaching a broker.
    /// A file with no pipelines is enough for commands that need only a broker.
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path, &Table::load(path)?)
    }

    /// Reads only the `kind` of each broker, so that no address or credential need be at hand.
    pub fn load_offline(path: &Path) -> Result<Self> {
        Self::read_with(path, &Table::load(path)?, brokers::read_offline)
    }

    pub(super) fn read(path: &Path, top: &Table) -> Result<Self> {
        let config = Self::read_with(path, top, brokers::read)?;
        let admin = Admin::read(path, top)?;
        Ok(Self { admin, ..config })
    }

    fn read_with(
        path: &Path,
        top: &Table,
        read_broker: fn(String, &Table) -> Result<Broker>,
    ) -> Result<Self> {
        top.only(&["watch", "admin", "brokers", "pipelines"])?;
        let brokers = named(top, "brokers", read_broker)?;
        if brokers.is_empty() {
            return Err(top.error(
                Some("brokers"),
                "there is no broker; add a table such as [brokers.main]",
            ));
        }
        let config = Self {
            path: path.to_owned(),
            watch: top.optional("watch", Value::boolean)?.unwrap_or(true),
            admin: None,
            pipelines: named(top, "pipelines", |name, table| {
                pipelines::read(name, table, &brokers)
            })?,
            brokers,
        };
        config.refuse_shared_groups()?;
        Ok(config)
    }

    /// Panics unless `name` is a broker of this file, as every name in its pipelines is.
    pub fn broker(&self, name: &str) -> &Broker {
        let broker = self.brokers.iter().find(|broker| broker.name == name);
        broker.expect("a pipeline's brokers are checked when the file is loaded")
    }

    pub fn pipeline(&self, name: &str) -> Option<&Pipeline> {
        self.pipelines.iter().find(|pipeline| pipeline.name == name)
    }

    fn refuse_shared_groups(&self) -> Result<()> {
        let mut readers = HashMap::new();
        for pipeline in &self.pipelines {
            let broker = self.broker(&pipeline.broker);
            // Two tables may describe one cluster.
            let cluster = match &broker.kind {
                BrokerKind::Kafka(kafka) => &kafka.address,
                BrokerKind::Pulsar(pulsar) => &pulsar.address,
                BrokerKind::Embedded { .. } => &broker.name,
            };
            for topic in &pipeline.topics {
                let subscription = (
                    cluster,
                    &pipeline.group,
                    broker.kind.protocol().topic_name(topic),
                );
                if let Some(other) = readers.insert(subscription, &pipeline.name) {
                    let problem = format!(
                        "pipelines `{other}` and `{}` read `{topic}` in the same group, so each would get \
                         only some of its messages; give each its own `group`",
                        pipeline.name
                    );
                    return Err(pipeline.place.error(Some("group"), problem));
                }
            }
        }
        Ok(())
    }
}

/// Reads each `[section.NAME]`.
fn named<T>(
    top: &Table,
    section: &str,
    read: impl Fn(String, &Table) -> Result<T>,
) -> Result<Vec<T>> {
    let Some(tables) = top.optional(section, Value::table)? else {
        return Ok(Vec::new());
    };
    let read_one = |entry: &Value| {
        let name = entry.key();
        let refuse = |problem: String| Err(tables.error(Some(name), problem));
        match entry.as_table() {
            None => refuse(format!(
                "`{name}` belongs in a table with a name, such as [{section}.main]"
            )),
            Some(_) if !(1..=100).contains(&name.len()) || name.contains(char::is_control) => {
                refuse("a name is 1 to 100 bytes long, with no control characters".to_owned())
            }
            Some(table) => read(name.to_owned(), table),
        }
    };
    tables.iter().map(read_one).collect()
}
