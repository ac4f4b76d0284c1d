//! `wds index`.

use serde_json::json;
use wds_io::tools::{Indexing, index};

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::{Output, counted};
use crate::progress::Progress;
use crate::report::{self, Outcome};

/// Write a manifest for shards that exist.
///
/// A manifest lists the shards with their numbers of samples. Train on it to get equal steps on all
/// ranks, and to resume on any number of ranks. The shards are not changed. Run the command again to
/// bring a manifest up to date, or name manifests to merge them.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds index 'train-{000000..000002}.tar' -o train.json")]
pub struct Index {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// The manifest. The offsets files go into a folder beside it.
    #[arg(short, long, value_name = "MANIFEST.json")]
    output: String,
    /// Read every shard, even those that have not changed since they were indexed.
    #[arg(long)]
    rescan: bool,
    /// Record where decompression can start in gzip and zstd shards, so that they are shuffled, shared and
    /// resumed as plain ones are. The shards stay unchanged, but the order of an epoch changes.
    #[arg(long)]
    seekable: bool,
    /// Replace the output even if it is no manifest of wds.
    #[arg(long)]
    overwrite: bool,
    /// Print the result as a line of JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: ReadingFlags,
}

impl Index {
    pub fn run(mut self) -> Outcome {
        self.flags.0.overwrite = self.overwrite;
        let shards = self.flags.resolve(&self.sources)?;
        self.flags.0.seekable = self.seekable;
        let done =
            index(&shards, &self.output, &self.flags.0, self.rescan, Progress::new().shared())?;
        report::summarize(&done.counters);
        let Indexing { shards, samples, unchanged, .. } = done;
        let known = if unchanged > 0 { format!(" ({unchanged} as before)") } else { String::new() };
        let text = format!(
            "{} in {}{known}, listed in {}",
            counted(samples, "sample"),
            counted(shards, "shard"),
            self.output
        );
        let result = json!({"shards": shards, "samples": samples, "unchanged": unchanged, "manifest": self.output});
        Ok(Output::result(self.json, &result, text)?)
    }
}
