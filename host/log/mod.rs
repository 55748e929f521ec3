//! Where log lines go, what they look like, and what is left out of a storm of them.

mod plain;
mod storm;

use std::io::{self, IsTerminal, Write, stderr};

use clap::ValueEnum;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::layer;
use tracing_subscriber::prelude::*;

use crate::text::printable_json;

pub use storm::{Repeat, end_storms};

/// `tracing::event!`, for a level that is not a constant.
macro_rules! at {
    ($level:expr, $($line:tt)*) => {
        match $level {
            tracing::Level::ERROR => tracing::error!($($line)*),
            tracing::Level::WARN => tracing::warn!($($line)*),
            tracing::Level::INFO => tracing::info!($($line)*),
            _ => tracing::debug!($($line)*),
        }
    };
}
pub(crate) use at;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Sends the lines that `wanted` lets through to stderr.
pub fn start(wanted: Targets, format: Format) {
    let lines = layer().with_writer(stderr);
    let lines = match format {
        Format::Text => {
            let no_colour = std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty());
            let lines = lines.with_ansi(stderr().is_terminal() && !no_colour);
            lines.event_format(plain::Plain).boxed()
        }
        Format::Json => {
            std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
            let lines = lines.with_writer(|| JsonStderr);
            lines.json().flatten_event(true).with_target(false).boxed()
        }
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(wanted)
        .init();
}

/// It is given a whole line at a time.
struct JsonStderr;

impl Write for JsonStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        stderr().write_all(printable_json(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr().flush()
    }
}
