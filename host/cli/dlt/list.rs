use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets};

use super::choice::Choice;
use super::{Common, Target};
use crate::cli::stdout;
use crate::letters::{Filter, Group, Listing};
use crate::message::{Time, jsonl};
use crate::text::{clip, printable};

const MOST_ROWS: usize = 40;
const LONGEST_CELL: usize = 120;

/// Group the open letters by kind and reason
#[derive(Args)]
pub struct List {
    #[command(flatten)]
    target: Target,
    /// Also those that were replayed or resolved
    #[arg(long)]
    closed: bool,
    #[command(flatten)]
    choice: Choice,
}

impl List {
    pub async fn execute(self, common: &Common) -> Result<()> {
        let filter = Filter {
            closed: self.closed,
            ..self.choice.into()
        };
        let listing = self.target.open(common).await?.list(&filter).await?;
        stdout::print(async |out| match common.json {
            true => Ok(jsonl::write_value(&listing, out)?),
            false => Ok(write(&listing, self.closed, out)?),
        })
        .await
    }
}

fn write(listing: &Listing, closed: bool, out: &mut impl std::io::Write) -> std::io::Result<()> {
    let Listing { groups, counts, .. } = listing;
    if !groups.is_empty() {
        writeln!(out, "{}\n", table(groups, closed).trim_fmt())?;
    }
    if let more @ 1.. = groups.len().saturating_sub(MOST_ROWS) {
        writeln!(out, "{more} smaller groups are left out; --json has them")?;
    }
    writeln!(
        out,
        "{}: {} open, {} replayed, {} resolved",
        printable(&listing.topics.join(", ")),
        counts.open,
        counts.replayed,
        counts.resolved
    )?;
    if let count @ 1.. = listing.ungrouped {
        writeln!(
            out,
            "{count} open with no group named, which a replay takes only with --ungrouped"
        )?;
    }
    if let count @ 1.. = listing.others {
        writeln!(
            out,
            "{count} of other groups or topics, which are not counted"
        )?;
    }
    Ok(())
}

fn table(groups: &[Group], closed: bool) -> Table {
    let states = if closed { 3 } else { 1 };
    let mut table = Table::new();
    let header = [
        &["OPEN", "REPLAYED", "RESOLVED"][..states],
        &["FIRST", "LAST", "KIND", "REASON"],
    ];
    table
        .load_style(presets::NOTHING)
        .set_header(header.concat());
    for group in groups.iter().take(MOST_ROWS) {
        let counts = [
            group.counts.open,
            group.counts.replayed,
            group.counts.resolved,
        ];
        let counts = counts[..states].iter().map(u64::to_string);
        let times = [group.first, group.last].map(|ms| Time(ms).to_string());
        let labels =
            [&group.kind, &group.reason].map(|it| it.as_deref().map_or("(others)".into(), cell));
        table.add_row(counts.chain(times).chain(labels).collect::<Vec<_>>());
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table
}

fn cell(text: &str) -> String {
    let ellipsis = if text.len() > LONGEST_CELL { "…" } else { "" };
    format!("{}{ellipsis}", printable(clip(text, LONGEST_CELL)))
}
