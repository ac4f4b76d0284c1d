//! What earlier manifests say of a shard: whether it need not be read again, or has changed.

use std::collections::HashMap;
use std::fs;
use std::time::SystemTime;

use wds_core::manifest::{Checksummer, Record, offsets};
use wds_core::source::Surroundings;
use wds_core::survey::{Indexed, Outline};
use wds_core::{Error, Kind, Manifest, Options, Shard, Warning};

use super::{local_metadata, local_path};
use crate::manifest_file::absolute;
use crate::{Local, Storage, unix};

/// Shards that were indexed before, by [`identity`].
#[derive(Default)]
pub(super) struct Known(HashMap<String, Entry>);

struct Entry {
    record: Record,
    /// When it was made. Without that, it only serves to notice a change.
    reusable_since: Option<SystemTime>,
}

/// Which records of a manifest may stand in for reading their shards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reuse {
    Nothing,
    Files,
    All,
}

impl Known {
    /// Its records replace earlier ones, unless only those can be reused.
    pub fn add(&mut self, manifest: &Manifest, options: &Options, reuse: Reuse) {
        if !manifest.is_counted_under(options) {
            return;
        }
        // One from a server vouches for no local file.
        let made = fs::metadata(manifest.address()).and_then(|metadata| metadata.modified());
        let made = made.unwrap_or(SystemTime::UNIX_EPOCH);
        for shard in shards_of(manifest) {
            let (file, Some(record)) = (absolute(shard.url()), shard.record()) else { continue };
            let is_reusable = reuse == Reuse::All || (reuse == Reuse::Files && file.is_some());
            let address = file.unwrap_or_else(|| shard.url().to_owned());
            if is_reusable || self.0.get(&address).is_none_or(|held| held.reusable_since.is_none())
            {
                let reusable_since = is_reusable.then_some(made);
                self.0.insert(address, Entry { record: record.clone(), reusable_since });
            }
        }
    }

    /// Such a shard keeps its seek points when it is read again. Without them the order would change.
    pub fn has_seek_points(&self, shard: &Shard) -> bool {
        let entry = self.0.get(&identity(shard.url()));
        entry.is_some_and(|it| it.record.compression().is_some() && it.record.offsets().is_some())
    }

    pub fn unchanged(&self, shard: &Shard, seekable: bool, storage: &Storage) -> Option<Indexed> {
        let Entry { record, reusable_since } = self.0.get(&identity(shard.url()))?;
        let lacks_points = seekable && record.compression().is_some() && record.offsets().is_none();
        let made = reusable_since.filter(|_| !record.is_damaged() && !lacks_points)?;
        if let Some(path) = local_path(shard) {
            let metadata =
                local_metadata(shard).filter(|metadata| unix::last_change(metadata) <= made)?;
            let mut head = Checksummer::default();
            head.push(&Local.read(&path, Checksummer::HEAD_SIZE).ok()?);
            record.check_size(metadata.len()).and(record.check_head(head.checksums())).ok()?;
        }
        let read = |path| {
            storage.read(path, u64::MAX).ok().filter(|file| offsets::check(record, file).is_ok())
        };
        let offsets = match record.offsets() {
            Some(path) => Some(read(path)?),
            None => None,
        };
        Some(Indexed { record: record.clone().at(shard.url(), None), offsets })
    }

    /// The new record would hide damage from every later check.
    pub fn change_of(&self, outline: &Outline) -> Option<Warning> {
        let then = &self.0.get(&identity(outline.shard().url()))?.record;
        let now = &outline.indexed().ok().filter(|_| then.checksums().is_some())?.record;
        then.check_against(now).err()?;
        let how = match (then.samples(), now.samples()) {
            (held, holds) if held == holds => "it has other bytes, which may be damage".to_owned(),
            (held, holds) => format!("it held {held} samples, and now holds {holds}"),
        };
        let problem = format!("the shard has changed since it was last indexed: {how}");
        let cause =
            Error::new(Kind::Changed, problem, "If that is not meant, restore it and index again");
        Some(Warning::new(cause.in_shard(outline.shard().url())))
    }
}

pub(super) fn shards_of(manifest: &Manifest) -> impl Iterator<Item = Shard> {
    (0..manifest.records().len()).filter_map(|position| manifest.shard(position))
}

/// The same for every way to spell a path.
pub(super) fn identity(address: &str) -> String {
    absolute(address).unwrap_or_else(|| address.to_owned())
}
