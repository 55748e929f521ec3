//! Loading a plugin: compile it, set up a first instance, and settle what it is granted.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow};
use url::Url;
use wasmtime::Store;
use wasmtime_wasi::WasiCtxBuilder;

use super::bindings::setup;
use super::growth::{Growth, Share};
use super::http::Gate;
use super::instance::{Export, Instance, guarded};
use super::output::Log;
use super::sandbox::Sandbox;
use super::{Context, Hook, Plugin, Runtime};
use crate::config::{self, Code};
use crate::message::{Failure, failure, kind};
use crate::text::{clip, printable};

/// Setting up an instance may take this long, however short `sandbox.timeout` is.
const SETUP_TIME: Duration = Duration::from_secs(10);

/// Why an instance could not be made.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("it has no {0} hook: it must export `reprise:plugin/{0}@0.1.0`")]
    NoHook(Hook),
    #[error("it exports no `setup`, so it takes no settings")]
    NoSetup,
    #[error("{}", .0.reason)]
    Refused(setup::Invalid),
    #[error("it failed to start: {0}")]
    Failed(String),
}

impl From<Unusable> for Failure {
    fn from(why: Unusable) -> Self {
        failure(kind::START, why.to_string())
    }
}

impl Plugin {
    pub async fn load(
        runtime: &Arc<Runtime>,
        config: &config::Plugin,
        hook: Hook,
        context: &Context,
    ) -> Result<Self> {
        let name = match &config.code {
            Code::BuiltIn(name) => name.clone(),
            Code::File(path) => path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        };
        let blame = |key: &str, why: &dyn std::fmt::Display| {
            let why = why.to_string();
            let why = context.secrets.scrub(&why);
            let message = format!("plugin `{name}`: {}", printable(clip(&why, 1024)));
            config.place.error(Some(key), message)
        };

        let (compiler, code) = (runtime.clone(), config.code.clone());
        let code = on_own_threads(move || compiler.compile(&code)).await?;
        let code = code.map_err(|error| blame("plugin", &format_args!("{error:#}")))?;
        let mut plugin = Self {
            log: Log::new(&context.pipeline, &name, context.secrets.clone()),
            name: name.clone(),
            summary: String::new(),
            topics: config.sandbox.topics.clone(),
            needed_topics: Vec::new(),
            setup: setup::Context {
                hook,
                broker: context.broker,
                group: context.group.clone(),
                topics: context.topics.clone(),
                has_output: context.has_output,
                handler_digest: context
                    .handler_digest
                    .clone()
                    .unwrap_or(code.digest.clone()),
            },
            config: config.clone(),
            code,
            runtime: runtime.clone(),
            gate: Gate::default(),
            idle: Mutex::default(),
            instances_made: AtomicU64::new(0),
            memory: Arc::default(),
        };
        let gate = |origins| {
            Gate::new(origins, &config.sandbox.tls, runtime.transport.clone())
                .map_err(|error| blame("sandbox", &format_args!("{error:#}")))
        };
        plugin.gate = gate(config.sandbox.http.clone())?;

        if plugin.code.command.is_some() {
            if hook != Hook::Handler {
                return Err(blame("plugin", &"a WASI command can only be a handler"));
            }
            // Grants that cannot be opened are found now, and not with the first message.
            plugin
                .store(|_| ())
                .map_err(|error| blame("sandbox", &format_args!("{error:#}")))?;
            plugin.summary = "runs a WASI command for each message".into();
            return Ok(plugin);
        }
        let mut first = plugin.instantiate().await.map_err(|why| {
            let key = match &why {
                Unusable::Refused(invalid) => invalid.key.as_ref(),
                Unusable::NoSetup => config.settings.keys().next(),
                _ => None,
            };
            blame(key.map_or("plugin", String::as_str), &why)
        })?;
        let origins = match first.needs.take() {
            Some(needs) => plugin.grant(needs).map_err(|why| blame("plugin", &why))?,
            None => config.sandbox.http.clone(),
        };
        if origins == config.sandbox.http {
            plugin.keep(first);
        } else {
            plugin.gate = gate(origins)?;
        }
        Ok(plugin)
    }

    /// Grants the topics that it needs, and returns the origins that it may call.
    fn grant(&mut self, needs: setup::Needs) -> Result<Vec<url::Origin>> {
        let trusted = matches!(self.config.code, Code::BuiltIn(_));
        let mut origins = self.config.sandbox.http.clone();
        for url in &needs.http {
            let origin = Url::parse(url)
                .map_err(|why| anyhow!("it needs a bad URL: {why}"))?
                .origin();
            if !origins.contains(&origin) {
                let shown = origin.ascii_serialization();
                anyhow::ensure!(trusted, "it needs {shown}; add that to `sandbox.http`");
                origins.push(origin);
            }
        }
        for topic in &needs.topics {
            if !self.topics.contains(topic) {
                anyhow::ensure!(
                    trusted,
                    "it needs topic `{topic}`; add that to `sandbox.topics`"
                );
                self.topics.push(topic.clone());
            }
        }
        self.needed_topics = needs.topics;
        self.summary = printable(clip(&self.log.secrets.scrub(&needs.summary), 1024)).into();
        Ok(origins)
    }

    pub(super) fn store(&self, adjust: impl FnOnce(&mut WasiCtxBuilder)) -> Result<Store<Sandbox>> {
        let (engine, limits) = (self.code.linked.engine(), &self.config.sandbox);
        let mut store = Sandbox::store(
            engine,
            limits,
            self.gate.clone(),
            &self.log,
            self.runtime.clock,
            self.instances_made.fetch_add(1, Ordering::Relaxed),
            adjust,
        )?;
        store.data_mut().share = Share::of(self.memory.clone());
        Ok(store)
    }

    pub(super) fn setup_time(&self) -> Duration {
        self.config.sandbox.timeout.max(SETUP_TIME)
    }

    pub(super) async fn instantiate(&self) -> Result<Instance, Unusable> {
        let linked = &self.code.linked;
        let mut store = self
            .store(|_| ())
            .map_err(|error| Unusable::Failed(format!("{error:#}")))?;
        let settings = serde_json::to_string(&self.config.settings).expect("JSON is JSON");
        let prepared = guarded(&mut store, self.setup_time(), async |store| {
            let instance = linked.instantiate_async(&mut *store).await?;
            let Ok(export) = Export::find(self.setup.hook, linked, store, &instance) else {
                return Ok(Err(Unusable::NoHook(self.setup.hook)));
            };
            let Ok(setup) = setup::GuestIndices::new(linked) else {
                let no_settings = self.config.settings.is_empty();
                return Ok(no_settings
                    .then_some((export, None))
                    .ok_or(Unusable::NoSetup));
            };
            let setup = setup.load(&mut *store, &instance)?;
            let needs = setup.call_init(store, &settings, &self.setup).await?;
            Ok(needs
                .map(|needs| (export, Some(needs)))
                .map_err(Unusable::Refused))
        });
        let (export, needs) = prepared
            .await
            .map_err(|fault| Unusable::Failed(fault.reason))??;
        Ok(Instance {
            growth: Growth::starting_at(store.data().memory),
            store,
            export,
            needs,
        })
    }
}

/// A thread keeps the memory that it has freed, and compiling frees hundreds of MiB. Threads that
/// end give it back.
async fn on_own_threads<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().thread_name(|_| "compile".into());
    let pool = pool.build()?;
    Ok(tokio::task::spawn_blocking(move || pool.install(work)).await?)
}
