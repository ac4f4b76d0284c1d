//! The `wds` command.

mod batches;
mod bench;
mod cat;
mod flags;
mod ls;
mod output;
mod report;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use report::Outcome;

/// Look into WebDataset shards, and see them as a trainer would.
#[derive(Parser)]
#[command(name = "wds", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Ls(ls::Ls),
    Cat(cat::Cat),
    Batches(batches::Batches),
    Bench(bench::Bench),
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Ls(ls) => ls.run(),
        Command::Cat(cat) => cat.run(),
        Command::Batches(batches) => batches.run(),
        Command::Bench(bench) => bench.run(),
    }
}

fn main() -> ExitCode {
    report::exit_code(run(Arguments::parse().command))
}
