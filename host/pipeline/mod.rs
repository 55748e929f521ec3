//! Drives one pipeline: moves messages between a broker, the scheduler and the plugins.

mod attempt;
mod call;
mod chore;
mod copies;
pub mod cores;
mod drain;
mod driver;
mod gathering;
mod inspect;
mod intake;
mod journal;
mod ladder;
mod lines;
mod logbook;
mod lookout;
mod outbox;
mod outputs;
mod parcel;
mod plan;
mod probation;
mod remote;
mod returns;
mod run;
mod seats;
mod tasks;
mod wiring;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

pub use inspect::{Held, Listing, Snapshot};
pub use journal::{Happening, Observer, Tally};
pub use ladder::Ladder;
pub use logbook::{Change, ChangeKind, Counts, Failures, Logbook, Pages};
pub use lookout::Heard;
pub use plan::{Plan, Role};
pub use remote::{Remote, Retried};
pub use wiring::{Brokers, Survey, survey};

use crate::broker::{Event, Feed, Source, Subscription};
use crate::message::Clock;
use driver::{Command, Driver};
use wiring::Wiring;
use work::Work;

/// A pipeline whose topics are in place, and which has read nothing yet.
pub struct Prepared {
    work: Arc<Work>,
    subscription: Subscription,
}

/// A running pipeline.
pub struct Pipeline {
    work: Arc<Work>,
    subscription: Subscription,
    commands: mpsc::UnboundedSender<Command>,
    remote: Remote,
    driver: JoinHandle<(Tally, Result<()>)>,
}

impl Prepared {
    /// Checks the topics that it reads and writes, and creates those that are Reprise's own. It goes
    /// on with the producers of the pipeline that it is to replace, which keeps outputs in order.
    pub async fn new(
        plan: Arc<Plan>,
        brokers: &Brokers,
        clock: Clock,
        observer: Option<Observer>,
        replaces: Option<&Pipeline>,
    ) -> Result<Self> {
        let earlier = replaces.map(|pipeline| &pipeline.work.wiring);
        let wiring = Wiring::new(&plan, brokers, earlier).await?;
        let subscription = wiring.subscription(&plan);
        let work = Arc::new(Work::new(plan, wiring, clock, observer));
        Ok(Self { work, subscription })
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.work.plan
    }

    /// Has it go on in the logbook of the versions before it.
    pub fn keep_logbook(&mut self, logbook: Arc<Logbook>) {
        let work = Arc::get_mut(&mut self.work).expect("it has not been started");
        work.journal.logbook = logbook;
    }

    pub async fn start(self) -> Result<Pipeline> {
        let Work { plan, wiring, .. } = &*self.work;
        let (feed, events) = Feed::new(plan.read_ahead());
        let source = wiring
            .broker
            .subscribe(self.subscription.clone(), feed)
            .await;
        let source = source.with_context(|| format!("starting pipeline `{}`", plan.config.name))?;
        Ok(self.start_from(source, events))
    }

    /// Joins no group, but takes the messages of this source.
    pub fn start_from(
        self,
        source: Box<dyn Source>,
        events: mpsc::UnboundedReceiver<Event>,
    ) -> Pipeline {
        let Self { work, subscription } = self;
        let (commands, inbox) = mpsc::unbounded_channel();
        let driver = tokio::spawn(Driver::new(work.clone(), source).run(events, inbox));
        Pipeline {
            remote: Remote::new(&commands),
            work,
            subscription,
            commands,
            driver,
        }
    }
}

impl Pipeline {
    pub fn plan(&self) -> &Arc<Plan> {
        &self.work.plan
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// Goes over to `next` without leaving the group, or hands it back if that cannot be done.
    pub fn swap(&mut self, next: Prepared) -> Result<(), Prepared> {
        let topics = |it: &Subscription| {
            it.topics
                .iter()
                .map(|(topic, _)| topic.clone())
                .collect::<BTreeSet<_>>()
        };
        let same_order = self.subscription.order == next.subscription.order;
        if !Arc::ptr_eq(&self.work.wiring.broker, &next.work.wiring.broker)
            || topics(&self.subscription) != topics(&next.subscription)
            || !(same_order || next.work.plan.protocol == crate::broker::Protocol::Kafka)
        {
            return Err(next);
        }
        self.work = next.work.clone();
        self.send(Command::Swap(next.work));
        Ok(())
    }

    /// What it has done so far. None once it has ended.
    pub async fn tally(&self) -> Option<Tally> {
        self.remote.ask(|driver, _| driver.tally).await
    }

    pub async fn breaker_is_open(&self) -> bool {
        let is_open = self.remote.ask(|it, _| it.scheduler.breaker_is_open());
        is_open.await.unwrap_or(false)
    }

    /// Whether its group has settled everything, on retry topics too.
    pub async fn is_idle(&self) -> Result<bool> {
        match self.remote.ask(|driver, _| driver.ask_if_idle()).await {
            Some(Some(question)) => question.await,
            _ => Ok(false),
        }
    }

    /// Whether it has stopped by itself, which it does only for an error.
    pub fn has_ended(&self) -> bool {
        self.driver.is_finished()
    }

    /// Drains, commits and leaves the group.
    pub async fn stop(self) -> (Tally, Result<()>) {
        self.send(Command::Stop);
        let (tally, result) = self
            .driver
            .await
            .unwrap_or_else(|panic| (Tally::default(), Err(panic.into())));
        (
            tally,
            result.with_context(|| format!("pipeline `{}`", self.work.plan.config.name)),
        )
    }

    fn send(&self, command: Command) {
        // A driver that has ended tells why in `stop`.
        let _ = self.commands.send(command);
    }
}
