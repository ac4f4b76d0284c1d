//! How a plan gets at a view's measures. It needs them before any read of the loader's, so the host lends
//! the list a way to read files.

use std::any::Any;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, Mutex};

use crate::{Error, Kind, Result, lock};

/// The measures themselves, and the counts of a few epochs.
const MOST_KEPT: usize = 4;

/// A part of a file that the plan asks for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FilePart {
    /// The file's path or URL.
    pub address: String,
    /// The bytes that are wanted.
    pub bytes: Range<u64>,
}

/// Reads the measures that `batch_by` and `pack_by` need. Any thread may call it.
pub trait ReadMeasures: Send + Sync + RefUnwindSafe {
    /// The bytes of each part, or fewer where a file ends early or is missing.
    fn read(&self, parts: &[FilePart]) -> Result<Vec<Vec<u8>>>;
}

type Kept = Vec<(u64, Arc<dyn Any + Send + Sync>)>;

/// All copies of a list share it, so that their loaders read and count only once.
#[derive(Clone, Default)]
pub(crate) struct Measures {
    pub files: Option<Arc<dyn ReadMeasures>>,
    /// What was used last comes last.
    kept: Arc<Mutex<Kept>>,
}

impl Measures {
    pub fn read(&self, parts: &[FilePart]) -> Result<Vec<Vec<u8>>> {
        let files = self.files.as_ref().ok_or_else(|| {
            let remedy = "In C, use wds_machine_open_measured, and in Rust wds_io::with_measures";
            Error::new(
                Kind::Unsupported,
                "this loader was given no way to read the view's measures",
                remedy,
            )
        })?;
        files.read(parts)
    }

    /// What was made under this key, or else what `make` gives.
    pub fn remembered<T: Any + Send + Sync>(
        &self,
        key: u64,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let found = lock(&self.kept).iter().find(|(own, _)| *own == key).map(|(_, it)| it.clone());
        let value = match found.and_then(|found| found.downcast().ok()) {
            Some(value) => value,
            None => Arc::new(make()?),
        };
        let mut kept = lock(&self.kept);
        kept.retain(|(own, _)| *own != key);
        if kept.len() == MOST_KEPT {
            kept.remove(0);
        }
        kept.push((key, value.clone()));
        Ok(value)
    }
}

impl std::fmt::Debug for Measures {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Measures")
    }
}
