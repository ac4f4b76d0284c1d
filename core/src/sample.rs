//! Samples, and the storage that neighbouring samples share.

use std::any::Any;
use std::ffi::CStr;
use std::fmt;
use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::Shard;
use crate::buffer::Buffer;
use crate::options::Arranged;

/// The samples of one stretch of a shard. Sharing it costs a sample one count and no allocation.
pub(crate) struct Store {
    pub shard: Arc<Shard>,
    /// The read buffer that holds the payloads. Without one they are in `own`.
    pub chunk: Option<Bytes>,
    /// Keys and field names, each followed by a zero byte for C.
    pub own: Buffer,
    pub samples: SmallVec<[SampleRecord; 1]>,
    pub fields: SmallVec<[FieldRecord; 3]>,
    pub streamed: Option<Box<Streamed>>,
    /// If its sample is joined from these, its payloads are all of theirs, counted end to end.
    parts: Vec<Sample>,
    attachment: Option<Attachment>,
}

/// What a binding's map has made of a sample, and what no field could hold.
#[doc(hidden)]
pub type Attachment = Box<dyn Any + Send + Sync + RefUnwindSafe>;

/// How a sample stands to a large member that is delivered in pieces.
pub(crate) enum Streamed {
    Piece(Piece),
    /// Where the stubs lie among its payloads. Each holds the offset of its member.
    Stubs(Vec<usize>),
}

/// A part of a large member.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// Where the member's header lies in its shard.
    pub member: u64,
    /// Where the piece lies in the member.
    pub start: u64,
}

#[derive(Clone)]
pub(crate) struct SampleRecord {
    pub index: u64,
    pub offset: u64,
    pub key: Range<usize>,
    pub fields: Range<usize>,
}

#[derive(Clone)]
pub(crate) struct FieldRecord {
    pub name: Range<usize>,
    pub data: Range<usize>,
}

impl Store {
    pub fn new(shard: Arc<Shard>, own: Buffer) -> Self {
        Self {
            shard,
            chunk: None,
            own,
            samples: SmallVec::new(),
            fields: SmallVec::new(),
            streamed: None,
            parts: Vec::new(),
            attachment: None,
        }
    }

    pub fn add_name(&mut self, name: &[u8]) -> Range<usize> {
        let range = self.add_bytes(name);
        self.own.push(0);
        range
    }

    pub fn add_bytes(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.own.len();
        self.own.extend_from_slice(bytes);
        start..self.own.len()
    }

    /// Adds a sample whose fields are those added since the last one.
    pub fn add_sample(&mut self, key: &[u8], index: u64, offset: u64) {
        let first_field = self.samples.last().map_or(0, |sample| sample.fields.end);
        let key = self.add_name(key);
        self.samples.push(SampleRecord {
            index,
            offset,
            key,
            fields: first_field..self.fields.len(),
        });
    }

    pub fn into_samples(self) -> impl Iterator<Item = Sample> {
        let count = self.samples.len();
        let memory = size_of::<Self>()
            + self.chunk.as_ref().map_or(0, Bytes::len)
            + self.own.capacity()
            + heap_size(&self.samples)
            + heap_size(&self.fields)
            + self.parts.iter().map(|part| part.memory() as usize).sum::<usize>();
        let memory = in_units((memory / count.max(1) + size_of::<Sample>()) as u64);
        (0..).zip(std::iter::repeat_n(Arc::new(self), count)).map(move |(position, store)| Sample {
            store,
            position,
            memory,
            number: NO_NUMBER,
        })
    }

    /// The sample of a store from [`Sample::store_for_joining`]. No payload is copied.
    pub fn joining(self, parts: Vec<Sample>) -> Option<Sample> {
        Self { parts, ..self }.into_samples().next()
    }

    #[inline]
    fn data(&self, range: &Range<usize>) -> &[u8] {
        if self.parts.is_empty() {
            return &self.payloads()[range.clone()];
        }
        let mut start = 0;
        for payloads in self.parts.iter().map(|part| part.store.payloads()) {
            if range.end - start <= payloads.len() {
                return &payloads[range.start - start..range.end - start];
            }
            start += payloads.len();
        }
        &[]
    }

    #[inline]
    fn payloads(&self) -> &[u8] {
        self.chunk.as_deref().unwrap_or(&self.own)
    }

    fn c_name(&self, name: &Range<usize>) -> &CStr {
        CStr::from_bytes_until_nul(&self.own[name.start..]).unwrap_or_default()
    }
}

fn heap_size<A: smallvec::Array>(records: &SmallVec<A>) -> usize {
    if records.spilled() { records.capacity() * size_of::<A::Item>() } else { 0 }
}

/// The neighbouring members of a shard that share a key.
///
/// Cloning is cheap, and a sample outlives the loader that made it. It may keep its read buffer
/// alive: use [`Sample::detached`] for one that is to be kept for long.
#[derive(Clone)]
pub struct Sample {
    store: Arc<Store>,
    position: u32,
    /// This sample's share of what its store keeps alive, in units.
    memory: u32,
    number: u64,
}

/// A shuffled epoch moves so many handles about that their size shows in its speed. Hence the 32 bits.
const MEMORY_UNIT: u64 = 16;
const NO_NUMBER: u64 = u64::MAX;

fn in_units(bytes: u64) -> u32 {
    bytes.div_ceil(MEMORY_UNIT).try_into().unwrap_or(u32::MAX)
}

impl Sample {
    /// The members' common name, directories included. It need not be UTF-8.
    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.store.own[self.record().key.clone()]
    }

    /// The key as a C string. Names never hold a zero byte.
    #[doc(hidden)]
    pub fn c_key(&self) -> &CStr {
        self.store.c_name(&self.record().key)
    }

    /// The shard that the sample came from.
    pub fn shard(&self) -> &Shard {
        &self.store.shard
    }

    /// The address of the shard that the sample came from.
    pub fn url(&self) -> &str {
        self.shard().url()
    }

    /// The sample's number in its shard, from 0. Skipped samples have numbers too, and so have those that
    /// a view leaves out.
    #[inline]
    pub fn index_in_shard(&self) -> u64 {
        self.record().index
    }

    /// The sample's number in the dataset, as a [`Plan`](crate::Plan) gives it and a request takes it. There is
    /// none without a manifest.
    #[inline]
    pub fn number(&self) -> Option<u64> {
        Some(self.number).filter(|number| *number != NO_NUMBER)
    }

    #[inline]
    pub(crate) fn numbered(self, number: u64) -> Self {
        Self { number, ..self }
    }

    /// Where the sample's first header lies in the decompressed shard.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.record().offset
    }

    /// The fields, in stored order or in that of the `fields` option.
    #[inline]
    pub fn fields(&self) -> impl ExactSizeIterator<Item = Field<'_>> + Clone {
        self.field_records().iter().map(|record| Field { store: &self.store, record })
    }

    /// The field at a position.
    #[inline]
    pub fn field(&self, position: usize) -> Option<Field<'_>> {
        self.field_records().get(position).map(|record| Field { store: &self.store, record })
    }

    /// The bytes of the field with this name.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.fields().find(|field| field.name() == name.as_ref()).map(|field| field.data())
    }

    /// If this is no sample, but a piece of a large member with the bytes as its one field. Such pieces
    /// come before their sample, and only to a caller that has asked for them.
    #[doc(hidden)]
    #[inline]
    pub fn piece(&self) -> Option<Piece> {
        let Streamed::Piece(piece) = self.store.streamed.as_deref()? else { return None };
        Some(*piece)
    }

    /// An equal sample that keeps only its own bytes alive.
    pub fn detached(self) -> Self {
        let has_little_slack = self.store.own.capacity() <= self.store.own.len() / 4 * 5;
        let has_own_bytes = self.store.chunk.is_none() && self.store.parts.is_empty();
        if has_own_bytes && self.store.samples.len() == 1 && has_little_slack {
            return self;
        }
        self.with_fields(self.fields().map(|field| (field.name(), field.data())))
    }

    /// A sample with this one's key and place, and copies of these names and bytes as its fields.
    #[doc(hidden)]
    pub fn with_fields<'a>(
        &self,
        fields: impl Iterator<Item = (&'a [u8], &'a [u8])> + Clone,
    ) -> Self {
        let field_bytes = fields.clone().map(|(name, data)| name.len() + 1 + data.len());
        let size = self.key().len() + 1 + field_bytes.sum::<usize>();
        let mut store = Store::new(self.store.shard.clone(), Buffer::with_capacity(size));
        for (name, data) in fields {
            let (data, name) = (store.add_bytes(data), store.add_name(name));
            store.fields.push(FieldRecord { name, data });
        }
        store.add_sample(self.key(), self.index_in_shard(), self.offset());
        store.into_samples().next().unwrap_or_else(|| self.clone()).numbered(self.number)
    }

    /// For a sample that [`with_fields`](Self::with_fields) has just made. `size` counts toward its memory.
    #[doc(hidden)]
    pub fn attach(&mut self, attachment: Attachment, size: u64) {
        if let Some(store) = Arc::get_mut(&mut self.store) {
            store.attachment = Some(attachment);
            self.memory = self.memory.saturating_add(in_units(size));
        }
    }

    /// What was attached to it, if that is of this type.
    #[doc(hidden)]
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        <dyn Any>::downcast_ref(self.store.attachment.as_deref()?)
    }

    /// The fields of all these parts, with their places in a sample that is joined from them.
    pub(crate) fn fields_end_to_end(parts: &[Self]) -> SmallVec<[Arranged<'_>; 8]> {
        let (mut fields, mut start) = (SmallVec::new(), 0);
        for part in parts {
            for field in part.fields() {
                let data = &field.record.data;
                fields.push((field.name(), start + data.start..start + data.end));
            }
            start += part.store.payloads().len();
        }
        fields
    }

    /// A store with this sample's key and place, and some of the [joined fields](Self::fields_end_to_end).
    pub(crate) fn store_for_joining(&self, fields: &[Arranged]) -> Store {
        let names = fields.iter().map(|(name, _)| name.len() + 1).sum::<usize>();
        let own = Buffer::with_capacity(names + self.key().len() + 1);
        let mut store = Store::new(self.store.shard.clone(), own);
        for (name, data) in fields {
            let name = store.add_name(name);
            store.fields.push(FieldRecord { name, data: data.clone() });
        }
        store.add_sample(self.key(), self.index_in_shard(), self.offset());
        store
    }

    /// Its share of the bytes that it keeps alive.
    #[doc(hidden)]
    #[inline]
    pub fn memory(&self) -> u64 {
        u64::from(self.memory) * MEMORY_UNIT
    }

    /// Whether other samples keep the same bytes alive.
    pub(crate) fn has_neighbours(&self) -> bool {
        self.store.samples.len() > 1
    }

    /// What the sample counts for in the shuffle buffer. The order depends on it, so the formula is
    /// frozen and the same on every platform.
    pub(crate) fn weight(&self) -> u64 {
        let fields = self.field_records().iter().map(|f| (f.name.len() + f.data.len()) as u64 + 32);
        256 + self.key().len() as u64 + fields.sum::<u64>()
    }

    #[inline]
    fn record(&self) -> &SampleRecord {
        &self.store.samples[self.position as usize]
    }

    #[inline]
    fn field_records(&self) -> &[FieldRecord] {
        &self.store.fields[self.record().fields.clone()]
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sample")
            .field("key", &self.c_key())
            .field("fields", &self.fields().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}

/// One member of a sample.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    store: &'a Store,
    record: &'a FieldRecord,
}

impl<'a> Field<'a> {
    /// The lower-cased part of the member's name after the key, or the name that `fields` gave it.
    #[inline]
    pub fn name(&self) -> &'a [u8] {
        &self.store.own[self.record.name.clone()]
    }

    /// The name as a C string.
    #[doc(hidden)]
    pub fn c_name(&self) -> &'a CStr {
        self.store.c_name(&self.record.name)
    }

    /// If the member has come in [pieces](Sample::piece) instead, the offset that they carry.
    #[doc(hidden)]
    pub fn stub(&self) -> Option<u64> {
        let Streamed::Stubs(stubs) = self.store.streamed.as_deref()? else { return None };
        let offset =
            self.data().try_into().ok().filter(|_| stubs.contains(&self.record.data.start));
        offset.map(u64::from_le_bytes)
    }

    /// The member's bytes.
    #[inline]
    pub fn data(&self) -> &'a [u8] {
        self.store.data(&self.record.data)
    }
}

impl fmt::Debug for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({} bytes)", self.c_name(), self.data().len())
    }
}
