//! The samples of all shards, numbered from 0 in the order of the list.

use std::ops::Range;

use crate::manifest::Record;
use crate::{Error, Format, Generator, Kind, Result, ShardList};

/// Leaves room to multiply by repeats and passes.
const MOST_SAMPLES: u64 = 1 << 46;
/// For an index that gives no sizes: a photograph.
const GUESSED_SAMPLE_SIZE: u64 = 100_000;

/// From this size on, reading a local file sample by sample is faster than holding its blocks.
pub(crate) const SMALLEST_PICKED_SAMPLE: u64 = 32 << 10;

#[derive(Debug)]
pub(crate) struct Census {
    /// The number of each shard's first sample, and at last the total.
    starts: Vec<u64>,
    /// The most files that a sample is joined from.
    pub layers: u64,
    pub has_selection: bool,
    pub datasets: Vec<Dataset>,
    pub digest: u64,
}

/// What is shuffled as one.
#[derive(Debug, Default)]
pub(crate) struct Dataset {
    pub samples: Range<u64>,
    /// The samples that can be read by range, as stretches. Each has the count of those before it.
    pub seekable: Vec<(u64, Range<u64>)>,
    /// The other shards.
    pub streams: Vec<Range<u64>>,
    bytes: u128,
    /// The mean in each of those.
    pub stream_sample_sizes: Vec<u64>,
    /// The most that one of those takes while it is open.
    pub stream_memory: u64,
    pub seekable_bytes: u128,
    /// Of the seekable shards whose samples are large enough to be read one by one.
    pub pickable_bytes: u128,
}

impl Census {
    /// With `is_mixed`, each manifest is a dataset of its own.
    pub fn new(shards: &ShardList, is_mixed: bool) -> Result<Self> {
        let mut census = Self {
            starts: vec![0],
            layers: 1,
            has_selection: false,
            datasets: Vec::new(),
            digest: 0,
        };
        for manifest in shards.manifests() {
            let start = census.samples();
            let fresh = Dataset { samples: start..start, ..Dataset::default() };
            let mut dataset = census.datasets.pop_if(|_| !is_mixed).unwrap_or(fresh);
            for record in manifest.records() {
                if record.samples() > MOST_SAMPLES - dataset.samples.end {
                    let problem = format!("the counts add up to more than {MOST_SAMPLES} samples");
                    let remedy = "Count the shards again with `wds index`";
                    return Err(
                        Error::new(Kind::BadManifest, problem, remedy).in_shard(manifest.address())
                    );
                }
                dataset.add(record);
                census.starts.push(dataset.samples.end);
                census.layers = census.layers.max(1 + record.companions().len() as u64);
                census.has_selection |= record.selection().is_some();
                let checksum = record.checksums().map_or(0, |checksums| checksums.whole.into());
                let facts = [
                    census.digest,
                    record.samples(),
                    record.size().unwrap_or(0),
                    checksum,
                    record.is_seekable().into(),
                ];
                census.digest = Generator::keyed(&facts).bits();
                if let Some(selection) = record.selection() {
                    census.digest = Generator::keyed(&[census.digest, selection.file.id]).bits();
                }
            }
            census.datasets.push(dataset);
        }
        Ok(census)
    }

    pub fn samples(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// The shard that holds a sample, and the numbers of all its samples.
    pub fn shard_of(&self, sample: u64) -> (u64, Range<u64>) {
        let shard = self.starts.partition_point(|start| *start <= sample) - 1;
        (shard as u64, self.starts[shard]..self.starts[shard + 1])
    }

    pub fn samples_in(&self, shards: Range<usize>) -> u64 {
        self.starts[shards.end] - self.starts[shards.start]
    }

    /// The shards that have samples and can only be read from their start.
    pub fn stream_count(&self) -> u64 {
        self.datasets.iter().map(|dataset| dataset.streams.len() as u64).sum()
    }
}

impl Dataset {
    fn add(&mut self, record: &Record) {
        let samples = self.samples.end..self.samples.end + record.samples();
        self.samples.end = samples.end;
        let guessed = || u128::from(record.samples()) * u128::from(GUESSED_SAMPLE_SIZE);
        let size = |layer: &Record| layer.plain_size().map_or_else(guessed, u128::from);
        let bytes = record.layers().map(size).sum();
        self.bytes += bytes;
        if !samples.is_empty() {
            self.add_sizes(record, bytes);
        }
        let seekable_before = self.seekable_count();
        match self.seekable.last_mut() {
            _ if samples.is_empty() => {}
            _ if !record.is_seekable() => self.streams.push(samples),
            Some((_, last)) if last.end == samples.start => last.end = samples.end,
            _ => self.seekable.push((seekable_before, samples)),
        }
    }

    fn add_sizes(&mut self, record: &Record, bytes: u128) {
        /// What a host usually pushes at once.
        const CHUNK: u64 = 1 << 20;
        let sample_size = (bytes / u128::from(record.samples())) as u64;
        if record.is_seekable() {
            self.seekable_bytes += bytes;
            let is_picked = sample_size >= SMALLEST_PICKED_SAMPLE && record.compression().is_none();
            self.pickable_bytes += if is_picked { bytes } else { 0 };
            return;
        }
        // The windows of the formats' default levels, and the buffers beside them.
        let decompressor = match record.compression() {
            None => 0,
            Some(Format::Gzip) => 300_000,
            Some(Format::Zstd) => 2_900_000,
            Some(Format::Bzip2) => 4_500_000,
            Some(Format::Xz) => 8_800_000,
        };
        let chunk = record.size().unwrap_or(CHUNK).min(CHUNK);
        self.stream_memory = self.stream_memory.max(decompressor + chunk);
        self.stream_sample_sizes.push(sample_size);
    }

    pub fn count(&self) -> u64 {
        self.samples.end - self.samples.start
    }

    pub fn seekable_count(&self) -> u64 {
        self.seekable.last().map_or(0, |(before, last)| before + last.end - last.start)
    }

    /// The mean, with headers. No sample is smaller than one of those.
    pub fn sample_size(&self) -> u64 {
        (self.bytes / u128::from(self.count().max(1))).clamp(512, 1 << 38) as u64
    }
}
