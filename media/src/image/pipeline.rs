//! From an image's bytes to its tensor: decode what is needed, resize it, augment it, and lay it out.

use wds_core::Result;
use wds_core::codec::Element;

use super::augment::{Canvas, Levels};
use super::column::Order;
use super::erasing::Floats;
use super::layout::{Layout, flip};
use super::request::{ImageScratch, Request};
use super::resize::resize;
use super::{doubts, formats, labels};
use crate::dice::Choice;
use crate::scratch::Shelf;
use crate::value::Value;

pub(crate) type ImageShelf = Shelf<ImageScratch>;

/// The pixels go into `slot` if there is one, and otherwise into the value.
pub(crate) fn decode(
    bytes: &[u8],
    order: Order,
    slot: Option<&mut [u8]>,
    shelf: &ImageShelf,
) -> Result<Value> {
    let (mut request, column) = (Request::new(order, shelf), order.column);
    let mut scratch = formats::decode(bytes, &mut request)?;
    let (size, mut own) = (request.placement.output, Vec::new());
    let (element, shape) = (column.element, column.shape(size));
    let output = slot.unwrap_or_else(|| {
        own.resize(element.bytes_for(&shape) as usize, 0);
        &mut own
    });
    let stored = (&scratch.pixels, &request.frame, &request.placement);
    match element {
        Element::Int32 => labels::write::<4>(column, stored, output),
        Element::Uint16 => labels::write::<2>(column, stored, output),
        _ => write_colours(&mut request, &mut scratch, output),
    }?;
    if let Some(erasing) = &column.erasing {
        let (channels, is_planar) = (column.channels(), column.is_planar);
        let image = Floats { bytes: output, element, size, channels, is_planar };
        erasing.apply(image, &mut order.dice.of(Choice::Erasing));
    }
    let (placement, doubt) = (Some(request.placement.into()), doubts::about(&request));
    Ok(Value { placement, doubt, ..Value::new(element, shape, own) })
}

fn write_colours(
    request: &mut Request,
    scratch: &mut ImageScratch,
    output: &mut [u8],
) -> Result<()> {
    let ImageScratch { pixels, resized, resizer, bytes, floats } = scratch;
    let (Order { column, dice, .. }, frame, placement) =
        (request.order, request.frame, request.placement);
    let changes =
        column.augmenting.as_ref().map(|it| (it, it.draw(dice))).filter(|(_, it)| !it.is_empty());
    pixels.convert(column.channels())?;
    if changes.is_some() {
        pixels.pad()?;
    }
    let is_as_resized = frame.is_plain() && !placement.is_flipped && !pixels.is_padded;
    if is_as_resized && column.floats.is_empty() && !column.is_planar {
        return resize(request, pixels, output, (resizer, bytes));
    }
    resized.resize(frame.resized.area() as usize * pixels.channels, 0);
    resize(request, pixels, resized, (resizer, bytes))?;
    match pixels.channels {
        1 => arrange::<1>(request, resized, bytes),
        3 => arrange::<3>(request, resized, bytes),
        _ => arrange::<4>(request, resized, bytes),
    }

    let mut tables = Vec::new();
    if let Some((augmenting, changes)) = changes {
        let mut canvas =
            Canvas { pixels: resized.as_chunks_mut().0, size: placement.output, bytes, floats };
        match canvas.change((augmenting, &changes), || request.next_filter()) {
            Some(levels) if column.floats.is_empty() => levels.apply(canvas.pixels),
            Some(Levels(levels)) => {
                let joined = |(floats, levels): (&[u32; 256], [u8; 256])| {
                    levels.map(|it| floats[usize::from(it)])
                };
                tables.extend(column.floats.iter().zip(levels).map(joined));
            }
            None => {}
        }
    }
    let floats = if tables.is_empty() { &column.floats } else { &tables };
    let layout = Layout { floats, size: column.element.size(), is_planar: column.is_planar };
    match (pixels.channels, column.channels()) {
        (1, _) => layout.write::<1, 1>(resized, output),
        (3, _) => layout.write::<3, 3>(resized, output),
        (_, 1) => layout.write::<4, 1>(resized, output),
        (_, 3) => layout.write::<4, 3>(resized, output),
        _ => layout.write::<4, 4>(resized, output),
    }
    Ok(())
}

/// Turns, pads and flips the resized image.
fn arrange<const STRIDE: usize>(request: &Request, image: &mut Vec<u8>, spare: &mut Vec<u8>) {
    let Request { frame, placement, order, .. } = request;
    if !frame.is_plain() {
        spare.resize(placement.output.area() as usize * STRIDE, 0);
        let (new, old) = (spare.as_chunks_mut::<STRIDE>().0, image.as_chunks::<STRIDE>().0);
        new.fill(std::array::from_fn(|channel| order.column.fill[channel] as u8));
        frame.visit(|place, [x, y]| new[place] = old[y * frame.resized.width as usize + x]);
        std::mem::swap(image, spare);
    }
    if placement.is_flipped {
        flip(image.as_chunks_mut::<STRIDE>().0, placement.output);
    }
}
