//! Makes stored images smaller, once, so that every epoch has less to read and to decode.

use std::sync::Arc;

use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use wds_core::budget::Budget;
use wds_core::codec::{self, bad_field};
use wds_core::{Error, Options, Result, Sample, Warning};

use crate::decoder::Decoder;
use crate::edit::Edit;
use crate::memory::Heap;
use crate::value::{Value, in_sample};

/// Turns some fields of samples into JPEG images whose shorter side is within a limit.
pub struct Shrinker {
    decoder: Decoder,
    quality: Option<u8>,
}

impl Shrinker {
    /// Without a `quality`, a JPEG that is small enough stays as it is.
    pub fn new(
        fields: &[String],
        (side, quality): (Option<u32>, Option<u8>),
        options: &Options,
        memory: u64,
    ) -> Result<Self> {
        let shrink = side.map(|side| format!("shrink={side}, ")).unwrap_or_default();
        let column = |field: &String| format!("{field}:image({shrink}filter=bicubic)");
        let mut options = options.clone();
        options.decode = Vec::from_iter(fields.iter().map(column)).join(",");
        options.set("on_missing", "empty")?;
        let mut decoder = Decoder::new(&options, Arc::new(Heap), &Budget::new(memory))?;
        decoder.workshop.is_thorough = true;
        Ok(Self { decoder, quality })
    }

    /// Has `edit` replace the sample's images. Returns how many it has, and the doubts that are new.
    pub fn shrink(&self, sample: &Sample, edit: &mut Edit) -> Result<(usize, Vec<Warning>)> {
        let (columns, mut names) = (self.decoder.usual_columns(), Vec::new());
        let values = self.decoder.values(columns, (sample, 0, None), |_| None)?;
        for (column, value) in columns.iter().zip(&values) {
            let (old, Some(value)) = (&column.name, value) else { continue };
            let stem = old.strip_suffix(".gz").unwrap_or(old).rsplit_once('.');
            let new = stem.map_or("jpg".into(), |(stem, _)| format!("{stem}.jpg"));
            if names.contains(&new) || (new != *old && sample.get(&new).is_some()) {
                let problem = format!("the field {old} would replace this sample's {new}");
                let remedy = "Rename it with --fields, or leave it out of --images";
                return Err(in_sample(Error::usage(problem, remedy), sample));
            }
            let stored = sample.get(old).unwrap_or_default();
            let stored = codec::unwrapped(old.as_bytes(), stored, self.decoder.options())?;
            edit.remove(old);
            edit.set(&new, self.encoded(value, &stored)?);
            names.push(new);
        }
        Ok((names.len(), self.decoder.new_doubts(sample, &values)))
    }

    fn encoded(&self, value: &Value, stored: &[u8]) -> Result<Vec<u8>> {
        const USUAL_QUALITY: u8 = 90;
        let placement = value.placement.as_deref().copied().unwrap_or_default();
        let is_smaller = placement.output != placement.source;
        if self.quality.is_none() && !is_smaller && stored.starts_with(b"\xff\xd8") {
            return Ok(stored.to_vec());
        }
        let unfit =
            |cause: &dyn std::fmt::Display| bad_field(format!("this image fits no JPEG: {cause}"));
        let side = |length: u32| u16::try_from(length).map_err(|_| unfit(&"it is too long"));
        let (width, height) = (side(placement.output.width)?, side(placement.output.height)?);
        let mut jpeg = Vec::new();
        let mut encoder = Encoder::new(&mut jpeg, self.quality.unwrap_or(USUAL_QUALITY));
        encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
        // The pixels stay as they lie, as masks and boxes expect, so `orient` still needs the note.
        if let Some(exif) = placement.ignored_turn.to_exif() {
            encoder.add_exif_metadata(&exif).map_err(|error| unfit(&error))?;
        }
        encoder
            .encode(&value.data, width, height, ColorType::Rgb)
            .map_err(|error| unfit(&error))?;
        Ok(jpeg)
    }
}
