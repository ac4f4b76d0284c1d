//! Pairs off the rows and the samples that the sort by key has brought together.

use wds_core::{Error, Kind, Result};
use wds_io::tools::Sorter;

use super::tally::{Tally, shown};
use crate::dataset::Dataset;

pub(super) const ROW: u8 = b'r';
pub(super) const SAMPLE: u8 = b's';

/// The rows or the sample that have one key.
struct Named {
    key: Vec<u8>,
    /// The sample's number, or where the first of the rows stands.
    origin: u64,
    content: Vec<u8>,
    count: u64,
    /// The origin of a second sample, or of a row with other content.
    rival: Option<u64>,
}

/// Those whose keys are the same but for leading zeros.
#[derive(Default)]
pub(super) struct Group {
    pub plain_key: Vec<u8>,
    rows: Vec<Named>,
    samples: Vec<Named>,
}

impl Group {
    pub fn add(&mut self, head: &[u8], content: &[u8]) {
        let Some(([side, origin @ ..], start)) = head.split_first_chunk::<9>() else { return };
        let (key, origin) = ([start, &self.plain_key].concat(), u64::from_le_bytes(*origin));
        let list = if *side == ROW { &mut self.rows } else { &mut self.samples };
        match list.iter_mut().find(|named| named.key == key) {
            Some(first) => {
                first.count += 1;
                first.rival =
                    first.rival.or((*side == SAMPLE || first.content != content).then_some(origin));
            }
            None => {
                list.push(Named { key, origin, content: content.to_vec(), count: 1, rival: None })
            }
        }
    }

    /// Pairs its members off, and is then empty.
    pub fn settle(
        &mut self,
        by_number: &mut Sorter,
        tally: &mut Tally,
        (dataset, place): (&Dataset, &impl Fn(u64) -> String),
    ) -> Result<()> {
        let is_unambiguous = self.rows.len() == 1 && self.samples.len() == 1;
        for sample in self.samples.drain(..) {
            let Some(found) =
                self.rows.iter().position(|row| is_unambiguous || row.key == sample.key)
            else {
                tally.unmatched_samples.add(&sample.key, sample.count);
                continue;
            };
            let row = self.rows.swap_remove(found);
            if let Some(rival) = sample.rival {
                return Err(two_samples(&sample, rival, dataset));
            } else if let Some(rival) = row.rival {
                let (key, first, second) = (shown(&row.key), place(row.origin), place(rival));
                let problem =
                    format!("the key {key} stands for two different rows: {first} and {second}");
                return Err(Error::new(
                    Kind::KeyRepeats,
                    problem,
                    "Remove one of them, or name another --key-column",
                ));
            } else if row.key != sample.key {
                tally.loosely_matched.add(&row.key, row.count);
            }
            (tally.matched_rows, tally.matched_samples) =
                (tally.matched_rows + row.count, tally.matched_samples + 1);
            by_number.push((sample.origin, &[]), [(&[][..], &row.content[..])].into_iter())?;
        }
        for row in self.rows.drain(..) {
            let name = row.key.rsplit(|byte| *byte == b'-').next().unwrap_or_default();
            if name
                .strip_prefix(b"sub")
                .is_some_and(|rest| rest.first().is_some_and(u8::is_ascii_digit))
            {
                tally.segments.add(&row.key, row.count);
            }
            tally.unmatched_rows.add(&row.key, row.count);
        }
        Ok(())
    }
}

fn two_samples(sample: &Named, rival: u64, dataset: &Dataset) -> Error {
    let (key, first, second) =
        (shown(&sample.key), dataset.place_of(sample.origin), dataset.place_of(rival));
    Error::new(
        Kind::KeyRepeats,
        format!("the key {key} stands for two different samples: {first} and {second}"),
        "Match on something that tells them apart. For a table from wds, use --key-column number --match number",
    )
}
