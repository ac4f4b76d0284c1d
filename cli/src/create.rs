//! `wds create`.

use wds_io::tools::{Creation, create};

use crate::flags::WritingFlags;
use crate::progress::Progress;
use crate::report::Outcome;
use crate::writing::Writing;

const LISTS: &str = "Lists";

/// Make shards and a manifest from a folder of files, or from a list of paths and labels.
#[derive(clap::Args)]
pub struct Create {
    /// A folder, or a list in CSV, TSV, JSON or JSON Lines.
    input: String,
    #[command(flatten)]
    writing: Writing,
    /// Take the folders in the input for classes: write their numbers as cls, and their names in the manifest.
    #[arg(long)]
    classes: bool,
    /// The folder at which relative paths and {data_root} start. By default, that of the list.
    #[arg(long, value_name = "DIR", help_heading = LISTS)]
    root: Option<String>,
    /// The column of keys. By default id or key, or else the path.
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    key_column: Option<String>,
    /// A column of files to pack. By default, each column that names files.
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    path_column: Vec<String>,
    /// The column that becomes cls. By default label or class.
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    label_column: Option<String>,
    /// The column that becomes txt. By default text, transcript, sentence, wrd, words or caption.
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    text_column: Option<String>,
    #[command(flatten)]
    flags: WritingFlags,
}

impl Create {
    pub fn run(self) -> Outcome {
        let mut options = self.flags.0;
        self.writing.set_order(&mut options);
        let mut how = Creation::default();
        (how.classes, how.renumber, how.root) = (self.classes, self.writing.renumber, self.root);
        (how.columns.key, how.columns.paths) = (self.key_column, self.path_column);
        (how.columns.label, how.columns.text) = (self.label_column, self.text_column);
        let done = create(&self.input, &self.writing.output, &options, &how, &*Progress::new())?;
        self.writing.report(done)
    }
}
