//! The commits that a member makes while it runs: in the background, one at a time.

use std::time::{Duration, Instant};

use futures::FutureExt;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use rdkafka::types::RDKafkaErrorCode;

use super::Reader;
use crate::broker::kafka::PATIENCE;
use crate::broker::kafka::commits::Failed;

/// With the new group protocol, an empty group's commits expire by their own age. So even an idle
/// partition's must be young when its host crashes.
const RENEWAL: Duration = Duration::from_secs(3600);

impl Reader {
    pub(super) fn commit(&mut self) {
        if let Some(committing) = &mut self.committing {
            let Some(failed) = committing.now_or_never() else {
                return;
            };
            self.committing = None;
            self.note_failures(failed.unwrap_or_default());
        }
        if self.renewed.elapsed() >= RENEWAL {
            (self.renewed, self.commit_wanted) = (Instant::now(), true);
            let held = self.partitions.held.values_mut();
            held.for_each(|it| it.committed = false);
        }
        if !std::mem::take(&mut self.commit_wanted) {
            return;
        }
        let mut list = TopicPartitionList::new();
        for (id, partition) in self
            .partitions
            .held
            .iter_mut()
            .filter(|(_, it)| !it.committed)
        {
            self.commits.add(&mut list, id, &partition.marks, None);
            partition.committed = true;
        }
        if list.count() > 0 {
            let commits = self.commits.clone();
            self.committing = Some(tokio::task::spawn_blocking(move || {
                commits.send(&list, PATIENCE)
            }));
        }
    }

    /// Waits for the commit in flight. If it has failed, the next turn commits again.
    pub(super) async fn finish_commit(&mut self) {
        if let Some(committing) = self.committing.take() {
            let failed = committing.await.unwrap_or_default();
            self.commit_wanted |= !failed.is_empty();
            self.note_failures(failed);
        }
    }

    fn note_failures(&mut self, failed: Vec<Failed>) {
        use RDKafkaErrorCode::*;
        for (id, error) in failed {
            // These come with any rebalance.
            if !matches!(error, RebalanceInProgress | IllegalGeneration) {
                let voice = &self.consumer.context().voice;
                voice.warn(&format!("a commit failed: {error}"));
            }
            if let Some(partition) = self.partitions.held.get_mut(&id) {
                partition.committed = false;
            }
        }
    }
}
