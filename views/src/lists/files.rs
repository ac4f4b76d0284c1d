//! Finds the files that the user means, and gives each to the reader of its format.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use tempfile::NamedTempFile;
use wds_core::source::{Entry, Location, Surroundings, expand_braces, is_shard_name, redact};
use wds_core::{Error, Kind, Result, Shard};
use wds_io::Storage;
use wds_io::tools::{Unit, cannot};

use super::rows::{EachRow, Row, Wanted, bad_list};
use super::{delimited, json_rows, npy, parquet_rows, text};
use crate::task::Task;
use crate::workplace::{Workplace, temporary_file_failed};

/// A row's origin has its line in these low bits, and its file's number above them.
const LINE_BITS: u32 = 40;
const DEEPEST_PARTITION: u32 = 16;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Keys,
    Delimited,
    Json,
    Parquet,
    Npy,
}

/// Some files, whose rows count as those of one table.
pub(crate) struct Lists {
    addresses: Vec<String>,
    /// For copies of the files that can be read only once or only from their start.
    folder: PathBuf,
}

impl Format {
    fn named_by(address: &str) -> Option<Self> {
        let name = Shard::new(address).file_name().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "txt" => Some(Self::Keys),
            // A workbook is refused as a table, with a remedy that fits it.
            "csv" | "tsv" | "xlsx" | "xls" | "ods" => Some(Self::Delimited),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "parquet" | "pq" => Some(Self::Parquet),
            "npy" => Some(Self::Npy),
            _ => None,
        }
    }
}

/// Whether a source is a table, and not shards or their manifest.
pub(crate) fn names_table(source: &str, task: &Task) -> Result<bool> {
    let storage = Storage::new(&task.options);
    if is_folder(source, &storage) {
        return Ok(!storage.list_folder(source)?.iter().any(|name| is_shard_name(name)));
    }
    Ok(match Format::named_by(source) {
        Some(Format::Json) => {
            let first = expand(source, task, &storage)?.swap_remove(0);
            let start = String::from_utf8_lossy(&storage.read(&first, 4096)?).into_owned();
            !["\"wds_version\"", "\"wids_version\"", "\"shardlist\""]
                .iter()
                .any(|mark| start.contains(mark))
        }
        format => !matches!(format, None | Some(Format::Keys)),
    })
}

fn is_folder(source: &str, storage: &Storage) -> bool {
    source.ends_with('/') || storage.entry(source) == Some(Entry::Folder)
}

/// The files of a folder, a glob or a brace list. There is one at least.
fn expand(source: &str, task: &Task, storage: &Storage) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if is_folder(source, storage) {
        // img2dataset leaves its statistics beside its tables.
        let mut names = tables_below(source.trim_end_matches('/'), storage, DEEPEST_PARTITION)?;
        let is_parquet = |name: &String| Format::named_by(name) == Some(Format::Parquet);
        if names.iter().any(is_parquet) {
            names.retain(is_parquet);
        }
        names.sort();
        found.extend(names);
    } else if storage.entry(source).is_some()
        || matches!(Location::of(source), Location::Command(_))
    {
        found.push(source.to_owned());
    } else {
        for address in expand_braces(source, &task.options)? {
            let is_glob = address.contains(['*', '[']) && !address.starts_with("http");
            let mut matches = if is_glob { storage.glob(&address)? } else { vec![address] };
            matches.sort();
            found.extend(matches);
        }
    }
    let is_missing = |address: &&String| matches!(Location::of(address), Location::Path(path) if storage.entry(&path).is_none());
    match found.iter().find(is_missing) {
        None if !found.is_empty() => Ok(found),
        missing => {
            let error = Error::new(
                Kind::NotFound,
                "there is no such table",
                "Name a file of rows or keys, and check the spelling and the working folder",
            );
            Err(error.in_shard(missing.map_or(source, String::as_str)))
        }
    }
}

/// Spark and pandas put partitions in folders of their own, and files such as _SUCCESS beside them.
fn tables_below(folder: &str, storage: &Storage, depth: u32) -> Result<Vec<String>> {
    let (inside, mut tables) = (format!("{folder}/"), Vec::new());
    let addresses = match Location::of(folder) {
        Location::Remote(_) => storage.glob(&format!("{inside}**/*"))?,
        _ => storage.list_folder(folder)?.iter().map(|name| format!("{inside}{name}")).collect(),
    };
    for address in addresses {
        let path = address.strip_prefix(&inside).unwrap_or_default();
        if path.split('/').any(|name| name.starts_with(['_', '.'])) {
            continue;
        } else if depth > 0 && is_folder(&address, storage) {
            tables.extend(tables_below(&address, storage, depth - 1)?);
        } else if Format::named_by(&address).is_some() {
            tables.push(address);
        }
    }
    Ok(tables)
}

impl Lists {
    pub fn find(sources: &[String], task: &Task, workplace: &Workplace) -> Result<Self> {
        let storage = Storage::new(&task.options);
        let found = sources.iter().map(|source| expand(source, task, &storage));
        Ok(Self {
            addresses: found.collect::<Result<Vec<_>>>()?.concat(),
            folder: workplace.folder().into(),
        })
    }

    /// Where a row stands in its file, for a message.
    pub fn row_name(&self, origin: u64) -> String {
        format!("row {}", origin % (1 << LINE_BITS))
    }

    /// The same with the file.
    pub fn place(&self, origin: u64) -> String {
        format!(
            "{} of {}",
            self.row_name(origin),
            redact(&self.addresses[(origin >> LINE_BITS) as usize])
        )
    }

    pub fn read(&self, wanted: &Wanted, task: &Task, each: EachRow) -> Result<()> {
        const REPORTED_AT_ONCE: u64 = 4096;
        task.observer.begin("reading rows", None, Unit::Items);
        let storage = Storage::new(&task.options);
        for (number, address) in (0u64..).zip(&self.addresses) {
            let mut numbered = |row: Row| {
                if row.origin.is_multiple_of(REPORTED_AT_ONCE) {
                    task.observer.advance(REPORTED_AT_ONCE);
                }
                each(Row { origin: number << LINE_BITS | row.origin, ..row })
            };
            self.read_file((address, &storage), wanted, task, &mut numbered)
                .map_err(|error| error.in_shard(address))?;
        }
        Ok(())
    }

    fn read_file(
        &self,
        (address, storage): (&str, &Storage),
        wanted: &Wanted,
        task: &Task,
        each: EachRow,
    ) -> Result<()> {
        let mut copy = None;
        let path = match Location::of(address) {
            Location::Path(path) if PathBuf::from(&*path).is_file() => PathBuf::from(&*path),
            _ => {
                let copy = copy
                    .insert(NamedTempFile::new_in(&self.folder).map_err(temporary_file_failed)?);
                storage.copy(address, copy).map(|()| copy.path().into())?
            }
        };
        let open = || {
            File::open(&path).map(BufReader::new).map_err(|error| cannot("open the file", &error))
        };
        let mut start = Vec::new();
        open()?.take(8).read_to_end(&mut start).map_err(|error| cannot("read the file", &error))?;
        let format = match start.as_slice() {
            [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Err(bad_list(
                    "this is a workbook or an archive",
                    "Save it as CSV, or an array with numpy.save",
                ));
            }
            _ => Format::named_by(address).unwrap_or(Format::Keys),
        };
        let open_text = || text::open(&path, start.starts_with(&[0x1f, 0x8b]));
        match format {
            Format::Keys => text::read_keys(open_text()?, wanted, each),
            Format::Delimited => delimited::read(open_text, wanted, each),
            Format::Json => {
                json_rows::read(open_text()?, (wanted, task.options.memory_budget / 4), each)
            }
            Format::Parquet => parquet_rows::read(&path, wanted, each),
            Format::Npy => npy::read(open()?, each),
        }
    }
}
