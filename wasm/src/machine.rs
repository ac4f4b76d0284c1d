//! The loader, and its reads.

use wasm_bindgen::prelude::*;
use wds_core::{Loader, Manifest, Next, Options, Picking, Plan, ShardList};

use crate::boundary::{Outcome, from_js, options, to_js, whole};
use crate::list::List;
use crate::pack::Pack;

/// A pack of this size is still in the processor's cache when JavaScript takes it.
const PACK_SIZE: usize = 256 << 10;

#[wasm_bindgen]
pub enum Demand {
    Bytes,
    Parse,
    Wait,
    Close,
}

#[wasm_bindgen]
pub struct Machine {
    loader: Loader,
    has_ended: bool,
}

#[wasm_bindgen]
impl Machine {
    #[wasm_bindgen(constructor)]
    pub fn new(list: &List, settings: Vec<String>) -> Outcome<Machine> {
        Ok(Self { loader: Loader::new(list.0.clone(), &options(&settings)?)?, has_ended: false })
    }

    /// For the one batch of a rank at a step that the plan has. There is none if so many `samples` are too large to read.
    #[wasm_bindgen(js_name = atStep)]
    pub fn at_step(
        list: &List,
        settings: Vec<String>,
        step: f64,
        samples: f64,
    ) -> Outcome<Option<Machine>> {
        const MOST_BYTES: u64 = 128_000_000;
        let options = options(&settings)?;
        let plan = Plan::new(&list.0, &options)?.confined(options.rank, whole(step)?, 1);
        if plan.footprint().sample_bytes.saturating_mul(samples as u64) > MOST_BYTES {
            return Ok(None);
        }
        let loader =
            Loader::following(list.0.clone(), (plan, &options), Picking::Never, MOST_BYTES)?;
        Ok(Some(Self { loader, has_ended: false }))
    }

    /// For the stored samples of one shard, whatever a view selects. Unless `first` is 0, it needs offsets.
    #[wasm_bindgen(js_name = inStoredOrder)]
    pub fn in_stored_order(
        list: &List,
        number: f64,
        settings: Vec<String>,
        first: f64,
    ) -> Outcome<Machine> {
        let (shard, options) = (list.shard(number)?, options(&settings)?.in_stored_order());
        let Some(record) = shard.record().filter(|_| first > 0.0) else {
            return Ok(Self { loader: Loader::new((&shard).into(), &options)?, has_ended: false });
        };
        let counted = ShardList::from_manifests(
            [Manifest::of_file(record.clone())],
            &Options::default(),
            &(),
        )?;
        let mut loader = Loader::new(counted, &options)?;
        loader.resume(&loader.state(whole(first)?)?)?;
        Ok(Self { loader, has_ended: false })
    }

    pub fn resume(&mut self, state: &[u8]) -> Outcome {
        Ok(self.loader.resume(state)?)
    }

    pub fn state(&self, step: f64) -> Outcome<Vec<u8>> {
        Ok(self.loader.state(whole(step)?)?)
    }

    pub fn request(&mut self, samples: &[f64]) -> Outcome {
        let samples: Outcome<Vec<_>> = samples.iter().copied().map(whole).collect();
        Ok(self.loader.request(&samples?)?)
    }

    #[wasm_bindgen(getter)]
    pub fn step(&self) -> f64 {
        self.loader.position().step as f64
    }

    /// Some batches, if any is ready. An error comes once those before it have been taken.
    pub fn take(&mut self) -> Outcome<Option<Pack>> {
        let mut pack = Pack::default();
        while pack.size() < PACK_SIZE {
            match self.loader.next_batch() {
                Ok(Next::Batch(batch)) => pack.add_batch(&batch),
                Err(error) if pack.is_empty() => return Err(error.into()),
                next => {
                    self.has_ended = matches!(next, Ok(Next::End));
                    break;
                }
            }
        }
        Ok(Some(pack).filter(|pack| !pack.is_empty()))
    }

    #[wasm_bindgen(getter, js_name = hasEnded)]
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Frees what was read ahead. States and counters stay as they are.
    pub fn abandon(&mut self) {
        self.loader.abandon();
    }

    pub fn warnings(&mut self) -> Vec<JsValue> {
        std::iter::from_fn(|| self.loader.next_warning())
            .map(|warning| to_js(warning.cause()))
            .collect()
    }

    /// Names and values in turn.
    pub fn counters(&self) -> Vec<String> {
        self.loader
            .counters()
            .iter()
            .flat_map(|(name, value)| [name.into(), value.to_string()])
            .collect()
    }

    #[wasm_bindgen(js_name = nextRead)]
    pub fn next_read(&mut self) -> Option<Read> {
        self.loader.next_read().map(Read)
    }

    #[wasm_bindgen(getter, js_name = awaitsNewRead)]
    pub fn awaits_new_read(&self) -> bool {
        self.loader.awaits_new_read()
    }

    pub fn collect(&mut self, read: &mut Read) -> Demand {
        match self.loader.collect(&mut read.0) {
            wds_core::Demand::Bytes => Demand::Bytes,
            wds_core::Demand::Parse => Demand::Parse,
            wds_core::Demand::Wait => Demand::Wait,
            wds_core::Demand::Close => Demand::Close,
        }
    }
}

#[wasm_bindgen]
pub struct Read(wds_core::Read);

#[wasm_bindgen]
impl Read {
    #[wasm_bindgen(getter)]
    pub fn url(&self) -> String {
        self.0.shard().url().to_owned()
    }

    #[wasm_bindgen(getter)]
    pub fn offset(&self) -> f64 {
        self.0.offset() as f64
    }

    #[wasm_bindgen(getter)]
    pub fn length(&self) -> f64 {
        self.0.length().map_or(f64::INFINITY, |length| length as f64)
    }

    #[wasm_bindgen(js_name = forbidRewind)]
    pub fn forbid_rewind(&mut self) {
        self.0.forbid_rewind();
    }

    #[wasm_bindgen(js_name = setShardSize)]
    pub fn set_shard_size(&mut self, size: f64) {
        self.0.set_shard_size(size as u64);
    }

    pub fn push(&mut self, chunk: Vec<u8>) {
        self.0.push(chunk.into());
    }

    pub fn finish(&mut self) {
        self.0.finish();
    }

    pub fn fail(&mut self, kind: &str, problem: &str, remedy: &str) {
        self.0.fail(from_js(kind, problem, remedy));
    }

    pub fn parse(&mut self) {
        self.0.parse();
    }
}
