//! A host for the loader that serves shards from memory, on a random schedule.

use std::collections::BTreeMap;
use std::sync::Arc;

use wds_core::manifest::Record;
use wds_core::source::{FilePart, ReadMeasures};
use wds_core::survey::Survey;
use wds_core::{
    Batch, Demand, Error, Generator, Hint, Kind, Loader, Manifest, Next, Options, Picks, Read,
    Result, Shard, ShardList,
};

use crate::support::{Tar, options, survey};

pub struct Host<'a> {
    pub loader: Loader,
    /// The shard with address "3" is `shards[3]`.
    shards: &'a [Vec<u8>],
    /// The offsets file with address "3.o" is `offsets[3]`.
    offsets: &'a [Vec<u8>],
    side_files: Option<&'a BTreeMap<String, Vec<u8>>>,
    open: Vec<(Read, usize)>,
    open_picks: Vec<Picks>,
    hints: Vec<Hint>,
    generator: Generator,
    pub most_open: u64,
    /// Whether to take a read past `most_open` when the loader awaits one.
    pub makes_room: bool,
    largest_chunk: u64,
    pub peak_memory: u64,
    pub bytes_served: u64,
    pub offsets_reads: u64,
    /// Reads of single samples.
    pub picks: u64,
}

/// Shards with their manifests and offsets files.
#[derive(Clone, Default)]
pub struct Counted {
    pub shards: Vec<Vec<u8>>,
    pub offsets: Vec<Vec<u8>>,
    pub manifests: Vec<Manifest>,
    /// Compressed shards get seek points, a few samples apart.
    #[cfg_attr(not(feature = "native"), expect(dead_code))]
    pub is_seekable: bool,
    /// Those of a view, by their addresses.
    pub side_files: BTreeMap<String, Vec<u8>>,
    /// The indexes of a view's samples, by the address of their shard.
    pub selections: BTreeMap<String, Vec<u64>>,
}

struct SideFiles(BTreeMap<String, Vec<u8>>);

impl ReadMeasures for SideFiles {
    fn read(&self, parts: &[FilePart]) -> Result<Vec<Vec<u8>>> {
        let read = |part: &FilePart| {
            self.0[&part.address][part.bytes.start as usize..part.bytes.end as usize].to_vec()
        };
        Ok(parts.iter().map(read).collect())
    }
}

impl Counted {
    pub fn new(shards: Vec<Vec<u8>>) -> Self {
        Self::in_parts(shards, &[0])
    }

    /// A new manifest begins at each of these shards.
    pub fn in_parts(shards: Vec<Vec<u8>>, starts: &[usize]) -> Self {
        Self::default().with(shards, starts)
    }

    #[cfg(feature = "native")]
    pub fn seekable() -> Self {
        Self { is_seekable: true, ..Self::default() }
    }

    pub fn with(self, shards: Vec<Vec<u8>>, starts: &[usize]) -> Self {
        let mut data = self;
        for (number, shard) in shards.into_iter().enumerate() {
            data.manifests
                .extend(starts.contains(&number).then(|| Manifest::new("m.json", &options(""))));
            let record = data.store(shard);
            data.manifests.last_mut().unwrap().push(record);
        }
        data
    }

    /// Adds a file, which no manifest names yet.
    pub fn store(&mut self, shard: Vec<u8>) -> Record {
        let url = self.shards.len().to_string();
        let fresh = Survey::new(Shard::new(&url), &options("on_error=skip")).unwrap();
        #[cfg(feature = "native")]
        let fresh = if self.is_seekable { fresh.finding_seek_points(5000) } else { fresh };
        let outline = survey(fresh, &shard);
        let indexed = outline.indexed().unwrap().clone();
        let address = indexed.offsets.as_ref().map(|_| format!("{url}.o"));
        self.shards.push(shard);
        self.offsets.push(indexed.offsets.unwrap_or_default());
        indexed.record.at(&url, address.as_deref())
    }

    /// Each sample's number in the dataset.
    pub fn numbers(&self, batch: &Batch) -> Vec<u64> {
        let number = |sample: &wds_core::Sample| {
            let records = self.manifests.iter().flat_map(Manifest::records);
            let before = records.take_while(|record| record.url() != sample.url());
            let (index, selection) = (sample.index_in_shard(), self.selections.get(sample.url()));
            let place = selection.map_or(index, |all| all.binary_search(&index).unwrap() as u64);
            before.map(Record::samples).sum::<u64>() + place
        };
        batch.into_iter().map(number).collect()
    }

    pub fn list(&self, options: &Options) -> ShardList {
        ShardList::from_manifests(self.manifests.clone(), options, &())
            .unwrap()
            .with_measures(Arc::new(SideFiles(self.side_files.clone())))
    }

    pub fn size(&self) -> u64 {
        self.shards.iter().map(|shard| shard.len() as u64).sum()
    }

    /// One reader's epoch, as the keys of each batch.
    pub fn epoch(&self, settings: &str) -> Vec<Vec<String>> {
        Host::indexed(self, settings, 0).unwrap().epoch().unwrap().iter().map(keys).collect()
    }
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
        Self::with_list(shards, list, &options, schedule)
    }

    pub fn indexed(data: &'a Counted, settings: &str, schedule: u64) -> Result<Self> {
        let options = options(settings);
        Ok(Self {
            offsets: &data.offsets,
            side_files: Some(&data.side_files),
            ..Self::with_list(&data.shards, data.list(&options), &options, schedule)?
        })
    }

    /// A host that reads large samples one by one, as the native one does.
    pub fn picking(data: &'a Counted, settings: &str, schedule: u64) -> Result<Self> {
        let options = options(settings);
        let loader =
            Loader::picking(data.list(&options), &options, wds_core::Picking::FromFiles, u64::MAX)?;
        Ok(Self { loader, ..Self::indexed(data, settings, schedule)? })
    }

    fn with_list(
        shards: &'a [Vec<u8>],
        list: ShardList,
        options: &Options,
        schedule: u64,
    ) -> Result<Self> {
        let mut generator = Generator::keyed(&[schedule]);
        let (most_open, largest_chunk) = (1 + generator.below(6), 64 << generator.below(12));
        let loader = Loader::new(list, options)?;
        Ok(Self {
            loader,
            shards,
            open: Vec::new(),
            open_picks: Vec::new(),
            hints: Vec::new(),
            generator,
            most_open,
            largest_chunk,
            peak_memory: 0,
            bytes_served: 0,
            offsets_reads: 0,
            picks: 0,
            makes_room: true,
            offsets: &[],
            side_files: None,
        })
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        for _ in 0..10_000_000 {
            for _ in 0..self.generator.below(8) {
                self.serve();
            }
            match self.loader.next_batch()? {
                Next::Batch(batch) => return Ok(Some(batch)),
                Next::End => return Ok(None),
                Next::Pending => {}
            }
        }
        panic!("the loader hangs")
    }

    pub fn epoch(&mut self) -> Result<Vec<Batch>> {
        std::iter::from_fn(|| self.next_batch().transpose()).collect()
    }

    pub fn warnings(&mut self) -> Vec<Kind> {
        std::iter::from_fn(|| self.loader.next_warning())
            .map(|warning| warning.cause().kind())
            .collect()
    }

    /// Picks, too, come back in any order.
    fn serve_picks(&mut self) {
        self.hints.extend(std::iter::from_fn(|| self.loader.next_hint()));
        self.open_picks.extend(self.loader.next_picks(self.largest_chunk));
        if self.open_picks.is_empty() {
            return;
        }
        let chosen = self.generator.below(2 * self.open_picks.len() as u64) as usize;
        if chosen >= self.open_picks.len() {
            return;
        }
        let mut picks = self.open_picks.swap_remove(chosen);
        picks.serve(|shard, bytes| {
            let covers =
                |hint: &Hint| hint.bytes.start <= bytes.start && bytes.end <= hint.bytes.end;
            assert!(self.hints.iter().any(|hint| *hint.shard == *shard && covers(hint)));
            (self.picks, self.bytes_served) =
                (self.picks + 1, self.bytes_served + bytes.end - bytes.start);
            let file = &self.shards[shard.url().parse::<usize>().unwrap()];
            Ok((file[bytes.start as usize..bytes.end as usize].to_vec().into(), file.len() as u64))
        });
        self.loader.collect_picks(picks);
    }

    /// Moves one of the reads on.
    pub fn serve(&mut self) {
        self.serve_picks();
        if (self.open.len() as u64) < self.most_open
            || (self.makes_room && self.loader.awaits_new_read())
        {
            let read = self.loader.next_read();
            self.offsets_reads +=
                read.iter().filter(|read| read.shard().url().ends_with(".o")).count() as u64;
            self.open.extend(read.map(|read| (read, 0)));
        }
        let chosen = self.generator.below(self.open.len() as u64) as usize;
        let Some((read, position)) = self.open.get_mut(chosen) else { return };
        let url = read.shard().url();
        let (files, number) =
            url.strip_suffix(".o").map_or((self.shards, url), |number| (self.offsets, number));
        let side_file = self.side_files.and_then(|files| files.get(url));
        let file = side_file.unwrap_or_else(|| &files[number.parse::<usize>().unwrap()]);
        let shard = &file[file.len().min(read.offset() as usize)..];
        let shard = &shard[..shard.len().min(read.length().unwrap_or(u64::MAX) as usize)];
        match self.loader.collect(read) {
            Demand::Bytes if file == b"unreadable" => {
                read.fail(Error::new(Kind::Io, "the disk failed", "Mend it"))
            }
            Demand::Bytes if *position == shard.len() => read.finish(),
            Demand::Bytes => {
                let end = shard
                    .len()
                    .min(*position + 1 + self.generator.below(self.largest_chunk) as usize);
                self.bytes_served += (end - *position) as u64;
                read.push(shard[std::mem::replace(position, end)..end].to_vec().into());
            }
            Demand::Parse => read.parse(),
            Demand::Wait => {}
            Demand::Close => drop(self.open.remove(chosen)),
        }
        self.peak_memory = self.peak_memory.max(self.loader.memory());
    }
}
