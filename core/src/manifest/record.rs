//! What a manifest knows of one shard.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::{Checksummer, Checksums};
use crate::{Error, Format, Kind, Result};

/// Each field's name, and how many samples lack it. Most shards then have equal lists, and share one.
pub(super) type Lacking = Arc<[(String, u64)]>;

/// One shard's line in a manifest. Other programs' indexes give only the address and the count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub(super) url: Box<str>,
    pub(super) samples: u64,
    pub(super) size: Option<u64>,
    pub(super) compression: Option<Format>,
    /// Where the members end, once they are decompressed.
    pub(super) tar_size: Option<NonZeroU64>,
    pub(super) checksums: Option<Checksums>,
    pub(super) offsets: Option<Box<str>>,
    /// In hexadecimal, as they are stored.
    pub(super) offsets_checksums: Option<Box<str>>,
    pub(super) lacking: Option<Lacking>,
    pub(crate) is_damaged: bool,
}

impl Record {
    pub(super) fn counted(url: &str, samples: u64) -> Self {
        let url = url.into();
        Self {
            url,
            samples,
            size: None,
            compression: None,
            tar_size: None,
            checksums: None,
            offsets: None,
            offsets_checksums: None,
            lacking: None,
            is_damaged: false,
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
        Self { url: url.into(), offsets: offsets.map(Box::from), ..self }
    }

    /// The shard's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The number of samples, including those that a reader will skip.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The file's size in bytes.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// The file's compression, if it is known to have one.
    pub fn compression(&self) -> Option<Format> {
        self.compression
    }

    /// The size of the shard once it is decompressed.
    pub(crate) fn plain_size(&self) -> Option<u64> {
        self.compression.and(self.tar_size).map(NonZeroU64::get).or(self.size)
    }

    /// Where its members end, if it is known to be one archive with no zeros between them.
    pub(crate) fn unbroken_end(&self) -> Option<u64> {
        self.offsets.as_ref().and(self.tar_size).map(NonZeroU64::get)
    }

    /// Whether any of its samples can be read without those before it.
    pub fn is_seekable(&self) -> bool {
        self.offsets.is_some() && self.size.is_some() && !self.url.starts_with("pipe:")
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
        self.offsets.as_deref()
    }

    /// Each field, with the number of samples that have it.
    pub fn fields(&self) -> impl Iterator<Item = (&str, u64)> {
        let lacking = self.lacking.as_deref().unwrap_or_default().iter();
        lacking.map(|(name, lacking)| (name.as_str(), self.samples - lacking))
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
        Err(changed("its checksum differs, so some bytes in it do"))
    }

    pub(crate) fn check_samples(&self, samples: u64) -> Result<()> {
        if samples == self.samples {
            return Ok(());
        }
        Err(changed(format_args!("it holds {samples} samples, not {}", self.samples)))
    }

    /// Fails unless the shard, as it was just measured, is the one that is recorded here.
    #[doc(hidden)]
    pub fn check_against(&self, found: &Self) -> Result<()> {
        found.size.map_or(Ok(()), |size| self.check_size(size))?;
        found.checksums.map_or(Ok(()), |checksums| self.check_checksums(checksums))?;
        self.check_samples(found.samples)
    }
}

pub(super) fn lacking(samples: u64, fields: impl IntoIterator<Item = (String, u64)>) -> Lacking {
    fields.into_iter().map(|(name, count)| (name, samples.saturating_sub(count))).collect()
}

pub(crate) fn changed(how: impl std::fmt::Display) -> Error {
    let problem = format!("the shard has changed since its manifest was made: {how}");
    Error::new(
        Kind::Changed,
        problem,
        "Restore the shard, or bring the manifest up to date with `wds index`",
    )
}
