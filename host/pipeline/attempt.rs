//! One attempt for each message of a batch, and what follows from it.

use std::ops::Range;
use std::time::Duration;

use super::journal::{Happening, Tally};
use super::outputs::Outputs;
use super::run::{Fate, Run};
use super::work::{Next, Work};
use crate::message::{Frame, Standing, Time, frame_of, kind};
use crate::schedule::{Health, Taken, Ticket};

/// Keeps a filter that defers to the past from spinning.
const SHORTEST_DEFERRAL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Batch {
    pub frames: Vec<u8>,
    pub items: Vec<Item>,
}

pub(super) struct Item {
    pub ticket: Ticket,
    pub span: Range<usize>,
    pub follows: bool,
    /// Those made before this one.
    pub attempts: u32,
    pub first_failure: Option<Time>,
}

#[derive(Default)]
pub(super) struct Attempted {
    pub results: Vec<(Ticket, Next, Option<Health>)>,
    pub outputs: Outputs,
    pub tally: Tally,
    /// How many messages reached the handler.
    pub calls: usize,
    /// The pipeline's plugins trapped with this reason, and their last version stood in.
    pub regression: Option<String>,
}

impl Batch {
    pub fn with_capacity(messages: usize, bytes: usize) -> Self {
        Self {
            frames: Vec::with_capacity(bytes),
            items: Vec::with_capacity(messages),
        }
    }

    #[inline]
    pub fn push(&mut self, taken: Taken<'_, bytes::Bytes>) {
        let Taken {
            ticket,
            body,
            standing,
            follows,
        } = taken;
        let (attempts, first_failure) =
            standing.map_or((0, None), |it| (it.attempts, it.first_failure));
        let start = self.frames.len();
        Frame::copy(body, attempts.saturating_add(1), follows, &mut self.frames);
        let span = start..self.frames.len();
        self.items.push(Item {
            ticket,
            span,
            follows,
            attempts,
            first_failure,
        });
    }

    /// Its messages, and their bytes.
    pub fn size(&self) -> (usize, usize) {
        (self.items.len(), self.frames.len())
    }

    pub fn untouched(&self) -> Attempted {
        let result = |item: &Item| (item.ticket, Next::Untouched { alone: false }, None);
        Attempted {
            results: self.items.iter().map(result).collect(),
            ..Attempted::default()
        }
    }

    /// `previous` is the version before a swap, for as long as the new one is on probation.
    pub async fn attempt(&self, work: &Work, previous: Option<&Work>) -> Attempted {
        let mut run = Run::through(self, work).await;
        let mut regression = None;
        if let (Some(previous), [Fate::Failed(fault)]) = (previous, &run.fates[..])
            && fault.kind == kind::TRAP
        {
            let second = Box::pin(Run::through(self, previous)).await;
            if second.fates[0].frees_key() {
                regression = Some(fault.reason.clone());
                run = second;
            }
        }
        let Run {
            fates,
            mut outputs,
            calls,
            ..
        } = run;

        let (mut results, mut tally) = (Vec::with_capacity(fates.len()), Tally::default());
        for (index, (item, fate)) in self.items.iter().zip(fates).enumerate() {
            let frame = || self.frame(item);
            let mut note = |happening: Happening| work.journal.note(&mut tally, frame, happening);
            let (next, health) = match fate {
                Fate::Handled { outputs } => {
                    note(Happening::Handled { outputs });
                    (
                        if outputs > 0 {
                            Next::AwaitOutputs
                        } else {
                            Next::Settle
                        },
                        Some(Health::Up),
                    )
                }
                Fate::Dropped { filter } => {
                    note(Happening::Dropped {
                        by: &work.plan.filters[filter].name,
                    });
                    (Next::Settle, None)
                }
                Fate::Untouched { alone } => (Next::Untouched { alone }, None),
                fate => {
                    let health = fate.health();
                    let standing = item.standing_after(fate, work, &frame(), &mut tally).await;
                    outputs.sender = index;
                    (work.park(&frame(), standing, &mut outputs).await, health)
                }
            };
            results.push((item.ticket, next, health));
        }
        Attempted {
            results,
            outputs,
            tally,
            calls,
            regression,
        }
    }

    #[inline]
    pub fn frame(&self, item: &Item) -> Frame<'_> {
        frame_of(&self.frames[item.span.clone()])
    }
}

impl Item {
    async fn standing_after(
        &self,
        fate: Fate,
        work: &Work,
        frame: &Frame<'_>,
        tally: &mut Tally,
    ) -> Standing {
        let Self {
            attempts,
            first_failure,
            ..
        } = *self;
        let unchanged = Standing {
            attempts,
            first_failure,
            ..Standing::default()
        };
        match fate {
            Fate::Failed(failure) => work.decide(frame, failure, first_failure, 0, tally).await,
            Fate::Rejected(failure) => {
                let stage = work.give_up(
                    &Frame {
                        attempt: attempts,
                        ..*frame
                    },
                    failure,
                    tally,
                );
                Standing {
                    stage,
                    due: work.clock.now(),
                    ..unchanged
                }
            }
            Fate::Deferred(until) => {
                let now = work.clock.now();
                let until = if until > now {
                    until
                } else {
                    now.after(SHORTEST_DEFERRAL)
                };
                work.journal
                    .note(tally, || *frame, Happening::Deferred { until });
                Standing {
                    due: until,
                    ..unchanged
                }
            }
            _ => unreachable!("the handler decides every message that the filters pass"),
        }
    }
}
