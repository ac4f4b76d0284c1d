//! The native driver: it serves the reads of [`wds_core::Loader`] from files and pipes, on several
//! threads. It decides nothing about order.
//!
//! ```no_run
//! use wds_io::{Loader, Options};
//!
//! let mut options = Options::default();
//! options.batch_size = 64;
//! options.shuffle = true;
//! for batch in Loader::open(["train-{000000..000999}.tar"], &options)? {
//!     for sample in &batch? {
//!         println!("{:?}", sample.get("cls"));
//!     }
//! }
//! # Ok::<(), wds_io::Error>(())
//! ```

mod driver;
mod failure;
mod file_job;
mod loader;
mod local;
mod pool;
mod pump;
mod schedule;
mod unix;

pub use loader::Loader;
pub use local::Local;
pub use wds_core::{
    Batch, Class, Counters, Error, Field, Kind, Options, Result, Sample, Shard, ShardList, Warning,
    options,
};
