//! Manifests and offsets files: their stored form, and what they vouch for.

use wds_core::manifest::relative_path;
use wds_core::survey::{Checker, Indexed, Survey};
use wds_core::{Kind, Manifest, Parser, Pulled, Shard, ShardList};

use crate::support::{Tar, assert_says, gzip, options, survey, tar};

/// Version 1 as users have stored it. It must go on opening.
const STORED: &str = r#"{
  "__kind__": "wids-shard-index-v1",
  "wids_version": 1,
  "wds_version": 1,
  "nsamples": 4,
  "fields": {"cls":3,"txt":4},
  "classes": ["cat"],
  "shardlist": [
    {"url":"a.tar","nsamples":2,"filesize":6144,"compression":"none","tarsize":5120,"crc32":4024685536,"head_crc32":4122891796,"offsets":"m.offsets/a.offsets","offsets_crc32":"ffd9be7a"},
    {"url":"/b.tar","nsamples":2,"filesize":4096,"compression":"none","tarsize":3072,"crc32":1615210428,"head_crc32":1615210428,"fields":{"cls":1,"txt":2}}
  ]
}
"#;

fn indexed(url: &str, bytes: &[u8], settings: &str) -> Indexed {
    survey(Survey::new(Shard::new(url), &options(settings)).unwrap(), bytes)
        .indexed()
        .unwrap()
        .clone()
}

fn parse(json: &str) -> wds_core::Result<Manifest> {
    Manifest::parse("d/m.json", json.as_bytes(), &options(""), &())
}

#[test]
fn the_stored_forms_are_pinned() {
    let plain =
        indexed("a.tar", &tar("a.txt a.cls").pax(&[("mtime", "1")]).files("b.txt b.cls").end(), "");
    let numbers = [2, 6144, 0, 2048, 5120].map(u64::to_le_bytes);
    let checksum = plain.record.checksums().unwrap().whole.to_le_bytes();
    assert_eq!(
        plain.offsets.unwrap(),
        [&b"WDS-OFFS\x01\0\0\0"[..], &checksum, numbers.as_flattened()].concat()
    );

    let mut manifest = Manifest::new("d/m.json", &options(""));
    manifest.push(plain.record.at("a.tar", Some("m.offsets/a.offsets")));
    manifest.push(indexed("/b.tar", &tar("c.txt d.txt d.cls").end(), "").record);
    manifest.set_classes(vec!["cat".into()]);
    assert_eq!(String::from_utf8(manifest.to_json(true)).unwrap(), STORED);

    let stored = parse(STORED).unwrap();
    assert_eq!((stored.records(), stored.classes()), (manifest.records(), manifest.classes()));
    let (first, second) = (stored.shard(0).unwrap(), stored.shard(1).unwrap());
    assert_eq!((first.url(), second.url()), ("d/a.tar", "/b.tar"));
    assert_eq!(first.record().unwrap().offsets(), Some("d/m.offsets/a.offsets"));
}

#[test]
fn a_total_that_the_shards_do_not_add_up_to_is_a_warning() {
    let warnings = |json: &str| {
        let shards = wds_core::ShardList::from_manifests([parse(json).unwrap()], &options(""), &());
        Vec::from_iter(shards.unwrap().warnings().map(|warning| warning.to_string()))
    };
    assert!(warnings(STORED).is_empty());
    let edited = warnings(&STORED.replace("\"nsamples\": 4", "\"nsamples\": 9"));
    assert_says(&edited[0], &["d/m.json", "9 samples", "add up to 4"]);
}

#[test]
fn a_manifest_that_cannot_be_read_says_why() {
    for (json, kind, why) in [
        (&STORED[..200], Kind::BadManifest, "line"),
        (r#"{"wds_version": 3, "shardlist": 7}"#, Kind::Unsupported, "version 3"),
        (r#"{"shardlist": [{"url": "a.tar"}]}"#, Kind::BadManifest, "nsamples"),
        (r#"{"a.tar": -1}"#, Kind::BadManifest, "whole number"),
        (r#"{"error": "expired"}"#, Kind::BadManifest, "no manifest"),
    ] {
        let error = parse(json).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert_says(&error, &["d/m.json", why]);
    }
}

#[test]
fn only_shards_that_can_be_read_by_range_get_offsets() {
    let mut garbled = tar("a.txt b.txt c.txt d.txt").end();
    garbled[1030] ^= 1;
    for (shard, samples) in [
        (gzip(&tar("a.txt").end()), 1),
        (tar("a.txt").hard_link("b.txt", "a.txt").end(), 2),
        ([tar("a.txt").end(), tar("b.txt").end()].concat(), 2),
        (garbled, 3),
    ] {
        let Indexed { record, offsets } = indexed("s.tar", &shard, "on_error=skip");
        assert_eq!((record.samples(), offsets), (samples, None));
    }
}

#[test]
fn a_changed_shard_is_refused_alike_in_any_chunking() {
    let shard = |label: &str| {
        (0..9).fold(Tar::default(), |tar, n| tar.file(format!("{n}.cls"), label)).end()
    };
    let mut manifest = Manifest::new("m.json", &options(""));
    manifest.push(indexed("s.tar", &shard("1"), "").record);
    let mut flipped = shard("1");
    flipped[7 * 1024 + 512] ^= 2;
    for (bytes, delivered, why) in
        [(shard("2"), 0, "begins"), (flipped, 8, "checksum"), (tar("a.txt").end(), 0, "2048 bytes")]
    {
        for chunk_size in [1, 700, 100_000] {
            let mut parser =
                Parser::new(manifest.shard(0).unwrap(), &options("verify_checksums=true")).unwrap();
            let (mut chunks, mut samples) = (bytes.chunks(chunk_size), 0);
            let error = loop {
                match parser.pull() {
                    Ok(Pulled::Sample(_)) => samples += 1,
                    Ok(Pulled::NeedInput) => match chunks.next() {
                        Some(chunk) => parser.push(chunk.to_vec().into()),
                        None => parser.finish(),
                    },
                    outcome => break outcome.unwrap_err(),
                }
            };
            assert_eq!((samples, error.kind()), (delivered, Kind::Changed));
            assert_says(&error, &["s.tar", why, "wds index"]);
        }
    }
}

#[test]
fn keys_past_the_budget_are_still_compared_within_a_shard_and_sampled_across() {
    let settings = options("memory_budget=2MB");
    let shard = (0..50_000)
        .fold(Tar::default(), |tar, n| tar.file(format!("{n}.a"), ""))
        .file("49998.b", "")
        .end();
    let list = ShardList::resolve(["{0..1}"], &settings, &()).unwrap();
    let mut checker = Checker::new(list.clone(), &settings, 1).unwrap();
    let mut check = |number| {
        let outline = survey(checker.surveys()(list.get(number).unwrap()).unwrap(), &shard);
        Vec::from_iter(
            checker
                .add(number, &outline, &[])
                .iter()
                .map(|found| (found.cause.kind(), found.count)),
        )
    };
    assert_eq!(check(0), [(Kind::KeyReturns, 1)]);
    assert!(check(1).iter().any(|(kind, count)| *kind == Kind::KeyRepeats && *count > 20_000));
    let limit = checker.finish().into_iter().find(|found| found.cause.kind() == Kind::Limit);
    assert_says(&limit.unwrap().cause, &["one key in 2", "memory_budget"]);
}

#[test]
fn addresses_are_relative_where_they_can_be() {
    for (folder, file, expected) in [
        ("/data/set", "/data/set/0.tar", "0.tar"),
        ("/data/index", "/data/set/0.tar", "../set/0.tar"),
        ("/home/me", "/data/set/0.tar", "/data/set/0.tar"),
        ("/data", "/data/pipe:rm.tar", "./pipe:rm.tar"),
    ] {
        assert_eq!(relative_path(folder, file), expected);
    }
}
