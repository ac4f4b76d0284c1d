//! A table's cell as the bytes of a field, in the form that the field's name announces.

use wds_core::codec::{self, Array, Codec, Element, bad_field};
use wds_core::{Error, Result};

use crate::json;
use crate::number::Number;
use crate::value::{Value, quoted};

/// There are none for a cell without a value.
pub(super) fn encode(field: &str, cell: Value) -> Result<Option<Vec<u8>>> {
    let codec = Codec::of(field.as_bytes());
    let is_blank = matches!(&cell, Value::Text(text) if text.trim().is_empty());
    let is_json = |text: &str| matches!(json::value(text.as_bytes()), Ok(Value::Nested(_)));
    Ok(Some(match (codec, cell) {
        (_, Value::Null) => return Ok(None),
        (_, Value::Bytes(bytes)) => bytes,
        (Codec::Integer | Codec::Npy, _) if is_blank => return Ok(None),
        (Codec::Npy, cell) => codec::encode_arrays(field, &[array(&cell.text())?])?,
        (Codec::Npz | Codec::Ten | Codec::Pickle | Codec::MessagePack, _) => {
            return Err(unwritable(field));
        }
        _ if field.ends_with(".gz") => return Err(unwritable(field)),
        (Codec::Integer, cell) => {
            let whole =
                cell.number().ok().and_then(Number::to_whole).and_then(|it| i64::try_from(it).ok());
            let problem = || {
                format!(
                    "{} is no whole number, which a field {field} must hold",
                    quoted(&cell.text())
                )
            };
            whole.ok_or_else(|| bad_field(problem()))?.to_string().into()
        }
        (Codec::Json, Value::Text(text)) if is_json(&text) => text.into(),
        (Codec::Json, cell) => cell.json().into(),
        (_, cell) => cell.text().into_owned().into(),
    }))
}

/// All cells as one JSON object.
pub(super) fn object(cells: &[(&str, Value)]) -> Value {
    let members = cells
        .iter()
        // pandas writes its index without a name.
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, cell)| format!("{}:{}", serde_json::Value::from(*name), cell.json()));
    Value::Nested(format!("{{{}}}", Vec::from_iter(members).join(",")))
}

fn unwritable(field: &str) -> Error {
    Error::usage(
        format!("a cell cannot be stored as {field}"),
        "End the name in --field with txt, json, cls or npy",
    )
}

/// Lists of whole numbers become int64, and others float32, which is what embeddings and latents are.
fn array(text: &str) -> Result<Array<'static>> {
    let (mut shape, mut numbers) = (Vec::new(), Vec::new());
    let unfit = || {
        bad_field(format!("{} is no list of numbers, or its lists differ in length", quoted(text)))
    };
    flatten(text.as_bytes(), 0, &mut shape, &mut numbers).ok_or_else(unfit)?;
    let whole = |number: &Number| {
        if let Number::Exact(digits, 0) = number { i64::try_from(*digits).ok() } else { None }
    };
    let (element, data): (_, Vec<u8>) = match numbers.iter().map(whole).collect::<Option<Vec<_>>>()
    {
        Some(all) => (Element::Int64, all.into_iter().flat_map(i64::to_le_bytes).collect()),
        None => (
            Element::Float32,
            numbers.iter().flat_map(|it| (it.to_float() as f32).to_le_bytes()).collect(),
        ),
    };
    if shape.iter().product::<u64>() != numbers.len() as u64 {
        return Err(unfit());
    }
    Ok(Array::new(element, shape, &data)?.into_owned())
}

fn flatten(
    text: &[u8],
    axis: usize,
    shape: &mut Vec<u64>,
    numbers: &mut Vec<Number>,
) -> Option<()> {
    let Some(elements) = json::elements(text).ok()? else {
        numbers.push(Number::parse(str::from_utf8(text).ok()?)?);
        return Some(());
    };
    if axis == shape.len() {
        shape.push(elements.len() as u64);
    }
    (shape[axis] == elements.len() as u64).then_some(())?;
    elements.into_iter().try_for_each(|element| flatten(element, axis + 1, shape, numbers))
}
