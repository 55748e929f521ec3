//! What a pipeline's tasks share, and the two decisions that attempts and chores have in common.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::Plan;
use super::copies::Copies;
use super::journal::{Happening, Journal, Observer, Tally};
use super::ladder::SHORT_WAIT;
use super::outputs::Outputs;
use super::wiring::Wiring;
use crate::config::RetryMode;
use crate::message::{
    BRIEF_REASON, Cause, Clock, Failure, Frame, Headers, Record, Stage, Standing, Time,
};
use crate::text::clip;

const FIRST_STUCK_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_STUCK_PAUSE: Duration = Duration::from_secs(30);

/// One version of a pipeline. A swap replaces it, and tasks finish on the one that they began with.
pub(super) struct Work {
    pub plan: Arc<Plan>,
    pub wiring: Wiring,
    pub clock: Clock,
    pub journal: Journal,
    /// Bounds the calls, and so the instances, of recover steps.
    pub recover_calls: Semaphore,
}

/// What the driver is to do with a message after a task has had it.
pub(super) enum Next {
    Settle,
    /// Free its key now, and settle it when the task's outputs are confirmed.
    AwaitOutputs,
    Wait(Box<Standing>),
    Redeliver(Box<Standing>),
    Untouched {
        alone: bool,
    },
}

impl Work {
    pub fn new(plan: Arc<Plan>, wiring: Wiring, clock: Clock, observer: Option<Observer>) -> Self {
        Self {
            journal: Journal::new(&plan.config.name, observer),
            recover_calls: Semaphore::new(plan.config.concurrency),
            plan,
            wiring,
            clock,
        }
    }

    pub fn copies(&self) -> Copies<'_> {
        Copies {
            protocol: self.plan.protocol,
            group: &self.plan.config.group,
            sources: &self.plan.sources,
        }
    }

    /// Asks the retry plugin what follows the failure of `frame.attempt`. It has trapped `tries` times.
    pub async fn decide(
        &self,
        frame: &Frame<'_>,
        failure: Box<Failure>,
        first_failure: Option<Time>,
        tries: u32,
        tally: &mut Tally,
    ) -> Standing {
        let now = self.clock.now();
        let first = first_failure.unwrap_or(now);
        let (retry, journal) = (&self.plan.retry, &self.journal);
        let (due, cause, stage) = match retry.retry_delay(frame, &failure, now.since(first)).await {
            Ok(Some(delay)) => {
                let at = now
                    .after(delay.max(Duration::from_millis(failure.retry_after_ms.unwrap_or(0))));
                journal.note(
                    tally,
                    || *frame,
                    Happening::Retrying {
                        failure: &failure,
                        at,
                    },
                );
                let cause = Cause::Failed {
                    reason: clip(&failure.reason, BRIEF_REASON).into(),
                    kind: failure.kind,
                };
                (at, journal.logbook.share(cause), Stage::Attempt)
            }
            Ok(None) => (now, None, self.give_up(frame, failure, tally)),
            Err(fault) => {
                let (due, cause) = self.stuck(frame, &retry.name, &fault.reason, tries, tally);
                (
                    due,
                    cause,
                    Stage::Decide {
                        failure,
                        tries: tries.saturating_add(1),
                    },
                )
            }
        };
        Standing {
            attempts: frame.attempt,
            due,
            first_failure: Some(first),
            stage,
            on_copy: false,
            cause,
        }
    }

    pub fn give_up(&self, frame: &Frame<'_>, failure: Box<Failure>, tally: &mut Tally) -> Stage {
        self.journal
            .note(tally, || *frame, Happening::GivenUp { failure: &failure });
        Stage::Recover {
            failure,
            step: 0,
            tries: 0,
        }
    }

    /// When to try again, and why. Plugins decide about messages, but none is left to decide about this.
    pub fn stuck(
        &self,
        frame: &Frame<'_>,
        plugin: &str,
        reason: &str,
        tries: u32,
        tally: &mut Tally,
    ) -> (Time, Option<Arc<Cause>>) {
        let pause = FIRST_STUCK_PAUSE.saturating_mul(2u32.saturating_pow(tries));
        let until = self.clock.now().after(pause.min(LONGEST_STUCK_PAUSE));
        self.journal.note(
            tally,
            || *frame,
            Happening::Stuck {
                plugin,
                reason,
                failures: tries.saturating_add(1),
                until,
            },
        );
        let cause = Cause::Stuck {
            plugin: plugin.into(),
            reason: clip(reason, BRIEF_REASON).into(),
        };
        (until, self.journal.logbook.share(cause))
    }

    /// Lets a message wait in the way that `retry_mode` says. Only waits for an attempt leave memory.
    pub async fn park(&self, frame: &Frame<'_>, standing: Standing, outputs: &mut Outputs) -> Next {
        let now = self.clock.now();
        let wait = standing.due.since(now);
        let leaves = standing.stage == Stage::Attempt && !(standing.on_copy && wait < SHORT_WAIT);
        match self.plan.config.retry_mode {
            // A copy left from `topic` mode would be read and let go again without end.
            RetryMode::Redeliver if leaves && !standing.on_copy => {
                return Next::Redeliver(Box::new(standing));
            }
            RetryMode::Topic if leaves => {
                let rung = self.wiring.ladder.rung_for(frame.topic, wait);
                let outbox =
                    &self.wiring.outboxes[&rung.expect("every source has a lowest rung").topic];
                let headers = self.copies().headers(frame, &standing, outbox.topic(), now);
                let copy = Record {
                    key: frame.key,
                    value: frame.value,
                    headers: Headers::new(&headers),
                    key_extra: frame.extra,
                    value_extra: frame.extra,
                    ..Record::default()
                };
                // One that is too large for the retry topic can still wait here.
                if outbox.objection(&copy).await.is_none() {
                    outputs.add_copy(outbox, copy, standing);
                    return Next::AwaitOutputs;
                }
            }
            _ => {}
        }
        Next::Wait(Box::new(standing))
    }
}
