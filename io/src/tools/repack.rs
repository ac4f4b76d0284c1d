//! Writes the samples of some shards to new ones.

use std::path::PathBuf;

use wds_core::gather::numbered_key;
use wds_core::source::Location;
use wds_core::write::{NamePattern, NewField, Regrouper, shuffle_rank};
use wds_core::{Counters, Error, Kind, Options, Result, Sample, ShardList, Warning};

use super::shrinking::Shrinking;
use super::sort::Sorter;
use super::{Observer, Unit, local_path, pass_on_warnings, skip_or_fail};
use crate::staged::folder_of;
use crate::{Writer, Written};

/// What [`repack`] does beyond its options.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Repacking {
    /// Join the members that share a key, wherever they lie. The samples are then sorted by key.
    pub regroup: bool,
    /// Replace the keys by the samples' numbers.
    pub renumber: bool,
    /// Where a sort keeps what does not fit in memory. By default, beside the new shards.
    pub temp_dir: Option<PathBuf>,
    /// The images to encode anew.
    pub images: Shrinking,
}

struct Output<'a> {
    writer: &'a mut Writer,
    options: &'a Options,
    observer: &'a dyn Observer,
    next_number: Option<u64>,
    counters: Counters,
}

/// Reads under the options' rules, and writes as a [`Writer`] does. With
/// `shuffle`, any order of all the samples is as likely as any other.
pub fn repack(
    shards: &ShardList,
    pattern: &str,
    options: &Options,
    how: &Repacking,
    observer: &dyn Observer,
) -> Result<(Written, Counters)> {
    let writer = &mut Writer::for_command(pattern, options)?;
    let manifests = shards.manifests().map(|manifest| manifest.address().to_owned());
    writer.protect(
        shards
            .iter()
            .flat_map(|shard| shard.layers().collect::<Vec<_>>())
            .map(|shard| local_path(&shard).unwrap_or_else(|| shard.url().to_owned()))
            .chain(manifests),
    )?;
    writer.set_classes(shards.classes()?.to_vec())?;
    if shards.manifests().any(|manifest| !manifest.measures().is_empty()) {
        let problem = "the new shards do not get the view's measures";
        let cause =
            Error::new(Kind::IdleOption, problem, "If they are needed, use `wds measure` again");
        observer.warn(&Warning::new(cause));
    }
    let next_number = how.renumber.then_some(0);
    let mut output =
        Output { writer, options, observer, next_number, counters: Counters::default() };
    let read = if how.regroup || options.shuffle {
        let folder = match (
            &how.temp_dir,
            Location::of(&NamePattern::parse(pattern)?.name(options.first_shard)),
        ) {
            (Some(folder), _) => folder.clone(),
            (None, Location::Path(path)) => folder_of(&path).to_owned(),
            (None, _) => std::env::temp_dir(),
        };
        write_sorted(shards, how, folder, &mut output)?
    } else {
        let warn = |warning: &Warning| observer.warn(warning);
        let mut reading = options.clone();
        reading.memory_budget -= decoding_memory(how, options);
        let source = (shards, &reading, decoding_memory(how, options));
        how.images.for_each_sample(source, observer, warn, |sample| output.write_sample(sample))?
    };
    output.counters.add(&read);
    let written = output.writer.finish();
    pass_on_warnings(output.writer, observer);
    Ok((written?, output.counters))
}

fn decoding_memory(how: &Repacking, options: &Options) -> u64 {
    if how.images.fields.is_empty() { 0 } else { options.memory_budget / 3 }
}

fn write_sorted(
    shards: &ShardList,
    how: &Repacking,
    folder: PathBuf,
    output: &mut Output,
) -> Result<Counters> {
    let (options, observer) = (output.options, output.observer);
    let (regroup, decoding) = (how.regroup, decoding_memory(how, options));
    let mut reading = options.clone();
    // Reading ahead gains nothing from more, and the sort gains from the rest.
    reading.memory_budget = (options.memory_budget / 4).clamp(2_000_000, 32_000_000);
    if regroup {
        // A part lacks the fields of the other parts, so fields are chosen after joining.
        reading.fields.clear();
    }
    let mut sorter = Sorter::new(
        options.memory_budget.saturating_sub(reading.memory_budget + decoding).max(1_000_000),
        folder,
    );
    let warn = |warning: &Warning| {
        if !(regroup && warning.cause().kind() == Kind::KeyReturns) {
            observer.warn(warning);
        }
    };
    let mut count = 0u64;
    let mut counters =
        how.images.for_each_sample((shards, &reading, decoding), observer, warn, |sample| {
            let rank = match (options.shuffle, regroup) {
                (true, true) => shuffle_rank(options.seed, sample.key()),
                (true, false) => shuffle_rank(options.seed, &count.to_le_bytes()),
                (false, _) => 0,
            };
            count += 1;
            sorter.push(
                (rank, sample.key()),
                sample.fields().map(|field| (field.name(), field.data())),
            )
        })?;

    observer.begin("writing", Some(count), Unit::Items);
    let mut regrouper = regroup.then(|| Regrouper::new(&options.in_stored_order())).transpose()?;
    sorter.drain(|_, key, fields| {
        observer.advance(1);
        let Some(regrouper) = &mut regrouper else { return output.write(key, fields) };
        regrouper.push(key, fields);
        output.write_joined(regrouper)
    })?;
    if let Some(mut regrouper) = regrouper.filter(|_| count > 0) {
        regrouper.finish();
        output.write_joined(&mut regrouper)?;
        counters.add(regrouper.counters());
    }
    Ok(counters)
}

impl Output<'_> {
    fn write_joined(&mut self, regrouper: &mut Regrouper) -> Result<()> {
        while let Some(sample) = regrouper.next_sample()? {
            self.write_sample(&sample)?;
        }
        std::iter::from_fn(|| regrouper.next_warning())
            .for_each(|warning| self.observer.warn(&warning));
        Ok(())
    }

    fn write_sample(&mut self, sample: &Sample) -> Result<()> {
        let fields: Vec<_> = sample.fields().map(|field| (field.name(), field.data())).collect();
        self.write(sample.key(), &fields)
    }

    fn write(&mut self, key: &[u8], fields: &[NewField]) -> Result<()> {
        let number = self.next_number.map(numbered_key);
        let outcome = self.writer.write(number.as_deref().unwrap_or(key), fields);
        pass_on_warnings(self.writer, self.observer);
        self.next_number = self.next_number.map(|number| number + u64::from(outcome.is_ok()));
        outcome.or_else(|error| match error.kind() {
            // Leaving out a whole sample for its key would be a poor way to skip.
            Kind::KeyRepeats => Err(error.with_remedy(
                "Give the samples new keys with --renumber, or join the parts of one sample with --regroup",
            )),
            Kind::BadName => {
                self.counters.skipped_samples += 1;
                skip_or_fail(error, self.options, self.observer, &mut self.counters)
            }
            _ => Err(error),
        })
    }
}
