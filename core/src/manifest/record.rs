//! What a manifest knows of one shard.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::{Checksummer, Checksums, SideFile};
use crate::{Error, Format, Kind, Result};

/// Each field's name, and how many samples lack it. Most shards then have equal lists, and share one.
pub(super) type Lacking = Arc<Vec<(String, u64)>>;

/// One shard's line in a manifest. Other programs' indexes give only the address and the count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub(super) addresses: Addresses,
    pub(super) stored_samples: u64,
    pub(super) size: Option<u64>,
    pub(super) compression: Option<Format>,
    /// Where the members end, once they are decompressed.
    pub(super) tar_size: Option<NonZeroU64>,
    pub(super) checksums: Option<Checksums>,
    /// Four bytes for each page.
    pub(super) offsets_checksums: Option<Box<[u8]>>,
    /// Only that of a compressed shard does not follow from the count.
    pub(super) offsets_size: Option<NonZeroU64>,
    pub(super) lacking: Option<Lacking>,
    pub(crate) is_damaged: bool,
    pub(super) selection: Option<Box<Selection>>,
    pub(super) additions: Option<Box<Additions>>,
}

/// That of a shard and that of its offsets file, in one allocation, since there can be millions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Addresses {
    joined: Box<str>,
    /// The length of the second, or [`NO_OFFSETS`].
    offsets: usize,
}

const NO_OFFSETS: usize = usize::MAX;

impl Addresses {
    pub fn new(url: &str, offsets: Option<&str>) -> Self {
        let joined = [url, offsets.unwrap_or_default()].concat().into();
        Self { joined, offsets: offsets.map_or(NO_OFFSETS, str::len) }
    }

    fn split(&self) -> (&str, Option<&str>) {
        let Some(end) = self.joined.len().checked_sub(self.offsets) else {
            return (&self.joined, None);
        };
        (&self.joined[..end], Some(&self.joined[end..]))
    }
}

/// The samples of a shard that belong to a view.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// How many they are.
    pub samples: u64,
    /// Their bytes in the decompressed shard.
    pub size: u64,
    /// Their indexes in the shard, in rising order.
    pub file: SideFile,
}

/// What a view adds to each of its samples in a shard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Additions {
    /// Each has as many samples, if need be by a selection of its own.
    pub companions: Vec<Record>,
    /// One for each of the manifest's measures. The numbers are the bits of floats.
    pub measures: Vec<SideFile>,
}

impl Additions {
    pub fn boxed(mut self) -> Option<Box<Self>> {
        self.companions.shrink_to_fit();
        self.measures.shrink_to_fit();
        (!self.companions.is_empty() || !self.measures.is_empty()).then(|| Box::new(self))
    }
}

impl Record {
    pub(super) fn counted(url: &str, samples: u64) -> Self {
        Self {
            addresses: Addresses::new(url, None),
            stored_samples: samples,
            size: None,
            compression: None,
            tar_size: None,
            checksums: None,
            offsets_checksums: None,
            offsets_size: None,
            lacking: None,
            is_damaged: false,
            selection: None,
            additions: None,
        }
    }

    pub(crate) fn measured(
        url: &str,
        (samples, tar_size): (u64, u64),
        fields: impl IntoIterator<Item = (String, u64)>,
        file: &Checksummer,
        compression: Option<Format>,
    ) -> Self {
        Self {
            size: Some(file.size()),
            compression,
            tar_size: NonZeroU64::new(tar_size),
            checksums: Some(file.checksums()),
            lacking: Some(lacking(samples, fields)),
            ..Self::counted(url, samples)
        }
    }

    /// For a shard that was not read whole: its checksum is taken to be the recorded one.
    pub(crate) fn trusting(self, recorded: Option<&Self>) -> Self {
        let both = self.checksums.zip(recorded.and_then(Self::checksums));
        Self {
            checksums: both.map(|(found, then)| Checksums { whole: then.whole, ..found }),
            ..self
        }
    }

    /// The same record under other addresses.
    #[doc(hidden)]
    pub fn at(self, url: &str, offsets: Option<&str>) -> Self {
        Self { addresses: Addresses::new(url, offsets), ..self }
    }

    /// The shard's address.
    pub fn url(&self) -> &str {
        self.addresses.split().0
    }

    /// The number of samples, including those that a reader will skip. In a view, it counts only
    /// those that belong to the view.
    pub fn samples(&self) -> u64 {
        self.selection().map_or(self.stored_samples, |selection| selection.samples)
    }

    /// The number of samples in the file, whatever a view selects.
    pub fn stored_samples(&self) -> u64 {
        self.stored_samples
    }

    /// Which samples belong to the view, unless all do.
    #[doc(hidden)]
    pub fn selection(&self) -> Option<&Selection> {
        self.selection.as_deref()
    }

    /// The shards that hold further fields of its samples.
    #[doc(hidden)]
    pub fn companions(&self) -> &[Self] {
        self.additions.as_ref().map_or(&[], |additions| &additions.companions)
    }

    /// The files of the manifest's [measures](super::Manifest::measures), in their order.
    #[doc(hidden)]
    pub fn measures(&self) -> &[SideFile] {
        self.additions.as_ref().map_or(&[], |additions| &additions.measures)
    }

    /// The shard itself, and then its companions.
    #[doc(hidden)]
    pub fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.companions())
    }

    /// Whether parsing the file alone would give other samples or fields than the view has.
    pub(crate) fn differs_from_file(&self) -> bool {
        self.selection.is_some() || !self.companions().is_empty()
    }

    /// The same shard with another selection, in which so many samples have each field.
    #[doc(hidden)]
    pub fn selecting(self, selection: Option<Selection>, fields: Vec<(String, u64)>) -> Self {
        let record = Self { selection: selection.map(Box::new), ..self };
        Self { lacking: Some(lacking(record.samples(), fields)), ..record }
    }

    /// The file alone, as if no view held it.
    pub(super) fn without_view(self) -> Self {
        Self { selection: None, additions: None, lacking: None, ..self }
    }

    /// The same shard with other companions and measures.
    #[doc(hidden)]
    pub fn adding(self, companions: Vec<Self>, measures: Vec<SideFile>) -> Self {
        Self { additions: Additions { companions, measures }.boxed(), ..self }
    }

    /// Changes every address in it. Side files that have none lie in `folder`.
    pub(super) fn readdress(&mut self, folder: &str, change: &mut dyn FnMut(&str) -> String) {
        let (url, offsets) = (change(self.url()), self.offsets().map(&mut *change));
        self.addresses = Addresses::new(&url, offsets.as_deref());
        let (companions, measures) = match &mut self.additions {
            Some(additions) => (&mut additions.companions[..], &mut additions.measures[..]),
            None => Default::default(),
        };
        for file in measures.iter_mut().chain(self.selection.as_mut().map(|it| &mut it.file)) {
            let address = file.address.take().map(String::from);
            let address = address.unwrap_or_else(|| format!("{folder}/{}", file.name()));
            file.address = Some(change(&address).into());
        }
        companions.iter_mut().for_each(|companion| companion.readdress(folder, change));
    }

    /// Whether any of its files is to come from a command.
    pub(crate) fn names_command(&self) -> bool {
        let is_command = |address: &str| address.starts_with("pipe:");
        let files = self.measures().iter().chain(self.selection().map(|it| &it.file));
        is_command(self.url())
            || self.offsets().is_some_and(is_command)
            || files.map(SideFile::address).any(is_command)
            || self.companions().iter().any(Self::names_command)
    }

    /// The file's size in bytes.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// The file's compression, if it is known to have one.
    pub fn compression(&self) -> Option<Format> {
        self.compression
    }

    /// The size of its [samples](Self::samples) once they are decompressed, without companions.
    #[doc(hidden)]
    pub fn plain_size(&self) -> Option<u64> {
        self.selection().map(|selection| selection.size).or(self.decompressed_size())
    }

    /// Where its members end, if it is known to be one archive with no zeros between them.
    pub(crate) fn unbroken_end(&self) -> Option<u64> {
        self.offsets()
            .and(self.tar_size)
            .filter(|_| self.compression.is_none())
            .map(NonZeroU64::get)
    }

    /// The size of the whole tar, whatever a view selects.
    pub(crate) fn decompressed_size(&self) -> Option<u64> {
        self.compression.and(self.tar_size).map(NonZeroU64::get).or(self.size)
    }

    /// Whether any of its samples can be read without those before it.
    pub fn is_seekable(&self) -> bool {
        self.offsets().is_some() && self.size.is_some() && !self.url().starts_with("pipe:")
    }

    /// Whether errors were skipped while its samples were counted.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }

    /// The file's checksums.
    pub fn checksums(&self) -> Option<Checksums> {
        self.checksums
    }

    /// The address of the offsets file.
    pub fn offsets(&self) -> Option<&str> {
        self.addresses.split().1
    }

    /// Each field, with the number of samples that have it. Those of companions come last.
    pub fn fields(&self) -> impl Iterator<Item = (&str, u64)> {
        self.layers().flat_map(Self::own_fields)
    }

    /// The same without companions.
    #[doc(hidden)]
    pub fn own_fields(&self) -> impl Iterator<Item = (&str, u64)> {
        let lacking = self.lacking.iter().flat_map(|lacking| lacking.iter());
        lacking.map(|(name, lacking)| (name.as_str(), self.samples() - lacking))
    }

    pub(super) fn share_fields_with(&mut self, other: Option<&Self>) {
        if let Some(other) = other.filter(|other| other.lacking == self.lacking) {
            self.lacking.clone_from(&other.lacking);
        }
    }

    /// Fails if the shard had another size.
    #[doc(hidden)]
    pub fn check_size(&self, size: u64) -> Result<()> {
        match self.size {
            Some(then) if then != size => {
                Err(changed(format_args!("it has {size} bytes, not {then}")))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the shard began with other bytes.
    #[doc(hidden)]
    pub fn check_head(&self, found: Checksums) -> Result<()> {
        if self.checksums.is_none_or(|then| then.head == found.head) {
            return Ok(());
        }
        Err(changed("it begins with other bytes"))
    }

    pub(crate) fn check_checksums(&self, found: Checksums) -> Result<()> {
        self.check_head(found)?;
        if self.checksums.is_none_or(|then| then.whole == found.whole) {
            return Ok(());
        }
        Err(changed("its checksum differs, so some bytes in it do").with_remedy(
            "Restore or remove the shard, since damaged samples cannot be told from whole ones. \
            Only if you have changed it on purpose, run `wds index` again",
        ))
    }

    pub(crate) fn check_samples(&self, samples: u64) -> Result<()> {
        if samples == self.stored_samples {
            return Ok(());
        }
        Err(changed(format_args!("it holds {samples} samples, not {}", self.stored_samples)))
    }

    /// Fails unless the shard, as it was just measured, is the one that is recorded here.
    #[doc(hidden)]
    pub fn check_against(&self, found: &Self) -> Result<()> {
        found.size.map_or(Ok(()), |size| self.check_size(size))?;
        found.checksums.map_or(Ok(()), |checksums| self.check_checksums(checksums))?;
        self.check_samples(found.stored_samples)
    }
}

pub(super) fn lacking(samples: u64, fields: impl IntoIterator<Item = (String, u64)>) -> Lacking {
    Arc::new(
        fields.into_iter().map(|(name, count)| (name, samples.saturating_sub(count))).collect(),
    )
}

pub(crate) fn changed(how: impl std::fmt::Display) -> Error {
    let problem = format!("the shard has changed since its manifest was made: {how}");
    Error::new(
        Kind::Changed,
        problem,
        "Restore the shard. If you have mended or changed it on purpose, run `wds index` and make its views again",
    )
}
