//! Reads a TOML file table by table, so that every mistake is reported where it was made.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use toml::de::{DeTable, DeValue};

use super::source::{Source, Span, read_text};
use super::value::Data;
use super::{Place, Value};
use crate::spelling;

const DEEPEST: usize = 64;

/// Call [`Table::only`] first, then [`Table::optional`] or [`Table::required`] for each key.
pub struct Table {
    entries: Vec<Value>,
    place: Place,
}

impl Table {
    /// The top of the file at `path`.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(path, &read_text(path)?)
    }

    /// For a file of data, in which `${` is text like any other.
    pub fn load_literal(path: &Path) -> Result<Self> {
        // A string of several lines must not depend on where the file was saved.
        Self::read(path, &read_text(path)?.replace("\r\n", "\n"), true)
    }

    /// The top of `text`, as if it were the file at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::read(path, text, false)
    }

    fn read(path: &Path, text: &str, literal: bool) -> Result<Self> {
        let mut source = Source {
            literal,
            path: path.to_owned(),
            text: text.to_owned(),
            ..Source::default()
        };
        let root = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            match error.message() {
                message if message.contains("recurs") => too_deep(offset, &source),
                message => {
                    let advice = spelling::stray(source.line_at(offset));
                    let advice = advice.map(|it| format!("; {it}")).unwrap_or_default();
                    source.error_at(offset, format!("this is not valid TOML: {message}{advice}"))
                }
            }
        })?;
        let root = DeValue::Table(root.into_inner());
        survey(&root, 0..0, 0, &mut source)?;
        let source = Arc::new(source);
        Ok(Self::new(
            root.as_table().unwrap_or(&DeTable::new()),
            0..0,
            &source,
        ))
    }

    fn new(table: &DeTable, span: Span, source: &Arc<Source>) -> Self {
        let entries: Vec<_> = table
            .iter()
            .map(|(key, value)| own(key.get_ref(), key.span(), value, source))
            .collect();
        let keys = entries
            .iter()
            .map(|entry| (entry.key.clone(), entry.key_span.clone()))
            .collect();
        Self {
            entries,
            place: Place {
                source: source.clone(),
                span,
                keys,
            },
        }
    }

    /// Refuses any key that is not `known`.
    pub fn only(&self, known: &[&str]) -> Result<&Self> {
        match self.iter().map(Value::key).find(|key| !known.contains(key)) {
            Some(key) => Err(self.unknown(key, known)),
            None => Ok(self),
        }
    }

    fn unknown(&self, key: &str, known: &[&str]) -> anyhow::Error {
        self.error(
            Some(key),
            format_args!("unknown key `{key}`; {}", spelling::hint(key, known)),
        )
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.iter().find(|entry| entry.key == key)
    }

    pub fn optional<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn required<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Result<T>,
    ) -> Result<T> {
        self.optional(key, read)?
            .ok_or_else(|| self.error(None, format_args!("`{key}` is missing")))
    }

    /// For a table whose other keys are not known yet: blames a near miss of `key` for its absence.
    pub fn spelled(&self, key: &str) -> Result<&Self> {
        let near = self
            .iter()
            .map(Value::key)
            .find(|typed| spelling::nearest(typed, &[key]).is_some());
        match (self.get(key), near) {
            (None, Some(typed)) => Err(self.unknown(typed, &[key])),
            _ => Ok(self),
        }
    }

    /// The entries, in the order of the file.
    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        self.entries.iter()
    }

    pub fn place(&self) -> Place {
        self.place.clone()
    }

    /// See [`Place::error`].
    pub fn error(&self, key: Option<&str>, message: impl Display) -> anyhow::Error {
        self.place.error(key, message)
    }
}

/// Notes where the keys and scalar values are. The parser limits dotted keys and brackets each
/// alone, and together they could overflow the stack.
fn survey(value: &DeValue, span: Span, depth: usize, source: &mut Source) -> Result<()> {
    match value {
        _ if depth > DEEPEST => Err(too_deep(span.start, source)),
        DeValue::Table(table) => table.iter().try_for_each(|(key, value)| {
            source.keys.push(key.span());
            survey(value.get_ref(), value.span(), depth + 1, source)
        }),
        DeValue::Array(items) => items
            .iter()
            .try_for_each(|item| survey(item.get_ref(), item.span(), depth + 1, source)),
        _ => {
            source.values.push(span);
            Ok(())
        }
    }
}

fn too_deep(offset: usize, source: &Source) -> anyhow::Error {
    source.error_at(
        offset,
        format_args!("values are nested more than {DEEPEST} deep"),
    )
}

fn own(key: &str, key_span: Span, value: &toml::Spanned<DeValue>, source: &Arc<Source>) -> Value {
    let data = match value.get_ref() {
        DeValue::String(text) => Data::String(text.to_string()),
        DeValue::Integer(integer) => {
            Data::Integer(i64::from_str_radix(integer.as_str(), integer.radix()).ok())
        }
        DeValue::Float(float) => Data::Float(float.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(boolean) => Data::Boolean(*boolean),
        DeValue::Datetime(time) => Data::String(time.to_string()),
        DeValue::Array(items) => Data::Array(
            items
                .iter()
                .map(|item| own(key, key_span.clone(), item, source))
                .collect(),
        ),
        DeValue::Table(table) => Data::Table(Table::new(table, value.span(), source)),
    };
    Value {
        key: key.to_owned(),
        key_span,
        span: value.span(),
        source: source.clone(),
        data,
    }
}
