//! Records on their way through an outbox, and what their sender is told.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::broker::{Objection, Refused, Topic};
use crate::message::Records;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    UntilStored,
    /// A failure is the sender's to deal with.
    Once,
}

/// The records that the topic will never take, by index. All the others are stored.
pub type Rejected = Vec<(usize, Objection)>;
pub type Confirmation = oneshot::Receiver<Result<Rejected, String>>;

pub(super) struct Parcel {
    /// Those that are neither stored nor rejected.
    pub records: Arc<Records>,
    pub queued: Instant,
    /// Where each of them was among those first sent, once some are gone.
    places: Option<Vec<usize>>,
    rejected: Rejected,
    effort: Effort,
    confirm: oneshot::Sender<Result<Rejected, String>>,
}

impl Parcel {
    pub fn new(records: Records, effort: Effort) -> (Self, Confirmation) {
        let (confirm, confirmation) = oneshot::channel();
        let parcel = Self {
            records: Arc::new(records),
            queued: Instant::now(),
            places: None,
            rejected: Vec::new(),
            effort,
            confirm,
        };
        (parcel, confirmation)
    }

    pub fn is_worth_another_try(&self) -> bool {
        self.effort == Effort::UntilStored && !self.confirm.is_closed()
    }

    /// Keeps what is to be sent again.
    pub fn heed(&mut self, refused: &Refused) {
        self.sift(refused.indices.iter().copied(), |index| {
            let place = refused.rejected.binary_search_by_key(&index, |it| it.0);
            place.ok().map(|place| refused.rejected[place].1)
        });
    }

    /// Rejects what does not fit a topic whose limits may have changed.
    pub fn screen(&mut self, facts: &Topic) {
        let records = self.records.clone();
        let objection = |index| facts.objection(&records.get(index));
        if (0..records.len()).any(|index| objection(index).is_some()) {
            self.sift(0..records.len(), objection);
        }
    }

    pub fn confirm(self) {
        // The sender may have stopped caring.
        let _ = self.confirm.send(Ok(self.rejected));
    }

    pub fn fail(self, reason: &str) {
        let _ = self.confirm.send(Err(reason.into()));
    }

    /// Keeps those of `left` to which there is no objection.
    fn sift(
        &mut self,
        left: impl Iterator<Item = usize>,
        objection: impl Fn(usize) -> Option<Objection>,
    ) {
        let (mut records, mut places) = (Records::default(), Vec::new());
        for index in left {
            let place = self.places.as_ref().map_or(index, |places| places[index]);
            if let Some(objection) = objection(index) {
                self.rejected.push((place, objection));
            } else {
                records.push(self.records.get(index));
                places.push(place);
            }
        }
        (self.records, self.places) = (Arc::new(records), Some(places));
    }
}
