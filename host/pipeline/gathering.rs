//! Gathers the outputs of calls that have ended. Copying small ones together costs less than
//! sending and confirming each.

use super::attempt::{Attempted, Batch};
use super::outputs::Outputs;
use super::parcel::Effort;
use super::returns::Returned;
use super::tasks::Report;
use super::work::Next;
use crate::message::{Clock, Time};
use crate::schedule::Ticket;

const SMALL_OUTPUTS: usize = 2 << 10;

/// Outputs, and the messages that are settled when all of them are stored.
struct Shipment {
    outputs: Outputs,
    tickets: Vec<Ticket>,
    /// Kept in case the broker refuses an output, each with the number of its first sender.
    batches: Vec<(usize, Batch)>,
}

impl Shipment {
    /// Queues the outputs at once, and gives the bytes that this holds until its report. Batches
    /// have a part of the memory bound to themselves, so only the larger of the two counts.
    fn send(self, clock: Clock) -> (usize, impl Future<Output = Report> + use<>) {
        let Self {
            mut outputs,
            mut tickets,
            batches,
        } = self;
        let kept = batches.iter().map(|(_, batch)| batch.frames.len()).sum();
        let (bytes, copied) = (
            outputs.size().max(kept),
            std::mem::take(&mut outputs.copied),
        );
        let stored = outputs.send(Effort::UntilStored);
        let report = async move {
            let Ok(refused) = stored.await else {
                return Report::Broken;
            };
            let mut returned = Vec::new();
            for (sender, unfit) in refused {
                let (first, batch) = &batches[batches.partition_point(|it| it.0 <= sender) - 1];
                let item = &batch.items[sender - first];
                tickets.retain(|&ticket| ticket != item.ticket);
                let waiting = copied
                    .iter()
                    .find(|it| it.0 == sender)
                    .map(|it| it.1.clone());
                let standing = waiting.unwrap_or_else(|| item.refused(unfit, clock.now()));
                returned.push(Returned::new(batch, item, standing));
            }
            Report::Confirmed {
                tickets,
                returned,
                bytes,
            }
        };
        (bytes, report)
    }
}

#[derive(Default)]
pub(super) struct Gathering {
    /// In the order in which they must be sent.
    shipments: Vec<Shipment>,
    last_sent: Time,
    /// The bytes that shipments hold until their reports come.
    pub unconfirmed: usize,
}

impl Gathering {
    /// Takes the outputs out of it.
    pub fn add(&mut self, attempted: &mut Attempted, batch: Batch) {
        let Attempted {
            results, outputs, ..
        } = attempted;
        let mut tickets = (results.iter())
            .filter(|(_, next, _)| matches!(next, Next::AwaitOutputs))
            .map(|(ticket, ..)| *ticket)
            .peekable();
        if tickets.peek().is_none() {
            return;
        }
        match self.shipments.last_mut() {
            // A topic that is stuck must not hold up the messages that publish only elsewhere.
            Some(last) if outputs.size() <= SMALL_OUTPUTS && last.outputs.go_where(outputs) => {
                let first = last
                    .batches
                    .last()
                    .map_or(0, |(first, it)| first + it.items.len());
                last.outputs.append(outputs, first);
                last.batches.push((first, batch));
                last.tickets.extend(tickets);
            }
            _ => self.shipments.push(Shipment {
                outputs: std::mem::take(outputs),
                tickets: tickets.collect(),
                batches: vec![(0, batch)],
            }),
        }
    }

    /// While calls are busy, outputs go once a millisecond.
    pub fn is_due(&self, now: Time, calls_are_busy: bool) -> bool {
        !self.shipments.is_empty() && (now != self.last_sent || !calls_are_busy)
    }

    pub fn next_due(&self) -> Option<Time> {
        (!self.shipments.is_empty()).then_some(Time(self.last_sent.0 + 1))
    }

    /// Queues all outputs at once, and gives each shipment's report.
    pub fn send(&mut self, clock: Clock, now: Time) -> Vec<impl Future<Output = Report> + use<>> {
        let send = |shipment: Shipment| {
            let (bytes, report) = shipment.send(clock);
            self.unconfirmed += bytes;
            self.last_sent = now;
            report
        };
        self.shipments.drain(..).map(send).collect()
    }
}
