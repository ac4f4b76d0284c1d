//! `wds create`.

use wds_io::tools::{Creation, create};

use crate::flags::WritingFlags;
use crate::progress::Progress;
use crate::report::Outcome;
use crate::writing::Writing;

const LISTS: &str = "Lists";

/// Make shards and a manifest from a folder of files, or from a list of paths and labels.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wds create photos/ --classes --shuffle -o 'photos-%06d.tar'
  wds create speech.csv -o 'speech-%06d.tar' --max-size 500MB")]
pub struct Create {
    /// A folder, or a list: CSV, TSV, JSON, JSON Lines, Kaldi's wav.scp or LJSpeech's metadata.csv.
    input: String,
    #[command(flatten)]
    writing: Writing,
    /// Take the folders in the input for classes: write their numbers as cls, and their names in the manifest.
    #[arg(long)]
    classes: bool,
    /// Number the classes as this manifest does, such as that of the training set. For a folder, this implies --classes.
    #[arg(long, value_name = "MANIFEST")]
    classes_from: Option<String>,
    /// The folder at which relative paths and {data_root} start. By default, that of the list.
    #[arg(long, value_name = "DIR", help_heading = LISTS)]
    root: Option<String>,
    /// The column of keys. By default id or key, or else the path.
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    key_column: Option<String>,
    /// A column of files to pack. By default, each column that names files.
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    path_column: Vec<String>,
    /// The column that becomes cls. By default label or class. Pass '' for none.
    #[arg(long, value_name = "NAME", help_heading = LISTS)]
    label_column: Option<String>,
    /// The column that becomes txt. By default text, transcript, sentence, wrd, words or caption. Pass '' for none.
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
        how.classes_from = self.classes_from;
        let (written, counters, layout) =
            create(&self.input, &self.writing.output, &options, &how, &*Progress::new())?;
        self.writing.report_with_layout(written, &counters, layout.as_ref())
    }
}
