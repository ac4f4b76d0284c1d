//! A node's answer: some batches as one safetensors file.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::report::Report;
use super::request::Request;
use super::safetensors::{self, Header};
use super::samples;
use crate::codec::Element;
use crate::compact::crc32;
use crate::layout::Layout;
use crate::{Batch, Counters, Plan, Sample, Segment, ShardList, Tensor, Warning};

/// The first steps of a request, or all.
pub struct Answer {
    /// One for each of those steps.
    pub batches: Vec<Batch>,
    /// What the node met while it made them.
    pub warnings: Vec<Warning>,
    /// Likewise.
    pub counters: Counters,
}

#[derive(Deserialize, Serialize)]
struct Metadata {
    /// The CRC-32 of the request, so that a proxy cannot mix up two answers.
    request: u32,
    steps: Vec<Step>,
    warnings: Vec<Report>,
    counters: BTreeMap<String, u64>,
}

#[derive(Deserialize, Serialize)]
struct Step {
    step: u64,
    padding: usize,
    bucket: Option<[u64; 2]>,
    rows: u64,
    segments: Vec<[u64; 4]>,
    tensors: Vec<String>,
}

impl Step {
    fn of(batch: &Batch) -> Self {
        let numbers = |it: &Segment| [it.row, it.start, it.length, it.sample_length];
        Self {
            step: batch.step(),
            padding: batch.padding(),
            bucket: batch.bucket(),
            rows: batch.row_count(),
            segments: batch.segments().iter().map(numbers).collect(),
            tensors: batch.tensors().iter().map(|tensor| tensor.name().into()).collect(),
        }
    }

    /// Those in the file, in its order. The first two hold the samples.
    fn names(&self) -> impl Iterator<Item = String> {
        let tensors = self.tensors.iter().map(|name| format!("{}/{name}", self.step));
        ["table", "bytes"].map(|name| format!("{}:{name}", self.step)).into_iter().chain(tensors)
    }

    fn into_batch(self, samples: Vec<Sample>, tensors: Vec<Tensor>) -> Option<Batch> {
        let segment = |[row, start, length, sample_length]: [u64; 4]| Segment {
            row,
            start,
            length,
            sample_length,
        };
        let segments = self.segments.into_iter().map(segment).collect();
        let layout =
            Layout { bucket: self.bucket, row_count: self.rows, segments, ..Layout::default() };
        let memory = samples.iter().map(Sample::memory).sum::<u64>()
            + tensors.iter().map(|tensor| tensor.data().len() as u64).sum::<u64>();
        (self.padding <= samples.len()).then(|| Batch {
            samples: samples.into(),
            step: self.step,
            padding: self.padding,
            borrowed: 0,
            memory,
            tensors: Some(tensors.into()),
            layout: Some(Arc::new(layout)),
        })
    }
}

impl Answer {
    /// The file in pieces, of which the first is its header. The `decoded` fields are left out.
    pub fn encode(self, request: &[u8], decoded: &[String]) -> Vec<Bytes> {
        let mut contents = Vec::new();
        for batch in &self.batches {
            let (table, bytes) = samples::encode(batch.samples(), |field| {
                decoded.iter().all(|name| name.as_bytes() != field.name())
            });
            for (element, data) in [(Element::Uint64, table), (Element::Uint8, bytes)] {
                contents.push((element, vec![(data.len() / element.size()) as u64], data.into()));
            }
            let tensors = batch.tensors().iter();
            contents
                .extend(tensors.map(|it| (it.element(), it.shape().to_vec(), it.shared_data())));
        }
        let metadata = Metadata {
            request: crc32(request),
            steps: self.batches.iter().map(Step::of).collect(),
            warnings: self.warnings.iter().map(Report::from).collect(),
            counters: self.counters.iter().map(|(name, count)| (name.into(), count)).collect(),
        };
        let names = Vec::from_iter(metadata.steps.iter().flat_map(Step::names));
        let described = names
            .iter()
            .zip(&contents)
            .map(|(name, (element, shape, _))| (&name[..], *element, &shape[..]));
        let header =
            safetensors::header(serde_json::to_string(&metadata).unwrap_or_default(), described);
        [header.into()].into_iter().chain(contents.into_iter().map(|(.., data)| data)).collect()
    }
}

/// What an answer's header says will follow.
pub struct Outline {
    metadata: Metadata,
    /// In the file's order.
    pub parts: Vec<Part>,
}

/// One tensor of the file.
pub struct Part {
    /// Whether the trainer gets it as a tensor, so that its memory is the allocator's.
    pub is_column: bool,
    element: Element,
    shape: Vec<u64>,
}

impl Part {
    /// In bytes.
    pub fn size(&self) -> u64 {
        self.element.bytes_for(&self.shape)
    }
}

impl Outline {
    /// There is none unless the header's JSON answers this request, whose steps are `stride` apart.
    pub fn parse(json: &[u8], request: &Request, stride: u64) -> Option<Self> {
        let mut header: Header = serde_json::from_slice(json).ok()?;
        let (metadata, mut parts): (Metadata, _) =
            (serde_json::from_str(header.metadata()?).ok()?, Vec::new());
        for (place, name) in metadata.steps.iter().flat_map(|step| step.names().enumerate()) {
            let (element, shape) = header.take(&name)?;
            parts.push(Part { is_column: place >= 2, element, shape });
        }
        let fits = metadata.request == crc32(&request.to_json())
            && (1..=request.count).contains(&(metadata.steps.len() as u64))
            && (0..)
                .zip(&metadata.steps)
                .all(|(place, it)| it.step == request.step + place * stride);
        fits.then_some(Self { metadata, parts })
    }

    /// `contents` has the bytes of each part. There is no answer if they do not fit together.
    pub fn into_answer(
        self,
        contents: Vec<Bytes>,
        shards: &ShardList,
        plan: &Plan,
    ) -> Option<Answer> {
        let Metadata { steps, warnings, counters, .. } = self.metadata;
        let (mut parts, mut batches) = (self.parts.into_iter().zip(contents), Vec::new());
        for step in steps {
            let (table, bytes) = (parts.next()?.1, parts.next()?.1);
            let samples = samples::decode((&table, bytes), (shards, plan.census()))?;
            let tensor = |name: &String| {
                let (part, data) = parts.next()?;
                Tensor::new(name, part.element, part.shape, data)
            };
            let tensors = step.tensors.iter().map(tensor).collect::<Option<_>>()?;
            batches.push(step.into_batch(samples, tensors)?);
        }
        let counters = Counters::named(|name| counters.get(name).copied().unwrap_or(0));
        Some(Answer { batches, warnings: warnings.into_iter().map(Into::into).collect(), counters })
    }
}
