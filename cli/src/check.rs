//! `wds check`.

use std::io::{self, ErrorKind};

use serde_json::json;
use wds_core::survey::{Finding, Severity};
use wds_io::tools::check;

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::{Output, counted, lossy};
use crate::progress::Progress;
use crate::report::{self, Failure, Outcome};

/// Read shards to the end and list all that is amiss. Exit with 1 if samples are lost, split or
/// damaged, or if the manifest is stale.
#[derive(clap::Args)]
pub struct Check {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// How many findings of one kind to list for each shard. The rest are counted.
    #[arg(long, value_name = "N", default_value_t = 20)]
    max_findings: u64,
    /// Take a long run of zeros at a shard's end for padding, and not for an unfinished download.
    #[arg(long, conflicts_with = "refuse_zero_tail")]
    allow_zero_tail: bool,
    /// Print one line of JSON for each finding, and a last one with the totals.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: ReadingFlags,
}

impl Check {
    pub fn run(mut self) -> Outcome {
        self.flags.0.refuse_zero_tail = !self.allow_zero_tail;
        let shards = self.flags.resolve(&self.sources)?;
        let (mut errors, mut warnings, mut printed) = (0, 0, Ok(()));
        let progress = Progress::new();
        let samples =
            check(&shards, &self.flags.0, self.max_findings, progress.shared(), |finding| {
                *if finding.severity == Severity::Error { &mut errors } else { &mut warnings } +=
                    finding.count;
                if printed.is_ok() {
                    printed = progress.aside(|| self.print(&finding));
                }
            })?;
        drop(progress);
        let totals = json!({"shards": shards.len(), "samples": samples, "errors": errors, "warnings": warnings});
        let (shards, samples) = (counted(shards.len(), "shard"), counted(samples, "whole sample"));
        let text = format!(
            "{samples} in {shards}: {}, {}",
            counted(errors, "error"),
            counted(warnings, "warning")
        );
        match printed.and_then(|()| Output::result(self.json, &totals, text)) {
            // The verdict holds even if nobody reads the findings.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ if errors > 0 => Err(Failure::Findings),
            _ => Ok(()),
        }
    }

    fn print(&self, finding: &Finding) -> io::Result<()> {
        let (cause, severity) = (report::with_flags(&finding.cause), finding.severity.name());
        let mut line = json!(cause);
        (line["severity"], line["count"]) = (severity.into(), finding.count.into());
        if let Some(exact) = cause.member().and_then(|name| lossy(name).1) {
            line["member_hex"] = exact.into();
        }
        Output::result(self.json, &line, format_args!("{severity}: {cause}"))
    }
}
