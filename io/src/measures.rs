//! Reads the measures that a plan asks for, from files and from servers.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use wds_core::source::{FilePart, ReadMeasures};
use wds_core::{Kind, Options, Result, ShardList, lock};

use crate::cancel::{Canceller, GLANCE};
use crate::failure::{cannot, thread_panicked};
use crate::file::FileSystem;
use crate::storage::Storage;
use crate::unix::Process;

const MOST_REQUESTS: u64 = 16;

/// The same list, from which a [`Plan`](wds_core::Plan) can read the measure of `batch_by` or `pack_by`.
/// A [`Loader`](crate::Loader) sees to that itself.
pub fn with_measures(shards: ShardList, options: &Options) -> ShardList {
    MeasureFiles::add_to(shards, options, None, Canceller::default())
}

/// A list of shards may be inherited by a forked worker, which then gets connections of its own.
pub(crate) struct MeasureFiles {
    options: Options,
    host: Option<Arc<dyn FileSystem>>,
    canceller: Canceller,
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
    pub fn add_to(
        shards: ShardList,
        options: &Options,
        host: Option<Arc<dyn FileSystem>>,
        canceller: Canceller,
    ) -> ShardList {
        let (options, opened) = (options.clone(), Mutex::default());
        shards.with_measures(Arc::new(Self { options, host, canceller, opened }))
    }

    fn storage(&self) -> Arc<Storage> {
        let mut opened = lock(&self.opened);
        opened.take_if(|opened| !opened.0.is_current());
        let open = || {
            Opened(
                Process::current(),
                Arc::new(Storage::with_host(&self.options, self.host.clone())),
            )
        };
        opened.get_or_insert_with(open).1.clone()
    }
}

impl ReadMeasures for MeasureFiles {
    fn read(&self, parts: &[FilePart]) -> Result<Vec<Vec<u8>>> {
        let storage = self.storage();
        if !parts.iter().any(|part| storage.is_elsewhere(&part.address)) {
            return read_all(&storage, parts);
        }
        // Nothing joins these threads, so that a cancelled wait can leave them behind.
        let start = |parts: &[FilePart]| {
            let (storage, parts, (sender, result)) =
                (storage.clone(), parts.to_vec(), mpsc::channel());
            let thread = thread::Builder::new().name("wds".into());
            let read = move || {
                let contents = read_all(&storage, &parts);
                drop(storage);
                _ = sender.send(contents);
            };
            thread.spawn(read).map(|_| result).map_err(|error| cannot("start a thread", &error))
        };
        let each = parts.len().div_ceil(self.options.connections.min(MOST_REQUESTS) as usize);
        let mut contents = Vec::new();
        for result in parts.chunks(each).map(start).collect::<Result<Vec<_>>>()? {
            contents.extend(loop {
                match result.recv_timeout(GLANCE) {
                    Err(mpsc::RecvTimeoutError::Timeout) => self.canceller.check()?,
                    done => break done.map_err(|_| thread_panicked())??,
                }
            });
        }
        Ok(contents)
    }
}

/// A missing file counts as empty. The core reports it, and can say what it is for.
fn read_all(storage: &Storage, parts: &[FilePart]) -> Result<Vec<Vec<u8>>> {
    let read = |part: &FilePart| match storage.read_range(&part.address, part.bytes.clone()) {
        Err(error) if error.kind() == Kind::NotFound => Ok(Vec::new()),
        content => content,
    };
    parts.iter().map(read).collect()
}
