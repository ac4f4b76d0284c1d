//! Writes a companion shard for each shard, from the partners of its samples.

use wds_core::manifest::Record;
use wds_core::options::OnMissing;
use wds_core::{Generator, Result};
use wds_io::tools::{Surveyor, Unit, ViewFile};

use super::fields::{NewFields, payloads};
use crate::dataset::{Dataset, Piece};
use crate::matching::Partners;
use crate::scan::Scanned;
use crate::task::Task;
use crate::value::Value;
use crate::view::Narrower;

/// Sizes the parts of an upload.
const MOST_BYTES: u64 = 10 << 30;
/// The column of the scan that holds each sample's exact key.
const KEY_COLUMN: usize = 1;

/// A table's rows `are_even`: each gives all the fields, even if some of its cells are null.
pub(super) fn write(
    (view, task): (&mut ViewFile, &Task),
    (dataset, scanned): (&Dataset, &Scanned),
    (partners, fields, are_even): (&mut Partners, &NewFields, bool),
) -> Result<()> {
    task.observer.begin("writing", Some(dataset.samples()), Unit::Items);
    let (surveyor, narrower) =
        (Surveyor::new(&task.options, task.observer.clone())?, Narrower::new(view, dataset));
    let fills_in = task.options.on_missing == OnMissing::Empty;
    let digest =
        Generator::digest(partners.digest, format!("{:?}", (&fields.names, fills_in)).as_bytes());
    for piece in dataset.pieces() {
        let piece = piece?;
        if fills_in || partners.peek_in(&piece)?.is_some() {
            let name = name_for(&piece, digest);
            let (mut companion, mut positions) =
                (view.folder.companion(&name, MOST_BYTES, &task.options)?, Vec::new());
            let shapes = scanned.rows(&piece, |position, row| {
                let has_partner = partners.peek_in(&piece)? == Some(position);
                let content = if has_partner { partners.next_in(&piece)? } else { None };
                let payloads = content.map(|(_, content)| payloads(&content)).unwrap_or_default();
                if let (Value::Bytes(key), true) = (&row[KEY_COLUMN], has_partner || fills_in) {
                    companion.write(key, &fields.unpack(&payloads, are_even || fills_in))?;
                    positions.push(position);
                }
                Ok(())
            })?;
            let record = narrower.narrowed(&surveyor, &piece, (&positions, &shapes))?;
            view.add(&with_companions(record, vec![companion.finish()?]))?;
        }
        task.observer.advance(piece.record.samples());
    }
    Ok(())
}

/// The name stands for the content: the partners, and the keys of the shard's samples.
fn name_for(piece: &Piece, digest: u64) -> String {
    let selection = piece.record.selection().map(|selection| selection.file.name());
    let keys = format!("{:?}", (piece.record.checksums(), selection));
    format!("{:06}-{:016x}.companion", piece.number, Generator::digest(digest, keys.as_bytes()))
}

pub(super) fn with_companions(record: Record, further: Vec<Record>) -> Record {
    let (companions, measures) =
        ([record.companions(), &further].concat(), record.measures().to_vec());
    record.adding(companions, measures)
}
