//! What an operator may do to the schedule.

use hashbrown::HashSet;

use super::entry::find;
use super::{Outcome, Scheduler, Ticket};
use crate::message::{Assignment, Position, Standing, Time};

impl<B> Scheduler<B> {
    /// While paused, no attempt starts. Chores go on.
    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// Returns whether it was open.
    pub fn close_breaker(&mut self) -> bool {
        let was_open = self.breaker.is_open();
        self.breaker.close();
        was_open
    }

    /// Makes the chosen messages due now, of those that wait after a failure, and counts them.
    pub fn hasten(&mut self, now: Time, is_chosen: impl Fn(&B) -> bool) -> usize {
        let mut count = 0;
        self.queues.reset_timers(|index| {
            let entry = &mut self.entries[index as usize];
            entry.body.as_ref().filter(|body| is_chosen(body))?;
            entry.standing.as_mut()?.hasten(now).then(|| {
                entry.lane(&mut self.lanes).changed = true;
                count += 1;
                now
            })
        });
        count
    }

    /// Settles, unhandled, those of these messages that are still stuck. Returns their places, and
    /// those that it had to leave because they are running.
    pub fn discard(
        &mut self,
        mut tickets: Vec<Ticket>,
        now: Time,
    ) -> (Vec<(Assignment, Position)>, Vec<Ticket>) {
        tickets.retain(|&ticket| {
            let head = find(&mut self.entries, ticket).filter(|it| it.head);
            head.is_some_and(|it| it.standing.as_deref().is_some_and(Standing::is_stuck))
        });
        let is_running = |ticket: &Ticket| self.entries[ticket.index as usize].running;
        let (running, idle): (Vec<_>, Vec<_>) = tickets.into_iter().partition(is_running);
        let going: HashSet<u32> = idle.iter().map(|ticket| ticket.index).collect();
        self.queues.retain_timers(|index| {
            let (entry, goes) = (&self.entries[index as usize], going.contains(&index));
            if goes {
                entry.lane(&mut self.lanes).waiting -= entry.weight();
            }
            !goes
        });
        self.queues.retain_queued(|index| {
            let (entry, goes) = (&self.entries[index as usize], going.contains(&index));
            entry.lane(&mut self.lanes).queued -= usize::from(goes);
            !goes
        });
        let settle = |ticket: Ticket| {
            let entry = &mut self.entries[ticket.index as usize];
            entry.start(ticket.index, entry.lane(&mut self.lanes), false);
            self.finish(ticket, Outcome::Done, now)
        };
        (idle.into_iter().filter_map(settle).collect(), running)
    }
}
