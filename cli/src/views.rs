//! `wds table`, `wds select`, `wds join` and `wds measure`.

use std::path::PathBuf;

use wds_core::Options;
use wds_core::source::redact;
use wds_views::{Column, JoinedField, Joining, Matching, Report, Selecting, Task};

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::{Output, counted};
use crate::progress::Progress;
use crate::report::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a table with a row for each sample, for DuckDB, Polars or a spreadsheet.
    #[command(after_help = "Example:
  wds table all.json -o all.parquet --column w='width(jpg)'")]
    Table {
        #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
        sources: Vec<String>,
        /// The table. It ends in .parquet, .csv, .tsv or .jsonl.
        #[arg(short, long, value_name = "TABLE")]
        output: String,
        /// A column besides key, shard and number, as in w='width(jpg)' or score=json.score. Repeat it for more.
        #[arg(long, value_name = "NAME=EXPRESSION")]
        column: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Filter or split a dataset, by making a view of some of its samples.
    ///
    /// A view is a small file that you train on in place of a manifest. No shard is rewritten.
    #[command(after_help = "Examples:
  wds select all.json -o good.json --where \"json.score > 5 AND cls = 3\"
  wds select all.json -o val.json --fraction 0.01 --seed 1")]
    Select {
        #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
        sources: Vec<String>,
        #[arg(short, long, value_name = "VIEW.json", help = VIEW)]
        output: String,
        /// A condition in SQL, as in "json.score > 5 AND width(jpg) >= 256 AND txt NOT LIKE '%logo%'".
        #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
        condition: Option<String>,
        /// Select the samples that these files name: text, CSV, JSON Lines, Parquet or .npy.
        #[arg(long, value_name = "FILE", num_args = 1..)]
        keys: Vec<String>,
        #[command(flatten)]
        matching: MatchingFlags,
        /// Select this share of the samples at random, as in 0.01.
        #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
        fraction: Option<f64>,
        /// The seed of that draw. By default 0.
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
        /// Select exactly the other samples.
        #[arg(long)]
        invert: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Add fields from a table or from other shards, by making a view.
    ///
    /// A view is a small file that you train on in place of a manifest. No shard is rewritten.
    #[command(mut_arg("on_missing", |flag| flag.help(ON_MISSING).help_heading(None)))]
    #[command(after_help = "Example:
  wds join all.json captions.jsonl -o both.json --key-column id")]
    Join {
        #[arg(value_name = "SOURCE", help = SOURCES)]
        source: String,
        /// A table in CSV, JSON Lines or Parquet, which may be many files. Or shards, or their manifest.
        #[arg(value_name = "OTHER", required = true)]
        others: Vec<String>,
        #[arg(short, long, value_name = "VIEW.json", help = VIEW)]
        output: String,
        /// A field to add, as in recap.txt=caption. 'meta.json=*' takes the whole row. Repeat it for more.
        /// By default, each column or field is added under its own name.
        #[arg(long, value_name = "NAME=COLUMN")]
        field: Vec<String>,
        #[command(flatten)]
        matching: MatchingFlags,
        #[command(flatten)]
        common: Common,
    },
    /// Store each sample's size in a view, so that a loader can batch or pack by it.
    ///
    /// A view is a small file that you train on in place of a manifest. No shard is rewritten.
    #[command(after_help = "Example:
  wds measure all.json -o sized.json --column letters='length(txt)'")]
    Measure {
        #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
        sources: Vec<String>,
        #[arg(short, long, value_name = "VIEW.json", help = VIEW)]
        output: String,
        /// A measure, as in seconds='seconds(flac)'. Repeat it for more.
        #[arg(long, value_name = "NAME=EXPRESSION", required = true)]
        column: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
}

const VIEW: &str = "The view to write. A folder of small files goes beside it";
const ON_MISSING: &str = "What becomes of a sample without a partner: fail, skip (it leaves the view) or empty (its new fields are)";

#[derive(clap::Args)]
pub struct MatchingFlags {
    /// The column that names each row's sample. By default key.
    #[arg(long, value_name = "COLUMN")]
    key_column: Option<String>,
    /// What that column is compared with, as in json.uid. By default the sample's key.
    #[arg(long = "match", value_name = "EXPRESSION")]
    expression: Option<String>,
}

#[derive(clap::Args)]
pub struct Common {
    /// Where unfinished work is kept, and what does not fit in memory. By default, beside the output.
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Print the result as a line of JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: ReadingFlags,
}

impl Command {
    pub fn run(self) -> Outcome {
        let columns = |texts: Vec<String>| Vec::from_iter(texts.iter().map(|it| Column::parse(it)));
        match self {
            Self::Table { sources, output, column, common } => {
                common.run(&sources, output, |task| wds_views::table(task, &columns(column)))
            }
            Self::Select {
                sources,
                output,
                condition,
                keys,
                matching,
                fraction,
                seed,
                invert,
                common,
            } => {
                let selecting = Selecting {
                    condition,
                    keys,
                    matching: matching.into(),
                    fraction,
                    seed,
                    invert,
                };
                common.run(&sources, output, |task| wds_views::select(task, &selecting))
            }
            Self::Join { source, others, output, field, matching, mut common } => {
                let fields = field.iter().map(|text| JoinedField::parse(text)).collect();
                let joining = Joining { others, matching: matching.into(), fields };
                let on_missing = std::mem::replace(
                    &mut common.flags.0.on_missing,
                    Options::default().on_missing,
                );
                common.run(&[source], output, |task| {
                    task.options.on_missing = on_missing;
                    wds_views::join(task, &joining)
                })
            }
            Self::Measure { sources, output, column, common } => {
                common.run(&sources, output, |task| wds_views::measure(task, &columns(column)))
            }
        }
    }
}

impl From<MatchingFlags> for Matching {
    fn from(MatchingFlags { key_column, expression }: MatchingFlags) -> Self {
        Self { key_column, expression }
    }
}

impl Common {
    fn run(
        self,
        sources: &[String],
        output: String,
        work: impl FnOnce(&mut Task) -> wds_core::Result<Report>,
    ) -> Outcome {
        let shards = self.flags.resolve(sources)?;
        let done = {
            let progress = Progress::new();
            let mut task = Task::new(shards, output, self.flags.0, progress.shared())?;
            task.temp_dir = self.temp_dir;
            work(&mut task)?
        };
        Ok(Output::result(self.json, &done, summary(&done))?)
    }
}

fn summary(done: &Report) -> String {
    let Report { output, samples, shards, source_samples, matched_samples, .. } = done;
    let rows = done
        .matched_rows
        .zip(done.rows)
        .map(|(matched, all)| format!(" and {matched} of {}", counted(all, "row")));
    let matched = if rows.is_some() || matched_samples != source_samples {
        format!(
            "{matched_samples} of {}{} matched. ",
            counted(*source_samples, "sample"),
            rows.unwrap_or_default()
        )
    } else {
        String::new()
    };
    format!(
        "{matched}{} has {} from {}",
        redact(output),
        counted(*samples, "sample"),
        counted(*shards, "shard")
    )
}
