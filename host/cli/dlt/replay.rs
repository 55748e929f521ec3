use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::choice::Choice;
use super::{Common, Target, read_file};
use crate::config;
use crate::letters::{self, Summary};
use crate::text::printable_json;

const BAR: &str = "{bar:30} {pos}/{len}  {msg}  {elapsed}";

/// Run the open letters through the handler again. Ctrl-C stops it, and a later run takes the rest
#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    target: Target,
    /// Only the letters in this file from `show --json`, as they are there, or "-" for stdin
    #[arg(long)]
    file: Option<PathBuf>,
    /// Also the letters that name no group, as old Spring's do not
    #[arg(long)]
    ungrouped: bool,
    /// Handler calls, such as "100/s", in place of the pipeline's `rate`
    #[arg(long, value_parser = rate)]
    rate: Option<f64>,
    /// Count the letters, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    choice: Choice,
}

impl Replay {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let replay = letters::Replay {
            filter: self.choice.into(),
            edits: self.file.as_deref().map(read_file).transpose()?,
            ungrouped: self.ungrouped,
            rate: self.rate,
            dry_run: self.dry_run,
        };
        let letters = self.target.open(common).await?;
        let (progress, updates) = watch::channel(Summary::default());
        let stop = stop_on_signal()?;
        // It is drawn only on a terminal.
        let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(BAR)?);
        let replayed = tokio::select! {
            replayed = letters.replay(replay, &progress, &stop) => replayed,
            () = draw(&bar, updates) => unreachable!("the sender outlives the replay"),
        };
        bar.finish_and_clear();

        // A replay that fails halfway still says how far it got.
        let summary = progress.borrow().clone();
        if replayed.is_ok() || summary.matched > 0 {
            print(&summary, common);
        }
        if let Some(why) = replayed?.ended_early {
            bail!("the replay ended early: {why}");
        }
        Ok(())
    }
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

async fn draw(bar: &ProgressBar, mut updates: watch::Receiver<Summary>) {
    while updates.changed().await.is_ok() {
        let summary = updates.borrow().clone();
        if summary.matched > 0 && !summary.dry_run {
            bar.set_length(summary.matched);
            bar.set_position(summary.matched - summary.left);
            bar.set_message(format!("{} failed again", summary.failed_again));
        }
    }
}

fn print(summary: &Summary, common: &Common) {
    if common.json {
        return println!("{}", printable_json(&json!(summary).to_string()));
    }
    println!("{summary}");
    if let count @ 1.. = summary.ungrouped {
        println!("{count} passed over with no group named; --ungrouped takes those too");
    }
}

fn rate(text: &str) -> Result<f64, String> {
    config::parse_rate(text).ok_or_else(|| format!("expected {}", config::RATE_FORM))
}
