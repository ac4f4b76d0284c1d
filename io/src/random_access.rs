//! Any range of any source. What a stream has given is kept in a temporary file.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

use wds_core::source::Location;
use wds_core::{Bytes, Options, Result, lock};

use crate::Storage;
use crate::failure::cannot;
use crate::file::AnyFile;
use crate::pool::Pool;
use crate::source::{Source, Stream};
use crate::unix::Interrupt;

/// An earlier command is ended, and run again if it is needed again.
const MOST_COMMANDS: usize = 4;

/// Reads ranges of files, objects and streams, on any threads.
pub struct RandomAccess {
    storage: Storage,
    pool: Arc<Pool>,
    interrupt: Interrupt,
    /// By address, the last used last.
    spools: Mutex<Vec<(String, Arc<Mutex<Spool>>)>>,
}

/// The answer to a read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Part {
    /// Fewer than were asked for only where the source ends or fails.
    pub bytes: Bytes,
    /// Of the whole source. That of a stream is known once its end has been reached.
    pub size: Option<u64>,
}

struct Spool {
    stream: Stream,
    file: File,
    /// The same file, to read from.
    kept: AnyFile,
    length: u64,
    end: Option<Result<()>>,
}

impl RandomAccess {
    /// Opens nothing yet.
    pub fn new(options: &Options) -> Result<Self> {
        let interrupt = Interrupt::new().map_err(|error| cannot("make a pipe", &error))?;
        Ok(Self {
            storage: Storage::new(options),
            pool: Pool::new(),
            interrupt,
            spools: Mutex::default(),
        })
    }

    /// Up to `length` bytes of the source with this address. A stream is read only that far.
    pub fn read(&self, address: &str, offset: u64, length: usize) -> Result<Part> {
        let mut spools = lock(&self.spools);
        let spool = match spools.iter().position(|(known, _)| known == address) {
            Some(position) => spools.remove(position).1,
            None => {
                match self.storage.open(address, offset..offset.saturating_add(length as u64))? {
                    Source::File(file, size) => {
                        drop(spools);
                        return Ok(Part {
                            bytes: read_file(&file, size, offset, length)?,
                            size: Some(size),
                        });
                    }
                    Source::Stream(mut stream) if stream.can_seek() => {
                        drop(spools);
                        let bytes = stream.read_to_end(&self.pool, &self.interrupt)?.into();
                        return Ok(Part { bytes, size: stream.size() });
                    }
                    Source::Stream(stream) => {
                        let file = tempfile::tempfile().map_err(cannot_keep)?;
                        let kept = AnyFile::Local(file.try_clone().map_err(cannot_keep)?);
                        Arc::new(Mutex::new(Spool { stream, file, kept, length: 0, end: None }))
                    }
                }
            }
        };
        spools.push((address.to_owned(), spool.clone()));
        let is_command =
            |(address, _): &(String, _)| matches!(Location::of(address), Location::Command(_));
        let surplus =
            spools.iter().filter(|spool| is_command(spool)).count().saturating_sub(MOST_COMMANDS);
        spools.extract_if(.., |spool| is_command(spool)).take(surplus).for_each(drop);
        drop(spools);
        self.read_spool(&mut lock(&spool), offset, length)
    }

    /// They are run again when they are next asked for.
    pub fn forget_failed_commands(&self) {
        lock(&self.spools).retain(|(address, spool)| {
            let has_failed = spool.try_lock().is_ok_and(|spool| matches!(spool.end, Some(Err(_))));
            !(has_failed && matches!(Location::of(address), Location::Command(_)))
        });
    }

    fn read_spool(&self, spool: &mut Spool, offset: u64, length: usize) -> Result<Part> {
        while spool.end.is_none() && spool.length < offset.saturating_add(length as u64) {
            let kept = spool.stream.next_chunk(&self.pool, &self.interrupt).and_then(|chunk| {
                chunk
                    .map(|chunk| {
                        spool.file.write_all(&chunk).map(|()| chunk.len()).map_err(cannot_keep)
                    })
                    .transpose()
            });
            match kept {
                Ok(Some(count)) => spool.length += count as u64,
                end => spool.end = Some(end.map(drop)),
            }
        }
        if let Some(Err(error)) = spool.end.as_ref().filter(|_| offset >= spool.length) {
            return Err(error.clone());
        }
        let size = matches!(spool.end, Some(Ok(()))).then_some(spool.length);
        Ok(Part { bytes: read_file(&spool.kept, spool.length, offset, length)?, size })
    }
}

fn read_file(file: &AnyFile, size: u64, offset: u64, length: usize) -> Result<Bytes> {
    let bytes = file.read_range(offset..offset.saturating_add(length as u64), size);
    bytes.map(Bytes::from).map_err(|error| cannot("read the shard", &error))
}

fn cannot_keep(error: std::io::Error) -> wds_core::Error {
    cannot("keep the stream in a temporary file", &error)
        .with_remedy("Set TMPDIR to a folder with room for the shard")
}
