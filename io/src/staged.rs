//! Files that get their name only once they are complete and on the disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use tempfile::{Builder, TempPath};
use wds_core::{Error, Result};

use crate::failure::{cannot, in_the_way};
use crate::unix;

const WRITEBACK_STEP: u64 = 8 << 20;

/// Dropping it leaves nothing behind. Nor does a kill, where the file system has nameless files.
pub(crate) struct Staged {
    pub file: File,
    path: String,
    hidden_name: Option<TempPath>,
    since_writeback: u64,
}

impl Staged {
    pub fn create(path: &str) -> Result<Self> {
        let create = || {
            let folder = folder_of(path);
            fs::create_dir_all(folder)?;
            Ok(match unix::create_nameless(folder) {
                Some(file) => (file, None),
                None => {
                    let (file, name) = hidden_names().tempfile_in(folder)?.into_parts();
                    (file, Some(name))
                }
            })
        };
        let (file, hidden_name) =
            create().map_err(|error| cannot("create the file", &error).in_shard(path))?;
        Ok(Self { file, path: path.to_owned(), hidden_name, since_writeback: 0 })
    }

    pub fn with_content(path: &str, bytes: &[u8]) -> Result<Self> {
        let mut staged = Self::create(path)?;
        staged.write(bytes).map(|()| staged)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| not_written(&self.path, &error))?;
        self.since_writeback += bytes.len() as u64;
        if self.since_writeback >= WRITEBACK_STEP {
            unix::start_writeback(&self.file);
            self.since_writeback = 0;
        }
        Ok(())
    }

    pub fn commit(self, overwrite: bool) -> Result<()> {
        let Self { file, path, hidden_name, .. } = self;
        let commit = || {
            file.sync_all()?;
            match (hidden_name, overwrite) {
                (Some(name), true) => name.persist(&path)?,
                (Some(name), false) => name.persist_noclobber(&path)?,
                (None, false) => unix::give_name(&file, Path::new(&path))?,
                (None, true) => {
                    let named = hidden_names()
                        .make_in(folder_of(&path), |name| unix::give_name(&file, name))?;
                    named.persist(&path)?;
                }
            }
            // Some network file systems cannot sync a folder.
            let _ = File::open(folder_of(&path)).and_then(|folder| folder.sync_all());
            Ok(())
        };
        commit().map_err(|error| not_written(&path, &error))
    }
}

pub(crate) fn folder_of(path: &str) -> &Path {
    Path::new(path)
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn hidden_names() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".wds-").suffix(".part").permissions(unix::usual_permissions());
    builder
}

fn not_written(path: &str, error: &io::Error) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => in_the_way(path),
        _ => cannot("write the file", error).in_shard(path),
    }
}
