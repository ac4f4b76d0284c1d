//! What `wds create` and `wds repack` share.

use indicatif::DecimalBytes;
use serde_json::json;
use wds_core::{Counters, Options};
use wds_io::Written;

use crate::flags::PATTERN;
use crate::output::{Output, counted};
use crate::report::{self, Failure, Outcome};

#[derive(clap::Args)]
pub struct Writing {
    #[arg(short, long, value_name = "PATTERN", help = PATTERN)]
    pub output: String,
    /// Write all the samples in a random order.
    #[arg(long)]
    shuffle: bool,
    /// The seed of that order.
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Replace the keys by the samples' numbers.
    #[arg(long)]
    pub renumber: bool,
    /// Print the result as a line of JSON.
    #[arg(long)]
    json: bool,
}

impl Writing {
    pub fn set_order(&self, options: &mut Options) {
        (options.shuffle, options.seed) = (self.shuffle, self.seed);
    }

    pub fn report(&self, (written, counters): (Written, Counters)) -> Outcome {
        report::summarize(&counters);
        let Written { shards, samples, bytes, manifest, .. } = written;
        let listed =
            manifest.as_ref().map(|path| format!(", listed in {path}")).unwrap_or_default();
        let text = format!(
            "{} in {}, {}{listed}",
            counted(samples, "sample"),
            counted(shards, "shard"),
            DecimalBytes(bytes)
        );
        let skipped = counters.skipped_samples;
        let result = json!({"shards": shards, "samples": samples, "bytes": bytes, "manifest": manifest, "skipped_samples": skipped});
        Output::result(self.json, &result, text)?;
        if shards == 0 { Err(Failure::Findings) } else { Ok(()) }
    }
}
