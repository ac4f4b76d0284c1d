//! Sorts samples or rows in bounded memory: sorted runs go to one nameless file, and are merged from there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use wds_core::write::NewField;
use wds_core::{Error, Result};

use crate::failure::cannot;

/// Samples leave by rank, then by key, then in the order in which they came.
pub struct Sorter {
    /// Each sample is its key and its fields' names and payloads, each after its length.
    samples: Vec<u8>,
    /// Rank, start and end of each.
    entries: Vec<(u64, usize, usize)>,
    memory: usize,
    folder: PathBuf,
    spill: Option<File>,
    run_ends: Vec<u64>,
}

/// Reads one run. A sample's fields stay on the disk until its turn comes.
struct Run<'a> {
    file: &'a File,
    offset: u64,
    end: u64,
}

impl Sorter {
    /// A sorter that holds about so many bytes, and keeps the rest in a folder.
    pub fn new(memory: u64, folder: PathBuf) -> Self {
        let memory = memory.try_into().unwrap_or(usize::MAX);
        Self {
            samples: Vec::new(),
            entries: Vec::new(),
            memory,
            folder,
            spill: None,
            run_ends: Vec::new(),
        }
    }

    /// Adds a sample.
    pub fn push<'a>(
        &mut self,
        (rank, key): (u64, &'a [u8]),
        fields: impl Iterator<Item = NewField<'a>> + Clone,
    ) -> Result<()> {
        let pieces = || fields.clone().flat_map(|(name, data)| [name, data]);
        let size = pieces().chain([key]).map(|piece| size_of::<u64>() + piece.len()).sum::<usize>();
        if self.samples.len() + size + size_of_val(&self.entries[..]) > self.memory {
            self.spill_run().map_err(|error| self.failed(&error))?;
        }
        let start = self.samples.len();
        for piece in [key].into_iter().chain(pieces()) {
            self.samples.extend((piece.len() as u64).to_le_bytes());
            self.samples.extend_from_slice(piece);
        }
        self.entries.push((rank, start, self.samples.len()));
        Ok(())
    }

    /// Gives the rank, key and fields of each sample, in order.
    pub fn drain(
        mut self,
        mut each: impl FnMut(u64, &[u8], &[NewField]) -> Result<()>,
    ) -> Result<()> {
        if self.spill.is_none() {
            self.sort();
            return self.entries.iter().try_for_each(|(rank, start, end)| {
                let (key, rest) = split_piece(&self.samples[*start..*end]);
                each(*rank, key, &fields(rest))
            });
        }
        self.spill_run().map_err(|error| self.failed(&error))?;
        (self.samples, self.entries) = Default::default();
        self.merge(each).map_err(|error| self.failed(&error))?
    }

    fn sort(&mut self) {
        let key = |start: usize| split_piece(&self.samples[start..]).0;
        self.entries.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| (key(a.1), a.1).cmp(&(key(b.1), b.1)))
        });
    }

    fn spill_run(&mut self) -> io::Result<()> {
        self.sort();
        let file = match &mut self.spill {
            Some(file) => file,
            None => {
                std::fs::create_dir_all(&self.folder)?;
                self.spill.insert(tempfile::tempfile_in(&self.folder)?)
            }
        };
        let mut out = BufWriter::with_capacity(1 << 20, file);
        for (rank, start, end) in self.entries.drain(..) {
            out.write_all(&rank.to_le_bytes())?;
            out.write_all(&((end - start) as u64).to_le_bytes())?;
            out.write_all(&self.samples[start..end])?;
        }
        self.run_ends.push(out.stream_position()?);
        self.samples.clear();
        Ok(())
    }

    fn merge(
        &self,
        mut each: impl FnMut(u64, &[u8], &[NewField]) -> Result<()>,
    ) -> io::Result<Result<()>> {
        let Some(file) = &self.spill else { return Ok(Ok(())) };
        let buffer = (self.memory / 2 / self.run_ends.len()).clamp(4 << 10, 1 << 20);
        let starts = [0].into_iter().chain(self.run_ends.iter().copied());
        let runs = starts.zip(&self.run_ends).map(|(offset, end)| Run { file, offset, end: *end });
        let mut runs: Vec<_> = runs.map(|run| BufReader::with_capacity(buffer, run)).collect();
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            heads.extend(next_head(run, number)?);
        }
        let mut rest = Vec::new();
        while let Some(Reverse((rank, key, number, size))) = heads.pop() {
            rest.resize(size, 0);
            runs[number].read_exact(&mut rest)?;
            if let Err(error) = each(rank, &key, &fields(&rest)) {
                return Ok(Err(error));
            }
            heads.extend(next_head(&mut runs[number], number)?);
        }
        Ok(Ok(()))
    }

    fn failed(&self, error: &io::Error) -> Error {
        let remedy = "Sorting needs room for one more copy of the data: free some, or name a folder with --temp-dir";
        cannot("use a temporary file", error)
            .with_remedy(remedy)
            .in_shard(&self.folder.to_string_lossy())
    }
}

/// Rank, key, run, and the size of the fields that follow.
type Head = Reverse<(u64, Vec<u8>, usize, usize)>;

fn next_head(run: &mut BufReader<Run>, number: usize) -> io::Result<Option<Head>> {
    if run.buffer().is_empty() && run.get_ref().offset == run.get_ref().end {
        return Ok(None);
    }
    let mut numbers = [[0; 8]; 3];
    run.read_exact(numbers.as_flattened_mut())?;
    let [rank, size, key_size] = numbers.map(u64::from_le_bytes);
    let mut key = vec![0; key_size as usize];
    run.read_exact(&mut key)?;
    Ok(Some(Reverse((rank, key, number, (size - key_size) as usize - size_of::<u64>()))))
}

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.end - self.offset).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..length], self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

fn split_piece(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes
        .split_first_chunk()
        .map_or((&[], &[]), |(size, rest)| rest.split_at(u64::from_le_bytes(*size) as usize))
}

fn fields(mut bytes: &[u8]) -> Vec<NewField<'_>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (name, rest) = split_piece(bytes);
        let (data, rest) = split_piece(rest);
        fields.push((name, data));
        bytes = rest;
    }
    fields
}
