use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{
    FsPerms, HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView,
};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::bindings::logging::{self, Level};
use super::deadline::Deadline;
use super::growth::Share;
use super::http::Gate;
use super::output::{Log, Stream};
use super::runtime::TICK;
use crate::config;
use crate::message::Clock;

/// The most that one call may return, or pass to the host.
pub(super) const LARGEST_RESULT: usize = 64 << 20;
/// Open streams, requests and files. Each takes host memory, which the limiter does not see.
pub(super) const MOST_HANDLES: usize = 1024;

/// A limit that stopped a call.
#[derive(Debug, thiserror::Error)]
pub(super) enum Exceeded {
    #[error("it ran out of time")]
    Time,
    #[error("it ran out of memory")]
    Memory,
    #[error("the plugin's result is over the limit of {} MiB", LARGEST_RESULT >> 20)]
    Result,
}

impl Exceeded {
    /// Calls that serve one batch share the limit of one call. Ask before each.
    pub fn check_answers(so_far: &[u8]) -> Result<(), Self> {
        (so_far.len() <= LARGEST_RESULT)
            .then_some(())
            .ok_or(Self::Result)
    }
}

/// All that one instance can reach.
pub(super) struct Sandbox {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    handles: ResourceTable,
    pub gate: Gate,
    log: Arc<Log>,
    pub stdout: Stream,
    pub stderr: Stream,
    /// Bytes in all memories and tables together.
    pub memory: usize,
    pub memory_limit: usize,
    pub share: Share,
    pub deadline: Deadline,
    /// A virtual clock stands still while a guest computes, so there ticks are taken from this.
    pub virtual_time_left: Duration,
}

impl Sandbox {
    /// `serial` counts the plugin's instances.
    pub fn store(
        engine: &Engine,
        limits: &config::Sandbox,
        gate: Gate,
        log: &Arc<Log>,
        clock: Clock,
        serial: u64,
        adjust: impl FnOnce(&mut WasiCtxBuilder),
    ) -> Result<Store<Self>> {
        let stdout = Stream::new(log.clone(), Level::Info);
        let stderr = Stream::new(log.clone(), Level::Warn);
        let mut wasi = WasiCtx::builder();
        wasi.stdout(stdout.clone()).stderr(stderr.clone());
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        wasi.wall_clock(Wall(clock));
        wasi.monotonic_clock(Monotonic(tokio::time::Instant::now()));
        if clock.is_virtual() {
            // A test draws the same numbers in every run.
            wasi.secure_random(StdRng::seed_from_u64(serial))
                .insecure_random(StdRng::seed_from_u64(!serial))
                .insecure_random_seed(serial.into());
        }
        for (name, value) in &limits.env {
            wasi.env(name, value);
        }
        for mount in &limits.files {
            wasi.preopened_dir(&mount.host, &mount.guest, FsPerms::ReadOnly)
                .map_err(|error| error.context(format!("opening {}", mount.host.display())))?;
        }
        adjust(&mut wasi);
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MOST_HANDLES);

        let sandbox = Self {
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            handles,
            gate,
            log: log.clone(),
            stdout,
            stderr,
            memory: 0,
            memory_limit: limits.memory,
            share: Share::default(),
            deadline: Deadline::new(),
            virtual_time_left: Duration::ZERO,
        };
        let mut store = Store::new(engine, sandbox);
        store.limiter(|sandbox| sandbox);
        store.set_hostcall_fuel(LARGEST_RESULT);
        store.epoch_deadline_callback(move |mut store| store.data_mut().tick(clock));
        Ok(store)
    }

    /// If so, the limit would soon be charged to some message that had no part in it.
    pub fn leaks_handles(&mut self) -> bool {
        self.handles.iter_mut().count() > MOST_HANDLES / 2
    }

    /// Lets other tasks have the core, so that a guest that spins holds up nothing else.
    fn tick(&mut self, clock: Clock) -> wasmtime::Result<UpdateDeadline> {
        if clock.is_virtual() {
            let left = self.virtual_time_left.checked_sub(TICK);
            self.virtual_time_left = left.ok_or(Exceeded::Time)?;
            // Ticks come in real time, and must not change the order of a test's calls.
            return Ok(UpdateDeadline::Continue(1));
        }
        if self.deadline.has_passed() {
            return Err(Exceeded::Time.into());
        }
        let pause = self.deadline.clone().yield_core();
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(pause)))
    }

    /// Traps at the limit: a guest that was told "no" would fail in some less telling way.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory > self.memory_limit {
            return Err(Exceeded::Memory.into());
        }
        self.share.add(bytes);
        Ok(true)
    }
}

impl ResourceLimiter for Sandbox {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // Growth past the module's own maximum never happens, so it must not be counted.
        Ok(maximum.is_none_or(|it| to <= it) && self.grow(to - from)?)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = (to - from).saturating_mul(size_of::<usize>());
        Ok(maximum.is_none_or(|it| to <= it) && self.grow(bytes)?)
    }

    /// Each memory reserves 4 GiB of addresses, which all plugins share.
    fn memories(&self) -> usize {
        8
    }
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.handles,
        }
    }
}

impl WasiHttpView for Sandbox {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            ctx: &mut self.http,
            table: &mut self.handles,
            hooks: &mut self.gate,
        }
    }
}

impl logging::Host for Sandbox {
    fn log(&mut self, level: Level, text: String) {
        self.log.write(level, &text);
    }
}

struct Wall(Clock);

impl HostWallClock for Wall {
    fn resolution(&self) -> Duration {
        Duration::from_micros(1)
    }

    fn now(&self) -> Duration {
        self.0.since_epoch()
    }
}

/// Tokio's clock, because WASI sleeps on that one. It starts at 1, because Go refuses to run at 0,
/// where a virtual clock would stay.
struct Monotonic(tokio::time::Instant);

impl HostMonotonicClock for Monotonic {
    fn resolution(&self) -> u64 {
        1000
    }

    fn now(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64 + 1
    }
}
