//! Builds the manifest of existing shards, and reads only those that no earlier manifest vouches for.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use wds_core::manifest::Record;
use wds_core::source::{Location, Surroundings};
use wds_core::survey::{Outline, SPACING, Survey};
use wds_core::{
    Class, Counters, Error, Kind, Manifest, Options, Result, Shard, ShardList, Warning,
};

use super::known::{Known, Reuse, identity, shards_of};
use super::surveyor::Surveyor;
use super::{Observer, local_metadata};
use crate::failure::{cannot, in_the_way};
use crate::manifest_file::{ManifestFile, OffsetsFolder};
use crate::staged::Staged;
use crate::storage::is_remote;
use crate::{Storage, unix};

/// How much work a kill can cost.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

/// What [`index`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Indexing {
    /// The shards in the manifest.
    pub shards: u64,
    /// The samples in them.
    pub samples: u64,
    /// How many of the shards were known already, and so were not read.
    pub unchanged: u64,
    /// What was skipped in the others.
    pub counters: Counters,
}

/// Writes a manifest and offsets files. Manifests among the sources are merged into it. With
/// `rescan`, every shard is read.
pub fn index(
    shards: &ShardList,
    path: &str,
    options: &Options,
    rescan: bool,
    observer: Arc<dyn Observer>,
) -> Result<Indexing> {
    let storage = Arc::new(Storage::new(options));
    let mut file = ManifestFile::new(path, options, storage.clone())?;
    let (path, checkpoint) = (file.path().to_owned(), format!("{}.partial", file.path()));
    let (earlier, interrupted) =
        (own_manifest(&path, options, &storage), own_manifest(&checkpoint, options, &storage));
    check_output(shards, &path, earlier.is_some() || options.overwrite, &storage)?;
    let classes = [shards.classes()?, earlier.as_ref().map_or(&[], Manifest::classes)];
    file.manifest.set_classes(
        classes.into_iter().find(|classes| !classes.is_empty()).unwrap_or_default().to_vec(),
    );
    let mut known = Known::default();
    let reuse = |reuse| if rescan { Reuse::Nothing } else { reuse };
    // Nothing tells whether a command or a URL still gives the same shard, so indexing again reads it again.
    earlier.iter().for_each(|manifest| known.add(manifest, options, reuse(Reuse::Files)));
    for manifest in shards.manifests().chain(interrupted.iter().filter(|_| !rescan)) {
        let is_output = identity(manifest.address()) == identity(&path);
        known.add(manifest, options, reuse(if is_output { Reuse::Files } else { Reuse::All }));
    }
    let known = Arc::new(known);

    let began = (!is_remote(&path)).then(|| file_system_time(&path)).transpose()?;
    let save = |manifest: &Manifest, path: &str, is_complete| {
        let Some(began) = began else {
            return storage.write(path, &manifest.to_json(is_complete), true);
        };
        let staged = Staged::with_content(path, &manifest.to_json(is_complete))?;
        // A shard that changes while this runs then counts as newer than its record.
        let _ = staged.file.set_modified(began);
        staged.commit(true)
    };
    let (mut rules, folder) = (options.clone(), file.offsets.clone());
    rules.fields.clear();
    let job = {
        let known = known.clone();
        move |surveyor: &Surveyor, (_, shard)| index_shard(surveyor, shard, &known, &folder, &rules)
    };
    let (mut done, mut saved) = (Indexing::default(), Instant::now());
    let idle = options.idle(&["fields"], "on a manifest, which counts every sample");
    shards.warnings().chain(idle).for_each(|warning| observer.warn(&warning));
    let (mut listed, mut named_again) = (HashSet::new(), Vec::new());
    let outcome = Surveyor::run((shards, options), observer.clone(), job, |(record, outline)| {
        // A glob of manifests matches the merged one too, from the second run on.
        if let Some(url) = record.as_ref().map(Record::url)
            && !listed.insert(identity(url))
        {
            named_again.push(url.to_owned());
            return Ok(());
        }
        done.unchanged += u64::from(outline.is_none());
        if let Some(outline) = outline {
            outline.warnings().iter().for_each(|warning| observer.warn(warning));
            done.counters.add(outline.counters());
            known.change_of(&outline).inspect(|change| observer.warn(change));
        }
        record.map_or(Ok(()), |record| file.add(record))?;
        if saved.elapsed() >= CHECKPOINT_INTERVAL {
            save(&file.manifest, &checkpoint, false)?;
            saved = Instant::now();
        }
        Ok(())
    });
    (done.shards, done.samples) = (file.manifest.records().len() as u64, file.manifest.samples());
    if outcome.is_err() && done.shards > done.unchanged {
        let _ = save(&file.manifest, &checkpoint, false);
    }
    outcome?;
    if let Some(first) = named_again.first() {
        let problem = format!(
            "shards that the sources name more than once are listed once: {}, such as this",
            named_again.len()
        );
        let cause =
            Error::new(Kind::KeyRepeats, problem, "To repeat a dataset, read it with `weights`");
        observer.warn(&Warning::new(cause.in_shard(first)));
    }
    if done.shards == 0 {
        return Err(none_read());
    }
    check_seekable(&file.manifest, options)?;
    save(&file.manifest, &path, true)?;
    earlier.and_then(|it| no_longer_listed(&it, &listed)).inspect(|it| observer.warn(it));
    storage.discard(&checkpoint);
    file.tidy();
    Ok(done)
}

/// Indexes one shard for the manifest at `path`, on a machine of its own. It writes the shard's offsets
/// file, and returns its part of the manifest for [`join_indexed`].
pub fn index_part(
    shard: Shard,
    path: &str,
    options: &Options,
    observer: Arc<dyn Observer>,
) -> Result<Vec<u8>> {
    let surveyor = Surveyor::new(options, observer)?;
    let mut file = ManifestFile::new(path, options, surveyor.storage.clone())?;
    let mut rules = options.clone();
    rules.fields.clear();
    let (record, outline) =
        index_shard(&surveyor, shard, &Known::default(), &file.offsets, &rules)?;
    outline.iter().flat_map(Outline::warnings).for_each(|warning| surveyor.observer.warn(warning));
    record.map_or(Ok(()), |record| file.add(record))?;
    Ok(file.manifest.to_json(true))
}

/// Writes the manifest from its parts, in their order. Without any, it only checks that it could.
pub fn join_indexed(
    shards: &ShardList,
    parts: &[Vec<u8>],
    path: &str,
    options: &Options,
) -> Result<()> {
    let storage = Arc::new(Storage::new(options));
    let mut file = ManifestFile::new(path, options, storage.clone())?;
    let may_replace = options.overwrite || own_manifest(file.path(), options, &storage).is_some();
    check_output(shards, file.path(), may_replace, &storage)?;
    if parts.is_empty() {
        return Ok(());
    }
    file.manifest.set_classes(shards.classes()?.to_vec());
    let mut listed = HashSet::new();
    for part in parts {
        let part = Manifest::parse(path, part, options, &())?;
        let new = part.records().iter().filter(|record| listed.insert(record.url().to_owned()));
        new.for_each(|record| file.manifest.push(record.clone()));
    }
    if listed.is_empty() {
        return Err(none_read());
    }
    check_seekable(&file.manifest, options)?;
    storage.write(file.path(), &file.manifest.to_json(true), true)
}

/// Single shards that cannot seek get a warning. If none can, the wish has come to nothing.
fn check_seekable(manifest: &Manifest, options: &Options) -> Result<()> {
    let mut compressed =
        manifest.records().iter().filter(|it| it.compression().is_some()).peekable();
    if !options.seekable || compressed.peek().is_none() || compressed.any(Record::is_seekable) {
        return Ok(());
    }
    let problem = "none of the compressed shards can be made seekable";
    Err(Error::new(
        Kind::Unsupported,
        problem,
        "Write them again as files, with `wds repack --seekable`",
    ))
}

/// A glob or a folder does not miss a shard that has vanished, and after this run no manifest does either.
fn no_longer_listed(earlier: &Manifest, listed: &HashSet<String>) -> Option<Warning> {
    let mut gone = shards_of(earlier).filter(|shard| !listed.contains(&identity(shard.url())));
    let first = gone.next()?;
    let problem = format!(
        "shards that the manifest listed before are no longer in it: {}, such as this",
        1 + gone.count()
    );
    let remedy = "If that is not meant, restore them and index again";
    Some(Warning::new(Error::new(Kind::Changed, problem, remedy).in_shard(first.url())))
}

fn none_read() -> Error {
    Error::new(Kind::NotFound, "no shard could be read", "Look at the warnings")
}

/// The record, unless the shard is skipped for want of its bytes, and the outline if it was read.
fn index_shard(
    surveyor: &Surveyor,
    shard: Shard,
    known: &Known,
    folder: &OffsetsFolder,
    options: &Options,
) -> Result<(Option<Record>, Option<Outline>)> {
    if let Some(indexed) = known.unchanged(&shard, options.seekable, &surveyor.storage) {
        surveyor.observer.advance(indexed.record.size().unwrap_or(0));
        return Ok((Some(folder.store(&indexed)?), None));
    }
    let wants_points = options.seekable || known.has_seek_points(&shard);
    let survey = Survey::new(shard, options)?;
    let outline =
        surveyor.outline(if wants_points { survey.finding_seek_points(SPACING) } else { survey });
    let is_read =
        outline.warnings().iter().all(|warning| warning.cause().kind().class() != Class::Io);
    let indexed = outline.indexed()?;
    // Loaders never open a shard without samples, so they would not notice that it was restored.
    let is_listed = is_read && !(indexed.record.is_damaged() && indexed.record.samples() == 0);
    let record = is_listed.then(|| folder.store(indexed)).transpose()?;
    Ok((record, Some(outline)))
}

/// On a network, that is not this machine's time.
fn file_system_time(path: &str) -> Result<SystemTime> {
    let modified = Staged::create(path)?.file.metadata().and_then(|metadata| metadata.modified());
    modified.map_err(|error| cannot("create the file", &error).in_shard(path))
}

fn own_manifest(path: &str, options: &Options, storage: &Storage) -> Option<Manifest> {
    // A shard that was named by mistake is not worth reading whole.
    storage.read(path, 512).ok().filter(|start| !start.contains(&0))?;
    let bytes = storage.read(path, u64::MAX).ok()?;
    Manifest::parse(path, &bytes, options, storage).ok().filter(|it| it.is_own() && !it.is_view())
}

fn check_output(
    shards: &ShardList,
    path: &str,
    may_replace: bool,
    storage: &Storage,
) -> Result<()> {
    shards.refuse_views(
        "indexed",
        "Index the manifest that it was made from, or write its samples to new shards with `wds repack`",
    )?;
    if shards.iter().any(|shard| shard.location() == Location::StandardInput) {
        return Err(Error::usage(
            "a manifest cannot name standard input",
            "Save the shard to a file",
        ));
    }
    let output = fs::metadata(path).ok();
    let is_output = |shard: Shard| {
        let both = output.as_ref().and_then(|output| local_metadata(&shard).zip(Some(output)));
        shard.url() == path
            || both.is_some_and(|(found, output)| unix::identity(&found) == unix::identity(output))
    };
    if output.as_ref().is_some_and(|output| !output.is_file()) || shards.iter().any(is_output) {
        return Err(Error::usage(
            "this is a shard, or no regular file",
            "Name a file such as train.json",
        )
        .in_shard(path));
    }
    match output {
        _ if may_replace => Ok(()),
        Some(_) => Err(in_the_way(path)),
        None => storage.check_free(path),
    }
}
