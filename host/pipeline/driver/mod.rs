//! The task that owns a pipeline's scheduler.

mod reports;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures::future::BoxFuture;
use tokio::sync::mpsc;

use super::drain::Drains;
use super::inspect::Counted;
use super::intake::Intake;
use super::journal::Tally;
use super::logbook::Logbook;
use super::probation::Probation;
use super::tasks::{Report, Tasks};
use super::work::Work;
use crate::broker::{Event, Source};
use crate::config::RetryMode;
use crate::message::{Assignment, Position, Time};
use crate::schedule::{Arrivals, Limits, Scheduler, Ticket};

/// Due times are on the wall clock, which may be set while the driver sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub(super) enum Command {
    Swap(Arc<Work>),
    Ask(Question),
    Stop,
}

type Question = Box<dyn FnOnce(&mut Driver, Time) + Send>;

pub(super) struct Driver {
    pub work: Arc<Work>,
    probation: Option<Probation>,
    pub source: Box<dyn Source>,
    pub scheduler: Scheduler<Bytes>,
    pub intake: Intake,
    pub drains: Drains,
    pub tasks: Tasks,
    reports: mpsc::UnboundedReceiver<Report>,
    /// Not yet told to the source.
    pub settled: Vec<(Assignment, Position)>,
    /// Stuck messages that are to be skipped when their chore ends, and who counts them.
    pub skipping: BTreeMap<Ticket, mpsc::UnboundedSender<usize>>,
    pub counted: Counted,
    next_commit: Time,
    breaker_was_open: bool,
    pub tally: Tally,
    error: Option<anyhow::Error>,
}

impl Driver {
    pub fn new(work: Arc<Work>, source: Box<dyn Source>) -> Self {
        let (reporter, reports) = mpsc::unbounded_channel();
        source.set_time_to_end(work.plan.config.drain_timeout);
        let mut scheduler = Scheduler::new(limits(&work));
        scheduler.set_paused(work.journal.logbook.pages().paused);
        Self {
            scheduler,
            tasks: Tasks::new(reporter, work.clock),
            work,
            probation: None,
            source,
            intake: Intake::default(),
            drains: Drains::default(),
            reports,
            settled: Vec::new(),
            skipping: BTreeMap::new(),
            counted: None,
            next_commit: Time(0),
            breaker_was_open: false,
            tally: Tally::default(),
            error: None,
        }
    }

    pub async fn run(
        mut self,
        mut events: mpsc::UnboundedReceiver<Event>,
        mut commands: mpsc::UnboundedReceiver<Command>,
    ) -> (Tally, Result<()>) {
        loop {
            // Results come before new messages, because they free keys and memory.
            let now = self.work.clock.now();
            while let Ok(report) = self.reports.try_recv() {
                self.on_report(report, now);
            }
            while let Ok(event) = events.try_recv() {
                self.on_event(event, now);
            }
            self.dispatch(now);
            self.tell_source(now);
            // What a source delivered before it failed is still handled.
            let is_spent = self.intake.is_empty() || self.scheduler.is_paused();
            if self.error.is_some() && is_spent && self.scheduler.is_at_rest() {
                self.stop(now);
            }
            if self.release_drained(now) {
                break;
            }
            let now = || self.work.clock.now();
            let sleep = tokio::time::sleep(self.next_wake(now()).since(now()).min(LONGEST_SLEEP));
            let clock = self.work.clock;
            tokio::select! {
                biased;
                command = commands.recv(), if !(commands.is_closed() && self.drains.is_stopping()) => {
                    self.obey(command.unwrap_or(Command::Stop), clock.now());
                }
                Some(report) = self.reports.recv() => self.on_report(report, clock.now()),
                Some(event) = events.recv() => self.on_event(event, clock.now()),
                () = sleep => {}
            }
        }
        drop((self.tasks, commands));
        let closed = self.source.close().await;
        (self.tally, self.error.map_or(closed, Err))
    }

    fn next_wake(&self, now: Time) -> Time {
        let others = [
            self.scheduler.next_wake(now),
            self.drains.next_deadline(),
            self.tasks.gathering.next_due(),
        ];
        others
            .into_iter()
            .flatten()
            .fold(self.next_commit, Time::min)
    }

    fn dispatch(&mut self, now: Time) {
        self.tasks.publish(&self.work, now);
        self.probation.take_if(|it| it.is_over(now));
        self.scheduler.wake(now);
        loop {
            let limit = self.tasks.next_batch(&self.work);
            let wanted = limit.filter(|_| !self.tasks.has_orphans());
            let wanted = wanted.map_or(0, |limit| self.scheduler.wants(limit.messages));
            let admitted =
                self.intake
                    .admit(wanted, &mut self.scheduler, &*self.source, &self.work, now);
            let Some(limit) = limit else { break };
            let mut batch = None;
            let turn = self.scheduler.take_attempts(limit, now, |taken| {
                batch
                    .get_or_insert_with(|| self.tasks.empty_batch())
                    .push(taken);
            });
            match batch.zip(turn) {
                Some((batch, turn)) => {
                    let previous = self.probation.as_ref().map(|it| it.previous.clone());
                    self.tasks
                        .start_call(batch, turn, self.work.clone(), previous);
                }
                None if admitted == 0 => break,
                None => {}
            }
        }
        while self.tasks.may_start_chore(&self.work)
            && let Some(taken) = self.scheduler.take_chore()
        {
            self.tasks.start_chore(taken, self.work.clone(), now);
        }
    }

    fn tell_source(&mut self, now: Time) {
        self.settled.append(&mut self.intake.skipped);
        if !self.settled.is_empty() {
            self.source.settle(&self.settled);
            self.settled.clear();
        }
        self.scheduler
            .poll_pauses(|assignment, paused| self.source.pause(assignment, paused));
        let interval = self.work.plan.config.commit_interval;
        // The second test catches a clock that has been set back.
        if now >= self.next_commit || self.next_commit > now.after(interval) {
            self.source.commit(self.scheduler.poll_progress());
            self.next_commit = now.after(interval);
        }
    }

    fn on_event(&mut self, event: Event, now: Time) {
        match event {
            Event::Assigned {
                assignment, topic, ..
            } => {
                let rung = self
                    .work
                    .wiring
                    .ladder
                    .find(&topic)
                    .filter(|rung| rung.source.is_some());
                // In the other modes copies do not move on, and wait out their whole time here.
                let rung = rung.filter(|_| self.work.plan.config.retry_mode == RetryMode::Topic);
                let arrivals = rung.map_or(Arrivals::Unordered, |_| Arrivals::InDueOrder);
                self.scheduler
                    .assign(assignment, self.work.plan.config.order, arrivals);
                self.intake.open(assignment, topic);
                if self.drains.is_stopping() {
                    self.drain(&[assignment], now);
                }
            }
            Event::Chunk(chunk, credit) => {
                let topic = self.intake.topic(chunk.assignment);
                if topic.is_some_and(|topic| self.work.plan.sources.contains(topic)) {
                    self.logbook().pages().counts.received += chunk.rows.len() as u64;
                }
                self.intake.push(chunk, credit);
            }
            Event::Unread(assignment) => drop(self.intake.unreading.remove(&assignment)),
            Event::Revoking(assignment) => self.drain(&[assignment], now),
            Event::Lost(assignment) => self.abandon(assignment, now),
            Event::Failed(error) => {
                self.note_error(error);
                self.intake.seal();
            }
        }
    }

    fn obey(&mut self, command: Command, now: Time) {
        match command {
            Command::Swap(work) => self.swap(work, now),
            Command::Ask(question) => question(self, now),
            Command::Stop => self.stop(now),
        }
    }

    /// A question for the broker, unless the pipeline itself holds something.
    pub fn ask_if_idle(&mut self) -> Option<BoxFuture<'static, Result<bool>>> {
        let is_empty = self.scheduler.is_empty() && self.intake.is_empty();
        (is_empty && !self.drains.is_stopping()).then(|| {
            self.source.commit(self.scheduler.poll_progress());
            self.source.is_idle()
        })
    }

    pub fn logbook(&self) -> &Logbook {
        &self.work.journal.logbook
    }

    pub fn note_breaker(&mut self) {
        let (pipeline, is_open) = (
            &self.work.plan.config.name,
            self.scheduler.breaker_is_open(),
        );
        match (
            std::mem::replace(&mut self.breaker_was_open, is_open),
            is_open,
        ) {
            (false, true) => tracing::error!(
                pipeline,
                "the breaker has opened: one attempt at a time until one succeeds"
            ),
            (true, false) => tracing::info!(pipeline, "the breaker has closed"),
            _ => {}
        }
    }

    fn swap(&mut self, work: Arc<Work>, now: Time) {
        self.probation = Probation::begin(self.probation.take(), self.work.clone(), &work);
        self.adopt(work, now);
    }

    fn adopt(&mut self, work: Arc<Work>, now: Time) {
        let old = std::mem::replace(&mut self.work, work);
        if old.plan.config != self.work.plan.config {
            self.scheduler.set_limits(limits(&self.work));
            self.source
                .set_time_to_end(self.work.plan.config.drain_timeout);
        }
        if old.plan.config.order != self.work.plan.config.order {
            // Chains are formed on arrival, so what is held must arrive again.
            self.drain(&self.scheduler.assignments(), now);
        }
        // Freeing large instances takes long enough to be felt as a pause.
        tokio::task::spawn_blocking(move || old.plan.plugins().for_each(|plugin| plugin.rest()));
    }

    fn note_error(&mut self, error: anyhow::Error) {
        let pipeline = self.work.plan.config.name.as_str();
        tracing::error!(
            pipeline,
            "stopping: {}",
            crate::text::printable(&format!("{error:#}"))
        );
        let error = self.error.get_or_insert(error);
        self.work.journal.logbook.pages().error = Some(format!("{error:#}"));
    }
}

fn limits(work: &Work) -> Limits {
    let config = &work.plan.config;
    Limits {
        buffer: config.buffer,
        rate: config.rate,
        breaker: config.breaker,
    }
}
