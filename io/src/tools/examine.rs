//! Finds the samples on which decoding would fail.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use wds_core::options::{OnError, OnMissing};
use wds_core::survey::{Finding, Severity};
use wds_core::{Error, Kind, Options, Result, Sample, ShardList, lock};
use wds_media::{Edit, Examined, Examiner};

use super::{Observer, for_each_mapped};

/// By the address of each shard, the numbers of some samples in it.
#[derive(Clone, Debug, Default)]
pub struct Undecodable(BTreeMap<String, BTreeSet<u64>>);

impl Undecodable {
    /// Whether the sample with this number in its shard is among them.
    pub fn contains(&self, shard: &str, index: u64) -> bool {
        self.0.get(shard).is_some_and(|indexes| indexes.contains(&index))
    }

    /// How many samples these are.
    pub fn count(&self) -> u64 {
        self.0.values().map(|indexes| indexes.len() as u64).sum()
    }
}

/// Fails if the option `decode` cannot be understood.
pub fn check_columns(shards: &ShardList, options: &Options) -> Result<()> {
    examiner(shards, options).map(drop)
}

fn examiner(shards: &ShardList, options: &Options) -> Result<Examiner> {
    Examiner::new(options, shards.classes().unwrap_or_default(), options.memory_budget / 2)
}

/// Decodes every sample as the option `decode` says, and to its end whatever the crop. Only the first
/// `most_alike` failures of a shard are spelled out, and one more finding counts the rest.
pub fn check_decoding(
    shards: &ShardList,
    options: &Options,
    (most_alike, observer): (u64, &dyn Observer),
    mut each: impl FnMut(Finding),
) -> Result<Undecodable> {
    let examiner = examiner(shards, options)?;
    let mut reading = options.clone();
    (reading.decode, reading.max_decoded_size) =
        (String::new(), Options::default().max_decoded_size);
    // Damage to the shards themselves is what the plain check finds.
    (reading.on_error, reading.max_skip_run) = (OnError::Skip, u64::MAX);
    reading.memory_budget /= 2;

    // The threads leave their verdicts here, and they are taken in the samples' order. A shard can be
    // listed twice, so a sample is known by where it lies in memory.
    let verdicts = Arc::new(Mutex::new(HashMap::new()));
    let place_of = |sample: &Sample| sample.key().as_ptr().addr();
    let shared = verdicts.clone();
    let examine = move |sample: &Sample, _: &mut Edit| {
        let verdict = examiner.examine(sample);
        lock(&shared).insert(place_of(sample), verdict);
        Ok(())
    };
    let (mut failed, mut forms) = (Undecodable::default(), Forms::default());
    for_each_mapped(
        (shards, Some(Box::new(examine))),
        &reading,
        observer,
        |_| (),
        |sample| {
            let verdict = lock(&verdicts).remove(&place_of(sample));
            match verdict.ok_or_else(|| {
                Error::new(Kind::Internal, "a sample was not examined", "Please report this")
            })? {
                Ok(Examined { forms: own, warnings }) => {
                    warnings
                        .iter()
                        .for_each(|it| each(finding(Severity::Warning, it.cause().clone(), 1)));
                    own.into_iter()
                        .filter_map(|form| forms.clash(form, sample))
                        .map(Finding::error)
                        .for_each(&mut each);
                }
                Err(error)
                    if error.kind() == Kind::MissingField
                        && options.on_missing == OnMissing::Skip => {}
                Err(error) => {
                    let indexes = failed.0.entry(sample.url().into()).or_default();
                    if indexes.insert(sample.index_in_shard()) && indexes.len() as u64 <= most_alike
                    {
                        each(Finding::error(error));
                    }
                }
            }
            Ok(())
        },
    )?;
    for (shard, indexes) in failed.0.iter().filter(|(_, indexes)| indexes.len() as u64 > most_alike)
    {
        let count = indexes.len() as u64 - most_alike;
        let problem = format!("{count} more samples cannot be decoded");
        let cause = Error::new(Kind::BadField, problem, "Raise --max-findings to see them");
        each(finding(Severity::Error, cause.in_shard(shard), count));
    }
    Ok(failed)
}

fn finding(severity: Severity, cause: Error, count: u64) -> Finding {
    let mut finding = Finding::error(cause);
    (finding.severity, finding.count) = (severity, count);
    finding
}

/// For each column, the forms that its values have had.
#[derive(Default)]
struct Forms(HashMap<String, Vec<String>>);

impl Forms {
    /// The error of a batch in which this form meets the column's first. Each form has it once.
    fn clash(&mut self, (column, form): (String, String), sample: &Sample) -> Option<Error> {
        const MOST_FORMS: usize = 20;
        let known = self.0.entry(column.clone()).or_default();
        if known.contains(&form) || known.len() >= MOST_FORMS {
            return None;
        }
        known.push(form);
        let [first, .., own] = &known[..] else { return None };
        let problem =
            format!("the column \"{column}\" has {own} here, and {first} in earlier samples");
        let remedy = "Give the column a dtype, or store arrays whose shapes fit together";
        Some(
            Error::new(Kind::FieldsDiffer, problem, remedy)
                .in_shard(sample.url())
                .in_member(sample.key()),
        )
    }
}
