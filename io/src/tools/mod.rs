//! Work on whole datasets: what the `wds` command does beyond reading.

mod create;
mod cursor;
mod examine;
mod extract;
mod index;
mod known;
mod pieces;
mod repack;
mod shrinking;
mod sort;
mod survey;
mod surveyor;
mod view_file;

use std::fs;

use wds_core::source::{Location, redact};
use wds_core::{Batch, Counters, Error, Kind, Options, Result, Sample, Shard, ShardList, Warning};
use wds_media::Map;

pub use create::{Creation, create};
pub use cursor::Cursor;
pub use examine::{Undecodable, check_columns, check_decoding};
pub use extract::{Extracted, extract};
pub use index::{Indexing, index, index_part, join_indexed};
pub use pieces::LargeMembers;
pub use repack::{Repacking, repack};
pub use shrinking::Shrinking;
pub use sort::Sorter;
pub use survey::{check, check_size, outline};
pub use surveyor::Surveyor;
pub use view_file::{Companion, SideFolder, ViewFile};

pub use crate::failure::cannot;
pub use crate::writer::Target;
use crate::{Loader, Writer};

/// What progress is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes.
    Bytes,
    /// Files or samples.
    Items,
}

/// Hears how long work is going. It may be called from several threads.
pub trait Observer: Send + Sync {
    /// A stage of the work begins.
    fn begin(&self, _stage: &'static str, _total: Option<u64>, _unit: Unit) {}

    /// So much more of it is done.
    fn advance(&self, _amount: u64) {}

    /// The user should know this.
    fn warn(&self, warning: &Warning);
}

/// The size of all the shards, if each is a file.
fn total_size(shards: &ShardList) -> Option<u64> {
    shards.iter().map(|shard| local_metadata(&shard).map(|metadata| metadata.len())).sum()
}

fn local_metadata(shard: &Shard) -> Option<fs::Metadata> {
    fs::metadata(local_path(shard)?).ok().filter(fs::Metadata::is_file)
}

fn local_path(shard: &Shard) -> Option<String> {
    match shard.location() {
        Location::Path(path) => Some(path.into_owned()),
        _ => None,
    }
}

/// Reads everything in stored order.
pub fn for_each_sample(
    shards: &ShardList,
    options: &Options,
    observer: &dyn Observer,
    warn: impl FnMut(&Warning),
    each: impl FnMut(&Sample) -> Result<()>,
) -> Result<Counters> {
    for_each_mapped((shards, None), options, observer, warn, each)
}

/// A damaged stream is not read to its end, where its checksum would have been compared.
fn has_changed(cause: &Error, shards: &ShardList) -> bool {
    let was_sound = |shard: Shard| {
        cause.shard() == Some(&redact(shard.url()))
            && shard.record().is_some_and(|it| it.checksums().is_some() && !it.is_damaged())
    };
    cause.kind() == Kind::Changed
        || (cause.kind() == Kind::BadCompression && shards.iter().any(was_sound))
}

/// The same, after a map has seen each sample on the loader's threads.
fn for_each_mapped(
    (shards, map): (&ShardList, Option<Map>),
    options: &Options,
    observer: &dyn Observer,
    mut warn: impl FnMut(&Warning),
    mut each: impl FnMut(&Sample) -> Result<()>,
) -> Result<Counters> {
    /// Asking for the counters takes the loader's lock.
    const PROGRESS_STEP: u64 = 1 << 20;
    observer.begin("reading", total_size(shards), Unit::Bytes);
    let mut options = options.in_stored_order();
    // What is written from here on carries no trace of a changed byte.
    options.verify_checksums = true;
    let mut loader = Loader::new(shards.clone().read_whole(), &options)?;
    map.into_iter().try_for_each(|map| loader.add_map(map))?;
    let (mut reported, mut unreported) = (0, 0);
    loop {
        let batch = loader.next_batch();
        while let Some(warning) = loader.next_warning() {
            // Skipping would keep the wrong bytes, which can lie in any sample, or drop a whole shard.
            if has_changed(warning.cause(), shards) {
                let remedy = "Restore the shard. To take its bytes as they are, even if they are damaged, name the shards themselves";
                return Err(warning.cause().clone().with_remedy(remedy));
            }
            warn(&warning);
        }
        let Some(batch): Option<Batch> = batch? else { return loader.counters() };
        batch.into_iter().try_for_each(&mut each)?;
        unreported += batch.memory();
        if unreported >= PROGRESS_STEP {
            let read = loader.counters()?.bytes_read;
            observer.advance(read - reported);
            (reported, unreported) = (read, 0);
        }
    }
}

/// Applies `on_error` to one sample or file.
fn skip_or_fail(
    error: Error,
    options: &Options,
    observer: &dyn Observer,
    counters: &mut Counters,
) -> Result<()> {
    if !options.skips(&error) {
        return Err(error);
    }
    counters.skipped_errors += 1;
    observer.warn(&Warning::skipped(error));
    Ok(())
}

fn pass_on_warnings(writer: &mut Writer, observer: &dyn Observer) {
    std::iter::from_fn(|| writer.next_warning()).for_each(|warning| observer.warn(&warning));
}
