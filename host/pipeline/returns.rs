//! Takes back a message whose output or retry copy the broker has refused for good.
//!
//! Its key went on when the record was queued. Another attempt would publish behind later messages,
//! so a refused output goes straight to recovery.

use bytes::Bytes;

use super::attempt::{Batch, Item};
use super::driver::Driver;
use super::journal::{Happening, Tally};
use super::outputs::Unfit;
use crate::message::{Stage, Standing, Time, frame_of};
use crate::schedule::Ticket;

pub(super) struct Returned {
    ticket: Ticket,
    body: Bytes,
    standing: Standing,
}

impl Returned {
    pub fn new(batch: &Batch, item: &Item, standing: Standing) -> Self {
        Self {
            ticket: item.ticket,
            body: Bytes::copy_from_slice(&batch.frames[item.span.clone()]),
            standing,
        }
    }
}

impl Item {
    pub fn refused(&self, unfit: Unfit, now: Time) -> Standing {
        Standing {
            attempts: self.attempts.saturating_add(1),
            due: now,
            first_failure: self.first_failure.or(Some(now)),
            stage: Stage::Recover {
                failure: Box::new(unfit.into()),
                step: 0,
                tries: 0,
            },
            ..Standing::default()
        }
    }
}

impl Driver {
    pub fn take_back(&mut self, returned: Returned, now: Time) {
        let Returned {
            ticket,
            body,
            standing,
        } = returned;
        if let Some(failure) = standing.stage.failure() {
            let given_up = Happening::GivenUp { failure };
            self.work
                .journal
                .note(&mut Tally::default(), || frame_of(&body), given_up);
        }
        self.scheduler
            .take_back(ticket, body.len(), body, Box::new(standing), now);
    }
}
