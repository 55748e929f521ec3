//! JSON that stays text, so that no number is rounded and no repeated name is lost.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, anyhow};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::spelling;

/// One valid JSON value, with no space around it.
#[derive(Clone, Copy)]
pub(super) struct Raw<'a>(&'a str);

/// An object's names and values, in order.
#[derive(Default)]
pub(super) struct Members<'a>(pub Vec<(Raw<'a>, Raw<'a>)>);

impl<'a> Raw<'a> {
    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    /// A string's content, or any other value without its spaces.
    pub fn text(self) -> Result<Cow<'a, str>> {
        if self.is_string() {
            if !self.0.contains('\\') {
                return Ok(self.0[1..self.0.len() - 1].into());
            }
            let text = serde_json::from_str::<String>(self.0).ok().map(Cow::from);
            return text.context("a `\\u` escape is half of a surrogate pair");
        }
        // Only spaces sort so low in valid JSON, and `min` compiles to vector code.
        if self.0.bytes().min() > Some(b' ') {
            return Ok(self.0.into());
        }
        let (mut quoted, mut escaped) = (false, false);
        let mut text = self.0.to_owned();
        text.retain(|c| {
            quoted ^= c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            quoted || c > ' '
        });
        Ok(text.into())
    }

    /// None if it is not an array.
    pub fn items(self) -> Option<Vec<Self>> {
        serde_json::from_str(self.0).ok()
    }

    /// None if it is not an object.
    pub fn members(self) -> Option<Members<'a>> {
        let object = self.0.starts_with('{').then_some(self.0)?;
        serde_json::from_str(object).ok()
    }
}

impl<'a> Members<'a> {
    pub fn of_line(text: &'a str) -> Result<Self> {
        serde_json::from_str(text).map_err(|_| {
            let Err(error) = serde_json::from_str::<Raw>(text) else {
                return anyhow!(
                    r#"each line must be one object, such as {{"key": "a", "value": "b"}}"#
                );
            };
            let (message, column) = (error.to_string(), error.column());
            let problem = message.split(" at line ").next().unwrap_or_default();
            let advice = spelling::stray(text).unwrap_or("each line must be one whole object");
            anyhow!("not valid JSON at column {column}: {problem}; {advice}")
        })
    }
}

impl<'a> Deserialize<'a> for Raw<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(json).map(|raw| Self(raw.get()))
    }
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
