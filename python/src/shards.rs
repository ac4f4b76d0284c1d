//! Sources that are resolved once, for all epochs and for forked workers.

use pyo3::prelude::*;
use wds_core::{Error, ShardList};
use wds_io::{Storage, tools};

use crate::boundary::{Outcome, Settings, interruptibly, options, warn};
use crate::observer::observed;

#[pyclass(frozen, module = "libwds._native")]
pub struct Shards(pub ShardList);

#[pymethods]
impl Shards {
    #[new]
    fn new(py: Python, sources: Vec<String>, settings: Settings) -> Outcome<Self> {
        let options = options(&settings)?;
        interruptibly(py, move || {
            let shards = ShardList::resolve(sources, &options, &Storage::new(&options));
            shards.map(|shards| Self(wds_io::with_measures(shards, &options)))
        })
    }

    fn __len__(&self) -> usize {
        self.0.len() as usize
    }

    fn urls(&self) -> Vec<String> {
        self.0.iter().map(|shard| shard.url().to_owned()).collect()
    }

    fn has_counts(&self) -> bool {
        self.0.has_counts()
    }

    fn classes(&self) -> Outcome<Vec<String>> {
        Ok(self.0.classes()?.to_vec())
    }

    /// Returns the number of samples.
    fn index(&self, py: Python, output: String, settings: Settings) -> Outcome<u64> {
        let (shards, options) = (self.0.clone(), options(&settings)?);
        warn(py, shards.idle_options(&options))?;
        let indexed = observed(py, move |observer| {
            tools::index(&shards, &output, &options, false, observer)
        })?;
        Ok(indexed.samples)
    }

    fn index_part(
        &self,
        py: Python,
        number: u64,
        output: String,
        settings: Settings,
    ) -> Outcome<Vec<u8>> {
        let missing = || Error::usage("the shards have changed meanwhile", "Index them again");
        let (shard, options) = (self.0.get(number).ok_or_else(missing)?, options(&settings)?);
        observed(py, move |observer| tools::index_part(shard, &output, &options, observer))
    }

    fn join_indexed(
        &self,
        py: Python,
        parts: Vec<Vec<u8>>,
        output: String,
        settings: Settings,
    ) -> Outcome<()> {
        let (shards, options) = (self.0.clone(), options(&settings)?);
        interruptibly(py, move || tools::join_indexed(&shards, &parts, &output, &options))
    }
}
