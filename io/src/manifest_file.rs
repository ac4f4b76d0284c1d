//! A manifest in the making, and the folder of offsets files beside it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use wds_core::manifest::{Record, offsets, relative_path};
use wds_core::source::Location;
use wds_core::survey::Indexed;
use wds_core::{Error, Manifest, Options, Result};

use crate::failure::cannot;
use crate::staged::{Staged, folder_of};

pub(crate) struct ManifestFile {
    pub manifest: Manifest,
    pub offsets: OffsetsFolder,
    /// The manifest's folder from the root. It is made with the first shard, and not before.
    folder: Option<String>,
}

/// `train.offsets` for `train.json`.
#[derive(Clone)]
pub(crate) struct OffsetsFolder(String);

impl ManifestFile {
    pub fn new(path: &str, options: &Options) -> Result<Self> {
        let Location::Path(path) = Location::of(path) else {
            let error = Error::usage(
                "a manifest can only be written to a file",
                "Name one, and copy it afterwards",
            );
            return Err(error.in_shard(path));
        };
        let offsets =
            OffsetsFolder(format!("{}.offsets", path.strip_suffix(".json").unwrap_or(&path)));
        Ok(Self { manifest: Manifest::new(&path, options), offsets, folder: None })
    }

    pub fn path(&self) -> &str {
        self.manifest.address()
    }

    /// Takes a record from [`OffsetsFolder::store`].
    pub fn add(&mut self, record: Record) -> Result<()> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => self.folder.insert(self.make_folder()?),
        };
        let url = match absolute(record.url()) {
            Some(path) => relative_path(folder, &path),
            None => record.url().to_owned(),
        };
        let offsets = record.offsets().map(String::from);
        self.manifest.push(record.at(&url, offsets.as_deref()));
        Ok(())
    }

    fn make_folder(&self) -> Result<String> {
        let folder = folder_of(self.path());
        match fs::create_dir_all(folder).and_then(|()| fs::canonicalize(folder)) {
            Ok(folder) => Ok(folder.to_string_lossy().into_owned()),
            Err(error) => Err(cannot("create the folder", &error).in_shard(self.path())),
        }
    }

    /// Removes the offsets of shards that have been replaced since.
    pub fn tidy(&self) {
        let files = self
            .manifest
            .records()
            .iter()
            .filter_map(|record| record.offsets()?.rsplit('/').next());
        let files: HashSet<_> = files.collect();
        let shards: HashSet<_> = files.iter().map(|file| offsets::shard_name(file)).collect();
        for entry in fs::read_dir(&self.offsets.0).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !files.contains(name.as_str()) && shards.contains(&offsets::shard_name(&name)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl OffsetsFolder {
    /// Writes the shard's offsets file, and returns a record that names it.
    pub fn store(&self, Indexed { record, offsets }: &Indexed) -> Result<Record> {
        let Some(bytes) = offsets else { return Ok(record.clone().at(record.url(), None)) };
        let name = offsets::file_name(record);
        let path = format!("{}/{name}", self.0);
        if fs::read(&path).ok().as_ref() != Some(bytes) {
            Staged::with_content(&path, bytes)?.commit(true)?;
        }
        let folder = self.0.rsplit('/').next().unwrap_or_default();
        Ok(record.clone().at(record.url(), Some(&relative_path("/", &format!("/{folder}/{name}")))))
    }
}

/// A local shard's path from the root. Its own name stays, even if it is a link into some cache.
pub(crate) fn absolute(address: &str) -> Option<String> {
    let Location::Path(path) = Location::of(address) else { return None };
    let folder = folder_of(&path);
    let folder = fs::canonicalize(folder).or_else(|_| std::path::absolute(folder)).ok()?;
    folder.join(Path::new(&*path).file_name()?).into_os_string().into_string().ok()
}
