//! Uses other shards as companions without rewriting them, if each holds the partners of one shard in their order.

use wds_core::Result;
use wds_io::tools::{Surveyor, ViewFile};

use super::companions::with_companions;
use crate::dataset::{Dataset, Piece};
use crate::matching::Partners;
use crate::scan::Scanned;
use crate::task::Task;
use crate::view::{self, Narrower};

/// One side of the join.
pub(super) type Side<'a> = (&'a Dataset, &'a Scanned);

/// A shard, its partners' shard, and the positions of the pairs in both.
type Pairing = [(Piece, Vec<u64>); 2];

enum Found {
    Nothing,
    Parallel(Box<Pairing>),
    Scattered,
}

/// Each partner's content is its number among the other samples.
fn pairing(piece: Piece, other: &Dataset, partners: &mut Partners) -> Result<Found> {
    let (mut positions, mut numbers) = (Vec::new(), Vec::new());
    while let Some((position, content)) = partners.next_in(&piece)? {
        positions.push(position);
        numbers.push(u64::from_le_bytes(content.try_into().unwrap_or_default()));
    }
    let Some((first, last)) = numbers.first().zip(numbers.last()) else {
        return Ok(Found::Nothing);
    };
    let beside = other.piece(other.shard_of(*first))?;
    // Shuffling reads a shard by range, which a compressed companion could follow only by starting over.
    let can_follow =
        !piece.record.is_seekable() || beside.record.layers().all(|layer| layer.is_seekable());
    if !can_follow || !numbers.is_sorted() || other.shard_of(*last) != beside.number {
        return Ok(Found::Scattered);
    }
    numbers.iter_mut().for_each(|number| *number -= beside.first);
    Ok(Found::Parallel(Box::new([(piece, positions), (beside, numbers)])))
}

pub(super) fn is_parallel(own: &Dataset, other: &Dataset, partners: &mut Partners) -> Result<bool> {
    for piece in own.pieces() {
        if let Found::Scattered = pairing(piece?, other, partners)? {
            return Ok(false);
        }
    }
    partners.rewind().map(|()| true)
}

pub(super) fn add(
    (view, task): (&mut ViewFile, &Task),
    [own, other]: [Side; 2],
    partners: &mut Partners,
) -> Result<()> {
    let [(own_rows, own_narrower), (other_rows, other_narrower)] =
        [own, other].map(|(dataset, scanned)| (scanned.clone(), Narrower::new(view, dataset)));
    let inputs = own.0.pieces().map(|piece| pairing(piece?, other.0, partners));
    view::fill((view, task), (inputs, own.0.shard_count()), move |surveyor: &Surveyor, found| {
        let Found::Parallel(pairing) = found else { return Ok(None) };
        let [(piece, positions), (beside, places)] = *pairing;
        let record =
            own_narrower.narrowed(surveyor, &piece, (&positions, &own_rows.shapes(&piece)?))?;
        let companions =
            other_narrower.layers(surveyor, &beside, (&places, &other_rows.shapes(&beside)?))?;
        Ok(Some(with_companions(record, companions)))
    })
}
