//! `wds bench`.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::Instant;

use serde::Serialize;
use wds_core::Error;

use crate::epoch::Epoch;
use crate::output::{Output, counted};
use crate::report::{self, Outcome};

/// One byte of each cache line, so that every payload reaches the processor as it would in training.
const TOUCH_STRIDE: usize = 64;

/// Time one epoch of loading, with the options that you train with.
///
/// In place of a model, it reads one byte in 64 of every field and tensor.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds bench train.json --shuffle --batch-size 64 --decode 'jpg(size=224), cls'")]
pub struct Bench {
    /// Print the result as a line of JSON.
    #[arg(long)]
    json: bool,
    /// Decode this field as an image too. It is short for a column of --decode.
    #[arg(long, value_name = "FIELD", help_heading = "Decoding")]
    image: Option<String>,
    /// The side of the decoded images.
    #[arg(
        long,
        value_name = "N",
        default_value_t = 224,
        requires = "image",
        help_heading = "Decoding"
    )]
    size: u32,
    /// A random resized crop, the middle, or the whole image squeezed.
    #[arg(long, default_value = "center", value_parser = ["random", "center", "none"], requires = "image", help_heading = "Decoding")]
    crop: String,
    #[command(flatten)]
    epoch: Epoch,
}

#[derive(Default, Serialize)]
struct Run {
    samples: u64,
    /// Of payloads.
    bytes: u64,
    seconds: f64,
    /// The sum of the bytes that were read, by which other readers can be shown to do the same work.
    checksum: u64,
    counters: BTreeMap<&'static str, u64>,
}

impl Bench {
    pub fn run(mut self) -> Outcome {
        if let Some(field) = &self.image {
            self.epoch
                .add_column(&format!("{field}:image(size={}, crop={})", self.size, self.crop));
        }
        let options = self.epoch.options()?;
        if options.resample && options.steps_per_epoch == 0 {
            return Err(
                Error::usage("a resampled epoch never ends", "Set `steps_per_epoch`").into()
            );
        }
        let start = Instant::now();
        let mut loader = self.epoch.loader()?;
        let mut run = Run::default();
        while let Some(batch) = report::next_batch(&mut loader)? {
            run.samples += batch.samples().len() as u64;
            for field in batch.into_iter().flat_map(|sample| sample.fields()) {
                run.bytes += field.data().len() as u64;
                run.checksum += touch(black_box(field.data()));
            }
            batch.tensors().iter().for_each(|tensor| _ = black_box(touch(tensor.data())));
        }
        run.seconds = start.elapsed().as_secs_f64();
        let counters = loader.counters()?;
        run.counters = counters.iter().collect();

        let Run { samples, bytes, seconds, .. } = run;
        let (rate, megabytes) = (samples as f64 / seconds, bytes as f64 / 1e6);
        let mut text = format!(
            "{samples} samples, {megabytes:.1} MB of payload in {seconds:.3} s: {rate:.0} samples/s, {:.0} MB/s",
            megabytes / seconds
        );
        if counters.requests > 0 {
            let [fetched, cached] =
                [counters.bytes_fetched, counters.bytes_from_cache].map(|bytes| bytes as f64 / 1e6);
            let (requests, retries) = (counted(counters.requests, "request"), counters.retries);
            text += &format!(
                "; {requests}, {retries} tried again, {fetched:.1} MB fetched, {cached:.1} MB from the cache"
            );
        }
        Output::result(self.json, &run, text)?;
        report::summarize(&counters);
        Ok(())
    }
}

fn touch(payload: &[u8]) -> u64 {
    payload.iter().step_by(TOUCH_STRIDE).copied().map(u64::from).sum()
}
