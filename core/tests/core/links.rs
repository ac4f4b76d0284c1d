//! Hard links.

use wds_core::Kind;

use crate::support::{Tar, gzip, options, parse, run, run_whole, tar};

#[test]
fn a_link_has_its_targets_bytes() {
    let linked = tar("README ./a.jpg ./a.cls b.cls")
        .hard_link("b.jpg", "a.jpg")
        .hard_link("c.jpg", "b.jpg")
        .hard_link("c.txt", "README")
        .files("d.jpg")
        .hard_link("e.jpg", "d.jpg")
        .end();
    for shard in [gzip(&linked), linked] {
        let parsed = parse(&shard, "");
        parsed.assert_read("./a:jpg,cls b:cls,jpg c:jpg,txt d:jpg e:jpg", &[]);
        let payloads: Vec<_> = parsed
            .samples
            .iter()
            .flat_map(|sample| &sample.fields)
            .map(|(_, data)| &data[..])
            .collect();
        assert_eq!(
            payloads.join(&b' '),
            b"./a.jpg ./a.cls b.cls ./a.jpg ./a.jpg README d.jpg d.jpg"
        );
        let run = run_whole(&shard, "");
        assert_eq!((run.rewinds, run.counters.skipped_members), (2, 1));
    }
}

#[test]
fn a_link_means_the_last_member_of_that_name_before_it() {
    let shard = Tar::default()
        .file("x", "old")
        .hard_link("a.txt", "x")
        .file("x", "new")
        .hard_link("b.txt", "x")
        .end();
    let parsed = parse(&shard, "");
    assert_eq!(
        [&parsed.samples[0].fields[0].1[..], &parsed.samples[1].fields[0].1],
        [b"old", b"new"]
    );
}

#[test]
fn shards_without_wanted_links_are_read_once() {
    let shard =
        tar("a.jpg a.cls b.cls").hard_link("b.jpg", "a.jpg").hard_link("latest", "a.jpg").end();
    let run = run_whole(&shard, "fields=cls");
    run.parsed.assert_read("a:cls b:cls", &[]);
    assert_eq!(run.rewinds, 0);
}

#[test]
fn targets_that_do_not_fit_in_memory_take_more_passes() {
    let targets =
        (0..6u8).fold(Tar::default(), |tar, n| tar.file(format!("a{n}.bin"), vec![n; 100_000]));
    let shard = (0..6)
        .rev()
        .fold(targets, |tar, n| tar.hard_link(&format!("b{n}.bin"), &format!("a{n}.bin")))
        .end();
    let (roomy, tight) = (run_whole(&shard, ""), run_whole(&shard, "memory_budget=2MB"));
    assert_eq!((roomy.rewinds, tight.rewinds), (2, 4));
    assert!(roomy.parsed == tight.parsed && tight.parsed.samples[11].fields[0].1 == [0; 100_000]);
}

#[test]
fn a_link_is_an_error_where_its_bytes_cannot_be_had() {
    let shard = tar("a.jpg b.cls").hard_link("b.jpg", "a.jpg").files("c.jpg").end();
    for url in ["-", "pipe:cat s.tar"] {
        let parsed = run(url, &shard, &options(""), || 700).parsed;
        parsed.assert_failed(
            "a:jpg",
            Kind::HardLink,
            &["offset 2048", "b.jpg", "second time", "--hard-dereference"],
        );
        run(url, &shard, &options("on_error=skip"), || 700)
            .parsed
            .assert_read("a:jpg c:jpg", &[Kind::HardLink]);
    }
    let dangling = tar("a.jpg").hard_link("b.jpg", "c.jpg").files("c.jpg").end();
    parse(&dangling, "").assert_failed("a:jpg", Kind::HardLink, &["c.jpg"]);
}

#[test]
fn damage_after_a_link_comes_in_its_place() {
    let shard = tar("a.jpg").hard_link("b.jpg", "a.jpg").files("c.jpg").0;
    parse(&shard, "").assert_failed("a:jpg b:jpg", Kind::MissingEnd, &[]);
}

#[test]
fn a_link_with_a_size_may_or_may_not_carry_the_data_again() {
    for data in [&b"a.jpg"[..], b""] {
        let linked = || tar("a.jpg").entry(tar::EntryType::Link, b"b.jpg", "a.jpg", 5, data);
        for chunk_size in [1, 100_000] {
            let parsed =
                run("s", &linked().files("c.jpg").end(), &options(""), || chunk_size).parsed;
            parsed.assert_read("a:jpg b:jpg c:jpg", &[]);
            assert_eq!(parsed.samples[1].fields[0].1, b"a.jpg");
        }
        parse(&linked().end(), "").assert_read("a:jpg b:jpg", &[]);
        parse(&linked().0, "allow_missing_end=true").assert_read("a:jpg b:jpg", &[]);
    }
}
