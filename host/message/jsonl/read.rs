use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::raw::{Members, Raw};
use crate::message::{Headers, Record, Time};
use crate::spelling;

const LONGEST_LINE: usize = 64 << 20;
/// As milliseconds, these timestamps fall in 1970.
pub const LIKELY_SECONDS: Range<i64> = 1_000_000_000..10_000_000_000;

/// The last three are ignored. They are known so that what `write` prints can be read.
const FIELDS: [&str; 10] = [
    "key",
    "key_base64",
    "value",
    "value_base64",
    "headers",
    "partition",
    "timestamp",
    "topic",
    "offset",
    "message_id",
];

/// One message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// Where it is in its input, from 1.
    pub number: usize,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    /// Packed as [`Headers`].
    pub headers: Vec<u8>,
    pub partition: Option<i32>,
    pub timestamp: Option<Time>,
}

impl Line {
    pub fn record(&self) -> Record<'_> {
        Record {
            partition: self.partition,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: Headers::new(&self.headers),
            ..Record::default()
        }
    }
}

/// Reads a line at a time, skips blank ones, and ends after the first error.
pub fn read(input: impl BufRead) -> impl Iterator<Item = Result<Line>> {
    read_with(input, &[], |line, _| Ok(line))
}

/// For lines that may have `more` fields, which `finish` reads.
pub fn read_with<T>(
    mut input: impl BufRead,
    more: &[&'static str],
    finish: fn(Line, &Fields<'_>) -> Result<T>,
) -> impl Iterator<Item = Result<T>> {
    let known = [&FIELDS, more].concat();
    let (mut bytes, mut number, mut failed) = (Vec::new(), 0, false);
    std::iter::from_fn(move || {
        while !failed {
            bytes.clear();
            number += 1;
            let fields = match input
                .by_ref()
                .take(LONGEST_LINE as u64 + 1)
                .read_until(b'\n', &mut bytes)
            {
                Ok(0) => break,
                Ok(_) => parse(bytes.strip_suffix(b"\n").unwrap_or(&bytes), &known),
                Err(error) => Err(error.into()),
            };
            if let Some(fields) = fields.transpose() {
                let line = fields.and_then(|it| finish(message(&it, number)?, &it));
                failed = line.is_err();
                return Some(line.map_err(|error| anyhow!("line {number}: {error:#}")));
            }
        }
        None
    })
}

fn parse<'a>(bytes: &'a [u8], known: &[&str]) -> Result<Option<Fields<'a>>> {
    ensure!(
        bytes.len() <= LONGEST_LINE,
        "longer than the limit of 64 MiB"
    );
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text.context(
        "not UTF-8 text; save it as UTF-8, and put bytes in `key_base64` or `value_base64`",
    )?;
    // Files that were joined have a byte-order mark on later lines too.
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(None);
    }
    Fields::new(Members::of_line(text)?, known).map(Some)
}

fn message(fields: &Fields, number: usize) -> Result<Line> {
    Ok(Line {
        number,
        key: fields.bytes("key", "key_base64")?,
        value: fields.bytes("value", "value_base64")?,
        headers: fields
            .get("headers")
            .map_or(Ok(Vec::new()), headers)
            .context("in `headers`")?,
        partition: fields.natural("partition", "a whole number from 0")?,
        timestamp: timestamp(fields)?,
    })
}

/// Seconds would be read as January 1970, and retention or a TTL would drop the message at once.
/// A line that names its topic came from a broker, and is taken at its word.
fn timestamp(fields: &Fields) -> Result<Option<Time>> {
    let ms = fields.natural("timestamp", "a whole number of milliseconds since 1970")?;
    ensure!(
        !ms.is_some_and(|ms| LIKELY_SECONDS.contains(&ms)) || fields.get("topic").is_some(),
        "`timestamp` looks like seconds; give milliseconds since 1970"
    );
    Ok(ms.map(Time))
}

fn headers(json: Raw) -> Result<Vec<u8>> {
    const SHAPE: &str = r#"expected an object, or a list such as [{"name": "a", "value": "b"}]"#;
    let mut packed = Vec::new();
    if let Some(Members(members)) = json.members() {
        for (name, value) in members {
            let name = name.text()?;
            let value = (!value.is_null()).then(|| value.text()).transpose()?;
            Headers::push(&mut packed, &name, value.as_deref().map(str::as_bytes));
        }
        return Ok(packed);
    }
    for item in json.items().context(SHAPE)? {
        let item = item.members().context(SHAPE)?;
        let fields = Fields::new(item, &["name", "value", "value_base64"])?;
        let name = fields
            .get("name")
            .filter(|name| name.is_string())
            .context("each needs a string as its `name`")?;
        Headers::push(
            &mut packed,
            &name.text()?,
            fields.bytes("value", "value_base64")?.as_deref(),
        );
    }
    Ok(packed)
}

/// The `base64` command wraps its lines, and some encoders leave out the padding.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let text: String = text.split_ascii_whitespace().collect();
    STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

/// An object's members, each known and given once.
pub struct Fields<'a>(Vec<(Cow<'a, str>, Raw<'a>)>);

impl<'a> Fields<'a> {
    fn new(Members(members): Members<'a>, known: &[&str]) -> Result<Self> {
        let mut fields: Vec<(Cow<str>, _)> = Vec::new();
        for (name, value) in members {
            let name = name.text()?;
            if !known.contains(&&*name) {
                let shown: String = name.escape_debug().take(64).collect();
                bail!("unknown field `{shown}`; {}", spelling::hint(&name, known));
            }
            ensure!(
                fields.iter().all(|(other, _)| *other != name),
                "`{name}` is given twice"
            );
            fields.push((name, value));
        }
        Ok(Self(fields))
    }

    /// Even as null.
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(other, _)| other == name)
    }

    pub fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>> {
        self.get(name).map(Raw::text).transpose()
    }

    /// Null counts as absent.
    fn get(&self, name: &str) -> Option<Raw<'a>> {
        let (_, value) = self.0.iter().find(|(other, _)| other == name)?;
        (!value.is_null()).then_some(*value)
    }

    fn bytes(&self, plain: &str, encoded: &str) -> Result<Option<Vec<u8>>> {
        match (self.get(plain), self.get(encoded)) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => bail!("give `{plain}` or `{encoded}`, not both"),
            (Some(json), None) => Ok(Some(json.text()?.into_owned().into_bytes())),
            (None, Some(json)) => {
                let bytes = from_base64(&json.text()?).filter(|_| json.is_string());
                Ok(Some(bytes.with_context(|| {
                    format!("`{encoded}` must be a string in standard base64")
                })?))
            }
        }
    }

    /// Brokers say -1 where there is none.
    fn natural<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let Some(text) = self.text(name)?.filter(|text| text != "-1") else {
            return Ok(None);
        };
        let number = text.parse().ok().filter(|_| !text.starts_with('-'));
        Ok(Some(
            number.with_context(|| format!("`{name}` must be {expected}"))?,
        ))
    }
}
