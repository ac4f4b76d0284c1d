//! The folder that holds a command's unfinished work, such as `good.json.partial`.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wds_core::source::Location;
use wds_core::{Error, Generator, Kind, Result};
use wds_io::Storage;
use wds_io::tools::{ViewFile, cannot};

use crate::task::Task;

/// Work that took less is simply done again.
const WORTH_KEEPING: Duration = Duration::from_secs(5);
/// Its presence also shows that the folder is ours to remove.
const LOCK: &str = "wds.lock";

/// After a kill or a long run that failed, the folder stays, and the same command goes on from there.
pub(crate) struct Workplace {
    folder: PathBuf,
    _lock: File,
    began: Instant,
    holds_earlier_work: bool,
}

impl Workplace {
    /// Runs a command's work. It fails at once if the output exists.
    pub fn run<T>(task: &Task, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        check_output(task)?;
        let workplace = Self::open(folder_for(task))?;
        let outcome = work(&workplace);
        let is_worth_keeping =
            workplace.holds_earlier_work || workplace.began.elapsed() >= WORTH_KEEPING;
        if outcome.is_ok() || !is_worth_keeping {
            let _ = fs::remove_dir_all(&workplace.folder);
        }
        outcome
    }

    fn open(folder: PathBuf) -> Result<Self> {
        let name = folder.to_string_lossy().into_owned();
        let holds_earlier_work = folder.join(LOCK).exists();
        if !holds_earlier_work && folder.exists() && fs::remove_dir(&folder).is_err() {
            return Err(ViewFile::in_the_way(&name));
        }
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(LOCK)));
        let lock = lock.map_err(|error| cannot("create the folder", &error).in_shard(&name))?;
        // Some network file systems have no locks, which is no reason to stop.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let problem = "another process is making the same output";
            return Err(Error::new(Kind::Exists, problem, "Wait for it, or choose another name")
                .in_shard(&name));
        }
        Ok(Self { folder, _lock: lock, began: Instant::now(), holds_earlier_work })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn address_of(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }
}

pub(crate) fn check_output(task: &Task) -> Result<()> {
    if !matches!(Location::of(&task.output), Location::Path(_) | Location::Remote(_)) {
        let problem = "the output must be a file or an object";
        return Err(
            Error::usage(problem, "Name one, and copy it afterwards").in_shard(&task.output)
        );
    }
    let exists = Storage::new(&task.options).exists(&task.output)?;
    if exists { Err(ViewFile::in_the_way(&task.output)) } else { Ok(()) }
}

fn folder_for(task: &Task) -> PathBuf {
    match (Location::of(&task.output), &task.temp_dir) {
        (Location::Path(path), None) => format!("{path}.partial").into(),
        (_, parent) => {
            let here = std::env::current_dir().unwrap_or_default().join(&task.output);
            let name = Generator::digest(0, here.as_os_str().as_encoded_bytes());
            parent
                .clone()
                .unwrap_or_else(std::env::temp_dir)
                .join(format!("wds-{name:016x}.partial"))
        }
    }
}

pub(crate) fn temporary_file_failed(error: io::Error) -> Error {
    cannot("use a temporary file", &error)
        .with_remedy("Free some space, or name another folder with --temp-dir")
}
