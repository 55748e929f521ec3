mod fuzzed;
mod reading;
mod refusals;
mod secrecy;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Config, Pipeline, Table};

const KAFKA: &str = "kind = 'kafka'\naddress = 'localhost:9092'";
const PULSAR: &str = "kind = 'pulsar'\naddress = 'pulsar://localhost:6650'";

/// Cargo sets CARGO_PKG_NAME for tests, so it serves as a variable whose value is known.
const SET: &str = "${CARGO_PKG_NAME}";

/// Files are read as if they lay beside the crate's Cargo.toml.
fn beside(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join(name)
}

fn parse(text: &str) -> Result<Config> {
    let path = beside("pipelines.toml");
    Config::read(&path, &Table::parse(&path, text)?)
}

/// A file of one broker and one pipeline, which has `lines` and the required keys that they lack.
fn file(broker: &str, lines: &str) -> String {
    let mut text = format!("[brokers.main]\n{broker}\n[pipelines.billing]\n{lines}\n");
    for (key, value) in [
        ("topics", "['orders']"),
        ("group", "'billing'"),
        ("handler", "{ plugin = 'billing.wasm' }"),
    ] {
        if !lines
            .lines()
            .any(|line| line.starts_with(&format!("{key} =")))
        {
            text += &format!("{key} = {value}\n");
        }
    }
    text
}

fn pipeline(lines: &str) -> Pipeline {
    parse(&file(KAFKA, lines)).unwrap().pipelines.remove(0)
}

#[track_caller]
fn refusal(text: &str) -> String {
    let Err(error) = parse(text) else {
        panic!("accepted:\n{text}")
    };
    format!("{error:?}")
        .split("Stack backtrace")
        .next()
        .unwrap()
        .to_owned()
}

#[track_caller]
fn assert_refused(text: &str, expected: &str) {
    let message = refusal(text);
    assert!(message.contains(expected), "no {expected:?} in:\n{message}");
}

/// A file that is removed when this is dropped.
struct Saved(PathBuf);

impl Saved {
    fn new(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let path = std::env::temp_dir().join(format!("reprise-{}-{name}", std::process::id()));
        std::fs::write(&path, bytes).unwrap();
        Self(path)
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
