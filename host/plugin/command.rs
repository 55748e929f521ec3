//! Runs a plain WASI command as a handler, afresh for each message.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use reprise_frames::{Content, Output, Reader, Reply};
use serde_json::{Map, Value};
use wasmtime::Store;
use wasmtime::component::InstancePre;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::{self, CommandPre};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};

use super::Plugin;
use super::instance::guarded;
use super::load::Unusable;
use super::sandbox::{Exceeded, LARGEST_RESULT, Sandbox};
use crate::message::{Failure, Frame, Headers, Origin, failure, kind};

/// `EX_DATAERR` of sysexits.h.
const PERMANENT_STATUS: i32 = 65;
/// For a component whose language exits through WASI 0.2's `exit`, which carries no number.
const PERMANENT_LINE: &str = "permanent:";
/// The preview 1 adapter reads the environment through a buffer of less than 64 KiB.
const LONGEST_VARIABLE: usize = 32 << 10;
const MOST_VARIABLES: usize = 1000;

pub(super) type Command = CommandPre<Sandbox>;

/// None for a component with hooks, which some toolchains give a `run` as well.
pub(super) fn find(linked: &InstancePre<Sandbox>) -> Option<Command> {
    let component = linked.component().component_type();
    let mut exports = component.exports(linked.engine());
    if exports.any(|(name, _)| name.starts_with("reprise:plugin/")) {
        return None;
    }
    Command::new(linked.clone()).ok()
}

impl Plugin {
    /// Returns packed answers, as any handler does.
    pub(super) async fn run_each(
        &self,
        command: &Command,
        frames: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>, Failure> {
        let (mut frames, mut answers) = (Reader::new(frames), Vec::new());
        let mut last_handled = true;
        while !frames.is_empty() {
            Exceeded::check_answers(&answers).map_err(|it| failure(kind::TRAP, it.to_string()))?;
            let frame = Frame::read(&mut frames).expect("the host wrote it");
            if frame.follows && !last_handled {
                Reply::Skipped.write(&mut answers);
                continue;
            }
            let result = self.run(command, &frame, timeout).await?;
            last_handled = result.is_ok();
            write_reply(result, &mut answers);
        }
        Ok(answers)
    }

    /// What it wrote to stdout, or how it failed. The outer error is a fault.
    async fn run(
        &self,
        command: &Command,
        frame: &Frame<'_>,
        timeout: Duration,
    ) -> Result<Result<Bytes, Failure>, Failure> {
        let environment = Environment::new(&self.setup.group, frame, &self.config.settings);
        if let Err(failure) = environment.check() {
            return Ok(Err(failure));
        }
        let most = LARGEST_RESULT.min(self.config.sandbox.memory);
        // One byte over, because a command may take no notice of a write that fails.
        let stdout = MemoryOutputPipe::new(most + 1);
        let mut store = self
            .store(|wasi| {
                let value = frame.value.unwrap_or_default().to_vec();
                wasi.stdin(MemoryInputPipe::new(value));
                wasi.stdout(stdout.clone()).arg(&self.name);
                for (name, value) in &environment.0 {
                    wasi.env(name, value);
                }
            })
            .map_err(|error| Unusable::Failed(format!("{error:#}")))?;
        let instance = guarded(&mut store, self.setup_time(), async |store| {
            command.instantiate_async(store).await
        })
        .await
        .map_err(|fault| Unusable::Failed(fault.reason))?;
        store.data_mut().gate.follow(frame.headers);
        let ended = guarded(&mut store, timeout, async |store| {
            let status = exit_status(&instance, store).await?;
            Ok((status, store.data().stderr.finish()))
        })
        .await;

        let output = stdout.contents();
        // Before any fault, because a command may panic at a write that fails.
        if output.len() > most {
            let reason = format!("it wrote more than {}", bytesize::ByteSize(most as u64));
            return Ok(Err(permanent(kind::OUTPUT, reason)));
        }
        Ok(match ended? {
            (0, _) => Ok(output),
            (status, last_words) => Err(explain(status, &last_words)),
        })
    }
}

async fn exit_status(
    instance: &bindings::Command,
    store: &mut Store<Sandbox>,
) -> wasmtime::Result<i32> {
    match instance.wasi_cli_run().call_run(store).await {
        Ok(result) => Ok(result.is_err().into()),
        Err(error) => error.downcast_ref().map(|&I32Exit(it)| it).ok_or(error),
    }
}

fn explain(status: i32, last_words: &[String]) -> Failure {
    let reason = match last_words {
        [] => format!("the command exited with status {status}"),
        lines => lines.join(" "),
    };
    let says_so = |line: &String| line.starts_with(PERMANENT_LINE);
    Failure {
        permanent: status == PERMANENT_STATUS || last_words.last().is_some_and(says_so),
        ..failure(&format!("exit-{status}"), reason)
    }
}

fn permanent(kind: &str, reason: String) -> Failure {
    Failure {
        permanent: true,
        ..failure(kind, reason)
    }
}

fn write_reply(result: Result<Bytes, Failure>, out: &mut Vec<u8>) {
    match result {
        Err(failure) => Reply::Failed(Box::new(failure)).write(out),
        Ok(value) if value.is_empty() => Reply::Handled { outputs: 0 }.write(out),
        Ok(value) => {
            Reply::Handled { outputs: 1 }.write(out);
            let output = Output {
                topic: None,
                partition: None,
                key: Content::Original,
                value: Content::Replaced(Some(&value)),
                headers: Headers::default(),
            };
            output.write(out);
        }
    }
}

/// All of a message but its value, and the plugin's settings.
#[derive(Default)]
struct Environment(BTreeMap<String, String>);

impl Environment {
    fn new(group: &str, frame: &Frame<'_>, settings: &Map<String, Value>) -> Self {
        let mut environment = Self::default();
        environment.set("ID", Some(Origin(frame).id(group)));
        environment.set("GROUP", Some(group));
        environment.set("TOPIC", Some(frame.topic));
        environment.set("PARTITION", Some(frame.partition.to_string()));
        environment.set("OFFSET", Some(frame.offset.to_string()));
        environment.set("MESSAGE_ID", frame.message_id);
        environment.set("TIMESTAMP", Some(frame.timestamp_ms.to_string()));
        environment.set("ATTEMPT", Some(frame.attempt.to_string()));
        environment.set("KEY", frame.key);
        environment.set("NULL_VALUE", frame.value.is_none().then_some("1"));
        for (name, value) in frame.headers.iter() {
            environment.set(&format!("HEADER_{name}"), value);
        }
        for (key, value) in settings {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            environment.set(&format!("SETTING_{key}"), Some(text));
        }
        environment
    }

    /// Null unsets it. Bytes that a variable cannot hold go under another name, in base64.
    fn set(&mut self, name: &str, value: Option<impl AsRef<[u8]>>) {
        let name = name
            .replace(|it: char| !it.is_ascii_alphanumeric(), "_")
            .to_ascii_uppercase();
        let (plain, encoded) = (format!("REPRISE_{name}"), format!("REPRISE_BASE64_{name}"));
        self.0.remove(&plain);
        self.0.remove(&encoded);
        if let Some(bytes) = value.as_ref().map(AsRef::as_ref) {
            match str::from_utf8(bytes) {
                Ok(text) if !text.contains('\0') => self.0.insert(plain, text.into()),
                _ => self.0.insert(encoded, BASE64_STANDARD.encode(bytes)),
            };
        }
    }

    fn check(&self) -> Result<(), Failure> {
        let mut variables = self.0.iter();
        let long = variables.find(|(name, value)| name.len() + value.len() > LONGEST_VARIABLE);
        let reason = match long {
            Some((name, _)) => format!("{name:.100} is over {} KiB", LONGEST_VARIABLE >> 10),
            None if self.0.len() > MOST_VARIABLES => format!("over {MOST_VARIABLES} variables"),
            None => return Ok(()),
        };
        let reason = format!("the message does not fit a command's environment: {reason}");
        Err(permanent("environment", reason))
    }
}
