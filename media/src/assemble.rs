//! The values of one column, put together as tensors.

use wds_core::codec::Element;
use wds_core::{Error, Kind, Result, Sample, Tensor};

use crate::column::{Column, Content};
use crate::decoder::Decoder;
use crate::memory::{Buffer, SharedBuffer};
use crate::packed::Places;
use crate::placement::Placement;
use crate::value::{Value, check_size, in_sample};

/// Each sample of the batch, with its value unless the field is missing.
pub(crate) type Cells<'a> = Vec<(&'a Sample, Option<&'a Value>)>;

/// A tensor that has its memory, and waits for each row's value.
pub(crate) struct Unfilled {
    name: String,
    element: Element,
    shape: Vec<u64>,
    buffer: SharedBuffer,
    /// Where each row begins, and where the last ends.
    starts: Vec<usize>,
    /// The bytes of one number of padding. It is empty if rows are joined without any.
    fill: Vec<u8>,
}

impl Unfilled {
    fn new(
        (column, decoder): (&Column, &Decoder),
        (element, shape): (Element, Vec<u64>),
        row_sizes: impl Iterator<Item = usize>,
        fill: Vec<u8>,
    ) -> Result<Self> {
        let buffer = Buffer::new(&*decoder.allocator, element.bytes_for(&shape) as usize)?;
        let mut starts = vec![0];
        row_sizes.for_each(|size| starts.push(starts[starts.len() - 1] + size));
        let (name, buffer) = (column.name.clone(), SharedBuffer::new(buffer));
        Ok(Self { name, element, shape, buffer, starts, fill })
    }

    pub fn size(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// # Safety
    /// No other call may be filling this row.
    pub unsafe fn fill(&self, row: usize, value: Option<&Value>) {
        // SAFETY: rows do not overlap, and the caller has this one to itself.
        let slot = unsafe { self.buffer.part(self.starts[row]..self.starts[row + 1]) };
        match value {
            _ if slot.is_empty() => {}
            Some(value) if self.fill.is_empty() => slot.copy_from_slice(&value.data),
            Some(value) => place(slot, &self.shape[1..], &value.data, &value.shape, &self.fill),
            None => pad(slot, &self.fill),
        }
    }

    pub fn into_tensor(self) -> Result<Tensor> {
        tensor(&self.name, self.element, self.shape, self.buffer.into_inner())
    }
}

/// A column that was decoded in place, once its slots have moved up over the holes.
pub(crate) fn closed_up(
    column: &Column,
    mut buffer: Buffer,
    slots: &[usize],
    cells: &Cells,
) -> Result<Tensor> {
    let (size, bytes) = (column.slot_size().unwrap_or(0), buffer.bytes());
    let ((element, shape), mut fill) = (column.least_form(), Vec::new());
    column.fill.write(element, &mut fill)?;
    let distinct = slots.chunk_by(|one, next| one < next).next().map_or(0, <[usize]>::len);
    for (place, (slot, (_, value))) in slots.iter().zip(cells).enumerate() {
        // What a repeat copies has moved already.
        let source = if place < distinct { *slot } else { place % distinct };
        if value.is_none() {
            pad(&mut bytes[place * size..][..size], &fill);
        } else if source != place {
            bytes.copy_within(source * size..(source + 1) * size, place * size);
        }
    }
    tensor(&column.name, element, with_first_axis(cells.len(), &shape.unwrap_or_default()), buffer)
}

/// A column whose values may differ in size, and the tensors that say how.
pub(crate) fn gathered(
    column: &Column,
    cells: &Cells,
    decoder: &Decoder,
) -> Result<(Unfilled, Vec<Tensor>)> {
    let joins_rows = column.joins_rows();
    let (element, largest) = common_form(column, cells, joins_rows)?;
    let main = if joins_rows {
        joined(column, cells, (element, &largest), decoder)
    } else {
        padded(column, cells, (element, &largest), decoder)
    }?;

    let describe = |ending: &str, axes: &[u64], number: &dyn Fn(&Value, usize) -> u64| {
        let bytes = |value: &Value, place| number(value, place).to_le_bytes();
        described((column, ending), (Element::Int64, axes), (cells, decoder), bytes)
    };
    let lengths =
        || describe("lengths", &[], &|value, _| value.shape.first().copied().unwrap_or(1));
    let shapes = || {
        describe("shapes", &[largest.len() as u64], &|value, axis| {
            value.shape.get(axis).copied().unwrap_or(0)
        })
    };
    let others = match &column.content {
        Content::Integer(_) | Content::Float(_) => vec![],
        Content::Image(_) => vec![shapes()?],
        Content::Array(_) if !joins_rows => vec![lengths()?, shapes()?],
        Content::Audio(_) => {
            vec![lengths()?, describe("rates", &[], &|value, _| value.rate.into())?]
        }
        _ => vec![lengths()?],
    };
    Ok((main, others))
}

/// The tensors of `report`, which say what part of each stored image is shown.
pub(crate) fn placements(column: &Column, cells: &Cells, decoder: &Decoder) -> Result<[Tensor; 3]> {
    let of = |value: &Value| value.placement.as_deref().copied().unwrap_or_default();
    let crop = |value: &Value, place: usize| {
        let Placement { region, .. } = of(value);
        ([region.top, region.left, region.height, region.width][place] as f32).to_le_bytes()
    };
    let flipped = |value: &Value, _| [u8::from(of(value).is_flipped)];
    let source = |value: &Value, place: usize| {
        u64::from([of(value).source.height, of(value).source.width][place]).to_le_bytes()
    };
    Ok([
        described((column, "crop"), (Element::Float32, &[4]), (cells, decoder), crop)?,
        described((column, "flipped"), (Element::Bool, &[]), (cells, decoder), flipped)?,
        described((column, "source"), (Element::Int64, &[2]), (cells, decoder), source)?,
    ])
}

/// A tensor with a few numbers about each value. A missing value has zeros.
fn described<const SIZE: usize>(
    (column, ending): (&Column, &str),
    (element, axes): (Element, &[u64]),
    (cells, decoder): (&Cells, &Decoder),
    number: impl Fn(&Value, usize) -> [u8; SIZE],
) -> Result<Tensor> {
    let (count, number) = (axes.iter().product::<u64>() as usize, &number);
    let mut buffer = Buffer::new(&*decoder.allocator, cells.len() * count * SIZE)?;
    let numbers = cells.iter().flat_map(|(_, value)| {
        (0..count).map(move |place| value.map_or([0; SIZE], |value| number(value, place)))
    });
    buffer.bytes().as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(bytes, it)| *bytes = it);
    let name = format!("{}.{ending}", column.name);
    tensor(&name, element, with_first_axis(cells.len(), axes), buffer)
}

/// A column whose values lie end to end in rows, and the tensors that say where.
pub(crate) fn packed(
    column: &Column,
    (cells, places): (&Cells, &Places),
    decoder: &Decoder,
) -> Result<(Unfilled, Vec<Tensor>)> {
    let known = column.packed_form.get().filter(|_| cells.iter().all(|(_, it)| it.is_none()));
    let (element, largest) = known.cloned().map_or_else(|| common_form(column, cells, true), Ok)?;
    let (rows, token) = (vec![places.rows, places.row_length], element.bytes_for(&largest[1..]));
    let (shape, mut fill) = ([&rows, &largest[1..]].concat(), Vec::new());
    column.fill.write(element, &mut fill)?;
    // Each value pads the places up to the next.
    let starts = places.spans.iter().map(|span| span.start).chain([places.count()]);
    let starts = Vec::from_iter(starts.map(|place| place * token as usize));
    let mut buffer = Buffer::new(&*decoder.allocator, element.bytes_for(&shape) as usize)?;
    pad(&mut buffer.bytes()[..starts[0]], &fill);
    let (name, buffer) = (column.name.clone(), SharedBuffer::new(buffer));

    let describe = |ending: &str, shape: Vec<u64>, write: &dyn Fn(&mut [[u8; 4]])| {
        let size = Element::Int32.bytes_for(&shape) as usize;
        let mut buffer = Buffer::new(&*decoder.allocator, size)?;
        write(buffer.bytes()[..size].as_chunks_mut().0);
        tensor(&format!("{name}.{ending}"), Element::Int32, shape, buffer)
    };
    let borders = Vec::from_iter(places.borders().into_iter().map(i32::to_le_bytes));
    let others = vec![
        describe("segments", rows.clone(), &|numbers| places.write_segments(numbers))?,
        describe("positions", rows, &|numbers| places.write_positions(numbers))?,
        describe("cu_seqlens", vec![borders.len() as u64], &|it| it.copy_from_slice(&borders))?,
    ];
    Ok((Unfilled { name, element, shape, buffer, starts, fill }, others))
}

/// The type of all values, and the greatest length along each axis.
fn common_form(column: &Column, cells: &Cells, joins_rows: bool) -> Result<(Element, Vec<u64>)> {
    let (element, least) = column.least_form();
    let values = cells.iter().filter_map(|(sample, value)| Some((*sample, (*value)?)));
    let Some((_, first)) = values.clone().min_by_key(|(_, value)| value.is_empty_list()) else {
        return Ok((element, least.unwrap_or(vec![0])));
    };
    let mut largest = least.unwrap_or_else(|| first.shape.clone());
    for (sample, value) in values {
        let has_like_shape = (value.is_empty_list() && !largest.is_empty())
            || (value.shape.len() == largest.len()
                && (!joins_rows || value.shape[1..] == largest[1..]));
        if value.element != first.element || !has_like_shape {
            let [this, other] =
                [value, first].map(|value| format!("{} {:?}", value.element.name(), value.shape));
            let problem = format!(
                "the column \"{}\" has {this} here, and {other} in the same batch",
                column.name
            );
            let remedy = if has_like_shape {
                "Give the column a dtype"
            } else {
                "Store arrays whose shapes fit together"
            };
            return Err(in_sample(Error::new(Kind::FieldsDiffer, problem, remedy), sample));
        }
        largest
            .iter_mut()
            .zip(&value.shape)
            .for_each(|(largest, length)| *largest = (*largest).max(*length));
    }
    Ok((first.element, largest))
}

fn joined(
    column: &Column,
    cells: &Cells,
    (element, largest): (Element, &[u64]),
    decoder: &Decoder,
) -> Result<Unfilled> {
    let values = cells.iter().filter_map(|(_, value)| *value);
    let rows = values.fold(0u64, |rows, value| rows.saturating_add(value.shape[0]));
    let shape = [&[rows], &largest[1..]].concat();
    let sizes = cells.iter().map(|(_, value)| value.map_or(0, |value| value.data.len()));
    Unfilled::new((column, decoder), (element, shape), sizes, Vec::new())
}

fn padded(
    column: &Column,
    cells: &Cells,
    (element, largest): (Element, &[u64]),
    decoder: &Decoder,
) -> Result<Unfilled> {
    let shape = with_first_axis(cells.len(), largest);
    let (total, slot) = (element.bytes_for(&shape), element.bytes_for(largest) as usize);
    let size =
        |(_, value): &(&Sample, Option<&Value>)| value.map_or(0, |value| value.data.len() as u64);
    let padding = total - cells.iter().map(size).sum::<u64>();
    let what = || {
        format!(
            "padding the column \"{}\" to the shape {shape:?} of its largest values",
            column.name
        )
    };
    check_size(what, padding, decoder.options().max_decoded_size).map_err(|error| {
        match cells.iter().max_by_key(|cell| size(cell)) {
            Some((sample, _)) => in_sample(error, sample),
            None => error,
        }
    })?;
    let mut fill = Vec::new();
    column.fill.write(element, &mut fill)?;
    Unfilled::new((column, decoder), (element, shape), cells.iter().map(|_| slot), fill)
}

/// Puts an array in the first corner of a larger one, and pads the rest.
fn place(slot: &mut [u8], room: &[u64], data: &[u8], shape: &[u64], fill: &[u8]) {
    if data.is_empty() || shape.len() < 2 || room[1..] == shape[1..] {
        let (start, rest) = slot.split_at_mut(data.len());
        start.copy_from_slice(data);
        return pad(rest, fill);
    }
    let mut rows = data.chunks_exact(data.len() / shape[0] as usize);
    for row in slot.chunks_exact_mut(slot.len() / room[0] as usize) {
        place(row, &room[1..], rows.next().unwrap_or_default(), &shape[1..], fill);
    }
}

fn pad(bytes: &mut [u8], fill: &[u8]) {
    match fill {
        [first, rest @ ..] if rest.iter().all(|byte| byte == first) => bytes.fill(*first),
        _ => bytes.chunks_exact_mut(fill.len()).for_each(|number| number.copy_from_slice(fill)),
    }
}

fn with_first_axis(length: usize, others: &[u64]) -> Vec<u64> {
    [&[length as u64], others].concat()
}

fn tensor(name: &str, element: Element, shape: Vec<u64>, buffer: Buffer) -> Result<Tensor> {
    let data = buffer.into_bytes(element.bytes_for(&shape) as usize);
    Tensor::new(name, element, shape, data).ok_or_else(|| {
        Error::new(Kind::Internal, "a tensor does not fit its memory", "Please report this")
    })
}
