//! What the two formats share.

use std::str::FromStr;

use reprise_sdk::{Failure, Message};

pub const ATTEMPTS: &str = "reprise-attempts";
pub const PLUGIN: &str = "reprise-plugin";

const KIND_BYTES: usize = 256;
const REASON_BYTES: usize = 2048;
const BACKTRACE_BYTES: usize = 8192;

/// Each replaces the message's own headers of that name. One without a value only removes them.
pub type Replacements = Vec<(&'static str, Option<Vec<u8>>)>;

/// The kind, the reason and the backtrace.
pub fn diagnostics(failure: &Failure) -> [Option<Vec<u8>>; 3] {
    [
        cut(failure.kind(), KIND_BYTES),
        cut(failure.reason(), REASON_BYTES),
        failure
            .backtrace()
            .and_then(|backtrace| cut(backtrace, BACKTRACE_BYTES)),
    ]
}

/// The reverse of [`diagnostics`].
pub fn failure([kind, reason, backtrace]: [Option<&[u8]>; 3]) -> Option<Failure> {
    let failure = Failure::retryable(text(kind?), text(reason.unwrap_or_default()));
    Some(match backtrace {
        Some(backtrace) => failure.with_backtrace(text(backtrace)),
        None => failure,
    })
}

fn cut(text: &str, limit: usize) -> Option<Vec<u8>> {
    bytes(&text[..text.floor_char_boundary(limit)])
}

pub fn bytes(value: impl AsRef<[u8]>) -> Option<Vec<u8>> {
    Some(value.as_ref().into())
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn number<T: FromStr>(message: &Message, name: &str) -> Option<T> {
    str::from_utf8(message.header(name)?).ok()?.parse().ok()
}
