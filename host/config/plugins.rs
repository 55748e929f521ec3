//! A plugin's table: its code, its sandbox and its own settings.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use url::{Origin, Url};

use super::brokers::is_host_alone;
use super::{
    BUILT_INS, BrokerKind, Code, Mount, Place, Plugin, Sandbox, Secrets, Table, Tls, Value, topics,
};
use crate::spelling;

const HOST_KEYS: [&str; 3] = ["plugin", "sandbox", "optional"];

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(20),
            memory: 256 << 20,
            http: Vec::new(),
            tls: Tls::default(),
            topics: Vec::new(),
            env: BTreeMap::new(),
            files: Vec::new(),
        }
    }
}

/// A built-in with no settings, standing in for a key that `pipeline` leaves out.
pub(super) fn built_in(name: &str, pipeline: &Table) -> Plugin {
    Plugin {
        code: Code::BuiltIn(name.to_owned()),
        sandbox: Sandbox::default(),
        optional: false,
        settings: serde_json::Map::new(),
        secrets: Secrets::default(),
        place: Place {
            keys: [].into(),
            ..pipeline.place()
        },
    }
}

/// A filter, handler or retry plugin.
pub(super) fn read(value: &Value, broker: &BrokerKind) -> Result<Plugin> {
    match value
        .as_table()
        .filter(|table| table.get("optional").is_some())
    {
        Some(table) => Err(table.error(Some("optional"), "only a recover step can be `optional`")),
        None => read_step(value, broker),
    }
}

pub(super) fn read_recover(value: &Value, broker: &BrokerKind) -> Result<Vec<Plugin>> {
    let steps = value.list(|step| read_step(step, broker))?;
    if steps.is_empty() {
        return Err(
            value.error("`recover` is empty; to skip failed messages, say [{ plugin = \"log\" }]")
        );
    }
    if steps.iter().all(|step| step.optional) {
        return Err(value.error(
            "every recover step is optional, so a message could be acknowledged with no record of it; \
             add one that is not, such as { plugin = \"log\" }",
        ));
    }
    Ok(steps)
}

fn read_step(value: &Value, broker: &BrokerKind) -> Result<Plugin> {
    let table = value.as_table().ok_or_else(|| {
        value.error(format_args!(
            "expected a table for `{}`, such as {{ plugin = \"NAME\" }}",
            value.key()
        ))
    })?;
    let code = table.spelled("plugin")?.required("plugin", code)?;
    let mut secrets = Secrets::default();
    let settings = table
        .iter()
        .filter(|entry| !HOST_KEYS.contains(&entry.key()))
        .map(|entry| Ok((entry.key().to_owned(), entry.json(&mut secrets)?)))
        .collect::<Result<_>>()?;
    Ok(Plugin {
        code,
        sandbox: table
            .optional("sandbox", |value| sandbox(value, broker, &mut secrets))?
            .unwrap_or_default(),
        optional: table.optional("optional", Value::boolean)?.unwrap_or(false),
        settings,
        secrets,
        place: table.place(),
    })
}

/// A path need not exist yet: commands that only talk to the broker load no plugin.
fn code(value: &Value) -> Result<Code> {
    let (name, path) = (value.trimmed()?, value.path()?);
    if BUILT_INS.contains(&name.to_lowercase().as_str()) {
        Ok(Code::BuiltIn(name.to_lowercase()))
    } else if name.contains(['.', '/']) || path.is_file() {
        Ok(Code::File(path))
    } else {
        let hint = spelling::hint(&name, BUILT_INS);
        Err(value.quoting_error(format_args!(
            "this is neither a file's path nor a built-in plugin; {hint}"
        )))
    }
}

fn sandbox(value: &Value, broker: &BrokerKind, secrets: &mut Secrets) -> Result<Sandbox> {
    let table = value
        .table()?
        .only(&["timeout", "memory", "http", "tls", "topics", "env", "files"])?;
    let timeout =
        |value: &Value| value.duration(Duration::from_millis(1)..=Duration::from_hours(24));
    let memory = |value: &Value| value.size(ByteSize::mib(1)..=ByteSize::gib(4));
    let default = Sandbox::default();
    Ok(Sandbox {
        timeout: table
            .optional("timeout", timeout)?
            .unwrap_or(default.timeout),
        memory: table.optional("memory", memory)?.unwrap_or(default.memory),
        http: table
            .optional("http", |value| value.list(origin))?
            .unwrap_or_default(),
        tls: table.optional("tls", tls)?.unwrap_or_default(),
        topics: table
            .optional("topics", |value| topics::read_list(value, broker))?
            .unwrap_or_default(),
        env: table
            .optional("env", |value| env(value.table()?, secrets))?
            .unwrap_or_default(),
        files: table
            .optional("files", |value| value.list(mount))?
            .unwrap_or_default(),
    })
}

/// A path is refused because it would look like a narrower grant than it is.
fn origin(value: &Value) -> Result<Origin> {
    let url = Url::parse(&value.trimmed()?).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && is_host_alone(url));
    url.map(|url| url.origin()).ok_or_else(|| {
        value.error(
            "an `http` grant is a whole origin, such as \"https://pay.example.com:8443\", \
             with no path, query, credentials or wildcard",
        )
    })
}

fn tls(value: &Value) -> Result<Tls> {
    let table = value.table()?.only(&["ca", "certificate", "key"])?;
    if table.get("certificate").is_some() != table.get("key").is_some() {
        return Err(table.error(None, "give both `certificate` and `key`, or neither"));
    }
    Ok(Tls {
        ca: table.optional("ca", Value::file)?,
        identity: table
            .optional("certificate", Value::file)?
            .zip(table.optional("key", Value::file)?),
    })
}

fn env(table: &Table, secrets: &mut Secrets) -> Result<BTreeMap<String, String>> {
    let variables = table.iter().map(|entry| match entry.key() {
        name if name.is_empty() || name.contains(['=', '\0']) => {
            Err(table.error(Some(name), "a variable's name cannot be empty or hold `=`"))
        }
        name => Ok((name.to_owned(), entry.scalar(secrets)?)),
    });
    variables.collect()
}

fn mount(value: &Value) -> Result<Mount> {
    let host = value.path()?;
    if !host.is_dir() {
        return Err(value.must_be("a list of directories that exist, relative to this file"));
    }
    Ok(Mount {
        host,
        guest: value.trimmed()?,
    })
}
