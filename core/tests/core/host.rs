//! A host for the loader that serves shards from memory, on a random schedule.

use wds_core::{Batch, Demand, Error, Generator, Kind, Loader, Next, Read, Result, ShardList};

use crate::support::{Tar, options};

pub struct Host<'a> {
    pub loader: Loader,
    /// The shard with address "3" is `shards[3]`.
    shards: &'a [Vec<u8>],
    open: Vec<(Read, usize)>,
    generator: Generator,
    most_open: u64,
    largest_chunk: u64,
    pub peak_memory: u64,
}

/// Shards of these many samples, with keys such as "2-07".
pub fn dataset(counts: &[usize]) -> Vec<Vec<u8>> {
    let shard = |(shard, count): (usize, &usize)| {
        (0..*count)
            .fold(Tar::default(), |tar, n| {
                tar.files(&format!("{shard}-{n:02}.txt {shard}-{n:02}.cls"))
            })
            .end()
    };
    counts.iter().enumerate().map(shard).collect()
}

pub fn keys(batch: &Batch) -> Vec<String> {
    batch.into_iter().map(|sample| String::from_utf8_lossy(sample.key()).into()).collect()
}

/// One reader's epoch, as the keys of each batch.
pub fn epoch(shards: &[Vec<u8>], settings: &str) -> Vec<Vec<String>> {
    Host::new(shards, settings, 0).unwrap().epoch().unwrap().iter().map(keys).collect()
}

impl<'a> Host<'a> {
    pub fn new(shards: &'a [Vec<u8>], settings: &str, schedule: u64) -> Result<Self> {
        let options = options(settings);
        let list = ShardList::resolve([format!("{{0..{}}}", shards.len() - 1)], &options, &())?;
        let mut generator = Generator::keyed(&[schedule]);
        let (most_open, largest_chunk) = (1 + generator.below(6), 64 << generator.below(12));
        let loader = Loader::new(list, &options)?;
        Ok(Self {
            loader,
            shards,
            open: Vec::new(),
            generator,
            most_open,
            largest_chunk,
            peak_memory: 0,
        })
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        loop {
            for _ in 0..self.generator.below(8) {
                self.serve();
            }
            match self.loader.next_batch()? {
                Next::Batch(batch) => return Ok(Some(batch)),
                Next::End => return Ok(None),
                Next::Pending => {}
            }
        }
    }

    pub fn epoch(&mut self) -> Result<Vec<Batch>> {
        std::iter::from_fn(|| self.next_batch().transpose()).collect()
    }

    pub fn warnings(&mut self) -> Vec<Kind> {
        std::iter::from_fn(|| self.loader.next_warning())
            .map(|warning| warning.cause().kind())
            .collect()
    }

    /// Moves one of the reads on.
    pub fn serve(&mut self) {
        if (self.open.len() as u64) < self.most_open || self.loader.awaits_new_read() {
            self.open.extend(self.loader.next_read().map(|read| (read, 0)));
        }
        let chosen = self.generator.below(self.open.len() as u64) as usize;
        let Some((read, position)) = self.open.get_mut(chosen) else { return };
        let shard = &self.shards[read.shard().url().parse::<usize>().unwrap()];
        match self.loader.collect(read) {
            Demand::Bytes if shard == b"unreadable" => {
                read.fail(Error::new(Kind::Io, "the disk failed", "Mend it"))
            }
            Demand::Bytes if *position == shard.len() => read.finish(),
            Demand::Bytes => {
                let end = shard
                    .len()
                    .min(*position + 1 + self.generator.below(self.largest_chunk) as usize);
                read.push(shard[std::mem::replace(position, end)..end].to_vec().into());
            }
            Demand::Parse => read.parse(),
            Demand::Wait => {}
            Demand::Close => drop(self.open.remove(chosen)),
        }
        self.peak_memory = self.peak_memory.max(self.loader.memory());
    }
}
