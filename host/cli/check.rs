use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use humantime::format_duration;
use serde_json::{Map, Value, json};

use super::{Common, spring};
use crate::broker::{Broker, Protocol, Topic};
use crate::config::{Config, Order, RetryMode, Start};
use crate::message::Clock;
use crate::pipeline::{self, Brokers, Ladder, Plan};
use crate::plugin::{Plugin, Runtime};
use crate::service::{self, Connections};
use crate::text::printable;

/// Load the file and its plugins, and say in plain words what each pipeline will do
#[derive(Args)]
pub struct Check {
    /// Ask the brokers too, about topics, retention and backlog. It changes nothing there
    #[arg(long)]
    online: bool,
}

/// Labelled sentences.
type Facts = Vec<(&'static str, String)>;

impl Check {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let config = Config::load(&common.config)?;
        let plans = service::plan(&Runtime::new(Clock::System, None)?, &config).await?;
        let connections = match self.online {
            true => Some(Connections::open(&config, &plans, None).await?),
            false => None,
        };
        let mut pipelines = Map::new();
        for plan in &plans {
            let mut facts = describe(plan);
            if let Some(connections) = &connections {
                facts.extend(describe_topics(plan, &connections.brokers).await?);
            }
            if common.json {
                pipelines.insert(plan.config.name.clone(), to_json(plan, facts));
                continue;
            }
            println!("{}", printable(&plan.config.name));
            facts
                .iter()
                .for_each(|(label, text)| println!("  {label:<8} {}", printable(text)));
        }
        if common.json {
            println!("{}", json!({ "pipelines": pipelines }));
        }
        Ok(())
    }
}

fn to_json(plan: &Plan, facts: Facts) -> Value {
    let mut object = json!({ "message_memory_bytes": message_memory(plan) });
    for (label, text) in facts {
        let mut texts = object[label].as_array().cloned().unwrap_or_default();
        texts.push(text.into());
        object[label] = texts.into();
    }
    object
}

fn describe(plan: &Plan) -> Facts {
    let config = &plan.config;
    let start = if config.start == Start::Earliest {
        "earliest"
    } else {
        "latest"
    };
    let (sources, broker, group) = (plan.sources.join(", "), &config.broker, &config.group);
    let mut facts = vec![(
        "reads",
        format!(
            "{sources} on {broker}, as group {group}; a new group starts at the {start} message"
        ),
    )];
    facts.extend(
        plan.filters
            .iter()
            .map(|filter| ("filter", describe_plugin(filter))),
    );
    facts.push(("handler", describe_plugin(&plan.handler)));
    facts.extend(
        plan.output
            .iter()
            .map(|to| ("output", format!("{} on {}", to.topic, to.broker))),
    );
    facts.push(("retry", describe_plugin(&plan.retry)));
    facts.extend(
        plan.recover
            .iter()
            .map(|step| ("recover", describe_plugin(step))),
    );
    facts.push(("waiting", describe_waiting(plan)));
    facts.push(("order", describe_order(plan)));
    let commits = match plan.protocol {
        Protocol::Kafka => format!(
            "what was in flight or finished in the last {}",
            format_duration(config.commit_interval)
        ),
        Protocol::Pulsar => "the batches that were not wholly settled".into(),
    };
    facts.push((
        "delivery",
        format!("at least once; a crash repeats {commits}"),
    ));
    let rate = config
        .rate
        .map(|rate| format!(", and {rate} a second"))
        .unwrap_or_default();
    let breaker = match config.breaker {
        Some(after) => format!("the breaker opens after {after} failures in a row"),
        None => "there is no breaker, so an outage uses up retries".into(),
    };
    facts.push((
        "pace",
        format!(
            "at most {} handler calls at once{rate}; {breaker}",
            config.concurrency
        ),
    ));
    facts.push(("memory", format!(
        "at most {} for messages, and {} for each handler instance: one a core, or up to {} if calls wait or take over 10ms",
        ByteSize(message_memory(plan) as u64),
        ByteSize(config.handler.sandbox.memory as u64),
        config.concurrency,
    )));
    facts
}

/// The buffer; chunks before and after it; outputs and recovery, with their copies in the producer;
/// and the client's two fetch queues, with what the allocator has yet to give back of them.
fn message_memory(plan: &Plan) -> usize {
    const CLIENT: usize = 48 << 20;
    plan.config.buffer + 2 * plan.read_ahead() + 6 * plan.unconfirmed_limit() + CLIENT
}

fn describe_plugin(plugin: &Plugin) -> String {
    let mut text = plugin.name.clone();
    if plugin.config.optional {
        text += " (optional)";
    }
    if !plugin.summary.is_empty() {
        text += &format!(": {}", plugin.summary);
    }
    let origins = plugin
        .config
        .sandbox
        .http
        .iter()
        .map(url::Origin::ascii_serialization);
    let grants: Vec<_> = origins
        .chain(
            plugin
                .config
                .sandbox
                .topics
                .iter()
                .map(|it| format!("topic {it}")),
        )
        .collect();
    if !grants.is_empty() {
        text += &format!("; may reach {}", grants.join(", "));
    }
    text
}

fn describe_waiting(plan: &Plan) -> String {
    let rungs = plan
        .ladder
        .rungs
        .iter()
        .filter(|rung| Ladder::is_written(&plan.config, rung));
    let rungs: Vec<_> = rungs.map(|rung| rung.topic.as_str()).collect();
    let counts = match plan.protocol {
        Protocol::Kafka => "counts and due times outlast a restart",
        Protocol::Pulsar => "a restart begins counts again",
    };
    match plan.config.retry_mode {
        RetryMode::Memory => format!("in memory, unacknowledged; {counts}"),
        RetryMode::Redeliver => format!("on the broker, to be read again; {counts}"),
        RetryMode::Topic if plan.sources.iter().any(|source| rungs == [source]) => {
            format!(
                "as copies on {}; other Reprise groups skip them, but other readers will see them",
                rungs[0]
            )
        }
        RetryMode::Topic => format!("as copies on {}", rungs.join(", ")),
    }
}

fn describe_order(plan: &Plan) -> String {
    let unit = match plan.config.order {
        Order::None => return "none".into(),
        Order::Key => "key",
        Order::Partition => "partition",
    };
    let waiting = match (plan.config.retry_mode, plan.protocol) {
        (RetryMode::Memory, _) => format!("holds back its {unit}"),
        (RetryMode::Redeliver, Protocol::Kafka) => "holds back its partition".into(),
        _ => "steps out of line".into(),
    };
    format!("the messages of a {unit} run one after another; one that waits {waiting}")
}

async fn describe_topics(plan: &Plan, brokers: &Brokers) -> Result<Facts> {
    let survey = pipeline::survey(plan, brokers).await?;
    let (broker, mut facts) = (&*brokers[&plan.config.broker], Facts::new());
    let sources = survey
        .sources
        .into_iter()
        .map(|(topic, found)| (topic, Some(found), plan.config.start));
    let rungs = survey
        .rungs
        .into_iter()
        .filter(|(topic, _)| !plan.sources.contains(topic));
    for (topic, found, start) in
        sources.chain(rungs.map(|(topic, found)| (topic, found, Start::Earliest)))
    {
        let mut text = describe_topic(&topic, found.as_ref());
        if found.is_some() {
            text += &format!(
                "; {}",
                describe_backlog(broker, &plan.config.group, &topic, start).await?
            );
        }
        facts.push(("topic", text));
    }
    facts.extend(
        survey
            .writes
            .iter()
            .map(|(to, _, found)| ("topic", describe_topic(&to.topic, found.as_ref()))),
    );
    let left = spring::describe_retry_topics(broker, &plan.config.group, &plan.sources).await?;
    facts.extend(left.into_iter().map(|text| ("spring", text)));
    Ok(facts)
}

fn describe_topic(name: &str, topic: Option<&Topic>) -> String {
    let Some(Topic {
        partitions,
        compacted,
        retention,
        ..
    }) = topic
    else {
        return format!("{name}: missing, and created by `reprise run`");
    };
    let kept = |kept: Duration| format!("retention of {}", format_duration(kept));
    let retention = retention.map_or("no limit on retention".into(), kept);
    format!(
        "{name}: {partitions} partitions, {}{retention}",
        if *compacted { "compacted, " } else { "" }
    )
}

async fn describe_backlog(
    broker: &dyn Broker,
    group: &str,
    topic: &str,
    start: Start,
) -> Result<String> {
    let backlog = broker.backlog(group, topic).await?;
    let behind: Option<u64> = backlog.iter().map(|partition| partition.behind).sum();
    let Some(behind) = behind.map(|count| format!("a backlog of {count}")) else {
        let why = "Pulsar tells the backlog only to the group's consumers, and this cannot join \
                   without disturbing them; `reprise status` shows it";
        return Ok(why.into());
    };
    if backlog
        .iter()
        .all(|partition| partition.resumes_at.is_none())
    {
        return Ok(match start {
            Start::Earliest => {
                format!("the group is new to it, and starts at the earliest message, with {behind}")
            }
            Start::Latest => format!(
                "the group is new to it, and starts at the latest message, skipping {behind}"
            ),
        });
    }
    let places = backlog.iter().map(|it| {
        format!(
            "{}@{}",
            it.partition,
            it.resumes_at.as_deref().unwrap_or("earliest")
        )
    });
    Ok(format!(
        "the group resumes at {}, with {behind}",
        places.collect::<Vec<_>>().join(" ")
    ))
}
