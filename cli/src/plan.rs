//! `wds plan`.

use std::io;
use std::path::PathBuf;

use indicatif::DecimalBytes;
use serde::Serialize;
use wds_core::{Error, Grouped, Options, Share, is_saved_plan};

use crate::epoch::Epoch;
use crate::output::{Output, counted};
use crate::report::{self, Outcome};
use crate::saved::Saved;

/// Show each rank's steps and memory for an epoch, without reading a shard.
///
/// It needs a manifest, which `wds index` makes. Give it the options that you train with.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds plan train.json --shuffle --batch-size 256 --world-size 2")]
pub struct Plan {
    /// Print the plan as a line of JSON.
    #[arg(long)]
    json: bool,
    /// With --batch-budget or --pack-by, save the counts of the epoch's batches or rows for --saved-plan.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    epoch: Epoch,
}

#[derive(Serialize)]
struct Summary {
    shards: u64,
    samples: u64,
    epoch: u64,
    first_step: u64,
    steps: u64,
    /// What the next three count: samples, batches or rows.
    unit: &'static str,
    dropped: u64,
    padding: u64,
    ranks: Vec<Ranks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Groups>,
    sample_bytes: u64,
    block_samples: Vec<u64>,
    block_bytes: Vec<u64>,
    window_samples: u64,
    streamed_shards: u64,
    window_memory: u64,
    needed_memory: u64,
    memory_budget: u64,
}

#[derive(Serialize)]
struct Groups {
    count: u64,
    pool_samples: u64,
    /// The share of the tensors that is no padding. Buckets have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    fill: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    buckets: Vec<Bucket>,
}

#[derive(Serialize)]
struct Bucket {
    bucket: [u64; 2],
    samples: u64,
}

/// Neighbouring ranks that get equally much.
#[derive(Serialize)]
struct Ranks {
    first: u64,
    last: u64,
    samples: u64,
    padding: u64,
    last_batch: u64,
}

impl Plan {
    pub fn run(self) -> Outcome {
        let saved = self.save.map(|path| Saved::new(path, "plan", is_saved_plan)).transpose()?;
        let ((mut plan, shards), options) = (self.epoch.plan()?, self.epoch.options()?);
        if let Some(saved) = saved {
            let remedy = "Leave --save out, unless there is `batch_budget` or `pack_by`";
            saved.write(
                &plan
                    .saved()
                    .ok_or_else(|| Error::usage("this plan has no counts to save", remedy))?,
            )?;
        }
        let (needed_memory, shortfall) = wds_io::needed_memory(&plan, &shards, &options)?;
        report::warn(shards.warnings().chain(plan.warnings()).chain(shortfall));
        let mut ranks = Vec::<Ranks>::new();
        for (rank, Share { samples, padding, last_batch, .. }) in
            (0..).map_while(|rank| Some((rank, plan.share(rank)?)))
        {
            match ranks
                .last_mut()
                .filter(|alike| (alike.samples, alike.last_batch) == (samples, last_batch))
            {
                Some(alike) => alike.last = rank,
                None => ranks.push(Ranks { first: rank, last: rank, samples, padding, last_batch }),
            }
        }
        let (footprint, steps) = (plan.footprint(), plan.steps());
        let (block_samples, block_bytes) = footprint.blocks.into_iter().unzip();
        let summary = Summary {
            shards: shards.len(),
            samples: plan.samples(),
            epoch: plan.epoch(),
            first_step: steps.start,
            steps: steps.end - steps.start,
            unit: unit(&options),
            groups: plan.grouped()?.map(Groups::new),
            dropped: plan.dropped(),
            padding: ranks.iter().map(|alike| alike.padding * (alike.last - alike.first + 1)).sum(),
            ranks,
            sample_bytes: footprint.sample_bytes,
            block_samples,
            block_bytes,
            window_samples: footprint.window_samples,
            streamed_shards: footprint.streamed_shards,
            window_memory: footprint.window_memory,
            needed_memory,
            memory_budget: options.memory_budget,
        };
        Ok(Output::report(self.json, &summary, |output| summary.print(output))?)
    }
}

fn unit(options: &Options) -> &'static str {
    match options.grouping_measure() {
        None => "sample",
        Some(_) if options.packs() => "row",
        Some(_) => "batch",
    }
}

impl Groups {
    fn new(Grouped { groups, pool_samples, fill, buckets, .. }: Grouped) -> Self {
        let bucket = |(bucket, samples)| Bucket { bucket, samples };
        let fill = buckets.is_empty().then_some(fill);
        Self {
            count: groups,
            pool_samples,
            fill,
            buckets: buckets.into_iter().map(bucket).collect(),
        }
    }
}

impl Summary {
    fn print(&self, output: &mut Output) -> io::Result<()> {
        let mut line = |label: &str, text: String| output.line(format_args!("{label:<8} {text}"));
        let (samples, shards) = (counted(self.samples, "sample"), counted(self.shards, "shard"));
        line(
            "data",
            format!("{samples} of about {} in {shards}", DecimalBytes(self.sample_bytes)),
        )?;
        line(
            "epoch",
            format!(
                "{}: {} on every rank, from step {}",
                self.epoch,
                counted(self.steps, "step"),
                self.first_step
            ),
        )?;
        if let Some(Groups { count, pool_samples, fill, buckets }) = &self.groups {
            let shares = fill.map(|fill| {
                format!(
                    ", filled to {:.2}% with {:.2}% of padding",
                    100.0 * fill,
                    100.0 * (1.0 - fill)
                )
            });
            let (count, pool) = (counted(*count, self.unit), counted(*pool_samples, "sample"));
            line("groups", format!("{count} from pools of {pool}{}", shares.unwrap_or_default()))?;
            for Bucket { bucket: [height, width], samples } in buckets {
                line("bucket", format!("{height}x{width}: {}", counted(*samples, "sample")))?;
            }
        }
        // A rank has one batch for each step.
        let ranks = if self.unit == "batch" { &[] } else { &self.ranks[..] };
        for Ranks { first, last, samples, padding, last_batch } in ranks {
            let ranks =
                if first == last { first.to_string() } else { format!("{first} to {last}") };
            let repeats =
                if *padding > 0 { format!(", {padding} of them repeats") } else { String::new() };
            line(
                "ranks",
                format!(
                    "{ranks}: {} each, and a last batch of {last_batch}{repeats}",
                    counted(*samples, self.unit)
                ),
            )?;
        }
        line(
            "tail",
            format!("{} left out, {} repeated", counted(self.dropped, self.unit), self.padding),
        )?;
        if self.streamed_shards > 0 {
            line(
                "reads",
                format!(
                    "{} without offsets, each from its start. For compressed ones, try `wds index --seekable`",
                    counted(self.streamed_shards, "shard")
                ),
            )?;
        }
        if self.streamed_shards < self.shards && self.block_samples.is_empty() {
            line("reads", "in stored order".into())?;
        }
        for (samples, bytes) in self
            .block_samples
            .iter()
            .zip(&self.block_bytes)
            .filter(|_| self.streamed_shards < self.shards)
        {
            line(
                "reads",
                format!(
                    "blocks of {}, about {}",
                    counted(*samples, "sample"),
                    DecimalBytes(*bytes)
                ),
            )?;
        }
        if self.window_samples > 0 {
            let (samples, bytes) =
                (counted(self.window_samples, "sample"), DecimalBytes(self.window_memory));
            line("windows", format!("two of up to {samples}, about {bytes} in all"))?;
        }
        let (needed, budget) = (DecimalBytes(self.needed_memory), DecimalBytes(self.memory_budget));
        line("memory", format!("each worker needs about {needed}, and its budget is {budget}"))
    }
}
