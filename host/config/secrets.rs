//! Keeps credentials out of what is logged or published.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::text::clip;

const MASK: &str = "***";

/// A shorter value is hidden only as a whole word, or `${RETRIES}` would turn 503 into `50***`.
const SHORT: usize = 4;

/// A shorter value in a query, such as `json`, is unlikely to be a credential.
const QUERY_VALUE: usize = 8;

/// Values that were interpolated, and the credentials in URLs, in the spellings in which a plugin is likely to repeat them.
#[derive(Clone, Default, PartialEq)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn insert(&mut self, value: &str) {
        self.insert_spellings(value);
        // A plugin's output is logged line by line.
        let lines = value.lines().map(str::trim);
        lines
            .filter(|line| line.len() >= SHORT)
            .for_each(|line| self.insert_spellings(line));
        self.insert_credentials(value);
    }

    /// Those of `text`, if it is a URL.
    pub fn insert_credentials(&mut self, text: &str) {
        let Some(url) = Url::parse(text).ok().filter(Url::has_host) else {
            return;
        };
        // A name without a password is a token.
        let credential = url.password().unwrap_or(url.username());
        for written in [credential, url.query().unwrap_or_default()] {
            self.insert_spellings(written);
            self.insert_spellings(&percent_decode_str(written).decode_utf8_lossy());
        }
        url.query_pairs()
            .filter(|(_, value)| value.len() >= QUERY_VALUE)
            .for_each(|(_, value)| self.insert_spellings(&value));
    }

    fn insert_spellings(&mut self, secret: &str) {
        if secret.trim().is_empty() {
            return;
        }
        let json = serde_json::Value::from(secret).to_string();
        let encoded: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let escaped = json[1..json.len() - 1].to_owned();
        self.0
            .extend([escaped, encoded.replace('+', "%20"), encoded, secret.into()]);
    }

    pub fn merge(&mut self, other: &Secrets) {
        self.0.extend(other.0.iter().cloned());
    }

    /// `text`, with `***` in place of every secret.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.scrub_start(text, text.len())
    }

    /// At most `bytes` of that. It reads little further, however long `text` is.
    pub fn scrub_clipped(&self, text: &str, bytes: usize) -> String {
        clip(&self.scrub_start(text, bytes), bytes).into()
    }

    fn scrub_start<'a>(&self, text: &'a str, bytes: usize) -> Cow<'a, str> {
        let start = clip(text, bytes);
        // A secret may lie across the cut.
        let search = |secret: &String| clip(text, start.len() + secret.len());
        let mut found: Vec<_> = self
            .0
            .iter()
            .flat_map(|secret| occurrences(secret, search(secret)))
            .filter(|range| range.start < start.len())
            .collect();
        if found.is_empty() {
            return Cow::Borrowed(start);
        }
        found.sort_by_key(|range| range.start);
        let (mut scrubbed, mut done) = (String::new(), 0);
        for range in found {
            if range.start >= done {
                scrubbed.extend([&text[done..range.start], MASK]);
            }
            done = done.max(range.end);
        }
        Cow::Owned(scrubbed + start.get(done..).unwrap_or_default())
    }
}

fn occurrences(secret: &str, text: &str) -> impl Iterator<Item = Range<usize>> {
    let whole_word = |range: &Range<usize>| {
        !text[..range.start].ends_with(char::is_alphanumeric)
            && !text[range.end..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(secret)
        .map(|(start, found)| start..start + found.len())
        .filter(move |range| range.len() >= SHORT || whole_word(range))
}

/// A URL or a list of addresses, without credentials, query or fragment.
pub fn shown(url_or_address: &str) -> String {
    let (scheme, rest) = match url_or_address.find("://") {
        Some(end) if !url_or_address[..end].contains([':', '@', '?', '#']) => {
            url_or_address.split_at(end + 3)
        }
        _ => ("", url_or_address),
    };
    // People leave `/`, `?` and `#` unescaped in passwords, so all before the last `@` is suspect.
    let start = rest.rfind('@').map_or(0, |at| at + 1);
    let end = rest.find(['?', '#']).unwrap_or(rest.len());
    format!("{scheme}{}", rest.get(start..end).unwrap_or(MASK))
}
