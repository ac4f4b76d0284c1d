//! Everything that an address can name: files, streams, commands and servers.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use wds_core::source::{Entry, Location, Surroundings};
use wds_core::{Error, Kind, Options, Result};

use crate::command::CommandStream;
use crate::failure::{cannot, in_the_way};
use crate::file::{AnyFile, FileSystem};
use crate::local::{GLOB_RULES, Local, bad_glob};
use crate::meters::Meters;
use crate::pool::{CHUNK, Pool};
use crate::remote::Remote;
use crate::source::{Source, Stream};
use crate::staged::Staged;
use crate::unix::{self, Interrupt};

pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

/// The local machine, and the servers that it can reach under some options. It starts threads for
/// the network with the first URL, and ends them when it is dropped.
pub struct Storage {
    options: Options,
    pub(crate) meters: Arc<Meters>,
    remote: OnceLock<Result<Arc<Remote>>>,
    /// With it, every address is the caller's own.
    pub(crate) host: Option<Arc<dyn FileSystem>>,
}

impl Storage {
    /// Opens nothing yet.
    pub fn new(options: &Options) -> Self {
        Self::with_host(options, None)
    }

    pub(crate) fn with_host(options: &Options, host: Option<Arc<dyn FileSystem>>) -> Self {
        Self { options: options.clone(), meters: Arc::default(), remote: OnceLock::new(), host }
    }

    /// Whether the address stands for a file, and not for a download or a command.
    pub(crate) fn is_file(&self, address: &str) -> bool {
        self.host.is_some() || matches!(Location::of(address), Location::Path(_))
    }

    pub(crate) fn remote(&self) -> Result<&Arc<Remote>> {
        let started = self.remote.get_or_init(|| Remote::start(&self.options, self.meters.clone()));
        started.as_ref().map_err(Clone::clone)
    }

    /// The network, if any URL has been used.
    pub(crate) fn started_remote(&self) -> Option<&Remote> {
        self.remote.get()?.as_deref().ok()
    }

    /// Only a download heeds `bytes`.
    pub(crate) fn open(&self, address: &str, bytes: Range<u64>) -> Result<Source> {
        if let Some(host) = &self.host {
            let size = host.size(address).map_err(|error| cannot("open the file", &error))?;
            return Ok(Source::File(AnyFile::Hosted(host.clone(), address.into()), size));
        }
        Ok(Source::Stream(match Location::of(address) {
            Location::Path(path) => {
                let opened = unix::open(&path).and_then(|file| Ok((file.metadata()?, file)));
                match opened.map_err(|error| cannot("open the shard", &error))? {
                    (metadata, file) if metadata.is_file() => {
                        return Ok(Source::File(AnyFile::Local(file), metadata.len()));
                    }
                    (_, file) => Stream::Pipe(file),
                }
            }
            Location::StandardInput => Stream::Pipe(
                unix::standard_input().map_err(|error| cannot("open standard input", &error))?,
            ),
            Location::Command(command) => Stream::Command(
                CommandStream::start(command, &self.options, self.meters.clone())?.into(),
            ),
            _ => Stream::Download(self.remote()?.download(address, bytes)?.into()),
        }))
    }

    /// As many of these bytes as a file or an object has.
    pub(crate) fn read_range(&self, address: &str, bytes: Range<u64>) -> Result<Vec<u8>> {
        let unreadable = |error| cannot("read the file", &error);
        let content = self.open(address, bytes.clone()).and_then(|source| match source {
            Source::File(file, size) => file.read_range(bytes, size).map_err(unreadable),
            Source::Stream(mut stream) => {
                stream.read_to_end(&Pool::new(), &Interrupt::new().map_err(unreadable)?)
            }
        });
        content.map_err(|error| error.in_shard(address))
    }

    /// Copies a file or an object to `out`, without holding it whole.
    #[doc(hidden)]
    pub fn copy(&self, address: &str, out: &mut impl Write) -> Result<()> {
        let not_copied = |error| cannot("copy the file", &error);
        let mut copy = || match self.open(address, WHOLE)? {
            Source::File(file, size) => (0..size).step_by(CHUNK).try_for_each(|start| {
                let chunk = file.read_range(start..start + CHUNK as u64, size);
                chunk.and_then(|chunk| out.write_all(&chunk)).map_err(not_copied)
            }),
            Source::Stream(mut stream) => {
                let (pool, interrupt) = (Pool::new(), Interrupt::new().map_err(not_copied)?);
                while let Some(chunk) = stream.next_chunk(&pool, &interrupt)? {
                    out.write_all(&chunk).map_err(not_copied)?;
                }
                Ok(())
            }
        };
        copy().map_err(|error| error.in_shard(address))
    }

    /// Whether a file or an object has this address.
    #[doc(hidden)]
    pub fn exists(&self, address: &str) -> Result<bool> {
        match Location::of(address) {
            Location::Path(path) => Ok(fs::symlink_metadata(&*path).is_ok()),
            _ => self.has_object(address),
        }
    }

    /// A small file or object, which appears only when it is complete.
    pub(crate) fn write(&self, address: &str, bytes: &[u8], overwrite: bool) -> Result<()> {
        if !is_remote(address) {
            return Staged::with_content(address, bytes)?.commit(overwrite);
        }
        let upload = || {
            let mut upload = self.remote()?.upload(address, bytes.len() as u64)?;
            upload.write(bytes)?;
            upload.commit(overwrite)
        };
        upload().map_err(|error| error.in_shard(address))
    }

    /// Fails unless objects can be made under such a URL.
    pub(crate) fn check_writable(&self, address: &str) -> Result<()> {
        self.remote()
            .and_then(|remote| remote.upload(address, 0))
            .map(drop)
            .map_err(|error| error.in_shard(address))
    }

    /// Fails if an object has this address.
    pub(crate) fn check_free(&self, address: &str) -> Result<()> {
        if self.has_object(address)? { Err(in_the_way(address)) } else { Ok(()) }
    }

    pub(crate) fn has_object(&self, address: &str) -> Result<bool> {
        Ok(is_remote(address)
            && self.remote()?.exists(address).map_err(|error| error.in_shard(address))?)
    }

    /// For leftovers, which do no harm if they stay.
    pub(crate) fn discard(&self, address: &str) {
        if is_remote(address) {
            let _ = self.remote().and_then(|remote| remote.remove(address));
        } else {
            let _ = fs::remove_file(address);
        }
    }

    /// Whether something other than the operating system has what the address stands for.
    pub(crate) fn is_elsewhere(&self, address: &str) -> bool {
        self.host.is_some() || is_remote(address)
    }

    fn list(&self, folder: &str, is_deep: bool) -> Result<Vec<String>> {
        if self.host.is_some() {
            let remedy = "Name a manifest, a list file or a brace list";
            let error =
                Error::new(Kind::Unsupported, "your own file system cannot be listed", remedy);
            return Err(error.in_shard(folder));
        }
        self.remote()?.list(folder, is_deep).map_err(|error| error.in_shard(folder))
    }
}

pub(crate) fn is_remote(address: &str) -> bool {
    matches!(Location::of(address), Location::Remote(_))
}

impl Surroundings for Storage {
    fn variable(&self, name: &str) -> Option<String> {
        Local.variable(name)
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        let Some(host) = &self.host else { return Local.entry(path) };
        host.size(path).ok().map(|_| Entry::File)
    }

    fn list_folder(&self, path: &str) -> Result<Vec<String>> {
        if self.is_elsewhere(path) {
            self.list(&format!("{}/", path.trim_end_matches('/')), false)
        } else {
            Local.list_folder(path)
        }
    }

    fn glob(&self, pattern: &str) -> Result<Vec<String>> {
        if !self.is_elsewhere(pattern) {
            return Local.glob(pattern);
        }
        let fixed = &pattern[..pattern.find(['*', '[']).unwrap_or(pattern.len())];
        let (folder, rest) = pattern.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
        let wanted = glob::Pattern::new(rest).map_err(bad_glob)?;
        let names = self.list(folder, rest.contains('/'))?.into_iter();
        Ok(names
            .filter(|name| wanted.matches_with(name, GLOB_RULES))
            .map(|name| format!("{folder}{name}"))
            .collect())
    }

    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        if self.is_elsewhere(path) {
            self.read_range(path, 0..limit)
        } else {
            Local.read(path, limit)
        }
    }
}
