//! Errors that point into a TOML file without giving away what it holds.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Result, anyhow, ensure};

pub(super) type Span = Range<usize>;

const LARGEST_FILE: u64 = 1 << 20;
const LONGEST_QUOTED_LINE: usize = 1000;

/// A file's text, without its byte-order mark.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= LARGEST_FILE,
        "{name} is larger than the limit of 1 MiB"
    );
    let text = str::from_utf8(&bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text.with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A file, and where its keys and its scalar values are.
#[derive(Default)]
pub(super) struct Source {
    pub path: PathBuf,
    pub text: String,
    pub keys: Vec<Span>,
    pub values: Vec<Span>,
    /// Its strings are not interpolated.
    pub literal: bool,
}

impl Source {
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// Gives the position alone. In a file that does not parse, any text may be part of a secret.
    pub fn error_at(&self, offset: usize, message: impl Display) -> anyhow::Error {
        let (line, start) = self.line_of(offset);
        let column = self.text[start..self.text.floor_char_boundary(offset)]
            .chars()
            .count()
            + 1;
        anyhow!(
            "{}:{line}:{column}: {}",
            self.path.display(),
            printable(&message.to_string())
        )
    }

    /// Quotes the line too, without its comment and without any value but `public`.
    pub fn error(
        &self,
        span: &Span,
        public: Option<&Span>,
        message: impl Display,
    ) -> anyhow::Error {
        let (line, start) = self.line_of(span.start);
        if self.line_at(start).len() > LONGEST_QUOTED_LINE {
            return self.error_at(span.start, message);
        }
        let (quoted, marked) = self.quote(start, span, public);
        let snippet = Snippet::source(&quoted)
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(marked));
        let report = [annotate_snippets::Group::with_level(Level::ERROR).element(snippet)];
        anyhow!(
            "{}\n{}",
            self.error_at(span.start, message),
            Renderer::plain().render(&report)
        )
    }

    pub fn line_at(&self, offset: usize) -> &str {
        let (_, start) = self.line_of(offset);
        self.text[start..].lines().next().unwrap_or_default()
    }

    /// The number of the line that holds `offset`, and where that line starts.
    fn line_of(&self, offset: usize) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        (
            before.matches('\n').count() + 1,
            before.rfind('\n').map_or(0, |newline| newline + 1),
        )
    }

    /// The line from `start` as it may be shown, and the part of that which stands for `span`.
    fn quote(&self, start: usize, span: &Span, public: Option<&Span>) -> (String, Span) {
        let line = self.line_at(start);
        let (mut quoted, mut marked, mut at) = (String::new(), 0..0, start);
        while at < start + line.len() {
            let holding = |spans: &[Span]| spans.iter().find(|span| span.contains(&at)).cloned();
            let rest = &line[at - start..];
            let up_to = |end: usize| &rest[..rest.len().min(end - at)];
            let (piece, end) = match (holding(&self.values), holding(&self.keys)) {
                (Some(value), _)
                    if public == Some(&value) && !may_hold_credentials(up_to(value.end)) =>
                {
                    (up_to(value.end), value.end)
                }
                (Some(value), _) => ("…", value.end),
                (None, Some(key)) => (up_to(key.end), key.end),
                _ if rest.starts_with('#') => break,
                _ => (
                    &rest[..rest.ceil_char_boundary(1)],
                    at + rest.ceil_char_boundary(1),
                ),
            };
            if at <= span.start {
                marked.start = quoted.len();
            }
            quoted.push_str(&printable(piece));
            if at < span.end {
                marked.end = quoted.len();
            }
            at = end;
        }
        marked.end = marked.end.max(marked.start);
        (quoted, marked)
    }
}

/// Catches a URL that was pasted under the wrong key.
fn may_hold_credentials(value: &str) -> bool {
    value.contains(['@', '?', '#', '\\'])
}

/// `text`, with nothing in it that a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() && !matches!(c, '\n' | '\t'),
        "\u{fffd}",
    )
}

/// Where a table is written. All places are equal, so that moving a table is not a change.
#[derive(Clone, Default)]
pub struct Place {
    pub(super) source: Arc<Source>,
    pub(super) span: Span,
    pub(super) keys: Arc<[(String, Span)]>,
}

impl Place {
    pub fn line(&self) -> usize {
        self.source.line_of(self.span.start).0
    }

    /// An error that points at `key` if the table has it, and otherwise at the table.
    pub fn error(&self, key: Option<&str>, message: impl Display) -> anyhow::Error {
        let written = self
            .keys
            .iter()
            .find(|(name, _)| Some(name.as_str()) == key);
        self.source
            .error(written.map_or(&self.span, |(_, span)| span), None, message)
    }
}

impl PartialEq for Place {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
