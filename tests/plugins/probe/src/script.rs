//! Runs a script. lib.rs describes the steps.

use std::time::Duration;

use reprise_sdk::{Failure, Message, Outputs, Result, Verdict, http, log, now_ms};
use wasip2::cli::stdout::get_stdout;

use crate::{Probe, faults, requests};

const SCRIPT_HEADERS: [&str; 4] = [
    "probe-filter",
    "probe-handler",
    "probe-retry",
    "probe-recover",
];

/// What a step decided, which ends its script.
pub enum Ending {
    Done,
    Verdict(Verdict),
    Delay(Duration),
}

pub struct Run<'a> {
    probe: &'a mut Probe,
    message: &'a Message<'a>,
    outputs: Option<&'a mut Outputs>,
    result: Option<Vec<u8>>,
    memory: Vec<Vec<u8>>,
}

impl<'a> Run<'a> {
    pub fn new(
        probe: &'a mut Probe,
        message: &'a Message,
        outputs: Option<&'a mut Outputs>,
    ) -> Self {
        Self {
            probe,
            message,
            outputs,
            result: None,
            memory: Vec::new(),
        }
    }

    pub fn script(mut self, script: &str) -> Result<Option<Ending>> {
        for step in script.split(';') {
            let words: Vec<_> = step.split_whitespace().collect();
            if let Some(ending) = self.step(&words)? {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    /// For the hooks that decide nothing.
    pub fn publishing(self, script: &str) -> Result {
        match self.script(script)? {
            Some(Ending::Done) | None => Ok(()),
            Some(_) => panic!("this hook gives no verdict or delay"),
        }
    }

    fn step(&mut self, words: &[&str]) -> Result<Option<Ending>> {
        let ending = match *words {
            [
                guard @ ("first" | "calls" | "before" | "version"),
                bound,
                ref step @ ..,
            ] => {
                return if self.holds(guard, bound) {
                    self.step(step)
                } else {
                    Ok(None)
                };
            }
            ["done"] => Ending::Done,
            ["pass"] => Ending::Verdict(Verdict::Pass),
            ["drop"] => Ending::Verdict(Verdict::Drop),
            ["defer", age] => {
                let due_ms = self.message.timestamp_ms() + number(age).cast_signed();
                return Ok((now_ms() < due_ms).then_some(Ending::Verdict(Verdict::Defer(due_ms))));
            }
            ["delay", time] => Ending::Delay(ms(time)),
            _ => {
                return match self.failure(words) {
                    Some(failure) => Err(failure),
                    None => self.act(words).map(|()| None),
                };
            }
        };
        Ok(Some(ending))
    }

    fn holds(&mut self, guard: &str, bound: &str) -> bool {
        match guard {
            "first" => u64::from(self.message.attempt()) <= number(bound),
            "before" => now_ms() < number(bound).cast_signed(),
            "version" => self.probe.version == bound,
            _ => {
                let calls = self.probe.calls.entry(self.message.id()).or_default();
                *calls += 1;
                *calls <= number(bound)
            }
        }
    }

    fn failure(&self, words: &[&str]) -> Option<Failure> {
        let retryable = |kind: &str| Failure::retryable(kind, "told to fail");
        Some(match *words {
            ["fail"] => retryable("probe"),
            ["fail", kind] => retryable(kind),
            ["fail", kind, ref reason @ ..] => Failure::retryable(kind, reason.join(" ")),
            ["permanent"] => Failure::permanent("probe", "told to fail"),
            ["permanent", kind] => Failure::permanent(kind, "told to fail"),
            ["alternate"] => retryable(["even", "odd"][self.message.attempt() as usize % 2]),
            ["retry-after", time] => retryable("probe").not_before(ms(time)),
            ["long-reason", size] => {
                Failure::permanent("probe", filler(size)).with_backtrace(filler(size))
            }
            _ => return None,
        })
    }

    fn act(&mut self, words: &[&str]) -> Result {
        match *words {
            [] => {}
            ["sleep", time] => std::thread::sleep(ms(time)),
            ["busy", time] => faults::busy(ms(time)),
            ["trap"] => faults::trap(),
            ["spin"] => faults::spin(),
            ["recurse"] => log::info(faults::recurse(0)),
            ["grow"] => self.memory.extend(faults::grow(u64::MAX)),
            ["grow", size] => self.memory.extend(faults::grow(number(size))),
            ["log", ref text @ ..] => log::info(text.join(" ")),
            ["print", ref text @ ..] => println!("{}", text.join(" ")),
            ["eprint", ref text @ ..] => eprintln!("{}", text.join(" ")),
            ["flood", lines] => self.act(&["flood", lines, "100"])?,
            ["flood", lines, size] => (0..number(lines)).for_each(|_| log::info(filler(size))),
            ["random", size] => drop(wasip2::random::random::get_random_bytes(number(size))),
            ["write", size] => drop(get_stdout().write(filler(size).as_bytes())),
            ["request", method, authority, path] => {
                requests::build(filler(method), &filler(authority), &filler(path))?;
            }
            ["body", size] => requests::write(filler(size).as_bytes()),
            ["leak", count] => (0..number(count)).for_each(|_| std::mem::forget(get_stdout())),
            ["publish"] => self.publish(None),
            ["publish", topic] => self.publish(Some(topic)),
            _ => self.result = Some(self.fetch(words)?),
        }
        Ok(())
    }

    fn fetch(&self, words: &[&str]) -> Result<Vec<u8>> {
        let value = self.message.value().unwrap_or_default();
        match *words {
            ["get", url] => Ok(http::get(url).send()?.body),
            ["post", url] => Ok(http::post(url).body(value).send()?.body),
            ["file", path] => {
                std::fs::read(path).map_err(|error| Failure::retryable("file", error))
            }
            ["env", name] => std::env::var(name)
                .map(Into::into)
                .map_err(|error| Failure::retryable("env", error)),
            ["huge", size] => Ok(filler(size).into()),
            _ => panic!("unknown step {words:?}"),
        }
    }

    fn publish(&mut self, topic: Option<&str>) {
        let message = self.message;
        let outputs = self.outputs.as_mut().expect("this hook cannot publish");
        let mut copy = outputs
            .publish()
            .headers(
                message
                    .headers()
                    .filter(|(name, _)| !SCRIPT_HEADERS.contains(name)),
            )
            .header("probe-id", message.id())
            .header("probe-attempt", message.attempt().to_string())
            .header("probe-time", now_ms().to_string())
            .header("probe-version", &self.probe.version);
        if let Some(topic) = topic {
            copy = copy.topic(topic);
        }
        match &self.result {
            Some(result) => copy.value(result),
            None => copy.original_value(),
        }
    }
}

fn number(word: &str) -> u64 {
    word.parse()
        .unwrap_or_else(|_| panic!("{word:?} is not a number"))
}

fn ms(word: &str) -> Duration {
    Duration::from_millis(number(word))
}

fn filler(size: &str) -> String {
    "x".repeat(number(size) as usize)
}
