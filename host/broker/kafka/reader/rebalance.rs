//! How a member takes partitions, hands them over, and leaves its group.

use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::Offset;
use rdkafka::consumer::{Consumer as _, RebalanceProtocol};
use rdkafka::error::KafkaError;

use super::Reader;
use super::rejoin::Rejoin;
use crate::broker::Event;
use crate::broker::kafka::partitions::{Partition, Tenure};
use crate::broker::kafka::resume::Depth;
use crate::broker::kafka::voice::{PartitionId, Rebalance};
use crate::broker::kafka::{PATIENCE, offsets};

impl Reader {
    pub(super) async fn answer_rebalances(&mut self) -> Result<()> {
        loop {
            let rebalance = match self.rebalance.take() {
                Some(unanswered) => unanswered,
                None => {
                    let Some(fresh) = self.consumer.context().next_rebalance() else {
                        break;
                    };
                    self.partitions.hold_places();
                    self.rebalance_began = Instant::now();
                    fresh
                }
            };
            let answered = match &rebalance {
                Rebalance::Assign(ids) => {
                    // librdkafka retries a commit under its old generation. It forgives the broker's
                    // refusal only until we answer, and after that gives up the whole assignment.
                    self.finish_commit().await;
                    self.assign(ids)?;
                    true
                }
                Rebalance::Revoke(ids) => self.revoke(ids).await?,
            };
            if !answered {
                self.rebalance = Some(rebalance);
                break;
            }
            self.rebalance_ended = Instant::now();
        }
        Ok(())
    }

    /// Assigns even those that must wait: librdkafka would take a later call as the answer to a
    /// later rebalance.
    fn assign(&mut self, ids: &[PartitionId]) -> Result<()> {
        let ready = self.ready(self.resume.find(ids, Depth::Commits), ids);
        let mut list = self.partitions.add(ready)?;
        let (begun, waiting): (Vec<_>, Vec<_>) = ids
            .iter()
            .cloned()
            .partition(|id| self.partitions.held.contains_key(id));
        for id in &waiting {
            self.partitions.fetched.join(id)?;
            offsets::add(&mut list, id, offsets::at(0), "");
        }
        match self.consumer.rebalance_protocol() {
            RebalanceProtocol::Cooperative => self.consumer.incremental_assign(&list)?,
            _ => self.consumer.assign(&list)?,
        }
        for id in &waiting {
            self.partitions.pauses.set(id, true);
        }
        self.waiting.add(waiting);
        if !ids.is_empty() {
            // A pause outlasts the assignment that it was made under.
            self.consumer
                .resume(&offsets::list(&begun, Offset::Invalid))?;
            let group = &self.commits.subscription.group;
            tracing::info!(group, partitions = ids.len(), "assigned");
        }
        Ok(())
    }

    /// False while the pipeline is still draining.
    async fn revoke(&mut self, ids: &[PartitionId]) -> Result<bool> {
        let lost = self.consumer.assignment_lost();
        if lost {
            let held = ids.iter().filter_map(|id| self.partitions.held.get(id));
            for assignment in held.filter_map(Partition::assignment) {
                self.feed.send(Event::Lost(assignment));
            }
        } else if !self.drain(ids) {
            return Ok(false);
        }
        let group = self.commits.subscription.group.clone();
        if lost {
            tracing::warn!(
                group,
                partitions = ids.len(),
                "lost an assignment, so messages may repeat"
            );
        } else if let Err(error) = self.hand_over(ids, self.rebalance_began).await {
            tracing::warn!(group, "{error:#}");
        } else {
            tracing::info!(group, partitions = ids.len(), "revoked");
        }
        self.partitions.held.retain(|id, _| !ids.contains(id));
        self.waiting.remove(ids);
        if lost || matches!(self.rejoin, Some(Rejoin::Leaving)) && self.partitions.held.is_empty() {
            // librdkafka now joins afresh.
            self.rejoin = None;
            self.consumer.context().take_doubt();
        }
        self.unassign(ids)?;
        Ok(true)
    }

    /// Asks the pipeline to give these up. True once it has.
    pub(super) fn drain(&mut self, ids: &[PartitionId]) -> bool {
        let mut drained = true;
        let held = self.partitions.held.iter_mut();
        for (_, partition) in held.filter(|(id, _)| ids.contains(id)) {
            if let Tenure::Reading(assignment) = partition.tenure {
                partition.tenure = Tenure::Draining {
                    assignment,
                    redelivers: false,
                };
                self.feed.send(Event::Revoking(assignment));
            }
            drained &= partition.assignment().is_none();
        }
        drained
    }

    pub(super) async fn hand_over(&mut self, ids: &[PartitionId], began: Instant) -> Result<()> {
        self.finish_commit().await;
        let held = self
            .partitions
            .held
            .iter()
            .filter(|(id, _)| ids.contains(id));
        self.commits
            .hand_over(
                held.map(|(id, it)| (id, &it.marks)).collect(),
                began + self.time_to_end,
            )
            .await
    }

    fn unassign(&self, ids: &[PartitionId]) -> Result<(), KafkaError> {
        match self.consumer.rebalance_protocol() {
            RebalanceProtocol::Cooperative => self
                .consumer
                .incremental_unassign(&offsets::list(ids, Offset::Invalid)),
            _ => self.consumer.unassign(),
        }
    }

    pub(super) fn leave(mut self) {
        let (closing, began) = (self.consumer.close_queue(), Instant::now());
        while closing.is_ok() && !self.consumer.closed() && began.elapsed() < PATIENCE / 2 {
            match self
                .rebalance
                .take()
                .or_else(|| self.consumer.context().next_rebalance())
            {
                Some(Rebalance::Revoke(ids)) => drop(self.unassign(&ids)),
                Some(Rebalance::Assign(_)) => drop(self.unassign(&[])),
                None => drop(self.consumer.poll(Duration::from_millis(5))),
            }
        }
        if !self.consumer.closed() {
            // Dropping it would wait for the broker, perhaps for ever.
            std::mem::forget(self.consumer.clone());
        }
    }
}
