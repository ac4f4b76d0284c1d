//! Stands in for the decoders in a build without audio.

use wds_core::Result;

use super::column::{AudioColumn, Span};
use crate::dice::Dice;
use crate::scratch::Shelf;
use crate::value::{Value, built_without};

pub(crate) type AudioShelf = Shelf<()>;

pub(crate) fn decode(
    _: &AudioColumn,
    _: (&[u8], Span, Dice),
    _: bool,
    _: &AudioShelf,
) -> Result<Value> {
    Err(built_without("audio"))
}
