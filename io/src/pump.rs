//! Streams: pipes, commands and standard input. A stream can stall, so each has a thread of its own.

use std::fs::File;
use std::sync::Arc;

use wds_core::{Demand, Error, Kind, Read};

use crate::driver::Driver;
use crate::failure::cannot;
use crate::unix::{Interrupt, Subprocess};

pub(crate) struct Stream {
    pub bytes: File,
    pub command: Option<Subprocess>,
}

impl Stream {
    /// Serves the read until it is over. Dropping the stream then ends its command.
    pub fn pump(mut self, mut read: Read, driver: &Arc<Driver>, interrupt: &Interrupt) {
        read.forbid_rewind();
        loop {
            match driver.wait_for_demand(&mut read) {
                Demand::Bytes => self.feed(&mut read, driver, interrupt),
                Demand::Parse => read.parse(),
                Demand::Wait | Demand::Close => return,
            }
        }
    }

    fn feed(&mut self, read: &mut Read, driver: &Driver, interrupt: &Interrupt) {
        match driver.pool.fill(|buffer| interrupt.read(&self.bytes, buffer)) {
            Ok(chunk) if !chunk.is_empty() => read.push(chunk),
            Ok(_) => match self.command.as_mut().map(|command| command.wait(interrupt)) {
                Some(Ok(status)) if !status.success() => read.fail(Error::new(
                    Kind::CommandFailed,
                    format!("the command failed ({status})"),
                    "Run it by hand, or look for its message on standard error",
                )),
                Some(Err(error)) => {
                    read.fail(cannot("learn whether the command succeeded", &error).with_remedy(
                        "Do not ignore SIGCHLD, or wait for children that are not yours",
                    ))
                }
                _ => read.finish(),
            },
            Err(error) => read.fail(cannot("read the stream", &error)),
        }
    }
}
