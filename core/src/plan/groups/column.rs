//! One measure of all samples, as whole numbers. It is held if it is small, and otherwise read as it is needed.

use std::ops::Range;
use std::sync::Arc;

use super::rule::Rule;
use crate::budget::Allowance;
use crate::compact::sorted;
use crate::manifest::SideFile;
use crate::plan::Census;
use crate::source::FilePart;
use crate::{Error, Generator, Kind, Options, Result, ShardList};

/// No read crosses a multiple of so many samples of a shard, so it has 512 KB at most.
const STRETCH: u64 = 1 << 16;
/// So many bytes, or so many parts, are asked for at once.
const READ_AT_ONCE: (u64, usize) = (2 << 20, 128);

#[derive(Debug)]
pub(super) struct Column {
    shards: ShardList,
    census: Arc<Census>,
    name: String,
    rule: Rule,
    /// Stands for all its values.
    pub digest: u64,
    held: Option<Arc<Vec<u32>>>,
}

/// A first sample, where its size goes, and the number of samples.
type Run = (u64, u32, u32);

/// Some runs that lie close together in one shard.
struct Lookup<'a> {
    file: SideFile,
    shard: u64,
    in_shard: Range<u64>,
    /// As the shard counts them.
    wanted: Range<u64>,
    runs: &'a [Run],
}

impl Column {
    pub fn new(
        (shards, census): (&ShardList, &Arc<Census>),
        (name, rule): (&str, &Rule),
        options: &Options,
    ) -> Result<Self> {
        let mut digest = 0;
        for manifest in shards.manifests() {
            let place =
                manifest.measures().iter().position(|own| own == name).ok_or_else(|| {
                    let known = manifest.measures().join(", ");
                    let others = if known.is_empty() { known } else { format!(", only [{known}]") };
                    let problem = format!("this source has no measure {name}{others}");
                    Error::usage(problem, "Name a view that `wds measure` has made")
                        .in_shard(manifest.address())
                })?;
            for file in manifest.records().iter().filter_map(|it| it.measures().get(place)) {
                digest = Generator::keyed(&[digest, file.id]).bits();
            }
        }
        let (shards, census, rule) = (shards.clone(), census.clone(), rule.clone());
        let mut column = Self { shards, census, name: name.into(), rule, digest, held: None };
        let (all, (units, largest)) = (0..column.census.samples(), column.rule.scale());
        if 4 * all.end <= Allowance::HeldMeasure.of(options.memory_budget) {
            let key = [digest, units.unwrap_or(0), largest, options.packs().into()];
            let read = || column.read(std::slice::from_ref(&all));
            column.held =
                Some(column.shards.measures.remembered(Generator::keyed(&key).bits(), read)?);
        }
        Ok(column)
    }

    pub fn shards(&self) -> &ShardList {
        &self.shards
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> u64 {
        self.held.as_ref().map_or(0, |held| 4 * held.len() as u64)
    }

    /// The sizes of these samples, in their order.
    pub fn sizes(&self, runs: &[Range<u64>]) -> Result<Vec<u32>> {
        let Some(held) = &self.held else { return self.read(runs) };
        let mut sizes = Vec::new();
        runs.iter().for_each(|run| sizes.extend(&held[run.start as usize..run.end as usize]));
        Ok(sizes)
    }

    /// Reads in stored order, so that no page is read twice.
    fn read(&self, wanted: &[Range<u64>]) -> Result<Vec<u32>> {
        let (mut runs, mut count) = (Vec::with_capacity(wanted.len()), 0);
        for Range { mut start, end } in wanted.iter().cloned() {
            while start < end {
                let length = self.end_of_stretch(start).min(end) - start;
                runs.push((start, count, length as u32));
                (start, count) = (start + length, count + length as u32);
            }
        }
        let (runs, mut sizes) = (sorted(runs), vec![0; count as usize]);
        let mut rest = &runs[..];
        while !rest.is_empty() {
            let (mut lookups, mut parts, mut total) = (Vec::new(), Vec::new(), 0);
            while !rest.is_empty() && total < READ_AT_ONCE.0 && parts.len() < READ_AT_ONCE.1 {
                let lookup = self.next_lookup(&mut rest)?;
                let count = lookup.in_shard.end - lookup.in_shard.start;
                let bytes = SideFile::place_of(count, &lookup.wanted);
                total += bytes.end - bytes.start;
                parts.push(FilePart { address: lookup.file.address().into(), bytes });
                lookups.push(lookup);
            }
            let mut contents = self.shards.measures.read(&parts)?.into_iter();
            for lookup in &lookups {
                self.scatter(lookup, &contents.next().unwrap_or_default(), &mut sizes)?;
            }
        }
        Ok(sizes)
    }

    fn end_of_stretch(&self, sample: u64) -> u64 {
        let (_, in_shard) = self.census.shard_of(sample);
        in_shard.end.min(sample + STRETCH - (sample - in_shard.start) % STRETCH)
    }

    fn next_lookup<'a>(&self, rest: &mut &'a [Run]) -> Result<Lookup<'a>> {
        let first = rest[0].0;
        let ((shard, in_shard), limit) = (self.census.shard_of(first), self.end_of_stretch(first));
        let (mut end, mut taken) = (first, 0);
        while let Some((start, _, length)) = rest.get(taken)
            && *start < limit.min(end + SideFile::PAGE)
        {
            (end, taken) = (end.max(start + u64::from(*length)), taken + 1);
        }
        let runs;
        (runs, *rest) = rest.split_at(taken);
        let file = self
            .shards
            .measure_file(shard, &self.name)
            .ok_or_else(|| self.in_sample(shard, first, "has no", "Make the view again"))?;
        Ok(Lookup {
            file,
            shard,
            wanted: first - in_shard.start..end - in_shard.start,
            in_shard,
            runs,
        })
    }

    fn scatter(&self, lookup: &Lookup, content: &[u8], sizes: &mut [u32]) -> Result<()> {
        let Lookup { file, shard, in_shard, wanted, runs } = lookup;
        let numbers = file.decode(in_shard.end - in_shard.start, wanted, content)?;
        let (units, largest) = self.rule.scale();
        let is_whole = matches!(self.rule, Rule::Fit { .. } | Rule::Cut { .. });
        let (factor, largest) = (units.unwrap_or(1) as f64, largest as f64);
        for &(start, place, length) in *runs {
            let numbers = &numbers[(start - in_shard.start - wanted.start) as usize..];
            let sizes = &mut sizes[place as usize..][..length as usize];
            for (sample, (size, number)) in (start..).zip(sizes.iter_mut().zip(numbers)) {
                let value = f64::from_bits(*number);
                let scaled = value * factor;
                let is_inexact = f64::from(scaled as u32) < scaled;
                if !(0.0..=largest).contains(&scaled) || (is_whole && is_inexact) {
                    return Err(self.unfit(*shard, sample, value));
                }
                *size = match units {
                    // Rounding up keeps every batch within its budget.
                    Some(_) => (scaled as u32).saturating_add(is_inexact.into()),
                    None => (value as f32).abs().to_bits(),
                };
            }
        }
        Ok(())
    }

    #[cold]
    fn unfit(&self, shard: u64, sample: u64, value: f64) -> Error {
        const MEASURE_AGAIN: &str =
            "Leave such samples out with `wds select`, or measure them again";
        let (problem, remedy) = match self.rule {
            _ if value.is_nan() => ("has a null as its", MEASURE_AGAIN),
            _ if value < 0.0 => ("has a negative", MEASURE_AGAIN),
            Rule::Budget { .. } => (
                &*format!(
                    "is larger than a whole batch's budget, with about {} as its",
                    value.ceil() as u64
                ),
                "Leave such samples out with `wds select`, or raise `batch_budget`. `wds table` lists the measures",
            ),
            Rule::Fit { length } if value > length as f64 => (
                "is longer than a row in its",
                "Leave such samples out with `wds select`, raise `row_length`, or set `pack`=cut",
            ),
            _ => ("has a fraction or a huge number as its", MEASURE_AGAIN),
        };
        self.in_sample(shard, sample, problem, remedy)
    }

    fn in_sample(&self, shard: u64, sample: u64, problem: &str, remedy: &str) -> Error {
        let problem =
            format!("the sample with the number {sample} {problem} measure {}", self.name);
        let error = Error::new(Kind::Limit, problem, remedy);
        self.shards.get(shard).iter().fold(error, |error, shard| error.in_shard(shard.url()))
    }
}
