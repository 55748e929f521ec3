//! The command line: one file for each command.

mod check;
mod completions;
mod dlt;
mod new;
mod produce;
mod run;
mod spring;
mod status;
mod stdout;
mod steer;
mod tail;
mod target;
mod test;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

use crate::log::{self, Format};
use crate::pipeline::cores;
use crate::text::printable;

/// Runs WebAssembly plugins on Kafka and Pulsar topics, with retries that keep order.
#[derive(Parser)]
#[command(name = "reprise", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    /// The file of brokers and pipelines
    #[arg(
        short,
        long,
        global = true,
        value_name = "FILE",
        default_value = "pipelines.toml"
    )]
    config: PathBuf,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
    /// error, warn, info, or debug for a line about every message
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// How log lines are written
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Check(check::Check),
    New(new::New),
    Test(test::Test),
    Produce(produce::Produce),
    Tail(tail::Tail),
    Status(status::Status),
    #[command(flatten)]
    Steer(steer::Steer),
    Completions(completions::Completions),
    Dlt(dlt::Dlt),
}

pub fn main() -> ExitCode {
    crate::broker::kafka::keep_openssl_at_exit();
    let Cli { command, common } = Cli::parse();
    // Libraries' lines may hold what ours leave out, such as a URL's query.
    let mut ours = Targets::new().with_target("reprise", common.log_level);
    if matches!(command, Command::Test(_)) && common.log_level < LevelFilter::DEBUG {
        // A test's failures and retries are intended, and its report covers those that are not.
        ours = ours.with_target("reprise::pipeline", LevelFilter::OFF);
    }
    log::start(ours, common.log_format);

    let result = match command {
        Command::Run(run) => block_on(run.execute(&common)),
        Command::Check(check) => block_on(check.execute(&common)),
        Command::New(new) => new.execute(&common),
        Command::Test(test) => test.execute(&common),
        Command::Produce(produce) => block_on(produce.execute(&common)),
        Command::Tail(tail) => block_on(tail.execute(&common)),
        Command::Status(status) => block_on(status.execute(&common)),
        Command::Steer(steer) => block_on(steer.execute(&common)),
        Command::Completions(completions) => completions.execute(),
        Command::Dlt(dlt) => block_on(dlt.execute(&common)),
    };
    log::end_storms();
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report(&error, &common);
            ExitCode::FAILURE
        }
    }
}

fn report(error: &anyhow::Error, common: &Common) {
    let text = format!("{error:#}");
    if common.log_format == Format::Json && tracing::enabled!(tracing::Level::ERROR) {
        return tracing::error!("{text}");
    }
    let lines: Vec<_> = text.lines().map(printable).collect();
    eprintln!("error: {}", lines.join("\n"));
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = cores::runtime(cores::workers());
    let result = runtime.block_on(command);
    // What is still under way, such as a question to a broker that is away, no longer matters.
    std::mem::forget(runtime);
    result
}
