//! One array from a `.npy`, `.npz` or `.ten` field.

use std::borrow::Cow;

use wds_core::codec::{Array, Codec, Element, bad_field};
use wds_core::{Bytes, Options, Result, Segment};

use crate::numbers::convert;
use crate::packed;
use crate::spec::Settings;
use crate::value::{Value, check_size};

pub(crate) struct ArrayColumn {
    /// A name, or else a position.
    item: Option<String>,
    pub element: Option<Element>,
    /// Whether the samples' rows follow each other, with no axis for the samples and no padding.
    pub joins_rows: bool,
}

impl ArrayColumn {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        Ok(Self {
            item: settings.take("item", "a name or a position", |item| Some(item.to_owned()))?,
            element: settings.element()?,
            joins_rows: settings.switch("rows")?,
        })
    }

    pub fn decode(
        &self,
        bytes: &Bytes,
        segment: Option<Segment>,
        options: &Options,
    ) -> Result<Value> {
        let Array { element, mut shape, data, .. } = self.choose(bytes, options)?;
        if self.joins_rows && shape.is_empty() {
            return Err(bad_field("this array is a single number, and has no rows"));
        }
        let part = packed::cut(&mut shape, element, segment)?;
        let wanted = self.element.unwrap_or(element);
        check_size(
            || format!("an array of the shape {shape:?}"),
            wanted.bytes_for(&shape),
            options.max_decoded_size,
        )?;
        let data = match data {
            _ if wanted != element => convert(&data[part], element, wanted)?.into(),
            Cow::Borrowed(data) => bytes.slice_ref(&data[part]),
            Cow::Owned(data) if part.len() < data.len() => data[part].to_vec().into(),
            Cow::Owned(data) => data.into(),
        };
        Ok(Value::new(wanted, shape, data))
    }

    fn choose<'a>(&self, bytes: &'a [u8], options: &Options) -> Result<Array<'a>> {
        let codec = Codec::of_arrays(bytes);
        if let Some(item) = &self.item
            && let Some(array) = codec.array_named(item, bytes, options)?
        {
            return Ok(array);
        }
        let mut arrays = codec.arrays(bytes, options)?;
        let position =
            self.item.as_ref().map_or((arrays.len() == 1).then_some(0), |item| item.parse().ok());
        if let Some(position) = position.filter(|position| *position < arrays.len()) {
            return Ok(arrays.swap_remove(position));
        }
        let names: Vec<_> = arrays.iter().take(20).map(|array| &array.name).collect();
        let problem = format!("this field holds {} arrays, with the names {names:?}", arrays.len());
        Err(bad_field(problem).with_remedy("Choose one by its name or position, as in npz(item=0)"))
    }
}
