//! Which decoder a column gets if it names none.

use wds_core::Result;
use wds_core::codec::{self, Codec};

use crate::spec::Settings;

pub(crate) const NAME_A_DECODER: &str =
    "Name one of integer, float, text, bytes, array, image or audio, as in age:integer";

pub(crate) fn decoder_by_suffix(fields: &[String], settings: &Settings) -> Result<&'static str> {
    let agreed = |decoder: fn(&str) -> &'static str| {
        Some(decoder(&fields[0])).filter(|first| fields.iter().all(|it| decoder(it) == *first))
    };
    match agreed(usual) {
        // Programs rely on these bytes. Settings that bytes do not have show that more is wanted.
        Some("bytes") if !settings.has_other_than(&["dtype", "fill", "packed"]) => Some("bytes"),
        _ => agreed(on_request),
    }
    .ok_or_else(|| settings.mistake("the suffixes ask for different decoders", NAME_A_DECODER))
}

fn usual(field: &str) -> &'static str {
    match (Codec::of(field.as_bytes()), codec::suffix(field.as_bytes())) {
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
    }
}

fn on_request(field: &str) -> &'static str {
    match codec::suffix(field.as_bytes()) {
        b"gif" | b"bmp" | b"tif" | b"tiff" => "image",
        b"opus" | b"m4a" | b"aac" | b"sph" => "audio",
        b"safetensors" => "array",
        _ => usual(field),
    }
}
