//! Where each sample and each of its payloads lies, for hosts that fetch payloads only when needed.

use std::collections::VecDeque;

use crate::codec;
use crate::tar::Payload;

pub(crate) const LONGEST_LABEL: u64 = 256;

/// A sample without its payloads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The members' common name.
    pub key: Vec<u8>,
    /// The sample's number in its shard.
    pub index: u64,
    /// Where its first header lies in the decompressed shard.
    pub offset: u64,
    /// The text of its first field that holds a class, such as `cls`. Empty if it has none.
    pub label: Vec<u8>,
    /// Its fields in stored order, unless readers skip it. A hard link has its target's payload.
    pub fields: Option<Vec<(Vec<u8>, Payload)>>,
    /// The names and bytes of the fields that the survey was told to keep.
    pub payloads: Vec<(Vec<u8>, Vec<u8>)>,
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// Those that the host has not taken.
    pub entries: VecDeque<Entry>,
    /// The fields whose bytes it keeps, in place of the label.
    pub kept: Vec<Vec<u8>>,
    /// Of the open sample.
    pub label: Vec<u8>,
    pub payloads: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Catalog {
    /// Browsers keep none, and this leaves the code for it out of their download.
    pub fn keeps_payloads(&self) -> bool {
        cfg!(not(target_family = "wasm")) && !self.kept.is_empty()
    }

    /// Whether it wants the bytes of the field that begins.
    pub fn takes(&mut self, field: &[u8], payload: Payload) -> bool {
        if !self.keeps_payloads() {
            return self.label.is_empty()
                && payload.size <= LONGEST_LABEL
                && codec::holds_class(field);
        }
        let is_kept = self.kept.iter().any(|name| name == field);
        self.payloads.extend(is_kept.then(|| (field.to_vec(), Vec::new())));
        is_kept
    }

    pub fn add_data(&mut self, bytes: &[u8]) {
        match self.payloads.last_mut() {
            Some((_, payload)) => payload.extend_from_slice(bytes),
            None => self.label.extend_from_slice(bytes),
        }
    }
}
