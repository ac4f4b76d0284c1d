//! Compressed shards: found by content, verified, and whole to their last byte.

use std::io::{Read, Write};

use wds_core::{Generator, Kind};

use crate::support::{Tar, gzip, noise, parse, run_whole, tar};

type Compress = fn(&[u8]) -> Vec<u8>;

fn zstd(bytes: &[u8]) -> Vec<u8> {
    let mut context = zstd_safe::CCtx::create();
    context.set_parameter(zstd_safe::CParameter::ChecksumFlag(true)).unwrap();
    let mut compressed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    context.compress2(&mut compressed, bytes).unwrap();
    compressed
}

fn read_all(mut encoder: impl Read) -> Vec<u8> {
    let mut compressed = Vec::new();
    encoder.read_to_end(&mut compressed).unwrap();
    compressed
}

const NATIVE_ONLY: [(&str, Compress); 2] = [
    ("bzip2", |bytes| read_all(bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast()))),
    ("xz", |bytes| read_all(liblzma::read::XzEncoder::new(bytes, 0))),
];

fn formats() -> impl Iterator<Item = (&'static str, Compress)> {
    let everywhere: [(&str, Compress); 2] = [("gzip", gzip), ("zstd", zstd)];
    everywhere.into_iter().chain(NATIVE_ONLY.into_iter().filter(|_| cfg!(feature = "native")))
}

#[test]
fn streams_of_one_member_or_several_read_like_the_plain_shard() {
    let mut generator = Generator::keyed(&[2]);
    let shard = (0..12).fold(Tar::default(), |tar, key| {
        tar.file(format!("{key}.bin"), noise(&mut generator, 3000))
            .file(format!("{key}.txt"), "text ".repeat(20_000))
    });
    let shard = shard.end();
    let plain = run_whole(&shard, "").parsed;
    for (name, compress) in formats() {
        assert!(parse(&compress(&shard), "") == plain, "{name}");
        let members: Vec<u8> = shard.chunks(262_144).chain([&[][..]]).flat_map(compress).collect();
        assert!(parse(&members, "") == plain, "{name}, several members");
    }
}

#[test]
fn a_cut_stream_is_an_error_down_to_its_trailer() {
    for (name, compress) in formats() {
        let stream = compress(&tar("a.jpg a.cls b.jpg b.cls").end());
        for cut in 0..stream.len() {
            let parsed = run_whole(&stream[..cut], "allow_missing_end=true").parsed;
            assert!(
                parsed.error.is_some() && ["", "a:jpg,cls"].contains(&&*parsed.outline()),
                "{name} cut at {cut}"
            );
        }
        let error = parse(&stream[..stream.len() - 1], "").error.unwrap();
        assert!(error.kind() == Kind::Truncated && error.problem().contains(name), "{error}");
        let next_begun = [&stream[..], &stream[..1]].concat();
        assert_eq!(parse(&next_begun, "").error.unwrap().kind(), Kind::Truncated, "{name}");
    }
}

#[test]
fn checksums_are_verified() {
    for (name, compress) in formats() {
        let mut stream = compress(&tar("a.jpg b.jpg").end());
        let from_end = if name == "gzip" { 6 } else { 3 };
        *stream.iter_mut().nth_back(from_end).unwrap() ^= 0x10;
        let parsed = parse(&stream, "");
        parsed.assert_failed("a:jpg", Kind::BadCompression, &[name]);
    }
}

#[test]
fn junk_after_a_stream_is_a_warning_and_zeros_are_padding() {
    for (_, compress) in formats() {
        let stream = compress(&tar("a.jpg").end());
        parse(&[&stream[..], b"\0\0junk"].concat(), "").assert_read("a:jpg", &[Kind::TrailingData]);
        parse(&[&stream[..], &[0; 600]].concat(), "").assert_read("a:jpg", &[]);
    }
}

#[test]
fn the_optional_parts_of_a_gzip_header_are_passed() {
    let builder =
        flate2::GzBuilder::new().extra(vec![0; 300]).filename("s.tar").comment("made by hand");
    let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&tar("a.jpg").end()).unwrap();
    parse(&encoder.finish().unwrap(), "").assert_read("a:jpg", &[]);

    let mut stream = gzip(&tar("a.jpg").end());
    stream[3] |= 2;
    let header_crc = crc32fast::hash(&stream[..10]) as u16;
    stream.splice(10..10, header_crc.to_le_bytes());
    parse(&stream, "").assert_read("a:jpg", &[]);
    stream[10] ^= 1;
    parse(&stream, "").assert_failed("", Kind::BadCompression, &["header"]);
}

#[test]
fn a_huge_zstd_window_is_past_a_limit() {
    let one_gibibyte_window = b"\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00";
    parse(one_gibibyte_window, "").assert_failed("", Kind::Limit, &["limit", "memory_budget"]);
}

#[cfg(not(feature = "native"))]
#[test]
fn a_portable_build_refuses_the_others_by_name() {
    for (name, compress) in NATIVE_ONLY {
        parse(&compress(&tar("a.jpg").end()), "").assert_failed("", Kind::Unsupported, &[name]);
    }
}

#[test]
fn a_stored_zstd_block_that_outgrows_its_frame_ends_alike_in_any_chunks() {
    let shard = tar("a.jpg b.jpg c.jpg").end();
    let (frame_of_3328_bytes, last_block) =
        ([0x28, 0xb5, 0x2f, 0xfd, 0x40, 0x4c, 0, 12], (shard.len() as u32) << 3 | 1);
    let stream = [&frame_of_3328_bytes, &last_block.to_le_bytes()[..3], &shard].concat();
    // The portable decoder pays no heed to the size that a frame declares.
    let expected = cfg!(feature = "native").then_some(Kind::BadCompression);
    assert_eq!(parse(&stream, "").error.map(|error| error.kind()), expected);
}
