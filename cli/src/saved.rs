//! A small file that a command saves for a later job: a state or a plan.

use std::path::PathBuf;

use wds_core::source::{Entry, Surroundings};
use wds_core::{Error, Kind, Result};
use wds_io::Local;

pub struct Saved {
    path: PathBuf,
    what: &'static str,
}

impl Saved {
    /// An earlier file of its kind is replaced, and nothing else is. `is_own` gets a file's first bytes.
    pub fn new(path: PathBuf, what: &'static str, is_own: fn(&[u8]) -> bool) -> Result<Self> {
        let name = path.to_string_lossy();
        let start =
            (Local.entry(&name) == Some(Entry::File)).then(|| Local.read(&name, 8)).transpose()?;
        if start.is_some_and(|start| !start.is_empty() && !is_own(&start)) {
            let problem = format!("this file exists, and is no saved {what}");
            return Err(Error::new(Kind::Exists, problem, "Choose another name").in_shard(&name));
        }
        Ok(Self { path, what })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        std::fs::write(&self.path, bytes).map_err(|error| {
            Error::new(
                Kind::Io,
                format!("cannot write the {}: {error}", self.what),
                "Check the path",
            )
            .in_shard(&self.path.to_string_lossy())
        })
    }
}
