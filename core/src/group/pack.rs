//! Decides where finished samples keep their bytes, so that little is copied and little is kept alive.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;

use super::draft::Draft;
use crate::buffer::{Buffer, Recycler};
use crate::options::Arranged;
use crate::sample::{FieldRecord, Store, Streamed};
use crate::{Sample, Shard};

/// A sample bound for a shuffle buffer is copied out here, in parallel, if it has this many bytes.
/// The loader copies smaller ones itself: freeing what another thread allocated costs more than that.
const LARGE_SAMPLE: usize = 8 << 10;

/// The bytes being parsed.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub bytes: &'a [u8],
    /// The same bytes, if samples may keep them.
    pub shared: Option<&'a Bytes>,
}

impl Chunk<'_> {
    pub const NONE: Self = Self { bytes: &[], shared: None };
}

pub(super) struct Packer {
    /// The samples that lie in the current chunk. Their payloads' ranges point into it.
    shared: Store,
    payload_size: usize,
    recycler: Arc<Recycler>,
    /// Samples will wait in a shuffle buffer, where each must keep only its own bytes alive.
    separate: bool,
}

impl Packer {
    pub fn new(shard: Arc<Shard>, recycler: Arc<Recycler>, separate: bool) -> Self {
        Self { shared: Store::new(shard, Buffer::default()), payload_size: 0, recycler, separate }
    }

    #[inline]
    pub fn add(
        &mut self,
        (draft, index): (&Draft, u64),
        fields: &[Arranged],
        spill: Option<Buffer>,
        chunk: Chunk,
        out: &mut Vec<Sample>,
    ) {
        let size: usize = fields.iter().map(|(_, data)| data.len()).sum();
        if spill.is_none() && !(self.separate && size >= LARGE_SAMPLE) {
            self.payload_size += size;
            for (name, data) in fields {
                let name = self.shared.add_name(name);
                self.shared.fields.push(FieldRecord { name, data: data.clone() });
            }
            self.shared.add_sample(&draft.key, index, draft.offset);
            return;
        }
        self.flush(chunk, out);
        let is_spilled = spill.is_some();
        let mut own = spill.unwrap_or_default();
        let names =
            fields.iter().map(|(name, _)| name.len() + 1).sum::<usize>() + draft.key.len() + 1;
        self.reserve(&mut own, names + if is_spilled { 0 } else { size });
        let mut store = Store::new(self.shared.shard.clone(), own);
        for (name, data) in fields {
            let data =
                if is_spilled { data.clone() } else { store.add_bytes(&chunk.bytes[data.clone()]) };
            let name = store.add_name(name);
            store.fields.push(FieldRecord { name, data });
        }
        store.add_sample(&draft.key, index, draft.offset);
        if !draft.stubs.is_empty() {
            store.streamed = Some(Box::new(Streamed::Stubs(draft.stubs.clone())));
        }
        out.extend(store.into_samples());
    }

    /// If this fails, the buffer grows by itself, by no more than a chunk.
    fn reserve(&self, buffer: &mut Buffer, more: usize) {
        let _ = self.recycler.grow(buffer, buffer.len() + more);
    }

    /// Hands out the samples that lie in the chunk.
    pub fn flush(&mut self, chunk: Chunk, out: &mut Vec<Sample>) {
        if self.shared.samples.is_empty() {
            return;
        }
        let mut next =
            Store::new(self.shared.shard.clone(), Buffer::with_capacity(self.shared.own.len()));
        next.samples.reserve_exact(self.shared.samples.len() + 1);
        next.fields.reserve_exact(self.shared.fields.len() + 4);
        let mut store = mem::replace(&mut self.shared, next);
        let payload_size = mem::take(&mut self.payload_size);
        match chunk.shared {
            Some(shared) if payload_size * 3 >= shared.len() => store.chunk = Some(shared.clone()),
            // Mostly headers or unwanted fields: a copy frees the read buffer while it is still warm.
            _ => {
                self.reserve(&mut store.own, payload_size);
                for field in &mut store.fields {
                    let start = store.own.len();
                    store.own.extend_from_slice(&chunk.bytes[field.data.clone()]);
                    field.data = start..store.own.len();
                }
            }
        }
        out.extend(store.into_samples());
    }
}
