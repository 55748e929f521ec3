//! The headers of a retry copy: a stored format, all of it text.

#[cfg(test)]
mod tests;

use std::str::FromStr;

use reprise_frames::Clock;

use super::ladder::{Rung, SHORT_WAIT};
use crate::broker::Protocol;
use crate::message::{Frame, Headers, Stage, Standing, Time};

const PREFIX: &str = "reprise-retry-";
const GROUP: &str = crate::message::COPY_GROUP;
/// The topic that it was written to. On any other, someone has copied it there by hand.
const DESTINATION: &str = "reprise-retry-destination";
const TOPIC: &str = "reprise-retry-topic";
const PARTITION: &str = "reprise-retry-partition";
const OFFSET: &str = "reprise-retry-offset";
const MESSAGE_ID: &str = "reprise-retry-message-id";
const TIMESTAMP: &str = "reprise-retry-timestamp";
const CLOCK: &str = "reprise-retry-clock";
const ATTEMPTS: &str = "reprise-retry-attempts";
const DUE: &str = "reprise-retry-due";
const FIRST_FAILURE: &str = "reprise-retry-first-failure";
/// The message came with Java's origin properties, as a dead letter does, and they are its own.
const KEPT_ORIGIN: &str = "reprise-retry-kept-origin";

/// What Pulsar's Java client writes and reads.
mod java {
    pub const TOPIC: &str = "REAL_TOPIC";
    pub const GROUP: &str = "REAL_SUBSCRIPTION";
    pub const MESSAGE_ID: &str = "ORIGIN_MESSAGE_ID";
    pub const ATTEMPTS: &str = "RECONSUMETIMES";
    pub const DELAY: &str = "DELAY_TIME";
    /// The last is a misspelling that older clients write as well.
    pub const ALL: [&str; 6] = [
        TOPIC,
        GROUP,
        MESSAGE_ID,
        ATTEMPTS,
        DELAY,
        "ORIGIN_MESSAGE_IDY_TIME",
    ];

    /// Those that belong to the copy, and not to the message.
    pub fn replaced(has_origin: bool) -> &'static [&'static str] {
        if has_origin { &[ATTEMPTS, DELAY] } else { &ALL }
    }
}

const CLOCKS: [(Clock, &str); 3] = [
    (Clock::Create, "create"),
    (Clock::LogAppend, "log-append"),
    (Clock::Unknown, "unknown"),
];

/// Reads and writes the copies of one group.
#[derive(Clone, Copy)]
pub struct Copies<'a> {
    pub protocol: Protocol,
    pub group: &'a str,
    pub sources: &'a [String],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reading {
    AsItIs,
    /// Another group's copy.
    NotOurs,
    /// The frame as plugins are to see it, and for a copy how it stands.
    Restored(Vec<u8>, Option<Box<Standing>>),
}

impl Copies<'_> {
    /// The packed headers of a copy of `frame`.
    pub fn headers(
        self,
        frame: &Frame<'_>,
        standing: &Standing,
        destination: &str,
        now: Time,
    ) -> Vec<u8> {
        let has_origin = frame.headers.last(java::TOPIC).is_some();
        let mut packed = self.without_ours(frame.headers, java::replaced(has_origin));
        let mut put = |name, value: &dyn std::fmt::Display| {
            Headers::push(&mut packed, name, Some(value.to_string().as_bytes()));
        };
        let topic = String::from_utf8_lossy(frame.topic);
        put(GROUP, &self.group);
        put(DESTINATION, &destination);
        put(TOPIC, &topic);
        put(PARTITION, &frame.partition);
        put(OFFSET, &frame.offset);
        frame.message_id.inspect(|id| put(MESSAGE_ID, id));
        put(TIMESTAMP, &frame.timestamp_ms);
        put(CLOCK, &CLOCKS[frame.clock as usize].1);
        put(ATTEMPTS, &standing.attempts);
        put(DUE, &standing.due.0);
        standing
            .first_failure
            .inspect(|time| put(FIRST_FAILURE, &time.0));
        if self.protocol == Protocol::Pulsar {
            if has_origin {
                put(KEPT_ORIGIN, &true);
            } else {
                put(java::TOPIC, &topic);
                put(java::GROUP, &self.group);
                frame.message_id.inspect(|id| put(java::MESSAGE_ID, id));
            }
            put(java::ATTEMPTS, &standing.attempts);
            put(java::DELAY, &standing.due.since(now).as_millis());
        }
        packed
    }

    /// `rung` is set if the frame's topic is one of the pipeline's retry topics.
    #[inline]
    pub fn read(self, frame: &Frame<'_>, rung: Option<&Rung>) -> Reading {
        if rung.is_none() && frame.headers.last(GROUP).is_none() {
            return Reading::AsItIs;
        }
        self.restore(frame, rung)
    }

    fn restore(self, frame: &Frame<'_>, rung: Option<&Rung>) -> Reading {
        let headers = frame.headers;
        let copy = match ours(frame, self.protocol) {
            Some(copy) if headers.last(DESTINATION) == Some(frame.topic) => Some(copy),
            // Java leaves an earlier subscription's name in place, so a default topic's name counts more.
            _ if self.protocol == Protocol::Pulsar => rung.and_then(|rung| {
                let copy = javas(frame)?;
                Some(Copy {
                    group: copy.group.filter(|_| rung.source.is_none()),
                    ..copy
                })
            }),
            _ => None,
        };
        let (mut origin, standing) = match copy {
            Some(Copy {
                group: Some(group), ..
            }) if group != self.group => return Reading::NotOurs,
            Some(copy) => (copy.origin, Some(hold(copy.standing, frame, rung))),
            None => (*frame, None),
        };
        // Plugins derive topic names from this one, so a header must not be able to choose it.
        let is_source = |topic: &[u8]| self.sources.iter().any(|source| source.as_bytes() == topic);
        let served = rung
            .and_then(|rung| rung.source.as_deref())
            .unwrap_or(&self.sources[0]);
        let candidates = [origin.topic, frame.topic];
        origin.topic = candidates
            .into_iter()
            .find(|topic| is_source(topic))
            .unwrap_or(served.as_bytes());

        let was_copy = standing.is_some() || headers.last(GROUP).is_some();
        let javas = java::replaced(headers.last(KEPT_ORIGIN).is_some());
        let headers = self.without_ours(headers, if was_copy { javas } else { &[] });
        let mut written = Vec::new();
        Frame {
            headers: Headers::new(&headers),
            ..origin
        }
        .write(&mut written);
        written.shrink_to_fit();
        Reading::Restored(written, standing)
    }

    fn without_ours(self, headers: Headers<'_>, javas: &[&str]) -> Vec<u8> {
        let javas = if self.protocol == Protocol::Pulsar {
            javas
        } else {
            &[]
        };
        let mut packed = Vec::new();
        for (name, value) in headers.iter() {
            if !(name.starts_with(PREFIX) || javas.contains(&name)) {
                Headers::push(&mut packed, name, value);
            }
        }
        packed
    }
}

struct Copy<'a> {
    group: Option<&'a str>,
    origin: Frame<'a>,
    standing: Standing,
}

fn ours<'a>(frame: &Frame<'a>, protocol: Protocol) -> Option<Copy<'a>> {
    let headers = frame.headers;
    let clock = text(headers, CLOCK)?;
    let origin = Frame {
        topic: headers.last(TOPIC)?,
        partition: number(headers, PARTITION)?,
        offset: number(headers, OFFSET)?,
        message_id: text(headers, MESSAGE_ID),
        timestamp_ms: number(headers, TIMESTAMP)?,
        clock: CLOCKS.iter().find(|(_, name)| *name == clock)?.0,
        ..*frame
    };
    let mut standing = Standing {
        attempts: number(headers, ATTEMPTS)?,
        due: Time(number(headers, DUE)?),
        first_failure: number(headers, FIRST_FAILURE).map(Time),
        ..Standing::default()
    };
    // A Java consumer that has had the subscription since then keeps our headers and updates its own.
    // On Kafka such headers are the message's own.
    if protocol == Protocol::Pulsar
        && let Some(javas) = javas(frame).filter(|it| it.standing.attempts > standing.attempts)
    {
        (standing.attempts, standing.due) = (javas.standing.attempts, javas.standing.due);
    }
    Some(Copy {
        group: Some(text(headers, GROUP)?),
        origin,
        standing,
    })
}

/// Java keeps no first publish time, so the copy's own stands in for it.
fn javas<'a>(frame: &Frame<'a>) -> Option<Copy<'a>> {
    let headers = frame.headers;
    let (written, attempts) = (Time(frame.timestamp_ms), number(headers, java::ATTEMPTS)?);
    let message_id = text(headers, java::MESSAGE_ID).or(frame.message_id);
    let partition = message_id.and_then(|id| id.split(':').nth(2)?.parse().ok());
    let origin = Frame {
        topic: headers.last(java::TOPIC).unwrap_or(frame.topic),
        partition: partition.unwrap_or(frame.partition),
        message_id,
        ..*frame
    };
    let standing = Standing {
        attempts,
        due: written.after(std::time::Duration::from_millis(
            number(headers, java::DELAY).unwrap_or(0),
        )),
        first_failure: Some(written),
        ..Standing::default()
    };
    Some(Copy {
        group: text(headers, java::GROUP),
        origin,
        standing,
    })
}

/// A copy that is not nearly due at the end of its rung's hold moves on then.
fn hold(mut standing: Standing, copy: &Frame<'_>, rung: Option<&Rung>) -> Box<Standing> {
    standing.on_copy = true;
    if let Some(rung) = rung {
        let released = Time(copy.timestamp_ms).after(rung.hold);
        if standing.due.since(released) >= SHORT_WAIT {
            (standing.stage, standing.due) = (
                Stage::Relay {
                    until: standing.due,
                },
                released,
            );
        }
    }
    Box::new(standing)
}

fn text<'a>(headers: Headers<'a>, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.last(name)?).ok()
}

fn number<T: FromStr>(headers: Headers<'_>, name: &str) -> Option<T> {
    text(headers, name)?.parse().ok()
}
