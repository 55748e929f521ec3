use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Engine};

use super::bindings::logging;
use super::command::{self, Command};
use super::http::Transport;
use super::sandbox::Sandbox;
use super::{module, request, wrap};
use crate::config::Code;
use crate::message::Clock;

/// How often running guests are made to look at the time.
pub(super) const TICK: Duration = Duration::from_millis(10);
const LARGEST_FILE: u64 = 256 << 20;

static BUILT_INS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/built_ins.rs"));

/// Compiles plugins, and holds what their sandboxes share.
pub struct Runtime {
    linker: Linker<Sandbox>,
    compiled: Arc<Mutex<HashMap<String, Weak<Compiled>>>>,
    pub(super) clock: Clock,
    pub(super) transport: Option<Arc<dyn Transport>>,
}

/// A component whose imports are resolved.
pub(super) struct Compiled {
    pub linked: InstancePre<Sandbox>,
    /// Set if it is a plain WASI command, and has no hooks.
    pub command: Option<Command>,
    pub digest: String,
}

impl Runtime {
    /// `transport` answers the plugins' HTTP requests in place of the network.
    pub fn new(clock: Clock, transport: Option<Arc<dyn Transport>>) -> Result<Arc<Self>> {
        let mut config = wasmtime::Config::new();
        config.epoch_interruption(true);
        // WASI 0.2 has no use for it, and it makes every call dearer.
        config.concurrency_support(false);
        let mut cache = CacheConfig::new();
        // Otherwise an entry's 256th use has it compressed again, which takes about 180 MiB.
        cache.with_optimized_compression_level(cache.baseline_compression_level());
        match Cache::new(cache) {
            Ok(cache) => drop(config.cache(Some(cache))),
            Err(error) => tracing::warn!(%error, "compiled plugins will not be cached"),
        }
        let engine = Engine::new(&config)?;

        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        request::add_to_linker(&mut linker)?;
        logging::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox)?;
        module::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox)?;

        let weak = engine.weak();
        std::thread::Builder::new()
            .name("epoch".into())
            .spawn(move || {
                while weak.upgrade().inspect(Engine::increment_epoch).is_some() {
                    std::thread::sleep(TICK);
                }
            })?;
        Ok(Arc::new(Self {
            linker,
            compiled: Arc::default(),
            clock,
            transport,
        }))
    }

    /// One that shares this one's compiled code.
    pub fn with(&self, clock: Clock, transport: Arc<dyn Transport>) -> Arc<Self> {
        Arc::new(Self {
            linker: self.linker.clone(),
            compiled: self.compiled.clone(),
            clock,
            transport: Some(transport),
        })
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// Blocks. Plugins with the same bytes share their code.
    pub(super) fn compile(&self, code: &Code) -> Result<Arc<Compiled>> {
        let bytes = match code {
            Code::File(path) => Cow::Owned(read(path)?),
            Code::BuiltIn(name) => {
                let found = BUILT_INS.iter().find(|(known, _)| known == name);
                Cow::Borrowed(found.context("there is no such built-in")?.1)
            }
        };
        let digest = digest(&bytes);
        // Held while compiling, which uses every core anyway, so that nothing compiles twice.
        // A panic in the compiler leaves the map whole, and must not fail later loads.
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = compiled.get(&digest).and_then(Weak::upgrade) {
            return Ok(known);
        }
        ensure!(bytes.starts_with(b"\0asm"), "it is not WebAssembly");
        let bytes = match wasmparser::Parser::is_core_wasm(&bytes) {
            true => wrap::wrap(&bytes)?.into(),
            false => bytes,
        };
        let component = Component::from_binary(self.linker.engine(), &bytes)
            .map_err(|error| anyhow!("it is not a WebAssembly component: {error:#}"))?;
        let linked = self.linker.instantiate_pre(&component);
        let linked = linked.map_err(|error| anyhow!("it imports what Reprise lacks: {error:#}"))?;
        let fresh = Arc::new(Compiled {
            command: command::find(&linked),
            linked,
            digest,
        });
        compiled.retain(|_, code| code.strong_count() > 0);
        compiled.insert(fresh.digest.clone(), Arc::downgrade(&fresh));
        Ok(fresh)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let (file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    // A device or a pipe states no size.
    ensure!(
        file.metadata()?.len() <= LARGEST_FILE
            && file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 <= LARGEST_FILE,
        "it is larger than {} MiB",
        LARGEST_FILE >> 20
    );
    Ok(bytes)
}

fn digest(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref()
        .iter()
        .fold("sha256:".into(), |mut text, byte| {
            write!(text, "{byte:02x}").expect("a string takes any write");
            text
        })
}
