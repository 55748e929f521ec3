//! Partitions that are assigned but cannot begin yet. They stay paused, and the others go on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Reader;
use crate::broker::kafka::marks::Marks;
use crate::broker::kafka::resume::{Depth, Found};
use crate::broker::kafka::voice::PartitionId;

const BETWEEN_SEARCHES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Waiting {
    /// It is not known where these begin.
    unknown: BTreeSet<PartitionId>,
    /// librdkafka cannot seek in these until it has started their fetchers.
    known: BTreeMap<PartitionId, Marks>,
    search: Option<Receiver<Found>>,
    last_search: Option<Instant>,
}

impl Waiting {
    pub fn add(&mut self, ids: Vec<PartitionId>) {
        self.unknown.extend(ids);
        self.search_afresh();
    }

    pub fn remove(&mut self, ids: &[PartitionId]) {
        self.unknown.retain(|id| !ids.contains(id));
        self.known.retain(|id, _| !ids.contains(id));
        self.search_afresh();
    }

    /// What was read before a rebalance may no longer hold.
    fn search_afresh(&mut self) {
        (self.search, self.last_search) = (None, None);
    }
}

impl Reader {
    /// Commits the first places, and returns those of `ids` that can begin.
    pub(super) fn ready(&self, found: Found, ids: &[PartitionId]) -> Vec<(PartitionId, Marks)> {
        let starts = self.commits.start(found.starts).into_iter();
        let own = starts.filter(|(id, _)| ids.contains(id));
        found.ready.into_iter().chain(own).collect()
    }

    /// Only between rebalances.
    pub(super) fn begin_waiting(&mut self) -> Result<()> {
        let rested = |last: Instant| last.elapsed() >= BETWEEN_SEARCHES;
        let unknown = || self.waiting.unknown.iter().cloned().collect::<Vec<_>>();
        match self.waiting.search.as_ref().map(Receiver::try_recv) {
            Some(Ok(found)) => {
                for (id, marks) in self.ready(found, &unknown()) {
                    self.waiting.unknown.remove(&id);
                    self.waiting.known.insert(id, marks);
                }
                (self.waiting.search, self.waiting.last_search) = (None, Some(Instant::now()));
            }
            Some(Err(TryRecvError::Disconnected)) => bail!("the search for commits has died"),
            None if !self.waiting.unknown.is_empty()
                && self.waiting.last_search.is_none_or(rested) =>
            {
                let (resume, ids) = (self.resume.clone(), unknown());
                let search = self.aside(move || resume.find(&ids, Depth::ProgressTopic))?;
                self.waiting.search = Some(search);
            }
            _ => {}
        }
        self.waiting
            .known
            .retain(|id, marks| !self.partitions.begin_late(id, marks));
        Ok(())
    }
}
