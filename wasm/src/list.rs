//! Resolved sources.

use std::sync::{Arc, Mutex};

use wasm_bindgen::prelude::*;
use wds_core::manifest::{Record, offsets};
use wds_core::source::{self, Entry, FilePart, ReadMeasures, Surroundings};
use wds_core::survey::Finding;
use wds_core::{Error, Kind, Result, Shard, ShardList, lock};

use crate::boundary::{Outcome, findings_to_js, options, whole};

#[wasm_bindgen]
extern "C" {
    /// Answers at once from what it has fetched so far.
    pub type Host;
    #[wasm_bindgen(method)]
    fn variable(this: &Host, name: &str) -> Option<String>;
    #[wasm_bindgen(method)]
    fn entry(this: &Host, path: &str) -> Option<String>;
    #[wasm_bindgen(method)]
    fn list(this: &Host, path: &str) -> Option<Vec<String>>;
    #[wasm_bindgen(method)]
    fn read(this: &Host, path: &str, limit: f64) -> Option<Vec<u8>>;
}

impl Surroundings for Host {
    fn variable(&self, name: &str) -> Option<String> {
        Host::variable(self, name)
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        Host::entry(self, path)
            .map(|entry| if entry == "folder" { Entry::Folder } else { Entry::File })
    }

    fn list_folder(&self, path: &str) -> Result<Vec<String>> {
        self.list(path).ok_or_else(not_fetched)
    }

    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        Host::read(self, path, limit as f64).ok_or_else(not_fetched)
    }
}

fn not_fetched() -> Error {
    Error::new(Kind::Internal, "the host has yet to fetch this", "Resolve the sources again")
}

/// The shards of a dataset, or one layer of each: 0 for its own file, and then a view's companions.
#[wasm_bindgen]
pub struct List(pub(crate) ShardList, Option<usize>, Arc<Given>);

/// The files of measures that the host has fetched, sorted by their addresses.
#[derive(Default)]
struct Given(Mutex<Vec<(String, Vec<u8>)>>);

impl ReadMeasures for Given {
    fn read(&self, parts: &[FilePart]) -> Result<Vec<Vec<u8>>> {
        let (given, mut contents) = (lock(&self.0), Vec::new());
        for FilePart { address, bytes, .. } in parts {
            let place = given.binary_search_by(|(own, _)| own.cmp(address));
            let unloaded =
                |_| Error::usage("this measure is not loaded", "Await loadMeasure first");
            let content = &given[place.map_err(unloaded)?].1;
            contents.push(
                content.get(bytes.start as usize..bytes.end as usize).unwrap_or_default().to_vec(),
            );
        }
        Ok(contents)
    }
}

#[wasm_bindgen]
impl List {
    pub fn resolve(sources: Vec<String>, settings: Vec<String>, host: &Host) -> Outcome<List> {
        Ok(Self::new(ShardList::resolve(sources, &options(&settings)?, host)?))
    }

    #[wasm_bindgen(js_name = takeOver)]
    pub fn take_over(text: &str, settings: Vec<String>) -> Outcome<List> {
        Ok(Self::new(ShardList::take_over(text, &options(&settings)?)?))
    }

    pub fn layer(&self, layer: usize) -> List {
        Self(self.0.clone(), Some(layer), self.2.clone())
    }

    #[wasm_bindgen(getter, js_name = isLayer)]
    pub fn is_layer(&self) -> bool {
        self.1.is_some()
    }

    #[wasm_bindgen(js_name = layerCount)]
    pub fn layer_count(&self, number: f64) -> Outcome<usize> {
        Ok(self.shard(number)?.record().map_or(1, |record| 1 + record.companions().len()))
    }

    /// The samples in the file, whatever a view selects.
    #[wasm_bindgen(js_name = storedCount)]
    pub fn stored_count(&self, number: f64) -> Outcome<Option<f64>> {
        Ok(self.shard(number)?.record().map(|record| record.stored_samples() as f64))
    }

    #[wasm_bindgen(js_name = selectionFile)]
    pub fn selection_file(&self, number: f64) -> Outcome<Option<String>> {
        let shard = self.shard(number)?;
        Ok(shard.record().and_then(Record::selection).map(|it| it.file.address().into()))
    }

    #[wasm_bindgen(js_name = measureFiles)]
    pub fn measure_files(&self, number: f64) -> Outcome<Vec<String>> {
        let shard = self.shard(number)?;
        let files = shard.record().map_or(&[][..], Record::measures);
        Ok(files.iter().map(|file| file.address().into()).collect())
    }

    /// The names of the first source's measures.
    pub fn measures(&self) -> Vec<String> {
        self.0.manifests().next().map(|manifest| manifest.measures().to_vec()).unwrap_or_default()
    }

    #[wasm_bindgen(js_name = measureFile)]
    pub fn measure_file(&self, number: f64, name: &str) -> Outcome<Option<String>> {
        Ok(self.0.measure_file(whole(number)?, name).map(|file| file.address().into()))
    }

    #[wasm_bindgen(js_name = giveFile)]
    pub fn give_file(&self, address: String, content: Vec<u8>) {
        let mut given = lock(&self.2.0);
        let place = given.partition_point(|(own, _)| *own < address);
        given.insert(place, (address, content));
    }

    /// The numbers in one of a shard's side files.
    pub fn numbers(&self, number: f64, address: &str, content: &[u8]) -> Outcome<Vec<f64>> {
        let shard = self.shard(number)?;
        let Some(record) = shard.record() else { return Ok(Vec::new()) };
        let mut files = record.measures().iter().chain(record.selection().map(|it| &it.file));
        let Some(file) = files.find(|file| file.address() == address) else {
            return Ok(Vec::new());
        };
        let is_measure = record.selection().is_none_or(|it| it.file.address() != address);
        let value = |number| if is_measure { f64::from_bits(number) } else { number as f64 };
        Ok(file.decode_all(record.samples(), content)?.into_iter().map(value).collect())
    }

    /// The finding, if a file of this size cannot be the shard that its manifest describes.
    #[wasm_bindgen(js_name = judgeSize)]
    pub fn judge_size(&self, number: f64, size: f64) -> Outcome<Vec<JsValue>> {
        let shard = self.shard(number)?;
        let error = shard.record().and_then(|record| record.check_size(size as u64).err());
        Ok(findings_to_js(error.map(|error| Finding::error(error.in_shard(shard.url())))))
    }

    #[wasm_bindgen(getter)]
    pub fn length(&self) -> f64 {
        self.0.len() as f64
    }

    /// The samples in each shard, if all have a count.
    pub fn counts(&self) -> Option<Vec<f64>> {
        let records = self.0.manifests().flat_map(|manifest| manifest.records());
        self.0.has_counts().then(|| records.map(|record| record.samples() as f64).collect())
    }

    pub fn classes(&self) -> Outcome<Vec<String>> {
        Ok(self.0.classes()?.to_vec())
    }

    pub fn url(&self, number: f64) -> Outcome<String> {
        Ok(self.shard(number)?.url().to_owned())
    }

    /// The address of a shard's offsets file.
    pub fn offsets(&self, number: f64) -> Outcome<Option<String>> {
        Ok(self.shard(number)?.record().and_then(|record| record.offsets()).map(String::from))
    }

    /// Where that file has the samples from `first` up to `end`: the first byte, and the end.
    #[wasm_bindgen(js_name = placeOfOffsets)]
    pub fn place_of_offsets(&self, number: f64, first: f64, end: f64) -> Outcome<Vec<f64>> {
        let (shard, samples) = (self.shard(number)?, whole(first)?..whole(end)?);
        let bytes = shard.record().map_or(0..0, |record| offsets::place_of(record, &samples));
        Ok(vec![bytes.start as f64, bytes.end as f64])
    }

    /// The same for their seek points, given those bytes. A plain shard has none.
    #[wasm_bindgen(js_name = placeOfPoints)]
    pub fn place_of_points(
        &self,
        number: f64,
        first: f64,
        end: f64,
        part: &[u8],
    ) -> Outcome<Vec<f64>> {
        let (shard, samples) = (self.shard(number)?, whole(first)?..whole(end)?);
        let found =
            shard.record().map(|record| offsets::decode(record, &samples, part)).transpose()?;
        let bytes = found.and_then(|offsets| offsets.place_of_points()).unwrap_or(0..0);
        Ok(vec![bytes.start as f64, bytes.end as f64])
    }
}

impl List {
    fn new(shards: ShardList) -> Self {
        let given = Arc::new(Given::default());
        Self(shards.with_measures(given.clone()), None, given)
    }

    pub(crate) fn shard(&self, number: f64) -> Outcome<Shard> {
        let number = whole(number)?;
        let problem = || format!("there is no shard {number} among {}", self.0.len());
        let layer = self.0.get(number).and_then(|shard| shard.layers().nth(self.1.unwrap_or(0)));
        Ok(layer.ok_or_else(|| Error::usage(problem(), "Count the shards from 0"))?)
    }
}

/// The address without its credentials.
#[wasm_bindgen]
pub fn redact(address: &str) -> String {
    source::redact(address)
}

#[wasm_bindgen(js_name = isShardName)]
pub fn is_shard_name(name: &str) -> bool {
    source::is_shard_name(name)
}
