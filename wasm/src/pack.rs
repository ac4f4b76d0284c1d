//! Many samples as a few flat arrays, since each call across the boundary costs more than a sample.
//! `lib/unpack.ts` reads them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use wasm_bindgen::prelude::*;
use wds_core::survey::Entry;
use wds_core::{Batch, Segment};

/// Stands for a number that there is not.
const NONE: f64 = -1.0;

#[wasm_bindgen]
#[derive(Default)]
pub struct Pack {
    numbers: Vec<f64>,
    /// Each text is followed by a zero.
    texts: String,
    /// Field names and addresses, which repeat.
    names: BTreeMap<Vec<u8>, usize>,
    bytes: Vec<u8>,
    /// The index and the offset of the last entry.
    last: [f64; 2],
}

#[wasm_bindgen]
impl Pack {
    pub fn numbers(&mut self) -> Vec<f64> {
        std::mem::take(&mut self.numbers)
    }

    pub fn texts(&mut self) -> String {
        std::mem::take(&mut self.texts)
    }

    pub fn names(&self) -> Vec<String> {
        let mut names = vec![String::new(); self.names.len()];
        for (name, number) in &self.names {
            names[*number] = String::from_utf8_lossy(name).into_owned();
        }
        names
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }
}

impl Pack {
    pub(crate) fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + self.texts.len() + self.numbers.len() * 8
    }

    pub(crate) fn add_batch(&mut self, batch: &Batch) {
        self.numbers.extend([batch.step() as f64, batch.padding() as f64]);
        add_layout(&mut self.numbers, batch.bucket(), batch.segments());
        self.numbers.push(batch.samples().len() as f64);
        for sample in batch {
            let url = self.name(sample.url().as_bytes());
            let (index, offset) = (sample.index_in_shard() as f64, sample.offset() as f64);
            self.numbers.extend([url, index, offset, sample.fields().len() as f64]);
            self.add_key(sample.key());
            for field in sample.fields() {
                self.add_field(field.name(), field.data().len() as u64, self.bytes.len() as f64);
                self.bytes.extend_from_slice(field.data());
            }
        }
    }

    /// Places are given from the entry before, and payloads from their own. JavaScript keeps millions of
    /// entries, and small numbers take less room there.
    pub(crate) fn add_entry(&mut self, entry: &Entry) {
        let count = entry.fields.as_ref().map_or(NONE, |fields| fields.len() as f64);
        let [index, offset] = [entry.index as f64, entry.offset as f64];
        self.numbers.extend([index - self.last[0], offset - self.last[1], count]);
        self.last = [index, offset];
        self.add_key(&entry.key);
        self.add_text(&String::from_utf8_lossy(&entry.label).replace('\0', "\u{fffd}"));
        for (name, payload) in entry.fields.iter().flatten() {
            self.add_field(
                name,
                payload.size,
                payload.offset.map_or(NONE, |start| start as f64 - offset),
            );
        }
    }

    /// As text, and then in hexadecimal if that lost any of it.
    fn add_key(&mut self, key: &[u8]) {
        let text = String::from_utf8_lossy(key);
        self.add_text(&text);
        self.add_text(&if let Cow::Owned(_) = text { hex::encode(key) } else { String::new() });
    }

    fn add_text(&mut self, text: &str) {
        self.texts.extend([text, "\0"]);
    }

    fn add_field(&mut self, name: &[u8], size: u64, place: f64) {
        let name = self.name(name);
        self.numbers.extend([name, size as f64, place]);
    }

    fn name(&mut self, name: &[u8]) -> f64 {
        let unused = self.names.len();
        let known = self.names.get(name).copied();
        known.unwrap_or_else(|| *self.names.entry(name.to_vec()).or_insert(unused)) as f64
    }
}

/// The bucket's sides or two zeros, the number of segments, and three numbers for each.
pub(crate) fn add_layout(numbers: &mut Vec<f64>, bucket: Option<[u64; 2]>, segments: &[Segment]) {
    let [height, width] = bucket.unwrap_or_default();
    numbers.extend([height as f64, width as f64, segments.len() as f64]);
    for Segment { row, start, length, .. } in segments {
        numbers.extend([*row as f64, *start as f64, *length as f64]);
    }
}
