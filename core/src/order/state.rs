//! Where an epoch stands, and the few bytes in which users store that.

use crate::compact::{push_varint, take_varint};
use crate::options::{KeyCut, LARGEST_COUNT, OnDuplicate, OnMissing, Split, Tail};
use crate::{Error, Generator, Kind, Options, Result, ShardList};

const MAGIC: &[u8; 2] = b"WD";
/// Of the format, and of the order that it implies.
const VERSION: u8 = 1;

/// The settings that follow the usual ones if samples are grouped.
pub(crate) const GROUP_SETTINGS: [&str; 6] =
    ["batch_budget", "row_length", "pack", "batch_size", "pool_samples", "measure"];

/// Who reads, in what portions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub ranks: u64,
    pub workers: u64,
    pub batch: u64,
    /// 0 where nothing is shuffled in windows.
    pub window: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct State {
    pub epoch: u64,
    /// A digest of the dataset that leaves out where it lies.
    pub dataset: u64,
    pub settings: Vec<u64>,
    /// The samples in the epoch. 0 without counts.
    pub length: u64,
    /// Each mixed dataset's samples in a block. Empty without counts.
    pub blocks: Vec<u64>,
    /// Each shape that the epoch has had, with the steps consumed in it.
    pub legs: Vec<(Shape, u64)>,
}

impl Shape {
    pub fn new(options: &Options, window: u64) -> Self {
        let served = options.served_ranks();
        Self {
            ranks: options.world_size * served,
            workers: options.num_workers,
            // With `batch_by`, a step takes one group.
            batch: if options.batch_by.is_empty() { options.batch_size / served } else { 1 },
            window,
        }
    }

    /// The lane that a worker serves once so many steps are consumed. A restarted loader asks
    /// worker 0 first.
    pub fn lane_of(self, worker: u64, steps: u64) -> u64 {
        (worker + steps % self.workers) % self.workers
    }
}

impl State {
    /// The start of an epoch over shards without counts.
    pub fn uncounted(shards: &ShardList, options: &Options) -> Self {
        /// Enough to tell lists apart, and quick for millions of shards.
        const SAMPLED_NAMES: u64 = 1000;
        let sampled =
            (0..shards.len()).step_by(shards.len().div_ceil(SAMPLED_NAMES).max(1) as usize);
        let dataset =
            sampled.filter_map(|number| shards.get(number)).fold(shards.len(), |digest, shard| {
                Generator::digest(digest, shard.file_name().as_bytes())
            });
        let (settings, legs) = (values(options, false), vec![(Shape::new(options, 0), 0)]);
        Self { epoch: options.epoch, dataset, settings, length: 0, blocks: Vec::new(), legs }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let legs = self.legs.iter().flat_map(|(shape, steps)| {
            [shape.ranks, shape.workers, shape.batch, shape.window, *steps]
        });
        let mut bytes = [&MAGIC[..], &[VERSION], &self.dataset.to_le_bytes()].concat();
        for list in [
            vec![self.epoch, self.length],
            self.settings.clone(),
            self.blocks.clone(),
            legs.collect(),
        ] {
            for number in [list.len() as u64].into_iter().chain(list) {
                push_varint(&mut bytes, number);
            }
        }
        bytes.extend(crate::compact::crc32(&bytes).to_le_bytes());
        bytes
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some([version, ..]) = bytes.strip_prefix(MAGIC) else {
            return Err(refused(
                "it is not the state of a wds loader",
                "Pass the bytes just as the loader gave them",
            ));
        };
        let is_whole =
            |(body, sum): &(&[u8], &[u8; 4])| crate::compact::crc32(body).to_le_bytes() == **sum;
        let (body, _) = bytes.split_last_chunk().filter(is_whole).ok_or_else(damaged)?;
        if *version != VERSION {
            return Err(refused(&format!("it has version {version}"), "Use a newer wds"));
        }
        body.get(MAGIC.len() + 1..).and_then(Self::decode).ok_or_else(damaged)
    }

    /// Reads a state, and refuses one whose data or options are not those of `fresh`.
    pub fn stored(bytes: &[u8], fresh: &Self, options: &Options) -> Result<Self> {
        let state = Self::from_bytes(bytes)?;
        let is_counted = !fresh.blocks.is_empty();
        if state.blocks.is_empty() == is_counted {
            let why = if is_counted {
                "it was saved by a job that read without a manifest's counts"
            } else {
                "it was saved by a job that read with a manifest's counts"
            };
            return Err(refused(why, "Name the same sources, and set `resample` as it was"));
        }
        if state.dataset != fresh.dataset {
            let why = if is_counted { "counts, sizes, checksums or seek points" } else { "names" };
            let why = format!("it belongs to another dataset: the shards' {why} differ");
            return Err(refused(
                &why,
                "Name the same shards in the same order, or start the epoch anew",
            ));
        }
        if state.settings.len() != fresh.settings.len() {
            let why = "only one of the two jobs batches or packs by a measure";
            return Err(refused(why, "Set `batch_by` and `pack_by` as they were"));
        }
        let names = settings(options, is_counted).into_iter().map(|(name, _)| name);
        let mut compared =
            names.chain(GROUP_SETTINGS).zip(fresh.settings.iter().zip(&state.settings));
        if let Some((name, _)) = compared.find(|(_, (now, then))| now != then) {
            return Err(refused(
                &format!("it was saved with another {name}"),
                &format!("Set `{name}` as it was"),
            ));
        }
        if state.blocks.len() == fresh.blocks.len() { Ok(state) } else { Err(damaged()) }
    }

    fn decode(body: &[u8]) -> Option<Self> {
        let (dataset, mut rest) = body.split_first_chunk()?;
        let mut number = || take_varint(&mut rest);
        let mut list = || (0..number()?).map(|_| number()).collect::<Option<Vec<_>>>();
        let ([epoch, length], settings, blocks, legs) =
            (list()?.try_into().ok()?, list()?, list()?, list()?);
        let leg = |&[ranks, workers, batch, window, steps]: &[u64; 5]| {
            let is_sound = [ranks, workers, batch, window.max(1)]
                .iter()
                .all(|count| (1..=LARGEST_COUNT).contains(count));
            is_sound.then_some((Shape { ranks, workers, batch, window }, steps))
        };
        let legs: Vec<_> = legs.as_chunks().0.iter().map(leg).collect::<Option<_>>()?;
        let is_sound = !legs.is_empty() && !blocks.contains(&0);
        is_sound.then(|| Self {
            epoch,
            dataset: u64::from_le_bytes(*dataset),
            settings,
            length,
            blocks,
            legs,
        })
    }
}

/// Whether the bytes begin as a loader's state does, of any version.
pub fn is_state(start: &[u8]) -> bool {
    matches!(start.strip_prefix(MAGIC), Some([0..b'\t', ..]))
}

/// The epoch that a loader's state is of. It fails if the state is damaged.
pub fn state_epoch(bytes: &[u8]) -> Result<u64> {
    State::from_bytes(bytes).map(|state| state.epoch)
}

/// The length of its epoch.
#[cfg(feature = "native")]
pub(crate) fn state_length(bytes: &[u8]) -> Result<u64> {
    State::from_bytes(bytes).map(|state| state.length)
}

pub(crate) fn values(options: &Options, is_counted: bool) -> Vec<u64> {
    settings(options, is_counted).into_iter().map(|(_, value)| value).collect()
}

/// The options that the order depends on, beyond the shape. Their places and codes are stored.
fn settings(options: &Options, is_counted: bool) -> Vec<(&'static str, u64)> {
    fn code<T: PartialEq>(value: T, all: &[T]) -> u64 {
        all.iter().position(|other| *other == value).unwrap_or(all.len()) as u64
    }
    let text = |text: &str| {
        if text.is_empty() {
            0
        } else {
            Generator::digest(0, text.replace(' ', "").as_bytes()) >> 43
        }
    };
    let mut settings = vec![
        ("seed", options.seed),
        ("shuffle", options.shuffle.into()),
        ("tail", code(options.tail, &[Tail::Exact, Tail::Drop, Tail::Pad, Tail::Spread])),
    ];
    if is_counted {
        settings.extend([
            // Another shape may well want another number of steps. The epoch keeps its length.
            ("steps_per_epoch", options.steps_per_epoch.min(1)),
            ("epoch_samples", options.epoch_samples),
            ("block_samples", options.block_samples),
            ("repeats", options.repeats),
            ("weights", text(&options.weights)),
            ("in_turn", options.in_turn.into()),
        ]);
    } else {
        use OnDuplicate::{Fail, First, Last};
        settings.extend([
            ("steps_per_epoch", options.steps_per_epoch),
            ("resample", options.resample.into()),
            ("split", code(options.split, &[Split::Shard, Split::Sample])),
            ("shuffle_buffer", if options.shuffle { options.shuffle_buffer } else { 0 }),
            ("shuffle_bytes", if options.shuffle { options.shuffle_bytes } else { 0 }),
            ("fields", text(&options.fields)),
            ("key_cut", code(options.key_cut, &[KeyCut::First, KeyCut::Last])),
            // Failing and skipping give the same samples up to the failure, so a job that failed may
            // resume with skipping.
            ("on_missing", (options.on_missing == OnMissing::Empty).into()),
            ("on_duplicate", code(options.on_duplicate, &[Fail, OnDuplicate::Split, First, Last])),
        ]);
    }
    settings
}

pub(crate) fn refused(why: &str, remedy: &str) -> Error {
    Error::new(Kind::BadState, format!("this state cannot be resumed: {why}"), remedy)
}

pub(crate) fn damaged() -> Error {
    refused(
        "it is damaged or cut short",
        "Use an earlier checkpoint, and store the state as binary",
    )
}
