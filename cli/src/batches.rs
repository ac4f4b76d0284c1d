//! `wds batches`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::Serialize;
use wds_core::{Batch, Segment, is_state};

use crate::epoch::Epoch;
use crate::output::Output;
use crate::report::{self, Outcome};
use crate::saved::Saved;

/// List the keys of each batch, as a trainer would get them.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wds batches train.json --shuffle --steps 1 --save-state job.state
  wds batches train.json --shuffle --resume job.state")]
pub struct Batches {
    /// Stop after this many steps, counted from the start or the resume. A rank's workers share them.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    bucket: Option<[u64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<Vec<Vec<InRow<'a>>>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tensors: BTreeMap<&'a str, Form<'a>>,
}

#[derive(Clone, Serialize)]
struct InRow<'a> {
    key: Cow<'a, str>,
    start: u64,
    length: u64,
}

#[derive(Serialize)]
struct Form<'a> {
    dtype: &'static str,
    shape: &'a [u64],
}

impl Batches {
    pub fn run(self) -> Outcome {
        let saved = self.save_state.map(|path| Saved::new(path, "state", is_state)).transpose()?;
        let (mut loader, options) = (self.epoch.loader()?, self.epoch.options()?);
        let (start, steps) = (loader.position()?.step, self.steps.unwrap_or(u64::MAX));
        let mut output = Output::new();
        for _ in 0..steps.saturating_sub(options.worker).div_ceil(options.num_workers) {
            let Some(batch) = report::next_batch(&mut loader)? else { break };
            if self.json {
                print_json(&mut output, &batch, options.packs())
            } else {
                print_text(&mut output, &batch)
            }?;
        }
        output.flush()?;
        if let Some(saved) = saved {
            let position = loader.position()?;
            let end = self.steps.map(|steps| start.saturating_add(steps)).or(position.steps);
            saved.write(&loader.state_at(end.unwrap_or(position.step))?)?;
        }
        report::summarize(&loader.counters()?);
        Ok(())
    }
}

fn print_json(output: &mut Output, batch: &Batch, is_packed: bool) -> io::Result<()> {
    let keys: Vec<_> =
        batch.into_iter().map(|sample| String::from_utf8_lossy(sample.key())).collect();
    let is_lossy = keys.iter().any(|key| matches!(key, Cow::Owned(_)));
    let key_hex =
        is_lossy.then(|| batch.into_iter().map(|sample| hex::encode(sample.key())).collect());
    let tensors = batch.tensors().iter().map(|tensor| {
        (tensor.name(), Form { dtype: tensor.element().name(), shape: tensor.shape() })
    });
    let mut rows = vec![Vec::new(); batch.row_count() as usize];
    for (key, &Segment { row, start, length, .. }) in keys.iter().zip(batch.segments()) {
        rows[row as usize].push(InRow { key: key.clone(), start, length });
    }
    output.json(&Line {
        bucket: batch.bucket(),
        rows: is_packed.then_some(rows),
        step: batch.step(),
        keys,
        key_hex,
        padding: batch.padding(),
        tensors: tensors.collect(),
    })
}

fn print_text(output: &mut Output, batch: &Batch) -> io::Result<()> {
    output.text(batch.step())?;
    for (position, sample) in batch.into_iter().enumerate() {
        output.text('\t')?;
        output.name(sample.key())?;
        if let Some(Segment { row, start, length, .. }) = batch.segments().get(position) {
            output.text(format_args!("[{start}:{}] in row {row}", start + length))?;
        }
    }
    if let Some([height, width]) = batch.bucket() {
        output.text(format_args!("\t(bucket {height}x{width})"))?;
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
