//! A pipeline's dead letters: reading them back, replaying them, and marking them as dealt with.
//!
//! `scan` has the recover step restore each letter, and looks it up in the `progress`. To change
//! that takes a `claim`. A `replay` is an ordinary pipeline whose `source` yields letters.

mod claim;
mod edits;
mod filter;
mod letter;
mod listing;
mod progress;
mod replay;
mod resolve;
mod scan;
mod selection;
mod source;
mod tail;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use claim::Busy;
pub use edits::Edits;
pub use filter::Filter;
pub use letter::{Letter, State};
pub use listing::{Group, Listing};
pub use replay::{Replay, Summary};
pub use scan::Scan;

use crate::broker::{Broker, Protocol, topic_safe};
use crate::pipeline::{Brokers, Plan};
use crate::plugin::Plugin;

#[derive(Clone)]
pub struct Letters {
    plan: Arc<Plan>,
    brokers: Brokers,
}

/// A topic that a recover step writes letters to.
#[derive(Clone)]
pub struct LetterTopic {
    pub name: String,
    /// The topic that says which of them this group has dealt with. Its name is a stored format.
    pub progress: String,
    step: Arc<Plugin>,
}

/// Those whose letters can be read back, by name.
pub fn topics(plan: &Plan) -> Vec<LetterTopic> {
    let (group, mut topics) = (&plan.config.group, Vec::new());
    if let Some(step) = plan.letter_step().map(|index| &plan.recover[index]) {
        for topic in &step.needed_topics {
            let name = plan.protocol.topic_name(topic);
            let progress = match plan.protocol {
                Protocol::Kafka => format!("{name}.{}.replays", topic_safe(group)),
                Protocol::Pulsar => format!("{name}-{}-REPLAYS", topic_safe(group)),
            };
            topics.push(LetterTopic {
                name,
                progress,
                step: step.clone(),
            });
        }
    }
    topics.sort_by(|a, b| a.name.cmp(&b.name));
    topics.dedup_by(|a, b| a.name == b.name);
    topics
}

impl Letters {
    pub fn of(plan: Arc<Plan>, brokers: &Brokers) -> Result<Self> {
        ensure!(
            !topics(&plan).is_empty(),
            "pipeline `{}` keeps no dead letters that can be read back: its `recover` has neither \
             `dead-letter` nor a plugin that exports `restore`",
            plan.config.name
        );
        let brokers = brokers.clone();
        Ok(Self { plan, brokers })
    }

    fn broker(&self) -> &Arc<dyn Broker> {
        &self.brokers[&self.plan.config.broker]
    }

    async fn has_topic(&self, topic: &str) -> Result<bool> {
        let facts = self.broker().describe(topic).await;
        let facts = facts.with_context(|| format!("asking about topic `{topic}`"))?;
        Ok(facts.is_some())
    }

    /// A pipeline that has never run has none.
    async fn existing_topics(&self) -> Result<Vec<LetterTopic>> {
        let mut existing = Vec::new();
        for topic in topics(&self.plan) {
            if self.has_topic(&topic.name).await? {
                existing.push(topic);
            }
        }
        Ok(existing)
    }
}
