//! Gathers the outputs of calls that have ended. Copying small ones together costs less than
//! sending and confirming each.

use super::attempt::Attempted;
use super::outputs::Outputs;
use super::work::Next;
use crate::schedule::Ticket;

const SMALL_OUTPUTS: usize = 2 << 10;

/// Outputs, and the messages that are settled when all of them are stored.
#[derive(Default)]
pub(super) struct Shipment {
    pub outputs: Outputs,
    pub tickets: Vec<Ticket>,
}

#[derive(Default)]
pub(super) struct Gathering {
    /// In the order in which they must be sent.
    shipments: Vec<Shipment>,
}

impl Gathering {
    /// Takes the outputs out of it.
    pub fn add(&mut self, attempted: &mut Attempted) {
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
            Some(last) if outputs.size() <= SMALL_OUTPUTS => {
                last.outputs.append(outputs);
                last.tickets.extend(tickets);
            }
            _ => self.shipments.push(Shipment {
                outputs: std::mem::take(outputs),
                tickets: tickets.collect(),
            }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.shipments.is_empty()
    }

    pub fn take(&mut self) -> Vec<Shipment> {
        std::mem::take(&mut self.shipments)
    }
}
