//! Applies an edited file, or replaced plugins, to a running service.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::watch::Paths;
use super::{Connections, Service, Watch, loops};
use crate::config::{self, Config};
use crate::pipeline::{ChangeKind, Plan, Prepared};

/// What a reload is to do, all of it loaded and checked.
struct Change {
    config: Config,
    connections: Connections,
    /// The pipelines that are new or different.
    prepared: Vec<Prepared>,
    /// The pipelines whose files were read, each with why it stays as it is, if it was refused.
    verdicts: Vec<(String, Option<anyhow::Error>)>,
}

/// One thing that a reload did, or refused to do.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// None for the file as a whole.
    pub pipeline: Option<String>,
    pub kind: ChangeKind,
    pub detail: String,
}

impl Service {
    /// An edit is applied whole or not at all. A plugin file that does not load holds back only the
    /// pipelines that use it. The future may be dropped, in order to stop.
    pub async fn reload(&mut self, watch: &mut Watch, changed: Paths) -> Vec<Outcome> {
        self.unloaded.extend(changed.iter().cloned());
        let edited = async {
            let mut config = Config::load(&self.config.path)?;
            watch.include(&config);
            self.keep_groups(&mut config);
            self.prepare(config, &self.unloaded).await
        };
        let mut outcomes = match edited.await {
            Ok(change) => {
                self.unloaded.clear();
                self.refusals.remove(&None);
                return self.apply(change).await;
            }
            Err(error) => vec![self.refuse(None, &error)],
        };
        // A plugin that came together with a refused edit may depend on it. A later one goes ahead.
        if !changed.contains(&self.config.path) {
            match self.prepare(self.config.clone(), &changed).await {
                Ok(change) => outcomes.extend(self.apply(change).await),
                Err(error) => outcomes.push(self.refuse(None, &error)),
            }
        }
        outcomes
    }

    /// Makes known that a pipeline's replacement, or else the file, is not in force.
    pub fn refuse(&mut self, pipeline: Option<String>, error: &anyhow::Error) -> Outcome {
        // The lines after the first quote the file.
        let error = format!("{error:#}");
        let reason = error.lines().next().unwrap_or_default();
        tracing::error!(
            pipeline,
            reason,
            "not reloaded: the old version goes on serving, but a restart would meet the same file"
        );
        for (name, logbook) in &self.logbooks {
            if pipeline.as_ref().is_none_or(|refused| refused == name) {
                logbook.note_change(ChangeKind::Refused, reason, None);
            }
        }
        self.refusals.insert(pipeline.clone(), reason.into());
        self.board.view().refused = Some(reason.into());
        Outcome {
            pipeline,
            kind: ChangeKind::Refused,
            detail: reason.into(),
        }
    }

    /// Of the pipelines that are not edited, only those that use a file in `changed` are loaded.
    async fn prepare(&self, config: Config, changed: &Paths) -> Result<Change> {
        super::vet(&config)?;
        // Each pipeline's plan, and whether the edit depends on it.
        let (mut plans, mut edits, mut verdicts) = (Vec::new(), Vec::new(), Vec::new());
        for pipeline in &config.pipelines {
            let load = async || Plan::load(&self.runtime, &config, pipeline).await;
            let unedited = self.unedited(&config, pipeline);
            edits.push(unedited.is_none());
            plans.push(match unedited {
                None => Arc::new(load().await?),
                Some(old) if !pipeline.files().any(|it| changed.contains(it)) => old.clone(),
                Some(old) => match load().await {
                    Ok(new) if new.has_same_code(old) => {
                        verdicts.push((pipeline.name.clone(), None));
                        old.clone()
                    }
                    Ok(new) => Arc::new(new),
                    Err(error) => {
                        verdicts.push((pipeline.name.clone(), Some(error)));
                        old.clone()
                    }
                },
            });
        }
        loops::refuse(&config, &plans)?;
        let connections = Connections::open(&config, &plans, Some(&self.connections)).await?;

        let mut prepared = Vec::new();
        for (plan, is_edit) in plans.into_iter().zip(edits) {
            let name = plan.config.name.clone();
            let running = self.pipelines.get(&name);
            if running.is_some_and(|it| Arc::ptr_eq(it.plan(), &plan)) {
                continue;
            }
            let (brokers, clock) = (&connections.brokers, self.runtime.clock());
            match Prepared::new(plan, brokers, clock, None, running).await {
                Ok(ready) => {
                    verdicts.insert(0, (name, None));
                    prepared.push(ready);
                }
                Err(error) if is_edit => return Err(error),
                Err(error) => verdicts.push((name, Some(error))),
            }
        }
        Ok(Change {
            config,
            connections,
            prepared,
            verdicts,
        })
    }

    /// The plan in force, if `config` says the same about this pipeline and its brokers.
    fn unedited(&self, config: &Config, pipeline: &config::Pipeline) -> Option<&Arc<Plan>> {
        let output = pipeline.output.iter().map(|output| &output.broker);
        let mut brokers = output.chain([&pipeline.broker]);
        self.plans.get(&pipeline.name).filter(|plan| {
            plan.config == *pipeline
                && brokers.all(|name| self.config.broker(name) == config.broker(name))
        })
    }

    async fn apply(&mut self, change: Change) -> Vec<Outcome> {
        (self.config, self.connections) = (change.config, change.connections);
        let mut outcomes = Vec::new();
        for (name, refusal) in change.verdicts {
            match refusal {
                Some(error) => outcomes.push(self.refuse(Some(name), &error)),
                None => drop(self.refusals.remove(&Some(name))),
            }
        }
        let is_kept = |name: &String| self.config.pipeline(name).is_some();
        self.plans.retain(|name, _| is_kept(name));
        self.logbooks.retain(|name, _| is_kept(name));
        (self.refusals).retain(|name, _| name.as_ref().is_none_or(is_kept));
        let gone = self.pipelines.keys().filter(|name| !is_kept(name));
        let mut stopping: Vec<_> = gone.cloned().collect();
        for pipeline in &stopping {
            tracing::info!(pipeline, "removing");
            outcomes.push(Outcome {
                pipeline: Some(pipeline.clone()),
                kind: ChangeKind::Removed,
                detail: "it is no longer in the file".into(),
            });
        }

        let mut starting = Vec::new();
        for mut prepared in change.prepared {
            let (logbook, plan) = (self.open_logbook(&mut prepared), prepared.plan().clone());
            let pipeline = &plan.config.name;
            let before = self.plans.insert(pipeline.clone(), plan.clone());
            let kind = match self.pipelines.get_mut(pipeline) {
                None => {
                    tracing::info!(pipeline, "adding");
                    starting.push(prepared);
                    ChangeKind::Started
                }
                Some(running) => match running.swap(prepared) {
                    Ok(()) => {
                        tracing::info!(pipeline, handler = plan.handler.digest(), "swapped");
                        ChangeKind::Swapped
                    }
                    Err(prepared) => {
                        tracing::info!(pipeline, "reconnecting");
                        stopping.push(pipeline.clone());
                        starting.push(prepared);
                        ChangeKind::Reconnected
                    }
                },
            };
            let before = before.filter(|_| kind != ChangeKind::Started);
            let detail = before.map_or_else(|| handler_of(&plan), |it| difference(&it, &plan));
            logbook.note_change(kind, detail.clone(), Some(&plan));
            outcomes.push(Outcome {
                pipeline: Some(pipeline.clone()),
                kind,
                detail,
            });
        }
        self.stop_some(stopping).await;
        if let Err(error) = self.start_all(starting).await {
            let detail = format!("{error:#}");
            tracing::error!("{}", crate::text::printable(&detail));
            self.summary.errors.push(error);
            outcomes.push(Outcome {
                pipeline: None,
                kind: ChangeKind::Refused,
                detail,
            });
        }
        self.show();
        outcomes
    }

    /// A typo in a group's name would run the topic's whole history again.
    fn keep_groups(&self, config: &mut Config) {
        for edited in &mut config.pipelines {
            let before = self.config.pipeline(&edited.name);
            if let Some(before) = before.filter(|before| before.group != edited.group) {
                tracing::warn!(
                    pipeline = edited.name,
                    group = before.group,
                    "a new `group` takes effect at the next restart"
                );
                edited.group.clone_from(&before.group);
            }
        }
    }
}

pub(super) fn handler_of(plan: &Plan) -> String {
    format!("{} {}", plan.handler.name, plan.handler.version())
}

/// Names the plugins that are new. Settings may be secret.
fn difference(old: &Plan, new: &Plan) -> String {
    let mut parts = Vec::new();
    for plugin in new.plugins() {
        let (name, version) = (&plugin.name, plugin.version());
        match old.plugins().find(|it| it.name == *name) {
            Some(before) if before.version() == version => {}
            Some(before) => parts.push(format!("{name} {} → {version}", before.version())),
            None => parts.push(format!("{name} {version}")),
        }
    }
    if old.config != new.config || parts.is_empty() {
        parts.push("new settings".into());
    }
    parts.join(", ")
}
