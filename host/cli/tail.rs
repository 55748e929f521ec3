use std::io::Write;

use anyhow::{Context, Result};
use clap::Args;
use tokio::sync::mpsc::UnboundedReceiver;

use super::Common;
use super::stdout::{self, Out};
use super::target::Target;
use crate::broker::{Event, Feed};
use crate::config::Start;
use crate::message::{frame_of, jsonl};

const READ_AHEAD: usize = 4 << 20;

/// Print a topic's messages as JSON Lines. It joins no group and acknowledges nothing
#[derive(Args)]
pub struct Tail {
    #[command(flatten)]
    target: Target,
    /// Go on printing messages as they arrive
    #[arg(short, long)]
    follow: bool,
    /// Print only the messages that arrive from now on; implies --follow
    #[arg(long)]
    latest: bool,
    /// Stop after this many
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<usize>,
}

impl Tail {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let (broker, topic) = self.target.open(common).await?;
        broker
            .describe(&topic)
            .await?
            .with_context(|| format!("there is no topic `{topic}`"))?;
        let start = if self.latest {
            Start::Latest
        } else {
            Start::Earliest
        };
        let (feed, events) = Feed::new(READ_AHEAD);
        let reading = async {
            broker
                .tail(&topic, start, self.follow || self.latest, feed)
                .await?;
            std::future::pending().await
        };
        let limit = self.limit.unwrap_or(usize::MAX);
        tokio::select! {
            biased;
            failed = reading => failed,
            printed = stdout::print(async |out| print(events, limit, out).await) => printed,
        }
    }
}

async fn print(mut events: UnboundedReceiver<Event>, mut left: usize, out: &mut Out) -> Result<()> {
    while left > 0
        && let Some(event) = events.recv().await
    {
        match event {
            Event::Chunk(chunk, _credit) => {
                for row in chunk.rows.iter().take(left) {
                    jsonl::write(&frame_of(&chunk.frames[row.span.clone()]), out)?;
                    left -= 1;
                }
                out.flush()?;
            }
            Event::Failed(error) => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
