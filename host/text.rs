//! Makes other people's text fit for a log.

use std::borrow::Cow;
use std::time::Duration;

/// At most `bytes` of it, ending on a whole character.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// "1 message", "2 messages".
pub fn count_of(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// In its two largest units, down to seconds: "3m 20s".
pub fn roughly(span: Duration) -> String {
    let exact = humantime::format_duration(Duration::from_secs(span.as_secs())).to_string();
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

/// An enum's variant, as JSON spells it.
pub fn name_of(variant: impl serde::Serialize) -> String {
    let name = serde_json::to_value(variant).unwrap_or_default();
    name.as_str().unwrap_or_default().into()
}

/// With control characters escaped, so that it stays one line and cannot steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if steers_terminal(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// The same JSON, with those escaped too that JSON lets stand: all past the C0 controls.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    if json.bytes().all(|byte| byte <= b'~') {
        return json.into();
    }
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character > '~' && steers_terminal(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Controls, line separators and changes of direction.
fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
