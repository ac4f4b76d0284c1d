//! The counts and splits in the `.nv-meta` folder of a Megatron Energon dataset.

use std::collections::{HashMap, HashSet};

use foldhash::fast::FixedState;
use serde::Deserialize;
use yaml_rust2::{Yaml, YamlLoader};

use super::foreign::choose_subset;
use super::{Manifest, Record, decoded, folder_of, malformed};
use crate::braces::expand_braces;
use crate::json::{Count, Pairs};
use crate::surroundings::Surroundings;
use crate::{Error, Kind, Options, Result};

#[derive(Deserialize)]
struct Info {
    shard_counts: Pairs<Count>,
}

/// `folder` ends in `.nv-meta`.
pub(crate) fn open(
    folder: &str,
    options: &Options,
    surroundings: &dyn Surroundings,
) -> Result<Manifest> {
    let text = |name: &str| -> Result<Option<String>> {
        match surroundings.read(&format!("{folder}/{name}"), u64::MAX) {
            Err(error) if error.kind() == Kind::NotFound => Ok(None),
            bytes => Ok(Some(decoded(&bytes?)?.into_owned())),
        }
    };
    let records = match (text(".info.json")?, text(".info.yaml")?) {
        (Some(json), _) => {
            let info: Info = serde_json::from_str(&json).map_err(malformed)?;
            info.shard_counts.0.iter().map(|(name, count)| Record::counted(name, count.0)).collect()
        }
        (None, Some(yaml)) => yaml_counts(&parse(&yaml)?["shard_counts"])
            .ok_or_else(|| malformed("shard_counts in .info.yaml must give each shard a count"))?,
        (None, None) => return Err(malformed("it has neither .info.json nor .info.yaml")),
    };
    let mut manifest =
        Manifest { base: folder_of(folder).to_owned(), ..Manifest::foreign(folder, records) };
    // Energon prefers the first, and JSON is YAML too.
    for name in ["split.yaml", "split.json"] {
        if let Some(split) = text(name)? {
            apply_split(&mut manifest, (name, &parse(&split)?), options)?;
            break;
        }
    }
    Ok(manifest)
}

fn parse(yaml: &str) -> Result<Yaml> {
    Ok(YamlLoader::load_from_str(yaml).map_err(malformed)?.pop().unwrap_or(Yaml::Null))
}

fn yaml_counts(counts: &Yaml) -> Option<Vec<Record>> {
    let record = |(name, count): (&Yaml, &Yaml)| {
        Some(Record::counted(name.as_str()?, count.as_i64()?.try_into().ok()?))
    };
    counts.as_hash()?.iter().map(record).collect()
}

fn apply_split(
    manifest: &mut Manifest,
    (file, split): (&str, &Yaml),
    options: &Options,
) -> Result<()> {
    let expanded = |list: &Yaml| -> Result<Vec<String>> {
        let patterns = list.as_vec().into_iter().flatten().filter_map(Yaml::as_str);
        Ok(patterns
            .map(|pattern| expand_braces(pattern, options))
            .collect::<Result<Vec<_>>>()?
            .concat())
    };
    let parts = split["split_parts"].as_hash().into_iter().flatten();
    let parts =
        parts.filter(|(_, shards)| shards.as_vec().is_some_and(|shards| !shards.is_empty()));
    let parts = parts.map(|(name, shards)| (name.as_str().unwrap_or_default().to_owned(), shards));
    let mut names = expanded(choose_subset(parts.collect(), options)?)?;

    let excluded: HashSet<_, FixedState> = expanded(&split["exclude"])?.into_iter().collect();
    names.retain(|name| !excluded.contains(name));
    let by_name: HashMap<_, _, FixedState> =
        manifest.records.iter().map(|r| (r.url(), r)).collect();
    let excluded_samples =
        excluded.iter().filter(|name| !by_name.contains_key(name.as_str())).count();
    let record = |name: &String| {
        let missing = || malformed(format_args!("{file} names {name}, which has no count"));
        by_name.get(name.as_str()).copied().cloned().ok_or_else(missing)
    };
    manifest.records = names.iter().map(record).collect::<Result<_>>()?;
    manifest.is_subset = true;
    if excluded_samples > 0 {
        manifest.warnings.push(Error::new(
            Kind::Incomplete,
            format!(
                "{file} excludes {excluded_samples} single samples, and wds still delivers them"
            ),
            "Leave them out by their keys",
        ));
    }
    Ok(())
}
