use std::io::{self, Write};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;

use super::choice::Choice;
use super::{Common, Target};
use crate::cli::stdout;
use crate::letters::{Filter, Letter};
use crate::message::jsonl;
use crate::text::printable;

/// Print the open letters whole. With --json, in the form that `replay --file` reads
#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
    /// Also those that were replayed or resolved
    #[arg(long)]
    closed: bool,
    /// Stop after this many
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<usize>,
    #[command(flatten)]
    choice: Choice,
}

impl Show {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let filter = Filter {
            closed: self.closed,
            ..self.choice.into()
        };
        let mut scan = self.target.open(common).await?.scan().await?;
        let mut shown = 0;
        stdout::print(async |out| {
            while self.limit.is_none_or(|limit| shown < limit)
                && let Some(letter) = scan.next().await?
            {
                match (filter.shows(&letter), common.json) {
                    (false, _) => continue,
                    (true, true) => jsonl::write_value(&letter, out)?,
                    (true, false) => write(&letter, out)?,
                }
                shown += 1;
            }
            if shown == 0 && !common.json {
                writeln!(out, "no letter matches")?;
            }
            Ok(())
        })
        .await
    }
}

fn write(letter: &Letter, out: &mut impl Write) -> io::Result<()> {
    let (message, failure) = (letter.message(), &letter.failure);
    writeln!(out, "{}  {}", printable(&letter.name), letter.state.name())?;
    // Later lines are indented, so that none can pass for another field or letter.
    let mut field = |label: &str, text: &str| {
        let lines: Vec<_> = text.lines().map(printable).collect();
        writeln!(out, "  {label:10}{}", lines.join(&format!("\n{:12}", "")))
    };
    field("written", &letter.written().to_string())?;
    field("id", &letter.id)?;
    field("group", letter.group.as_deref().unwrap_or("(none named)"))?;
    field("kind", &failure.kind)?;
    field("reason", &failure.reason)?;
    if let Some(attempts) = letter.attempts {
        field("attempts", &attempts.to_string())?;
    }
    field("key", &shown(message.key))?;
    for (name, value) in message.headers.iter() {
        field("header", &format!("{name}: {}", shown(value)))?;
    }
    field("value", &shown(message.value))?;
    if let Some(backtrace) = &failure.backtrace {
        field("backtrace", &backtrace.replace('\t', "  "))?;
    }
    writeln!(out)
}

fn shown(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else {
        return "(null)".into();
    };
    let encoded = |_| format!("(base64) {}", BASE64_STANDARD.encode(bytes));
    str::from_utf8(bytes).map_or_else(encoded, Into::into)
}
