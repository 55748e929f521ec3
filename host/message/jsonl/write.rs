use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::message::Frame;
use crate::text::printable_json;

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
        out.write_all(printable_json(text).as_bytes())
    }
}
