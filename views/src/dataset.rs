//! The samples that a command works on, shard by shard.

use std::collections::BTreeSet;

use wds_core::manifest::{Record, SideFile};
use wds_core::source::redact;
use wds_core::{Error, Kind, Manifest, Result, Shard, ShardList};
use wds_io::Storage;
use wds_io::tools::index;

use crate::expression::Terms;
use crate::task::Task;
use crate::value::listed;
use crate::workplace::Workplace;

#[derive(Clone)]
pub(crate) struct Dataset {
    shards: ShardList,
    /// The number of each shard's first sample, and at last the total.
    starts: Vec<u64>,
    pub fields: Vec<String>,
    pub measures: Vec<String>,
    pub classes: Vec<String>,
    /// Whether its manifest was made for this command only, and will be gone afterwards.
    pub is_temporary: bool,
}

/// One shard of a dataset, with its companions.
#[derive(Clone)]
pub(crate) struct Piece {
    pub number: u64,
    /// The number of its first sample.
    pub first: u64,
    pub shard: Shard,
    pub record: Record,
    /// In the order of the dataset's measures.
    pub measures: Vec<SideFile>,
}

impl Dataset {
    /// Indexes the shards under this name if they have no manifest of wds.
    pub fn open(
        shards: &ShardList,
        task: &Task,
        workplace: &Workplace,
        name: &str,
    ) -> Result<Self> {
        if is_counted(shards) {
            return Self::counted(shards, task);
        }
        let (path, options) = (workplace.address_of(&format!("{name}.json")), &task.options);
        shards.refuse_views(
            "used together with shards that have no manifest",
            "Count those with `wds index`",
        )?;
        index(shards, &path, options, false, task.observer.clone())?;
        let storage = Storage::new(options);
        let mut listing = options.clone();
        (listing.subset, listing.allow_listed_pipes) = (String::new(), true);
        let indexed = ShardList::resolve([path], &listing, &storage)?;
        Ok(Self { is_temporary: true, ..Self::counted(&indexed, task)? })
    }

    pub fn counted(shards: &ShardList, task: &Task) -> Result<Self> {
        if !is_counted(shards) {
            return Err(Error::usage("these shards have no manifest of wds", "Index them first"));
        }
        shards.warnings().for_each(|warning| task.observer.warn(&warning));
        let mut starts = vec![0];
        for record in shards.manifests().flat_map(Manifest::records) {
            starts.push(starts[starts.len() - 1] + record.samples());
        }
        let fields = shards.manifests().flat_map(Manifest::fields).filter(|(_, count)| *count > 0);
        let fields: BTreeSet<_> = fields.map(|(name, _)| name.to_owned()).collect();
        let all: BTreeSet<_> = shards.manifests().flat_map(Manifest::measures).cloned().collect();
        let is_shared = |name: &String| shards.manifests().all(|it| it.measures().contains(name));
        if !all.iter().all(is_shared) {
            let lacking = listed(all.iter().filter(|name| !is_shared(name)));
            let problem =
                format!("measures that only some of the sources have are left out: {lacking}");
            task.warn(Kind::FieldsDiffer, problem, "To keep them, measure the others too");
        }
        let measures = shards.manifests().take(1).flat_map(Manifest::measures);
        Ok(Self {
            starts,
            fields: fields.into_iter().collect(),
            measures: measures.filter(|name| is_shared(name)).cloned().collect(),
            classes: shards.classes()?.to_vec(),
            shards: shards.clone(),
            is_temporary: false,
        })
    }

    pub fn shards(&self) -> &ShardList {
        &self.shards
    }

    pub fn terms(&self) -> Terms {
        Terms::new(&self.fields, &self.measures)
    }

    pub fn samples(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// Whether it leaves out samples of its shards.
    pub fn is_filtered(&self) -> bool {
        self.shards.manifests().flat_map(Manifest::records).any(|it| it.selection().is_some())
    }

    pub fn shard_count(&self) -> u64 {
        self.shards.len()
    }

    /// The number of the shard that holds a sample.
    pub fn shard_of(&self, sample: u64) -> u64 {
        self.starts.partition_point(|start| *start <= sample) as u64 - 1
    }

    pub fn piece(&self, number: u64) -> Result<Piece> {
        let missing =
            || Error::usage(format!("there is no shard {number}"), "Count the shards from 0");
        let shard = self.shards.get(number).ok_or_else(missing)?;
        let record = shard.record().ok_or_else(missing)?.clone();
        let mut end = 0;
        let manifest = self.shards.manifests().find(|manifest| {
            end += manifest.records().len() as u64;
            number < end
        });
        let names = manifest.ok_or_else(missing)?.measures();
        let file =
            |name| Some(record.measures().get(names.iter().position(|it| it == name)?)?.clone());
        let measures = self.measures.iter().filter_map(file).collect();
        Ok(Piece { number, first: self.starts[number as usize], shard, record, measures })
    }

    /// Where a sample lies, for a message.
    pub fn place_of(&self, sample: u64) -> String {
        let shard = self.shards.get(self.shard_of(sample));
        format!(
            "number {sample} in {}",
            shard.map(|shard| redact(shard.file_name())).unwrap_or_default()
        )
    }

    /// Those that have samples.
    pub fn pieces(&self) -> impl Iterator<Item = Result<Piece>> {
        let has_samples =
            |number: &u64| self.starts[*number as usize] < self.starts[*number as usize + 1];
        (0..self.shard_count()).filter(has_samples).map(|number| self.piece(number))
    }
}

fn is_counted(shards: &ShardList) -> bool {
    shards.has_counts() && shards.manifests().all(Manifest::is_own)
}
