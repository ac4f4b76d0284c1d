//! `wds check`.

use std::io::{self, ErrorKind};

use serde_json::json;
use wds_core::survey::{Finding, Severity};
use wds_core::{Kind, Options, Result, ShardList};
use wds_io::tools::{check, check_columns, check_decoding};

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::{Output, counted, lossy};
use crate::progress::Progress;
use crate::report::{self, Failure, Outcome};

/// Read shards to the end, and list what is wrong with them.
///
/// The exit status is 1 if samples are lost, split or damaged, or if the manifest is out of date.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wds check train.json
  wds check train.json --decode 'jpg(size=224), cls' -o good.json")]
pub struct Check {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// Also decode every sample with the columns that you train with, as in 'jpg(size=224), cls'.
    #[arg(long, value_name = "COLUMNS")]
    decode: Option<String>,
    /// The limit on one decoded image, sound or array, as in training.
    #[arg(long, value_name = "BYTES", requires = "decode")]
    max_decoded_size: Option<String>,
    /// Write a view without the samples that cannot be decoded. Those then do not make the check fail.
    #[cfg(feature = "views")]
    #[arg(short, long, value_name = "VIEW.json", requires = "decode")]
    output: Option<String>,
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
        let mut decoding = self.flags.0.clone();
        if self.decode.is_some() && decoding.fields.is_empty() {
            // It is meant for the columns, and would otherwise be warned of.
            self.flags.0.on_missing = Options::default().on_missing;
        }
        let shards = self.flags.resolve(&self.sources)?;
        if let Some(decode) = &self.decode {
            decoding.decode.clone_from(decode);
            self.max_decoded_size
                .iter()
                .try_for_each(|size| decoding.set("max_decoded_size", size))?;
            // A mistake shows now, and not after the shards have been read.
            check_columns(&shards, &decoding)?;
        }
        let (mut errors, mut warnings, mut printed) = (0, 0, Ok(()));
        let (progress, mut noun) = (Progress::new(), "whole sample");
        let mut each = |finding: Finding| {
            // Such damage can lie inside samples that were counted.
            if matches!(finding.cause.kind(), Kind::Changed | Kind::BadCompression) {
                noun = "sample";
            }
            *if finding.severity == Severity::Error { &mut errors } else { &mut warnings } +=
                finding.count;
            if printed.is_ok() {
                printed = progress.aside(|| self.print(&finding));
            }
        };
        let samples =
            check(&shards, &self.flags.0, self.max_findings, progress.shared(), &mut each)?;
        let decoded = self
            .decode
            .as_ref()
            .map(|_| self.decode_all(&shards, decoding, &progress, each))
            .transpose()?;
        drop(progress);
        let mut totals = json!({"shards": shards.len(), "samples": samples, "errors": errors, "warnings": warnings});
        let (shards, samples) = (counted(shards.len(), "shard"), counted(samples, noun));
        let mut text = format!(
            "{samples} in {shards}: {}, {}",
            counted(errors, "error"),
            counted(warnings, "warning")
        );
        if let Some((failed, view)) = decoded {
            totals["undecodable"] = failed.into();
            text += &format!(". {} cannot be decoded", counted(failed, "sample"));
            if let Some((name, kept)) = view {
                text += &format!(", and {name} has the other {kept}");
                (totals["output"], totals["output_samples"]) = (name.into(), kept.into());
                errors = errors.saturating_sub(failed);
            }
        }
        match printed.and_then(|()| Output::result(self.json, &totals, text)) {
            // The verdict holds even if nobody reads the findings.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ if errors > 0 => Err(Failure::Findings),
            _ => Ok(()),
        }
    }

    /// How many samples have failed, and the view's name and size if there is one.
    fn decode_all(
        &self,
        shards: &ShardList,
        options: Options,
        progress: &Progress,
        each: impl FnMut(Finding),
    ) -> Result<(u64, Option<(String, u64)>)> {
        #[cfg(feature = "views")]
        if let Some(output) = &self.output {
            let task =
                wds_views::Task::new(shards.clone(), output.clone(), options, progress.shared())?;
            let (failed, done) = wds_views::select_decodable(&task, self.max_findings, each)?;
            return Ok((failed, Some((wds_core::source::redact(output), done.samples))));
        }
        let failed = check_decoding(shards, &options, (self.max_findings, &**progress), each)?;
        Ok((failed.count(), None))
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
