//! The commands that act on a running host: `pause`, `resume`, `reload`, `retry-now` and `skip`.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Common;
use crate::admin::{Client, Reloaded, Skipped};
use crate::pipeline::{ChangeKind, Retried};
use crate::text::{count_of, name_of, printable, printable_json};

/// A running host, for the commands that talk to one.
#[derive(Args)]
pub struct Running {
    /// The host's admin address, in place of [admin] in the file. REPRISE_ADMIN_TOKEN holds its token
    #[arg(long, value_name = "HOST:PORT")]
    admin: Option<String>,
}

#[derive(Args)]
pub struct OnPipeline {
    pipeline: String,
    #[command(flatten)]
    host: Running,
}

#[derive(Subcommand)]
pub enum Steer {
    /// Stop calling a pipeline's handler on one host, which keeps its partitions
    Pause(OnPipeline),
    /// Let a paused pipeline go on
    Resume(OnPipeline),
    /// Have a running host read its file and plugins again, and say what came of it
    Reload(Running),
    /// Close a pipeline's breaker, and retry its waiting and stuck messages at once
    RetryNow {
        #[command(flatten)]
        on: OnPipeline,
        /// Only this message, as `status` and the log name it
        id: Option<String>,
    },
    /// Save a stuck message to a private file on the host, then settle it unrecovered
    Skip {
        #[command(flatten)]
        on: OnPipeline,
        /// The message, as `status` and the log name it
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// Every stuck message of the pipeline on this host
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
}

impl Running {
    pub fn client(&self, common: &Common) -> Result<Client> {
        Client::new(self.admin.as_deref(), &common.config)
    }
}

impl OnPipeline {
    async fn order<T: DeserializeOwned>(
        &self,
        common: &Common,
        action: &str,
        body: Value,
        describe: impl FnOnce(T) -> String,
    ) -> Result<()> {
        let (client, path) = (
            self.host.client(common)?,
            ["pipelines", &self.pipeline, action],
        );
        let answer = client.post(&path, body).await?;
        if common.json {
            println!("{}", printable_json(&answer.to_string()));
        } else {
            let text = describe(serde_json::from_value(answer)?);
            println!("{}", printable(&format!("{}: {text}", self.pipeline)));
        }
        Ok(())
    }
}

impl Steer {
    pub async fn execute(self, common: &Common) -> Result<()> {
        match self {
            Self::Pause(on) => {
                let describe = |_: Value| "paused, until `reprise resume` or a restart".into();
                on.order(common, "pause", json!({}), describe).await
            }
            Self::Resume(on) => {
                let describe = |_: Value| "resumed".into();
                on.order(common, "resume", json!({}), describe).await
            }
            Self::RetryNow { on, id } => {
                let describe = |it: Retried| {
                    let breaker = it.breaker_closed.then_some("closed the breaker, and ");
                    let (breaker, count) = (breaker.unwrap_or(""), count_of(it.retried, "message"));
                    match it.retried {
                        0 => format!("{breaker}no retry was waiting for its time"),
                        _ => format!("{breaker}ended the wait of {count}"),
                    }
                };
                (on.order(common, "retry-now", json!({ "id": id }), describe)).await
            }
            Self::Skip { on, id, all } => {
                let describe = |Skipped { skipped, file }| {
                    format!("skipped {}, saved in {file}", count_of(skipped, "message"))
                };
                let which = json!({ "id": id, "all": all });
                on.order(common, "skip", which, describe).await
            }
            Self::Reload(host) => reload(&host.client(common)?, common).await,
        }
    }
}

async fn reload(client: &Client, common: &Common) -> Result<()> {
    let answer = client.post(&["reload"], json!({})).await?;
    let Reloaded { changes } = serde_json::from_value(answer.clone())?;
    if common.json {
        println!("{}", printable_json(&answer.to_string()));
    } else if changes.is_empty() {
        println!("nothing has changed");
    } else {
        for change in &changes {
            let name = change.pipeline.as_deref().unwrap_or("the file");
            let line = format!("{name}: {}: {}", name_of(change.kind), change.detail);
            println!("{}", printable(&line));
        }
    }
    ensure!(
        changes.iter().all(|it| it.kind != ChangeKind::Refused),
        "the reload was refused, in whole or in part"
    );
    Ok(())
}
