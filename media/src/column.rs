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
use crate::dice::Dice;
use crate::image::{self, ImageColumn, ImageShelf};
use crate::members::{self, Path};
use crate::numbers::Number;
use crate::packed;
use crate::scalars::{self, Classes, IntegerColumn};
use crate::spec::{Entry, Settings};
use crate::suffixes::{NAME_A_DECODER, decoder_by_suffix};
use crate::value::{Value, doubt};

pub(crate) struct Column {
    pub name: String,
    pub alternatives: Vec<String>,
    /// The member of JSON that it holds, instead of the whole field.
    path: Option<Path>,
    pub content: Content,
    /// What pads it, and stands for a missing value.
    pub fill: Number,
    /// Whether its values lie end to end in the rows of `pack_by`.
    pub is_packed: bool,
    /// The type and the shape of its first packed value, for rows that have lost all their samples.
    pub packed_form: OnceLock<(Element, Vec<u64>)>,
    /// Columns with equal seeds make equal random choices.
    seed: u64,
    /// The place of the earlier column of images that it must line up with.
    partner: Option<Partner>,
}

#[derive(Clone, Copy)]
enum Partner {
    Like(usize),
    /// It has the same seed, or this holds labels and has none. A crop that differs is warned of.
    Expected(usize),
}

pub(crate) enum Content {
    Integer(IntegerColumn),
    Float(Element),
    Text,
    /// Numbers without a header.
    Bytes(Element),
    Array(ArrayColumn),
    Image(Box<ImageColumn>),
    Audio(AudioColumn),
}

/// What all columns and threads share.
pub(crate) struct Workshop {
    pub options: Options,
    /// Those of the manifest.
    pub classes: Classes,
    /// Whether to decode even the parts that a crop leaves out, to find all damage.
    pub is_thorough: bool,
    images: ImageShelf,
    sounds: AudioShelf,
}

/// One sample, on its way through the columns.
pub(crate) struct Input<'a> {
    pub sample: &'a Sample,
    pub seed: u64,
    pub segment: Option<Segment>,
    /// What the columns before this one have made of it.
    pub earlier: &'a [Option<Value>],
}

impl Workshop {
    pub fn new(options: &Options, budget: &Arc<Budget>) -> Self {
        let mut options = options.clone();
        // This bounds what the core's codecs expand.
        options.max_member_size = options.max_decoded_size;
        let (images, sounds) = (ImageShelf::new(budget), AudioShelf::new(budget));
        Self { options, classes: Classes::new(), is_thorough: false, images, sounds }
    }
}

impl Column {
    pub fn new(
        entry: Entry,
        (options, bucket): (&Options, Option<[u64; 2]>),
        earlier: &[Self],
    ) -> Result<Self> {
        let Entry { name, alternatives, decoder, mut settings } = entry;
        let decoder = decoder.map_or_else(|| decoder_by_suffix(&alternatives, &settings), Ok)?;
        let (mut path, mut seed, mut like) = (None, None, None);
        if matches!(decoder, "integer" | "float" | "text" | "array") {
            path = settings.take("path", Path::EXPECTED, Path::parse)?;
        } else if matches!(decoder, "image" | "audio") {
            seed = settings.take("seed", "a whole number", |seed| seed.parse().ok())?;
        }
        let limit = options.max_decoded_size;
        let content = match decoder {
            "integer" => Content::Integer(IntegerColumn::new(&mut settings)?),
            "float" => {
                let is_float = |it: &Element| it.name().contains("float");
                let named = |name| Element::named(name).filter(is_float);
                let element =
                    settings.take("dtype", "float16, bfloat16, float32 or float64", named)?;
                Content::Float(element.unwrap_or(Element::Float32))
            }
            "text" => Content::Text,
            "bytes" => Content::Bytes(settings.element()?.unwrap_or(Element::Uint8)),
            "array" => {
                let is_json =
                    path.is_some() || Codec::of(alternatives[0].as_bytes()) == Codec::Json;
                Content::Array(ArrayColumn::new(&mut settings, is_json)?)
            }
            "image" => {
                like =
                    settings.take("like", "the name of a column of images before it", |name| {
                        earlier.iter().position(|it| it.name == name && it.image().is_some())
                    })?;
                let leader = like.and_then(|place| earlier[place].image());
                let names = [&name, &alternatives[0]].map(String::as_str);
                Content::Image(
                    ImageColumn::new(&mut settings, names, (bucket, leader), limit)?.into(),
                )
            }
            "audio" => Content::Audio(AudioColumn::new(&mut settings, limit)?),
            other => {
                return Err(
                    settings.mistake(&format!("there is no decoder \"{other}\""), NAME_A_DECODER)
                );
            }
        };
        let is_packed = options.packs()
            && matches!(
                content,
                Content::Bytes(_) | Content::Array(ArrayColumn { joins_rows: false, .. })
            )
            && settings.take("packed", "true or false", |it| it.parse().ok())?.unwrap_or(true);
        let holds_labels = matches!(&content, Content::Image(image) if image.holds_values());
        let goes_with = |other: &Self| {
            other.image().is_some() && seed.map_or(holds_labels, |seed| other.seed == seed)
        };
        let expected = earlier.iter().position(goes_with).filter(|_| decoder == "image");
        let column = Self {
            is_packed,
            packed_form: OnceLock::new(),
            fill: content.fill(&mut settings)?,
            seed: seed.unwrap_or_else(|| Generator::digest(0, name.as_bytes())),
            partner: like.map(Partner::Like).or(expected.map(Partner::Expected)),
            name,
            alternatives,
            path,
            content,
        };
        column.check(settings, options, earlier).map(|()| column)
    }

    fn check(&self, settings: Settings, options: &Options, earlier: &[Self]) -> Result<()> {
        let is_typed = !matches!(self.content, Content::Array(ArrayColumn { element: None, .. }));
        if is_typed && let Err(error) = self.fill.write(self.least_form().0, &mut Vec::new()) {
            return Err(settings.mistake(error.problem(), "Give another fill"));
        }
        let ends_in = |endings: [&str; 3]| endings.iter().any(|it| self.name.ends_with(it));
        if ends_in([".lengths", ".shapes", ".rates"])
            || (options.packs() && ends_in([".segments", ".positions", ".cu_seqlens"]))
            || earlier.iter().any(|it| it.reports_as(&self.name) || self.reports_as(&it.name))
        {
            return Err(settings.mistake(
                "the name is one for the tensors that describe a column",
                "Give another, as in name=field",
            ));
        }
        settings.finish()
    }

    pub fn image(&self) -> Option<&ImageColumn> {
        if let Content::Image(image) = &self.content { Some(image) } else { None }
    }

    pub fn joins_rows(&self) -> bool {
        matches!(&self.content, Content::Array(array) if array.joins_rows)
    }

    pub fn reports(&self) -> bool {
        self.image().is_some_and(|image| image.reports)
    }

    fn reports_as(&self, name: &str) -> bool {
        self.reports()
            && matches!(name.strip_prefix(&self.name), Some(".crop" | ".flipped" | ".source"))
    }

    /// The bytes of each sample, if they are known beforehand and worth decoding in place.
    pub fn slot_size(&self) -> Option<usize> {
        let image = self.image()?;
        image.size.map(|size| image.element.bytes_for(&image.shape(size)) as usize)
    }

    /// The type and the least shape of its values, where the settings give them.
    pub fn least_form(&self) -> (Element, Option<Vec<u64>>) {
        match &self.content {
            Content::Integer(_) => (Element::Int64, Some(vec![])),
            Content::Float(element) => (*element, Some(vec![])),
            Content::Text => (Element::Uint8, Some(vec![0])),
            Content::Bytes(element) => (*element, Some(vec![0])),
            Content::Array(array) => {
                (array.element.unwrap_or(Element::Float32), array.least_shape())
            }
            Content::Image(image) => {
                (image.element, Some(image.shape(image.size.unwrap_or_default())))
            }
            Content::Audio(audio) => (Element::Float32, Some(audio.least_shape())),
        }
    }

    /// Nothing if the field is missing and may be. `slot` is there if the column has a slot size.
    pub fn decode(
        &self,
        input: &Input,
        slot: Option<&mut [u8]>,
        workshop: &Workshop,
    ) -> Result<Option<Value>> {
        let (sample, options) = (input.sample, &workshop.options);
        let may_lack = options.on_missing == OnMissing::Empty;
        let (position, field) =
            match self.position_in(sample).and_then(|at| Some((at, sample.field(at)?))) {
                Some((_, field)) if may_lack && field.data().is_empty() => return Ok(None),
                Some(found) => found,
                None if may_lack => return Ok(None),
                None => return Err(self.missing(sample)),
            };
        let decode = || {
            let bytes = match codec::unwrapped(field.name(), field.data(), options)? {
                Cow::Borrowed(_) => Bytes::from_owner(Payload(sample.clone(), position)),
                Cow::Owned(plain) => plain.into(),
            };
            match &self.path {
                Some(path) => {
                    self.value(&bytes.slice_ref(path.find(&bytes)?), input, slot, workshop)
                }
                None => self.value(&bytes, input, slot, workshop),
            }
        };
        // A library that trips over a damaged file must not take the whole epoch with it.
        let decoded = std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode));
        let placed = |error: Error| {
            let remedy = error.remedy().replace("max_member_size", "max_decoded_size");
            error.with_remedy(remedy).in_member(&[sample.key(), b".", field.name()].concat())
        };
        match decoded.unwrap_or_else(|_| Err(bad_field("the decoder failed on these bytes"))) {
            Ok(value) => {
                if self.is_packed {
                    self.packed_form.get_or_init(|| (value.element, value.shape.clone()));
                }
                Ok(Some(Value { doubt: value.doubt.map(placed), ..value }))
            }
            Err(error) if may_lack && error.kind() == Kind::MissingField => Ok(None),
            Err(error) => Err(placed(error)),
        }
    }

    /// That of the field which it is made of.
    fn position_in(&self, sample: &Sample) -> Option<usize> {
        let find =
            |name: &String| sample.fields().position(|field| field.name() == name.as_bytes());
        self.alternatives.iter().find_map(find)
    }

    fn value(
        &self,
        bytes: &Bytes,
        input: &Input,
        slot: Option<&mut [u8]>,
        workshop: &Workshop,
    ) -> Result<Value> {
        let Workshop { options, is_thorough, .. } = workshop;
        let segment = input.segment.filter(|_| self.is_packed);
        let dice = Dice { sample: input.seed, column: self.seed };
        match &self.content {
            Content::Integer(column) => {
                column.decode(bytes, self.path.is_some(), &workshop.classes)
            }
            Content::Float(element) => scalars::number(bytes, *element),
            Content::Text if self.path.is_some() => {
                numbers(Element::Uint8, &members::text(bytes)?.into(), None)
            }
            Content::Text => codec::text(bytes).and_then(|_| numbers(Element::Uint8, bytes, None)),
            Content::Bytes(element) => numbers(*element, bytes, segment),
            Content::Array(array) => array.decode(bytes, segment, options),
            Content::Image(column) => self.picture((column, bytes, dice), input, slot, workshop),
            Content::Audio(column) => {
                let span = column.span(|name| members::number_in(input.sample, name, options))?;
                audio::decode(column, (bytes, span, dice), *is_thorough, &workshop.sounds)
            }
        }
    }

    fn picture(
        &self,
        (column, bytes, dice): (&ImageColumn, &[u8], Dice),
        input: &Input,
        slot: Option<&mut [u8]>,
        workshop: &Workshop,
    ) -> Result<Value> {
        let placement_at =
            |place: usize| input.earlier[place].as_ref()?.placement.as_deref().copied();
        let leader = match self.partner {
            Some(Partner::Like(place)) => Some(placement_at(place).ok_or_else(|| {
                Error::new(Kind::MissingField, "its image is missing", "Set `on_missing`")
            })?),
            _ => None,
        };
        let order = image::Order { column, dice, leader, is_thorough: workshop.is_thorough };
        let mut value = image::decode(bytes, order, slot, &workshop.images)?;
        if let Some(Partner::Expected(place)) = self.partner
            && let Some((own, other)) = value.placement.as_deref().zip(placement_at(place))
            && !own.shows_same_as(other)
        {
            let problem = format!(
                "the column \"{}\" shows another part than the image that it seems to go with",
                self.name
            );
            value.doubt = Some(doubt(problem, "Have it follow that image, as in like=image"));
        }
        Ok(value)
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
            "In `decode`, name each field that a sample may have, as in jpg;png. Otherwise check `fields`, or set `on_missing` to skip or empty",
        )
    }
}

impl Content {
    pub fn decoder(&self) -> &'static str {
        match self {
            Self::Integer(_) => "integer",
            Self::Float(_) => "float",
            Self::Text => "text",
            Self::Bytes(_) => "bytes",
            Self::Array(_) => "array",
            Self::Image(_) => "image",
            Self::Audio(_) => "audio",
        }
    }

    fn fill(&self, settings: &mut Settings) -> Result<Number> {
        let usual = match self {
            Self::Image(image) => return Ok(image.padding()),
            Self::Audio(_) => return Ok(Number::Whole(0)),
            Self::Integer(_) => Number::Whole(-1),
            Self::Float(_) => Number::Real(f64::NAN),
            _ => Number::Whole(0),
        };
        Ok(settings.take("fill", "a number", Number::parse)?.unwrap_or(usual))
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
