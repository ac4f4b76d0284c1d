//! `wds batches`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use wds_core::source::{Entry, Surroundings};
use wds_core::{Batch, Error, Kind};
use wds_io::Local;

use crate::epoch::Epoch;
use crate::output::Output;
use crate::report::{self, Outcome};

/// List the keys of each batch, as a trainer would get them.
#[derive(clap::Args)]
pub struct Batches {
    /// Stop after this many of the rank's steps, counted from the resume. Its workers share them.
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Save the state after those steps, for --resume.
    #[arg(long, value_name = "FILE")]
    save_state: Option<PathBuf>,
    /// Print one line of JSON for each batch.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    epoch: Epoch,
}

#[derive(Serialize)]
struct Line<'a> {
    step: u64,
    keys: Vec<Cow<'a, str>>,
    /// All the keys, if any is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    key_hex: Option<Vec<String>>,
    padding: usize,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tensors: BTreeMap<&'a str, Form<'a>>,
}

#[derive(Serialize)]
struct Form<'a> {
    dtype: &'static str,
    shape: &'a [u64],
}

impl Batches {
    pub fn run(self) -> Outcome {
        self.save_state.as_deref().map_or(Ok(()), check_replaceable)?;
        let (mut loader, options) = (self.epoch.loader()?, self.epoch.options()?);
        let (start, steps) = (loader.position()?.step, self.steps.unwrap_or(u64::MAX));
        let mut output = Output::new();
        for _ in 0..steps.saturating_sub(options.worker).div_ceil(options.num_workers) {
            let Some(batch) = report::next_batch(&mut loader)? else { break };
            if self.json {
                print_json(&mut output, &batch)
            } else {
                print_text(&mut output, &batch)
            }?;
        }
        output.flush()?;
        if let Some(path) = &self.save_state {
            let position = loader.position()?;
            let end = self.steps.map(|steps| start.saturating_add(steps)).or(position.steps);
            std::fs::write(path, loader.state_at(end.unwrap_or(position.step))?).map_err(
                |error| {
                    Error::new(
                        Kind::Io,
                        format!("cannot write the state: {error}"),
                        "Check the path",
                    )
                    .in_shard(&path.to_string_lossy())
                },
            )?;
        }
        report::summarize(&loader.counters()?);
        Ok(())
    }
}

/// An earlier state is replaced, and nothing else is.
fn check_replaceable(path: &Path) -> Result<(), Error> {
    let path = path.to_string_lossy();
    let start =
        (Local.entry(&path) == Some(Entry::File)).then(|| Local.read(&path, 8)).transpose()?;
    if start.is_none_or(|start| start.is_empty() || wds_core::is_state(&start)) {
        return Ok(());
    }
    Err(Error::new(Kind::Exists, "this file exists, and is no saved state", "Choose another name")
        .in_shard(&path))
}

fn print_json(output: &mut Output, batch: &Batch) -> io::Result<()> {
    let keys: Vec<_> =
        batch.into_iter().map(|sample| String::from_utf8_lossy(sample.key())).collect();
    let is_lossy = keys.iter().any(|key| matches!(key, Cow::Owned(_)));
    let key_hex =
        is_lossy.then(|| batch.into_iter().map(|sample| hex::encode(sample.key())).collect());
    let tensors = batch.tensors().iter().map(|tensor| {
        (tensor.name(), Form { dtype: tensor.element().name(), shape: tensor.shape() })
    });
    output.json(&Line {
        step: batch.step(),
        keys,
        key_hex,
        padding: batch.padding(),
        tensors: tensors.collect(),
    })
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
    for tensor in batch.tensors() {
        output.text("\t(")?;
        output.name(tensor.name().as_bytes())?;
        output.text(format_args!(": {} {:?})", tensor.element().name(), tensor.shape()))?;
    }
    output.end_line()
}
