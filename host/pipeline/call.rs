//! The task that makes calls: one batch after another, for as long as any stands in line.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::attempt::{Attempted, Batch};
use super::seats::Seat;
use super::tasks::Report;
use super::work::Work;
use crate::schedule::Turn;

/// A batch that has stood in line for longer goes back unattempted, because a stop, a pause or the
/// breaker may have come since.
pub(super) const LONGEST_IN_LINE: Duration = Duration::from_millis(20);

/// A batch that the scheduler has handed out.
pub(super) struct Job {
    pub batch: Batch,
    pub turn: Turn,
    pub work: Arc<Work>,
    /// The version before a swap, for as long as the new one is on probation.
    pub previous: Option<Arc<Work>>,
    pub number: u64,
    pub in_line_since: Option<Instant>,
}

/// A job that has ended.
pub(super) struct Call {
    pub batch: Batch,
    pub work: Arc<Work>,
    pub turn: Turn,
    pub number: u64,
    pub attempted: Attempted,
    /// None if it went back unattempted.
    pub took: Option<Duration>,
    pub stalled: bool,
    /// Set if its task has ended too.
    pub vacated: Option<Seat>,
}

/// Jobs that wait for a task. A task that goes straight on to the next finds its instance still in
/// the processor's cache, which saves about a sixth when there are thousands of instances.
#[derive(Clone, Default)]
pub(super) struct Line(Arc<Mutex<VecDeque<Job>>>);

impl Line {
    pub fn push(&self, mut job: Job) {
        job.in_line_since = Some(Instant::now());
        self.jobs().push_back(job);
    }

    pub fn pop(&self) -> Option<Job> {
        self.jobs().pop_front()
    }

    fn jobs(&self) -> MutexGuard<'_, VecDeque<Job>> {
        self.0.lock().expect("no holder panics")
    }
}

pub(super) async fn serve(
    first: Job,
    mut seat: Seat,
    line: Line,
    reports: mpsc::UnboundedSender<Report>,
) {
    let (mut next, mut began) = (Some(first), Instant::now());
    while let Some(job) = next {
        let is_stale = (job.in_line_since).is_some_and(|since| began - since > LONGEST_IN_LINE);
        let mut stalled = false;
        let attempted = if is_stale {
            job.batch.untouched()
        } else {
            let mut attempt = pin!(job.batch.attempt(&job.work, job.previous.as_deref()));
            poll_fn(|context| {
                let poll = attempt.as_mut().poll(context);
                stalled |= poll.is_pending();
                if stalled && std::mem::take(&mut seat.on_core) {
                    let _ = reports.send(Report::Stalled(seat));
                }
                poll
            })
            .await
        };
        let ended = Instant::now();
        // A task that holds a core has no business with the line, which is for calls that wait.
        next = if seat.on_core { None } else { line.pop() };
        let call = Call {
            batch: job.batch,
            work: job.work,
            turn: job.turn,
            number: job.number,
            attempted,
            took: (!is_stale).then(|| ended - began),
            stalled,
            vacated: next.is_none().then_some(seat),
        };
        let _ = reports.send(Report::Attempted(Box::new(call)));
        began = ended;
    }
}
