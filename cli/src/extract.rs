//! `wds extract`.

use std::path::PathBuf;

use indicatif::DecimalBytes;
use serde_json::json;
use wds_io::tools::{Extracted, extract};

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::{Output, counted};
use crate::progress::Progress;
use crate::report::{self, Outcome};

/// Unpack shards into a folder. Nothing is written outside it.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds extract train-000000.tar -o unpacked")]
pub struct Extract {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// The folder. It is made if need be.
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace files that exist.
    #[arg(long)]
    overwrite: bool,
    /// Print the result as a line of JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: ReadingFlags,
}

impl Extract {
    pub fn run(mut self) -> Outcome {
        self.flags.0.overwrite = self.overwrite;
        let shards = self.flags.resolve(&self.sources)?;
        let Extracted { files, bytes, counters, .. } =
            extract(&shards, &self.output, &self.flags.0, &*Progress::new())?;
        report::summarize(&counters);
        let text = format!("{}, {}", counted(files, "file"), DecimalBytes(bytes));
        Ok(Output::result(self.json, &json!({"files": files, "bytes": bytes}), text)?)
    }
}
