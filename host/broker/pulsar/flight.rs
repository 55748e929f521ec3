//! The records that a producer has taken from its queue, until each is stored or refused.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::batch;
use crate::broker::{Objection, Refused};
use crate::message::{KeyHash, Record, Records};

/// The records of one `send` that go to one partition.
pub struct Parcel {
    pub records: Arc<Records>,
    pub indices: Vec<usize>,
    /// Whether records of different keys may overtake each other.
    pub by_key: bool,
    pub outcome: oneshot::Sender<Option<Refused>>,
}

/// A parcel, and an index in its records.
type Seat = (usize, usize);

pub struct Flight {
    parcels: Vec<Parcel>,
    /// In the order of sending.
    seats: Vec<Seat>,
    /// How many of `seats` are stored, or in `too_large`.
    done: usize,
    too_large: Vec<Seat>,
}

impl Flight {
    pub fn new(parcels: Vec<Parcel>) -> Self {
        let seats = parcels.iter().enumerate();
        let seats = seats.flat_map(|(at, parcel)| parcel.indices.iter().map(move |&it| (at, it)));
        let mut seats: Vec<_> = seats.collect();
        if parcels.iter().all(|parcel| parcel.by_key) {
            seats.sort_by_cached_key(|&(parcel, index)| -> Option<KeyHash> {
                batch::dispatch_key(&parcels[parcel].records.get(index))
            });
        }
        Self {
            parcels,
            seats,
            done: 0,
            too_large: Vec::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.done == self.seats.len()
    }

    /// The records that are left, but for the first `skipped`.
    pub fn left(&self, skipped: usize) -> impl Iterator<Item = Record<'_>> {
        let seats = self.seats[self.done + skipped..].iter();
        seats.map(|&(parcel, index)| self.parcels[parcel].records.get(index))
    }

    /// `count` records are stored, which come after `skipped` that are still left.
    pub fn store(&mut self, skipped: usize, count: usize) {
        self.seats[self.done..][..skipped + count].rotate_left(skipped);
        self.done += count;
    }

    /// The topic will never take the record that comes after `skipped`.
    pub fn leave_out(&mut self, skipped: usize) {
        self.too_large.push(self.seats[self.done + skipped]);
        self.store(skipped, 1);
    }

    /// `failure` is why the records that are left were not stored.
    pub fn land(self, failure: Option<&str>) {
        let mut outcomes: Vec<Option<Refused>> = self.parcels.iter().map(|_| None).collect();
        let refused = || Refused {
            goes_on: failure.is_none(),
            ..Refused::new(
                Vec::new(),
                failure.unwrap_or("it is too large for the topic"),
            )
        };
        for &(parcel, index) in self.too_large.iter().chain(&self.seats[self.done..]) {
            outcomes[parcel]
                .get_or_insert_with(refused)
                .indices
                .push(index);
        }
        for &(parcel, index) in &self.too_large {
            outcomes[parcel]
                .get_or_insert_with(refused)
                .rejected
                .push((index, Objection::FoundTooLarge));
        }
        for (parcel, refused) in self.parcels.into_iter().zip(outcomes) {
            // The sender may have stopped caring.
            let _ = parcel.outcome.send(refused);
        }
    }
}
