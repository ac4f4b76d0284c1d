//! What every command is given, and what it reports.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use wds_core::{Error, Kind, Options, Result, ShardList, Warning};
use wds_io::tools::Observer;

/// The samples to work on, and where the result goes.
#[derive(Clone)]
pub struct Task {
    /// Manifests or views. Shards without a manifest are indexed first.
    pub shards: ShardList,
    /// The view or table to make. Nothing may have this name yet.
    pub output: String,
    /// The options for reading, and the memory budget.
    pub options: Options,
    /// Where unfinished work is kept. By default, beside the output.
    pub temp_dir: Option<PathBuf>,
    /// Hears of progress and warnings.
    pub observer: Arc<dyn Observer>,
}

/// What a command did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The view or table that was made.
    pub output: String,
    /// The samples in it.
    pub samples: u64,
    /// The shards that they lie in.
    pub shards: u64,
    /// The samples that it was made from.
    pub source_samples: u64,
    /// How many of those met the conditions, or found a partner.
    pub matched_samples: u64,
    /// The rows of the key files or of the joined table, if there were any.
    pub rows: Option<u64>,
    /// How many of those found a sample.
    pub matched_rows: Option<u64>,
}

impl Task {
    /// It refuses the options that would make its samples other than those that a reader of the result gets.
    pub fn new(
        shards: ShardList,
        output: String,
        options: Options,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        if !options.fields.is_empty() || options.members {
            let remedy = "Leave `fields` and `members` out here. Choose fields when you read, and those of a join with --field";
            return Err(Error::usage("views and tables are made of whole samples", remedy));
        }
        Ok(Self { shards, output, options, temp_dir: None, observer })
    }

    pub(crate) fn warn(&self, kind: Kind, problem: impl Into<String>, remedy: impl Into<String>) {
        self.observer.warn(&Warning::new(Error::new(kind, problem, remedy)));
    }
}
