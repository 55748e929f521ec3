//! Spawns calls and chores, and keeps count of what they hold.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::attempt::Batch;
use super::call::{self, Call, Job, LONGEST_IN_LINE, Line};
use super::gathering::Gathering;
use super::journal::Tally;
use super::returns::Returned;
use super::seats::{Seat, Seats};
use super::work::{Next, Work};
use super::{chore, cores};
use crate::message::{Clock, Frame, Standing, Time, frame_of};
use crate::schedule::{BatchLimit, Taken, Ticket, Turn};

/// Batches grow until a call takes this long. Beyond it, little of the cost is the call's own.
const CALL_TIME: Duration = Duration::from_millis(1);
/// With batches this large, a message costs the plugins two microseconds at most, which is not
/// much more than reading and publishing it. The spare core is then left to those.
const CHEAP_BATCH: usize = 500;
const LARGEST_BATCH: BatchLimit = BatchLimit {
    messages: 2048,
    bytes: 512 << 10,
};
/// Waiting calls are busy if this many end in a millisecond. Jobs then stand in line for them, and
/// their outputs are sent once a millisecond.
const BUSY_CALLS: usize = 8;
/// What a chore takes beside its message, roughly.
const CHORE_BYTES: usize = 2 << 10;

pub(super) enum Report {
    /// A call waits for I/O or has outstayed its turn, so another may have its core.
    Stalled(Seat),
    Attempted(Box<Call>),
    /// The outputs of `tickets` are stored.
    Confirmed {
        tickets: Vec<Ticket>,
        returned: Vec<Returned>,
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

pub(super) struct Tasks {
    reports: mpsc::UnboundedSender<Report>,
    /// Jobs that run or stand in line.
    jobs: usize,
    line: Line,
    seats: Seats,
    /// How long the last call took, if it had one message and stalled. The next ones are then taken
    /// to stall as well.
    calls_wait: Option<Duration>,
    /// Jobs so far.
    started: u64,
    /// The jobs before `orphans_end` that have not returned.
    orphans: usize,
    orphans_end: u64,
    pub gathering: Gathering,
    chore_bytes: usize,
    batch: usize,
    /// Of the last batch, as a guess at the next.
    last_size: (usize, usize),
    ended: CancellationToken,
    _ends_with_us: DropGuard,
}

impl Tasks {
    pub fn new(reports: mpsc::UnboundedSender<Report>, clock: Clock) -> Self {
        let ended = CancellationToken::new();
        Self {
            reports,
            jobs: 0,
            line: Line::default(),
            seats: Seats::new(clock.is_virtual()),
            calls_wait: None,
            started: 0,
            orphans: 0,
            orphans_end: 0,
            gathering: Gathering::default(),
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
        // What happens on a virtual clock must not depend on the machine's speed.
        let batch = if work.clock.is_virtual() {
            1
        } else {
            self.batch
        };
        let may_call = self.jobs < plan.config.concurrency + self.line_length(work)
            && self.seats.has_core(batch < CHEAP_BATCH)
            && self.gathering.unconfirmed < plan.unconfirmed_limit();
        let messages = if plan.may_batch() { batch } else { 1 };
        may_call.then_some(BatchLimit {
            messages,
            ..LARGEST_BATCH
        })
    }

    /// How many calls end in a millisecond, if they wait and are busy.
    fn busy_pace(&self, work: &Work) -> Option<usize> {
        let took = self.calls_wait.filter(|_| !work.clock.is_virtual())?;
        let pace = self.seats.taken() / (took.as_millis() as usize + 1);
        (pace >= BUSY_CALLS).then_some(pace)
    }

    /// Short enough that jobs seldom go back. With a `rate`, a line would spoil the even spacing.
    fn line_length(&self, work: &Work) -> usize {
        let config = &work.plan.config;
        match self.busy_pace(work) {
            Some(pace) if config.rate.is_none() && self.seats.taken() <= config.concurrency => {
                (pace * LONGEST_IN_LINE.as_millis() as usize / 4).min(config.concurrency)
            }
            _ => 0,
        }
    }

    /// The jobs under way may hold messages of an assignment that has ended.
    pub fn orphan_calls(&mut self) {
        (self.orphans, self.orphans_end) = (self.jobs, self.started);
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
        self.last_size = batch.size();
        let job = Job {
            batch,
            turn,
            work,
            previous,
            number: self.started,
            in_line_since: None,
        };
        self.started += 1;
        self.jobs += 1;
        if self.seats.taken() < job.work.plan.config.concurrency {
            self.seat(job);
        } else {
            self.line.push(job);
        }
    }

    fn seat(&mut self, job: Job) {
        let seat = self.seats.take(self.calls_wait.is_none());
        let task = call::serve(job, seat, self.line.clone(), self.reports.clone());
        match seat.on_spare {
            true => self.spawn(cores::spare(), task),
            false => self.spawn(&Handle::current(), task),
        }
    }

    pub fn start_chore(&mut self, taken: Taken<'_, Bytes>, work: Arc<Work>, now: Time) {
        // Its outputs must not overtake those of its key's earlier messages.
        self.send_outputs(&work, now);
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

    /// Sends the outputs of the calls that have ended, unless more are about to join them.
    pub fn publish(&mut self, work: &Work, now: Time) {
        if self.gathering.is_due(now, self.busy_pace(work).is_some()) {
            self.send_outputs(work, now);
        }
    }

    fn send_outputs(&mut self, work: &Work, now: Time) {
        for report in self.gathering.send(work.clock, now) {
            let reports = self.reports.clone();
            self.spawn(&Handle::current(), async move {
                let _ = reports.send(report.await);
            });
        }
    }

    /// Gives back what a task held, and takes a call's outputs.
    pub fn account(&mut self, report: &mut Report, work: &Work) {
        match report {
            Report::Stalled(seat) => self.seats.stall(*seat),
            Report::Confirmed { bytes, .. } => self.gathering.unconfirmed -= *bytes,
            Report::Chore { bytes, .. } => self.chore_bytes -= *bytes,
            Report::Broken => {}
            Report::Attempted(call) => {
                self.jobs -= 1;
                self.orphans -= usize::from(call.number < self.orphans_end);
                self.gathering
                    .add(&mut call.attempted, std::mem::take(&mut call.batch));
                if let Some(took) = call.took {
                    self.calls_wait = (call.stalled && self.batch == 1).then_some(took);
                    self.fit_batch(call.attempted.results.len(), took);
                }
                if let Some(seat) = call.vacated {
                    self.vacate(seat, work);
                }
            }
        }
    }

    /// One call that lost its core says little, so the size at most halves or doubles.
    fn fit_batch(&mut self, messages: usize, took: Duration) {
        let fitting = CALL_TIME.as_nanos() * messages as u128 / took.as_nanos().max(1);
        let fitting = fitting.min(LARGEST_BATCH.messages as u128) as usize;
        self.batch = fitting.clamp(self.batch.div_ceil(2), 2 * self.batch);
    }

    fn vacate(&mut self, seat: Seat, work: &Work) {
        self.seats.vacate(seat);
        // It may have joined the line after that task had last looked.
        if self.seats.taken() < work.plan.config.concurrency
            && let Some(job) = self.line.pop()
        {
            self.seat(job);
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
