//! What the manifests say of the data.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;

use wds_core::{Error, Manifest, Result, ShardList};

use crate::panics::quietly;

/// Each list has names, and for fields and shards their numbers of samples.
pub struct Dataset {
    classes: Vec<(CString, u64)>,
    fields: Vec<(CString, u64)>,
    shards: Vec<(CString, u64)>,
}

impl Dataset {
    pub fn new(shards: &ShardList) -> Result<Self> {
        if !shards.has_counts() {
            let problem = "only a manifest says what the shards hold";
            return Err(Error::usage(problem, "Name only manifests, which `wds index` makes"));
        }
        let entry = |name: &str, samples| (CString::new(name).unwrap_or_default(), samples);
        let mut fields = BTreeMap::<_, u64>::new();
        for (name, samples) in shards.manifests().flat_map(Manifest::fields) {
            let total = fields.entry(name).or_default();
            *total = total.saturating_add(samples);
        }
        let counted = shards.iter().filter_map(|it| Some(entry(it.url(), it.record()?.samples())));
        Ok(Self {
            classes: shards.classes()?.iter().map(|name| entry(name, 0)).collect(),
            fields: fields.into_iter().map(|(name, samples)| entry(name, samples)).collect(),
            shards: counted.collect(),
        })
    }
}

fn give(entry: Option<&(CString, u64)>, samples: Option<&mut MaybeUninit<u64>>) -> *const c_char {
    if let Some(samples) = samples {
        samples.write(entry.map_or(0, |(_, samples)| *samples));
    }
    entry.map_or(ptr::null(), |(name, _)| name.as_ptr())
}

/// The name of the class that this number in the field "cls" stands for, or null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn wds_dataset_class(dataset: Option<&Dataset>, number: usize) -> *const c_char {
    give(dataset.and_then(|dataset| dataset.classes.get(number)), None)
}

/// The name of a stored field, and how many samples have it, or null past the last. They are sorted by name.
/// The indexes of other programs list none.
#[unsafe(no_mangle)]
pub extern "C" fn wds_dataset_field(
    dataset: Option<&Dataset>,
    position: usize,
    samples: Option<&mut MaybeUninit<u64>>,
) -> *const c_char {
    give(dataset.and_then(|dataset| dataset.fields.get(position)), samples)
}

/// The address of a shard, and its number of samples, or null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn wds_dataset_shard(
    dataset: Option<&Dataset>,
    position: usize,
    samples: Option<&mut MaybeUninit<u64>>,
) -> *const c_char {
    give(dataset.and_then(|dataset| dataset.shards.get(position)), samples)
}

/// Frees a description.
#[unsafe(no_mangle)]
pub extern "C" fn wds_dataset_free(dataset: Option<Box<Dataset>>) {
    quietly(|| drop(dataset));
}
