//! Has a recover step read back a letter that it published.

use reprise_frames::Clock;

use super::bindings::{restore, types};
use super::instance::Export;
use super::{Plugin, typed};
use crate::message::{Failure, Frame, Headers};

pub struct Restored {
    /// The message as its handler saw it.
    pub frame: Vec<u8>,
    pub group: Option<String>,
    pub attempts: Option<u32>,
    pub failure: Option<Failure>,
}

impl Plugin {
    pub fn restores(&self) -> bool {
        restore::GuestIndices::new(&self.code.linked).is_ok()
    }

    /// None if `stored` is no letter.
    pub async fn restore(&self, stored: &Frame<'_>) -> Result<Option<Restored>, Failure> {
        let message = typed::message(&self.setup.group, stored);
        let letter = self.call(
            stored,
            self.config.sandbox.timeout,
            async |export, store| {
                let Export::Recover(_, Some(guest)) = export else {
                    wasmtime::bail!("its `restore` does not fit the plugin contract")
                };
                guest.call_read(store, &message).await
            },
        );
        Ok(letter.await?.map(|letter| lift(letter, stored.extra)))
    }
}

fn lift(letter: restore::Letter, extra: &[u8]) -> Restored {
    let (origin, mut headers, mut frame) = (letter.origin, Vec::new(), Vec::new());
    for header in &letter.headers {
        Headers::push(&mut headers, &header.name, header.value.as_deref());
    }
    Frame {
        clock: match origin.clock {
            types::Clock::Create => Clock::Create,
            types::Clock::LogAppend => Clock::LogAppend,
            types::Clock::Unknown => Clock::Unknown,
        },
        partition: origin.partition,
        offset: origin.offset,
        timestamp_ms: origin.timestamp_ms,
        topic: origin.topic.as_bytes(),
        message_id: origin.message_id.as_deref(),
        key: letter.key.as_deref(),
        value: letter.value.as_deref(),
        headers: Headers::new(&headers),
        extra,
        ..Frame::default()
    }
    .write(&mut frame);
    Restored {
        frame,
        group: letter.group,
        attempts: letter.attempts,
        failure: letter.failure.map(Into::into),
    }
}
