//! One shard's line in a manifest's JSON.

use std::num::NonZeroU64;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::record::{Additions, Addresses, Selection, lacking};
use super::{Checksums, Record, SideFile};
use crate::Format;
use crate::json::{Count, Pairs};

#[derive(Deserialize, Serialize)]
pub(super) struct Line {
    url: Box<str>,
    /// All that the file holds, whatever is selected.
    nsamples: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    filesize: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compression: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tarsize: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    crc32: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    head_crc32: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offsets: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offsets_crc32: Option<Box<str>>,
    /// For a compressed shard, in place of `offsets`. Readers that know no seek points then read it from its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    seekable_offsets: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seekable_size: Option<NonZeroU64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    damaged: bool,
    /// Left out where every sample has all of the manifest's fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Pairs<Count>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selection_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nselected: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    selected_size: Option<Count>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    measure_files: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    companions: Vec<Line>,
}

/// A line becomes a record at once, since there can be millions.
pub(super) struct Listed(pub Record);

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let record = Line::deserialize(deserializer)?.into_record();
        record.map(Self).ok_or_else(|| D::Error::custom("the parts of a view do not fit together"))
    }
}

impl Line {
    /// `all_fields` is how many the manifest has. A record that has them all does not list them.
    pub fn of(record: &Record, all_fields: Option<usize>) -> Self {
        let whole = record.fields().filter(|(_, count)| *count == record.samples()).count();
        let counts = record.own_fields().map(|(name, count)| (name.into(), Count(count)));
        let selection = record.selection();
        let offsets = |is_compressed| {
            record
                .offsets()
                .filter(|_| record.compression.is_some() == is_compressed)
                .map(Box::from)
        };
        Self {
            url: record.url().into(),
            nsamples: Count(record.stored_samples),
            filesize: record.size.map(Count),
            compression: Some(record.compression.map_or("none", Format::name).into()),
            tarsize: record.tar_size,
            crc32: record.checksums.map(|checksums| checksums.whole),
            head_crc32: record.checksums.map(|checksums| checksums.head),
            offsets: offsets(false),
            seekable_offsets: offsets(true),
            seekable_size: record.offsets().and(record.offsets_size),
            offsets_crc32: record.offsets_checksums.as_ref().map(|it| hex::encode(it).into()),
            damaged: record.is_damaged,
            fields: (all_fields != Some(whole)).then(|| Pairs(counts.collect())),
            selection_file: selection.map(|selection| selection.file.to_text()),
            nselected: selection.map(|selection| Count(selection.samples)),
            selected_size: selection.map(|selection| Count(selection.size)),
            measure_files: record.measures().iter().map(SideFile::to_text).collect(),
            companions: record.companions().iter().map(|other| Self::of(other, None)).collect(),
        }
    }

    fn into_record(self) -> Option<Record> {
        let selection = match (self.selection_file, self.nselected) {
            (None, None) => None,
            (file, samples) => Some(Box::new(Selection {
                samples: samples.filter(|samples| samples.0 <= self.nsamples.0)?.0,
                size: self.selected_size?.0,
                file: SideFile::from_text(&file?)?,
            })),
        };
        let samples = selection.as_ref().map_or(self.nsamples.0, |selection| selection.samples);
        let mut additions = Additions::default();
        for file in &self.measure_files {
            additions.measures.push(SideFile::from_text(file)?);
        }
        for companion in self.companions {
            let is_parallel = |other: &Record| other.samples() == samples;
            additions.companions.push(companion.into_record().filter(is_parallel)?);
        }
        let counts =
            self.fields.map(|fields| fields.0.into_iter().map(|(name, count)| (name, count.0)));
        let compression = self.compression.as_deref().and_then(Format::named);
        let offsets = match compression {
            Some(_) => self.seekable_size.and(self.seekable_offsets),
            None => self.offsets,
        };
        Some(Record {
            addresses: Addresses::new(&self.url, offsets.as_deref()),
            offsets_size: self.seekable_size,
            stored_samples: self.nsamples.0,
            size: self.filesize.map(|size| size.0),
            compression,
            tar_size: self.tarsize,
            checksums: self
                .crc32
                .zip(self.head_crc32)
                .map(|(whole, head)| Checksums { whole, head }),
            // Damaged digits fit no offsets file, which is reported if that is read.
            offsets_checksums: self.offsets_crc32.map(|digits| {
                let mut bytes = vec![0; digits.len() / 2];
                hex::decode_to_slice(&*digits, &mut bytes)
                    .map(|()| bytes.into())
                    .unwrap_or_default()
            }),
            is_damaged: self.damaged,
            lacking: counts.map(|counts| lacking(samples, counts)),
            selection,
            additions: additions.boxed(),
        })
    }
}
