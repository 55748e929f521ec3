//! Views of the letters that take little memory, however many there are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::filter::label;
use super::{Filter, Letter, Letters, State};

/// Reasons may all differ. Past this many groups, letters are grouped by their kind alone.
const MOST_GROUPS: usize = 1000;

#[derive(Debug, Default, Serialize)]
pub struct Listing {
    pub topics: Vec<String>,
    /// Of the letters that the filter shows, the largest first.
    pub groups: Vec<Group>,
    /// Of the letters that match, whatever their state.
    #[serde(flatten)]
    pub counts: Counts,
    /// The open ones among them that name no group.
    pub ungrouped: u64,
    /// Letters of other groups and topics, and messages that are no letters.
    pub others: u64,
}

/// A kind or reason of None stands for all those that found no room.
#[derive(Debug, Serialize)]
pub struct Group {
    pub kind: Option<String>,
    pub reason: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    /// When its letters were written, in milliseconds since the Unix epoch.
    pub first: i64,
    pub last: i64,
}

#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub open: u64,
    pub replayed: u64,
    pub resolved: u64,
}

type Groups = HashMap<(Option<String>, Option<String>), Group>;

impl Letters {
    pub async fn list(&self, filter: &Filter) -> Result<Listing> {
        let (mut scan, mut groups) = (self.scan().await?, Groups::new());
        let topics = super::topics(&self.plan).into_iter();
        let mut listing = Listing {
            topics: topics.map(|topic| topic.name).collect(),
            ..Listing::default()
        };
        while let Some(letter) = scan.next().await? {
            if filter.matches(&letter) {
                let is_open = letter.state == State::Open;
                listing.counts.add(letter.state);
                listing.ungrouped += u64::from(is_open && letter.group.is_none());
                if is_open || filter.closed {
                    add_to_group(&mut groups, &letter);
                }
            }
        }
        listing.others = scan.others;
        listing.groups.extend(groups.into_values());
        let rank = |it: &Group| (Reverse(it.counts.total()), it.first, it.reason.clone());
        listing.groups.sort_by_cached_key(rank);
        Ok(listing)
    }

    /// The newest first. Letters may be large, so only the `preview` of each is kept.
    pub async fn newest<T>(
        &self,
        filter: &Filter,
        limit: usize,
        preview: fn(&Letter) -> T,
    ) -> Result<Vec<T>> {
        let (mut scan, mut newest) = (self.scan().await?, BTreeMap::new());
        while let Some(letter) = scan.next().await? {
            if filter.shows(&letter) {
                newest.insert((letter.written(), letter.spot.clone()), preview(&letter));
            }
            if newest.len() > limit {
                newest.pop_first();
            }
        }
        Ok(newest.into_values().rev().collect())
    }
}

fn add_to_group(groups: &mut Groups, letter: &Letter) {
    let (kind, reason) = (label(&letter.failure.kind), label(&letter.failure.reason));
    let mut name = (Some(kind.to_owned()), Some(reason.to_owned()));
    if groups.len() >= MOST_GROUPS && !groups.contains_key(&name) {
        name.1 = None;
    }
    if groups.len() >= 2 * MOST_GROUPS && !groups.contains_key(&name) {
        name.0 = None;
    }
    let written = letter.written().0;
    let group = groups.entry(name).or_insert_with_key(|name| Group {
        kind: name.0.clone(),
        reason: name.1.clone(),
        counts: Counts::default(),
        first: written,
        last: written,
    });
    group.counts.add(letter.state);
    (group.first, group.last) = (group.first.min(written), group.last.max(written));
}

impl Counts {
    fn add(&mut self, state: State) {
        *match state {
            State::Open => &mut self.open,
            State::Replayed => &mut self.replayed,
            State::Resolved => &mut self.resolved,
        } += 1;
    }

    pub fn total(&self) -> u64 {
        self.open + self.replayed + self.resolved
    }
}
