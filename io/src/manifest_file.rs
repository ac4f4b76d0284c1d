//! A manifest in the making, and the folder of offsets files beside it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use wds_core::manifest::{Record, offsets, relative_path};
use wds_core::source::{Location, Surroundings};
use wds_core::survey::Indexed;
use wds_core::{Error, Manifest, Options, Result};

use crate::failure::cannot;
use crate::staged::folder_of;
use crate::storage::{Storage, is_remote};

pub(crate) struct ManifestFile {
    pub manifest: Manifest,
    pub offsets: OffsetsFolder,
    /// The manifest's folder from the root. It is made with the first shard, and not before.
    folder: Option<String>,
}

/// `train.offsets` for `train.json`.
#[derive(Clone)]
pub(crate) struct OffsetsFolder {
    path: String,
    storage: Arc<Storage>,
}

impl ManifestFile {
    pub fn new(address: &str, options: &Options, storage: Arc<Storage>) -> Result<Self> {
        let path = match Location::of(address) {
            Location::Path(path) => path,
            Location::Remote(_) => storage.check_writable(address).map(|()| address.into())?,
            _ => {
                let problem = "a manifest can only be written to a file or an object store";
                return Err(
                    Error::usage(problem, "Name one, and copy it afterwards").in_shard(address)
                );
            }
        };
        let offsets = OffsetsFolder {
            path: format!("{}.offsets", path.strip_suffix(".json").unwrap_or(&path)),
            storage,
        };
        Ok(Self { manifest: Manifest::new(&path, options), offsets, folder: None })
    }

    pub fn path(&self) -> &str {
        self.manifest.address()
    }

    /// `good.view` for `good.json`.
    pub fn view_folder(&self) -> String {
        format!("{}.view", self.path().strip_suffix(".json").unwrap_or(self.path()))
    }

    pub fn make_view(&mut self, measures: Vec<String>) {
        let path = self.view_folder();
        let name = path.rsplit('/').next().unwrap_or_default();
        self.manifest.make_view(relative_path("/", &format!("/{name}")), measures);
    }

    /// Takes a record from [`OffsetsFolder::store`].
    pub fn add(&mut self, record: Record) -> Result<()> {
        let url = self.listed_address(record.url())?;
        let offsets = record.offsets().map(String::from);
        self.manifest.push(record.at(&url, offsets.as_deref()));
        Ok(())
    }

    /// Relative, where the two can be moved together.
    pub fn listed_address(&mut self, address: &str) -> Result<String> {
        let own = self.path();
        match absolute(address) {
            Some(path) if is_remote(own) => Ok(path),
            Some(path) => {
                let folder = match self.folder.take() {
                    Some(folder) => folder,
                    None => self.make_folder()?,
                };
                Ok(relative_path(self.folder.insert(folder), &path))
            }
            None => {
                let folder = own.rfind('/').filter(|_| is_remote(own)).map(|slash| &own[..slash]);
                let inside = folder
                    .and_then(|folder| address.strip_prefix(folder))
                    .filter(|rest| rest.starts_with('/'));
                Ok(inside.map_or(address.to_owned(), |rest| relative_path("/", rest)))
            }
        }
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
        let OffsetsFolder { path, storage } = &self.offsets;
        for name in storage.list_folder(path).unwrap_or_default() {
            if !files.contains(name.as_str()) && shards.contains(&offsets::shard_name(&name)) {
                storage.discard(&format!("{path}/{name}"));
            }
        }
    }
}

impl OffsetsFolder {
    /// Writes the shard's offsets file, and returns a record that names it.
    pub fn store(&self, Indexed { record, offsets }: &Indexed) -> Result<Record> {
        let Some(bytes) = offsets else { return Ok(record.clone().at(record.url(), None)) };
        let name = offsets::file_name(record);
        let path = format!("{}/{name}", self.path);
        if is_remote(&path) || fs::read(&path).ok().as_ref() != Some(bytes) {
            self.storage.write(&path, bytes, true)?;
        }
        let folder = self.path.rsplit('/').next().unwrap_or_default();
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
