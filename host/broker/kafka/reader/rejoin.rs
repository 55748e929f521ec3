//! Joins the group afresh after a heartbeat's reply may have been lost.
//!
//! With the new group protocol, the broker sends each change of assignment once. librdkafka asks for
//! it again after a broken connection, but not after a timeout, and has no call that makes it ask.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::Consumer as _;

use super::Reader;
use crate::broker::kafka::offsets;

/// An assign follows each revoke at once, and librdkafka must not be told to leave in between.
const BETWEEN_STEPS: Duration = Duration::from_secs(1);

pub enum Rejoin {
    /// Work goes on until the coordinator answers, since nothing can be handed over without it.
    Asking(Receiver<bool>),
    /// Comes before leaving, because librdkafka sends no heartbeats from then on.
    Draining,
    /// Until the revoke that leaving brings.
    Leaving,
}

impl Reader {
    /// Only between rebalances.
    pub(super) fn rejoin_if_in_doubt(&mut self) -> Result<()> {
        let doubt = self.consumer.context().take_doubt();
        match &self.rejoin {
            None if doubt && self.commits.has_new_protocol() => self.ask_coordinator()?,
            None | Some(Rejoin::Leaving) => {}
            Some(Rejoin::Asking(answer)) => match answer.try_recv() {
                Ok(true) => {
                    let group = &self.commits.subscription.group;
                    tracing::warn!(group, "a heartbeat may have been lost, so joining again");
                    self.rejoin = Some(Rejoin::Draining);
                }
                Ok(false) => self.ask_coordinator()?,
                Err(_) => {}
            },
            Some(Rejoin::Draining) => {
                let ids: Vec<_> = self.partitions.held.keys().cloned().collect();
                if self.drain(&ids) && self.rebalance_ended.elapsed() > BETWEEN_STEPS {
                    self.rejoin = (!ids.is_empty()).then_some(Rejoin::Leaving);
                    self.consumer.unsubscribe();
                    self.subscribe()?;
                }
            }
        }
        Ok(())
    }

    fn ask_coordinator(&mut self) -> Result<()> {
        let consumer = self.consumer.clone();
        let any = (self.commits.subscription.topics[0].0.clone(), 0);
        self.rejoin = Some(Rejoin::Asking(self.aside(move || {
            // Lets a heartbeat through first, and keeps failures apart.
            std::thread::sleep(Duration::from_secs(1));
            offsets::committed(&consumer, &[any]).is_ok()
        })?));
        Ok(())
    }
}
