//! A handler that copies each message to `output`, and logs every attempt. It is written without
//! the SDK so that it can log a line for a whole batch: `call GROUP BEGAN ENDED ATTEMPT...`, as in
//! the checker's recordings. A long call takes several lines.
//!
//! A value is an id, and then perhaps `permanent`, `slow MS`, `fail TIMES LEAST_DELAY_MS` or
//! `outage EPOCH_US`. Once an instance has seen the last, every attempt fails until that time.

#![cfg(target_family = "wasm")]

use std::cell::RefCell;
use std::collections::VecDeque;
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reprise::plugin::logging::{Level, log};
use reprise_frames::{Content, Failure, Frame, Headers, Output, Reader, Reply};

wit_bindgen::generate!({
    path: "../../../plugin-sdk/wit",
    inline: "package reprise:witness; world witness {
        import reprise:plugin/logging@0.1.0;
        export reprise:plugin/packed-handler@0.1.0;
    }",
    generate_all,
});

/// Four instances then stay within the host's 1,000 lines a second, of 16 KiB each.
const LINES_PER_PERIOD: usize = 20;
const PERIOD: Duration = Duration::from_millis(100);
const ATTEMPTS_PER_LINE: usize = 600;

#[derive(Default)]
struct Witness {
    lines: VecDeque<Duration>,
    outage_ends: Duration,
}

enum Answer {
    Ok,
    Permanent,
    Retry { least_ms: u64 },
}

thread_local!(static WITNESS: RefCell<Witness> = RefCell::default());

impl exports::reprise::plugin::packed_handler::Guest for Witness {
    fn handle(group: String, frames: Vec<u8>) -> Vec<u8> {
        WITNESS.with_borrow_mut(|witness| witness.call(&group, &frames))
    }
}

impl Witness {
    fn call(&mut self, group: &str, frames: &[u8]) -> Vec<u8> {
        let began = now();
        let (mut frames, mut replies) = (Reader::new(frames), Vec::new());
        let (mut attempts, mut handled) = (Vec::new(), true);
        while let Ok(frame) = Frame::read(&mut frames) {
            if frame.follows && !handled {
                Reply::Skipped.write(&mut replies);
                continue;
            }
            let value = str::from_utf8(frame.value.expect("a value")).expect("text");
            let (id, script) = value.split_once(' ').unwrap_or((value, ""));
            let answer = self.follow(script, frame.attempt, began);
            handled = matches!(answer, Answer::Ok);
            answer.reply(id, &mut replies);
            attempts.push(answer.entry(id, frame.attempt));
        }
        self.wait_for_leave(attempts.len().div_ceil(ATTEMPTS_PER_LINE));
        let (began, ended) = (began.as_micros(), now().as_micros());
        for attempts in attempts.chunks(ATTEMPTS_PER_LINE) {
            log(
                Level::Info,
                &format!("call {group} {began} {ended} {}", attempts.join(" ")),
            );
        }
        replies
    }

    fn follow(&mut self, script: &str, attempt: u32, now: Duration) -> Answer {
        let number = |text: &str| text.parse::<u64>().expect("a number");
        match script.split_whitespace().collect::<Vec<_>>()[..] {
            ["permanent"] => return Answer::Permanent,
            ["fail", times, least_ms] if u64::from(attempt) <= number(times) => {
                let least_ms = number(least_ms);
                return Answer::Retry { least_ms };
            }
            ["slow", ms] => sleep(Duration::from_millis(number(ms))),
            ["outage", ends] => {
                self.outage_ends = self.outage_ends.max(Duration::from_micros(number(ends)));
            }
            _ => {}
        }
        match now < self.outage_ends {
            true => Answer::Retry { least_ms: 1000 },
            false => Answer::Ok,
        }
    }

    /// The host leaves out lines that come too fast, which would leave holes in the history.
    fn wait_for_leave(&mut self, lines: usize) {
        while self.lines.len() + lines > LINES_PER_PERIOD {
            let oldest = self.lines.pop_front().expect("a call has only a few lines");
            if let Some(rest) = (oldest + PERIOD).checked_sub(now()) {
                sleep(rest);
            }
        }
        self.lines.extend(std::iter::repeat_n(now(), lines));
    }
}

impl Answer {
    fn entry(&self, id: &str, attempt: u32) -> String {
        match self {
            Self::Ok if attempt == 1 => id.into(),
            Self::Ok => format!("{id}:{attempt}:ok"),
            Self::Permanent => format!("{id}:{attempt}:permanent"),
            Self::Retry { least_ms } => format!("{id}:{attempt}:{least_ms}"),
        }
    }

    fn reply(&self, id: &str, replies: &mut Vec<u8>) {
        let (permanent, retry_after_ms) = match *self {
            Self::Permanent => (true, None),
            Self::Retry { least_ms } => (false, Some(least_ms)),
            Self::Ok => {
                Reply::Handled { outputs: 1 }.write(replies);
                let output = Output {
                    topic: None,
                    partition: None,
                    key: Content::Original,
                    value: Content::Replaced(Some(id.as_bytes())),
                    headers: Headers::new(&[]),
                };
                return output.write(replies);
            }
        };
        let failure = Failure {
            kind: "chaos".into(),
            permanent,
            retry_after_ms,
            ..Failure::default()
        };
        Reply::Failed(Box::new(failure)).write(replies);
    }
}

fn now() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .expect("it is after 1970")
}

export!(Witness);
