//! The loader for C++ that Cargo builds, through [cxx](https://cxx.rs). Include
//! `"wds-cxx/src/lib.rs.h"`. Errors arrive as `rust::Error`.
//!
//! This is not part of the stable ABI. Other C++ uses `wds.hpp`.

use wds_io::{Error, Result};

#[cxx::bridge(namespace = "wds::bridge")]
mod ffi {
    /// An option's name and value.
    struct Setting {
        name: String,
        value: String,
    }

    extern "Rust" {
        type Loader;
        fn open(sources: &[String], options: &[Setting]) -> Result<Box<Loader>>;
        /// Moves to the next batch, and returns false at the end of the epoch. What was borrowed
        /// from the last batch is then gone.
        fn advance(self: &mut Loader) -> Result<bool>;
        fn start_epoch(self: &mut Loader, epoch: u64) -> Result<()>;
        fn take_warnings(self: &mut Loader) -> Vec<String>;
        /// The number of samples in the current batch.
        fn size(self: &Loader) -> usize;
        fn key(self: &Loader, position: usize) -> Result<&[u8]>;
        unsafe fn field<'a>(self: &'a Loader, position: usize, name: &str) -> Result<&'a [u8]>;
    }
}

struct Loader {
    loader: wds_io::Loader,
    batch: Option<wds_io::Batch>,
}

fn open(sources: &[String], settings: &[ffi::Setting]) -> Result<Box<Loader>> {
    let mut options = wds_io::Options::default();
    for setting in settings {
        options.set(&setting.name, &setting.value)?;
    }
    Ok(Box::new(Loader { loader: wds_io::Loader::open(sources, &options)?, batch: None }))
}

impl Loader {
    fn advance(&mut self) -> Result<bool> {
        self.batch = None;
        self.batch = self.loader.next_batch()?;
        Ok(self.batch.is_some())
    }

    fn start_epoch(&mut self, epoch: u64) -> Result<()> {
        self.loader.start_epoch(epoch)
    }

    fn take_warnings(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.loader.next_warning())
            .map(|warning| warning.to_string())
            .collect()
    }

    fn size(&self) -> usize {
        self.batch.as_ref().map_or(0, |batch| batch.samples().len())
    }

    fn key(&self, position: usize) -> Result<&[u8]> {
        Ok(self.sample(position)?.key())
    }

    fn field<'a>(&'a self, position: usize, name: &str) -> Result<&'a [u8]> {
        let sample = self.sample(position)?;
        sample.get(name).ok_or_else(|| {
            let error = Error::usage(
                format!("the sample has no field \"{name}\""),
                "Require it with `fields`",
            );
            error.in_shard(sample.url()).at(sample.offset())
        })
    }

    fn sample(&self, position: usize) -> Result<&wds_io::Sample> {
        let sample = self.batch.as_ref().and_then(|batch| batch.samples().get(position));
        sample.ok_or_else(|| {
            Error::usage(format!("the batch has no sample {position}"), "Stay below size()")
        })
    }
}
