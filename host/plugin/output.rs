//! Turns what guests print into tagged log lines.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use tracing::level_filters::LevelFilter;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::bindings::logging::Level;
use crate::config::Secrets;
use crate::log::{self, Repeat};

/// Beyond these, lines that repeat are only counted.
const LINES_PER_SECOND: u32 = 1000;
const LONGEST_LINE: usize = 16 << 10;
/// How much of a call's stderr is kept, to explain a trap.
const LAST_WORDS: usize = 2 << 10;
/// No tick can interrupt the host while it logs a write's lines.
const LARGEST_WRITE: usize = 16 << 10;

/// The log of one plugin, shared by its instances.
pub(super) struct Log {
    pipeline: String,
    plugin: String,
    pub secrets: Secrets,
    pub allowance: Allowance,
}

impl Log {
    pub fn new(pipeline: &str, plugin: &str, secrets: Secrets) -> Arc<Self> {
        Arc::new(Self {
            pipeline: pipeline.into(),
            plugin: plugin.into(),
            secrets,
            allowance: Allowance(Mutex::new((Instant::now(), 0))),
        })
    }

    pub fn write(&self, level: Level, text: &str) {
        let level = match level {
            Level::Debug => tracing::Level::DEBUG,
            Level::Info => tracing::Level::INFO,
            Level::Warn => tracing::Level::WARN,
            Level::Error => tracing::Level::ERROR,
        };
        if level > LevelFilter::current() {
            return;
        }
        let (pipeline, plugin) = (self.pipeline.as_str(), self.plugin.as_str());
        let text = &*self.secrets.scrub_clipped(text, LONGEST_LINE);
        let repeat = Repeat {
            level,
            pipeline: Some(pipeline),
            plugin: Some(plugin),
            line: "the plugin logs too fast",
            kind: None,
            reason: text,
        };
        if self.allowance.take() || repeat.is_news() {
            log::at!(level, pipeline, plugin, "{text}");
        }
    }
}

/// When the current second began, and how many lines it has had.
pub(super) struct Allowance(Mutex<(Instant, u32)>);

impl Allowance {
    fn take(&self) -> bool {
        let (began, used) = &mut *self.0.lock().expect("no holder panics");
        if began.elapsed() >= Duration::from_secs(1) {
            (*began, *used) = (Instant::now(), 0);
        }
        let has_room = *used < LINES_PER_SECOND;
        *used += u32::from(has_room);
        has_room
    }

    pub fn give_back(&self, lines: u32) {
        let (_, used) = &mut *self.0.lock().expect("no holder panics");
        *used = used.saturating_sub(lines);
    }
}

/// An instance's stdout or stderr.
#[derive(Clone)]
pub(super) struct Stream {
    log: Arc<Log>,
    level: Level,
    printed: Arc<Mutex<Printed>>,
}

#[derive(Default)]
struct Printed {
    line: Vec<u8>,
    lately: Vec<String>,
}

impl Stream {
    pub fn new(log: Arc<Log>, level: Level) -> Self {
        let printed = Arc::default();
        Self {
            log,
            level,
            printed,
        }
    }

    /// Ends a call, and returns the last lines that it printed.
    pub fn finish(&self) -> Vec<String> {
        let mut printed = self.printed();
        self.end_line(&mut printed);
        std::mem::take(&mut printed.lately)
    }

    fn print(&self, bytes: &[u8]) {
        let mut printed = self.printed();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            // Twice what is shown, so that a secret at the cut is still whole when it is scrubbed.
            let room = (2 * LONGEST_LINE).saturating_sub(printed.line.len());
            printed.line.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                self.end_line(&mut printed);
            }
        }
    }

    fn end_line(&self, printed: &mut Printed) {
        let line = String::from_utf8_lossy(printed.line.trim_ascii_end()).into_owned();
        printed.line.clear();
        if line.is_empty() {
            return;
        }
        self.log.write(self.level, &line);
        while printed
            .lately
            .iter()
            .map(|line| line.len() + 64)
            .sum::<usize>()
            > LAST_WORDS
        {
            printed.lately.remove(0);
        }
        printed.lately.push(line);
    }

    fn printed(&self) -> MutexGuard<'_, Printed> {
        self.printed.lock().expect("no holder panics")
    }
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > LARGEST_WRITE {
            return Err(StreamError::trap("it wrote more than `check-write` allows"));
        }
        self.print(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LARGEST_WRITE)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.print(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
