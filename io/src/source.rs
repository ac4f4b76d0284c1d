//! An open shard: a regular file, or a stream from a pipe, a command or standard input.

use std::fs::File;
use std::sync::Arc;

use wds_core::source::Location;
use wds_core::{Bytes, Result};

use crate::failure::{cannot, check_status, no_urls};
use crate::pool::{CHUNK, Pool};
use crate::unix::{self, Interrupt, Subprocess};

pub(crate) enum Source {
    /// With its size.
    File(File, u64),
    Stream(Stream),
}

/// Dropping it ends its command.
pub(crate) struct Stream {
    bytes: File,
    command: Option<Subprocess>,
}

impl Source {
    pub fn open(location: Location) -> Result<Source> {
        let stream = |bytes, command| Source::Stream(Stream { bytes, command });
        match location {
            Location::Path(path) => {
                let opened = unix::open(&path).and_then(|file| Ok((file.metadata()?, file)));
                let (metadata, file) = opened.map_err(|error| cannot("open the shard", &error))?;
                if !metadata.is_file() {
                    return Ok(stream(file, None));
                }

                Ok(Source::File(file, metadata.len()))
            }
            Location::StandardInput => unix::standard_input()
                .map(|input| stream(input, None))
                .map_err(|error| cannot("open standard input", &error)),
            Location::Command(command) => Subprocess::spawn(command)
                .map(|(command, output)| stream(output, Some(command)))
                .map_err(|error| cannot("start the command", &error)),
            _ => Err(no_urls()),
        }
    }
}

impl Stream {
    /// `None` is the end.
    pub fn next_chunk(&mut self, pool: &Arc<Pool>, interrupt: &Interrupt) -> Result<Option<Bytes>> {
        let chunk = pool.fill(CHUNK, |buffer| interrupt.read(&self.bytes, buffer));
        let chunk = chunk.map_err(|error| cannot("read the stream", &error))?;
        if !chunk.is_empty() {
            return Ok(Some(chunk));
        }
        self.command.as_mut().map_or(Ok(()), |command| check_status(command.wait(interrupt)))?;
        Ok(None)
    }
}
