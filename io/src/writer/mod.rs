//! The writer: numbered shards, and their manifest.

mod measures;
mod shard;
mod target;

pub use measures::NewMeasure;
pub use target::Target;

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wds_core::manifest::Record;
use wds_core::options::Topic;
use wds_core::source::{Location, check_commands_allowed};
use wds_core::write::{Compressor, Encoder, NamePattern, NewField};
use wds_core::{Error, Format, Kind, Manifest, Options, Result, Warning};

use crate::failure::{in_the_way, inherited};
use crate::manifest_file::ManifestFile;
use crate::storage::is_remote;
use crate::unix::{self, Identity, Process};
use crate::{Local, Storage};
use measures::Measures;
use shard::OpenShard;

/// Bounds the memory of a caller who never asks.
const MOST_WAITING_WARNINGS: usize = 1000;

type Callback = Box<dyn FnMut(&Record) -> Result<()> + Send>;

/// Writes samples to numbered shards, with a manifest.
///
/// A shard gets its name only when it is complete and synced. Dropping the writer without
/// [`finish`](Self::finish) discards the open shard, and leaves the manifest marked as incomplete.
///
/// ```no_run
/// use wds_io::{Options, Writer};
///
/// let mut writer = Writer::create("train-%06d.tar", &Options::default())?;
/// writer.write(b"cat", &[(b"txt", b"a cat"), (b"cls", b"7")])?;
/// writer.finish()?;
/// # Ok::<(), wds_io::Error>(())
/// ```
pub struct Writer {
    options: Options,
    pattern: NamePattern,
    listed_as: Option<NamePattern>,
    format: Option<Format>,
    manifest: Option<ManifestFile>,
    /// How many shards the manifest on the disk has.
    saved_shards: u64,
    open: Option<OpenShard>,
    measures: Measures,
    written: Written,
    storage: Arc<Storage>,
    inputs: HashSet<Identity>,
    remote_inputs: HashSet<PathBuf>,
    on_shard: Option<Callback>,
    warnings: VecDeque<Warning>,
    /// Why nothing more can be written.
    failure: Option<Error>,
    owner: Process,
}

/// What a writer has finished.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Written {
    /// The number of shards.
    pub shards: u64,
    /// The samples in them.
    pub samples: u64,
    /// The size of their files.
    pub bytes: u64,
    /// The manifest's path, if there is one.
    pub manifest: Option<String>,
}

impl Written {
    fn add(&mut self, shard: &Record) {
        self.shards += 1;
        self.samples += shard.samples();
        self.bytes += shard.size().unwrap_or(0);
    }
}

impl Writer {
    /// A writer for a pattern such as `train-%06d.tar.gz`, `s3://bucket/%04d.tar` or `pipe:COMMAND`.
    /// Folders are made as they are needed.
    pub fn create(pattern: &str, options: &Options) -> Result<Self> {
        use Topic::{Decoding, Members, Order, Reading};
        let mut writer = Self::for_command(pattern, options)?;
        let (topics, used) = ([Order, Reading, Members, Decoding], ["key_cut", "on_duplicate"]);
        let reason = "on a writer, which stores the samples just as they come";
        writer.warnings.extend(options.idle_topics(&topics, &used, reason));
        Ok(writer)
    }

    /// The same for a command that reads and shuffles too, under the same options.
    pub(crate) fn for_command(pattern: &str, options: &Options) -> Result<Self> {
        Self::new(NamePattern::parse(pattern)?, options.clone())
            .map_err(|error| error.in_shard(pattern))
    }

    fn new(pattern: NamePattern, mut options: Options) -> Result<Self> {
        let format = pattern.compression(&options)?;
        format.map(|format| Compressor::new(format, &options)).transpose()?;
        let usual = Options::default();
        if options.max_count == 0 || options.max_size == 0 {
            return Err(Error::usage(
                "no sample would fit in a shard",
                "Give `max_count` and `max_size` 1 or more",
            ));
        } else if !pattern.is_numbered() {
            if (options.max_count, options.max_size) != (usual.max_count, usual.max_size) {
                let problem =
                    "this names a single shard, so it can have no limit of samples or bytes";
                return Err(Error::usage(problem, "Add a number, as in train-%06d.tar"));
            }
            (options.max_count, options.max_size) = (u64::MAX, u64::MAX);
        }
        let (storage, first) =
            (Arc::new(Storage::new(&options)), pattern.name(options.first_shard));
        let has_address = match Location::of(&first) {
            Location::Path(_) => true,
            Location::Command(_) => check_commands_allowed(&Local).map(|()| false)?,
            _ => storage.check_writable(&first).map(|()| true)?,
        };
        let listed_as = Some(&options.listed_as).filter(|pattern| !pattern.is_empty());
        let listed_as = listed_as.map(|pattern| NamePattern::parse(pattern)).transpose()?;
        let manifest = match (options.manifest.as_str(), has_address, &listed_as) {
            ("none", ..) | ("", false, None) => None,
            ("", true, _) => Some(pattern.manifest_name(options.first_shard)),
            ("", false, Some(_)) | (_, false, None) => {
                let problem = "a command does not tell where its shards can be read, or where a manifest goes";
                return Err(Error::usage(problem, "Set both `manifest` and `listed_as`"));
            }
            (path, ..) => Some(path.to_owned()),
        };
        let idle = options.idle_among(&[
            (
                format.is_none(),
                &["compression_level", "seekable"],
                "on shards that are not compressed",
            ),
            (!pattern.is_numbered(), &["first_shard"], "on a name without a number"),
            (manifest.is_none(), &["listed_as"], "without a manifest"),
        ]);
        let writer = Self {
            manifest: manifest
                .map(|path| ManifestFile::new(&path, &options, storage.clone()))
                .transpose()?,
            options,
            pattern,
            listed_as,
            format,
            saved_shards: 0,
            open: None,
            measures: Measures::default(),
            written: Written::default(),
            storage,
            inputs: HashSet::new(),
            remote_inputs: HashSet::new(),
            on_shard: None,
            warnings: idle.into(),
            failure: None,
            owner: Process::current(),
        };
        writer.check_outputs().map(|()| writer)
    }

    /// Names files and objects that must not be replaced even with `overwrite`, under whatever name.
    #[doc(hidden)]
    pub fn protect(&mut self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        for path in inputs.into_iter().filter(|_| self.options.overwrite) {
            let path = path.as_ref();
            self.inputs.extend(fs::metadata(path).map(|metadata| unix::identity(&metadata)));
            self.remote_inputs
                .extend(path.to_str().is_some_and(is_remote).then(|| path.to_owned()));
        }
        self.check_outputs()
    }

    /// Calls this with each shard once it has its name. An error from it stops the writer.
    pub fn on_shard(&mut self, callback: impl FnMut(&Record) -> Result<()> + Send + 'static) {
        self.on_shard = Some(Box::new(callback));
    }

    /// Names the classes in the manifest, in the order of their numbers.
    pub fn set_classes(&mut self, classes: Vec<String>) -> Result<()> {
        self.check_usable()?;
        if let Some(file) = &mut self.manifest {
            file.manifest.set_classes(classes);
        }
        Ok(())
    }

    /// Writes one sample. After a refused sample, writing can go on. Any other error repeats.
    pub fn write(&mut self, key: &[u8], fields: &[NewField]) -> Result<()> {
        self.write_measured(key, fields, &[])
    }

    /// The same with measures for `batch_by` or `pack_by`, such as `("seconds", 4.2)`. Every sample must
    /// have the same ones. The manifest is then a view.
    pub fn write_measured(
        &mut self,
        key: &[u8],
        fields: &[NewField],
        measures: &[NewMeasure],
    ) -> Result<()> {
        self.check_usable()?;
        let size = match &mut self.open {
            Some(shard) => shard.encoder.measure(key, fields)?,
            None => Encoder::new(&self.options).measure(key, fields)?,
        };
        let names = Vec::from_iter(measures.iter().map(|(name, _)| *name));
        self.check_measures(&names).map_err(|error| error.in_member(key))?;
        self.append(key, fields, size).map_err(|error| self.fail(error))?;
        self.manifest.iter().for_each(|file| self.measures.add(measures, &file.manifest));
        Ok(())
    }

    fn check_measures(&mut self, names: &[&str]) -> Result<()> {
        let is_first = self.open.is_none() && self.written.shards == 0;
        measures::check(names, self.manifest.as_mut(), is_first)
    }

    fn append(&mut self, key: &[u8], fields: &[NewField], size: u64) -> Result<()> {
        if let Some(shard) = &mut self.open
            && (shard.encoder.samples() == self.options.max_count
                || !shard.has_room(size, self.options.max_size)?)
        {
            self.finish_shard()?;
            // Saving takes longer as the manifest grows, so it is done more rarely then.
            if self.written.shards > self.saved_shards + self.saved_shards / 32 {
                self.save_manifest(false)?;
            }
        }
        let shard = match &mut self.open {
            Some(shard) => shard,
            None => {
                let address = self.address(self.written.shards);
                self.check_output(&address)?;
                self.open.insert(OpenShard::open(
                    address,
                    self.format,
                    &self.options,
                    &self.storage,
                )?)
            }
        };
        shard.write(key, fields)?;
        if let Some(warning) = shard.encoder.next_warning() {
            let cause = warning.cause().clone().in_shard(&shard.address);
            self.warn(cause);
        }
        Ok(())
    }

    /// Completes the open shard, if there is one. The next sample begins another.
    pub fn end_shard(&mut self) -> Result<()> {
        self.check_usable()?;
        if !self.pattern.is_numbered() {
            return Err(Error::usage(
                "this writer has a single shard",
                "Add a number, as in train-%06d.tar",
            ));
        }
        self.finish_shard().map_err(|error| self.fail(error))
    }

    /// For one of several writers that share a manifest and its folder of offsets. It completes the open
    /// shard, and returns its part of the manifest for [`join_parts`](Self::join_parts). Its shards must
    /// each be ended by [`end_shard`](Self::end_shard), or the manifest is written along the way.
    pub fn finish_part(&mut self) -> Result<Vec<u8>> {
        self.check_usable()?;
        self.finish_shard().map_err(|error| self.fail(error))?;
        self.failure = Some(finished());
        Ok(self.manifest.as_ref().ok_or_else(no_manifest)?.manifest.to_json(true))
    }

    /// Adds the shards of other writers' parts to the manifest, which [`finish`](Self::finish) then writes.
    pub fn join_parts(&mut self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<()> {
        self.check_usable()?;
        for part in parts {
            let file = self.manifest.as_ref().ok_or_else(no_manifest)?;
            let part = Manifest::parse(file.path(), part.as_ref(), &self.options, &())?;
            let names = Vec::from_iter(part.measures().iter().map(String::as_str));
            for record in part.records() {
                self.check_measures(&names)?;
                self.written.add(record);
                self.manifest.iter_mut().for_each(|file| file.manifest.push(record.clone()));
            }
        }
        Ok(())
    }

    /// Completes the open shard and the manifest. Without samples, nothing is written.
    pub fn finish(&mut self) -> Result<Written> {
        self.check_usable()?;
        self.finish_shard()
            .and_then(|()| self.save_manifest(true))
            .map_err(|error| self.fail(error))?;
        self.failure = Some(finished());
        self.manifest.iter().for_each(ManifestFile::tidy);
        let next = self.address(self.written.shards);
        if self.written.shards == 0 {
            self.warn(
                Error::new(
                    Kind::NoSamples,
                    "there was no sample, so nothing is written",
                    "Check the input",
                )
                .in_shard(&next),
            );
        } else if self.options.overwrite && self.pattern.is_numbered() && self.exists(&next) {
            let problem =
                "this shard is not from this run, and a glob would read it with the new ones";
            self.warn(
                Error::new(
                    Kind::Exists,
                    problem,
                    "If it is a leftover, remove it and those after it",
                )
                .in_shard(&next),
            );
        }
        Ok(self.written.clone())
    }

    /// The oldest warning that has not been passed on.
    pub fn next_warning(&mut self) -> Option<Warning> {
        self.warnings.pop_front()
    }

    fn finish_shard(&mut self) -> Result<()> {
        let Some(shard) = self.open.take() else { return Ok(()) };
        let address = shard.address.clone();
        let number = self.options.first_shard.saturating_add(self.written.shards);
        let listed_as = self.listed_as.as_ref().map(|pattern| pattern.name(number));
        let indexed =
            shard.finish(listed_as.as_ref().unwrap_or(&address), self.options.overwrite)?;
        if let Some(file) = &mut self.manifest {
            let record = self.measures.store(file.offsets.store(&indexed)?, file, &self.storage)?;
            match listed_as {
                Some(_) => file.manifest.push(record),
                None => file.add(record)?,
            }
        }
        let (record, size) =
            (indexed.record.clone().at(&address, None), indexed.record.size().unwrap_or(0));
        if size > self.options.max_size {
            let problem = format!(
                "its one sample takes {size} bytes, past the limit of {}",
                self.options.max_size
            );
            self.warn(Error::new(Kind::Limit, problem, "Raise `max_size`").in_shard(&address));
        }
        self.on_shard.as_mut().map_or(Ok(()), |callback| callback(&record))?;
        self.written.add(&record);
        Ok(())
    }

    fn save_manifest(&mut self, is_complete: bool) -> Result<()> {
        let Some(file) = self.manifest.as_ref().filter(|_| self.written.shards > 0) else {
            return Ok(());
        };
        let overwrite = self.options.overwrite || self.saved_shards > 0;
        self.storage.write(file.path(), &file.manifest.to_json(is_complete), overwrite)?;
        (self.saved_shards, self.written.manifest) =
            (self.written.shards, Some(file.path().to_owned()));
        Ok(())
    }

    /// Finds at the start what would stop the writer later. Without `overwrite`, shards past the first
    /// may be those of another writer.
    fn check_outputs(&self) -> Result<()> {
        self.manifest.as_ref().map_or(Ok(()), |file| self.check_output(file.path()))?;
        let addresses = (0..if self.pattern.is_numbered() { u64::MAX } else { 1 })
            .map(|place| self.address(place));
        // Each look at a store is a request, so only its first shard is looked for.
        let is_taken = |address: &String| {
            metadata(address).is_some() || self.remote_inputs.contains(Path::new(address))
        };
        self.check_output(&self.address(0))?;
        addresses.take_while(is_taken).try_for_each(|address| self.check_output(&address))
    }

    fn check_output(&self, address: &str) -> Result<()> {
        let is_input = |found: &fs::Metadata| self.inputs.contains(&unix::identity(found));
        let problem = match metadata(address) {
            Some(found) if !found.is_file() => "this exists, and is no regular file",
            found
                if found.as_ref().is_some_and(is_input)
                    || self.remote_inputs.contains(Path::new(address)) =>
            {
                "this output is one of the inputs"
            }
            _ if self.options.overwrite => return Ok(()),
            Some(_) => return Err(in_the_way(address)),
            None => return self.storage.check_free(address),
        };
        Err(Error::new(Kind::Exists, problem, "Write under another name or to another folder")
            .in_shard(address))
    }

    fn exists(&self, address: &str) -> bool {
        metadata(address).is_some() || self.storage.has_object(address).unwrap_or(false)
    }

    fn address(&self, place: u64) -> String {
        self.pattern.name(self.options.first_shard.saturating_add(place))
    }

    fn check_usable(&self) -> Result<()> {
        if !self.owner.is_current() {
            return Err(inherited("writer"));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn fail(&mut self, error: Error) -> Error {
        self.open = None;
        self.failure.insert(error.in_shard(&self.address(self.written.shards))).clone()
    }

    fn warn(&mut self, cause: Error) {
        if self.warnings.len() < MOST_WAITING_WARNINGS {
            self.warnings.push_back(Warning::new(cause));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if !self.owner.is_current() {
            // The file, the command and the threads are the parent's.
            std::mem::forget((self.open.take(), self.storage.clone()));
        }
    }
}

fn finished() -> Error {
    Error::usage("the writer is finished", "Make a new one")
}

fn no_manifest() -> Error {
    Error::usage("parts need a manifest", "Set `manifest`, and for a command `listed_as` too")
}

fn metadata(address: &str) -> Option<fs::Metadata> {
    let Location::Path(path) = Location::of(address) else { return None };
    fs::metadata(&*path).or_else(|_| fs::symlink_metadata(&*path)).ok()
}
