//! What the driver makes of the results of its tasks.

use std::sync::Arc;

use anyhow::anyhow;

use super::Driver;
use crate::broker::Redelivery;
use crate::message::Time;
use crate::pipeline::attempt::Attempted;
use crate::pipeline::call::Call;
use crate::pipeline::logbook::ChangeKind;
use crate::pipeline::tasks::Report;
use crate::pipeline::work::Next;
use crate::schedule::{Outcome, Ticket};

impl Driver {
    pub(super) fn on_report(&mut self, mut report: Report, now: Time) {
        self.tasks.account(&mut report, &self.work);
        match report {
            Report::Stalled(_) => {}
            Report::Attempted(call) => self.on_call(*call, now),
            Report::Confirmed {
                tickets, returned, ..
            } => {
                returned.into_iter().for_each(|it| self.take_back(it, now));
                let confirmed = tickets
                    .into_iter()
                    .filter_map(|it| self.scheduler.confirm(it));
                self.settled.extend(confirmed);
            }
            Report::Chore {
                ticket,
                next,
                tally,
                ..
            } => {
                self.tally += tally;
                self.logbook().pages().counts.tally += tally;
                self.apply(ticket, next, now);
                if let Some(reply) = self.skipping.remove(&ticket) {
                    // Whoever asked may have hung up.
                    let _ = reply.send(self.skip(vec![ticket], now).0);
                }
            }
            Report::Broken => {
                self.note_error(anyhow!("a task has panicked; this is a bug in Reprise"));
                self.stop(now);
            }
        }
    }

    fn on_call(&mut self, call: Call, now: Time) {
        let Attempted {
            results,
            tally,
            calls,
            regression,
            ..
        } = call.attempted;
        self.tally += tally;
        self.logbook()
            .note_call(tally, calls, call.took.unwrap_or_default());
        for (ticket, next, health) in results {
            if let Some(health) = health {
                self.scheduler.observe(ticket, health, now);
            }
            self.apply(ticket, next, now);
        }
        self.scheduler.end_turn(call.turn, calls);
        self.note_breaker();

        if let Some(probation) = &mut self.probation
            && Arc::ptr_eq(&call.work, &self.work)
        {
            if let Some(reason) = regression {
                tracing::error!(
                    pipeline = call.work.plan.config.name,
                    reason,
                    "rolled back: the new plugin traps on a message that the old one handles. A restart would load the new one"
                );
                let previous = probation.previous.clone();
                self.probation = None;
                let detail = format!("the new plugin traps where the old one does not: {reason}");
                let plan = Some(&*previous.plan);
                self.logbook()
                    .note_change(ChangeKind::RolledBack, detail, plan);
                self.adopt(previous, now);
            } else if tally.handled > 0 {
                probation.note_success(now);
            }
        }
    }

    #[inline]
    fn apply(&mut self, ticket: Ticket, next: Next, now: Time) {
        let outcome = match next {
            Next::Settle => {
                return self
                    .settled
                    .extend(self.scheduler.finish(ticket, Outcome::Done, now));
            }
            Next::AwaitOutputs => Outcome::Publishing,
            Next::Wait(standing) => Outcome::Wait(standing),
            Next::Untouched { alone } => Outcome::Untouched { alone },
            Next::Redeliver(standing) => {
                let Some((assignment, position)) = self.scheduler.place(ticket) else {
                    return;
                };
                match self.source.redeliver(assignment, position, &standing) {
                    Redelivery::StepsOut => Outcome::Done,
                    Redelivery::PartitionWaits => {
                        self.drain(&[assignment], now);
                        Outcome::Wait(standing)
                    }
                }
            }
        };
        self.scheduler.finish(ticket, outcome, now);
    }
}
