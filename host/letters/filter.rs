use memchr::memmem;

use super::{Letter, State};
use crate::message::Time;
use crate::text::clip;

const LONGEST_LABEL: usize = 4 << 10;

/// A letter must meet every condition that is set, and any one item of each list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Written at this time or later.
    pub since: Option<Time>,
    /// Written before this time.
    pub until: Option<Time>,
    pub kinds: Vec<String>,
    pub reason: Option<String>,
    pub key: Option<String>,
    /// Found in its kind, reason, key, value or a header, in any ASCII letter case.
    pub text: Option<String>,
    pub ids: Vec<String>,
    /// By [`Letter::name`].
    pub letters: Vec<String>,
    /// Also shows those that were replayed or resolved. Nothing takes those again.
    pub closed: bool,
}

impl Filter {
    pub fn shows(&self, letter: &Letter) -> bool {
        (self.closed || letter.state == State::Open) && self.matches(letter)
    }

    /// Whatever its state.
    pub(super) fn matches(&self, letter: &Letter) -> bool {
        let allows = |wanted: &[String], found: &str| {
            wanted.is_empty() || wanted.iter().any(|it| label(it) == label(found))
        };
        let has_key = |key: &String| letter.message().key == Some(key.as_bytes());
        self.since.is_none_or(|since| letter.written() >= since)
            && self.until.is_none_or(|until| letter.written() < until)
            && allows(&self.kinds, &letter.failure.kind)
            && allows(self.reason.as_slice(), &letter.failure.reason)
            && allows(&self.ids, &letter.id)
            && allows(&self.letters, &letter.name)
            && self.key.as_ref().is_none_or(has_key)
            && self.text.as_ref().is_none_or(|text| mentions(letter, text))
    }
}

/// As much of a kind or a reason as tells it from others.
pub(super) fn label(text: &str) -> &str {
    clip(text, LONGEST_LABEL)
}

fn mentions(letter: &Letter, text: &str) -> bool {
    let (message, text) = (letter.message(), text.to_ascii_lowercase());
    let failure = [&letter.failure.kind, &letter.failure.reason].map(|it| Some(it.as_bytes()));
    let headers = message.headers.iter();
    let headers = headers.flat_map(|(name, value)| [Some(name.as_bytes()), value]);
    let parts = [message.key, message.value].into_iter();
    let mut parts = parts.chain(failure).chain(headers).flatten();
    parts.any(|part| memmem::find(&part.to_ascii_lowercase(), text.as_bytes()).is_some())
}
