//! Translates between frames and the typed calls, so that the rest of the host sees one shape.

use reprise_frames::{Clock, Content, Output, Reader, Reply, Verdict};
use wasmtime::Store;

use super::bindings::{filter, handler, types};
use super::sandbox::{Exceeded, Sandbox};
use crate::message::{Failure, Frame, Headers};

pub(super) async fn check_each(
    guest: &filter::Guest,
    store: &mut Store<Sandbox>,
    group: &str,
    frames: &[u8],
) -> wasmtime::Result<Vec<u8>> {
    let (mut frames, mut answers) = (Reader::new(frames), Vec::new());
    while !frames.is_empty() {
        Exceeded::check_answers(&answers)?;
        let message = message(group, &Frame::read(&mut frames)?);
        let verdict = match guest.call_check(&mut *store, &message).await? {
            filter::Verdict::Pass => Verdict::Pass,
            filter::Verdict::Drop => Verdict::Drop,
            filter::Verdict::Defer(until) => Verdict::Defer(until),
            filter::Verdict::Reject(failure) => Verdict::Reject(Box::new(failure.into())),
        };
        verdict.write(&mut answers);
    }
    Ok(answers)
}

pub(super) async fn handle_each(
    guest: &handler::Guest,
    store: &mut Store<Sandbox>,
    group: &str,
    frames: &[u8],
) -> wasmtime::Result<Vec<u8>> {
    let (mut frames, mut answers) = (Reader::new(frames), Vec::new());
    let mut last_handled = true;
    while !frames.is_empty() {
        Exceeded::check_answers(&answers)?;
        let frame = Frame::read(&mut frames)?;
        if frame.follows && !last_handled {
            Reply::Skipped.write(&mut answers);
            continue;
        }
        let result = guest
            .call_handle(&mut *store, &message(group, &frame))
            .await?;
        last_handled = result.is_ok();
        write_reply(result, &mut answers);
    }
    Ok(answers)
}

pub(super) fn write_reply(result: Result<Vec<types::Output>, types::Failure>, out: &mut Vec<u8>) {
    let outputs = match result {
        Ok(outputs) => outputs,
        Err(failure) => return Reply::Failed(Box::new(failure.into())).write(out),
    };
    let count = outputs.len() as u32;
    Reply::Handled { outputs: count }.write(out);
    for output in &outputs {
        let mut headers = Vec::new();
        for header in &output.headers {
            Headers::push(&mut headers, &header.name, header.value.as_deref());
        }
        let packed = Output {
            topic: output.topic.as_deref(),
            partition: output.partition,
            key: content(&output.key),
            value: content(&output.value),
            headers: Headers::new(&headers),
        };
        packed.write(out);
    }
}

fn content(bytes: &types::Bytes) -> Content<'_> {
    match bytes {
        types::Bytes::Original => Content::Original,
        types::Bytes::Replaced(bytes) => Content::Replaced(bytes.as_deref()),
    }
}

pub(super) fn message(group: &str, frame: &Frame<'_>) -> types::Message {
    let header = |(name, value): (&str, Option<&[u8]>)| types::Header {
        name: name.into(),
        value: value.map(Into::into),
    };
    types::Message {
        origin: types::Origin {
            topic: String::from_utf8_lossy(frame.topic).into(),
            partition: frame.partition,
            offset: frame.offset,
            message_id: frame.message_id.map(Into::into),
            timestamp_ms: frame.timestamp_ms,
            clock: match frame.clock {
                Clock::Create => types::Clock::Create,
                Clock::LogAppend => types::Clock::LogAppend,
                Clock::Unknown => types::Clock::Unknown,
            },
        },
        group: group.into(),
        key: frame.key.map(Into::into),
        value: frame.value.map(Into::into),
        headers: frame.headers.iter().map(header).collect(),
        attempt: frame.attempt,
    }
}

impl From<types::Failure> for Failure {
    fn from(failure: types::Failure) -> Self {
        Self {
            kind: failure.kind,
            reason: failure.reason,
            permanent: failure.permanent,
            retry_after_ms: failure.retry_after_ms,
            backtrace: failure.backtrace,
        }
    }
}

impl From<Failure> for types::Failure {
    fn from(failure: Failure) -> Self {
        Self {
            kind: failure.kind,
            reason: failure.reason,
            permanent: failure.permanent,
            retry_after_ms: failure.retry_after_ms,
            backtrace: failure.backtrace,
        }
    }
}
