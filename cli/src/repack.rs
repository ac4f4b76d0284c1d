//! `wds repack`.

use std::path::PathBuf;

use wds_core::{Error, Kind};
use wds_io::tools::{Repacking, repack};

use crate::flags::{RewritingFlags, SOURCES};
use crate::progress::Progress;
use crate::report::{self, Outcome};
use crate::writing::Writing;

/// Write the samples to new shards, to mend, shuffle, compress or shrink them.
///
/// With --on-error skip, it keeps the whole samples of damaged shards.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wds repack train-000001.tar --on-error skip -o 'mended-%06d.tar'
  wds repack train.json --shuffle --seekable -o 'packed-%06d.tar.zst'")]
pub struct Repack {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    #[command(flatten)]
    writing: Writing,
    /// Join the members that share a key, wherever in the sources they lie.
    #[arg(long)]
    regroup: bool,
    /// Encode the images in these fields as JPEG, as in jpg,png. Their last suffix becomes jpg.
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    images: Vec<String>,
    /// Shrink those images whose shorter side has more pixels than this.
    #[arg(long, value_name = "PIXELS", requires = "images", value_parser = clap::value_parser!(u32).range(1..65536))]
    shrink: Option<u32>,
    /// The quality of those images, from 1 to 100. By default it is 90, and a JPEG that is small enough stays as it is.
    #[arg(long, value_name = "N", requires = "images", value_parser = clap::value_parser!(u8).range(1..=100))]
    quality: Option<u8>,
    /// Where --shuffle and --regroup keep what does not fit in memory. By default, beside the output.
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Take a long run of zeros at a shard's end for padding, and not for an unfinished download.
    #[arg(long, conflicts_with = "refuse_zero_tail")]
    allow_zero_tail: bool,
    #[command(flatten)]
    flags: RewritingFlags,
}

impl Repack {
    pub fn run(mut self) -> Outcome {
        self.writing.set_order(&mut self.flags.0);
        // New shards would hide that the old ones were cut.
        self.flags.0.refuse_zero_tail = !self.allow_zero_tail;
        let shards = self.flags.resolve(&self.sources)?;
        if self.temp_dir.is_some() && !self.regroup && !self.flags.0.shuffle {
            let problem = "--temp-dir has no effect without --shuffle or --regroup";
            report::say("warning", &Error::new(Kind::IdleOption, problem, "Leave it out"));
        }
        let mut how = Repacking::default();
        (how.regroup, how.renumber, how.temp_dir) =
            (self.regroup, self.writing.renumber, self.temp_dir);
        (how.images.fields, how.images.side, how.images.quality) =
            (self.images, self.shrink, self.quality);
        let done = repack(&shards, &self.writing.output, &self.flags.0, &how, &*Progress::new())?;
        self.writing.report(done)
    }
}
