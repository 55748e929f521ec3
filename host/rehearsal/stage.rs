//! Runs a case on a clock that jumps to the next timer whenever nothing is left to do.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, sleep_until};

use super::ledger::Ledger;
use super::replies::Canned;
use super::sample::Arrival;
use super::{Case, Verdict};
use crate::broker::memory::Memory;
use crate::broker::{Broker, Protocol};
use crate::config::Config;
use crate::message::{Clock, Frame, Headers};
use crate::pipeline::{Brokers, Observer, Plan, Prepared};
use crate::plugin::Runtime;
use crate::service;

/// A plugin that spins, or is retried without a pause, uses up real time and not virtual time.
const PATIENCE: Duration = Duration::from_secs(60);
/// How often a case is looked at, in virtual time.
const TICK: Duration = Duration::from_secs(1);

/// Runs cases one after another. All that they share is compiled code.
pub struct Stage {
    config: Config,
    compiler: Arc<Runtime>,
    /// Keeps the last case's code compiled.
    last_plan: Option<Arc<Plan>>,
}

/// One case while it runs.
struct Scene<'a> {
    case: &'a Case,
    plan: Arc<Plan>,
    clock: Clock,
    broker: Memory,
    ledger: Arc<Mutex<Ledger>>,
}

impl Stage {
    pub fn new(config: Config) -> Result<Self> {
        Ok(Self {
            config,
            compiler: Runtime::new(Clock::System, None)?,
            last_plan: None,
        })
    }

    pub fn run(&mut self, case: &Case) -> Result<Verdict> {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()?
            .block_on(self.play(case))
    }

    async fn play(&mut self, case: &Case) -> Result<Verdict> {
        let (start, anchor) = (case.start, Instant::now());
        let clock = Clock::Virtual { start, anchor };
        let network = Canned::new(case.replies.clone());
        let runtime = self.compiler.with(clock, Arc::new(network.clone()));
        let config = Config {
            pipelines: vec![case.pipeline.clone()],
            ..self.config.clone()
        };
        let plan = service::plan(&runtime, &config).await?.remove(0);
        self.last_plan = Some(plan.clone());
        let scene = Scene {
            case,
            broker: Memory::new(plan.protocol, clock),
            plan,
            clock,
            ledger: Arc::default(),
        };
        let (plan, observer) = (scene.plan.clone(), Some(scene.observer()));
        let prepared = Prepared::new(plan, &scene.brokers(&config), clock, observer, None).await?;
        let pipeline = prepared.start().await?;

        let began = std::time::Instant::now();
        let watch = async {
            while !pipeline.has_ended() {
                if let Some(request) = network.unanswered() {
                    return Some(format!("no reply fits the request {request}"));
                }
                if scene.ledger().ended == case.arrivals.len() {
                    break;
                }
                if began.elapsed() > PATIENCE {
                    let patience = humantime::format_duration(PATIENCE);
                    return Some(format!("it was stopped after {patience} of real time"));
                }
                sleep(TICK).await;
            }
            None
        };
        let trouble = tokio::select! {
            biased;
            () = scene.send_all(anchor) => None,
            trouble = watch => trouble,
        };
        let stories = std::mem::take(&mut *scene.ledger()).stories;
        let verdict = Verdict::new(case, &stories, scene.plan.protocol, trouble, clock.now());
        pipeline.stop().await.1?;
        Ok(verdict)
    }
}

impl Scene<'_> {
    fn brokers(&self, config: &Config) -> Brokers {
        let stand_in = |name: &String| -> Arc<dyn Broker> {
            if *name == self.plan.config.broker {
                return Arc::new(self.broker.clone());
            }
            Arc::new(Memory::new(config.broker(name).kind.protocol(), self.clock))
        };
        let names = config.brokers.iter().map(|broker| &broker.name);
        names.map(|name| (name.clone(), stand_in(name))).collect()
    }

    fn observer(&self) -> Observer {
        let (ledger, clock) = (self.ledger.clone(), self.clock);
        Arc::new(move |frame, happening| {
            let mut ledger = ledger.lock().expect("no holder panics");
            ledger.note(frame, happening, clock.now());
        })
    }

    /// Returns at the case's limit.
    async fn send_all(&self, began: Instant) {
        for arrival in &self.case.arrivals {
            if arrival.at > began.elapsed() {
                sleep_until(began + arrival.at).await;
            }
            self.send(arrival);
        }
        sleep_until(began + self.case.limit).await;
    }

    fn send(&self, arrival: &Arrival) {
        let (sample, now) = (&self.case.samples[arrival.sample], self.clock.now());
        let (key, value) = (sample.key(arrival.n), sample.value(arrival.n));
        let (partition, offset) = (sample.partition, arrival.offset);
        let (offset, message_id) = match self.plan.protocol {
            Protocol::Kafka => (offset, None),
            Protocol::Pulsar => (-1, Some(format!("0:{offset}:{partition}"))),
        };
        let frame = Frame {
            topic: self.plan.sources[sample.topic].as_bytes(),
            partition,
            offset,
            message_id: message_id.as_deref(),
            timestamp_ms: sample.timestamp(now).0,
            key: key.as_deref(),
            value: value.as_deref(),
            headers: Headers::new(&sample.headers),
            ..Frame::default()
        };
        self.ledger().arrive(&frame, now);
        self.broker.append(&frame);
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }
}
