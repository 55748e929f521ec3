use std::time::Duration;

use anyhow::Result;
use clap::Args;
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::Common;
use crate::admin::Admin;
use crate::config::Config;
use crate::message::Clock;
use crate::plugin::Runtime;
use crate::service::{Board, Service, Watch};
use crate::text::printable;

/// How often files, failed pipelines and idleness are looked for.
const TICK: Duration = Duration::from_millis(250);

/// Run the pipelines. SIGTERM or Ctrl-C drains and commits; SIGHUP reloads
#[derive(Args)]
pub struct Run {
    /// Stop once everything is settled, this group's copies on retry topics included
    #[arg(long)]
    until_idle: bool,
}

impl Run {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let mut hangup = signal(SignalKind::hangup())?;
        raise_file_limit();
        let mut watch = Watch::new(&common.config);
        let config = Config::load(&common.config)?;
        watch.include(&config);
        let board = Board::default();
        let (mut admin, mut reloads) = Admin::new(board.clone());
        admin.configure(config.admin.as_ref()).await?;

        let mut told_to_stop =
            async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        let mut service = tokio::select! {
            service = Service::start(Runtime::new(Clock::System, None)?, config, board) => service?,
            () = told_to_stop() => return Ok(()),
        };
        tracing::info!(pipelines = service.config().pipelines.len(), "ready");

        loop {
            let look = async {
                tokio::time::sleep(TICK).await;
                self.until_idle && service.is_idle().await
            };
            let mut asker = None;
            let is_asked = tokio::select! {
                () = told_to_stop() => break,
                _ = hangup.recv() => true,
                request = reloads.recv() => { asker = request; true }
                is_idle = look => if is_idle { break } else { false },
            };
            let changed = if is_asked { watch.all() } else { watch.poll() };
            if is_asked || (service.config().watch && !changed.is_empty()) {
                let mut outcomes = tokio::select! {
                    () = told_to_stop() => break,
                    outcomes = service.reload(&mut watch, changed) => outcomes,
                };
                if let Err(error) = admin.configure(service.config().admin.as_ref()).await {
                    outcomes.push(service.refuse(None, &error));
                }
                asker.map(|asker| asker.send(outcomes));
            }
            if !service.tend().await {
                break;
            }
        }

        tracing::info!("stopping");
        drop(reloads);
        let (mut summary, ()) = tokio::join!(service.stop(), admin.stop_replays());
        if common.json {
            println!("{}", json!({ "pipelines": summary.tallies }));
        } else {
            summary
                .tallies
                .iter()
                .for_each(|(name, tally)| println!("{}: {tally}", printable(name)));
        }
        let last = summary.errors.pop();
        summary
            .errors
            .iter()
            .for_each(|error| super::report(error, common));
        last.map_or(Ok(()), Err)
    }
}

/// The soft limit is often 1,024, and each instance may hold a connection and its directories.
fn raise_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%error, "the limit on open files could not be raised");
    }
}
