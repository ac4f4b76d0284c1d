//! Surveys of shards, and the checks.

use wasm_bindgen::prelude::*;
use wds_core::survey::{self, Finding, Survey, Wanted};

use crate::boundary::{Outcome, findings_to_js, from_js, options, whole};
use crate::list::List;
use crate::pack::Pack;

#[wasm_bindgen]
pub struct Scan(Survey);

/// JavaScript unpacks a whole pack for one entry.
const PACK_ENTRIES: usize = 512;

#[wasm_bindgen]
impl Scan {
    /// Lists the samples from `first` up to `end`, given their offsets and their seek points from that file.
    pub fn excerpt(
        list: &List,
        number: f64,
        settings: Vec<String>,
        first: f64,
        end: f64,
        part: &[u8],
        points: &[u8],
    ) -> Outcome<Scan> {
        Ok(Self(Survey::excerpt(
            list.shard(number)?,
            &options(&settings)?,
            whole(first)?..whole(end)?,
            (part, points),
        )?))
    }

    /// Parses all that was pushed, and returns whether it wants the bytes at its offset.
    pub fn advance(&mut self) -> bool {
        loop {
            match self.0.advance() {
                Wanted::Rewind => {}
                wanted => return wanted == Wanted::Bytes,
            }
        }
    }

    #[wasm_bindgen(getter)]
    pub fn offset(&self) -> f64 {
        self.0.offset() as f64
    }

    #[wasm_bindgen(getter)]
    pub fn skippable(&self) -> f64 {
        self.0.skippable() as f64
    }

    pub fn skip(&mut self, count: f64) {
        self.0.skip(count as u64);
    }

    #[wasm_bindgen(js_name = forbidRewind)]
    pub fn forbid_rewind(&mut self) {
        self.0.forbid_rewind();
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

    /// Some of the entries that have not been taken.
    pub fn take(&mut self) -> Option<Pack> {
        let mut pack = Pack::default();
        std::iter::from_fn(|| self.0.next_entry())
            .take(PACK_ENTRIES)
            .for_each(|entry| pack.add_entry(&entry));
        Some(pack).filter(|pack| !pack.is_empty())
    }

    #[wasm_bindgen(getter)]
    pub fn compression(&self) -> Option<String> {
        self.0.compression().map(|format| format.name().to_owned())
    }

    #[wasm_bindgen(getter, js_name = hasFailed)]
    pub fn has_failed(&self) -> bool {
        self.0.failure().is_some()
    }

    /// What is known to be amiss before the shard has been judged.
    pub fn findings(&self) -> Vec<JsValue> {
        findings_to_js(self.0.warnings().iter().map(Finding::from))
    }
}

#[wasm_bindgen]
pub struct Checker(survey::Checker);

#[wasm_bindgen]
impl Checker {
    #[wasm_bindgen(constructor)]
    pub fn new(list: &List, settings: Vec<String>, most_alike: f64) -> Outcome<Checker> {
        Ok(Self(survey::Checker::new(list.0.clone(), &options(&settings)?, whole(most_alike)?)?))
    }

    pub fn scan(
        &self,
        list: &List,
        number: f64,
        lists: bool,
        selection: Option<Vec<f64>>,
    ) -> Outcome<Scan> {
        let mut survey = self.0.surveys()(list.shard(number)?)?;
        if let Some(indexes) = selection {
            survey = survey.choosing(indexes.into_iter().map(|index| index as u64).collect());
        }
        Ok(Scan(if lists { survey.listing() } else { survey }))
    }

    /// Uses the scan up. Without the shard's number, it judges the file and not its keys.
    pub fn add(&mut self, number: Option<f64>, scan: Scan, offsets_file: &[u8]) -> Vec<JsValue> {
        let outline = scan.0.into_outline();
        findings_to_js(match number {
            Some(number) => self.0.add(number as u64, &outline, offsets_file),
            None => self.0.judge_companion(&outline, offsets_file),
        })
    }

    #[wasm_bindgen(getter)]
    pub fn samples(&self) -> f64 {
        self.0.samples() as f64
    }

    pub fn finish(&self) -> Vec<JsValue> {
        findings_to_js(self.0.finish())
    }
}
