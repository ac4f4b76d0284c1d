//! Ranges of files that one thread serves from start to end: a block, a page of offsets, or a few single
//! samples. They need no job in the schedule.

use std::sync::{Arc, Mutex};

use wds_core::{Hint, Picks, Read, lock};

use super::costs::{Costs, timed};
use super::file_job::{Chunk, feed_in_warm_pieces, fetch};
use super::open_files::OpenFiles;
use super::slab::Cutter;
use crate::pool::Pool;
use crate::storage::Storage;

pub(crate) struct ShortReads {
    storage: Arc<Storage>,
    pool: Arc<Pool>,
    files: OpenFiles,
    /// One for each thread that has picked at the same time as the others.
    cutters: Mutex<Vec<Cutter>>,
}

impl ShortReads {
    pub fn new(storage: Arc<Storage>, pool: Arc<Pool>) -> Self {
        Self { storage, pool, files: OpenFiles::new(), cutters: Mutex::default() }
    }

    /// Leaves the read with nothing more to do.
    pub fn serve(&self, read: &mut Read, is_parsing_dear: bool, costs: &mut Costs) {
        let (offset, length) = (read.offset(), read.length().unwrap_or(0));
        match self.files.get(read.shard().url(), &self.storage) {
            Ok(open) if is_parsing_dear => {
                read.set_shard_size(open.size);
                feed_in_warm_pieces(read, (&open.file, offset..offset + length), &self.pool, costs);
                read.finish();
            }
            Ok(open) => {
                read.set_shard_size(open.size);
                let bytes = timed(&mut costs.fetching, || {
                    fetch(&self.pool, &open.file, offset, length as usize)
                });
                timed(&mut costs.parsing, || Chunk::last(bytes).feed(read));
            }
            Err(error) => read.fail(error),
        }
        read.parse_all();
    }

    pub fn pick(&self, picks: &mut Picks) {
        let mut cutter = lock(&self.cutters).pop().unwrap_or_default();
        picks.serve(|shard, bytes| {
            let open = self.files.get(shard.url(), &self.storage)?;
            let fill = |buffer: &mut [u8]| open.file.read_at(bytes.start, buffer);
            let filled = cutter.fill(&self.pool, (bytes.end - bytes.start) as usize, fill);
            Ok((Chunk::last(filled).bytes?, open.size))
        });
        lock(&self.cutters).push(cutter);
    }

    /// A file that cannot be opened is reported when it is read.
    pub fn read_ahead(&self, hint: Hint) {
        if let Ok(open) = self.files.get(hint.shard.url(), &self.storage) {
            open.file.read_ahead(hint.bytes);
        }
    }

    pub fn close_all(&self) {
        self.files.close_all();
        lock(&self.cutters).clear();
    }
}
