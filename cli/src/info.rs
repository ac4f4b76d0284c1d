//! `wds info`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use indicatif::DecimalBytes;
use serde::Serialize;
use wds_core::survey::FieldSizes;
use wds_core::{Counters, Format, Manifest, ShardList};
use wds_io::Record;
use wds_io::tools::{check_size, outline};

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::Output;
use crate::progress::Progress;
use crate::report::{self, Outcome};

/// So many fields or classes are shown as text. JSON has them all.
const MOST_SHOWN: usize = 40;

/// Count shards, samples and fields, and give their sizes.
#[derive(clap::Args)]
#[command(after_help = "Example:
  wds info train.json --scan")]
pub struct Info {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// Read the shards even if a manifest has the counts, to learn the sizes of the fields.
    #[arg(long)]
    scan: bool,
    /// Print the result as a line of JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: ReadingFlags,
}

#[derive(Default, Serialize)]
struct Summary {
    shards: u64,
    samples: u64,
    bytes: u64,
    fewest_in_shard: u64,
    most_in_shard: u64,
    compression: BTreeSet<&'static str>,
    fields: BTreeMap<String, FieldSummary>,
    classes: Vec<String>,
    #[serde(flatten)]
    view: Option<ViewSummary>,
}

#[derive(Default, Serialize)]
struct ViewSummary {
    /// In the shards that the view uses, selected or not.
    stored_samples: u64,
    companions: u64,
    measures: Vec<String>,
}

#[derive(Default, Serialize)]
struct FieldSummary {
    count: u64,
    #[serde(flatten)]
    sizes: Option<Sizes>,
}

#[derive(Clone, Copy, Serialize)]
struct Sizes {
    bytes: u64,
    smallest: u64,
    largest: u64,
}

impl Info {
    pub fn run(self) -> Outcome {
        let (shards, options) = (self.flags.resolve(&self.sources)?, &self.flags.0);
        report::warn(shards.warnings());
        if !options.fields.is_empty() {
            shards.refuse_views("described by some of its fields", "Leave `fields` out")?;
        }
        let measures: BTreeSet<_> = shards.manifests().flat_map(Manifest::measures).collect();
        let mut summary = Summary {
            classes: shards.classes().unwrap_or_default().to_vec(),
            view: shards.has_view().then(|| ViewSummary {
                measures: measures.into_iter().cloned().collect(),
                ..ViewSummary::default()
            }),
            ..Summary::default()
        };
        let described =
            shards.manifests().filter(|manifest| manifest.is_own()).map(Manifest::records);
        if described.map(|records| records.len() as u64).sum::<u64>() == shards.len()
            && !self.scan
            && options.fields.is_empty()
        {
            for shard in shards.iter() {
                match shard.layers().try_for_each(|layer| check_size(&layer)) {
                    Err(error) if options.skips(&error) => report::say("warning", &error),
                    checked => checked.map(|()| {
                        shard.record().into_iter().for_each(|record| summary.add(record))
                    })?,
                }
            }
        } else {
            let (mut sizes, mut counters) =
                (BTreeMap::<String, FieldSizes>::new(), Counters::default());
            outline(&shards, options, Progress::new().shared(), |layers| {
                let listed = layers[0].shard().record().filter(|_| shards.has_view());
                summary.add(listed.unwrap_or(&layers[0].indexed()?.record));
                for outline in layers {
                    for (name, more) in outline.fields() {
                        sizes.entry(name).or_default().merge(more);
                    }
                    counters.add(outline.counters());
                }
                Ok(())
            })?;
            for (name, FieldSizes { total, smallest, largest, .. }) in sizes {
                let field = summary.fields.entry(name).or_default();
                field.sizes = Some(Sizes { bytes: total, smallest, largest });
            }
            // A survey counts the samples that a view leaves out as skipped.
            counters.skipped_samples =
                counters.skipped_samples.saturating_sub(unselected_in_all_layers(&shards));
            report::summarize(&counters);
        }
        Ok(Output::report(self.json, &summary, |output| summary.print(output))?)
    }
}

fn unselected_in_all_layers(shards: &ShardList) -> u64 {
    let layers = shards.manifests().flat_map(Manifest::records).flat_map(Record::layers);
    layers.map(|layer| layer.stored_samples() - layer.samples()).sum()
}

impl Summary {
    fn add(&mut self, record: &Record) {
        let samples = record.samples();
        self.fewest_in_shard =
            if self.shards == 0 { samples } else { self.fewest_in_shard.min(samples) };
        self.most_in_shard = self.most_in_shard.max(samples);
        self.shards += 1;
        self.samples = self.samples.saturating_add(samples);
        self.bytes = self.bytes.saturating_add(record.size().unwrap_or(0));
        if let Some(view) = &mut self.view {
            view.stored_samples = view.stored_samples.saturating_add(record.stored_samples());
            view.companions += record.companions().len() as u64;
        }
        self.compression.insert(record.compression().map_or("none", Format::name));
        for (name, count) in record.fields() {
            let field = self.fields.entry(name.to_owned()).or_default();
            field.count = field.count.saturating_add(count);
        }
    }

    fn print(&self, output: &mut Output) -> io::Result<()> {
        let compression = Vec::from_iter(self.compression.iter().copied()).join(", ");
        output.line(format_args!(
            "shards   {}, with {} to {} samples each",
            self.shards, self.fewest_in_shard, self.most_in_shard
        ))?;
        output.line(format_args!("samples  {}", self.samples))?;
        output.line(format_args!(
            "size     {}, compression: {compression}",
            DecimalBytes(self.bytes)
        ))?;
        if let Some(ViewSummary { stored_samples, companions, measures }) = &self.view {
            output.line(format_args!(
                "view     of {stored_samples} stored samples, with {companions} companion shards"
            ))?;
            measures.iter().try_for_each(|name| output.line(format_args!("measure  {name}")))?;
        }
        if !self.classes.is_empty() {
            let shown = self.classes[..self.classes.len().min(MOST_SHOWN)].join(", ");
            let more = if self.classes.len() > MOST_SHOWN { ", ..." } else { "" };
            output.line(format_args!("classes  {}: {shown}{more}", self.classes.len()))?;
        }
        let mut fields: Vec<_> = self.fields.iter().collect();
        fields.sort_by_key(|(_, field)| std::cmp::Reverse(field.count));
        for (name, FieldSummary { count, sizes }) in fields.iter().take(MOST_SHOWN) {
            let sizes = sizes.map(|Sizes { bytes, smallest, largest }| {
                let [total, smallest, mean, largest] =
                    [bytes, smallest, bytes / count.max(&1), largest].map(DecimalBytes);
                format!(", {total} (smallest {smallest}, mean {mean}, largest {largest})")
            });
            output.line(format_args!(
                "field    {name}: in {count} samples{}",
                sizes.unwrap_or_default()
            ))?;
        }
        match fields.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => {
                output.line(format_args!("         and {more} rarer fields, which --json lists"))
            }
        }
    }
}
