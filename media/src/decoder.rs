//! All that stays the same from batch to batch.

use std::sync::{Arc, Mutex};

use wds_core::{Error, Generator, Options, Result, Sample, lock};

use crate::column::{Column, Scratch};
use crate::edit::{self, Map};
use crate::memory::Allocator;
use crate::spec;

/// The caller's maps, and the columns that the option `decode` names.
pub struct Decoder {
    pub(crate) options: Options,
    pub(crate) columns: Vec<Column>,
    pub(crate) allocator: Arc<dyn Allocator>,
    maps: Vec<Map>,
    idle_scratch: Mutex<Vec<Scratch>>,
}

impl Decoder {
    /// Fails if `decode` cannot be understood.
    pub fn new(options: &Options, allocator: Arc<dyn Allocator>) -> Result<Self> {
        let mut columns = Vec::<Column>::new();
        for entry in spec::entries(&options.decode)? {
            if columns.iter().any(|earlier| earlier.name == entry.name) {
                return Err(Error::usage(
                    format!("two columns are called \"{}\"", entry.name),
                    "Name them, as in first=jpg, second=jpg",
                ));
            }
            columns.push(Column::new(entry, options)?);
        }
        let mut options = options.clone();
        // This bounds what the core's codecs expand.
        options.max_member_size = options.max_decoded_size;
        Ok(Self { options, columns, allocator, maps: Vec::new(), idle_scratch: Mutex::default() })
    }

    /// It runs after those that were added before it.
    pub fn add_map(&mut self, map: Map) {
        self.maps.push(map);
    }

    /// Replaces the source of the tensors' memory.
    pub fn set_allocator(&mut self, allocator: Arc<dyn Allocator>) {
        self.allocator = allocator;
    }

    /// The fields that its columns can come from.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().flat_map(|column| &column.alternatives).map(String::as_str)
    }

    /// Whether batches would come out as they go in.
    pub fn is_idle(&self) -> bool {
        self.columns.is_empty() && self.maps.is_empty()
    }

    pub(crate) fn mapped(&self, sample: &Sample, seed: u64) -> Result<Option<Sample>> {
        (0..).zip(&self.maps).try_fold(Some(sample.clone()), |sample, (number, map)| {
            sample.map_or(Ok(None), |sample| {
                edit::apply(map, sample, Generator::keyed(&[seed, number, 0]).bits())
            })
        })
    }

    pub(crate) fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        let mut scratch = lock(&self.idle_scratch).pop().unwrap_or_default();
        let result = work(&mut scratch);
        lock(&self.idle_scratch).push(scratch);
        result
    }
}
