//! The manifest as JSON. It is a wids index with more members, so one reader serves both.
//!
//! A view lists its shards under another name, and lacks the version of wids. Programs that know no views
//! then refuse it, where they would otherwise read the whole shards.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::foreign::{self, TimmSplit};
use super::line::{Line, Listed};
use super::record::lacking;
use super::{Grouping, Manifest, Record, decoded, folder_of, join, malformed};
use crate::compact::sorted;
use crate::json::{Count, Pairs};
use crate::options::KeyCut;
use crate::surroundings::Surroundings;
use crate::{Error, Kind, Options, Result};

const VERSION: u64 = 1;
const VIEW_VERSION: u64 = 2;
const WIDS_VERSION: u64 = 1;

#[derive(Deserialize)]
struct Document {
    wids_version: Option<Count>,
    wds_version: Option<Count>,
    complete: Option<bool>,
    key_cut: Option<String>,
    on_duplicate: Option<String>,
    /// Other programs' indexes may use these three names for anything.
    nsamples: Option<Box<RawValue>>,
    fields: Option<Box<RawValue>>,
    classes: Option<Box<RawValue>>,
    shardlist: Option<Vec<Listed>>,
    view_shards: Option<Vec<Listed>>,
    view_folder: Option<String>,
    view_measures: Option<Vec<String>>,
    datasets: Option<Vec<Document>>,
    source_url: Option<String>,
    base: Option<String>,
    weight: Option<IgnoredAny>,
    splits: Option<Pairs<TimmSplit>>,
}

#[derive(Deserialize)]
struct Version {
    wds_version: Count,
}

impl Manifest {
    /// Reads a manifest of wds, a wids index, timm's `_info.json` or open_clip's `sizes.json`.
    /// Relative addresses start at the folder of `address`.
    pub fn parse(
        address: &str,
        bytes: &[u8],
        options: &Options,
        surroundings: &dyn Surroundings,
    ) -> Result<Self> {
        decoded(bytes)
            .and_then(|json| parse(address, &json, options, surroundings))
            .map_err(|error| error.in_shard(address))
    }

    /// The file's content. An incomplete manifest says that more shards were to follow.
    #[doc(hidden)]
    pub fn to_json(&self, is_complete: bool) -> Vec<u8> {
        write(self, is_complete)
    }

    /// The file's content with every address resolved and then renamed.
    pub(crate) fn renamed_json(
        &self,
        options: &Options,
        mut rename: impl FnMut(&str) -> String,
    ) -> Vec<u8> {
        let mut renamed = self.clone();
        renamed.grouping.get_or_insert(Grouping::of(options));
        for record in &mut renamed.records {
            record.readdress(self.side_folder(), &mut |address| rename(&self.resolved(address)));
        }
        renamed.to_json(self.is_complete)
    }
}

fn parse(
    address: &str,
    json: &str,
    options: &Options,
    surroundings: &dyn Surroundings,
) -> Result<Manifest> {
    let mut document = read(json)?;
    if let Some(splits) = document.splits.take() {
        let records = foreign::timm(splits, options)?;
        return Ok(Manifest { is_subset: true, ..Manifest::foreign(address, records) });
    }
    let is_view = document.wds_version.is_some_and(|version| version.0 == VIEW_VERSION);
    if is_view {
        document.shardlist = document.view_shards.take();
    } else if document.shardlist.is_none() && document.datasets.is_none() {
        return Ok(Manifest::foreign(address, foreign::open_clip(json)?));
    }
    let mut manifest = Manifest::foreign(address, document.take_records());
    if is_view {
        let folder = document.view_folder.ok_or_else(|| malformed("it has no \"view_folder\""))?;
        manifest.make_view(folder, document.view_measures.unwrap_or_default());
    }
    if document.wds_version.is_some() {
        manifest.is_complete = document.complete.unwrap_or(true);
        manifest.grouping = Some(Grouping {
            key_cut: if document.key_cut.as_deref() == Some("last") {
                KeyCut::Last
            } else {
                KeyCut::First
            },
            splits_duplicates: document.on_duplicate.as_deref() == Some("split"),
        });
        let listed = manifest.samples();
        let stated = document.nsamples.and_then(|total| total.get().parse::<u64>().ok());
        manifest.warnings.extend(stated.filter(|stated| *stated != listed).map(|stated| {
            let problem =
                format!("it speaks of {stated} samples, but its shards add up to {listed}");
            Error::new(
                Kind::Incomplete,
                problem,
                "If no shard is missing, correct its \"nsamples\"",
            )
        }));
        if let Some(classes) = document.classes {
            manifest.classes = serde_json::from_str(classes.get()).map_err(malformed)?;
        }
        let names = document
            .fields
            .and_then(|fields| serde_json::from_str::<Pairs<IgnoredAny>>(fields.get()).ok());
        let mut names = sorted(names.into_iter().flat_map(|names| names.0).map(|(name, _)| name));
        names.dedup();
        let mut usual = lacking(0, []);
        for record in manifest.records.iter_mut().filter(|record| record.lacking.is_none()) {
            let own = names.iter().filter(|name| record.fields().all(|(other, _)| other != *name));
            if !own.clone().eq(usual.iter().map(|(name, _)| name)) {
                usual = lacking(0, own.map(|name| (name.clone(), 0)));
            }
            record.lacking = Some(usual.clone());
        }
    }
    let fits = |record: &Record| {
        (is_view || !record.differs_from_file())
            && record.measures().len() == manifest.measures.len()
    };
    if !manifest.records.iter().all(fits) {
        return Err(malformed("its lines do not fit its version or its measures"));
    }
    let parts = document.datasets.unwrap_or_default();
    if parts.iter().any(|part| part.weight.is_some()) {
        manifest.warnings.push(Error::new(
            Kind::IdleOption,
            "the weights in this index have no effect, and each sample comes once",
            "Name an index for each dataset, and set `weights`",
        ));
    }
    for part in parts {
        manifest.records.extend(records_of_part(part, address, surroundings)?);
    }
    Ok(manifest)
}

fn read(json: &str) -> Result<Document> {
    let too_new = |what: &str, version: u64| {
        let problem =
            format!("this is a {what} of version {version}, which this wds does not know");
        Err(Error::new(Kind::Unsupported, problem, "Use a newer wds, or index the shards again"))
    };
    let document = serde_json::from_str::<Document>(json);
    // A later version may have another shape.
    let version = match &document {
        Ok(document) => document.wds_version,
        Err(_) => serde_json::from_str::<Version>(json).ok().map(|only| only.wds_version),
    };
    if let Some(Count(version)) = version.filter(|it| !(VERSION..=VIEW_VERSION).contains(&it.0)) {
        return too_new("manifest", version);
    }
    let document = document.map_err(malformed)?;
    match document.wids_version {
        Some(Count(version)) if version != WIDS_VERSION => too_new("wids index", version),
        _ => Ok(document),
    }
}

impl Document {
    fn take_records(&mut self) -> Vec<Record> {
        let is_own = self.wds_version.is_some();
        let own_or_plain = |Listed(record)| {
            if is_own {
                record
            } else {
                let url = record.url().to_owned();
                Record { checksums: None, lacking: None, ..record.at(&url, None) }
            }
        };
        self.shardlist.take().unwrap_or_default().into_iter().map(own_or_plain).collect()
    }
}

/// An entry of `datasets` holds shards, or names another index that does.
fn records_of_part(
    mut part: Document,
    address: &str,
    surroundings: &dyn Surroundings,
) -> Result<Vec<Record>> {
    let source = part.source_url.take();
    if let Some(source) = &source {
        let path = join(folder_of(address), source);
        let bytes = surroundings.read(&path, u64::MAX)?;
        part =
            decoded(&bytes).and_then(|json| read(&json)).map_err(|error| error.in_shard(&path))?;
    }
    let is_view = |Listed(record): &Listed| record.differs_from_file();
    if part.shardlist.as_ref().is_none_or(|all| all.iter().any(is_view)) || part.datasets.is_some()
    {
        return Err(malformed(
            "each of its datasets must have a shardlist, and no datasets of its own",
        ));
    }
    let base = match &part.base {
        Some(base) if !base.is_empty() => format!("{}/", base.trim_end_matches('/')),
        _ => folder_of(source.as_deref().unwrap_or_default()).to_owned(),
    };
    let moved = |record: Record| {
        let offsets = record.offsets().map(|offsets| join(&base, offsets));
        let url = join(&base, record.url());
        record.at(&url, offsets.as_deref())
    };
    Ok(part.take_records().into_iter().map(moved).collect())
}

/// One line for each shard, so that the file can be searched and compared.
fn write(manifest: &Manifest, is_complete: bool) -> Vec<u8> {
    fn json(value: &impl Serialize) -> String {
        serde_json::to_string(value).unwrap_or_default()
    }
    let fields = manifest.fields();
    let grouping = manifest.grouping.unwrap_or(Grouping::of(&Options::default()));
    let is_view = manifest.is_view();
    let members = [
        ("__kind__", Some(json(&if is_view { "wds-view" } else { "wids-shard-index-v1" }))),
        ("wids_version", (!is_view).then(|| json(&WIDS_VERSION))),
        ("wds_version", Some(json(if is_view { &VIEW_VERSION } else { &VERSION }))),
        ("complete", (!is_complete).then(|| json(&false))),
        ("key_cut", (grouping.key_cut == KeyCut::Last).then(|| json(&"last"))),
        ("on_duplicate", grouping.splits_duplicates.then(|| json(&"split"))),
        ("nsamples", Some(json(&manifest.samples()))),
        ("fields", Some(json(&fields))),
        ("classes", (!manifest.classes.is_empty()).then(|| json(&manifest.classes))),
        ("view_folder", manifest.view_folder.as_deref().map(|folder| json(&folder))),
        ("view_measures", (!manifest.measures.is_empty()).then(|| json(&manifest.measures))),
    ];
    let mut text = String::from("{\n");
    for (name, value) in members {
        text.extend(value.map(|value| format!("  \"{name}\": {value},\n")));
    }
    text += if is_view { "  \"view_shards\": [" } else { "  \"shardlist\": [" };
    for (position, record) in manifest.records.iter().enumerate() {
        text += if position == 0 { "\n    " } else { ",\n    " };
        text += &json(&Line::of(record, Some(fields.len())));
    }
    (text + "\n  ]\n}\n").into_bytes()
}
