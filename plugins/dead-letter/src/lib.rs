//! Publishes failed messages as Spring Kafka and Pulsar's Java client do, and reads them back.

mod headers;
mod kafka;
mod pulsar;

use reprise_sdk::{
    Broker, Context, Failure, Invalid, Letter, Message, Needs, Outputs, Recover, Restore, Result,
};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
struct DeadLetter {
    topic: Option<String>,
    #[serde(skip)]
    context: Context,
}

impl DeadLetter {
    fn topic_for(&self, source: &str) -> String {
        let topic = self.topic.clone();
        topic.unwrap_or_else(|| self.default_topic(source))
    }

    fn default_topic(&self, source: &str) -> String {
        match self.context.broker {
            Broker::Kafka => format!("{source}.DLT"),
            Broker::Pulsar => format!("{source}-{}-DLQ", self.context.group),
        }
    }
}

impl Recover for DeadLetter {
    fn setup(&mut self, context: &Context) -> Result<Needs, Invalid> {
        if self
            .topic
            .as_ref()
            .is_some_and(|topic| topic.trim().is_empty())
        {
            return Err(Invalid::setting("topic", "expected a topic's name"));
        }
        self.context = context.clone();
        let mut topics: Vec<_> = context
            .topics
            .iter()
            .map(|source| self.topic_for(source))
            .collect();
        topics.dedup();
        let needs = Needs::summary(format!(
            "publishes a dead letter to {}",
            topics.join(" or ")
        ));
        Ok(Needs { topics, ..needs })
    }

    fn recover(&mut self, message: &Message, failure: &Failure, outputs: &mut Outputs) -> Result {
        let topic = self.topic_for(message.topic());
        let mut letter = outputs.publish().topic(&topic);
        let digest = &self.context.handler_digest;
        let added = match self.context.broker {
            Broker::Kafka => {
                letter = letter.partition(message.partition());
                kafka::write(message, failure, digest)
            }
            Broker::Pulsar => pulsar::write(message, failure, digest),
        };
        let is_replaced = |name| added.iter().any(|&(added, _)| added == name);
        letter
            .headers(message.headers().filter(|&(name, _)| !is_replaced(name)))
            .headers(
                added
                    .iter()
                    .filter(|(_, value)| value.is_some())
                    .map(|(name, value)| (*name, value.as_deref())),
            )
            .original_value();
        Ok(())
    }
}

impl Restore for DeadLetter {
    fn read(&mut self, stored: &Message) -> Option<Letter> {
        let Context { topics, group, .. } = &self.context;
        let mut sources = topics.iter().map(String::as_str);
        let named_for = sources.find(|source| self.default_topic(source) == stored.topic());
        let source = named_for.or((topics.len() == 1).then(|| topics[0].as_str()));
        if self.context.broker == Broker::Kafka {
            return kafka::read(stored, topics, source);
        }
        let mut letter = pulsar::read(stored, source)?;
        // Java leaves an earlier topic and subscription in place, so a default name counts more.
        // Two groups can share that name, though, and a letter that Reprise wrote is certain.
        if let Some(source) = named_for
            && stored.header(headers::PLUGIN).is_none()
        {
            letter.group = Some(group.clone());
            if !topics.contains(&letter.origin.topic) {
                letter.origin.topic = source.into();
            }
        }
        Some(letter)
    }
}

reprise_sdk::export!(restore = DeadLetter);

#[cfg(test)]
mod tests;
