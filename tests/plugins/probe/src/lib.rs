//! A plugin with all four hooks that does what each message tells it to, for black-box tests.
//!
//! # Settings
//!
//! | Setting | Meaning |
//! |---|---|
//! | `filter`, `handler`, `retry`, `recover` | That hook's script for messages that bring none |
//! | `version` | A string, echoed in the log line, and in each output's `probe-version` header |
//! | `quiet` | `true` leaves out the log line |
//! | `needs_topics`, `needs_http` | Declared as its needs |
//! | `setup` | `"refuse"`, `"trap"` or `"spin"`: what it does at load |
//!
//! `version` defaults to the eight bytes after `probe-build:` in the file, which a test may overwrite.
//!
//! # The log line
//!
//! Each call begins with one line at level info. `key` has its bytes outside `A-Za-z0-9-_.`
//! percent-encoded, and is `~` if null. `time` is in epoch milliseconds. Retry and recover add
//! `kind=`, and retry then adds `elapsed=` in milliseconds.
//!
//! ```text
//! probe hook=handler id=g:orders:0:7:1700000000000 key=a attempt=1 time=1700000000123 version=1
//! ```
//!
//! # Scripts
//!
//! The header `probe-filter`, `probe-handler`, `probe-retry` or `probe-recover` holds that hook's
//! script: steps between semicolons, such as `sleep 50; first 2 fail; publish audit`. They run in
//! order until one fails or decides. A script that runs out ends thus: a filter passes, a retry
//! gives up, a recover step succeeds, and a handler succeeds, with a copy to the pipeline's
//! `output` if it has one. A mistake in a script is a trap that names it.
//!
//! | Step, in any hook | Does |
//! |---|---|
//! | `first N STEP` | The step, while `attempt` is at most N |
//! | `calls N STEP` | The step, the first N times that this instance reaches it for the message |
//! | `before EPOCH_MS STEP` | The step, until that time |
//! | `version V STEP` | The step, if the `version` setting is V |
//! | `fail [KIND [REASON…]]` | Fails, retryably. A filter rejects; a retry gives up |
//! | `permanent [KIND]` | Fails permanently |
//! | `alternate` | Fails with kind `odd` or `even`, after the attempt |
//! | `retry-after MS` | Fails, asking for that least delay |
//! | `long-reason BYTES` | Fails permanently with a reason and a backtrace of that size |
//! | `sleep MS`, `busy MS` | Takes that long, asleep or computing |
//! | `trap`, `spin`, `recurse` | Panics; never ends; overflows its stack |
//! | `grow [MIB]` | Fills that much memory until the call ends; without a size, never stops |
//! | `log TEXT…`, `print TEXT…`, `eprint TEXT…` | Writes to the log, stdout or stderr |
//! | `flood LINES [BYTES]` | Logs that many lines, of 100 bytes by default |
//! | `get URL`, `post URL` | Calls it, posting the value. Fails unless 2xx; the body is the result |
//! | `file PATH`, `env NAME` | Reads it as the result, or fails with kind `file` or `env` |
//! | `huge BYTES` | Makes the result that many bytes |
//! | `random BYTES`, `write BYTES` | Draws that many at once; writes them to stdout at once |
//! | `request METHOD AUTHORITY PATH` | Builds a request with parts of those lengths, or fails |
//! | `body BYTES` | Writes that many at once to a request that is never sent |
//! | `leak HANDLES` | Opens that many streams, and never closes them |
//! | `done` | Ends the script, and leaves out the handler's copy |
//!
//! | Step | In | Does |
//! |---|---|---|
//! | `publish [TOPIC]` | handler, recover | Publishes a copy there, or to `output` |
//! | `pass`, `drop` | filter | Decides so |
//! | `defer MS` | filter | Defers until the message is that old, and after that goes on |
//! | `delay MS` | retry | Asks for another attempt then: `first 3 delay 100` is three retries |
//!
//! A copy has the message's key, its value (or else the last result) and its headers apart from
//! the scripts. It gains `probe-id`, `probe-attempt`, `probe-time` and `probe-version`.

mod faults;
mod requests;
mod script;

use std::collections::HashMap;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use reprise_sdk::{
    Context, Failure, Filter, Handler, Invalid, Message, Needs, Outputs, Recover, Result, Retry,
    Verdict, log, now_ms,
};
use script::{Ending, Run};
use serde::Deserialize;

const KEY_ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

static BUILD: [u8; 20] = *b"probe-build:        ";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Probe {
    filter: String,
    handler: String,
    retry: String,
    recover: String,
    version: String,
    quiet: bool,
    needs_topics: Vec<String>,
    needs_http: Vec<String>,
    setup: Option<Setup>,
    #[serde(skip)]
    has_output: bool,
    /// For `calls`, by message id.
    #[serde(skip)]
    calls: HashMap<String, u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Setup {
    Refuse,
    Trap,
    Spin,
}

impl Probe {
    fn start(&mut self, context: &Context) -> Result<Needs, Invalid> {
        match self.setup {
            Some(Setup::Refuse) => return Err(Invalid::setting("setup", "told to refuse")),
            Some(Setup::Trap) => faults::trap(),
            Some(Setup::Spin) => faults::spin(),
            None => {}
        }
        if self.version.is_empty() {
            let build = &std::hint::black_box(&BUILD)[12..];
            self.version = String::from_utf8_lossy(build).trim().into();
        }
        self.has_output = context.has_output;
        Ok(Needs {
            topics: self.needs_topics.clone(),
            http: self.needs_http.clone(),
            summary: "follows each message's script".into(),
        })
    }

    /// Logs the call, and returns its script.
    fn begin(&self, hook: &str, default: &str, message: &Message, details: &str) -> String {
        if !self.quiet {
            let key = message
                .key()
                .map(|key| percent_encode(key, KEY_ENCODED).to_string());
            log::info(format_args!(
                "probe hook={hook} id={} key={} attempt={} time={} version={}{details}",
                message.id(),
                key.as_deref().unwrap_or("~"),
                message.attempt(),
                now_ms(),
                self.version,
            ));
        }
        let script = message.header(&format!("probe-{hook}"));
        String::from_utf8_lossy(script.unwrap_or(default.as_bytes())).into()
    }
}

impl Filter for Probe {
    fn setup(&mut self, context: &Context) -> Result<Needs, Invalid> {
        self.start(context)
    }

    fn check(&mut self, message: &Message) -> Result<Verdict> {
        let script = self.begin("filter", &self.filter, message, "");
        match Run::new(self, message, None).script(&script)? {
            Some(Ending::Verdict(verdict)) => Ok(verdict),
            Some(Ending::Done) | None => Ok(Verdict::Pass),
            Some(Ending::Delay(_)) => panic!("a filter cannot `delay`"),
        }
    }
}

impl Handler for Probe {
    fn setup(&mut self, context: &Context) -> Result<Needs, Invalid> {
        self.start(context)
    }

    fn handle(&mut self, message: &Message, outputs: &mut Outputs) -> Result {
        let mut script = self.begin("handler", &self.handler, message, "");
        if self.has_output {
            script += "; publish";
        }
        Run::new(self, message, Some(outputs)).publishing(&script)
    }
}

impl Retry for Probe {
    fn setup(&mut self, context: &Context) -> Result<Needs, Invalid> {
        self.start(context)
    }

    fn delay(
        &mut self,
        message: &Message,
        failure: &Failure,
        elapsed: Duration,
    ) -> Option<Duration> {
        let details = format!(" kind={} elapsed={}", failure.kind(), elapsed.as_millis());
        let script = self.begin("retry", &self.retry, message, &details);
        match Run::new(self, message, None).script(&script).ok()?? {
            Ending::Delay(delay) => Some(delay),
            Ending::Done => None,
            Ending::Verdict(_) => panic!("only a filter gives a verdict"),
        }
    }
}

impl Recover for Probe {
    fn setup(&mut self, context: &Context) -> Result<Needs, Invalid> {
        self.start(context)
    }

    fn recover(&mut self, message: &Message, failure: &Failure, outputs: &mut Outputs) -> Result {
        let details = format!(" kind={}", failure.kind());
        let script = self.begin("recover", &self.recover, message, &details);
        Run::new(self, message, Some(outputs)).publishing(&script)
    }
}

reprise_sdk::export!(
    filter = Probe,
    handler = Probe,
    retry = Probe,
    recover = Probe
);
