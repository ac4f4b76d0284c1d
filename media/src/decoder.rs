//! All that stays the same from batch to batch.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use wds_core::budget::Budget;
use wds_core::{Batch, Error, Generator, Options, Result, Sample, Segment, Warning, lock};

use crate::column::{Column, Content, Input, Workshop};
use crate::edit::{self, Map};
use crate::estimate::{Estimate, stored_size};
use crate::memory::Allocator;
use crate::scalars::{self, IntegerColumn};
use crate::spec;
use crate::value::{Value, in_sample};

/// The caller's maps, and the columns that the option `decode` names.
pub struct Decoder {
    pub(crate) workshop: Workshop,
    /// They differ only where `size=bucket`. Without buckets there is one list.
    by_bucket: Vec<(Option<[u64; 2]>, Vec<Column>)>,
    pub(crate) allocator: Arc<dyn Allocator>,
    maps: Vec<Map>,
    pub(crate) budget: Arc<Budget>,
    /// The columns and the problems that have been warned of.
    doubted: Mutex<HashSet<(usize, String)>>,
    pub(crate) estimate: Estimate,
}

impl Decoder {
    /// Fails if `decode` cannot be understood.
    pub fn new(
        options: &Options,
        allocator: Arc<dyn Allocator>,
        budget: &Arc<Budget>,
    ) -> Result<Self> {
        let mut buckets = Vec::from_iter(options.bucket_shapes()?.into_iter().map(Some));
        buckets.resize(buckets.len().max(1), None);
        let of_bucket = |bucket| Ok((bucket, columns(options, bucket)?));
        let by_bucket = buckets.into_iter().map(of_bucket).collect::<Result<_>>()?;
        Ok(Self {
            workshop: Workshop::new(options, budget),
            by_bucket,
            allocator,
            maps: Vec::new(),
            budget: budget.clone(),
            doubted: Mutex::default(),
            estimate: Estimate::new(),
        })
    }

    /// Names the manifest's classes, in the order of their numbers. Fails if a column needs some and gets none.
    pub fn set_classes(&mut self, names: &[String]) -> Result<()> {
        self.workshop.classes = scalars::numbered(names.iter().map(String::as_str));
        let needs_them =
            |it: &&Column| matches!(it.content, Content::Integer(IntegerColumn::ManifestClasses));
        match self.usual_columns().iter().find(needs_them).filter(|_| names.is_empty()) {
            None => Ok(()),
            Some(column) => Err(Error::usage(
                format!(
                    "the column \"{}\" asks for classes, and no manifest names any",
                    column.name
                ),
                "List them, as in classes=cat;dog",
            )),
        }
    }

    /// It runs after those that were added before it.
    pub fn add_map(&mut self, map: Map) {
        self.maps.push(map);
    }

    /// Replaces the source of the tensors' memory.
    pub fn set_allocator(&mut self, allocator: Arc<dyn Allocator>) {
        self.allocator = allocator;
    }

    /// The source of the tensors' memory.
    pub fn allocator(&self) -> &Arc<dyn Allocator> {
        &self.allocator
    }

    /// The fields that its columns can come from, each with the name of its decoder.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.usual_columns().iter().flat_map(|column| {
            column.alternatives.iter().map(|field| (field.as_str(), column.content.decoder()))
        })
    }

    /// Whether batches would come out as they go in.
    pub fn is_idle(&self) -> bool {
        self.usual_columns().is_empty() && self.maps.is_empty()
    }

    pub(crate) fn mapped(&self, sample: &Sample, seed: u64) -> Result<Option<Sample>> {
        (0..).zip(&self.maps).try_fold(Some(sample.clone()), |sample, (number, map)| {
            sample.map_or(Ok(None), |sample| {
                edit::apply(map, sample, Generator::keyed(&[seed, number, 0]).bits())
            })
        })
    }

    /// A value for each column. `slot` gives the memory of those columns that are decoded in place.
    pub(crate) fn values<'a>(
        &self,
        columns: &[Column],
        (sample, seed, segment): (&Sample, u64, Option<Segment>),
        mut slot: impl FnMut(usize) -> Option<&'a mut [u8]>,
    ) -> Result<Vec<Option<Value>>> {
        let mut values = Vec::with_capacity(columns.len());
        for (place, column) in columns.iter().enumerate() {
            let input = Input { sample, seed, segment, earlier: &values };
            values.push(column.decode(&input, slot(place), &self.workshop)?);
        }
        Ok(values)
    }

    /// The doubts about these values, unless their columns have raised them before.
    pub(crate) fn new_doubts(&self, sample: &Sample, values: &[Option<Value>]) -> Vec<Warning> {
        let new = |(place, value): (usize, &Option<Value>)| {
            let doubt = value.as_ref()?.doubt.as_ref()?;
            let is_new = lock(&self.doubted).insert((place, doubt.problem().into()));
            is_new.then(|| Warning::new(in_sample(doubt.clone(), sample)))
        };
        values.iter().enumerate().filter_map(new).collect()
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.workshop.options
    }

    /// Those for the first bucket, if there are any.
    pub(crate) fn usual_columns(&self) -> &[Column] {
        &self.by_bucket[0].1
    }

    /// Those of all buckets.
    pub(crate) fn all_columns(&self) -> impl Iterator<Item = &Column> {
        self.by_bucket.iter().flat_map(|(_, columns)| columns)
    }

    pub(crate) fn columns(&self, batch: &Batch) -> &[Column] {
        let own = self.by_bucket.iter().find(|(bucket, _)| *bucket == batch.bucket());
        &own.unwrap_or(&self.by_bucket[0]).1
    }

    /// The bytes of the batch's tensors whose size the settings give.
    pub(crate) fn in_place_size(&self, batch: &Batch) -> u64 {
        slot_sizes(self.columns(batch)) * batch.samples().len() as u64
    }

    /// The most that one sample adds to those.
    pub fn most_in_place_size(&self) -> u64 {
        self.by_bucket.iter().map(|(_, columns)| slot_sizes(columns)).max().unwrap_or(0)
    }

    /// What decoding a batch will take. That is known once any sample has been decoded.
    pub fn expected_memory(&self, batch: &Batch) -> Option<u64> {
        let (samples, sizes) = (batch.samples().len() as u64, batch.into_iter().map(stored_size));
        let (stored, largest) =
            sizes.fold((0, 0), |(sum, most), size| (sum + size, size.max(most)));
        // Each value is there twice for a while: by itself, and in a tensor that is padded to the largest.
        let in_tensors =
            if self.options().packs() { stored } else { largest.saturating_mul(samples) };
        let padded = self.estimate.made_of((samples, in_tensors))?;
        let values = self.estimate.made_of((samples, stored))?.saturating_add(padded);
        let packed = self.columns(batch).iter().filter(|column| column.is_packed).count() as u64;
        let segments_and_positions = 8 * packed * batch.row_count() * self.options().row_length;
        Some(values.saturating_add(self.in_place_size(batch) + segments_and_positions))
    }
}

fn slot_sizes(columns: &[Column]) -> u64 {
    columns.iter().filter_map(Column::slot_size).sum::<usize>() as u64
}

fn columns(options: &Options, bucket: Option<[u64; 2]>) -> Result<Vec<Column>> {
    let mut columns = Vec::<Column>::new();
    for entry in spec::entries(&options.decode)? {
        if columns.iter().any(|earlier| earlier.name == entry.name) {
            return Err(Error::usage(
                format!("two columns are called \"{}\"", entry.name),
                "Name them, as in first=jpg, second=jpg",
            ));
        }
        columns.push(Column::new(entry, (options, bucket), &columns)?);
    }
    Ok(columns)
}
