//! The options of loaders and writers. One table gives each its name, type, default and description, so that Rust,
//! C, C++ and the command line cannot drift apart.

mod batching;
mod environment;
mod field_list;
mod idle;
mod value;

#[doc(hidden)]
pub use environment::ranks_on_machine;
pub(crate) use field_list::{Arranged, FieldList, SKIPPED_FOR_FIELD};
pub use value::{
    Amount, Compress, KeyCut, OnDuplicate, OnError, OnMissing, Pack, Split, Tail, parse_size,
};

use core::time::Duration;

use crate::{Error, Result};
use value::{Auto, Size, Value};

/// Which part of the work an option governs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Topic {
    /// How shards become samples.
    Reading,
    /// Which samples a reader gets, and in what order.
    Order,
    /// Threads, memory and limits. They never change the order.
    Resources,
    /// Reading members instead of samples.
    Members,
    /// How fields become tensors.
    Decoding,
    /// How samples become shards.
    Writing,
    /// How servers and commands are reached. These may hold credentials.
    Access,
}

/// An option, described for shells that build their own interface from the table.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Description {
    /// The name in every language.
    pub name: &'static str,
    /// The part of the work that it governs.
    pub topic: Topic,
    /// What it does.
    pub help: &'static str,
    /// The form of its value, such as `N` or `fail|skip`. A switch has none.
    pub value_hint: Option<&'static str>,
    /// The default, in the form that [`Options::set`] takes.
    pub default: String,
}

/// What the values alone do not tell about where they came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origins {
    has_set_max_skip_run: bool,
    has_set_rank: bool,
    /// Why the rank that was taken from the launcher may not be the one that the user means.
    launcher_doubt: Option<Error>,
    /// A command has asked for large members in pieces.
    streams_members: bool,
    /// Only a few steps are read, so no window is ever held.
    pub is_confined: bool,
}

/// A browser shows none, and need not download it.
const fn help(text: &'static str) -> &'static str {
    if cfg!(target_family = "wasm") { "" } else { text }
}

macro_rules! options {
    ($($topic:ident { $($(#[doc = $doc:literal])+ $name:ident: $type:ty as $form:ty = $default:expr;)* })*) => {
        /// How to read, order, batch and write. Set fields directly, or by name with [`Options::set`].
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Options {
            $($($(#[doc = $doc])+ pub $name: $type,)*)*
            pub(crate) origins: Origins,
        }

        impl Default for Options {
            fn default() -> Self {
                Self { $($($name: $default,)*)* origins: Origins::default() }
            }
        }

        impl Options {
            /// Sets an option from text, as in `set("memory_budget", "1GB")`.
            pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
                match name {
                    $($(stringify!($name) => {
                        self.$name = <$form>::parse(value.trim())
                            .ok_or_else(|| bad_value(name, value, <$form>::EXPECTED))?;
                    })*)*
                    _ => return Err(unknown_option(name)),
                }
                self.origins.has_set_max_skip_run |= name == "max_skip_run";
                self.origins.has_set_rank |= name == "rank";
                Ok(())
            }

            /// The value of the option at a place in the table, in the form that `set` takes.
            fn shown(&self, place: usize) -> String {
                const SHOWN: &[fn(&Options) -> String] = &[$($(|options| <$form>::show(&options.$name),)*)*];
                SHOWN[place](self)
            }
        }

        /// Each option's name, topic, help and form of value.
        const TABLE: &[(&str, Topic, &str, Option<&str>)] =
            &[$($((stringify!($name), Topic::$topic, help(concat!($($doc),+)), <$form>::HINT),)*)*];
    };
}

options! {
    Order {
        /// The number of samples in each rank's batch. With packing, the number of rows.
        batch_size: u64 as u64 = 1;
        /// This process's number in a distributed job, counted from 0.
        rank: u64 as u64 = 0;
        /// The number of processes in a distributed job.
        world_size: u64 as u64 = 1;
        /// Take the rank and the number of ranks from the launcher's variables, unless they are set.
        rank_from_environment: bool as bool = false;
        /// This process's number among its rank's worker processes, from 0. Threads are not workers.
        worker: u64 as u64 = 0;
        /// The number of worker processes in each rank.
        num_workers: u64 as u64 = 1;
        /// The seed of every random choice. Give all ranks the same one.
        seed: u64 as u64 = 0;
        /// The epoch to begin with. Each epoch has an order of its own.
        epoch: u64 as u64 = 0;
        /// Deliver the samples in a random order, which the seed and the epoch decide.
        shuffle: bool as bool = false;
        /// Without a manifest, the most samples in the shuffle buffer.
        shuffle_buffer: u64 as u64 = 10_000;
        /// The memory for shuffling. More of it mixes more samples at once.
        shuffle_bytes: u64 as Size = 128_000_000;
        /// Draw shards with replacement. The epoch is endless unless its steps are fixed.
        resample: bool as bool = false;
        /// Give each rank exactly this many batches, reading its shards again if need be. 0 reads
        /// them once.
        steps_per_epoch: u64 as u64 = 0;
        /// Without a manifest, whether ranks and workers get whole shards or take turns at the samples.
        /// To take turns, each must read every shard.
        split: Split as Split = Split::Shard;
        /// What to do when the samples do not fill the last step: keep short batches (exact), drop them,
        /// pad them with repeats, or spread the last two steps so that no rank's batch is empty.
        tail: Tail as Tail = Tail::Exact;
        /// With a manifest, how many neighbouring samples are read together when shuffling. Fewer mix
        /// better and need more reads. 0 takes a 64th of a window.
        block_samples: u64 as u64 = 0;
        /// With a manifest, how many samples are mixed at once. 0 fills half of the memory for shuffling.
        window_samples: u64 as u64 = 0;
        /// With a manifest, the length of an epoch in samples, over all ranks. 0 takes each sample once.
        epoch_samples: u64 as u64 = 0;
        /// With a manifest, deliver each sample this many times in a row, for repeated augmentation.
        repeats: u64 as u64 = 1;
        /// Mix the manifests by these whole numbers, such as "3,1". Set the epoch's steps or samples too.
        weights: String as String = String::new();
        /// Mix the manifests in a fixed rotation, which shuffling keeps.
        in_turn: bool as bool = false;
        /// Put samples of similar sizes into each batch. Name a size that `wds measure` has stored, such as
        /// seconds.
        batch_by: String as String = String::new();
        /// When batching by size, the limit on a batch's number of samples times its largest size, such as
        /// 200 seconds. With 0, all batches have the same number of samples.
        batch_budget: Amount as Amount = Amount::default();
        /// The shapes that batches of images can take, as height x width, such as "512x512,448x576".
        buckets: String as String = String::new();
        /// Pack several samples into each row. Name a length that `wds measure` has stored, such as tokens.
        pack_by: String as String = String::new();
        /// The length of a packed row.
        row_length: u64 as u64 = 0;
        /// Fit whole samples into rows, or cut samples so that rows are full.
        pack: Pack as Pack = Pack::Fit;
        /// How many samples are sorted or packed at once. More give less padding. 0 leaves it to wds.
        pool_samples: u64 as u64 = 0;
        /// A file from `wds plan --save`, so that the ranks need not count the epoch's batches or rows.
        saved_plan: String as String = String::new();
        /// Plan the epoch for this many ranks, so that a job on fewer gets the same samples at each step.
        virtual_ranks: u64 as u64 = 0;
    }
    Reading {
        /// The fields to deliver, in order, such as "image=jpg;png,cls". A * keeps the others too.
        /// Empty keeps all.
        fields: String as String = String::new();
        /// What to do when a sample lacks one of the fields named.
        on_missing: OnMissing as OnMissing = OnMissing::Fail;
        /// What to do when a field comes twice in one sample.
        on_duplicate: OnDuplicate as OnDuplicate = OnDuplicate::Fail;
        /// Whether damaged data ends the reading, or is left out with a counted warning.
        on_error: OnError as OnError = OnError::Fail;
        /// Whether a sample's key ends at the first or the last dot of a file's name.
        key_cut: KeyCut as KeyCut = KeyCut::First;
        /// Accept a shard that ends between members, without an end marker.
        allow_missing_end: bool as bool = false;
        /// Take a long run of zeros at a shard's end for damage, as an unfinished download leaves it.
        refuse_zero_tail: bool as bool = false;
        /// Compare all bytes of a shard with its manifest, and not only the first. It needs the shard to
        /// be read whole.
        verify_checksums: bool as bool = false;
        /// Run pipe: commands that are named inside a list file or a manifest.
        allow_listed_pipes: bool as bool = false;
        /// The split to read, such as train, of a dataset from timm or Energon that has several.
        subset: String as String = String::new();
    }
    Members {
        /// Do not group. Each member becomes a sample whose key is the member's whole name, with one
        /// field named for its type: file, hardlink, symlink, dir or other.
        members: bool as bool = false;
        /// When members are not grouped, give a hard link its target's bytes instead of none.
        follow_hard_links: bool as bool = false;
    }
    Decoding {
        /// The fields to decode into tensors, such as "image=jpg;png(size=224, crop=random), cls".
        decode: String as String = String::new();
        /// The limit on the size of one decoded image, sound or array, and on a column's padding.
        max_decoded_size: u64 as Size = 512 << 20;
        /// The most batches that are decoded ahead of the trainer. 0 leaves it to wds.
        prefetch_batches: u64 as u64 = 0;
    }
    Writing {
        /// The most samples in a shard.
        max_count: u64 as u64 = 100_000;
        /// The most bytes in a shard's file, with headers and after compression.
        max_size: u64 as Size = 1_000_000_000;
        /// The number of the first shard.
        first_shard: u64 as u64 = 0;
        /// How to compress. With auto, the ending of the shards' name decides.
        compression: Compress as Compress = Compress::Auto;
        /// 1 to 9 for gzip, 1 to 19 for zstd. 0 takes the format's usual level.
        compression_level: u64 as u64 = 0;
        /// Record where decompression can start, so that compressed shards are shuffled and shared as plain ones are.
        seekable: bool as bool = false;
        /// Replace shards and a manifest that exist.
        overwrite: bool as bool = false;
        /// Where the manifest goes, or none. By default train-%06d.tar gets train.manifest.json.
        manifest: String as String = String::new();
        /// The pattern of the shards' addresses in the manifest, if they are read elsewhere than written.
        listed_as: String as String = String::new();
    }
    Access {
        /// The loader nodes that read and decode for this loader, such as "http://a:9000,http://b:9000".
        servers: String as String = String::new();
        /// The seconds for which a transfer that gets no further is tried again. With auto, 900 once a
        /// server has worked, unless retries is set.
        retry_timeout: Option<Duration> as Auto<Duration> = None;
        /// How often in a row a transfer is tried again without getting further. With auto, 10 for
        /// URLs until a server has worked, and commands are not run again.
        retries: Option<u64> as Auto<u64> = None;
        /// The seconds without a byte after which a transfer counts as broken. With auto, 30 for
        /// URLs, and commands may take any time. 0 waits for ever.
        stall_timeout: Option<Duration> as Auto<Duration> = None;
        /// The most requests under way at once, to servers or to a slow file system.
        connections: u64 as u64 = 64;
        /// Headers for http, https and hf sources, one on each line, as in "Authorization: Bearer
        /// TOKEN". By default WDS_HEADERS.
        headers: String as String = String::new();
        /// Send object stores and the Hub no credentials, and look for none.
        anonymous: bool as bool = false;
        /// A folder that keeps what was fetched from servers. By default WDS_CACHE, or else none.
        cache_dir: String as String = String::new();
        /// The most bytes in the cache. With auto, WDS_CACHE_SIZE, or else 10GB. 0 turns it off.
        cache_size: Option<u64> as Auto<Size> = None;
    }
    Resources {
        /// Threads that read, parse, decode and compress. 0 takes this process's share of the cores, and without decoding at most 8.
        threads: u64 as u64 = 0;
        /// The memory for all that a loader holds: read-ahead, shuffling, decoding and batches.
        memory_budget: u64 as Size = 256_000_000;
        /// The limit on a member's size.
        max_member_size: u64 as Size = 4 << 30;
        /// The limit on the number of fields in one sample.
        max_fields: u64 as u64 = 100_000;
        /// The limit on the size of a pax header or a sparse map.
        max_header_size: u64 as Size = 8 << 20;
        /// The limit on the length of a member's name.
        max_name_length: u64 as Size = 64 << 10;
        /// The limit on the number of shards in all sources.
        max_shards: u64 as u64 = 10_000_000;
        /// The limit on samples skipped in a row. If it is set, those of lost shards count too.
        max_skip_run: u64 as u64 = 10_000;
    }
}

/// Of ranks, of workers, and of the samples in a batch or a window. Two such multiply safely.
pub(crate) const LARGEST_COUNT: u64 = 1 << 24;
/// The least memory with which reading can go on.
const MIN_READ_AHEAD: u64 = 2_000_000;

impl Options {
    /// Describes every option.
    #[doc(hidden)]
    pub fn describe() -> Vec<Description> {
        let (defaults, mut all) = (Self::default(), Vec::new());
        for (place, &(name, topic, help, value_hint)) in TABLE.iter().enumerate() {
            all.push(Description {
                name,
                topic,
                help: help.trim(),
                value_hint,
                default: defaults.shown(place),
            });
        }
        all
    }

    /// The options that are not at their defaults, in the form that [`set`](Self::set) takes.
    #[doc(hidden)]
    pub fn changed(&self) -> Vec<(&'static str, String)> {
        let (defaults, mut changed) = (Self::default(), Vec::new());
        for (place, (name, ..)) in TABLE.iter().enumerate() {
            let value = self.shown(place);
            if value != defaults.shown(place) {
                changed.push((*name, value));
            }
        }
        changed
    }

    /// Checks the options against each other. Loaders do this when they are made.
    pub fn validate(&self) -> Result<()> {
        for (name, value) in [
            ("batch_size", self.batch_size),
            ("world_size", self.world_size),
            ("num_workers", self.num_workers),
            ("repeats", self.repeats),
            ("connections", self.connections),
            ("window_samples", self.window_samples.max(1)),
        ] {
            if value == 0 || value > LARGEST_COUNT {
                return Err(bad_value(name, &value.to_string(), "a number from 1 to 16777216"));
            }
        }
        for (name, value, count_name, count) in [
            ("rank", self.rank, "world_size", self.world_size),
            ("worker", self.worker, "num_workers", self.num_workers),
        ] {
            if value >= count {
                return Err(Error::usage(
                    format!("there is no {name} {value} among {count}"),
                    format!("Count `{name}` from 0, and keep it below `{count_name}`"),
                ));
            }
        }
        let holds_buffer = self.shuffle && self.window_samples == 0 && !self.origins.is_confined;
        let buffer = if holds_buffer { self.shuffle_bytes } else { 0 };
        let needed = buffer.saturating_add(MIN_READ_AHEAD);
        if self.memory_budget < needed {
            let or_else = if buffer > 0 { ", or lower `shuffle_bytes`" } else { "" };
            return Err(Error::usage(
                format!("a memory budget of {} bytes is too small", self.memory_budget),
                format!("Raise `memory_budget` to {needed} or more{or_else}"),
            ));
        }
        self.validate_batching()?;
        FieldList::parse(&self.fields).map(drop)
    }

    /// The same options for a caller that takes large members in [pieces](crate::Sample::piece).
    #[doc(hidden)]
    pub fn streaming_members(&self) -> Self {
        Self { origins: Origins { streams_members: true, ..self.origins.clone() }, ..self.clone() }
    }

    pub(crate) fn with_whole_members(&self) -> Self {
        Self { origins: Origins { streams_members: false, ..self.origins.clone() }, ..self.clone() }
    }

    /// Browsers never ask for pieces, and this leaves the code for them out of their download.
    #[inline]
    pub(crate) fn streams_members(&self) -> bool {
        cfg!(not(target_family = "wasm")) && self.origins.streams_members
    }

    /// The same options for a single reader that takes everything once, as it is stored.
    #[doc(hidden)]
    pub fn in_stored_order(&self) -> Self {
        let mut options = self.clone();
        for option in Self::describe().iter().filter(|option| option.topic == Topic::Order) {
            let _ = options.set(option.name, &option.default);
        }
        options
    }

    /// Whether samples that lie in a missing or damaged shard count toward `max_skip_run`. One shard
    /// can hold more than the default allows, and skipping one must work without further options.
    pub(crate) fn limits_lost_samples(&self) -> bool {
        self.origins.has_set_max_skip_run || self.max_skip_run != Self::default().max_skip_run
    }

    /// Whether each manifest is a dataset of its own, to be mixed with the others.
    pub(crate) fn is_mixed(&self) -> bool {
        self.in_turn || !self.weights.is_empty()
    }

    /// Fails if the sources name more shards than `max_shards` allows.
    pub(crate) fn check_shard_count(&self, total: u64) -> Result<()> {
        if total > self.max_shards || total == u64::MAX {
            let what = format!("the sources name {total} shards or more");
            return Err(Error::limit(what, self.max_shards, "max_shards"));
        }
        Ok(())
    }

    /// Whether `on_error` makes a warning of this error.
    #[doc(hidden)]
    pub fn skips(&self, error: &Error) -> bool {
        self.on_error == OnError::Skip && error.kind().is_skippable()
    }
}

fn bad_value(name: &str, value: &str, expected: &str) -> Error {
    Error::usage(format!("\"{value}\" is no value for {name}"), format!("Give `{name}` {expected}"))
}

fn unknown_option(name: &str) -> Error {
    let names: Vec<_> = Options::describe().iter().map(|option| option.name).collect();
    Error::usage(
        format!("there is no option \"{name}\""),
        format!("Use one of {}", names.join(", ")),
    )
}
