//! A file of letters that `dlt show --json` saved, and that someone may have mended.

use std::collections::HashMap;
use std::io::BufRead;

use anyhow::{Context, Result, bail, ensure};

use super::Letter;
use super::letter::FIELDS;
use crate::message::jsonl::{self, Fields, Line};
use crate::message::{Frame, Headers, KeyHash};

/// By the letter's name.
pub struct Edits(HashMap<String, Edit>);

/// What a line leaves out stays as it is.
struct Edit {
    number: usize,
    id: Option<String>,
    key: Option<Option<Vec<u8>>>,
    value: Option<Option<Vec<u8>>>,
    headers: Option<Vec<u8>>,
}

impl Edits {
    pub fn read(input: impl BufRead) -> Result<Self> {
        let mut edits = HashMap::new();
        for edit in jsonl::read_with(input, &FIELDS, Edit::read) {
            let (name, edit) = edit?;
            let number = edit.number;
            if let Some(first) = edits.insert(name, edit) {
                bail!("line {number}: line {} is the same letter", first.number);
            }
        }
        Ok(Self(edits))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Whether the file has this letter. One that took the name of a deleted letter is an error.
    pub(super) fn has(&self, letter: &Letter) -> Result<bool> {
        let Some(Edit { number, id, .. }) = self.0.get(&letter.name) else {
            return Ok(false);
        };
        ensure!(
            id.as_ref().is_none_or(|id| *id == letter.id),
            "line {number}: letter `{}` is about another message, `{}`",
            letter.name,
            letter.id
        );
        Ok(true)
    }

    pub(super) fn apply(&self, letter: &mut Letter) {
        let Some(edit) = self.0.get(&letter.name) else {
            return;
        };
        let (old, mut frame) = (letter.message(), Vec::new());
        let new = Frame {
            key: edit.key.as_ref().map_or(old.key, Option::as_deref),
            value: edit.value.as_ref().map_or(old.value, Option::as_deref),
            headers: edit.headers.as_deref().map_or(old.headers, Headers::new),
            ..old
        };
        new.write(&mut frame);
        if new.key != old.key {
            letter.key = new.key.map(KeyHash::of);
        }
        letter.frame = frame;
    }
}

impl Edit {
    fn read(line: Line, fields: &Fields<'_>) -> Result<(String, Self)> {
        let name = fields.text("letter")?;
        let name =
            name.context("it has no `letter`; save letters with `reprise dlt show --json`")?;
        let edit = Self {
            number: line.number,
            id: fields.text("id")?.map(Into::into),
            key: (fields.has("key") || fields.has("key_base64")).then_some(line.key),
            value: (fields.has("value") || fields.has("value_base64")).then_some(line.value),
            headers: fields.has("headers").then_some(line.headers),
        };
        Ok((name.into(), edit))
    }
}
