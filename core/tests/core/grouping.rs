//! From members to samples: names, repeated fields and keys, and the choice of fields.

use tar::EntryType;
use wds_core::{Kind, Options};

use crate::support::{Tar, assert_says, parse, run_whole, tar};

#[test]
fn names_split_at_the_first_dot_of_their_last_component() {
    for (name, outline) in [
        (&b"a.b.c.png"[..], "a:b.c.png"),
        (b"v1.2/a.jpg", "v1.2/a:jpg"),
        (b"./a.jpg", "./a:jpg"),
        (b"A.JPG", "A:jpg"),
        (b"a.", "a:"),
        (b"a..jpg", "a:.jpg"),
        (b"__meta__.json", "__meta__:json"),
        (b"./__meta__/a.json", "./__meta__/a:json"),
        (b"caf\xe9.jpg", "caf\\xe9:jpg"),
        ("a.É".as_bytes(), "a:\\xc3\\xa9"),
        (b"BZh9.txt", "BZh9:txt"),
    ] {
        parse(&Tar::default().file(name, "x").end(), "").assert_read(outline, &[]);
    }
}

#[test]
fn keys_can_end_at_the_last_dot() {
    let shard = tar("v1.2/a.1.jpg v1.2/a.1.cls v1.2/a.2.jpg .hidden.jpg").end();
    parse(&shard, "").assert_read("v1.2/a:1.jpg,1.cls,2.jpg", &[]);
    parse(&shard, "key_cut=last").assert_read("v1.2/a.1:jpg,cls v1.2/a.2:jpg", &[]);
}

#[test]
fn hidden_and_fieldless_members_are_counted_and_do_not_end_a_sample() {
    let skipped = "README v1.2/a .a.jpg ._x.jpg .DS_Store ./._x.jpg d.1/._x.jpg d/._x.jpg ./d/.DS_Store \
                   __meta__ __meta__/a.json __a.b__";
    let shard = tar("a.jpg")
        .files(skipped)
        .entry(EntryType::Directory, b"d.1/", "", 0, b"")
        .files("a.cls")
        .end();
    parse(&shard, "").assert_read("a:jpg,cls", &[]);
    assert_eq!(run_whole(&shard, "").counters.skipped_members, 12);
}

#[test]
fn a_sample_knows_its_place() {
    let shard = tar("README a.jpg a.cls").pax(&[("path", "long.jpg")]).file("x", "y").end();
    let places: Vec<_> =
        parse(&shard, "").samples.iter().map(|sample| (sample.index, sample.offset)).collect();
    assert_eq!(places, [(0, 1024), (1, 3072)]);
}

#[test]
fn a_symbolic_link_with_a_fields_name_is_a_warning_once() {
    let link =
        |tar: Tar, name: &str| tar.entry(EntryType::Symlink, name.as_bytes(), "elsewhere", 0, b"");
    parse(&link(tar("a.cls"), "latest").end(), "").assert_read("a:cls", &[]);

    let shard = link(link(tar("a.cls"), "a.jpg").files("b.cls"), "b.jpg").end();
    let parsed = parse(&shard, "");
    parsed.assert_read("a:cls b:cls", &[Kind::Symlink]);
    assert_says(&parsed.warnings[0], &["s.tar", "offset 1024", "a.jpg", "--dereference"]);
    assert_eq!(run_whole(&shard, "").counters.warnings, 2);
}

#[test]
fn a_member_of_an_unknown_type_with_a_fields_name_is_a_warning() {
    let shard = tar("a.cls").entry(EntryType::new(b'M'), b"a.jpg", "", 4, b"rest").end();
    parse(&shard, "").assert_read("a:cls", &[Kind::SpecialMember]);
}

#[test]
fn a_field_twice_follows_its_policy() {
    let shard = tar("0.jpg a.jpg a.cls a.JPG b.jpg").end();
    parse(&shard, "").assert_failed(
        "0:jpg",
        Kind::DuplicateField,
        &["s.tar", "offset 3072", "a.JPG", "on_duplicate"],
    );
    parse(&shard, "fields=jpg,*").assert_failed("0:jpg", Kind::DuplicateField, &[]);
    parse(&shard, "on_duplicate=split").assert_read("0:jpg a:jpg,cls a:jpg b:jpg", &[]);
    parse(&shard, "on_error=skip").assert_read("0:jpg b:jpg", &[Kind::DuplicateField]);
    for (policy, kept) in [("first", b"a.jpg"), ("last", b"a.JPG")] {
        let parsed = parse(&shard, &format!("on_duplicate={policy} fields=jpg"));
        assert_eq!(parsed.assert_read("0:jpg a:jpg b:jpg", &[]).samples[1].fields[0].1, kept);
    }
    parse(&shard, "on_duplicate=last").assert_read("0:jpg a:cls,jpg b:jpg", &[]);
}

#[test]
fn a_repeat_is_found_among_many_fields() {
    let frames =
        (0..100).fold(Tar::default(), |tar, frame| tar.file(format!("v.{frame}.jpg"), "x"));
    assert_eq!(parse(&frames.clone().end(), "").samples[0].fields.len(), 100);
    for frame in [0, 16, 99] {
        let shard = frames.clone().file(format!("v.{frame}.jpg"), "y").end();
        parse(&shard, "").assert_failed("", Kind::DuplicateField, &[]);
    }
}

#[test]
fn special_fields_are_treated_as_webdataset_does() {
    parse(&tar("a.jpg a.__url__").end(), "").assert_failed("", Kind::DuplicateField, &["__url__"]);
    let shard = tar("a.jpg a.__bad__ b.jpg").file("b.__bad__", "").end();
    parse(&shard, "").assert_read("b:jpg,__bad__", &[Kind::MarkedBad]);
}

#[test]
fn a_key_that_comes_back_makes_separate_samples_and_a_warning() {
    parse(&tar("c.jpg a.jpg b.jpg").end(), "").assert_read("c:jpg a:jpg b:jpg", &[]);
    let parsed = parse(&tar("a.jpg b.jpg a.cls b.cls").end(), "");
    parsed.assert_read("a:jpg b:jpg a:cls b:cls", &[Kind::KeyReturns]);
    assert_says(&parsed.warnings[0], &["offset 2048", "a.cls", "wds repack"]);
}

#[test]
fn fields_are_chosen_ordered_and_renamed() {
    let shard = tar("a.cls a.json a.png b.jpg b.png b.cls").end();
    parse(&shard, "fields=JPG;png,cls").assert_read("a:png,cls b:jpg,cls", &[]);
    let parsed = parse(&shard, "fields=image=jpg;png,*");
    parsed.assert_read("a:image,cls,json b:image,cls", &[]);
    assert_eq!(parsed.samples[1].fields[0].1, b"b.jpg");
}

#[test]
fn a_missing_field_follows_its_policy() {
    let shard = tar("a.jpg a.cls b.png b.json c.cls c.jpg").end();
    let words = ["offset 2048", "\"b\"", "no field jpg", "png, json", "on_missing"];
    parse(&shard, "fields=jpg,cls").assert_failed("a:jpg,cls", Kind::MissingField, &words);

    let skipped = parse(&shard, "fields=jpg,cls on_missing=skip");
    assert_eq!(
        skipped.assert_read("a:jpg,cls c:jpg,cls", &[Kind::MissingField]).samples[1].index,
        2
    );
    assert_eq!(run_whole(&shard, "fields=jpg on_missing=skip").counters.skipped_samples, 1);

    let emptied = parse(&shard, "fields=jpg,label=cls on_missing=empty");
    emptied.assert_read("a:jpg,label b:jpg,label c:jpg,label", &[]);
    assert!(emptied.samples[1].fields.iter().all(|(_, data)| data.is_empty()));
}

#[test]
fn an_archive_without_samples_is_a_warning() {
    for shard in [Tar::default().end(), tar("README").end()] {
        parse(&shard, "").assert_read("", &[Kind::NoSamples]);
    }
}

#[test]
fn bad_options_are_refused_with_the_remedy() {
    let refusal = |name, value| {
        let mut options = Options::default();
        options.set(name, value).and_then(|()| options.validate()).unwrap_err()
    };
    assert_says(&refusal("batchsize", "1"), &["batchsize", "batch_size"]);
    assert_says(&refusal("batch_size", "0"), &["batch_size", "from 1"]);
    assert_says(&refusal("tail", "cut"), &["exact, drop, pad"]);
    assert_says(&refusal("rank", "1"), &["world_size"]);
    assert_says(&refusal("fields", "jpg,,cls"), &["empty name"]);
    assert_says(&refusal("fields", "x=jpg,x=png"), &["one name"]);
    assert_says(&refusal("memory_budget", "1kB"), &["memory_budget", "2000000"]);
}
