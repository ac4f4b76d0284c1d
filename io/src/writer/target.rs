//! Where one shard's bytes go.

use wds_core::manifest::Checksummer;
use wds_core::source::Location;
use wds_core::{Error, Kind, Result};

use crate::failure::{cannot, check_status};
use crate::staged::Staged;
use crate::unix::FedCommand;

enum Sink {
    File(Staged),
    Command(FedCommand),
}

pub(super) struct Target {
    sink: Sink,
    pub written: Checksummer,
}

impl Target {
    pub fn open(address: &str) -> Result<Self> {
        let sink = match Location::of(address) {
            Location::Command(command) => Sink::Command(
                FedCommand::spawn(command).map_err(|error| cannot("start the command", &error))?,
            ),
            Location::Path(path) => Sink::File(Staged::create(&path)?),
            _ => return Err(unsupported()),
        };
        Ok(Self { sink, written: Checksummer::default() })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.written.push(bytes);
        match &mut self.sink {
            Sink::File(file) => file.write(bytes),
            Sink::Command(command) => match command.write(bytes) {
                Ok(None) => Ok(()),
                Ok(Some(status)) => check_status(status).and(Err(left_early())),
                Err(error) => Err(cannot("write to the command", &error)),
            },
        }
    }

    pub fn commit(self, overwrite: bool) -> Result<()> {
        match self.sink {
            Sink::File(file) => file.commit(overwrite),
            Sink::Command(command) => match command.finish() {
                (status, true) => check_status(status),
                (status, false) => check_status(status).and(Err(left_early())),
            },
        }
    }
}

pub(super) fn unsupported() -> Error {
    let problem = "this build writes only to files and commands";
    Error::new(Kind::Unsupported, problem, "Write through a command, as in 'pipe:aws s3 cp - URL'")
}

fn left_early() -> Error {
    let problem = "the command ended before it had read the whole shard";
    Error::new(Kind::CommandFailed, problem, "Have it read its standard input to the end")
}
