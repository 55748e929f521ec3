use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;

use super::Common;
use super::steer::Running;
use crate::admin::{self, PipelineStatus};
use crate::message::Time;
use crate::pipeline::{Held, Listing};
use crate::text::{count_of, name_of, printable, roughly};

/// How many failures, changes, and messages of each sort are printed. `--json` has more.
const SHOWN: usize = 10;

/// Say how a running host's pipelines are doing, and what holds them back
#[derive(Args)]
pub struct Status {
    /// Only this one, with its waiting and stuck messages and its recent changes
    pipeline: Option<String>,
    #[command(flatten)]
    host: Running,
}

impl Status {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let client = self.host.client(common)?;
        let mut listing = None;
        if let Some(name) = &self.pipeline {
            listing = Some(client.get(&["pipelines", name, "messages"]).await?);
        }
        let mut status: admin::Status = serde_json::from_value(client.get(&["status"]).await?)?;
        let is_wanted = |it: &String| self.pipeline.as_ref().is_none_or(|name| name == it);
        status.pipelines.retain(|it| is_wanted(&it.name));
        if common.json {
            let mut answer = serde_json::to_value(status)?;
            if let Some(listing) = listing {
                answer["messages"] = listing;
            }
            println!("{answer}");
            return Ok(());
        }

        let (now, phase) = (status.now, name_of(status.phase));
        let up = roughly(now.since(status.started));
        say(&format!("reprise {}: {phase}, up {up}", status.version));
        if let Some(reason) = &status.refused {
            say(&format!(
                "A reload was refused, and a restart would meet the same file: {reason}"
            ));
        }
        for pipeline in &status.pipelines {
            println!();
            describe(pipeline, now);
            if let Some(listing) = listing.take() {
                detail(pipeline, &serde_json::from_value(listing)?, now);
            }
        }
        Ok(())
    }
}

fn describe(pipeline: &PipelineStatus, now: Time) {
    let held_back = match pipeline.state {
        admin::State::Running if pipeline.holds.is_empty() => ", and nothing holds it back",
        admin::State::Running => ", but held back",
        _ => "",
    };
    let state = name_of(pipeline.state);
    say(&format!("{}: {state}{held_back}", pipeline.name));
    for hold in &pipeline.holds {
        say(&format!("  ! {}", hold.text));
    }
    for topic in &pipeline.topics {
        let is_source = name_of(topic.role) == "source";
        match (topic.lag, &topic.partitions) {
            (Some(lag), Some(partitions)) if is_source || lag > 0 => {
                let here = count_of(partitions.len(), "partition");
                fact("topic", &format!("{}: lag {lag}, {here} here", topic.name));
            }
            _ if is_source => fact("topic", &format!("{}: lag unknown", topic.name)),
            _ => {}
        }
    }
    let PipelineStatus {
        unsettled,
        running,
        waiting,
        stuck,
        ..
    } = pipeline;
    let age = |time| format!("; the oldest is {} old", roughly(now.since(time)));
    let oldest = pipeline.oldest_unsettled.map(age).unwrap_or_default();
    fact(
        "unsettled",
        &format!("{unsettled}: {running} running, {waiting} waiting, {stuck} stuck{oldest}"),
    );
    fact("so far", &pipeline.counts.tally.to_string());
    for plugin in pipeline.plugins.iter().filter(|it| it.hook == "handler") {
        let (name, version) = (&plugin.name, &plugin.version);
        let memory = ByteSize(plugin.memory_bytes as u64);
        fact("handler", &format!("{name} {version}, using {memory}"));
    }
    for it in pipeline.failures.iter().take(SHOWN) {
        let (times, ago) = (
            count_of(it.count as usize, "time"),
            roughly(now.since(it.at)),
        );
        let (kind, id, reason) = (&it.kind, &it.id, &it.reason);
        fact(
            "failure",
            &format!("{kind}, {times}, last {ago} ago on {id}: {reason}"),
        );
    }
}

fn detail(pipeline: &PipelineStatus, listing: &Listing, now: Time) {
    let sorts = [
        ("stuck", &listing.stuck, pipeline.stuck),
        ("waiting", &listing.waiting, pipeline.waiting),
    ];
    for (label, messages, total) in sorts {
        for message in messages.iter().take(SHOWN) {
            fact(label, &describe_message(message, now));
        }
        if total > SHOWN {
            fact(label, &format!("and {} more", total - SHOWN));
        }
    }
    for change in pipeline.changes.iter().take(SHOWN) {
        let (ago, kind) = (roughly(now.since(change.at)), name_of(change.kind));
        let kind = kind.replace('_', " ");
        match change.detail.starts_with(&kind) {
            true => fact("change", &format!("{ago} ago: {}", change.detail)),
            false => fact("change", &format!("{ago} ago: {kind}: {}", change.detail)),
        }
    }
}

fn describe_message(message: &Held, now: Time) -> String {
    let mut text = message.id.clone();
    if let Some(key) = &message.key {
        text += &format!(", key {key:?}");
    }
    text += &match message.attempts {
        0 => ", not attempted".into(),
        made => format!(", {}", count_of(made as usize, "attempt")),
    };
    if message.behind > 0 {
        text += &format!(", {} behind it", message.behind);
    }
    text += &format!(", next in {}", roughly(message.next_at.since(now)));
    if let Some(failure) = &message.failure {
        text += &format!("; {}: {}", failure.kind, failure.reason);
    }
    if let Some(stuck) = &message.stuck {
        text += &format!("; stuck on `{}`: {}", stuck.plugin, stuck.reason);
    }
    text
}

fn fact(label: &str, text: &str) {
    say(&format!("  {label:<9} {text}"));
}

/// Much of a line comes from messages and plugins.
fn say(line: &str) {
    println!("{}", printable(line));
}
