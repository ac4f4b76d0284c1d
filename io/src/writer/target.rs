//! Where one shard's bytes go.

use wds_core::manifest::Checksummer;
use wds_core::source::Location;
use wds_core::{Error, Kind, Result};

use crate::Storage;
use crate::failure::{cannot, check_status};
use crate::remote::Upload;
use crate::staged::Staged;
use crate::unix::FedCommand;

enum Sink {
    File(Staged),
    Command(FedCommand),
    Object(Box<Upload>),
}

/// A file or object that appears only when it is complete, or a command.
pub struct Target {
    sink: Sink,
    /// The size and checksums so far.
    pub written: Checksummer,
}

impl Target {
    /// `most_bytes` sizes the parts of an upload.
    pub fn open(address: &str, most_bytes: u64, storage: &Storage) -> Result<Self> {
        let sink = match Location::of(address) {
            Location::Command(command) => Sink::Command(
                FedCommand::spawn(command).map_err(|error| cannot("start the command", &error))?,
            ),
            Location::Path(path) => Sink::File(Staged::create(&path)?),
            _ => Sink::Object(storage.remote()?.upload(address, most_bytes)?.into()),
        };
        Ok(Self { sink, written: Checksummer::default() })
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.written.push(bytes);
        match &mut self.sink {
            Sink::File(file) => file.write(bytes),
            Sink::Object(upload) => upload.write(bytes),
            Sink::Command(command) => match command.write(bytes) {
                Ok(None) => Ok(()),
                Ok(Some(status)) => check_status(status).and(Err(left_early())),
                Err(error) => Err(cannot("write to the command", &error)),
            },
        }
    }

    /// Completes it.
    pub fn commit(self, overwrite: bool) -> Result<()> {
        match self.sink {
            Sink::File(file) => file.commit(overwrite),
            Sink::Object(upload) => upload.commit(overwrite),
            Sink::Command(command) => match command.finish() {
                (status, true) => check_status(status),
                (status, false) => check_status(status).and(Err(left_early())),
            },
        }
    }
}

fn left_early() -> Error {
    let problem = "the command ended before it had read the whole shard";
    Error::new(Kind::CommandFailed, problem, "Have it read its standard input to the end")
}
