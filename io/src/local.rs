//! The local environment and file system, as the core sees them when it resolves sources.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;

use wds_core::source::{Entry, Surroundings};
use wds_core::{Error, Result};

use crate::failure::cannot;

/// As in a shell, which also leaves out the ._ files of macOS.
pub(crate) const GLOB_RULES: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// This process's environment and file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct Local;

impl Surroundings for Local {
    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        let metadata = fs::metadata(path).ok()?;
        Some(match (metadata.is_file(), metadata.is_dir()) {
            (true, _) => Entry::File,
            (_, true) => Entry::Folder,
            _ => Entry::Stream,
        })
    }

    fn list_folder(&self, path: &str) -> Result<Vec<String>> {
        let failed = |error| cannot("list the folder", &error).in_shard(path);
        // A shard whose name is not UTF-8 then fails to open, and other such files do no harm.
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        fs::read_dir(path).map_err(failed)?.map(|entry| entry.map(name).map_err(failed)).collect()
    }

    fn glob(&self, pattern: &str) -> Result<Vec<String>> {
        let paths = glob::glob_with(pattern, GLOB_RULES).map_err(bad_glob)?;
        paths
            .map(|path| match path {
                Ok(path) => utf8(path.into_os_string()),
                Err(error) => Err(cannot("list the folder", error.error())
                    .in_shard(&error.path().to_string_lossy())),
            })
            .collect()
    }

    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|error| cannot("read the file", &error).in_shard(path))
    }
}

pub(crate) fn bad_glob(error: glob::PatternError) -> Error {
    Error::usage(format!("this is no valid glob: {}", error.msg), "Write a literal [ as [[]")
}

fn utf8(path: OsString) -> Result<String> {
    path.into_string().map_err(|path| {
        Error::usage("a shard's path is not UTF-8", "Rename the file")
            .in_shard(&path.to_string_lossy())
    })
}
