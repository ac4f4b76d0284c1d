//! The images that a repack makes smaller.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use wds_core::{Counters, Error, Kind, Options, Result, Sample, ShardList, Warning, lock};
use wds_media::Map;

use super::{Observer, for_each_mapped};

/// Which fields become JPEG images, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Shrinking {
    /// Their names. The last suffix of each becomes `jpg`.
    pub fields: Vec<String>,
    /// The most pixels that the shorter side keeps.
    pub side: Option<u32>,
    /// From 1 to 100. By default it is 90, and a JPEG that is small enough stays as it is.
    pub quality: Option<u8>,
}

/// What the threads have to tell.
#[derive(Default)]
struct Notes {
    images: AtomicU64,
    warnings: Mutex<Vec<Warning>>,
}

impl Shrinking {
    /// Reads everything in stored order, with the images replaced. Decoding them may take `memory`.
    pub(super) fn for_each_sample(
        &self,
        (shards, options, memory): (&ShardList, &Options, u64),
        observer: &dyn Observer,
        warn: impl FnMut(&Warning),
        each: impl FnMut(&Sample) -> Result<()>,
    ) -> Result<Counters> {
        let notes = Arc::new(Notes::default());
        let map = (!self.fields.is_empty())
            .then(|| self.map(options, memory, notes.clone()))
            .transpose()?;
        let counters = for_each_mapped((shards, map), options, observer, warn, each)?;
        lock(&notes.warnings).iter().for_each(|warning| observer.warn(warning));
        if !self.fields.is_empty() && notes.images.load(Relaxed) == 0 {
            let problem = format!("no sample has an image in {}", self.fields.join(" or "));
            let remedy = "Name the fields that `wds info` lists";
            return Err(Error::new(Kind::MissingField, problem, remedy));
        }
        Ok(counters)
    }

    #[cfg(feature = "decode")]
    fn map(&self, options: &Options, memory: u64, notes: Arc<Notes>) -> Result<Map> {
        let shrinker =
            wds_media::Shrinker::new(&self.fields, (self.side, self.quality), options, memory)?;
        Ok(Box::new(move |sample, edit| {
            let (images, warnings) = shrinker.shrink(sample, edit)?;
            notes.images.fetch_add(images as u64, Relaxed);
            lock(&notes.warnings).extend(warnings);
            Ok(())
        }))
    }

    #[cfg(not(feature = "decode"))]
    fn map(&self, _: &Options, _: u64, _: Arc<Notes>) -> Result<Map> {
        let problem = "this build of wds decodes no images";
        Err(Error::new(Kind::Unsupported, problem, "Build it with the feature decode"))
    }
}
