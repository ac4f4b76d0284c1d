//! Joins each sample of a view with its parts from companion shards.
//!
//! Every sample has one slot for each layer: the first for its own shard, and one for each companion.
//! The layers are read like separate shards, and meet only here, as their slots leave in order.

use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::slots::Slot;
use crate::group::Rules;
use crate::loader::notes::Notes;
use crate::options::{Arranged, OnMissing};
use crate::{Error, Kind, Sample, Warning};

pub(super) struct Joiner {
    /// The caller's own. The layers are parsed under rules that only sift the fields.
    rules: Arc<Rules>,
    layers: u64,
    /// How many slots of the next sample have come.
    taken: u64,
    parts: Vec<Sample>,
    /// The first of those slots that holds no sample.
    hole: Option<Slot>,
    memory: u64,
}

impl Joiner {
    pub fn new(rules: Arc<Rules>, layers: u64) -> Self {
        Self { rules, layers, taken: 0, parts: Vec::new(), hole: None, memory: 0 }
    }

    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// Takes the next slot with its memory. With a sample's last slot, it gives one for them all.
    pub fn push(&mut self, (slot, memory): (Slot, u64), notes: &mut Notes) -> Option<(Slot, u64)> {
        match slot {
            Slot::Filled(part, _) => self.parts.push(part),
            Slot::Unused => {}
            Slot::Failed(_) => self.hole = Some(slot),
            hole => _ = self.hole.get_or_insert(hole),
        }
        (self.taken, self.memory) = ((self.taken + 1) % self.layers, self.memory + memory);
        if self.taken > 0 {
            return None;
        }
        let parts = mem::replace(&mut self.parts, Vec::with_capacity(self.layers as usize));
        let slot = self.hole.take().unwrap_or_else(|| self.join(parts, notes));
        Some((slot, mem::take(&mut self.memory)))
    }

    fn join(&self, parts: Vec<Sample>, notes: &mut Notes) -> Slot {
        let Some(first) = parts.first() else { return Slot::Skipped };
        if let Some(other) = parts[1..].iter().find(|other| other.key() != first.key()) {
            let problem = "this companion has another sample than its view says";
            let error = Error::new(Kind::Changed, problem, "Make the view again");
            return self.refuse(error, other, notes);
        }
        let fields = Sample::fields_end_to_end(&parts);
        let find = |wanted: &[u8]| fields.iter().find(|(name, _)| *name == wanted).cloned();
        let (list, mut arranged) = (&self.rules.fields, SmallVec::<[Arranged; 8]>::new());
        let fills_in = self.rules.options.on_missing == OnMissing::Empty;
        match list.arrange(find, fields.iter().cloned(), fills_in, &mut arranged) {
            Ok(()) => {
                let store = first.store_for_joining(&arranged);
                drop((arranged, fields));
                store.joining(parts).map_or(Slot::Skipped, |sample| Slot::Filled(sample, 0))
            }
            Err(column) => {
                let known = first.shard().record().into_iter().flat_map(|record| record.fields());
                let mut names = known.map(|(name, _)| name.as_bytes());
                let error = list.missing(column, first.key(), ("its shard's", &mut names));
                self.refuse(error, first, notes)
            }
        }
    }

    #[cold]
    fn refuse(&self, error: Error, sample: &Sample, notes: &mut Notes) -> Slot {
        let (error, options) =
            (error.in_shard(sample.url()).at(sample.offset()), &self.rules.options);
        if error.kind() == Kind::MissingField && options.on_missing == OnMissing::Skip {
            notes.warn(Warning::new(error.with_remedy(crate::options::SKIPPED_FOR_FIELD)));
        } else if options.skips(&error) {
            notes.counters.skipped_errors += 1;
            notes.warn(Warning::skipped(error));
        } else {
            return Slot::Failed(error);
        }
        Slot::Skipped
    }
}
