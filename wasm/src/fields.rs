//! The codecs of fields.

use wasm_bindgen::prelude::*;
use wds_core::codec::{self, Codec};
use wds_core::{Error, text};

use crate::boundary::{Outcome, options};

#[wasm_bindgen(js_name = codecOf)]
pub fn codec_of(field: &str) -> String {
    Codec::of(field.as_bytes()).name().to_owned()
}

#[wasm_bindgen(js_name = suffixOf)]
pub fn suffix_of(field: &str) -> String {
    String::from_utf8_lossy(codec::suffix(field.as_bytes())).into_owned()
}

#[wasm_bindgen]
pub fn printable(name: &[u8]) -> String {
    text::printable(name).into_owned()
}

#[wasm_bindgen]
pub fn unwrap(field: &str, bytes: &[u8], settings: Vec<String>) -> Outcome<Vec<u8>> {
    let plain = codec::unwrapped(field.as_bytes(), bytes, &options(&settings)?);
    Ok(plain.map_err(in_field(field))?.into_owned())
}

#[wasm_bindgen(getter_with_clone)]
pub struct Decoded {
    pub name: String,
    pub dtype: String,
    pub shape: Vec<f64>,
    /// With `float32` for `float16`.
    pub data: Vec<u8>,
}

/// With `is_lenient`, an array of a `.npz` that cannot be decoded has no `dtype`, and its name says why.
#[wasm_bindgen]
pub fn arrays(
    field: &str,
    bytes: &[u8],
    settings: Vec<String>,
    is_lenient: bool,
) -> Outcome<Vec<Decoded>> {
    let options = options(&settings)?;
    let plain = codec::unwrapped(field.as_bytes(), bytes, &options).map_err(in_field(field))?;
    let mut others = Vec::new();
    let mut pass_over = |name: &str, error: Error| {
        let (name, (dtype, shape, data)) =
            (format!("{name}: {}", error.problem()), Default::default());
        others.push(Decoded { name, dtype, shape, data });
        if is_lenient { Ok(()) } else { Err(error) }
    };
    let arrays = Codec::of(field.as_bytes())
        .some_arrays(&plain, &options, &mut pass_over)
        .map_err(in_field(field))?;
    let convert = |array: codec::Array| Decoded {
        name: array.name.clone(),
        dtype: array.element.name().to_owned(),
        shape: array.shape.iter().map(|length| *length as f64).collect(),
        data: array.widened().data.into_owned(),
    };
    Ok(arrays.into_iter().map(convert).chain(others).collect())
}

fn in_field(field: &str) -> impl Fn(Error) -> Error {
    |error| error.in_member(field.as_bytes())
}
