use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::choice::Choice;
use super::{Common, Target, read_file};
use crate::letters::Filter;

/// Mark open letters as dealt with some other way, so that no replay takes them
#[derive(Args)]
pub struct Resolve {
    #[command(flatten)]
    target: Target,
    /// Only the letters in this file from `show --json`, or "-" for stdin
    #[arg(long)]
    file: Option<PathBuf>,
    /// Every open letter; needed if there is no filter or file
    #[arg(long)]
    all: bool,
    /// Count the letters, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    choice: Choice,
}

impl Resolve {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let (filter, dry_run) = (Filter::from(self.choice), self.dry_run);
        ensure!(
            self.all || self.file.is_some() || filter != Filter::default(),
            "resolving cannot be undone, so say which letters: with a filter, --file or --all"
        );
        let file = self.file.as_deref().map(read_file).transpose()?;
        let letters = self.target.open(common).await?;
        let count = letters.resolve(&filter, file.as_ref(), dry_run).await?;
        match (common.json, dry_run) {
            (true, _) => println!("{}", json!({ "resolved": count, "dry_run": dry_run })),
            (false, true) => println!("{count} would be resolved"),
            (false, false) => println!("{count} resolved"),
        }
        Ok(())
    }
}
