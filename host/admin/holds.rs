//! Says in plain words what holds a pipeline back.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::broker::Outlook;
use crate::message::Time;
use crate::pipeline::{Heard, Pages, Snapshot};
use crate::text::{count_of, roughly};

/// An output that has awaited its broker this long is stuck, even if nothing has failed yet.
const SLOW_PUBLISHING: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct Hold {
    pub reason: Reason,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Failed,
    Paused,
    BrokerUnreachable,
    PublishingStuck,
    BreakerOpen,
    Stuck,
    BufferFull,
    UnacknowledgedLimit,
    NoPartitions,
    RateLimit,
}

impl Reason {
    /// The gravest first.
    pub const ALL: [Self; 10] = [
        Self::Failed,
        Self::Paused,
        Self::BrokerUnreachable,
        Self::PublishingStuck,
        Self::BreakerOpen,
        Self::Stuck,
        Self::BufferFull,
        Self::UnacknowledgedLimit,
        Self::NoPartitions,
        Self::RateLimit,
    ];
}

pub fn find(snapshot: &Snapshot, pages: &Pages, heard: Option<&Heard>, now: Time) -> Vec<Hold> {
    let hold = |reason| {
        let text = explain(reason, snapshot, pages, heard, now)?;
        Some(Hold { reason, text })
    };
    Reason::ALL.into_iter().filter_map(hold).collect()
}

/// None unless the reason applies.
fn explain(
    reason: Reason,
    snapshot: &Snapshot,
    pages: &Pages,
    heard: Option<&Heard>,
    now: Time,
) -> Option<String> {
    let (config, gauges) = (&snapshot.plan.config, snapshot.gauges);
    let outlook = || Some(&heard?.as_ref().ok()?.outlook);
    Some(match reason {
        Reason::Failed => format!(
            "It stopped for an error, and `reprise reload` starts it again: {}",
            pages.error.as_ref()?
        ),
        Reason::Paused if pages.paused => {
            "It is paused, and calls no handler until `reprise resume`.".into()
        }
        Reason::BrokerUnreachable => format!(
            "Broker `{}` is unreachable, or cannot serve its topics: {}",
            config.broker,
            heard?.as_ref().err()?
        ),
        Reason::PublishingStuck => publishing(snapshot)?,
        Reason::BreakerOpen => {
            let last = pages.failures.first();
            format!(
                "The breaker is open: it lets few attempts through, the next in {}, until one \
                 succeeds or `reprise retry-now` closes it.{}",
                roughly(gauges.next_probe?.since(now)),
                last.map_or(String::new(), |it| {
                    format!(" The last failure was {}: {}", it.kind, it.reason)
                })
            )
        }
        Reason::Stuck => stuck(snapshot)?,
        Reason::BufferFull if gauges.is_full => format!(
            "The buffer is full: {} take {} of {}, so reading has stopped until some settle. \
             Raise `buffer`, or set retry_mode = \"topic\".",
            count_of(gauges.unsettled, "unsettled message"),
            ByteSize(gauges.held_bytes as u64),
            ByteSize(config.buffer as u64),
        ),
        Reason::UnacknowledgedLimit => format!(
            "Pulsar sends no more, because {} are unacknowledged. Set retry_mode = \"topic\", or \
             raise the broker's maxUnackedMessagesPerConsumer.",
            count_of(outlook()?.blocked_at? as usize, "message")
        ),
        Reason::NoPartitions if reads_nothing(outlook()?) => format!(
            "This host has no partitions: other members of group `{}` have them all, or it is \
             still joining.",
            config.group
        ),
        Reason::RateLimit if gauges.is_rate_bound && !pages.paused => format!(
            "Messages queue for the rate limit, of {} calls a second.",
            (config.rate? * 1e4).round() / 1e4
        ),
        Reason::Paused | Reason::BufferFull | Reason::NoPartitions | Reason::RateLimit => {
            return None;
        }
    })
}

fn publishing(snapshot: &Snapshot) -> Option<String> {
    let delay = snapshot.publishing.as_ref()?;
    let waited = delay.since.elapsed();
    let silence = (waited >= SLOW_PUBLISHING).then_some("the broker has not confirmed it");
    Some(format!(
        "Publishing to `{}` has been stuck for {}, and is tried until it succeeds: {}",
        delay.topic,
        roughly(waited),
        delay.reason.as_deref().or(silence)?
    ))
}

fn stuck(snapshot: &Snapshot) -> Option<String> {
    let oldest = snapshot.stuck_longest.as_ref()?;
    let why = (oldest.stuck.as_ref()).map(|it| format!(", on `{}`: {}", it.plugin, it.reason));
    Some(format!(
        "{} stuck, until recovering succeeds or `reprise skip` sets {} aside. The oldest is {}{}",
        match snapshot.stuck {
            1 => "1 message is".into(),
            count => format!("{count} messages are"),
        },
        if snapshot.stuck == 1 { "it" } else { "them" },
        oldest.id,
        why.unwrap_or_default()
    ))
}

fn reads_nothing(outlook: &Outlook) -> bool {
    outlook.topics.values().all(|it| it.partitions.is_empty())
}
