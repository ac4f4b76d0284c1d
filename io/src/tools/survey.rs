//! Describing and checking whole datasets.

use std::fs;
use std::sync::Arc;

use wds_core::manifest::Record;
use wds_core::source::Surroundings;
use wds_core::survey::{Checker, Finding, Outline, Survey};
use wds_core::{Options, Result, Shard, ShardList};

use super::surveyor::Surveyor;
use super::{Observer, local_path};
use crate::failure::cannot;

/// Outlines each shard, together with its companions in a view. One that is damaged, or is not what its
/// manifest says, is an error.
pub fn outline(
    shards: &ShardList,
    options: &Options,
    observer: Arc<dyn Observer>,
    mut each: impl FnMut(&[Outline]) -> Result<()>,
) -> Result<()> {
    let (rules, told) = (options.clone(), observer.clone());
    let job = move |surveyor: &Surveyor, (_, shard): (u64, Shard)| {
        let outline = |layer| Ok(surveyor.outline(surveyor.chosen(Survey::new(layer, &rules)?)?));
        shard.layers().map(outline).collect::<Result<Vec<_>>>()
    };
    Surveyor::run((shards, options), observer, job, |outlines| {
        for outline in &outlines {
            outline.warnings().iter().for_each(|warning| told.warn(warning));
            let (found, shard) = (&outline.indexed()?.record, outline.shard());
            if let Some(Err(error)) = shard.record().map(|record| record.check_against(found)) {
                let error = error.in_shard(shard.url());
                super::skip_or_fail(error, options, &*told, &mut Default::default())?;
            }
        }
        each(&outlines)
    })
}

/// Fails if a local shard is missing, or is not of the size that its manifest gives.
pub fn check_size(shard: &Shard) -> Result<()> {
    let Some((record, path)) = shard.record().zip(local_path(shard)) else { return Ok(()) };
    let metadata = fs::metadata(path).map_err(|error| cannot("open the shard", &error));
    metadata
        .and_then(|metadata| record.check_size(metadata.len()))
        .map_err(|error| error.in_shard(shard.url()))
}

/// Checks every shard to its end, and returns the number of whole samples. `most_alike` findings of
/// each kind are spelled out for each shard.
pub fn check(
    shards: &ShardList,
    options: &Options,
    most_alike: u64,
    observer: Arc<dyn Observer>,
    mut each: impl FnMut(Finding),
) -> Result<u64> {
    let mut checker = Checker::new(shards.clone(), options, most_alike)?;
    let surveys = checker.surveys();
    let job = move |surveyor: &Surveyor, (number, shard): (u64, Shard)| {
        let (mut layers, mut faults) = (Vec::new(), Vec::new());
        for layer in shard.layers() {
            let address = layer.record().and_then(Record::offsets);
            let offsets = address.and_then(|address| surveyor.storage.read(address, u64::MAX).ok());
            // Without its selection, the shard can still be checked whole.
            let survey = surveyor.chosen(surveys(layer.clone())?).or_else(|fault| {
                faults.push(fault);
                surveys(layer)
            })?;
            layers.push((surveyor.outline(survey), offsets.unwrap_or_default()));
        }
        if let Some(record) = shard.record() {
            let unfit = |file| surveyor.numbers(file, record.samples()).err();
            faults.extend(record.measures().iter().filter_map(unfit));
        }
        Ok((number, layers, faults))
    };
    Surveyor::run((shards, options), observer, job, |(number, layers, faults)| {
        for (layer, (outline, offsets)) in layers.iter().enumerate() {
            let findings = match layer {
                0 => checker.add(number, outline, offsets),
                _ => checker.judge_companion(outline, offsets),
            };
            findings.into_iter().for_each(&mut each);
        }
        faults.into_iter().map(Finding::error).for_each(&mut each);
        Ok(())
    })?;
    checker.finish().into_iter().for_each(each);
    Ok(checker.samples())
}
