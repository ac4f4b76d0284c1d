//! Unpacks shards into a folder, and never outside it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::Path;

use wds_core::{Counters, Error, Kind, Options, Result, Sample, ShardList, Warning};

use super::pieces::LargeMembers;
use super::{Observer, for_each_sample, local_metadata, skip_or_fail};
use crate::failure::cannot;
use crate::unix::{self, Confined, Identity};

/// What [`extract`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Extracted {
    /// The files written.
    pub files: u64,
    /// Their bytes.
    pub bytes: u64,
    /// What was skipped.
    pub counters: Counters,
}

struct Unpacker<'a> {
    folder: &'a Path,
    root: Confined,
    /// The folder of the last file, by its names joined.
    current: Option<(Vec<u8>, Confined)>,
    inputs: Vec<Identity>,
    options: &'a Options,
    observer: &'a dyn Observer,
    done: Extracted,
}

/// Writes every regular member under its own name, or with `fields` or a view the fields of each
/// sample. Hard links become copies. Symbolic links and devices are left out, with a warning.
pub fn extract(
    shards: &ShardList,
    folder: &Path,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Extracted> {
    let mut options = options.streaming_members();
    options.members = options.fields.is_empty() && !shards.has_view();
    options.follow_hard_links = true;
    let root = std::fs::create_dir_all(folder).and_then(|()| Confined::open(folder));
    let root = root
        .map_err(|error| cannot("create the folder", &error).in_shard(&folder.to_string_lossy()))?;
    let inputs =
        shards.iter().filter(|_| options.overwrite).filter_map(|shard| local_metadata(&shard));
    let mut inputs: Vec<_> = inputs.map(|metadata| unix::identity(&metadata)).collect();
    inputs.sort_unstable();
    let mut unpacker = Unpacker {
        folder,
        root,
        current: None,
        inputs,
        options: &options,
        observer,
        done: Extracted::default(),
    };
    let warn = |warning: &Warning| observer.warn(warning);
    // A large member waits in a file without a name until its sample is known to be whole.
    let mut large = LargeMembers::<File>::default();
    let unwritten = |error: io::Error| not_written(&error).in_shard(&folder.to_string_lossy());
    let counters = for_each_sample(shards, &options, observer, warn, |sample| {
        match large.piece(sample, || tempfile::tempfile_in(folder).map_err(unwritten))? {
            Some((file, bytes)) => file.write_all(bytes).map_err(unwritten),
            None => unpacker.sample(sample, &mut large).map(|()| large.clear()),
        }
    })?;
    unpacker.done.counters.add(&counters);
    Ok(unpacker.done)
}

impl Unpacker<'_> {
    fn sample(&mut self, sample: &Sample, large: &mut LargeMembers<File>) -> Result<()> {
        for field in sample.fields() {
            let (is_member, key) = (self.options.members, sample.key());
            let name = if is_member { key.to_vec() } else { [key, b".", field.name()].concat() };
            let place =
                |error: Error| error.in_shard(sample.url()).at(sample.offset()).in_member(&name);
            match field.name() {
                b"symlink" | b"other" if is_member => {
                    let kind = if field.name() == b"symlink" {
                        Kind::Symlink
                    } else {
                        Kind::SpecialMember
                    };
                    let problem = "this is no regular file, and is left out";
                    self.observer.warn(&Warning::new(place(Error::new(
                        kind,
                        problem,
                        "Use tar if you need it",
                    ))));
                    self.done.counters.skipped_members += 1;
                }
                kind => {
                    let unpacked = match large.get(field) {
                        _ if is_member && kind == b"dir" => self.unpack(&name, None::<&[u8]>),
                        Some(file) => (file.rewind().map_err(|error| not_written(&error)))
                            .and_then(|()| self.unpack(&name, Some(file))),
                        None => self.unpack(&name, Some(field.data())),
                    };
                    if let Err(error) = unpacked {
                        skip_or_fail(
                            place(error),
                            self.options,
                            self.observer,
                            &mut self.done.counters,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Without bytes, the name is a folder's.
    fn unpack(&mut self, name: &[u8], bytes: Option<impl Read>) -> Result<()> {
        // As in tar, an absolute name starts at the folder.
        let mut parts: Vec<_> =
            name.split(|byte| *byte == b'/').filter(|part| !matches!(*part, b"" | b".")).collect();
        if parts.contains(&&b".."[..]) || (parts.is_empty() && bytes.is_some()) {
            let remedy = "Get the member with `wds cat`, or set `on_error` to skip";
            return Err(Error::new(Kind::BadName, "this name leads outside the folder", remedy));
        }
        if self.is_input(&parts) {
            return Err(Error::new(
                Kind::Exists,
                "this would replace a shard that is being read",
                "Choose another folder",
            ));
        }
        let file = bytes.and_then(|bytes| Some((parts.pop()?, bytes)));
        let folder_name = parts.join(&b'/');
        let folder = match self.current.take().filter(|(name, _)| *name == folder_name) {
            Some((_, folder)) => folder,
            None => self.root.enter(&parts).map_err(|error| not_written(&error))?,
        };
        if let Some((name, bytes)) = file {
            self.done.bytes += folder
                .write(name, bytes, self.options.overwrite)
                .map_err(|error| not_written(&error))?;
            self.done.files += 1;
        }
        self.current = Some((folder_name, folder));
        Ok(())
    }

    fn is_input(&self, parts: &[&[u8]]) -> bool {
        let existing = || self.folder.join(unix::path_of(&parts.join(&b'/'))).metadata();
        !self.inputs.is_empty()
            && existing()
                .is_ok_and(|found| self.inputs.binary_search(&unix::identity(&found)).is_ok())
    }
}

fn not_written(error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => Error::new(
            Kind::Exists,
            "a file of this name exists",
            "Choose an empty folder, or set `overwrite`",
        ),
        ErrorKind::NotADirectory => {
            let problem =
                "a link or a file stands where its folder should be, and links are not followed";
            Error::new(Kind::Exists, problem, "Choose an empty folder")
        }
        ErrorKind::InvalidFilename => Error::new(
            Kind::BadName,
            "the name is too long for a file",
            "Get the member with `wds cat`, or set `on_error` to skip",
        ),
        _ => cannot("write the file", error),
    }
}
