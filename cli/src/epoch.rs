//! What the commands share that go through an epoch.

use std::fs;
use std::path::PathBuf;

use wds_core::{Error, Kind, Options, Result};
use wds_io::{Loader, Local, Plan, with_measures};

use crate::flags::{OrderFlags, SOURCES};

#[derive(clap::Args)]
pub struct Epoch {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// Go on from a saved state, in its epoch.
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    flags: OrderFlags,
}

impl Epoch {
    pub fn options(&self) -> Result<Options> {
        self.flags.0.with_environment(&Local)
    }

    /// Adds an entry to `decode`.
    pub fn add_column(&mut self, column: &str) {
        self.flags.0.decode += &format!(",{column}");
    }

    pub fn loader(&self) -> Result<Loader> {
        let mut loader = Loader::open(&self.sources, &self.flags.0)?;
        self.resume(|state| loader.resume(state).and_then(|()| Ok(loader.position()?.epoch)))?;
        Ok(loader)
    }

    pub fn plan(&self) -> Result<(Plan, wds_core::ShardList)> {
        let shards = with_measures(self.flags.resolve(&self.sources)?, &self.flags.0);
        let mut plan = Plan::new(&shards, &self.options()?)?;
        self.resume(|state| {
            plan = plan.resumed(state)?;
            Ok(plan.epoch())
        })?;
        Ok((plan, shards))
    }

    /// `resume` returns the state's epoch.
    fn resume(&self, resume: impl FnOnce(&[u8]) -> Result<u64>) -> Result<()> {
        let Some(path) = &self.resume else { return Ok(()) };
        let state = fs::read(path).map_err(|error| {
            Error::new(Kind::Io, format!("cannot read the state: {error}"), "Check the path")
        });
        let checked =
            state.and_then(|state| resume(&state)).and_then(|epoch| match self.flags.0.epoch {
                asked if asked == 0 || asked == epoch => Ok(()),
                asked => Err(Error::new(
                    Kind::BadState,
                    format!("this state is from epoch {epoch}, not {asked}"),
                    "Leave `epoch` out",
                )),
            });
        checked.map_err(|error| error.in_shard(&path.to_string_lossy()))
    }
}
