//! Reads the measures that a plan asks for, from files and from servers.

use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};
use std::thread;

use wds_core::source::{FilePart, Files};
use wds_core::{Kind, Options, Result, ShardList, lock};

use crate::failure::{cannot, thread_panicked};
use crate::pool::Pool;
use crate::source::Source;
use crate::storage::{Storage, is_remote};
use crate::unix::{Interrupt, Process};

const MOST_REQUESTS: u64 = 16;

/// The same list, from which a [`Plan`](wds_core::Plan) can read the measure of `batch_by` or `pack_by`.
/// A [`Loader`](crate::Loader) sees to that itself.
pub fn with_measures(shards: ShardList, options: &Options) -> ShardList {
    shards.with_files(Arc::new(MeasureFiles { options: options.clone(), opened: Mutex::default() }))
}

/// A list of shards may be inherited by a forked worker, which then gets connections of its own.
struct MeasureFiles {
    options: Options,
    opened: Mutex<Option<Opened>>,
}

struct Opened(Process, Arc<Storage>);

impl Drop for Opened {
    fn drop(&mut self) {
        if !self.0.is_current() {
            // Its threads are the parent's.
            std::mem::forget(self.1.clone());
        }
    }
}

impl MeasureFiles {
    fn storage(&self) -> Arc<Storage> {
        let mut opened = lock(&self.opened);
        opened.take_if(|opened| !opened.0.is_current());
        let open = || Opened(Process::current(), Arc::new(Storage::new(&self.options)));
        opened.get_or_insert_with(open).1.clone()
    }
}

impl Files for MeasureFiles {
    fn read(&self, parts: &[FilePart]) -> Result<Vec<Vec<u8>>> {
        let storage = &*self.storage();
        let read_all = |parts: &[FilePart]| -> Result<Vec<_>> {
            parts.iter().map(|part| read_or_nothing(storage, part)).collect()
        };
        if !parts.iter().any(|part| is_remote(&part.address)) {
            return read_all(parts);
        }
        let each = parts.len().div_ceil(self.options.connections.min(MOST_REQUESTS) as usize);
        thread::scope(|scope| {
            let start = |parts| thread::Builder::new().spawn_scoped(scope, move || read_all(parts));
            let mut contents = Vec::new();
            for started in Vec::from_iter(parts.chunks(each).map(start)) {
                let thread = started.map_err(|error| cannot("start a thread", &error))?;
                contents.extend(thread.join().map_err(|_| thread_panicked())??);
            }
            Ok(contents)
        })
    }
}

/// The core reports a file that is missing, and can say what it is for.
fn read_or_nothing(
    storage: &Storage,
    FilePart { address, bytes, .. }: &FilePart,
) -> Result<Vec<u8>> {
    let unreadable = |error| cannot("read the file", &error);
    let content = storage.open(address, bytes.clone()).and_then(|source| match source {
        Source::File(file, size) => {
            let mut content = vec![0; bytes.end.min(size).saturating_sub(bytes.start) as usize];
            file.read_exact_at(&mut content, bytes.start).map(|()| content).map_err(unreadable)
        }
        Source::Stream(mut stream) => {
            stream.read_to_end(&Pool::new(), &Interrupt::new().map_err(unreadable)?)
        }
    });
    match content {
        Err(error) if error.kind() == Kind::NotFound => Ok(Vec::new()),
        content => content.map_err(|error| error.in_shard(address)),
    }
}
