//! A batch's samples as two arrays: one of numbers, and one of bytes.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::buffer::Buffer;
use crate::plan::Census;
use crate::sample::{FieldRecord, Store};
use crate::{Field, Sample, ShardList};

/// For each sample the table has its number, its index in its shard, its offset, the length of its key, its
/// number of fields, and the lengths of each field's name and content. Those texts follow each other in the bytes.
pub(super) fn encode(samples: &[Sample], is_sent: impl Fn(&Field) -> bool) -> (Vec<u8>, Vec<u8>) {
    let (mut table, mut bytes) = (Vec::new(), Vec::new());
    for sample in samples {
        let fields = sample.fields().filter(&is_sent);
        table.extend([sample.number().unwrap_or(0), sample.index_in_shard(), sample.offset()]);
        table.extend([sample.key().len() as u64, fields.clone().count() as u64]);
        bytes.extend(sample.key());
        for text in fields.flat_map(|field| [field.name(), field.data()]) {
            table.push(text.len() as u64);
            bytes.extend(text);
        }
    }
    (table.into_iter().flat_map(u64::to_le_bytes).collect(), bytes)
}

/// The samples get the trainer's own addresses, so that none of a node's ever leaves it.
pub(super) fn decode(
    (table, mut bytes): (&[u8], Bytes),
    (shards, census): (&ShardList, &Census),
) -> Option<Vec<Sample>> {
    let mut table = table.as_chunks().0.iter().map(|number| u64::from_le_bytes(*number));
    let (mut samples, mut known) = (Vec::new(), HashMap::new());
    while let Some(number) = table.next() {
        let place = (number < census.samples()).then(|| census.shard_of(number).0)?;
        let shard = known.entry(place).or_insert_with(|| shards.get(place).map(Arc::new));
        let mut store = Store::new(shard.clone()?, Buffer::with_capacity(0));
        let (index, offset, mut end) = (table.next()?, table.next()?, 0_usize);
        let mut take = |length: u64| {
            let range =
                end..end.checked_add(length.try_into().ok()?).filter(|end| *end <= bytes.len())?;
            end = range.end;
            Some(range)
        };
        let key = take(table.next()?)?;
        for _ in 0..table.next()? {
            let name = store.add_name(&bytes[take(table.next()?)?]);
            store.fields.push(FieldRecord { name, data: take(table.next()?)? });
        }
        store.add_sample(&bytes[key], index, offset);
        store.chunk = Some(bytes.split_to(end));
        samples.extend(store.into_samples().map(|sample| sample.numbered(number)));
    }
    bytes.is_empty().then_some(samples)
}
