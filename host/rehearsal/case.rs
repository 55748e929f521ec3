//! A test file and its cases.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::content::{LONGEST, time};
use super::replies::Reply;
use super::sample::{Arrival, Sample, arrivals};
use crate::config::{self, Config, Table, Value};
use crate::message::Time;

/// 2030-01-01T00:00:00Z. It is fixed, so that ids and timestamps are the same in every run.
const DEFAULT_START: Time = Time(1_893_456_000_000);
const DEFAULT_LIMIT: Duration = Duration::from_hours(24);

pub struct Case {
    pub name: String,
    pub(super) pipeline: config::Pipeline,
    pub(super) start: Time,
    pub(super) limit: Duration,
    pub(super) samples: Vec<Sample>,
    /// In order of time.
    pub(super) arrivals: Vec<Arrival>,
    pub(super) replies: Vec<Reply>,
}

impl Case {
    pub fn load_all(path: &Path, config: &Config) -> Result<Vec<Self>> {
        let top = Table::load_literal(path)?;
        top.only(&["cases", "pipeline", "now", "limit"])?;
        let read = |case: &Value| Self::read(case.table()?, &top, config);
        some(&top, "cases", read)
    }

    fn read(table: &Table, top: &Table, config: &Config) -> Result<Self> {
        table.only(&["name", "pipeline", "now", "limit", "messages", "replies"])?;
        let inherited = |key| table.get(key).or(top.get(key));
        let names: Vec<_> = config.pipelines.iter().map(|it| (&*it.name, it)).collect();
        let pipeline = match (inherited("pipeline"), &config.pipelines[..]) {
            (_, []) => anyhow::bail!("{} has no `[pipelines.NAME]` table", config.path.display()),
            (Some(name), _) => match name.trimmed().map(|it| config.pipeline(&it))? {
                Some(exactly) => exactly,
                None => name.choice(&names)?,
            },
            (None, [only]) => only,
            (None, _) => {
                return Err(
                    table.error(None, "there are several pipelines; name one as `pipeline`")
                );
            }
        };
        let start = inherited("now").map_or(Ok(DEFAULT_START), time)?;
        let limit = inherited("limit").map_or(Ok(DEFAULT_LIMIT), |limit| {
            limit.duration(Duration::from_secs(1)..=LONGEST)
        })?;

        let protocol = config.broker(&pipeline.broker).kind.protocol();
        let topics: Vec<_> = pipeline
            .topics
            .iter()
            .map(|topic| protocol.topic_name(topic))
            .collect();
        let topic = |value: &Value| {
            let named = protocol.topic_name(&value.trimmed()?);
            let found = topics.iter().position(|topic| *topic == named);
            found.ok_or_else(|| value.must_be(format!("one of: {}", pipeline.topics.join(", "))))
        };
        let samples = some(table, "messages", |it| Sample::read(it.table()?, topic))?;
        let replies = table.optional("replies", |all| all.list(|it| Reply::read(it.table()?)))?;
        Ok(Self {
            name: table.required("name", Value::trimmed)?,
            pipeline: pipeline.clone(),
            start,
            limit,
            arrivals: arrivals(&samples, limit)?,
            samples,
            replies: replies.unwrap_or_default(),
        })
    }
}

/// A list that must not be empty, or there would be nothing that could fail.
fn some<T>(table: &Table, key: &str, read: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    let all = table.required(key, |value| match value.as_table() {
        Some(_) => Err(value.error(format_args!(
            "`{key}` is a list; write its tables with double brackets, [[ ]]"
        ))),
        None => value.list(read),
    })?;
    if all.is_empty() {
        return Err(table.error(Some(key), format_args!("`{key}` is empty")));
    }
    Ok(all)
}
