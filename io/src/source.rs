//! An open shard: a regular file, or a stream of its bytes.

use std::fs::File;
use std::sync::Arc;

use wds_core::{Bytes, Result};

use crate::command::CommandStream;
use crate::failure::cannot;
use crate::file::AnyFile;
use crate::pool::{CHUNK, Pool};
use crate::remote::Download;
use crate::unix::Interrupt;

pub(crate) enum Source {
    /// With its size.
    File(AnyFile, u64),
    Stream(Stream),
}

/// Dropping it ends its command or its requests.
pub(crate) enum Stream {
    /// Standard input, a FIFO or a device.
    Pipe(File),
    Command(Box<CommandStream>),
    Download(Box<Download>),
}

impl Stream {
    /// Whether it began at the offset that was asked for, and could be opened again.
    pub fn can_seek(&self) -> bool {
        matches!(self, Self::Download(_))
    }

    /// Of the whole shard. It is known by the first chunk, if at all.
    pub fn size(&self) -> Option<u64> {
        if let Self::Download(download) = self { download.size() } else { None }
    }

    /// `None` is the end.
    pub fn next_chunk(&mut self, pool: &Arc<Pool>, interrupt: &Interrupt) -> Result<Option<Bytes>> {
        match self {
            Self::Pipe(pipe) => match pool.fill(CHUNK, |buffer| interrupt.read(pipe, buffer, None))
            {
                Ok(chunk) => Ok(Some(chunk).filter(|chunk| !chunk.is_empty())),
                Err(error) => Err(cannot("read the stream", &error)),
            },
            Self::Command(command) => command.next_chunk(pool, interrupt),
            Self::Download(download) => download.next_chunk(pool, interrupt),
        }
    }

    pub fn read_to_end(&mut self, pool: &Arc<Pool>, interrupt: &Interrupt) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next_chunk(pool, interrupt)? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}
