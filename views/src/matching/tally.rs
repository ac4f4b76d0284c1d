//! Counts what has matched and what has not, and tells the user.

use wds_core::{Error, Kind, Result};

use crate::task::Task;
use crate::value::quoted;

/// A count, and the first of the keys.
#[derive(Default)]
pub(super) struct Examples(pub u64, pub String);

#[derive(Default)]
pub(super) struct Tally {
    pub matched_rows: u64,
    pub matched_samples: u64,
    pub unusable_rows: u64,
    pub loosely_matched: Examples,
    pub unmatched_rows: Examples,
    pub unmatched_samples: Examples,
    pub segments: Examples,
}

impl Examples {
    pub fn add(&mut self, key: &[u8], count: u64) {
        if self.1.is_empty() && !key.is_empty() {
            self.1 = shown(key);
        }
        self.0 += count;
    }

    pub fn such_as(&self) -> &str {
        if self.1.is_empty() { "one without a key" } else { &self.1 }
    }
}

impl Tally {
    /// A table is expected to have rows for the samples that a filter has left out.
    pub fn judge(&self, task: &Task, (rows, samples): (u64, u64), is_filtered: bool) -> Result<()> {
        let (lonely_row, lonely_sample) =
            (self.unmatched_rows.such_as(), self.unmatched_samples.such_as());
        if self.matched_samples == 0 {
            let problem = format!(
                "none of the {rows} rows, such as {lonely_row}, matches any of the {samples} samples, such as {lonely_sample}"
            );
            return Err(Error::new(
                Kind::NoSamples,
                problem,
                "Say what to compare with --key-column and --match",
            ));
        }
        if let Examples(count @ 1.., first) = &self.loosely_matched {
            let problem = format!(
                "rows are matched with keys that differ in leading zeros or in \"./\": {count}, such as {first}"
            );
            task.warn(Kind::BadList, problem, "If they are other samples, correct the rows");
        }
        if let Examples(count @ 1.., first) = &self.segments {
            let problem = format!(
                "rows seem to be further segments of a recording, and match no sample: {count}, such as {first}"
            );
            task.warn(Kind::BadList, problem, "A sample is a whole recording with its first row. To train on segments, cut the recordings first");
        }
        if let count @ 1.. = self.unmatched_rows.0 - self.segments.0
            && !is_filtered
        {
            let problem = format!("{count} of {rows} rows match no sample, such as {lonely_row}");
            task.warn(
                Kind::BadList,
                problem,
                "If they should, check that the sources are complete",
            );
        }
        if let count @ 1.. = self.unusable_rows {
            task.warn(
                Kind::BadList,
                format!("{count} of {rows} rows lack a key or a value, and are left out"),
                "If they should count, fill them in",
            );
        }
        Ok(())
    }
}

pub(super) fn shown(key: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(key))
}
