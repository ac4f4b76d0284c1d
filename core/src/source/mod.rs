//! Sources: what users name, and the shards that it stands for.

mod doubts;
mod handover;
mod measures;
mod ranges;
mod resolve;

use std::sync::Arc;

#[doc(hidden)]
pub use crate::braces::expand_braces;
pub use crate::location::Location;
#[doc(hidden)]
pub use crate::location::is_shard_name;
pub use crate::manifest::shard::Shard;
pub use crate::redact::redact;
pub use crate::surroundings::{Entry, Surroundings};
pub use measures::{FilePart, ReadMeasures};
#[doc(hidden)]
pub use resolve::check_commands_allowed;

use crate::braces::Pattern;
use crate::manifest::SideFile;
use crate::{Error, Kind, Manifest, Result};
use measures::Measures;

/// The shards of a dataset, in order. Brace lists are kept unexpanded.
#[derive(Clone, Debug)]
pub struct ShardList {
    /// Each with the number of the shard that follows its last.
    parts: Vec<(u64, Part)>,
    ignores_counts: bool,
    /// What was noticed while the sources were resolved.
    doubts: Vec<Error>,
    pub(crate) measures: Measures,
}

#[derive(Clone, Debug)]
enum Part {
    Pattern(Pattern),
    Manifest(Arc<Manifest>),
}

impl ShardList {
    fn empty() -> Self {
        Self {
            parts: Vec::new(),
            ignores_counts: false,
            doubts: Vec::new(),
            measures: Measures::default(),
        }
    }

    /// The same list, with a way to read its measures.
    pub fn with_measures(mut self, files: Arc<dyn ReadMeasures>) -> Self {
        self.measures.files = Some(files);
        self
    }

    /// The file that holds a measure of the samples in one shard.
    #[doc(hidden)]
    pub fn measure_file(&self, shard: u64, name: &str) -> Option<SideFile> {
        let (_, Part::Manifest(manifest)) = self.part_of(shard)? else { return None };
        let place = manifest.measures().iter().position(|own| own == name)?;
        self.get(shard)?.record()?.measures().get(place).cloned()
    }

    fn part_of(&self, shard: u64) -> Option<&(u64, Part)> {
        self.parts.get(self.parts.partition_point(|(end, _)| *end <= shard))
    }

    /// The same shards, for a loader to read whole and one after another even if they have counts.
    /// A view is still read by its counts, which alone tell its samples.
    #[doc(hidden)]
    pub fn read_whole(self) -> Self {
        Self { ignores_counts: true, ..self }
    }

    pub(crate) fn is_read_whole(&self) -> bool {
        self.ignores_counts
    }

    /// Whether every shard comes from a manifest, so that epochs can be planned.
    pub fn has_counts(&self) -> bool {
        (!self.ignores_counts || self.has_view()) && self.manifests().count() == self.parts.len()
    }

    /// Whether any of the sources is a view.
    #[doc(hidden)]
    pub fn has_view(&self) -> bool {
        self.manifests().any(Manifest::is_view)
    }

    /// Fails if any of the sources is a view. `what` completes "a view cannot be ...".
    #[doc(hidden)]
    pub fn refuse_views(&self, what: &str, remedy: &str) -> Result<()> {
        let Some(view) = self.manifests().find(|it| it.is_view()) else { return Ok(()) };
        Err(Error::usage(format!("a view cannot be {what}"), remedy).in_shard(view.address()))
    }

    /// The number of shards.
    pub fn len(&self) -> u64 {
        self.parts.last().map_or(0, |(end, _)| *end)
    }

    /// Never true of a resolved list.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The shard with this number.
    pub fn get(&self, number: u64) -> Option<Shard> {
        let (end, part) = self.part_of(number)?;
        let place = part.count() - (end - number);
        match part {
            Part::Pattern(pattern) => Some(Shard::new(&pattern.get(place))),
            Part::Manifest(manifest) => manifest.shard(place as usize),
        }
    }

    /// The shards in order.
    pub fn iter(&self) -> impl Iterator<Item = Shard> {
        (0..self.len()).filter_map(|number| self.get(number))
    }

    /// The manifests among the sources.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.parts.iter().filter_map(|(_, part)| match part {
            Part::Manifest(manifest) => Some(&**manifest),
            Part::Pattern(_) => None,
        })
    }

    /// The class names that the manifests give. It is an error if they disagree.
    pub fn classes(&self) -> Result<&[String]> {
        let mut naming = self.manifests().filter(|manifest| !manifest.classes().is_empty());
        let Some(first) = naming.next() else { return Ok(&[]) };
        match naming.find(|other| other.classes() != first.classes()) {
            None => Ok(first.classes()),
            Some(other) => Err(Error::new(
                Kind::BadManifest,
                format!(
                    "its classes are not those of {}, so one number in cls can stand for two",
                    redact(first.address())
                ),
                "Write one of them again with `wds create --classes-from`, or name the shards instead if their numbers mean the same",
            )
            .in_shard(other.address())),
        }
    }

    fn push(&mut self, part: Part) {
        self.parts.push((self.len() + part.count(), part));
    }
}

/// A list of just this shard, without what a manifest knows of it.
impl From<&Shard> for ShardList {
    fn from(shard: &Shard) -> Self {
        let mut list = Self::empty();
        list.push(Part::Pattern(Pattern::literal(shard.url())));
        list
    }
}

impl Part {
    fn count(&self) -> u64 {
        match self {
            Self::Pattern(pattern) => pattern.count(),
            Self::Manifest(manifest) => manifest.records().len() as u64,
        }
    }
}
