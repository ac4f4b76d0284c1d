//! Finds the samples whose fields differ from those of the rest.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::findings::{Findings, Severity, not_listed};
use crate::compact::sorted;
use crate::group::tally::Tally;
use crate::{Error, Kind, ShardList};

/// Dots in keys can give every sample fields of its own. Past this many sets, the rest are only counted.
const MOST_SHAPES: usize = 10_000;

/// So many shards get a count of their own for the samples that are not listed.
const MOST_SUMMED_SHARDS: usize = 100;
const REMEDY: &str = "If that is not meant, keep only whole samples with `wds repack --fields LIST --on-missing skip`";

/// Sorted.
type Names = Vec<Vec<u8>>;

struct Shape {
    names: Names,
    samples: u64,
    /// Shard, offset and key of the first few.
    places: Vec<(u64, u64, Vec<u8>)>,
    /// The shards that have any, each with how many.
    counts: Vec<(u64, u64)>,
}

pub(super) struct Shapes {
    shapes: Vec<Shape>,
    numbers: HashMap<Names, u32, FixedState>,
    unnumbered_samples: u64,
    most_places: usize,
}

impl Shapes {
    pub const UNNUMBERED: u32 = u32::MAX;

    pub fn new(most_places: u64) -> Self {
        let most_places = most_places.try_into().unwrap_or(usize::MAX);
        Self { shapes: Vec::new(), numbers: HashMap::default(), unnumbered_samples: 0, most_places }
    }

    /// Returns the dataset's number for each of the shard's shapes.
    pub fn add(&mut self, tally: &Tally, shard: u64) -> Vec<u32> {
        let names =
            tally.shapes.iter().map(|shape| sorted(shape.iter().map(|(name, _)| name.clone())));
        let numbers: Vec<_> = names.map(|names| self.number(names)).collect();
        for (key, sample) in tally.keyed.iter() {
            let Some(shape) = self.shapes.get_mut(numbers[sample.shape] as usize) else {
                self.unnumbered_samples += 1;
                continue;
            };
            shape.samples += 1;
            match shape.counts.last_mut() {
                Some((last, count)) if *last == shard => *count += 1,
                _ => shape.counts.push((shard, 1)),
            }
            if shape.places.len() < self.most_places {
                shape.places.push((shard, sample.offset, key.to_vec()));
            }
        }
        numbers
    }

    fn number(&mut self, names: Names) -> u32 {
        if self.shapes.len() == MOST_SHAPES {
            return self.numbers.get(&names).copied().unwrap_or(Self::UNNUMBERED);
        }
        *self.numbers.entry(names).or_insert_with_key(|names| {
            self.shapes.push(Shape {
                names: names.clone(),
                samples: 0,
                places: Vec::new(),
                counts: Vec::new(),
            });
            self.shapes.len() as u32 - 1
        })
    }

    /// Whether the two could be parts of one sample.
    pub fn share_no_field(&self, one: u32, other: u32) -> bool {
        let both = self.shapes.get(one as usize).zip(self.shapes.get(other as usize));
        both.is_some_and(|(one, other)| {
            one.names.iter().all(|name| other.names.binary_search(name).is_err())
        })
    }

    pub fn finish(&self, shards: &ShardList, findings: &mut Findings) {
        let Some(usual) =
            self.shapes.iter().rev().max_by_key(|shape| (shape.samples, shape.names.len()))
        else {
            return;
        };
        let in_shard = |shard, error: Error| {
            shards.get(shard).into_iter().fold(error, |error, it| error.in_shard(it.url()))
        };
        let mut unlisted = HashMap::<u64, u64, FixedState>::default();
        let mut room = self.most_places;
        for shape in self.shapes.iter().filter(|shape| shape.names != usual.names) {
            shape
                .counts
                .iter()
                .for_each(|(shard, count)| *unlisted.entry(*shard).or_default() += count);
            for (shard, offset, key) in &shape.places[..shape.places.len().min(room)] {
                room -= 1;
                findings.add(Severity::Warning, Kind::FieldsDiffer, || {
                    unlisted.entry(*shard).and_modify(|count| *count -= 1);
                    let problem = format!(
                        "sample \"{}\" has the fields {}, where {} samples have {}",
                        String::from_utf8_lossy(key),
                        listed(&shape.names),
                        usual.samples,
                        listed(&usual.names),
                    );
                    in_shard(*shard, Error::new(Kind::FieldsDiffer, problem, REMEDY).at(*offset))
                });
            }
        }
        let mut elsewhere = self.unnumbered_samples;
        for (place, (shard, count)) in
            sorted(unlisted.into_iter().filter(|(_, count)| *count > 0)).into_iter().enumerate()
        {
            match place < MOST_SUMMED_SHARDS {
                true => findings.add_sum(
                    Severity::Warning,
                    count,
                    in_shard(shard, not_listed(Kind::FieldsDiffer, count, REMEDY)),
                ),
                false => elsewhere += count,
            }
        }
        findings.add_unlisted(Severity::Warning, Kind::FieldsDiffer, elsewhere);
    }
}

fn listed(names: &Names) -> String {
    const MOST_LISTED: usize = 12;
    let shown: Vec<_> =
        names.iter().take(MOST_LISTED).map(|name| String::from_utf8_lossy(name)).collect();
    shown.join(", ") + if names.len() > MOST_LISTED { ", ..." } else { "" }
}
