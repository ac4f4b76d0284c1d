//! Manifests: which shards a dataset has, and how many samples and which fields each holds.

mod address;
mod checksum;
mod document;
#[cfg(feature = "native")]
pub(crate) mod energon;
mod foreign;
mod line;
#[doc(hidden)]
pub mod offsets;
mod points;
mod record;
pub(crate) mod shard;
mod side_file;

use std::collections::BTreeMap;

#[doc(hidden)]
pub use address::relative_path;
pub(crate) use address::{folder_of, join};

#[doc(hidden)]
pub use checksum::Checksummer;
pub use checksum::Checksums;
pub use record::Record;
pub(crate) use record::changed;
#[doc(hidden)]
pub use {record::Selection, side_file::SideFile};

use crate::options::{KeyCut, OnDuplicate};
use crate::redact::redact;
use crate::{Error, Kind, Options, Result, Warning, text};
use shard::Shard;

/// The shards of a dataset, in order, with what is known of each.
#[derive(Clone, Debug)]
pub struct Manifest {
    address: String,
    /// Where relative addresses start. It is empty or ends in a slash.
    base: String,
    records: Vec<Record>,
    classes: Vec<String>,
    /// The options that decide what counts as a sample. Other programs' indexes do not say.
    grouping: Option<Grouping>,
    is_complete: bool,
    /// It is one split of an index that names splits.
    pub(crate) is_subset: bool,
    warnings: Vec<Error>,
    /// Only a view has one. Its side files lie there.
    view_folder: Option<String>,
    measures: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Grouping {
    key_cut: KeyCut,
    splits_duplicates: bool,
}

impl Grouping {
    fn of(options: &Options) -> Self {
        Self {
            key_cut: options.key_cut,
            splits_duplicates: options.on_duplicate == OnDuplicate::Split,
        }
    }
}

impl Manifest {
    /// An empty manifest for samples that are counted under these options.
    #[doc(hidden)]
    pub fn new(address: &str, options: &Options) -> Self {
        Self { grouping: Some(Grouping::of(options)), ..Self::foreign(address, Vec::new()) }
    }

    fn foreign(address: &str, records: Vec<Record>) -> Self {
        Self {
            address: address.to_owned(),
            base: folder_of(address).to_owned(),
            records,
            classes: Vec::new(),
            grouping: None,
            is_complete: true,
            is_subset: false,
            warnings: Vec::new(),
            view_folder: None,
            measures: Vec::new(),
        }
    }

    /// A manifest of just one file, with all its stored samples.
    #[doc(hidden)]
    pub fn of_file(record: Record) -> Self {
        Self::foreign("", vec![record.without_view()])
    }

    /// Makes it a view with these measures, whose side files lie in a folder beside it.
    #[doc(hidden)]
    pub fn make_view(&mut self, folder: String, measures: Vec<String>) {
        (self.view_folder, self.measures) = (Some(folder), measures);
    }

    /// Whether it is a view, which may leave samples of its shards out, and add fields and measures.
    pub fn is_view(&self) -> bool {
        self.view_folder.is_some()
    }

    /// The names of the numbers that a view stores for each sample.
    pub fn measures(&self) -> &[String] {
        &self.measures
    }

    /// Where the manifest lies.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether wds wrote it.
    #[doc(hidden)]
    pub fn is_own(&self) -> bool {
        self.grouping.is_some()
    }

    /// Whether wds counted the samples just as these options would.
    #[doc(hidden)]
    pub fn is_counted_under(&self, options: &Options) -> bool {
        self.grouping == Some(Grouping::of(options))
    }

    /// The records, with their addresses as stored.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Adds a shard, whose addresses are absolute or relative to the manifest.
    #[doc(hidden)]
    pub fn push(&mut self, mut record: Record) {
        record.share_fields_with(self.records.last());
        let has_offsets = record.offsets().is_some();
        record.offsets_checksums.take_if(|_| !has_offsets);
        self.records.push(record);
    }

    /// The shard at a position, with its addresses resolved.
    pub fn shard(&self, position: usize) -> Option<Shard> {
        let mut record = self.records.get(position)?.clone();
        record.readdress(self.side_folder(), &mut |address| self.resolved(address));
        Some(Shard::recorded(record))
    }

    pub(crate) fn names_command_as_folder(&self) -> bool {
        self.side_folder().starts_with("pipe:")
    }

    fn side_folder(&self) -> &str {
        self.view_folder.as_deref().unwrap_or_default()
    }

    /// A signature in the manifest's URL may hold for its whole folder, so relative addresses get it too.
    pub(crate) fn resolved(&self, address: &str) -> String {
        let joined = join(&self.base, address);
        let is_relative_url =
            joined != address && self.base.starts_with("http") && self.base.contains("://");
        match self.address.find('?').filter(|_| is_relative_url && !address.contains('?')) {
            Some(query) => joined + &self.address[query..],
            None => joined,
        }
    }

    /// The number of samples in all shards.
    pub fn samples(&self) -> u64 {
        self.records.iter().map(Record::samples).fold(0, u64::saturating_add)
    }

    /// How many samples have each field.
    pub fn fields(&self) -> BTreeMap<&str, u64> {
        let mut totals = BTreeMap::<_, u64>::new();
        for (name, count) in self.records.iter().flat_map(Record::fields) {
            let total = totals.entry(name).or_default();
            *total = total.saturating_add(count);
        }
        totals
    }

    /// What the numbers in the field `cls` stand for, if that is known.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Names the classes, in the order of their numbers.
    #[doc(hidden)]
    pub fn set_classes(&mut self, classes: Vec<String>) {
        self.classes = classes;
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Warning> {
        let unfinished = (!self.is_complete).then(|| {
            Error::new(
                Kind::Incomplete,
                format!(
                    "the writer has not finished, and lists {} shards so far",
                    self.records.len()
                ),
                "Wait for it or run it again, or accept the shards that exist with `wds index`",
            )
        });
        let zero_tail = self.records.iter().find_map(|record| {
            let cause = crate::tar::zero_tail(record.unbroken_end()?, record.size()?)?;
            Some(cause.in_shard(&self.resolved(record.url())))
        });
        // A loader never opens such a shard, so it would not notice that the count is wrong.
        let empty = self.records.iter().find(|record| record.samples() == 0 && !self.is_own());
        let uncounted = empty.map(|record| {
            let problem =
                format!("it gives {} no samples, so that shard is not read", redact(record.url()));
            Error::new(Kind::NoSamples, problem, "If it has some, count them with `wds index`")
        });
        let causes =
            self.warnings.iter().cloned().chain(unfinished).chain(zero_tail).chain(uncounted);
        causes.map(|cause| Warning::new(cause.in_shard(&self.address)))
    }

    /// The counts hold only for samples that are grouped as they were then.
    pub(crate) fn check_grouping(&self, options: &Options) -> Result<()> {
        let (Some(then), now) = (self.grouping, Grouping::of(options)) else { return Ok(()) };
        let remedy = match then.key_cut {
            _ if options.members => return Ok(()),
            KeyCut::First if now.key_cut != KeyCut::First => "Set `key_cut` to first",
            KeyCut::Last if now.key_cut != KeyCut::Last => "Set `key_cut` to last",
            _ if then.splits_duplicates && !now.splits_duplicates => "Set `on_duplicate` to split",
            _ => return Ok(()),
        };
        let remedy = format!("{remedy}, or count the shards again with `wds index`");
        Err(Error::usage("the samples were counted under other rules", remedy)
            .in_shard(&self.address))
    }
}

fn decoded(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>> {
    text::decode(bytes).map_err(|line| malformed(format_args!("line {line} is not UTF-8")))
}

fn malformed(why: impl std::fmt::Display) -> Error {
    let remedy = "Correct it, or make a new one from the shards with `wds index`";
    Error::new(Kind::BadManifest, format!("this manifest cannot be read: {why}"), remedy)
}
