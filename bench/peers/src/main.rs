//! `wds-peers READER THREADS SHARD...` reads the shards and prints what `wds bench --json` prints.

use std::error::Error;
use std::fs::File;
use std::io::{BufReader, Read};
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const BUFFER: usize = 256 << 10;
const PAGE: usize = 4096;

fn touch(payload: &[u8]) -> u64 {
    payload.iter().step_by(64).copied().map(u64::from).sum()
}

fn open(path: &str) -> Result<Box<dyn Read>> {
    let file = File::open(path)?;
    Ok(if path.ends_with(".gz") {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    })
}

/// Only reads, or reads and inflates, into one aligned buffer.
fn floor(shards: &[String]) -> Result<u64> {
    let mut memory = vec![0; BUFFER + PAGE];
    let start = memory.as_ptr().align_offset(PAGE);
    for shard in shards {
        let mut reader = open(shard)?;
        while reader.read(&mut memory[start..start + BUFFER])? > 0 {}
    }
    Ok(0)
}

/// One `Vec` for each member, and no grouping.
fn tar_crate(shards: &[String]) -> Result<u64> {
    let mut checksum = 0;
    for shard in shards {
        for entry in tar::Archive::new(BufReader::with_capacity(BUFFER, open(shard)?)).entries()? {
            let mut entry = entry?;
            let mut payload = Vec::with_capacity(entry.size() as usize);
            entry.read_to_end(&mut payload)?;
            checksum += touch(&payload);
        }
    }
    Ok(checksum)
}

/// With its own loader when there are several threads.
fn webdataset_crate(shards: &[String], threads: usize) -> Result<u64> {
    let dataset = webdataset::WebDataset::builder_verbatim(shards).build()?;
    let samples: Box<dyn Iterator<Item = _>> = match threads {
        1 => Box::new(dataset.iter()),
        _ => Box::new(dataset.loader().with_workers(threads).with_prefetch(1024).iter()),
    };
    let mut checksum = 0;
    for sample in samples {
        let sample = sample?;
        let fields = sample.iter().filter(|(name, _)| !name.starts_with("__"));
        checksum +=
            fields.filter_map(|(_, value)| value.as_bytes()).map(|bytes| touch(bytes)).sum::<u64>();
    }
    Ok(checksum)
}

fn in_threads(
    read: fn(&[String]) -> Result<u64>,
    shards: &[String],
    threads: usize,
) -> Result<u64> {
    std::thread::scope(|scope| {
        let shares = shards.chunks(shards.len().div_ceil(threads));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || read(share))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| "a thread panicked")?).sum()
    })
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [reader, threads, shards @ ..] = &arguments[..] else {
        return Err("give READER THREADS SHARD...".into());
    };
    let (threads, start) = (threads.parse()?, Instant::now());
    let checksum = match reader.as_str() {
        "floor" => in_threads(floor, shards, threads),
        "tar" => in_threads(tar_crate, shards, threads),
        "webdataset" => webdataset_crate(shards, threads),
        _ => Err("the readers are floor, tar and webdataset".into()),
    }?;
    println!(r#"{{"seconds": {}, "checksum": {checksum}}}"#, start.elapsed().as_secs_f64());
    Ok(())
}
