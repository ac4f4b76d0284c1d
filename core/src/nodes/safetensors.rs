//! The header of a safetensors file. The crate of that name needs a whole file in one buffer, and an
//! answer's tensors each have their own.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::codec::Element;

const TYPES: [(Element, &str); 13] = [
    (Element::Bool, "BOOL"),
    (Element::Int8, "I8"),
    (Element::Int16, "I16"),
    (Element::Int32, "I32"),
    (Element::Int64, "I64"),
    (Element::Uint8, "U8"),
    (Element::Uint16, "U16"),
    (Element::Uint32, "U32"),
    (Element::Uint64, "U64"),
    (Element::Float16, "F16"),
    (Element::Float32, "F32"),
    (Element::Float64, "F64"),
    (Element::Bfloat16, "BF16"),
];

#[derive(Deserialize, Serialize)]
struct Entry {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: [u64; 2],
}

/// The header, with its length before it, for tensors that follow in this order.
pub(super) fn header<'a>(
    metadata: String,
    tensors: impl Iterator<Item = (&'a str, Element, &'a [u64])>,
) -> Vec<u8> {
    let (mut members, mut end) = (Map::new(), 0);
    members.insert("__metadata__".into(), json!({ "wds": metadata }));
    for (name, element, shape) in tensors {
        let dtype =
            TYPES.iter().filter(|(own, _)| *own == element).map(|(_, name)| *name).collect();
        let data_offsets = [end, end + element.bytes_for(shape)];
        end = data_offsets[1];
        members.insert(name.into(), json!(Entry { dtype, shape: shape.into(), data_offsets }));
    }
    let mut text = Value::Object(members).to_string().into_bytes();
    text.resize(text.len().next_multiple_of(8), b' ');
    [&(text.len() as u64).to_le_bytes()[..], &text].concat()
}

/// A header whose tensors are taken in the order in which they lie.
#[derive(Deserialize)]
pub(super) struct Header {
    #[serde(rename = "__metadata__")]
    metadata: HashMap<String, String>,
    #[serde(flatten)]
    entries: HashMap<String, Entry>,
    #[serde(skip)]
    taken: u64,
}

impl Header {
    pub fn metadata(&self) -> Option<&str> {
        self.metadata.get("wds").map(String::as_str)
    }

    /// The type and the shape of a tensor, if it is the next one.
    pub fn take(&mut self, name: &str) -> Option<(Element, Vec<u64>)> {
        let Entry { dtype, shape, data_offsets } = self.entries.remove(name)?;
        let (element, _) = TYPES.into_iter().find(|(_, name)| *name == dtype)?;
        let start = self.taken;
        self.taken = start.checked_add(element.bytes_for(&shape))?;
        (data_offsets == [start, self.taken]).then_some((element, shape))
    }
}
