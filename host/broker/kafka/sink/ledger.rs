//! Counts each send's delivery reports, and gives its receipt at the last.

use rdkafka::types::RDKafkaErrorCode;
use slab::Slab;

use super::Reply;
use crate::broker::{Objection, Refused};

#[derive(Default)]
pub struct Ledger {
    sends: Slab<Send>,
    /// The records of all sends.
    pub unreported: usize,
    /// The first failure, after which nothing more is sent.
    pub failure: Option<RDKafkaErrorCode>,
}

struct Send {
    unreported: usize,
    refused: Vec<usize>,
    rejected: Vec<(usize, Objection)>,
    reply: Reply,
}

impl Ledger {
    /// Gives the tag of its first record, and the others count on from there. A tag goes with a
    /// record to its delivery report.
    pub fn open(&mut self, records: usize, reply: Reply) -> usize {
        self.unreported += records;
        let send = Send {
            unreported: records,
            refused: Vec::new(),
            rejected: Vec::new(),
            reply,
        };
        self.sends.insert(send) << 32
    }

    /// The topic will never take this record. Comes before its report.
    pub fn reject(&mut self, tag: usize, objection: Objection) {
        let (key, index) = untag(tag);
        self.sends[key].rejected.push((index, objection));
    }

    #[inline]
    pub fn report(&mut self, tag: usize, error: Option<RDKafkaErrorCode>) {
        let (key, index) = untag(tag);
        let send = &mut self.sends[key];
        if let Some(error) = error {
            send.refused.push(index);
            // The purge that a fatal error brings about may be reported before its cause.
            if matches!(self.failure, None | Some(RDKafkaErrorCode::PurgeQueue)) {
                self.failure = Some(error);
            }
        }
        self.unreported -= 1;
        send.unreported -= 1;
        if send.unreported == 0 {
            self.close(key);
        }
    }

    fn close(&mut self, key: usize) {
        let mut send = self.sends.remove(key);
        send.refused.sort_unstable();
        send.rejected.sort_unstable_by_key(|(index, _)| *index);
        let failure = self.failure.filter(|_| !send.refused.is_empty());
        let refusal = failure.map(|error| Refused {
            rejected: send.rejected,
            ..Refused::new(send.refused, error)
        });
        let _ = send.reply.send(refusal.map_or(Ok(()), Err));
    }
}

fn untag(tag: usize) -> (usize, usize) {
    (tag >> 32, tag as u32 as usize)
}
