//! Stands in for the pipeline in a build without images.

use wds_core::Result;

use super::column::Order;
use crate::scratch::Shelf;
use crate::value::{Value, built_without};

pub(crate) type ImageShelf = Shelf<()>;

pub(crate) fn decode(_: &[u8], _: Order, _: Option<&mut [u8]>, _: &ImageShelf) -> Result<Value> {
    Err(built_without("images"))
}
