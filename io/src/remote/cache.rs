//! Ranges of objects on disk, which any number of processes can share.
//!
//! Each object has a folder, named by the hash of its location. An entry in it is named
//! `VERSION-OFFSET-LENGTH`, and holds those bytes and then a CRC-32 for each page of them. Entries may
//! overlap, and a read takes what it needs from any of them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use reqwest::Url;
use sha2::{Digest, Sha256};
use wds_core::options::parse_size;
use wds_core::{Error, Kind, Options, Result};

use super::cache_names::parse_name;
use super::fault::Tried;
use super::ledger::Ledger;
use super::object::Object;
use super::settings::variable;
use crate::failure::thread_panicked;
use crate::meters::Meters;
use crate::pool::Loan;

/// It carries the layout's version, and keeps the user's other files apart.
const ROOT: &str = "wds-cache-1";
const USUAL_SIZE: u64 = 10_000_000_000;
const PAGE: usize = 64 << 10;

pub(super) struct Cache {
    root: PathBuf,
    ledger: Ledger,
    meters: Arc<Meters>,
}

struct Entry {
    path: PathBuf,
    version: String,
    bytes: Range<u64>,
}

impl Cache {
    pub fn new(options: &Options, meters: Arc<Meters>) -> Result<Option<Self>> {
        let folder = Some(options.cache_dir.clone()).filter(|folder| !folder.is_empty());
        let Some(folder) = folder.or_else(|| variable("WDS_CACHE")) else { return Ok(None) };
        let size = match (options.cache_size, variable("WDS_CACHE_SIZE")) {
            (Some(size), _) => size,
            (None, None) => USUAL_SIZE,
            // Python's webdataset spells no limit so.
            (None, Some(text)) if text == "-1" => u64::MAX,
            (None, Some(text)) => parse_size(&text).ok_or_else(|| {
                Error::usage(
                    format!("the variable WDS_CACHE_SIZE holds \"{text}\""),
                    "Give it a size such as 50GB",
                )
            })?,
        };
        let root = Path::new(&folder).join(ROOT);
        let root = std::path::absolute(&root).unwrap_or(root);
        Ok((size > 0).then(|| Self { ledger: Ledger::new(root.clone(), size), root, meters }))
    }

    /// Fills what it can at both ends of the buffer, and returns the part between that is missing.
    pub async fn read(
        self: &Arc<Self>,
        object: &Object,
        offset: u64,
        mut buffer: Loan,
    ) -> Tried<(Loan, Range<usize>)> {
        let (folder, length) = (self.folder(object)?, buffer.as_ref().len());
        let wanted = offset..offset + length as u64;
        let mut entries = blocking(move || list(&folder, wanted)).await?;
        if entries.is_empty() {
            return Ok((buffer, 0..length));
        }
        object.inquire().await?;
        let version = version(object);
        entries.retain(|entry| Some(&entry.version) == version.as_ref());
        let cache = self.clone();
        blocking(move || {
            let missing = cache.read_entries(entries, offset, buffer.as_mut());
            cache.meters.count(|counters| {
                counters.cache_hits += u64::from(missing.len() < length);
                counters.bytes_from_cache += (length - missing.len()) as u64;
            });
            (buffer, missing)
        })
        .await
    }

    fn read_entries(
        &self,
        mut entries: Vec<Entry>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Range<usize> {
        let mut missing = offset..offset + buffer.len() as u64;
        let within =
            |bytes: &Range<u64>| (bytes.start - offset) as usize..(bytes.end - offset) as usize;
        let is_at_an_end = |entry: &Entry, missing: &Range<u64>| {
            !missing.is_empty()
                && [missing.start, missing.end - 1].iter().any(|byte| entry.bytes.contains(byte))
        };
        while let Some(place) = entries.iter().position(|entry| is_at_an_end(entry, &missing)) {
            let entry = entries.swap_remove(place);
            let part = missing.start.max(entry.bytes.start)..missing.end.min(entry.bytes.end);
            match entry.read(part.start, &mut buffer[within(&part)]) {
                Ok(()) if part.start == missing.start => missing.start = part.end,
                Ok(()) => missing.end = part.start,
                Err(error) if error.kind() == ErrorKind::InvalidData => self.discard(&entry),
                // Another process has evicted it, or it is not ours to read.
                Err(_) => {}
            }
        }
        within(&missing)
    }

    fn discard(&self, entry: &Entry) {
        let _ = fs::remove_file(&entry.path);
        let problem = "this entry of the cache was damaged, so its bytes are fetched again";
        let cause =
            Error::new(Kind::CacheDamaged, problem, "If that happens often, check the disk");
        self.meters.warn(cause.in_shard(&entry.path.to_string_lossy()));
    }

    /// Keeps a part of the buffer, which lies at `offset` in the object. A failure is only a warning.
    pub async fn write(
        self: &Arc<Self>,
        object: &Object,
        offset: u64,
        buffer: Loan,
        part: Range<usize>,
    ) -> Tried<Loan> {
        let Some(version) = version(object) else {
            let problem = "the server gives no ETag and no time of change, so this is not cached";
            let cause =
                Error::new(Kind::CacheUnusable, problem, "Have it send one, or copy the shards");
            self.meters.warn(cause.in_shard(&object.address));
            return Ok(buffer);
        };
        let path = self.folder(object)?.join(format!("{version}-{offset}-{}", part.len()));
        let (cache, entry) =
            (self.clone(), Entry { path, version, bytes: offset..offset + part.len() as u64 });
        blocking(move || {
            if let Err(error) = entry.write(&buffer.as_ref()[part], &cache.ledger) {
                let problem =
                    format!("the cache cannot be written, so reading goes on without: {error}");
                let remedy = "Free some space, lower `cache_size`, or choose another `cache_dir`";
                cache.meters.warn(
                    Error::new(Kind::CacheUnusable, problem, remedy)
                        .in_shard(&cache.root.to_string_lossy()),
                );
            }
            buffer
        })
        .await
    }

    fn folder(&self, object: &Object) -> Tried<PathBuf> {
        Ok(self.root.join(hash::<16>(unsigned(object.location()?).as_str())))
    }
}

impl Entry {
    fn length(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }

    /// It covers the page's place too, so that no file passes under another's name.
    fn checksum(&self, number: usize, page: &[u8]) -> [u8; 4] {
        let mut crc = crc32fast::Hasher::new();
        self.path.iter().rev().take(2).for_each(|name| crc.update(name.as_encoded_bytes()));
        crc.update(&(number as u64).to_le_bytes());
        crc.update(page);
        crc.finalize().to_le_bytes()
    }

    fn read(&self, offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let file = File::open(&self.path)?;
        let read_exactly = |place: usize, into: &mut [u8]| {
            file.read_exact_at(into, place as u64).map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => ErrorKind::InvalidData.into(),
                _ => error,
            })
        };
        let mut place = (offset - self.bytes.start) as usize;
        let pages = place / PAGE..(place + buffer.len()).div_ceil(PAGE);
        let (mut checksums, mut scratch) =
            (vec![0; 4 * pages.len()], vec![0; PAGE.min(self.length())]);
        read_exactly(self.length() + 4 * pages.start, &mut checksums)?;
        for (number, checksum) in pages.zip(checksums.as_chunks().0) {
            let page = &mut scratch[..PAGE.min(self.length() - number * PAGE)];
            read_exactly(number * PAGE, page)?;
            if self.checksum(number, page) != *checksum {
                return Err(ErrorKind::InvalidData.into());
            }
            place += buffer.write(&page[place - number * PAGE..])?;
        }
        // The entries that were used longest ago are evicted first.
        let _ = file.set_modified(SystemTime::now());
        Ok(())
    }

    /// It is not synced: what a crash leaves fails its checksums.
    fn write(&self, bytes: &[u8], ledger: &Ledger) -> io::Result<()> {
        let checksums: Vec<_> = bytes
            .chunks(PAGE)
            .enumerate()
            .flat_map(|(number, page)| self.checksum(number, page))
            .collect();
        let Some(mut file) = ledger.reserve(&self.path, (bytes.len() + checksums.len()) as u64)?
        else {
            return Ok(());
        };
        file.write_all(bytes).and_then(|()| file.write_all(&checksums))?;
        match file.persist(&self.path) {
            // It was evicted before it was complete.
            Err(failure) if failure.error.kind() != ErrorKind::NotFound => Err(failure.error),
            _ => Ok(()),
        }
    }
}

/// The entries of any version that overlap a range.
fn list(folder: &Path, wanted: Range<u64>) -> Vec<Entry> {
    let parse = |file: fs::DirEntry| {
        let name = file.file_name();
        let (version, bytes) = parse_name(name.to_str()?)?;
        let overlaps = bytes.start < wanted.end && wanted.start < bytes.end;
        overlaps.then(|| Entry { path: file.path(), version: version.to_owned(), bytes })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(parse).collect()
}

fn hash<const BYTES: usize>(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..BYTES])
}

fn version(object: &Object) -> Option<String> {
    object.version().map(|version| hash::<8>(&version))
}

/// Without what changes each time that the same object is signed for, by S3, Google, CloudFront or Azure.
fn unsigned(mut url: Url) -> Url {
    const COMMON: &str = "signature expires awsaccesskeyid googleaccessid key-pair-id policy";
    const AZURE: &str =
        "sig se st sp sv sr spr sip si ss srt sdd skoid sktid skt ske sks skv saoid suoid scid";
    let is_azure = url.query_pairs().any(|(name, _)| name == "sig");
    let is_kept = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default().to_ascii_lowercase();
        let mut signing = COMMON.split(' ').chain(AZURE.split(' ').filter(|_| is_azure));
        !(name.starts_with("x-amz-")
            || name.starts_with("x-goog-")
            || signing.any(|own| own == name))
    };
    let query =
        url.query().unwrap_or_default().split('&').filter(is_kept).collect::<Vec<_>>().join("&");
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    let _ = url.set_username("").and(url.set_password(None));
    url
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Tried<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|_| thread_panicked())?)
}
