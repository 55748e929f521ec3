//! All the pipelines of one file, from loading it to stopping them.

mod board;
mod connections;
mod loops;
mod reload;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::StreamExt;
use futures::future::{join_all, try_join_all};
use futures::stream::FuturesUnordered;
use tokio::task::JoinSet;

pub use board::{Board, Listed, Phase};
pub use connections::{Connections, EMBEDDED_ELSEWHERE, connect, publish};
pub use reload::Outcome;
pub use watch::Watch;

use crate::broker::kafka::Kafka;
use crate::config::{BrokerKind, Config};
use crate::pipeline::{ChangeKind, Logbook, Pipeline, Plan, Prepared, Tally};
use crate::plugin::Runtime;

/// Loads every pipeline's plugins, and refuses what can be seen to be wrong without a broker.
pub async fn plan(runtime: &Arc<Runtime>, config: &Config) -> Result<Vec<Arc<Plan>>> {
    vet(config)?;
    let mut plans = Vec::new();
    for pipeline in &config.pipelines {
        plans.push(Arc::new(Plan::load(runtime, config, pipeline).await?));
    }
    loops::refuse(config, &plans)?;
    Ok(plans)
}

fn vet(config: &Config) -> Result<()> {
    let file = config.path.display();
    ensure!(
        !config.pipelines.is_empty(),
        "{file} has no `[pipelines.NAME]` table"
    );
    for broker in &config.brokers {
        if let BrokerKind::Kafka(kafka) = &broker.kind {
            Kafka::vet(kafka).map_err(|why| broker.place.error(Some("properties"), why))?;
        }
    }
    Ok(())
}

pub struct Service {
    runtime: Arc<Runtime>,
    config: Config,
    connections: Connections,
    /// Those of pipelines that have failed too.
    plans: BTreeMap<String, Arc<Plan>>,
    logbooks: BTreeMap<String, Arc<Logbook>>,
    pipelines: BTreeMap<String, Pipeline>,
    /// Pipelines that are draining, which a stop waits for even if a reload has been cut short.
    stopping: JoinSet<(String, (Tally, Result<()>))>,
    /// Files that have changed since the last reload that was not refused.
    unloaded: watch::Paths,
    /// Why a pipeline's replacement, or with no name the file, stands refused.
    refusals: BTreeMap<Option<String>, String>,
    board: Board,
    summary: Summary,
}

/// What the pipelines that have stopped did, and the errors that stopped any.
#[derive(Default)]
pub struct Summary {
    pub tallies: BTreeMap<String, Tally>,
    pub errors: Vec<anyhow::Error>,
}

impl Service {
    /// No pipeline reads anything unless all are found to be in order.
    pub async fn start(runtime: Arc<Runtime>, config: Config, board: Board) -> Result<Self> {
        let plans = plan(&runtime, &config).await?;
        let connections = Connections::open(&config, &plans, None).await?;
        let prepare = |plan| Prepared::new(plan, &connections.brokers, runtime.clock(), None, None);
        let mut prepared = try_join_all(plans.iter().cloned().map(prepare)).await?;
        let mut service = Self {
            runtime,
            config,
            connections,
            plans: (plans.into_iter())
                .map(|plan| (plan.config.name.clone(), plan))
                .collect(),
            logbooks: BTreeMap::new(),
            pipelines: BTreeMap::new(),
            stopping: JoinSet::new(),
            unloaded: watch::Paths::new(),
            refusals: BTreeMap::new(),
            board,
            summary: Summary::default(),
        };
        for ready in &mut prepared {
            let (logbook, plan) = (service.open_logbook(ready), ready.plan());
            logbook.note_change(ChangeKind::Started, reload::handler_of(plan), Some(plan));
        }
        match service.start_all(prepared).await {
            Ok(()) => {
                service.show();
                service.board.view().phase = Phase::Running;
                Ok(service)
            }
            Err(error) => {
                service.stop().await;
                Err(error)
            }
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Whether every pipeline has settled everything, and none has given another more to do since.
    pub async fn is_idle(&self) -> bool {
        let tallies = || join_all(self.pipelines.values().map(Pipeline::tally));
        let before = tallies().await;
        let answers = join_all(self.pipelines.values().map(Pipeline::is_idle)).await;
        let is_idle = |answer: Result<bool>| {
            answer
                .inspect_err(|error| tracing::debug!("{error:#}"))
                .unwrap_or(false)
        };
        answers.into_iter().all(is_idle) && before == tallies().await
    }

    /// Notes the pipelines that have failed, and returns whether any still runs.
    pub async fn tend(&mut self) -> bool {
        let ended = self
            .pipelines
            .iter()
            .filter(|(_, pipeline)| pipeline.has_ended());
        self.stop_some(ended.map(|(name, _)| name.clone()).collect())
            .await;
        self.connections.report_dropped().await;
        !self.pipelines.is_empty()
    }

    pub async fn stop(mut self) -> Summary {
        self.board.view().phase = Phase::Stopping;
        self.stop_some(self.pipelines.keys().cloned().collect())
            .await;
        self.connections.report_dropped().await;
        self.summary
    }

    async fn start_all(&mut self, prepared: Vec<Prepared>) -> Result<()> {
        let mut result = Ok(());
        let start = async |ready: Prepared| (ready.plan().config.name.clone(), ready.start().await);
        let mut starting: FuturesUnordered<_> = prepared.into_iter().map(start).collect();
        while let Some((name, started)) = starting.next().await {
            self.logbooks[&name].pages().error = started.as_ref().err().map(|it| format!("{it:#}"));
            match started {
                Ok(pipeline) => drop(self.pipelines.insert(name, pipeline)),
                Err(error) => result = Err(error),
            }
        }
        result
    }

    /// Gives a new version of a pipeline the logbook of its name.
    fn open_logbook(&mut self, prepared: &mut Prepared) -> Arc<Logbook> {
        let name = prepared.plan().config.name.clone();
        let logbook = self.logbooks.entry(name).or_default();
        prepared.keep_logbook(logbook.clone());
        logbook.clone()
    }

    async fn stop_some(&mut self, names: Vec<String>) {
        for name in names {
            let pipeline = self.pipelines.remove(&name).expect("it is running");
            self.stopping.spawn(async { (name, pipeline.stop().await) });
        }
        while let Some(stopped) = self.stopping.join_next().await {
            let (name, (tally, result)) = stopped.expect("`stop` reports a driver's panic");
            if let (Some(logbook), Err(error)) = (self.logbooks.get(&name), &result) {
                logbook.pages().error = Some(format!("{error:#}"));
            }
            *self.summary.tallies.entry(name).or_default() += tally;
            self.summary.errors.extend(result.err());
        }
    }
}
