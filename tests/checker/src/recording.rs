//! Reads what `./dev chaos` saw of one pipeline, and puts it in order of time.
//!
//! Each line is one of these. Times are epoch microseconds, from one clock. A LOG is a partition,
//! and a POSITION rises along it. A `call` comes after the `rules`, every `message` and every `lost`.
//!
//! ```text
//! rules in-line|out-of-line|on-copy travel|stay RETRIES DELAY_MS
//! message LOG POSITION ID KEY
//! copy LOG POSITION ID TIME ATTEMPTS HOLD_SECONDS
//! commit LOG POSITION TIME          all before POSITION is acknowledged
//! output ID TIME
//! letter ID TIME
//! handover HOST TIME
//! crash HOST TIME
//! lost HOST FROM TO                 it lost an assignment in that time, and knew it by the end
//! call HOST BEGAN ENDED ATTEMPT...  each is ID, or ID:NUMBER:ok|permanent|LEAST_DELAY_MS
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;
use std::str::{FromStr, Split};

use crate::{Chains, Event, Host, Id, Rules, Sink, Waiting};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Micros = i64;

#[derive(Default)]
pub struct Recording {
    pub chains: Chains,
    pub rules: Rules,
    pub history: Vec<Event>,
}

#[derive(Default)]
struct Reader {
    recording: Recording,
    retries: u32,
    delay_ms: i64,
    events: Vec<(Micros, Event)>,
    /// The messages and copies of each log, by position.
    logs: BTreeMap<u64, BTreeMap<u64, Id>>,
    commits: Vec<(Micros, u64, u64)>,
    losses: Vec<(Host, Range<Micros>)>,
}

pub fn read(text: &str) -> Result<Recording> {
    let mut reader = Reader::default();
    for (line, number) in text.lines().zip(1..) {
        let read = reader.line(Fields(line.split(' ')));
        read.map_err(|error| format!("line {number}: {error}"))?;
    }
    Ok(reader.finish())
}

impl Reader {
    fn line(&mut self, mut fields: Fields) -> Result<()> {
        match fields.word()? {
            "rules" => self.rules(fields)?,
            "message" => {
                let id = self.record(&mut fields)?;
                if self
                    .recording
                    .chains
                    .insert(id, fields.next().ok())
                    .is_some()
                {
                    return Err(format!("message {id} was sent twice").into());
                }
            }
            "copy" => {
                let (id, time) = (self.record(&mut fields)?, fields.next()?);
                let (attempts, hold) = (fields.next()?, fields.next()?);
                self.note(time, Event::Copied { id, attempts, hold });
            }
            "commit" => {
                let (log, position) = (fields.next()?, fields.next()?);
                self.commits.push((fields.next()?, log, position));
            }
            "output" => self.result(Sink::Output, fields)?,
            "letter" => self.result(Sink::DeadLetters, fields)?,
            "handover" => {
                let host = fields.next()?;
                self.note(fields.next()?, Event::HandedOver { host });
            }
            "crash" => {
                let host = fields.next()?;
                self.note(fields.next()?, Event::Crashed { host });
            }
            "lost" => {
                let (host, time) = (fields.next()?, fields.next()?..fields.next()?);
                self.note(time.start, Event::Crashed { host });
                self.note(time.end, Event::Crashed { host });
                self.losses.push((host, time));
            }
            "call" => self.call(fields)?,
            other => return Err(format!("`{other}` is not a kind of line").into()),
        }
        Ok(())
    }

    fn rules(&mut self, mut fields: Fields) -> Result<()> {
        self.recording.rules = Rules {
            waiting: match fields.word()? {
                "in-line" => Waiting::InLine,
                "out-of-line" => Waiting::OutOfLine,
                "on-copy" => Waiting::OnCopy,
                other => return Err(format!("`{other}` is not a way to wait").into()),
            },
            counts_stay_on_host: fields.word()? == "stay",
        };
        (self.retries, self.delay_ms) = (fields.next()?, fields.next()?);
        Ok(())
    }

    fn record(&mut self, fields: &mut Fields) -> Result<Id> {
        let (log, position, id) = (fields.next()?, fields.next()?, fields.next()?);
        self.logs.entry(log).or_default().insert(position, id);
        Ok(id)
    }

    fn result(&mut self, sink: Sink, mut fields: Fields) -> Result<()> {
        let id = fields.next()?;
        self.note(fields.next()?, Event::Stored { id, sink });
        Ok(())
    }

    /// Each message takes the whole call's time, unless it follows one of its own key.
    fn call(&mut self, mut fields: Fields) -> Result<()> {
        let (host, began, ended): (_, Micros, _) = (fields.next()?, fields.next()?, fields.next()?);
        let is_lost = |(loser, time): &(Host, Range<Micros>)| {
            *loser == host && began < time.end && ended >= time.start
        };
        let (is_stray, mut last_chain) = (self.losses.iter().any(is_lost), None);
        for entry in fields.0 {
            let mut entry = Fields(entry.split(':'));
            let (id, attempt) = (entry.next()?, entry.next().unwrap_or(1));
            let outcome = self.outcome(id, attempt, entry.word().unwrap_or("ok"), ended)?;
            if is_stray {
                let finished = match outcome {
                    Event::Finished { sink, .. } => Some(sink),
                    _ => None,
                };
                self.note(began, Event::Strayed { id, finished });
                continue;
            }
            let chain = self.recording.chains.get(&id).copied().flatten();
            let follows = std::mem::replace(&mut last_chain, chain) == chain && chain.is_some();
            let at = if follows { ended } else { began };
            let started = Event::Started {
                id,
                attempt,
                at,
                host,
            };
            self.note(at, started);
            self.note(ended, outcome);
        }
        Ok(())
    }

    /// What the retry settings make of a handler's answer.
    fn outcome(&self, id: Id, attempt: u32, answer: &str, now: Micros) -> Result<Event> {
        let sink = match answer {
            "ok" => Sink::Output,
            "permanent" => Sink::DeadLetters,
            _ if attempt > self.retries => Sink::DeadLetters,
            least => {
                let due = now + 1000 * self.delay_ms.max(least.parse()?);
                return Ok(Event::Failed { id, due });
            }
        };
        Ok(Event::Finished { id, sink })
    }

    fn note(&mut self, time: Micros, event: Event) {
        self.events.push((time, event));
    }

    fn finish(mut self) -> Recording {
        self.commits.sort_unstable();
        for &(time, log, position) in &self.commits {
            let log = self.logs.entry(log).or_default();
            while let Some(first) = log.first_entry().filter(|it| *it.key() < position) {
                let id = first.remove();
                self.events.push((time, Event::Acknowledged { id }));
            }
        }
        self.events.sort_by_key(|(time, _)| *time);
        // Metadata is not recorded, so a crash may forget whatever is not acknowledged.
        let no_metadata = Event::Committed {
            settled: Vec::new(),
            cut: Some(0),
        };
        let events = self.events.into_iter().map(|(_, event)| event);
        Recording {
            history: std::iter::once(no_metadata).chain(events).collect(),
            ..self.recording
        }
    }
}

struct Fields<'a>(Split<'a, char>);

impl<'a> Fields<'a> {
    fn word(&mut self) -> std::result::Result<&'a str, &'static str> {
        self.0.next().ok_or("a field is missing")
    }

    fn next<T: FromStr>(&mut self) -> std::result::Result<T, &'static str> {
        self.word()?.parse().map_err(|_| "a field is not a number")
    }
}
