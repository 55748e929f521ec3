//! Which letters a replay or a resolve takes. A first pass counts them and fixes where it ends, so
//! that the second never meets a letter that came since.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};

use super::progress::Place;
use super::scan::Marked;
use super::{Edits, Filter, Letter, Letters, Scan, State};

#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub filter: &'a Filter,
    pub edits: Option<&'a Edits>,
    /// Also the letters that name no group.
    pub ungrouped: bool,
}

pub(super) struct Selection<'a> {
    pub count: u64,
    /// Those that are left out only because they name no group.
    pub ungrouped: u64,
    wanted: Wanted<'a>,
    scan: Scan,
    /// The last letter to take, of each topic and partition that is not finished.
    ends: HashMap<(String, i32), Place>,
}

impl<'a> Selection<'a> {
    /// Refuses the name of a letter that is not there.
    pub async fn new(letters: &Letters, topics: &[Marked], wanted: Wanted<'a>) -> Result<Self> {
        let named = wanted.edits.into_iter().flat_map(Edits::names);
        let mut missing: BTreeSet<_> = named.chain(&wanted.filter.letters).collect();
        let mut selection = Self {
            count: 0,
            ungrouped: 0,
            wanted,
            scan: Scan::new(letters, topics),
            ends: HashMap::new(),
        };
        let mut scan = Scan::new(letters, topics);
        while let Some(letter) = scan.next().await? {
            missing.remove(&letter.name);
            if !wanted.matches(&letter)? {
                continue;
            }
            if wanted.may_take(&letter) {
                selection.count += 1;
                let partition = (letter.spot.topic, letter.spot.partition);
                selection.ends.insert(partition, letter.spot.place);
            } else {
                selection.ungrouped += 1;
            }
        }
        if let Some(name) = missing.first() {
            bail!(
                "pipeline `{}` has no letter `{name}`",
                letters.plan.config.name
            );
        }
        Ok(selection)
    }

    pub async fn next(&mut self) -> Result<Option<Letter>> {
        while !self.ends.is_empty()
            && let Some(mut letter) = self.scan.next().await?
        {
            let partition = (letter.spot.topic.clone(), letter.spot.partition);
            let Some(end) = self.ends.get(&partition) else {
                continue;
            };
            let is_within = letter.spot.place <= *end;
            if letter.spot.place >= *end {
                self.ends.remove(&partition);
            }
            if is_within && self.wanted.matches(&letter)? && self.wanted.may_take(&letter) {
                self.wanted.edits.inspect(|it| it.apply(&mut letter));
                return Ok(Some(letter));
            }
        }
        Ok(None)
    }
}

impl Wanted<'_> {
    fn matches(self, letter: &Letter) -> Result<bool> {
        let is_listed = self.edits.map_or(Ok(true), |edits| edits.has(letter))?;
        Ok(is_listed && letter.state == State::Open && self.filter.matches(letter))
    }

    fn may_take(self, letter: &Letter) -> bool {
        self.ungrouped || letter.group.is_some()
    }
}
