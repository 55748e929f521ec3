//! What the scheduler is told of the messages that it has handed out.

use super::entry::find;
use super::{Health, Outcome, Scheduler, Ticket, Turn};
use crate::message::{Assignment, Position, Standing, Time};

impl<B> Scheduler<B> {
    /// Tells the breaker how an attempt went. Comes before that message's `finish`.
    #[inline]
    pub fn observe(&mut self, ticket: Ticket, health: Health, now: Time) {
        match health {
            Health::Up => self.breaker.succeed(),
            Health::Down => {
                if let Some(entry) = find(&mut self.entries, ticket) {
                    entry.failed_in = Some(self.breaker.fail(ticket, entry.failed_in, now));
                }
            }
        }
    }

    /// Returns the message's place, unless its assignment has ended. A message that follows one
    /// which is neither done nor publishing must be `Untouched`.
    #[inline]
    pub fn finish(
        &mut self,
        ticket: Ticket,
        outcome: Outcome,
        now: Time,
    ) -> Option<(Assignment, Position)> {
        let entry = find(&mut self.entries, ticket)?;
        let place = (entry.assignment, entry.position);
        let lane = entry.lane(&mut self.lanes);
        let before = entry.weight();
        entry.running = false;
        match outcome {
            Outcome::Done | Outcome::Publishing => {
                let done = matches!(outcome, Outcome::Done);
                debug_assert!(entry.head, "only the head of a chain can finish");
                lane.held -= entry.size;
                self.held -= entry.size;
                (entry.size, entry.body) = (0, None);
                let followers = entry.followers.saturating_add(1);
                match (entry.next.take(), entry.key) {
                    (Some(index), _) => {
                        let next = &mut self.entries[index as usize];
                        (next.head, next.followers) = (true, followers);
                        if !next.running {
                            self.queues.offer(next.ticket(index), next, lane, now);
                        }
                    }
                    (None, Some(key)) => drop(lane.tails.remove(&key)),
                    (None, None) => {}
                }
                if done {
                    self.confirm(ticket);
                }
                return Some(place);
            }
            Outcome::Wait(mut standing) => {
                // Where a first failure is the last, a sweep would only fill the dead letters.
                if entry.failed_in.is_some()
                    && standing.attempts == 1
                    && standing.stage.failure().is_some()
                {
                    self.breaker.end_sweep();
                }
                if self.held >= self.buffer {
                    standing.shed_diagnostics();
                }
                (entry.standing, entry.followers) = (Some(standing), 1);
                lane.held = lane.held - before + entry.weight();
                self.held = self.held - before + entry.weight();
                lane.changed = true;
            }
            Outcome::Untouched { alone } => entry.alone |= alone,
        }
        lane.running -= 1;
        if entry.head {
            self.queues.offer(ticket, entry, lane, now);
        }
        Some(place)
    }

    /// The outputs of a `Publishing` message are stored.
    #[inline]
    pub fn confirm(&mut self, ticket: Ticket) -> Option<(Assignment, Position)> {
        find(&mut self.entries, ticket)?;
        let entry = self.entries.remove(ticket.index as usize);
        let lane = entry.lane(&mut self.lanes);
        lane.held -= entry.weight();
        self.held -= entry.weight();
        lane.running -= 1;
        lane.settled = lane.settled.max(entry.position.next());
        lane.changed = true;
        Some((entry.assignment, entry.position))
    }

    /// An output of a `Publishing` message will never be stored. It joins the end of its key's chain.
    pub fn take_back(
        &mut self,
        ticket: Ticket,
        size: usize,
        body: B,
        standing: Box<Standing>,
        now: Time,
    ) {
        let Some(entry) = find(&mut self.entries, ticket) else {
            return;
        };
        let (lane, before) = (entry.lane(&mut self.lanes), entry.weight());
        (entry.size, entry.body, entry.standing) = (size, Some(body), Some(standing));
        lane.held = lane.held - before + entry.weight();
        self.held = self.held - before + entry.weight();
        lane.running -= 1;
        lane.changed = true;
        let tail = entry
            .key
            .and_then(|key| lane.tails.insert(key, ticket.index));
        (entry.running, entry.overtaken, entry.head) = (false, true, tail.is_none());
        match tail {
            Some(tail) => self.entries[tail as usize].next = Some(ticket.index),
            None => self.queues.offer(ticket, entry, lane, now),
        }
    }

    /// `calls` of the turn's messages reached the handler. The rest do not count against the rate.
    pub fn end_turn(&mut self, turn: Turn, calls: usize) {
        self.rate.refund(turn.taken.saturating_sub(calls));
        self.breaker.end(turn.first);
    }
}
