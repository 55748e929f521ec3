//! Lines for people: `TIME LEVEL pipeline/plugin: message name=value`.

use std::fmt;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::FmtContext;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer};
use tracing_subscriber::registry::LookupSpan;

use crate::message::Clock;
use crate::text::printable;

const BOLD: u8 = 1;
const DIM: u8 = 2;
const RED: u8 = 31;
const GREEN: u8 = 32;
const YELLOW: u8 = 33;
const BLUE: u8 = 34;

pub struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, N>, mut out: Writer, event: &Event) -> fmt::Result {
        let mut line = Line::default();
        event.record(&mut line);
        let level = *event.metadata().level();

        paint(&mut out, DIM, Clock::System.now())?;
        paint(&mut out, colour(level), format_args!(" {level:5} "))?;
        if !line.speaker.is_empty() {
            let speaker = line.speaker.join("/");
            paint(&mut out, BOLD, format_args!("{}: ", printable(&speaker)))?;
        }
        write!(out, "{}", printable(&line.message))?;
        for (name, value) in &line.details {
            paint(&mut out, DIM, format_args!(" {name}="))?;
            if is_one_word(value) {
                write!(out, "{value}")?;
            } else {
                write!(out, "{value:?}")?;
            }
        }
        writeln!(out)
    }
}

#[derive(Default)]
struct Line {
    speaker: Vec<String>,
    message: String,
    details: Vec<(&'static str, String)>,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "pipeline" | "plugin" => self.speaker.push(value.into()),
            "message" => self.message = value.into(),
            name => self.details.push((name, value.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

fn is_one_word(value: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_graphic() && byte != b'"';
    !value.is_empty() && value.bytes().all(fits)
}

fn colour(level: Level) -> u8 {
    match level {
        Level::ERROR => RED,
        Level::WARN => YELLOW,
        Level::INFO => GREEN,
        _ => BLUE,
    }
}

fn paint(out: &mut Writer, style: u8, text: impl fmt::Display) -> fmt::Result {
    if out.has_ansi_escapes() {
        write!(out, "\x1b[{style}m{text}\x1b[0m")
    } else {
        write!(out, "{text}")
    }
}
