//! What the fuzz targets share. Any error is a fine answer to their input, and a panic or a hang is not.

use wds_core::{
    Demand, Kind, Loader, Manifest, Next, Options, Parser, Plan, Pulled, Sample, Shard, ShardList,
};
use wds_media::Examiner;

/// Each bit of `switches` adds one of these settings. The limits keep a small input's work small.
pub fn options(switches: u8, settings: [&str; 8]) -> Options {
    let chosen = (0..8).filter(|bit| switches >> bit & 1 == 1).map(|bit| settings[bit]);
    let mut options = Options::default();
    for pair in ["max_member_size=1MB max_shards=10000"]
        .into_iter()
        .chain(chosen)
        .flat_map(str::split_whitespace)
    {
        let (name, value) = pair.split_once('=').unwrap();
        options.set(name, value).unwrap();
    }
    options
}

pub const READING: [&str; 8] = [
    "on_error=skip",
    "on_duplicate=split",
    "on_duplicate=last",
    "key_cut=last",
    "allow_missing_end=true",
    "fields=x=a;b,* on_missing=skip",
    "members=true follow_hard_links=true",
    "max_fields=2 max_name_length=120 max_header_size=600",
];

pub const ORDER: [&str; 8] = [
    "shuffle=true",
    "world_size=3 rank=2",
    "num_workers=2 worker=1",
    "batch_size=5",
    "tail=pad",
    "block_samples=4 window_samples=9",
    "steps_per_epoch=7",
    "repeats=3",
];

/// The samples, and how the shard ended, must not depend on how its bytes are cut into chunks.
pub fn parse_in_two_ways(shard: &[u8], options: &Options, chunk: u8) {
    assert!(
        parse(shard, options, shard.len().max(1))
            == parse(shard, options, 1 + 3 * usize::from(chunk))
    );
}

fn parse(shard: &[u8], options: &Options, chunk: usize) -> (Vec<(u64, u32)>, Option<Kind>) {
    let (mut parser, mut chunks) =
        (Parser::new(Shard::new("s.tar"), options).unwrap(), shard.chunks(chunk));
    let mut samples = Vec::new();
    loop {
        match parser.pull() {
            Ok(Pulled::Sample(sample)) => {
                let mut digest = crc32fast::Hasher::new();
                let fields = sample.fields().flat_map(|field| [field.name(), field.data()]);
                fields.chain([sample.key()]).for_each(|part| digest.update(part));
                samples.push((sample.index_in_shard(), digest.finalize()));
            }
            Ok(Pulled::Warning(warning)) => {
                assert!(!warning.to_string().contains(char::is_control))
            }
            Ok(Pulled::NeedInput) => match chunks.next() {
                Some(chunk) => parser.push(chunk.to_vec().into()),
                None => parser.finish(),
            },
            Ok(Pulled::Rewind) => chunks = shard.chunks(chunk),
            Ok(_) => return (samples, None),
            Err(error) => return (samples, Some(error.kind())),
        }
    }
}

/// Takes a plan and a loader through their first step.
pub fn begin_epoch(shards: &ShardList, options: &Options, state: Option<&[u8]>) {
    let plan = Plan::new(shards, options)
        .and_then(|plan| state.iter().try_fold(plan, |plan, state| plan.resumed(state)));
    if let Ok(mut plan) = plan {
        let steps = plan.steps();
        for step in [steps.start, steps.end.saturating_sub(1)] {
            let batch = plan.batch(options.rank, step);
            assert!(
                batch
                    .iter()
                    .flat_map(|batch| &batch.samples)
                    .all(|number| *number < plan.samples())
            );
            let _ = (plan.state(step), plan.share(options.rank), plan.footprint());
        }
    }
    if let Ok(mut loader) = Loader::new(shards.clone(), options) {
        state.into_iter().for_each(|state| _ = loader.resume(state));
        let _ = (loader.next_batch(), loader.next_read(), loader.position());
    }
}

/// Decodes the bytes as the field `x`, once for each list of columns.
pub fn decode(bytes: &[u8], columns: &[&str]) {
    // wds turns a panic in a format's library into an error, so only one in its own code is a failure.
    std::panic::set_hook(Box::new(|panic| {
        if panic.location().is_none_or(|place| !place.file().contains("/registry/")) {
            eprintln!("{panic}");
            std::process::abort();
        }
    }));
    let mut options = options(1, ["max_decoded_size=1MB"; 8]);
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
    header.set_size(bytes.len() as u64);
    archive.append_data(&mut header, "key.x", bytes).unwrap();
    let mut parser = Parser::new(Shard::new("s.tar"), &options).unwrap();
    parser.push(archive.into_inner().unwrap().into());
    parser.finish();
    let Ok(Pulled::Sample(sample)) = parser.pull() else { panic!("the archive has no sample") };
    for decode in columns {
        options.decode = (*decode).into();
        if let Ok(examiner) = Examiner::new(&options, &[], 1 << 26) {
            let _ = examiner.examine(&sample);
        }
    }
}

/// Shows `check` each sample of an epoch, up to any error. The manifest calls its shard "s" and the offsets "o".
pub fn serve(
    manifest: Manifest,
    (shard, offsets): (&[u8], &[u8]),
    options: &Options,
    check: impl Fn(&Sample),
) {
    let mut loader =
        Loader::new(ShardList::from_manifests([manifest], options, &()).unwrap(), options).unwrap();
    loop {
        match loader.next_batch() {
            Ok(Next::Batch(batch)) => batch.samples().iter().for_each(&check),
            Ok(Next::Pending) => {
                let mut read = loader.next_read().unwrap();
                let file = if read.shard().url() == "o" { offsets } else { shard };
                read.set_shard_size(file.len() as u64);
                let wanted = file
                    .iter()
                    .skip(read.offset() as usize)
                    .take(read.length().unwrap_or(u64::MAX) as usize);
                read.push(Vec::from_iter(wanted.copied()).into());
                read.finish();
                while loader.collect(&mut read) == Demand::Parse {
                    read.parse();
                }
            }
            _ => return,
        }
    }
}
