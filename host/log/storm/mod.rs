//! Counts a line that keeps coming, in place of logging it each time.
//!
//! Lines are sorted into a tree: by who says what, then by kind, by the reason's wording, and by the
//! exact reason. Each group has its own allowance, so a storm hides only its like. A group has room
//! for few subgroups and counts the rest itself, so reasons that quote ids make one storm.

use std::hash::{BuildHasher, Hash};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use hashbrown::DefaultHashBuilder;
use tracing::Level;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::text::clip;

const PERIOD: Duration = Duration::from_secs(5);
/// More of one group in a period are a storm.
const LINES_PER_PERIOD: u64 = 10;
const MOST_KINDS: usize = 16;
const MOST_WORDINGS: usize = 8;
const MOST_REASONS: usize = 4;
/// How much of a reason decides its wording, and is quoted in a summary.
const REASON_BYTES: usize = 256;

static ALL: LazyLock<Mutex<Group>> = LazyLock::new(|| {
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(PERIOD);
            end_period(Ending::Calm);
        }
    });
    Mutex::default()
});

/// A line that may come thousands of times a second. Its text must hold no secrets.
#[derive(Clone, Copy)]
pub struct Repeat<'a> {
    pub level: Level,
    pub pipeline: Option<&'a str>,
    pub plugin: Option<&'a str>,
    pub line: &'static str,
    pub kind: Option<&'a str>,
    pub reason: &'a str,
}

impl Repeat<'_> {
    /// Whether to log it. If not, it has been counted for a summary.
    pub fn is_news(self) -> bool {
        all().admit(self)
    }
}

/// Logs the counts that are still owed, before the process exits.
pub fn end_storms() {
    if LazyLock::get(&ALL).is_some() {
        end_period(Ending::All);
    }
}

fn all() -> MutexGuard<'static, Group> {
    ALL.lock().expect("no holder panics")
}

fn end_period(ending: Ending) {
    // Held while logging, so that the process cannot exit between a count and its line.
    all().end_period(ending, &mut Storm::log);
}

/// Which storms end with a period.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Calm,
    All,
}

#[derive(Default)]
struct Group {
    in_period: u64,
    storm: Option<Box<Storm>>,
    subgroups: Vec<(u64, Group)>,
}

impl Group {
    fn admit(&mut self, repeat: Repeat<'_>) -> bool {
        let speaker = hash((repeat.pipeline, repeat.plugin, repeat.line, repeat.level));
        let found = self
            .subgroup(speaker, usize::MAX)
            .and_then(|it| it.subgroup(hash(repeat.kind), MOST_KINDS))
            .and_then(|it| it.subgroup(wording(repeat.reason), MOST_WORDINGS))
            .and_then(|it| it.subgroup(hash(repeat.reason), MOST_REASONS));
        let varied = found.is_err();
        let (Ok(group) | Err(group)) = found;

        group.in_period += 1;
        if group.storm.is_none() && group.in_period <= LINES_PER_PERIOD {
            return true;
        }
        let begin = || Box::new(Storm::of(repeat, varied));
        group.storm.get_or_insert_with(begin).left_out += 1;
        false
    }

    /// The error is this group, which has no room for another.
    fn subgroup(&mut self, key: u64, most: usize) -> Result<&mut Self, &mut Self> {
        let index = match self.subgroups.iter().position(|(it, _)| *it == key) {
            Some(index) => index,
            None if self.subgroups.len() == most => return Err(self),
            None => {
                self.subgroups.push((key, Self::default()));
                self.subgroups.len() - 1
            }
        };
        Ok(&mut self.subgroups[index].1)
    }

    /// Reports each storm, and forgets the groups that have none.
    fn end_period(&mut self, ending: Ending, report: &mut impl FnMut(&Storm)) {
        let in_period = std::mem::take(&mut self.in_period);
        if let Some(storm) = &mut self.storm {
            storm.total += storm.left_out;
            storm.over = ending == Ending::All || in_period <= LINES_PER_PERIOD;
            report(storm);
            storm.left_out = 0;
        }
        self.storm.take_if(|storm| storm.over);
        self.subgroups.retain_mut(|(_, group)| {
            group.end_period(ending, report);
            group.storm.is_some() || !group.subgroups.is_empty()
        });
    }
}

/// The first line that was left out, and how many were.
#[derive(Clone)]
struct Storm {
    level: Level,
    pipeline: Option<String>,
    plugin: Option<String>,
    line: &'static str,
    kind: Option<String>,
    reason: String,
    /// The others are not all the same as this one.
    varied: bool,
    left_out: u64,
    total: u64,
    over: bool,
}

impl Storm {
    fn of(repeat: Repeat<'_>, varied: bool) -> Self {
        Self {
            level: repeat.level,
            pipeline: repeat.pipeline.map(Into::into),
            plugin: repeat.plugin.map(Into::into),
            line: repeat.line,
            kind: repeat.kind.map(Into::into),
            reason: clip(repeat.reason, REASON_BYTES).into(),
            varied,
            left_out: 0,
            total: 0,
            over: false,
        }
    }

    fn log(&self) {
        crate::log::at!(
            self.level,
            pipeline = self.pipeline,
            plugin = self.plugin,
            line = self.line,
            left_out = self.left_out,
            total = self.total,
            kind = self.kind,
            reason = self.reason,
            varied = self.varied.then_some(true),
            "{}",
            if self.over {
                "stopped repeating"
            } else {
                "repeating"
            }
        );
    }
}

/// The same for reasons that differ only in words with digits, which are mostly ids and amounts.
fn wording(reason: &str) -> u64 {
    let is_gap = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'-';
    let words = clip(reason, REASON_BYTES).as_bytes().split(is_gap);
    words
        .filter(|word| !word.is_empty() && !word.iter().any(u8::is_ascii_digit))
        .fold(0, |so_far, word| xxh3_64_with_seed(word, so_far))
}

fn hash(value: impl Hash) -> u64 {
    static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(Default::default);
    HASHER.hash_one(value)
}

#[cfg(test)]
mod tests;
