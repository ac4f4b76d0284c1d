//! Cut, wiped and foreign inputs, what follows the end marker, and the limits.

use tar::EntryType;
use wds_core::{Generator, Kind};

use crate::support::{Tar, assert_says, gzip, noise, parse, run_whole, tar};

/// As Python writes it: a pax header before each member.
fn with_pax_headers() -> Tar {
    ["a.jpg", "a.cls", "b.jpg", "b.cls", "c.jpg", "c.cls"].iter().fold(
        Tar::default(),
        |tar, name| {
            tar.pax(&[("mtime", "1.5")])
                .file(name, name.repeat(if name.ends_with("jpg") { 150 } else { 1 }))
        },
    )
}

#[test]
fn a_cut_at_any_byte_is_an_error_and_gives_no_partial_sample() {
    let members = with_pax_headers().file("d.empty", "").files("d.cls");
    let marker = members.0.len();
    let shard = members.end();
    let whole = run_whole(&shard, "").parsed.samples;
    for cut in 0..marker + 512 {
        for settings in ["", "on_error=skip"] {
            let parsed = run_whole(&shard[..cut], settings).parsed;
            let is_reported =
                parsed.error.is_some() || parsed.warnings.iter().any(|w| w.is_skipped_error());
            assert!(is_reported && parsed.error.is_some() == settings.is_empty(), "cut at {cut}");
            assert!(whole[..whole.len() - 1].starts_with(&parsed.samples), "cut at {cut}");
        }
    }
    for cut in marker + 512..=shard.len() {
        run_whole(&shard[..cut], "")
            .parsed
            .assert_read("a:jpg,cls b:jpg,cls c:jpg,cls d:empty,cls", &[]);
    }
}

#[test]
fn a_cut_member_is_named() {
    let shard = tar("a.jpg").file("b.jpg", [7; 2000]).end();
    parse(&shard[..2000], "").assert_failed(
        "a:jpg",
        Kind::Truncated,
        &["s.tar", "offset 2000", "b.jpg"],
    );
}

#[test]
fn a_missing_end_marker_withholds_the_open_sample_unless_allowed() {
    let shard = tar("a.jpg b.jpg").0;
    parse(&shard, "").assert_failed(
        "a:jpg",
        Kind::MissingEnd,
        &["offset 2048", "end marker", "allow_missing_end"],
    );
    parse(&shard, "allow_missing_end=true").assert_read("a:jpg b:jpg", &[]);
    assert_eq!(run_whole(&shard, "allow_missing_end=true").counters.missing_ends, 1);

    let after_pax = tar("a.jpg b.jpg").pax(&[("mtime", "1")]).0;
    for cut in [&shard[..2047], &shard[..1100], &after_pax] {
        assert_eq!(parse(cut, "allow_missing_end=true").error.unwrap().kind(), Kind::Truncated);
    }
}

#[test]
fn a_bad_checksum_is_an_error_and_skipping_finds_the_next_whole_sample() {
    let mut shard = tar("a.jpg a.cls b.jpg b.cls b.txt c.jpg c.cls").end();
    shard[3072 + 101] ^= 1;
    parse(&shard, "").assert_failed(
        "a:jpg,cls",
        Kind::BadHeader,
        &["offset 3072", "b.cls", "checksum"],
    );
    parse(&shard, "on_error=skip").assert_read("a:jpg,cls c:jpg,cls", &[Kind::BadHeader]);
}

#[test]
fn no_garbled_or_wiped_header_gives_a_partial_sample() {
    let long = "k".repeat(97);
    let shard = with_pax_headers()
        .pax(&[("path", &format!("{long}.ab.jpg"))])
        .file(format!("{}.ab", &long[1..]), "cut name")
        .pax(&[("path", &format!("{long}.cls"))])
        .file("x", "y")
        .files("y.jpg y.cls z.jpg z.cls")
        .end();
    let whole = run_whole(&shard, "").parsed.samples;
    let headers =
        (0..shard.len()).step_by(512).filter(|at| shard[at + 257..].starts_with(b"ustar"));
    for (at, filling) in headers.flat_map(|at| [(at, 0), (at, 0x55)]) {
        let mut damaged = shard.clone();
        damaged[at..at + 512].fill(filling);
        assert!(parse(&damaged, "").error.is_some(), "{filling} at {at}");
        let skipped = parse(&damaged, "on_error=skip");
        assert!(skipped.error.is_none() && skipped.warnings[0].is_skipped_error());
        assert!(
            skipped.samples.len() >= whole.len() - 2,
            "{filling} at {at}: {}",
            skipped.outline()
        );
        for sample in &skipped.samples {
            assert!(
                whole
                    .iter()
                    .any(|known| (&known.key, &known.fields) == (&sample.key, &sample.fields)),
                "at {at}"
            );
        }
    }
}

#[test]
fn concatenated_archives_are_read_on_with_a_warning() {
    let padded = |mut shard: Vec<u8>| {
        shard.resize(10_240, 0);
        shard
    };
    let (first, second) = (tar("a.jpg").end(), tar("b.jpg").end());
    for shard in [
        [first.clone(), second.clone()].concat(),
        [first.clone(), padded(second.clone())].concat(),
        [padded(first), padded(second)].concat(),
    ] {
        parse(&shard, "").assert_read("a:jpg b:jpg", &[Kind::Concatenated]);
    }
}

#[test]
fn stale_headers_in_the_last_record_are_not_read() {
    let mut shard = [tar("a.jpg").end(), tar("stale.jpg").0].concat();
    shard.resize(10_240, 0);
    parse(&shard, "").assert_read("a:jpg", &[Kind::TrailingData]);
}

#[test]
fn other_bytes_after_the_marker_are_a_warning_up_to_a_record() {
    let followed_by = |zero_blocks: usize, stray| {
        tar("a.jpg b.jpg").raw(&vec![0; zero_blocks * 512]).raw(&vec![b'x'; stray]).0
    };
    for (zero_blocks, stray) in [(2, 1), (2, 10_240), (40, 700), (1, 512)] {
        let parsed = parse(&followed_by(zero_blocks, stray), "");
        assert_says(
            &parsed.assert_read("a:jpg b:jpg", &[Kind::TrailingData]).warnings[0],
            &[&format!("{stray} stray")],
        );
    }
    parse(&followed_by(2, 10_241), "").assert_failed(
        "a:jpg",
        Kind::TrailingData,
        &["offset 2048", "10240"],
    );
    parse(&followed_by(1, 513), "").assert_failed(
        "a:jpg",
        Kind::BadHeader,
        &["offset 2048", "wiped"],
    );
}

#[test]
fn only_the_first_block_after_the_marker_is_tried_as_a_header() {
    let shard = [tar("a.jpg").end(), vec![b'x'; 512], tar("b.jpg").end()].concat();
    parse(&shard, "").assert_read("a:jpg", &[Kind::TrailingData]);
}

#[test]
fn foreign_files_are_named_for_what_they_are() {
    for (start, name) in [
        (&b"\n<!DOCTYPE html><html><body>404"[..], "HTML"),
        (b"<?xml version=\"1.0\"?><Error><Code>AccessDenied", "XML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:", "git lfs pull"),
        (b"PK\x03\x04\x14\0", "zip"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"{\"error\": \"expired\"}", "JSON"),
        (b"Access denied", "plain text"),
    ] {
        for filled in [start.to_vec(), [start, &[b' '; 3000]].concat()] {
            parse(&filled, "").assert_failed("", Kind::NotTar, &["s.tar", name]);
            parse(&gzip(&filled), "").assert_failed("", Kind::NotTar, &[name]);
        }
    }
    parse(b"", "").assert_failed("", Kind::NotTar, &["empty file"]);
    parse(b"", "allow_missing_end=true").assert_failed("", Kind::NotTar, &["empty file"]);
    parse(&gzip(&gzip(&tar("a.jpg").end())), "").assert_failed("", Kind::NotTar, &["second layer"]);
    parse(&noise(&mut Generator::keyed(&[1]), 4000), "").assert_failed(
        "",
        Kind::NotTar,
        &["not a tar"],
    );
}

#[test]
fn limits_refuse_at_once_and_name_their_option() {
    let declared = |kind, size| tar("a.jpg").entry(kind, b"b.jpg", "", size, b"").0;
    let sparse = tar("a.jpg")
        .pax(&[("GNU.sparse.size", "9000000000000000000"), ("GNU.sparse.map", "0,0")])
        .file("b.jpg", "");
    for (shard, settings, outline, option) in [
        (declared(EntryType::Regular, (4 << 30) + 1), "", "a:jpg", "max_member_size"),
        (declared(EntryType::Regular, 1 << 62), "", "a:jpg", "max_member_size"),
        (sparse.end(), "", "a:jpg", "max_member_size"),
        (declared(EntryType::XHeader, 1 << 40), "", "", "max_header_size"),
        (declared(EntryType::GNULongName, 1 << 30), "", "", "max_header_size"),
        (
            tar("a.jpg").pax(&[("path", &"n".repeat(70_000))]).files("x").end(),
            "",
            "",
            "max_name_length",
        ),
        (tar("a.1 a.2 a.3").end(), "max_fields=2", "", "max_fields"),
    ] {
        parse(&shard, settings).assert_failed(outline, Kind::Limit, &["limit", option, "offset"]);
    }
    parse(&declared(EntryType::Regular, 4 << 30), "").assert_failed("a:jpg", Kind::Truncated, &[]);
    let shard = tar("a.jpg bb.cls bb.jpg c.jpg").end();
    parse(&shard, "max_member_size=5 on_error=skip").assert_read("a:jpg c:jpg", &[Kind::Limit]);
}

#[test]
fn malformed_extensions_are_errors() {
    for body in
        ["5 a\n", "99 path=x\n", "x path=y\n", "11 size=-1\n", "0 ", "22 GNU.sparse.map=1,x\n"]
    {
        let shard =
            Tar::default().entry(EntryType::XHeader, b"p", "", body.len() as u64, body.as_bytes());
        parse(&shard.files("a.jpg").end(), "").assert_failed("", Kind::BadHeader, &["pax"]);
    }
    for map in ["0,9", "4,1,0,1", "0", "99,2"] {
        let shard = Tar::default()
            .pax(&[("GNU.sparse.size", "10"), ("GNU.sparse.map", map)])
            .file("a.jpg", "xy");
        parse(&shard.end(), "").assert_failed("", Kind::BadHeader, &["sparse", "a.jpg"]);
    }
}

#[test]
fn a_large_sparse_member_is_filled_in() {
    let records = [("GNU.sparse.size", "10000000"), ("GNU.sparse.map", "9000000,2")];
    let parsed = parse(&tar("a.cls").pax(&records).file("a.bin", "xy").files("a.txt").end(), "");
    let mut expected = vec![0; 10_000_000];
    expected[9_000_000..9_000_002].copy_from_slice(b"xy");
    assert!(parsed.assert_read("a:cls,bin,txt", &[]).samples[0].fields[1].1 == expected);
}

#[test]
fn messages_hold_no_control_characters() {
    let shard = Tar::default().file("\x1b[2J\n.jpg", "").file("\x1b[2J\n.jpg", "").end();
    let message = parse(&shard, "").error.unwrap().to_string();
    assert!(
        !message.contains(char::is_control) && message.contains("\\u{1b}[2J\\n.jpg"),
        "{message}"
    );
}
