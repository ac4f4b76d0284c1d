//! `wds batches`.

use std::borrow::Cow;
use std::io;

use serde::Serialize;
use wds_core::Batch;
use wds_io::Loader;

use crate::flags::{OrderFlags, SOURCES};
use crate::output::Output;
use crate::report::{self, Outcome};

/// List the keys of each batch, as a trainer would get them.
#[derive(clap::Args)]
pub struct Batches {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// Stop after this many batches.
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Print one line of JSON for each batch.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: OrderFlags,
}

#[derive(Serialize)]
struct Line<'a> {
    step: u64,
    keys: Vec<Cow<'a, str>>,
    /// All the keys, if any is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    key_hex: Option<Vec<String>>,
    padding: usize,
}

impl Batches {
    pub fn run(self) -> Outcome {
        let mut loader = Loader::open(&self.sources, &self.flags.0)?;
        let mut output = Output::new();
        for _ in 0..self.steps.unwrap_or(u64::MAX) {
            let Some(batch) = report::next_batch(&mut loader)? else { break };
            if self.json {
                print_json(&mut output, &batch)
            } else {
                print_text(&mut output, &batch)
            }?;
        }
        output.flush()?;
        report::summarize(&loader.counters()?);
        Ok(())
    }
}

fn print_json(output: &mut Output, batch: &Batch) -> io::Result<()> {
    let keys: Vec<_> =
        batch.into_iter().map(|sample| String::from_utf8_lossy(sample.key())).collect();
    let is_lossy = keys.iter().any(|key| matches!(key, Cow::Owned(_)));
    let key_hex =
        is_lossy.then(|| batch.into_iter().map(|sample| hex::encode(sample.key())).collect());
    output.json(&Line { step: batch.step(), keys, key_hex, padding: batch.padding() })
}

fn print_text(output: &mut Output, batch: &Batch) -> io::Result<()> {
    output.text(batch.step())?;
    for sample in batch {
        output.text('\t')?;
        output.name(sample.key())?;
    }
    if batch.padding() > 0 {
        output.text(format_args!("\t(padding {})", batch.padding()))?;
    }
    output.end_line()
}
