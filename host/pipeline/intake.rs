//! Holds chunks until the scheduler wants their messages, and frees them afterwards.

use std::collections::{HashMap, HashSet, VecDeque};

use bytes::Bytes;

use super::copies::Reading;
use super::work::Work;
use crate::broker::{Credit, Source};
use crate::message::{Assignment, Chunk, Position, Row, Time, frame_of};
use crate::schedule::{Arrival, Scheduler, Ticket};

#[derive(Default)]
pub(super) struct Intake {
    /// The topic of each assignment that takes messages.
    topics: HashMap<Assignment, String>,
    fresh: VecDeque<Fresh>,
    /// Assignments whose chunks will come again, until their source says that they now do.
    pub unreading: HashSet<Assignment>,
    /// Chunks whose messages have all been admitted, oldest first.
    spent: VecDeque<Shared>,
    spent_bytes: usize,
    /// Once sealed: the credit of later chunks, which is kept so that the source stops reading.
    refused: Option<Vec<Credit>>,
    /// Other groups' retry copies, which are settled without more ado.
    pub skipped: Vec<(Assignment, Position)>,
}

struct Fresh {
    assignment: Assignment,
    rows: std::vec::IntoIter<Row>,
    end: Position,
    may_hold_copies: bool,
    shared: Shared,
    _credit: Credit,
}

/// A chunk's frames, and the messages whose bodies point into them.
struct Shared {
    frames: Bytes,
    size: usize,
    tickets: Vec<Ticket>,
}

impl Intake {
    pub fn open(&mut self, assignment: Assignment, topic: String) {
        self.topics.insert(assignment, topic);
    }

    pub fn topic(&self, assignment: Assignment) -> Option<&String> {
        self.topics.get(&assignment)
    }

    pub fn push(&mut self, chunk: Chunk, credit: Credit) {
        if let Some(refused) = &mut self.refused {
            refused.push(credit);
        } else if self.topics.contains_key(&chunk.assignment)
            && !self.unreading.contains(&chunk.assignment)
        {
            let (size, tickets) = (chunk.size(), Vec::with_capacity(chunk.rows.len()));
            self.fresh.push_back(Fresh {
                assignment: chunk.assignment,
                rows: chunk.rows.into_iter(),
                end: chunk.end,
                may_hold_copies: chunk.may_hold_copies,
                shared: Shared {
                    frames: chunk.frames.into(),
                    size,
                    tickets,
                },
                _credit: credit,
            });
        }
    }

    /// Takes no more chunks.
    pub fn seal(&mut self) {
        self.refused.get_or_insert_default();
    }

    pub fn is_empty(&self) -> bool {
        self.fresh.is_empty()
    }

    /// Admits up to `wanted` messages in the order of their arrival, and returns how many it took.
    pub fn admit(
        &mut self,
        wanted: usize,
        scheduler: &mut Scheduler<Bytes>,
        source: &dyn Source,
        work: &Work,
        now: Time,
    ) -> usize {
        let mut taken = 0;
        while let Some(fresh) = self.fresh.front_mut() {
            let (assignment, topic) = (fresh.assignment, &self.topics[&fresh.assignment]);
            // Otherwise its chunks would fill the others' room, and then keep theirs from being read.
            if let Some(next) = fresh.rows.as_slice().first()
                && scheduler.is_in_the_way(assignment)
                && source.unread(assignment, next.position)
            {
                self.unreading.insert(assignment);
                self.close_chunks(assignment, Position::default(), scheduler, work, now);
                continue;
            }
            let ceiling = scheduler.ceiling(assignment);
            let more =
                |_: &Row, count: usize, held: usize| taken + count < wanted && held < ceiling;
            taken += fresh.admit(more, topic, scheduler, work, now, &mut self.skipped);
            if fresh.rows.len() > 0 {
                break;
            }
            scheduler.read_to(fresh.assignment, fresh.end);
            let fresh = self.fresh.pop_front().expect("it was in front");
            self.retire(fresh.shared, scheduler, work);
        }
        taken
    }

    /// Admits an assignment's messages before `limit`, and lets the others go.
    pub fn close(
        &mut self,
        assignment: Assignment,
        limit: Position,
        scheduler: &mut Scheduler<Bytes>,
        work: &Work,
        now: Time,
    ) {
        self.close_chunks(assignment, limit, scheduler, work, now);
        self.topics.remove(&assignment);
        self.unreading.remove(&assignment);
    }

    fn close_chunks(
        &mut self,
        assignment: Assignment,
        limit: Position,
        scheduler: &mut Scheduler<Bytes>,
        work: &Work,
        now: Time,
    ) {
        for mut fresh in std::mem::take(&mut self.fresh) {
            if fresh.assignment == assignment {
                fresh.admit(
                    |row, _, _| row.position < limit,
                    &self.topics[&assignment],
                    scheduler,
                    work,
                    now,
                    &mut self.skipped,
                );
                self.retire(fresh.shared, scheduler, work);
            } else {
                self.fresh.push_back(fresh);
            }
        }
    }

    /// A message that lingers is copied out of its chunk, or a few failures would pin every chunk.
    fn retire(&mut self, chunk: Shared, scheduler: &mut Scheduler<Bytes>, work: &Work) {
        self.spent_bytes += chunk.size;
        self.spent.push_back(chunk);
        let limit = work.plan.read_ahead();
        while let Some(oldest) = self
            .spent
            .pop_front_if(|it| it.frames.is_unique() || self.spent_bytes > limit)
        {
            self.spent_bytes -= oldest.size;
            if !oldest.frames.is_unique() {
                for ticket in oldest.tickets {
                    if let Some(body) = scheduler.body_mut(ticket) {
                        *body = Bytes::copy_from_slice(body);
                    }
                }
            }
        }
    }
}

impl Fresh {
    /// `more` is given the next row, the number taken so far, and the bytes that the scheduler holds.
    #[inline]
    fn admit(
        &mut self,
        more: impl Fn(&Row, usize, usize) -> bool,
        topic: &str,
        scheduler: &mut Scheduler<Bytes>,
        work: &Work,
        now: Time,
        skipped: &mut Vec<(Assignment, Position)>,
    ) -> usize {
        let (copies, rung) = (work.copies(), work.wiring.ladder.find(topic));
        let mut count = 0;
        while self
            .rows
            .as_slice()
            .first()
            .is_some_and(|row| more(row, count, scheduler.held()))
        {
            let Row {
                position,
                key,
                span,
                mut standing,
            } = self.rows.next().expect("it was just seen");
            count += 1;
            let frames = &self.shared.frames;
            let reading = match self.may_hold_copies || rung.is_some() {
                true => copies.read(&frame_of(&frames[span.clone()]), rung),
                false => Reading::AsItIs,
            };
            let (body, is_shared, in_line) = match reading {
                Reading::AsItIs => (frames.slice(span), true, true),
                Reading::Restored(frame, on_copy) => {
                    // A copy has stepped out of line, and must not hold up its key while it waits.
                    let in_line = on_copy.is_none();
                    standing = standing.or(on_copy);
                    (frame.into(), false, in_line)
                }
                Reading::NotOurs => {
                    skipped.push((self.assignment, position));
                    continue;
                }
            };
            let arrival = Arrival {
                position,
                key,
                in_line,
                standing,
                size: body.len(),
                body,
            };
            let ticket = scheduler.admit(self.assignment, arrival, now);
            if is_shared {
                self.shared.tickets.push(ticket);
            }
        }
        count
    }
}
