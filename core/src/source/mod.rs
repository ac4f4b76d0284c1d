//! Sources: what users name, and the shards that it stands for.

mod braces;
mod redact;
mod resolve;
mod shard;

pub use redact::redact;
pub use shard::{Location, Shard};

use crate::{Error, Kind, Options, Result};
use braces::Pattern;
use resolve::{Origin, Resolver};

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A FIFO, a device or the like, which looking into would use up.
    Stream,
}

/// The environment and the file system, as far as a host has them. By default it has neither.
pub trait Surroundings {
    /// The value of an environment variable.
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }

    /// What the path names, if it exists.
    fn entry(&self, _path: &str) -> Option<Entry> {
        None
    }

    /// The names in a folder, in any order.
    fn list_folder(&self, path: &str) -> Result<Vec<String>> {
        Err(no_file_system(path))
    }

    /// The paths that match a glob, in any order.
    fn glob(&self, pattern: &str) -> Result<Vec<String>> {
        Ok(vec![pattern.to_owned()])
    }

    /// The first bytes of a file, up to a limit.
    fn read(&self, path: &str, _limit: u64) -> Result<Vec<u8>> {
        Err(no_file_system(path))
    }
}

/// No environment and no file system.
impl Surroundings for () {}

fn no_file_system(path: &str) -> Error {
    Error::new(Kind::Unsupported, "this host has no file system", "Name each shard").in_shard(path)
}

/// The shards of a dataset, in order. Brace lists are kept unexpanded.
#[derive(Clone, Debug)]
pub struct ShardList {
    /// Each with the number of the shard that follows its last.
    patterns: Vec<(u64, Pattern)>,
}

impl ShardList {
    /// Resolves paths, URLs, `pipe:` commands, brace lists, globs, folders and list files.
    pub fn resolve(
        sources: impl IntoIterator<Item = impl AsRef<str>>,
        options: &Options,
        surroundings: &dyn Surroundings,
    ) -> Result<Self> {
        let mut resolver = Resolver { list: Self { patterns: Vec::new() }, options, surroundings };
        for source in sources {
            resolver.add_source(source.as_ref(), Origin::Caller)?;
        }
        if resolver.list.is_empty() {
            return Err(Error::usage("no source is named", "Name one shard at least"));
        }
        Ok(resolver.list)
    }

    /// The number of shards.
    pub fn len(&self) -> u64 {
        self.patterns.last().map_or(0, |(end, _)| *end)
    }

    /// Never true of a resolved list.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// The shard with this number.
    pub fn get(&self, number: u64) -> Option<Shard> {
        let (end, pattern) =
            self.patterns.get(self.patterns.partition_point(|(end, _)| *end <= number))?;
        Some(Shard::new(&pattern.get(pattern.count() - (end - number))))
    }

    /// The shards in order.
    pub fn iter(&self) -> impl Iterator<Item = Shard> {
        (0..self.len()).filter_map(|number| self.get(number))
    }

    fn push(&mut self, pattern: Pattern) {
        self.patterns.push((self.len() + pattern.count(), pattern));
    }
}
