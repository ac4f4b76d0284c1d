//! One array from a `.npy`, `.npz`, `.ten` or safetensors field, or from a list in JSON.

use std::borrow::Cow;

use safetensors::{Dtype, SafeTensors};
use wds_core::codec::{Array, Codec, Element, bad_field};
use wds_core::{Bytes, Options, Result, Segment};

use crate::numbers::convert;
use crate::spec::{Settings, list};
use crate::value::{Value, check_size};
use crate::{members, packed};

pub(crate) struct ArrayColumn {
    /// A name, or else a position.
    item: Option<String>,
    pub element: Option<Element>,
    /// Whether the samples' rows follow each other, with no axis for the samples and no padding.
    pub joins_rows: bool,
    is_json: bool,
    /// The lengths of the axes after the first, if they are given.
    inner: Option<Vec<u64>>,
}

impl ArrayColumn {
    pub fn new(settings: &mut Settings, is_json: bool) -> Result<Self> {
        let (mut item, mut inner) = (None, None);
        if is_json {
            inner = settings.take("inner", "lengths such as 4 or 17x3", |text| list(text, 'x'))?;
        } else {
            item = settings.take("item", "a name or a position", |item| Some(item.to_owned()))?;
        }
        let element = settings.element()?.or(is_json.then_some(Element::Float32));
        Ok(Self { item, element, joins_rows: settings.switch("rows")?, is_json, inner })
    }

    pub fn least_shape(&self) -> Option<Vec<u64>> {
        self.inner.as_ref().map(|inner| [&[0], &inner[..]].concat())
    }

    pub fn decode(
        &self,
        bytes: &Bytes,
        segment: Option<Segment>,
        options: &Options,
    ) -> Result<Value> {
        let (element, mut shape, data) = match self.element.filter(|_| self.is_json) {
            Some(element) => {
                let (shape, data) = members::array(bytes, element, options.max_decoded_size)?;
                (element, self.with_inner_axes(shape)?, Cow::Owned(data))
            }
            None => self.choose(bytes, options).map(|it| (it.element, it.shape, it.data))?,
        };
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

    fn with_inner_axes(&self, shape: Vec<u64>) -> Result<Vec<u64>> {
        match self.least_shape() {
            Some(least) if shape == [0] => Ok(least),
            Some(least) if shape.get(1..) != least.get(1..) => {
                Err(bad_field(format!("these lists have the shape {shape:?}, against `inner`")))
            }
            _ => Ok(shape),
        }
    }

    fn choose<'a>(&self, bytes: &'a [u8], options: &Options) -> Result<Array<'a>> {
        // The length of its header takes eight bytes, and that header is JSON.
        if matches!(bytes, [_, _, _, _, 0, 0, 0, 0, b'{', ..]) {
            return self.safetensor(bytes);
        }
        let codec = Codec::of_arrays(bytes);
        if let Some(item) = &self.item
            && let Some(array) = codec.array_named(item, bytes, options)?
        {
            return Ok(array);
        }
        let mut arrays = codec.arrays(bytes, options)?;
        let position = self.position(&Vec::from_iter(arrays.iter().map(|it| it.name.as_str())))?;
        Ok(arrays.swap_remove(position))
    }

    fn position(&self, names: &[&str]) -> Result<usize> {
        let position = match &self.item {
            Some(item) => names.iter().position(|name| name == item).or(item.parse().ok()),
            None => (names.len() == 1).then_some(0),
        };
        position.filter(|position| *position < names.len()).ok_or_else(|| {
            let (count, first) = (names.len(), &names[..names.len().min(20)]);
            bad_field(format!("this field holds {count} arrays, with the names {first:?}"))
                .with_remedy("Choose one by its name or position, as in npz(item=0)")
        })
    }

    fn safetensor<'a>(&self, bytes: &'a [u8]) -> Result<Array<'a>> {
        let damaged = |cause| bad_field(format!("these safetensors cannot be read: {cause}"));
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let mut names = tensors.names();
        names.sort_unstable();
        let tensor = tensors.tensor(names[self.position(&names)?]).map_err(damaged)?;
        let element = match tensor.dtype() {
            Dtype::BOOL => Element::Bool,
            Dtype::I8 => Element::Int8,
            Dtype::I16 => Element::Int16,
            Dtype::I32 => Element::Int32,
            Dtype::I64 => Element::Int64,
            Dtype::U8 => Element::Uint8,
            Dtype::U16 => Element::Uint16,
            Dtype::U32 => Element::Uint32,
            Dtype::U64 => Element::Uint64,
            Dtype::F16 => Element::Float16,
            Dtype::BF16 => Element::Bfloat16,
            Dtype::F32 => Element::Float32,
            Dtype::F64 => Element::Float64,
            other => return Err(bad_field(format!("wds has no tensors of the type {other}"))),
        };
        Array::new(element, tensor.shape().iter().map(|it| *it as u64).collect(), tensor.data())
    }
}
