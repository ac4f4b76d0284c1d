//! Notices images whose settings would destroy what they hold.

use wds_core::Error;

use super::column::{Filter, Mode};
use super::request::{Request, StoredAs};
use crate::value::doubt;

pub(super) fn about(request: &Request) -> Option<Error> {
    let (column, placement) = (request.order.column, &request.placement);
    let is_wide = |[width, height]: [f64; 2]| width > height;
    if let Some(leader) = request.order.leader
        && [leader.turn, leader.ignored_turn]
            .iter()
            .any(|turn| turn.size(leader.source) != leader.source)
        && is_wide(leader.source.sides()) != is_wide(placement.source.sides())
    {
        let problem = "this lies at a right angle to the image that it follows, which has an EXIF orientation";
        return Some(doubt(
            problem,
            "Give that image orient if the masks are upright, and only then",
        ));
    }
    let Mode::Colours(channels) = column.mode else { return None };
    let is_for_labels = column.is_named_as_labels || column.filter == Some(Filter::Nearest);
    let is_resized =
        request.placement.region.spans().map(|(_, length)| length) != placement.output.sides();
    let (problem, remedy) = match request.stored_as {
        StoredAs::Palette if channels == 1 || is_for_labels => (
            "this image has a palette, and gives its colours instead of its labels",
            "For labels, give mode=index",
        ),
        StoredAs::DeepGrey => (
            "this grey image has more than 8 bits, and only the high 8 are kept",
            "For depths give mode=l16, and for labels mode=index",
        ),
        StoredAs::Grey if column.is_named_as_labels && column.filter.is_none() && is_resized => (
            "resizing blends this mask's values",
            "For labels, give mode=index. If blending is meant, give filter=bilinear",
        ),
        _ => return None,
    };
    Some(doubt(problem, remedy))
}
