//! What one entry of `decode` asks for, and how it treats one sample.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use wds_core::budget::Budget;
use wds_core::codec::{self, Codec, Element, bad_field};
use wds_core::options::OnMissing;
use wds_core::text::printable;
use wds_core::{Bytes, Error, Generator, Kind, Options, Result, Sample, Segment};

use crate::arrays::ArrayColumn;
use crate::audio::{self, AudioColumn, AudioShelf};
use crate::image::{self, ImageColumn, ImageShelf};
use crate::numbers::Number;
use crate::packed;
use crate::spec::{Entry, Settings};
use crate::value::Value;

pub(crate) struct Column {
    pub name: String,
    pub alternatives: Vec<String>,
    pub content: Content,
    /// What pads it, and stands for a missing value.
    pub fill: Number,
    /// Whether its values lie end to end in the rows of `pack_by`.
    pub is_packed: bool,
    /// The type and the shape of its first packed value, for rows that have lost all their samples.
    pub packed_form: OnceLock<(Element, Vec<u64>)>,
    /// Columns with equal seeds make equal random choices.
    seed: u64,
}

pub(crate) enum Content {
    Integer,
    Text,
    /// Numbers without a header.
    Bytes(Element),
    Array(ArrayColumn),
    Image(ImageColumn),
    Audio(AudioColumn),
}

/// The scratch space that all threads share.
pub(crate) struct Shelves {
    image: ImageShelf,
    audio: AudioShelf,
}

impl Shelves {
    pub fn new(budget: &Arc<Budget>) -> Self {
        Self { image: ImageShelf::new(budget), audio: AudioShelf::new(budget) }
    }
}

impl Column {
    pub fn new(entry: Entry, options: &Options, bucket: Option<[u64; 2]>) -> Result<Self> {
        let Entry { name, alternatives, decoder, mut settings } = entry;
        let content = match decoder
            .map_or_else(|| decoder_by_suffix(&alternatives, &settings), Ok)?
        {
            "integer" => Content::Integer,
            "text" => Content::Text,
            "bytes" => Content::Bytes(settings.element()?.unwrap_or(Element::Uint8)),
            "array" => Content::Array(ArrayColumn::new(&mut settings)?),
            "image" => {
                Content::Image(ImageColumn::new(&mut settings, bucket, options.max_decoded_size)?)
            }
            "audio" => Content::Audio(AudioColumn::new(&mut settings, options.max_decoded_size)?),
            other => {
                return Err(
                    settings.mistake(&format!("there is no decoder \"{other}\""), NAME_A_DECODER)
                );
            }
        };
        let (mut fill, mut seed) = (None, None);
        match content {
            Content::Image(_) | Content::Audio(_) => {
                seed = settings.take("seed", "a whole number", |seed| seed.parse().ok())?
            }
            _ => fill = settings.take("fill", "a number", Number::parse)?,
        }
        let is_packed = options.packs()
            && matches!(
                content,
                Content::Bytes(_) | Content::Array(ArrayColumn { joins_rows: false, .. })
            )
            && settings.take("packed", "true or false", |it| it.parse().ok())?.unwrap_or(true);
        let column = Self {
            is_packed,
            packed_form: OnceLock::new(),
            fill: fill.unwrap_or(Number::Whole(if matches!(content, Content::Integer) {
                -1
            } else {
                0
            })),
            seed: seed.unwrap_or_else(|| Generator::digest(0, name.as_bytes())),
            name,
            alternatives,
            content,
        };
        let is_typed = !matches!(column.content, Content::Array(ArrayColumn { element: None, .. }));
        if is_typed && let Err(error) = column.fill.write(column.least_form().0, &mut Vec::new()) {
            return Err(settings.mistake(error.problem(), "Give another fill"));
        }
        let ends_in = |endings: [&str; 3]| endings.iter().any(|it| column.name.ends_with(it));
        if ends_in([".lengths", ".shapes", ".rates"])
            || (options.packs() && ends_in([".segments", ".positions", ".cu_seqlens"]))
        {
            return Err(settings.mistake(
                "the name is one for the tensors that describe a column",
                "Give another, as in name=field",
            ));
        }
        settings.finish().map(|()| column)
    }

    /// The bytes of each sample, if they are known beforehand and worth decoding in place.
    pub fn slot_size(&self) -> Option<usize> {
        let Content::Image(image) = &self.content else { return None };
        image.size.map(|size| image.element().bytes_for(&image.shape(size)) as usize)
    }

    /// The type and the least shape of its values, where the settings give them.
    pub fn least_form(&self) -> (Element, Option<Vec<u64>>) {
        match &self.content {
            Content::Integer => (Element::Int64, Some(vec![])),
            Content::Text => (Element::Uint8, Some(vec![0])),
            Content::Bytes(element) => (*element, Some(vec![0])),
            Content::Array(array) => (array.element.unwrap_or(Element::Float32), None),
            Content::Image(image) => {
                (image.element(), Some(image.shape(image.size.unwrap_or_default())))
            }
            Content::Audio(audio) => (Element::Float32, Some(audio.least_shape())),
        }
    }

    /// Nothing if the field is missing and may be. `slot` is there if the column has a slot size.
    pub fn decode(
        &self,
        (sample, seed, segment): (&Sample, u64, Option<Segment>),
        slot: Option<&mut [u8]>,
        shelves: &Shelves,
        options: &Options,
    ) -> Result<Option<Value>> {
        let may_lack = options.on_missing == OnMissing::Empty;
        let find =
            |name: &String| sample.fields().position(|field| field.name() == name.as_bytes());
        let found = self
            .alternatives
            .iter()
            .find_map(find)
            .and_then(|position| Some((position, sample.field(position)?)));
        let (position, field) = match found {
            Some((_, field)) if may_lack && field.data().is_empty() => return Ok(None),
            Some(found) => found,
            None if may_lack => return Ok(None),
            None => return Err(self.missing(sample)),
        };
        let segment = segment.filter(|_| self.is_packed);
        let mut random = Generator::keyed(&[seed, self.seed]);
        let decode = || {
            let bytes = match codec::unwrapped(field.name(), field.data(), options)? {
                Cow::Borrowed(_) => Bytes::from_owner(Payload(sample.clone(), position)),
                Cow::Owned(plain) => plain.into(),
            };
            match &self.content {
                Content::Integer => Ok(Value::new(
                    Element::Int64,
                    vec![],
                    codec::integer(&bytes)?.to_le_bytes().to_vec(),
                )),
                Content::Text => {
                    codec::text(&bytes).and_then(|_| numbers(Element::Uint8, &bytes, None))
                }
                Content::Bytes(element) => numbers(*element, &bytes, segment),
                Content::Array(array) => array.decode(&bytes, segment, options),
                Content::Image(image) => {
                    image::decode(image, (&bytes, &mut random), slot, &shelves.image)
                }
                Content::Audio(audio) => {
                    audio::decode(audio, (&bytes, &mut random), &shelves.audio)
                }
            }
        };
        // A library that trips over a damaged file must not take the whole epoch with it.
        let decoded = std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode));
        decoded
            .unwrap_or_else(|_| Err(bad_field("the decoder failed on these bytes")))
            .inspect(|value| {
                if self.is_packed {
                    self.packed_form.get_or_init(|| (value.element, value.shape.clone()));
                }
            })
            .map(Some)
            .map_err(|error| {
                let remedy = error.remedy().replace("max_member_size", "max_decoded_size");
                error.with_remedy(remedy).in_member(&[sample.key(), b".", field.name()].concat())
            })
    }

    fn missing(&self, sample: &Sample) -> Error {
        let seen: Vec<_> = sample.fields().take(50).map(|field| printable(field.name())).collect();
        let problem = format!(
            "this sample has no field {} to decode, only [{}]",
            self.alternatives.join(" or "),
            seen.join(", ")
        );
        Error::new(
            Kind::MissingField,
            problem,
            "Check `decode` against `fields`, or set `on_missing`",
        )
    }
}

/// A field's bytes, which keep their sample alive.
struct Payload(Sample, usize);

impl AsRef<[u8]> for Payload {
    fn as_ref(&self) -> &[u8] {
        self.0.field(self.1).map_or(&[], |field| field.data())
    }
}

fn numbers(element: Element, bytes: &Bytes, segment: Option<Segment>) -> Result<Value> {
    if !bytes.len().is_multiple_of(element.size()) {
        return Err(bad_field(format!(
            "{} bytes are no whole number of {}",
            bytes.len(),
            element.name()
        )));
    }
    let mut shape = vec![(bytes.len() / element.size()) as u64];
    let part = packed::cut(&mut shape, element, segment)?;
    Ok(Value::new(element, shape, bytes.slice(part)))
}

const NAME_A_DECODER: &str =
    "Name one of integer, text, bytes, array, image or audio, as in age:integer";

fn decoder_by_suffix(fields: &[String], settings: &Settings) -> Result<&'static str> {
    let decoder =
        |field: &String| match (Codec::of(field.as_bytes()), codec::suffix(field.as_bytes())) {
            (Codec::Integer, _) | (_, b"label") => "integer",
            (Codec::Text | Codec::Json, _) => "text",
            (Codec::Npy | Codec::Npz | Codec::Ten, _) => "array",
            (
                _,
                b"jpg" | b"jpeg" | b"jpe" | b"jfif" | b"img" | b"image" | b"png" | b"webp" | b"ppm"
                | b"pgm" | b"pbm" | b"pnm",
            ) => "image",
            (_, b"wav" | b"flac" | b"mp3" | b"ogg" | b"oga" | b"audio") => "audio",
            _ => "bytes",
        };
    let first = decoder(&fields[0]);
    if fields.iter().all(|field| decoder(field) == first) {
        return Ok(first);
    }
    Err(settings.mistake("the suffixes ask for different decoders", NAME_A_DECODER))
}
