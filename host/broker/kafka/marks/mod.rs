//! A partition's progress: the finished prefix, and what is known beyond it. Pure.

mod format;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use hashbrown::HashMap;

pub use format::Pointer;

use crate::message::{KeyHash, Progress, Standing};

/// A key with more unsettled messages than this is cheaper to name than they are to list.
const LISTED_PER_KEY: usize = 4;

/// A message is settled if it is before `base`, or if it is before `reach` and neither `open` nor
/// `keys` covers it. Forgetting the tail of either, and lowering `reach` to there, loses nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The offset to commit.
    pub base: u64,
    pub reach: u64,
    /// Unsettled messages, by offset.
    open: BTreeMap<u64, Option<Box<Standing>>>,
    /// Every message of these keys is unsettled, from the given offset on.
    keys: BTreeMap<KeyHash, u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Mark {
    Settled,
    Open(Option<Box<Standing>>),
}

impl Marks {
    pub fn at(base: u64) -> Self {
        Self {
            base,
            reach: base,
            ..Self::default()
        }
    }

    /// For a log that now starts at `start`.
    pub fn skip_to(&mut self, start: u64) {
        self.base = self.base.max(start);
        self.reach = self.reach.max(start);
        self.open = self.open.split_off(&start);
        self.keys
            .values_mut()
            .for_each(|first| *first = start.max(*first));
    }

    /// For a log whose messages from `end` on have been replaced.
    pub fn cut_at(&mut self, end: u64) {
        self.base = self.base.min(end);
        self.reach = self.reach.min(end);
        self.open.split_off(&end);
        self.keys.retain(|_, first| *first < end);
    }

    /// What became of a message at or after `base`.
    #[inline]
    pub fn mark(&self, offset: u64, key: Option<KeyHash>) -> Mark {
        if let Some(standing) = self.open.get(&offset) {
            return Mark::Open(standing.clone());
        }
        let blocked = |key| self.keys.get(&key).is_some_and(|&first| first <= offset);
        if offset >= self.reach || key.is_some_and(blocked) {
            Mark::Open(None)
        } else {
            Mark::Settled
        }
    }

    /// The marks after some progress, where these are the ones that the assignment began with.
    pub fn after(&self, progress: Progress) -> Self {
        let read = progress.read.0.max(self.base);
        let first = progress.unsettled.iter().map(|it| it.position.0).min();
        let base = first.unwrap_or(read);
        let reach = progress.settled.0.max(self.reach).max(base);

        let mut chains = HashMap::<KeyHash, (u64, usize)>::new();
        for message in progress.unsettled.iter().filter(|it| it.position.0 < reach) {
            if let Some(key) = message.key {
                let (first, length) = chains.entry(key).or_insert((u64::MAX, 0));
                (*first, *length) = (message.position.0.min(*first), *length + 1);
            }
        }
        chains.retain(|_, (_, length)| *length > LISTED_PER_KEY);

        // What has not been read again yet stands as it was.
        let unread = self
            .open
            .range(read..)
            .map(|(&offset, standing)| (offset, standing.clone()));
        let mut keys = BTreeMap::new();
        if read < self.reach {
            keys.extend(
                self.keys
                    .iter()
                    .map(|(&key, &first)| (key, first.max(read))),
            );
        }
        keys.extend(chains.iter().map(|(&key, &(first, _))| (key, first)));

        let open = progress.unsettled.into_iter().filter(|it| {
            let covered =
                it.position.0 >= reach || it.key.is_some_and(|key| chains.contains_key(&key));
            it.standing.is_some() || !covered
        });
        let open = open
            .map(|it| (it.position.0, it.standing))
            .chain(unread)
            .collect();
        Self {
            base,
            reach,
            open,
            keys,
        }
    }

    pub fn standings_mut(&mut self) -> impl Iterator<Item = (u64, &mut Standing)> {
        let open = self.open.iter_mut();
        open.filter_map(|(&offset, standing)| Some((offset, standing.as_deref_mut()?)))
    }

    /// The standing of the first message that has one.
    pub fn first_standing(&self) -> Option<&Standing> {
        self.open.values().find_map(Option::as_deref)
    }
}
