//! Spawns attempts and chores, and keeps count of what they hold.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::attempt::{Attempted, Batch};
use super::journal::Tally;
use super::outbox::Effort;
use super::work::{Next, Work};
use super::{chore, cores};
use crate::message::{Frame, Standing, frame_of};
use crate::schedule::{BatchLimit, Health, Taken, Ticket, Turn};

/// Batches grow until a call takes this long. Beyond it, little of the cost is the call's own.
const CALL_TIME: Duration = Duration::from_millis(1);
/// With batches this large, a message costs the plugins two microseconds at most, which is not
/// much more than reading and publishing it. The spare core is then left to those.
const CHEAP_BATCH: usize = 500;
const LARGEST_BATCH: BatchLimit = BatchLimit {
    messages: 2048,
    bytes: 512 << 10,
};
/// What a chore takes beside its message, roughly.
const CHORE_BYTES: usize = 2 << 10;

pub(super) enum Report {
    /// A call waits for I/O or has outstayed its turn, so another may have its core.
    Stalled,
    Attempted(Box<Call>),
    /// The outputs of these messages are stored.
    Confirmed {
        tickets: Vec<Ticket>,
        bytes: usize,
    },
    Chore {
        ticket: Ticket,
        next: Next,
        tally: Tally,
        bytes: usize,
    },
    /// A task has panicked, and its messages would never be heard of again.
    Broken,
}

pub(super) struct Call {
    pub work: Arc<Work>,
    pub turn: Turn,
    pub results: Vec<(Ticket, Next, Option<Health>)>,
    pub tally: Tally,
    pub calls: usize,
    pub regression: Option<String>,
    pub took: Duration,
    number: u64,
    stalled: bool,
    /// Whether it still counts as having a core.
    on_core: bool,
    unconfirmed: usize,
}

pub(super) struct Tasks {
    reports: mpsc::UnboundedSender<Report>,
    cores: usize,
    workers: usize,
    /// The call that runs on the spare thread.
    on_spare: Option<u64>,
    calls: usize,
    /// Calls that have not stalled. Work that only computes needs no more instances than cores.
    on_core: usize,
    /// The last call had one message and stalled, so the next ones are taken to stall as well.
    calls_wait: bool,
    /// Calls so far.
    started: u64,
    /// The calls before `orphans_end` that have not returned.
    orphans: usize,
    orphans_end: u64,
    unconfirmed: usize,
    chore_bytes: usize,
    batch: usize,
    /// Of the last batch, as a guess at the next.
    last_size: (usize, usize),
    ended: CancellationToken,
    _ends_with_us: DropGuard,
}

impl Tasks {
    pub fn new(reports: mpsc::UnboundedSender<Report>) -> Self {
        let ended = CancellationToken::new();
        Self {
            reports,
            cores: cores::count(),
            workers: cores::workers(),
            on_spare: None,
            calls: 0,
            on_core: 0,
            calls_wait: false,
            started: 0,
            orphans: 0,
            orphans_end: 0,
            unconfirmed: 0,
            chore_bytes: 0,
            batch: 1,
            last_size: (1, 0),
            _ends_with_us: ended.clone().drop_guard(),
            ended,
        }
    }

    /// How large the next batch may be. None if no call may start.
    pub fn next_batch(&self, work: &Work) -> Option<BatchLimit> {
        let plan = &work.plan;
        // What happens on a virtual clock must not depend on the machine's size or speed.
        let (cores, batch) = match work.clock.is_virtual() {
            true => (1, 1),
            false if self.batch >= CHEAP_BATCH => (self.workers, self.batch),
            false => (self.cores, self.batch),
        };
        let may_call = self.calls < plan.config.concurrency
            && self.on_core < cores
            && self.unconfirmed < plan.unconfirmed_limit();
        let messages = if plan.may_batch() { batch } else { 1 };
        may_call.then_some(BatchLimit {
            messages,
            ..LARGEST_BATCH
        })
    }

    /// The calls under way may hold messages of an assignment that has ended.
    pub fn orphan_calls(&mut self) {
        (self.orphans, self.orphans_end) = (self.calls, self.started);
    }

    /// If so, those messages may come again, and must not be admitted while they still run.
    pub fn has_orphans(&self) -> bool {
        self.orphans > 0
    }

    pub fn empty_batch(&self) -> Batch {
        let (messages, bytes) = self.last_size;
        Batch::with_capacity(messages + messages / 4, bytes + bytes / 4)
    }

    pub fn may_start_chore(&self, work: &Work) -> bool {
        self.chore_bytes < work.plan.unconfirmed_limit()
    }

    pub fn start_call(
        &mut self,
        batch: Batch,
        turn: Turn,
        work: Arc<Work>,
        previous: Option<Arc<Work>>,
    ) {
        let number = self.started;
        self.started += 1;
        let wants_spare =
            self.calls >= self.workers && self.on_spare.is_none() && !work.clock.is_virtual();
        let runtime = if wants_spare {
            self.on_spare = Some(number);
            cores::spare().clone()
        } else {
            Handle::current()
        };
        self.calls += 1;
        let mut on_core = !self.calls_wait;
        self.on_core += usize::from(on_core);
        self.last_size = batch.size();
        let reports = self.reports.clone();
        self.spawn(&runtime, async move {
            let (began, mut stalled) = (Instant::now(), false);
            let Attempted {
                results,
                outputs,
                tally,
                calls,
                regression,
            } = {
                let mut attempt = pin!(batch.attempt(&work, previous.as_deref()));
                match futures::poll!(&mut attempt) {
                    std::task::Poll::Ready(attempted) => attempted,
                    std::task::Poll::Pending => {
                        stalled = true;
                        if std::mem::take(&mut on_core) {
                            let _ = reports.send(Report::Stalled);
                        }
                        attempt.await
                    }
                }
            };
            let took = began.elapsed();
            drop((batch, previous));

            // Queued before the driver hears of it, so that the next of each key is queued later.
            let (bytes, stored) = (outputs.size(), outputs.send(Effort::UntilStored));
            let awaiting = results
                .iter()
                .filter(|(_, next, _)| matches!(next, Next::AwaitOutputs));
            let tickets: Vec<_> = awaiting.map(|(ticket, ..)| *ticket).collect();
            let unconfirmed = if tickets.is_empty() { 0 } else { bytes };
            let call = Call {
                work,
                turn,
                results,
                tally,
                calls,
                regression,
                number,
                took,
                stalled,
                on_core,
                unconfirmed,
            };
            let _ = reports.send(Report::Attempted(Box::new(call)));
            if !tickets.is_empty() {
                let confirmed = Report::Confirmed { tickets, bytes };
                let _ = reports.send(stored.await.map_or(Report::Broken, |()| confirmed));
            }
        });
    }

    pub fn start_chore(&mut self, taken: Taken<'_, Bytes>, work: Arc<Work>) {
        let (ticket, body) = (taken.ticket, taken.body.to_vec());
        let standing = Standing::clone(taken.standing.expect("a chore has a stage"));
        let bytes = CHORE_BYTES + body.len();
        self.chore_bytes += bytes;
        let reports = self.reports.clone();
        self.spawn(&Handle::current(), async move {
            let (frame, mut tally) = (
                Frame {
                    attempt: standing.attempts,
                    ..frame_of(&body)
                },
                Tally::default(),
            );
            let next = chore::run(&work, &frame, standing, &mut tally).await;
            let _ = reports.send(Report::Chore {
                ticket,
                next,
                tally,
                bytes,
            });
        });
    }

    /// Gives back what a task held.
    pub fn account(&mut self, report: &Report) {
        match report {
            Report::Stalled => self.on_core -= 1,
            Report::Confirmed { bytes, .. } => self.unconfirmed -= bytes,
            Report::Chore { bytes, .. } => self.chore_bytes -= bytes,
            Report::Broken => {}
            Report::Attempted(call) => {
                self.calls -= 1;
                self.on_spare.take_if(|number| *number == call.number);
                self.orphans -= usize::from(call.number < self.orphans_end);
                self.on_core -= usize::from(call.on_core);
                self.calls_wait = call.stalled && self.batch == 1;
                self.unconfirmed += call.unconfirmed;
                // One call that lost its core says little, so the size at most halves or doubles.
                let fitting =
                    CALL_TIME.as_nanos() * call.results.len() as u128 / call.took.as_nanos().max(1);
                let fitting = fitting.min(LARGEST_BATCH.messages as u128) as usize;
                self.batch = fitting.clamp(self.batch.div_ceil(2), 2 * self.batch);
            }
        }
    }

    /// A task that outlasts its pipeline has missed the drain, and must publish nothing more.
    fn spawn(&self, runtime: &Handle, task: impl Future<Output = ()> + Send + 'static) {
        let (ended, reports) = (self.ended.clone(), self.reports.clone());
        // Boxed, or each wrapper below would copy its several kilobytes.
        let task = Box::pin(task);
        runtime.spawn(async move {
            let task = std::panic::AssertUnwindSafe(task).catch_unwind();
            if let Some(Err(_)) = ended.run_until_cancelled(task).await {
                let _ = reports.send(Report::Broken);
            }
        });
    }
}
