//! What the service shows of itself to the admin side, which must be able to answer while the
//! service is busy starting, reloading or stopping.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use super::Service;
use crate::config::Config;
use crate::pipeline::{Brokers, Logbook, Plan, Remote};
use crate::plugin::Runtime;

#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<View>>);

#[derive(Clone, Default)]
pub struct View {
    pub phase: Phase,
    /// Why the files on disk are not what runs.
    pub refused: Option<String>,
    pub pipelines: BTreeMap<String, Listed>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Starting,
    Running,
    Stopping,
}

/// A pipeline of the file, which may have ended.
#[derive(Clone)]
pub struct Listed {
    pub plan: Arc<Plan>,
    pub config: Arc<Config>,
    pub runtime: Arc<Runtime>,
    pub brokers: Brokers,
    pub logbook: Arc<Logbook>,
    /// None unless it was running when the service last looked.
    pub remote: Option<Remote>,
}

impl Board {
    pub fn view(&self) -> MutexGuard<'_, View> {
        self.0.lock().expect("no holder panics")
    }
}

impl Service {
    pub(super) fn show(&self) {
        let config = Arc::new(self.config.clone());
        let list = |(name, plan): (&String, &Arc<Plan>)| {
            let listed = Listed {
                plan: plan.clone(),
                config: config.clone(),
                runtime: self.runtime.clone(),
                brokers: self.connections.brokers.clone(),
                logbook: self.logbooks[name].clone(),
                remote: self.pipelines.get(name).map(|it| it.remote().clone()),
            };
            (name.clone(), listed)
        };
        let mut view = self.board.view();
        view.pipelines = self.plans.iter().map(list).collect();
        view.refused = self.refusals.values().next().cloned();
    }
}
