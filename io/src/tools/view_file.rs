//! A view in the making, and the folder of side files and companion shards beside it.

use std::fs;
use std::sync::Arc;

use wds_core::manifest::{Record, SideFile, offsets};
use wds_core::source::Surroundings;
use wds_core::write::{Encoder, NewField};
use wds_core::{Error, Kind, Manifest, Options, Result};

use crate::manifest_file::ManifestFile;
use crate::storage::{Storage, is_remote};
use crate::writer::Target;

/// Takes the records of a view in order, and writes the view once it has them all.
pub struct ViewFile {
    file: ManifestFile,
    /// Where its side files go.
    pub folder: SideFolder,
}

/// `good.view` for `good.json`. Each file in it is named after its content, so that writing one again
/// changes nothing that another view may use.
#[derive(Clone)]
pub struct SideFolder {
    path: String,
    storage: Arc<Storage>,
}

/// One companion shard that is being written.
pub struct Companion {
    folder: SideFolder,
    path: String,
    target: Target,
    encoder: Encoder,
    unwritten: Vec<u8>,
}

impl ViewFile {
    /// Writes nothing yet.
    pub fn new(address: &str, options: &Options, measures: Vec<String>) -> Result<Self> {
        let storage = Arc::new(Storage::new(options));
        let mut file = ManifestFile::new(address, options, storage.clone())?;
        file.make_view(measures);
        Ok(Self { folder: SideFolder { path: file.view_folder(), storage }, file })
    }

    /// The view so far.
    pub fn manifest(&mut self) -> &mut Manifest {
        &mut self.file.manifest
    }

    /// Adds a shard whose addresses are resolved, and whose side files lie in the view's folder.
    pub fn add(&mut self, record: &Record) -> Result<()> {
        let mut list = |layer: &Record| {
            let offsets = layer.offsets().map(|it| self.file.listed_address(it)).transpose()?;
            Ok(layer.clone().at(&self.file.listed_address(layer.url())?, offsets.as_deref()))
        };
        let companions = record.companions().iter().map(&mut list).collect::<Result<_>>()?;
        let record = list(record)?.adding(companions, record.measures().to_vec());
        self.file.manifest.push(record);
        Ok(())
    }

    /// Writes the view, unless something has its name.
    pub fn commit(self) -> Result<()> {
        let (path, json) = (self.file.path(), self.file.manifest.to_json(true));
        self.folder.storage.write(path, &json, false).map_err(|error| match error.kind() {
            Kind::Exists => Self::in_the_way(path),
            _ => error,
        })
    }

    /// The error for an output that exists.
    pub fn in_the_way(path: &str) -> Error {
        Error::new(Kind::Exists, "this file exists", "Choose another name, or remove it")
            .in_shard(path)
    }
}

impl SideFolder {
    /// The address of a file in it.
    pub fn address_of(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    /// Writes a side file.
    pub fn store(&self, numbers: &[u64]) -> Result<SideFile> {
        let (file, content) = SideFile::encode(numbers);
        self.write(&self.address_of(&file.name()), &content).map(|()| file)
    }

    /// The same record, with a copy of its offsets file in this folder.
    pub fn adopt_offsets(&self, record: Record) -> Result<Record> {
        let Some(from) = record.offsets() else { return Ok(record) };
        let address = self.address_of(&offsets::file_name(&record));
        self.write(&address, &self.storage.read(from, u64::MAX)?)?;
        Ok(record.clone().at(record.url(), Some(&address)))
    }

    /// Begins a companion. The name must stand for its content, and `most_bytes` sizes an upload.
    pub fn companion(&self, name: &str, most_bytes: u64, options: &Options) -> Result<Companion> {
        let path = self.address_of(name);
        let target =
            Target::open(&path, most_bytes, &self.storage).map_err(|it| it.in_shard(&path))?;
        let (folder, encoder) = (self.clone(), Encoder::new(options));
        Ok(Companion { folder, path, target, encoder, unwritten: Vec::new() })
    }

    fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let is_there = !is_remote(path) && fs::read(path).is_ok_and(|found| found == content);
        if is_there { Ok(()) } else { self.storage.write(path, content, true) }
    }
}

impl Companion {
    /// Appends a sample.
    pub fn write(&mut self, key: &[u8], fields: &[NewField]) -> Result<()> {
        const WRITTEN_AT_ONCE: usize = 256 << 10;
        let keep = &mut |bytes: &[u8]| {
            self.unwritten.extend_from_slice(bytes);
            Ok(())
        };
        self.encoder.write(key, fields, keep)?;
        if self.unwritten.len() >= WRITTEN_AT_ONCE { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.target.write(&self.unwritten).map_err(|error| error.in_shard(&self.path))?;
        self.unwritten.clear();
        Ok(())
    }

    /// Completes the shard and its offsets file.
    pub fn finish(mut self) -> Result<Record> {
        self.flush()?;
        self.encoder.finish(&mut |bytes| self.target.write(bytes))?;
        let indexed = self.encoder.index(&self.path, &self.target.written, None, &[]);
        self.target.commit(true).map_err(|error| error.in_shard(&self.path))?;
        let address = self.folder.address_of(&offsets::file_name(&indexed.record));
        self.folder.write(&address, &indexed.offsets.unwrap_or_default())?;
        Ok(indexed.record.at(&self.path, Some(&address)))
    }
}
