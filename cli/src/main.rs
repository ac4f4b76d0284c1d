//! The `wds` command.

mod batches;
mod bench;
mod cat;
mod check;
mod create;
mod epoch;
mod extract;
mod flag_names;
mod flags;
mod hosts;
mod index;
mod info;
mod ls;
mod output;
mod plan;
mod progress;
mod repack;
mod report;
mod saved;
mod serve;
mod view;
#[cfg(feature = "views")]
mod views;
mod writing;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use report::Outcome;

const FIRST_STEPS: &str = "First steps:
  wds create photos/ --classes -o 'photos-%06d.tar'
  wds check photos.manifest.json
  wds batches photos.manifest.json --shuffle --batch-size 4

'wds COMMAND -h' shows a command's usual flags and an example, and --help shows all its flags.";

/// Make, check and mend WebDataset shards, and see them as a trainer would.
#[derive(Parser)]
#[command(name = "wds", version, max_term_width = 100, after_help = FIRST_STEPS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Create(create::Create),
    Index(index::Index),
    Info(info::Info),
    Ls(ls::Ls),
    Cat(cat::Cat),
    Extract(extract::Extract),
    Check(check::Check),
    Repack(repack::Repack),
    #[cfg(feature = "views")]
    #[command(flatten)]
    Views(views::Command),
    Plan(plan::Plan),
    Batches(batches::Batches),
    Bench(bench::Bench),
    View(view::View),
    Serve(serve::Serve),
    /// Print the script that completes wds commands in a shell.
    Completions {
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Ls(ls) => ls.run(),
        Command::Cat(cat) => cat.run(),
        Command::Batches(batches) => batches.run(),
        Command::Plan(plan) => plan.run(),
        Command::Bench(bench) => bench.run(),
        Command::Info(info) => info.run(),
        Command::Extract(extract) => extract.run(),
        Command::Create(create) => create.run(),
        Command::Index(index) => index.run(),
        Command::Check(check) => check.run(),
        Command::Repack(repack) => repack.run(),
        #[cfg(feature = "views")]
        Command::Views(command) => command.run(),
        Command::View(view) => view.run(),
        Command::Serve(serve) => serve.run(),
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Outcome {
    // Into memory, because the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "wds", &mut script);
    let mut output = output::Output::new();
    output.bytes(&script)?;
    Ok(output.flush()?)
}

fn main() -> ExitCode {
    wds_io::report_outages_to(|cause| report::say("warning", cause));
    report::exit_code(run(Arguments::parse().command))
}
