//! A packed handler, written without the SDK, whose answer is broken as a message's key says:
//! `missing`, `bad-tag`, `cut-short`, `endless` or `skipped`. It handles any other message.
//!
//! As a filter it is typed, and rejects a message whose value is a number with a reason that long.

#![cfg(target_family = "wasm")]

use exports::reprise::plugin::filter::{self, Message, Verdict};
use reprise::plugin::types::Failure;
use reprise_frames::{Frame, Reader, Reply};

wit_bindgen::generate!({
    path: "../../../plugin-sdk/wit",
    inline: "package reprise:malformed; world malformed {
        export reprise:plugin/packed-handler@0.1.0;
        export reprise:plugin/filter@0.1.0;
    }",
    generate_all,
});

struct Malformed;

impl exports::reprise::plugin::packed_handler::Guest for Malformed {
    fn handle(_group: String, frames: Vec<u8>) -> Vec<u8> {
        let (mut frames, mut answer) = (Reader::new(&frames), Vec::new());
        while let Ok(frame) = Frame::read(&mut frames) {
            match frame.key.unwrap_or_default() {
                b"missing" => {}
                b"bad-tag" => answer.push(u8::MAX),
                b"cut-short" => answer.extend([1, 200, 0, 0, 0]),
                b"endless" => Reply::Handled { outputs: u32::MAX }.write(&mut answer),
                b"skipped" => Reply::Skipped.write(&mut answer),
                _ => Reply::Handled { outputs: 0 }.write(&mut answer),
            }
        }
        answer
    }
}

impl filter::Guest for Malformed {
    fn check(message: Message) -> Verdict {
        let value = String::from_utf8(message.value.unwrap_or_default());
        let Ok(length) = value.unwrap_or_default().parse() else {
            return Verdict::Pass;
        };
        Verdict::Reject(Failure {
            kind: "long".into(),
            reason: "x".repeat(length),
            permanent: true,
            retry_after_ms: None,
            backtrace: None,
        })
    }
}

export!(Malformed);
