use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::message::Frame;

/// Writes one line that [`read`](super::read) accepts and that is safe to show in a terminal.
pub fn write(frame: &Frame, out: &mut impl Write) -> io::Result<()> {
    put(out, r#"{"topic":"#, String::from_utf8_lossy(frame.topic))?;
    put(out, r#","partition":"#, frame.partition)?;
    match frame.message_id {
        Some(id) => put(out, r#","message_id":"#, id)?,
        None => put(out, r#","offset":"#, frame.offset)?,
    }
    put(out, r#","timestamp":"#, frame.timestamp_ms.max(-1))?;
    put_bytes(out, "key", frame.key)?;
    put_bytes(out, "value", frame.value)?;
    out.write_all(br#","headers":["#)?;
    let mut opening = r#"{"name":"#;
    for (name, value) in frame.headers.iter() {
        put(out, opening, name)?;
        put_bytes(out, "value", value)?;
        out.write_all(b"}")?;
        opening = r#",{"name":"#;
    }
    out.write_all(b"]}\n")
}

/// Writes any value as one such line.
pub fn write_value(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    put(out, "", value)?;
    writeln!(out)
}

fn put(out: &mut impl Write, before: &str, value: impl Serialize) -> io::Result<()> {
    out.write_all(before.as_bytes())?;
    Ok(value.serialize(&mut Serializer::with_formatter(out, ForTerminal))?)
}

fn put_bytes(out: &mut impl Write, name: &str, bytes: Option<&[u8]>) -> io::Result<()> {
    out.write_all(b",\"")?;
    out.write_all(name.as_bytes())?;
    match bytes
        .map(|bytes| str::from_utf8(bytes).map_err(|_| bytes))
        .transpose()
    {
        Ok(text) => put(out, "\":", text),
        Err(bytes) => put(out, "_base64\":", STANDARD.encode(bytes)),
    }
}

struct ForTerminal;

impl Formatter for ForTerminal {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut done = 0;
        if text.bytes().any(|byte| byte > b'~') {
            for (at, found) in text.char_indices().filter(|(_, c)| steers_terminal(*c)) {
                write!(out, "{}\\u{:04x}", &text[done..at], u32::from(found))?;
                done = at + found.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[done..])
    }
}

/// JSON lets these stand unescaped: DEL, C1 controls, line separators and changes of direction.
fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
