//! Finds keys that come twice: as parts of one sample, or as samples of their own.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::{fast, quality};

use super::findings::{Findings, Severity};
use super::shapes::Shapes;
use crate::group::tally::Tally;
use crate::redact::redact;
use crate::{Error, Kind, ShardList};

/// What a key costs while the table doubles.
const BYTES_PER_KEY: u64 = 48;

/// Every key of a shard is compared with the others in it. Across shards, all are until the budget
/// is full, and from then on a share that is chosen by hash.
pub(super) struct Keys {
    /// From a key's hash to its shard and shape.
    earlier: HashMap<u64, (u32, u32), fast::FixedState>,
    room: u64,
    /// Keys are kept if their hash ends in this many zeros.
    thinning: u32,
}

impl Keys {
    pub fn new(memory_budget: u64) -> Self {
        Self { earlier: HashMap::default(), room: memory_budget / BYTES_PER_KEY, thinning: 0 }
    }

    pub fn add(
        &mut self,
        tally: &Tally,
        (shapes, shape_numbers): (&Shapes, &[u32]),
        (shards, shard): (&ShardList, u64),
        findings: &mut Findings,
    ) {
        // Rising keys cannot repeat, which spares a large shard the table.
        let may_repeat =
            !tally.keyed.iter().map(|(key, _)| key).is_sorted_by(|one, next| one < next);
        let capacity = if may_repeat { tally.keyed.count } else { 0 };
        let mut in_shard = HashMap::with_capacity_and_hasher(capacity, fast::FixedState::default());
        for (key, sample) in tally.keyed.iter() {
            let shape = shape_numbers[sample.shape];
            let mut report = |earlier_shape,
                              earlier_place: &dyn Fn() -> String,
                              later: Option<String>| {
                let (severity, kind, what, remedy) = if shapes.share_no_field(shape, earlier_shape)
                {
                    let remedy = "Bring the parts together with `wds repack --regroup`";
                    (Severity::Error, Kind::KeyReturns, "is split: other fields of it lie", remedy)
                } else {
                    let remedy =
                        "If keys should be unique, give new ones with `wds repack --renumber`";
                    (Severity::Warning, Kind::KeyRepeats, "repeats the key of one", remedy)
                };
                findings.add(severity, kind, || {
                    let key = String::from_utf8_lossy(key);
                    let problem = format!("sample \"{key}\" {what} {}", earlier_place());
                    let error = Error::new(kind, problem, remedy);
                    match later {
                        Some(address) => error.in_shard(&address),
                        None => error.at(sample.offset),
                    }
                });
            };
            if let Some(earlier) = may_repeat.then(|| in_shard.insert(key, sample)).flatten() {
                report(
                    shape_numbers[earlier.shape],
                    &|| format!("at offset {}", earlier.offset),
                    None,
                );
            } else if shards.len() > 1
                && let Some((other, earlier_shape)) = self.remember(key, shard, shape)
            {
                // In whatever order the shards are judged, the finding lies in the later one.
                let address = |shard| shards.get(shard).map(|it| redact(it.url()));
                let (first, later) = (shard.min(other.into()), shard.max(other.into()));
                let place = || match address(first) {
                    Some(name) if address(first) != address(later) => format!("in {name}"),
                    _ => "in this shard, which the sources name twice".into(),
                };
                report(earlier_shape, &place, (later != shard).then(|| address(later)).flatten());
            }
        }
    }

    fn remember(&mut self, key: &[u8], shard: u64, shape: u32) -> Option<(u32, u32)> {
        if self.earlier.len() as u64 > self.room {
            self.thinning += 1;
            self.earlier.retain(|hash, _| hash.trailing_zeros() >= self.thinning);
        }
        let hash = quality::FixedState::default().hash_one(key);
        if hash.trailing_zeros() < self.thinning {
            return None;
        }
        self.earlier.insert(hash, (shard as u32, shape))
    }

    pub fn finish(&self, findings: &mut Findings) {
        if self.thinning > 0 {
            findings.add(Severity::Warning, Kind::Limit, || {
                let share = 1u64 << self.thinning;
                let problem = format!("past the limit of the memory budget, only one key in {share} was compared across shards");
                Error::new(Kind::Limit, problem, "Raise `memory_budget` to compare them all")
            });
        }
    }
}
