//! Joins a plan to its brokers: checks its topics, creates its own, and opens their outboxes.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::{join_all, try_join_all};

use super::outbox::Outbox;
use super::{Ladder, Plan, Role};
use crate::broker::{Broker, NewTopic, Purpose, Subscription, Topic};
use crate::config::{Destination, Order, Start};

/// Room in a dead letter or a retry copy for the headers that it gains.
const HEADROOM: usize = 64 << 10;

/// By their names in the file.
pub type Brokers = HashMap<String, Arc<dyn Broker>>;

pub(super) struct Wiring {
    pub broker: Arc<dyn Broker>,
    /// The rungs that exist.
    pub ladder: Ladder,
    pub output: Option<Outbox>,
    /// By topic, on the pipeline's own broker.
    pub outboxes: HashMap<String, Outbox>,
}

/// A pipeline's topics as they are now. Those without facts are Reprise's own, and still to be made.
pub struct Survey {
    pub sources: Vec<(String, Topic)>,
    pub writes: Vec<(Destination, Role, Option<Topic>)>,
    /// The retry topics that it writes to, and any others that exist.
    pub rungs: Vec<(String, Option<Topic>)>,
}

/// Refuses a topic that is missing or unfit. It changes nothing.
pub async fn survey(plan: &Plan, brokers: &Brokers) -> Result<Survey> {
    let config = &plan.config;
    let refuse = |key, why: String| config.place.error(Some(key), why);
    let describe = async |to: &Destination| {
        let facts = brokers[&to.broker].describe(&to.topic).await;
        facts.with_context(|| format!("asking broker `{}` about topic `{}`", to.broker, to.topic))
    };
    let missing = |key, to: &Destination| {
        refuse(
            key,
            format!("broker `{}` has no topic `{}`", to.broker, to.topic),
        )
    };
    let uncompacted = |key, topic: &str, facts: Option<Topic>| match facts {
        Some(Topic {
            compacted: true, ..
        }) => Err(refuse(
            key,
            format!(
                "topic `{topic}` is compacted, so it would refuse messages without a key and keep only the last of each key; set its `cleanup.policy` to `delete`"
            ),
        )),
        facts => Ok(facts),
    };

    let sources = try_join_all(plan.sources.iter().map(async |topic| {
        let source = plan.destination(topic);
        let facts = describe(&source)
            .await?
            .ok_or_else(|| missing("topics", &source))?;
        anyhow::Ok((topic.clone(), facts))
    }));
    let writes = try_join_all(plan.writes().into_iter().map(async |(to, role)| {
        let facts = match (role, describe(&to).await?) {
            (Role::Output, None) => return Err(missing("output", &to)),
            (Role::Output, facts) => facts,
            (Role::DeadLetters, facts) => uncompacted("recover", &to.topic, facts)?,
        };
        Ok((to, role, facts))
    }));
    let rungs = join_all(plan.ladder.rungs.iter().map(async |rung| {
        let facts = describe(&plan.destination(&rung.topic)).await;
        let facts = if Ladder::is_written(config, rung) {
            Some(facts.and_then(|facts| uncompacted("retry_mode", &rung.topic, facts)))
        } else {
            // Where topics are granted by name, asking after one that is not in use is refused.
            facts.ok().flatten().map(|facts| Ok(Some(facts)))
        };
        Some(facts?.map(|facts| (rung.topic.clone(), facts)))
    }));
    let (sources, writes, rungs) = futures::join!(sources, writes, rungs);
    Ok(Survey {
        sources: sources?,
        writes: writes?,
        rungs: rungs.into_iter().flatten().collect::<Result<_>>()?,
    })
}

impl Wiring {
    pub async fn new(plan: &Plan, brokers: &Brokers, earlier: Option<&Self>) -> Result<Self> {
        let Survey {
            sources,
            writes,
            rungs,
        } = survey(plan, brokers).await?;
        let broker = brokers[&plan.config.broker].clone();
        let provide = async |topic: &str, purpose| {
            let wanted = new_topic(plan, &sources, topic, purpose);
            let made = async {
                broker.provide(topic, &wanted).await?;
                broker.describe(topic).await?.context("it is still missing")
            };
            made.await.map_err(|error| {
                let why = format!("topic `{topic}` is missing and cannot be created: {error:#}");
                plan.config.place.error(None, why)
            })
        };
        let open = |to: &Destination, facts| {
            let (broker, by_key) = (&brokers[&to.broker], plan.config.order != Order::Partition);
            let mut known = earlier
                .iter()
                .flat_map(|it| it.outboxes.values().chain(&it.output));
            let known = known
                .find(|outbox| outbox.serves(broker, &to.topic, by_key))
                .cloned();
            known.unwrap_or_else(|| Outbox::new(broker.clone(), to.topic.clone(), facts, by_key))
        };

        let (mut output, mut outboxes) = (None, HashMap::new());
        for (to, role, facts) in writes {
            let facts = match (role, facts) {
                (Role::Output, Some(facts)) => facts,
                _ => provide(&to.topic, Purpose::DeadLetters).await?,
            };
            let outbox = open(&to, facts);
            if plan.output.as_ref() == Some(&to) {
                outbox.warm_up();
                output = Some(outbox.clone());
            }
            if to.broker == plan.config.broker {
                outboxes.insert(to.topic, outbox);
            }
        }

        let mut ladder = Ladder::default();
        let rungs = rungs.into_iter().map(async |(topic, facts)| match facts {
            Some(facts) => anyhow::Ok((facts, topic)),
            None => Ok((provide(&topic, Purpose::Retries).await?, topic)),
        });
        for (facts, topic) in try_join_all(rungs).await? {
            let mut rung = plan
                .ladder
                .find(&topic)
                .expect("it was surveyed from there")
                .clone();
            // A copy moves on well before the broker would delete it.
            rung.hold = facts
                .retention
                .map_or(rung.hold, |kept| rung.hold.min(kept / 2));
            if Ladder::is_written(&plan.config, &rung) {
                outboxes.insert(topic.clone(), open(&plan.destination(&topic), facts));
            }
            ladder.rungs.push(rung);
        }
        Ok(Self {
            broker,
            ladder,
            output,
            outboxes,
        })
    }

    pub fn subscription(&self, plan: &Plan) -> Subscription {
        let sources = plan
            .sources
            .iter()
            .map(|topic| (topic.clone(), plan.config.start));
        let rungs = self
            .ladder
            .rungs
            .iter()
            .filter(|rung| !plan.sources.contains(&rung.topic));
        Subscription {
            group: plan.config.group.clone(),
            topics: sources
                .chain(rungs.map(|rung| (rung.topic.clone(), Start::Earliest)))
                .collect(),
            order: plan.config.order,
        }
    }
}

/// Takes after the source that it is named for, or else the widest.
fn new_topic(plan: &Plan, sources: &[(String, Topic)], topic: &str, purpose: Purpose) -> NewTopic {
    let likeness = |(source, facts): &&(String, Topic)| {
        (
            topic.starts_with(source).then_some(source.len()),
            facts.partitions,
        )
    };
    let (like, model) = sources
        .iter()
        .max_by_key(likeness)
        .expect("a pipeline has a source");
    let largest = sources
        .iter()
        .map(|(_, facts)| facts.max_record)
        .max()
        .unwrap_or(0);
    NewTopic {
        like: like.clone(),
        partitions: model.partitions,
        max_record: largest + HEADROOM,
        group: plan.config.group.clone(),
        purpose,
    }
}
