//! The outline of a shard's samples: where each lies, and which fields it has.

use std::collections::{BTreeMap, HashMap};

use foldhash::fast::FixedState;

use super::catalog::{Catalog, Entry};
use super::keyed::{Keyed, KeyedSamples};
use crate::Format;
use crate::compress::SeekPoint;
use crate::manifest::{Checksummer, Record, offsets};
use crate::tar::Payload;

/// The payloads of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldSizes {
    /// How many samples have the field.
    pub count: u64,
    /// Their bytes together.
    pub total: u64,
    /// The smallest payload.
    pub smallest: u64,
    /// The largest payload.
    pub largest: u64,
}

impl Default for FieldSizes {
    fn default() -> Self {
        Self { count: 0, total: 0, smallest: u64::MAX, largest: 0 }
    }
}

impl FieldSizes {
    /// Takes in more payloads of the field.
    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.smallest = self.smallest.min(other.smallest);
        self.largest = self.largest.max(other.largest);
    }
}

/// The fields that some samples have, in their order.
pub(crate) type Shape = Vec<(Vec<u8>, FieldSizes)>;

#[derive(Default)]
pub(crate) struct Tally {
    samples: u64,
    /// Of an irregular shard, only the last.
    offsets: Vec<u64>,
    /// Where the last member ends.
    pub end: Option<u64>,
    /// It gets no offsets file, above all if a range of it would not give what reading it all gives.
    pub is_irregular: bool,
    pub shapes: Vec<Shape>,
    shape_numbers: HashMap<Vec<Vec<u8>>, usize, FixedState>,
    last_shape: usize,
    keeps_keys: bool,
    pub keyed: KeyedSamples,
    pub catalog: Option<Catalog>,
}

impl Tally {
    pub fn with_keys() -> Self {
        Self { keeps_keys: true, ..Self::default() }
    }

    /// A sample without fields is one that readers skip. It still has a number.
    pub fn add<'a>(
        &mut self,
        key: &[u8],
        offset: u64,
        fields: Option<impl Iterator<Item = (&'a [u8], u64)> + Clone>,
    ) {
        if self.is_irregular {
            self.offsets.clear();
        }
        self.offsets.push(offset);
        self.samples += 1;
        let Some(fields) = fields else { return };
        let names = fields.clone().map(|(name, _)| name);
        let is_as_last = |shape: &Shape| shape.iter().map(|(name, _)| &name[..]).eq(names.clone());
        if !self.shapes.get(self.last_shape).is_some_and(is_as_last) {
            let number = self.shape_numbers.entry(names.clone().map(Vec::from).collect());
            self.last_shape = *number.or_insert_with(|| {
                self.shapes
                    .push(names.map(|name| (name.to_vec(), FieldSizes::default())).collect());
                self.shapes.len() - 1
            });
        }
        for ((_, sizes), (_, size)) in self.shapes[self.last_shape].iter_mut().zip(fields) {
            sizes.merge(FieldSizes { count: 1, total: size, smallest: size, largest: size });
        }
        if self.keeps_keys {
            self.keyed.push(key, Keyed { offset, shape: self.last_shape });
        }
    }

    pub fn takes(&mut self, field: &[u8], payload: Payload) -> bool {
        self.catalog.as_mut().is_some_and(|catalog| catalog.takes(field, payload))
    }

    pub fn keeps_payloads(&self) -> bool {
        self.catalog.as_ref().is_some_and(Catalog::keeps_payloads)
    }

    pub fn add_data(&mut self, bytes: &[u8]) {
        self.catalog.iter_mut().for_each(|catalog| catalog.add_data(bytes));
    }

    pub fn catalogue<'a>(
        &mut self,
        key: &[u8],
        (index, offset): (u64, u64),
        fields: Option<impl Iterator<Item = (&'a [u8], Payload)>>,
    ) {
        let Some(catalog) = &mut self.catalog else { return };
        let fields =
            fields.map(|all| all.map(|(name, payload)| (name.to_vec(), payload)).collect());
        let label = std::mem::take(&mut catalog.label).trim_ascii().to_vec();
        let (key, payloads) = (key.to_vec(), std::mem::take(&mut catalog.payloads));
        catalog.entries.push_back(Entry { key, index, offset, label, fields, payloads });
    }

    pub fn samples(&self) -> u64 {
        self.samples
    }

    pub fn fields(&self) -> BTreeMap<String, FieldSizes> {
        let mut fields = BTreeMap::<_, FieldSizes>::new();
        for (name, sizes) in self.shapes.iter().flatten() {
            fields.entry(String::from_utf8_lossy(name).into_owned()).or_default().merge(*sizes);
        }
        fields
    }

    pub fn record(&self, url: &str, file: &Checksummer, compression: Option<Format>) -> Record {
        let counts = self.fields().into_iter().map(|(name, sizes)| (name, sizes.count));
        let tar_size = self.end.max(self.offsets.last().copied()).unwrap_or(0);
        Record::measured(url, (self.samples(), tar_size), counts, file, compression)
    }

    /// The record, and its offsets file if the shard can be read by range. A compressed one needs `points`.
    pub fn with_offsets(&self, mut record: Record, points: &[SeekPoint]) -> Indexed {
        let can_seek = record.compression().is_none() || !points.is_empty();
        let all = |end| self.offsets.iter().copied().chain([end]);
        let end = self.end.filter(|_| can_seek && !self.is_irregular);
        let offsets = end.map(|end| offsets::encode(&mut record, all(end), points));
        Indexed { record, offsets }
    }

    /// Whether an offsets file has these samples' places.
    pub fn agrees_with(&self, offsets: &[u64]) -> bool {
        self.is_irregular || self.offsets.iter().chain(&self.end).eq(offsets)
    }
}

/// What a manifest needs of one shard.
#[derive(Clone, Debug)]
pub struct Indexed {
    /// The shard's line.
    pub record: Record,
    /// The content of its offsets file. A shard has none if it is compressed without seek points, has hard links or
    /// damage, or has zeros between its members.
    pub offsets: Option<Vec<u8>>,
}
