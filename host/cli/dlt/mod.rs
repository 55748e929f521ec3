//! `reprise dlt`: one file for each of its commands, and what they share.

mod choice;
mod list;
mod replay;
mod resolve;
mod show;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};

use super::Common;
use crate::config::{self, BrokerKind, Config};
use crate::letters::{Edits, Letters};
use crate::message::Clock;
use crate::plugin::Runtime;
use crate::service::{self, Connections};
use crate::spelling;

/// Inspect a pipeline's dead letters, replay them, or mark them as dealt with
#[derive(Args)]
pub struct Dlt {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    List(list::List),
    Show(show::Show),
    Replay(replay::Replay),
    Resolve(resolve::Resolve),
}

#[derive(Args)]
struct Target {
    /// Its name in the file
    pipeline: String,
    /// The HOST:PORT that `reprise run` logs for an embedded broker
    #[arg(long)]
    address: Option<String>,
}

impl Dlt {
    pub async fn execute(self, common: &Common) -> Result<()> {
        match self.command {
            Command::List(list) => list.execute(common).await,
            Command::Show(show) => show.execute(common).await,
            Command::Replay(replay) => replay.execute(common).await,
            Command::Resolve(resolve) => resolve.execute(common).await,
        }
    }
}

impl Target {
    /// Loads this pipeline alone, so that trouble with another is not in the way.
    async fn open(&self, common: &Common) -> Result<Letters> {
        let mut config = Config::load(&common.config)?;
        let names: Vec<_> = config.pipelines.iter().map(|it| it.name.as_str()).collect();
        if !names.contains(&self.pipeline.as_str()) {
            let hint = spelling::hint(&self.pipeline, &names);
            bail!("there is no pipeline `{}`; {hint}", self.pipeline);
        }
        config.pipelines.retain(|it| it.name == self.pipeline);
        self.find_embedded_broker(&mut config)?;
        let mut plans = service::plan(&Runtime::new(Clock::System, None)?, &config).await?;
        let connections = Connections::open(&config, &plans, None).await?;
        Letters::of(plans.remove(0), &connections.brokers)
    }

    /// Left as it is, it would be started afresh, without the running host's letters.
    fn find_embedded_broker(&self, config: &mut Config) -> Result<()> {
        let pipeline = &config.pipelines[0];
        let output = pipeline.output.as_ref().map(|output| &output.broker);
        let mut embedded = config.brokers.iter_mut().filter(|broker| {
            matches!(broker.kind, BrokerKind::Embedded { .. })
                && (broker.name == pipeline.broker || Some(&broker.name) == output)
        });
        match (embedded.next(), embedded.next(), &self.address) {
            (None, _, None) => {}
            (Some(broker), None, Some(address)) => {
                broker.kind = BrokerKind::Kafka(config::Kafka {
                    address: address.clone(),
                    ..Default::default()
                });
            }
            (Some(_), None, None) => bail!(service::EMBEDDED_ELSEWHERE),
            (Some(_), Some(_), _) => bail!("--address cannot stand for two embedded brokers"),
            (None, _, Some(_)) => bail!("--address is for an embedded broker, and this has none"),
        }
        Ok(())
    }
}

fn read_file(path: &Path) -> Result<Edits> {
    if path.as_os_str() == "-" {
        return Edits::read(io::stdin().lock()).context("reading stdin");
    }
    let read = || Edits::read(BufReader::new(File::open(path)?));
    read().with_context(|| format!("reading {}", path.display()))
}
