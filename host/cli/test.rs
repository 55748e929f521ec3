use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::Common;
use crate::config::Config;
use crate::rehearsal::{Case, Stage};
use crate::text::printable_json;

/// Run sample messages through a pipeline, with no broker and on a virtual clock
#[derive(Args)]
pub struct Test {
    /// The cases: messages, HTTP replies, and what should become of each message
    #[arg(default_value = "test.toml")]
    file: PathBuf,
}

impl Test {
    pub fn execute(self, common: &Common) -> Result<()> {
        let config = Config::load_offline(&common.config)?;
        let cases = Case::load_all(&self.file, &config)?;
        let mut stage = Stage::new(config)?;
        let mut failed = 0;
        for case in &cases {
            let verdict = stage.run(case)?;
            failed += usize::from(!verdict.passed);
            if common.json {
                println!("{}", printable_json(&serde_json::to_string(&verdict)?));
            } else {
                print!("{verdict}");
            }
        }
        ensure!(failed == 0, "{failed} of {} cases failed", cases.len());
        Ok(())
    }
}
