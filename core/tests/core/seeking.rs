//! Compressed shards with seek points.

use std::collections::BTreeSet;
use std::io::Write;

use flate2::{Compress, Compression, FlushCompress};
use wds_core::survey::Survey;
use wds_core::{Batch, Generator, Kind, Shard};

use crate::host::{Counted, Host, dataset, keys};
use crate::support::{Tar, assert_says, gzip, noise, options, survey};

fn pieces<'a>(mut bytes: &'a [u8], longest: u64, generator: &mut Generator) -> Vec<&'a [u8]> {
    let mut pieces = Vec::new();
    while !bytes.is_empty() {
        pieces.extend(bytes.split_off(..bytes.len().min(1 + generator.below(longest) as usize)));
    }
    pieces
}

/// Several members, whose blocks end at any bit and anywhere in the tar. Some of the blocks are stored.
pub fn gzip_in_blocks(tar: &[u8], seed: u64) -> Vec<u8> {
    let (generator, mut file) =
        (&mut Generator::keyed(&[seed]), Vec::with_capacity(2 * tar.len() + 999));
    for member in pieces(tar, 300_000, generator) {
        let mut deflater = Compress::new(Compression::new(generator.below(7) as u32), false);
        let whole = gzip(member);
        file.extend(&whole[..10]);
        for block in pieces(member, 9000, generator) {
            deflater.compress_vec(block, &mut file, FlushCompress::Partial).unwrap();
        }
        deflater.compress_vec(&[], &mut file, FlushCompress::Finish).unwrap();
        file.extend(&whole[whole.len() - 8..]);
    }
    file
}

/// Frames that end anywhere in the tar, with skippable ones between them.
pub fn zstd_in_frames(tar: &[u8], seed: u64) -> Vec<u8> {
    let mut file = Vec::new();
    for piece in pieces(tar, 9000, &mut Generator::keyed(&[seed])) {
        file.write_all(&zstd_frame(piece)).unwrap();
        file.write_all(b"\x50\x2a\x4d\x18\x01\0\0\0x").unwrap();
    }
    file
}

fn zstd_frame(bytes: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    zstd_safe::compress(&mut frame, bytes, 1).unwrap();
    frame
}

/// Each payload repeats a part of the one before, so that deflate needs its window.
fn echoing_tar() -> Vec<u8> {
    let bytes = noise(&mut Generator::keyed(&[1]), 20_000);
    let add =
        |tar: Tar, n: usize| tar.file(format!("{n:03}.bin"), &bytes[n * 20..][..n * 37 % 2500]);
    (0..600).fold(Tar::default(), add).end()
}

fn contents(batches: &[Batch]) -> Vec<(u64, Vec<u8>)> {
    let samples = batches.iter().flat_map(Batch::samples);
    samples.map(|it| (it.number().unwrap(), it.get("bin").unwrap().to_vec())).collect()
}

const SHUFFLED: &str = "shuffle=true block_samples=3 window_samples=40 batch_size=7";

#[test]
fn they_give_the_batches_of_plain_shards_and_read_little_more_than_they_give() {
    let (tar, share) = (echoing_tar(), format!("{SHUFFLED} world_size=3 rank=1"));
    let plain =
        Host::indexed(&Counted::new(vec![tar.clone()]), &share, 0).unwrap().epoch().unwrap();
    for (seed, pack) in
        (0..12).zip([gzip_in_blocks, gzip_in_blocks, zstd_in_frames].into_iter().cycle())
    {
        let data = Counted::seekable().with(vec![pack(&tar, seed)], &[0]);
        let mut host = Host::indexed(&data, &share, seed).unwrap();
        assert_eq!(contents(&host.epoch().unwrap()), contents(&plain), "seed {seed}");
        let before = host.bytes_served;
        host.loader.request(&[590]).unwrap();
        assert_eq!(keys(&host.epoch().unwrap()[0]), ["590"]);
        assert!(host.bytes_served - before < data.size() / 3 + 30_000, "seed {seed}");
    }
}

#[test]
fn damaged_seek_points_are_an_error_even_when_skipping() {
    let whole = Counted::seekable().with(vec![gzip_in_blocks(&dataset(&[30])[0], 1)], &[0]);
    // The header is for people and for `wds check`.
    for at in (32..whole.offsets[0].len()).step_by(5) {
        let mut data = whole.clone();
        data.offsets[0][at] ^= 4;
        let error = Host::indexed(&data, "on_error=skip", 0).unwrap().epoch().unwrap_err();
        assert_eq!(error.kind(), Kind::BadManifest, "byte {at}");
    }
}

#[test]
fn a_flipped_bit_is_an_error_and_skipping_loses_the_same_few_samples_in_any_order() {
    let tar = echoing_tar();
    let all =
        contents(&Host::indexed(&Counted::new(vec![tar.clone()]), "", 0).unwrap().epoch().unwrap());
    for (seed, pack) in (0..8).zip([gzip_in_blocks, zstd_in_frames].into_iter().cycle()) {
        let mut data = Counted::seekable().with(vec![pack(&tar, seed)], &[0]);
        let at = data.shards[0].len() * (1 + seed as usize) / 10;
        data.shards[0][at] ^= 1;
        let error = Host::indexed(&data, SHUFFLED, seed).unwrap().epoch().unwrap_err();
        assert_eq!(error.kind(), Kind::BadCompression);
        let left = ["", "memory_budget=2MB", SHUFFLED].map(|order| {
            let mut host = Host::indexed(&data, &format!("{order} on_error=skip"), seed).unwrap();
            BTreeSet::from_iter(contents(&host.epoch().unwrap()))
        });
        assert!(left[0] == left[1] && left[0] == left[2], "seed {seed}");
        assert!((300..600).contains(&left[0].len()), "seed {seed}: {}", left[0].len());
        assert!(left[0].iter().all(|sample| *sample == all[sample.0 as usize]));
    }
}

#[test]
fn a_shard_that_cannot_seek_says_why() {
    let linked = Tar::default().files("a.x").hard_link("b.x", "a.x").end();
    for (shard, why) in
        [(zstd_frame(&echoing_tar()), "single zstd frame"), (gzip(&linked), "hard links")]
    {
        let marking = Survey::new(Shard::new("s"), &options("")).unwrap().finding_seek_points(5000);
        let outline = survey(marking, &shard);
        assert!(outline.indexed().unwrap().offsets.is_none());
        assert_says(&outline.warnings()[0], &[why, "wds repack"]);
    }
}

#[test]
fn blocks_that_begin_together_share_one_read_of_the_offsets() {
    let data = Counted::new(dataset(&[200, 200]));
    let mut host = Host::indexed(&data, SHUFFLED, 0).unwrap();
    host.most_open = 64;
    host.epoch().unwrap();
    assert_eq!(host.offsets_reads, 2);
}
