//! Files that stay open between reads of their ranges. A shuffled epoch comes back to each many times.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use wds_core::{Error, Result, lock};

use crate::file::AnyFile;
use crate::source::Source;
use crate::storage::{Storage, WHOLE};
use crate::unix;

/// Two windows have about so many blocks.
const MOST_OPEN: u64 = 128;

pub(crate) struct OpenFile {
    pub file: AnyFile,
    pub size: u64,
}

pub(crate) struct OpenFiles {
    by_address: Mutex<HashMap<String, Arc<OpenFile>>>,
    most: usize,
}

impl OpenFiles {
    pub fn new() -> Self {
        // Most descriptors are left to the program and to its other loaders.
        let most = MOST_OPEN.min(unix::most_open_files() / 16).max(1) as usize;
        Self { by_address: Mutex::default(), most }
    }

    /// The address must be that of a file.
    pub fn get(&self, address: &str, storage: &Storage) -> Result<Arc<OpenFile>> {
        if let Some(open) = lock(&self.by_address).get(address) {
            return Ok(open.clone());
        }
        let Source::File(file, size) = storage.open(address, WHOLE)? else {
            return Err(cannot_seek());
        };
        file.advise_reading(false);
        let (open, mut all) = (Arc::new(OpenFile { file, size }), lock(&self.by_address));
        // Blocks come at random, so no file is worth more than another.
        let is_full = all.len() >= self.most;
        let closed = all.extract_if(|_, _| true).take(is_full.into()).next();
        all.insert(address.to_owned(), open.clone());
        drop((all, closed));
        Ok(open)
    }

    /// A shard may be replaced between epochs.
    pub fn close_all(&self) {
        lock(&self.by_address).clear();
    }
}

pub(crate) fn cannot_seek() -> Error {
    Error::usage(
        "this is no regular file, so no range of it can be read",
        "Name the shards instead of their manifest",
    )
}
