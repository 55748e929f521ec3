use std::io::Write;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;

use super::steer::Running;
use super::{Common, stdout};
use crate::admin::{self, PipelineStatus, State, TopicRole};
use crate::message::{Time, jsonl};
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
            return stdout::print(async |out| Ok(jsonl::write_value(&answer, out)?)).await;
        }
        let mut page = Page {
            now: status.now,
            lines: Vec::new(),
        };
        page.host(&status);
        for pipeline in &status.pipelines {
            page.pipeline(pipeline);
            if let Some(listing) = listing.take() {
                page.detail(pipeline, &serde_json::from_value(listing)?);
            }
        }
        // Much of a line comes from messages and plugins.
        let lines: Vec<_> = page.lines.iter().map(|line| printable(line)).collect();
        stdout::print(async |out| Ok(writeln!(out, "{}", lines.join("\n"))?)).await
    }
}

struct Page {
    /// By the host's clock.
    now: Time,
    lines: Vec<String>,
}

impl Page {
    fn host(&mut self, status: &admin::Status) {
        let (version, phase) = (&status.version, name_of(status.phase));
        let up = self.since(status.started);
        self.lines
            .push(format!("reprise {version}: {phase}, up {up}"));
        self.lines.extend(status.refused.as_ref().map(|reason| {
            format!("A reload was refused, and a restart would meet the same file: {reason}")
        }));
    }

    fn pipeline(&mut self, pipeline: &PipelineStatus) {
        let accounted = pipeline.running + pipeline.waiting + pipeline.stuck;
        let held_back = match pipeline.state {
            State::Running if !pipeline.holds.is_empty() => ", but held back",
            State::Running if pipeline.unsettled > accounted => {
                ", and messages queue for a free call or behind their keys"
            }
            State::Running => ", and nothing holds it back",
            _ => "",
        };
        let (name, state) = (&pipeline.name, name_of(pipeline.state));
        self.lines
            .extend([String::new(), format!("{name}: {state}{held_back}")]);
        let holds = pipeline.holds.iter();
        self.lines
            .extend(holds.map(|it| format!("  ! {}", it.text)));
        for topic in &pipeline.topics {
            let (name, is_source) = (&topic.name, topic.role == TopicRole::Source);
            match (topic.lag, &topic.partitions) {
                (Some(lag), Some(partitions)) if is_source || lag > 0 => {
                    let here = count_of(partitions.len(), "partition");
                    self.fact("topic", format!("{name}: lag {lag}, {here} here"));
                }
                _ if is_source => self.fact("topic", format!("{name}: lag unknown")),
                _ => {}
            }
        }
        let mut held = format!(
            "{}: {} running, {} waiting, {} stuck",
            pipeline.unsettled, pipeline.running, pipeline.waiting, pipeline.stuck
        );
        if let Some(oldest) = pipeline.oldest_unsettled {
            held += &format!("; the oldest is {} old", self.since(oldest));
        }
        self.fact("unsettled", held);
        self.fact("so far", pipeline.counts.tally.to_string());
        for plugin in pipeline.plugins.iter().filter(|it| it.hook == "handler") {
            let (name, version) = (&plugin.name, &plugin.version);
            let memory = ByteSize(plugin.memory_bytes as u64);
            self.fact("handler", format!("{name} {version}, using {memory}"));
        }
        for it in pipeline.failures.iter().take(SHOWN) {
            let (times, ago) = (count_of(it.count as usize, "time"), self.since(it.at));
            let (kind, id, reason) = (&it.kind, &it.id, &it.reason);
            let text = format!("{kind}, {times}, last {ago} ago on {id}: {reason}");
            self.fact("failure", text);
        }
    }

    fn detail(&mut self, pipeline: &PipelineStatus, listing: &Listing) {
        let sorts = [
            ("stuck", &listing.stuck, pipeline.stuck),
            ("waiting", &listing.waiting, pipeline.waiting),
        ];
        for (label, messages, total) in sorts {
            for message in messages.iter().take(SHOWN) {
                self.fact(label, describe(message, self.now));
            }
            if total > SHOWN {
                self.fact(label, format!("and {} more", total - SHOWN));
            }
        }
        for change in pipeline.changes.iter().take(SHOWN) {
            let (ago, kind) = (
                self.since(change.at),
                name_of(change.kind).replace('_', " "),
            );
            let text = match change.detail.starts_with(&kind) {
                true => format!("{ago} ago: {}", change.detail),
                false => format!("{ago} ago: {kind}: {}", change.detail),
            };
            self.fact("change", text);
        }
    }

    fn fact(&mut self, label: &str, text: String) {
        self.lines.push(format!("  {label:<9} {text}"));
    }

    fn since(&self, time: Time) -> String {
        roughly(self.now.since(time))
    }
}

fn describe(message: &Held, now: Time) -> String {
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
