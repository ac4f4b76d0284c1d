//! The driver, on real files, pipes and processes.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use wds_io::{Kind, Loader, Local, Options, Result, Sample, ShardList};

fn options(settings: &str) -> Options {
    let mut options = Options::default();
    for (name, value) in settings.split_whitespace().filter_map(|pair| pair.split_once('=')) {
        options.set(name, value).unwrap();
    }
    options
}

/// A payload that shows where it belongs.
fn payload(key: &[u8], size: usize) -> Vec<u8> {
    key.repeat(size / key.len() + 1)[..size].to_vec()
}

fn archive(prefix: &str, sizes: impl IntoIterator<Item = usize>) -> tar::Builder<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for (number, size) in sizes.into_iter().enumerate() {
        let key = format!("{prefix}{number:04}");
        let mut header = tar::Header::new_ustar();
        header.set_size(size as u64);
        builder
            .append_data(&mut header, format!("{key}.bin"), &payload(key.as_bytes(), size)[..])
            .unwrap();
    }
    builder
}

fn shard(prefix: &str, sizes: impl IntoIterator<Item = usize>) -> Vec<u8> {
    archive(prefix, sizes).into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0.path().display())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// The shards of a source, with the folder's own path left out.
    fn resolve(&self, source: &str, settings: &str) -> Result<String> {
        let list = ShardList::resolve([self.path(source)], &options(settings), &Local)?;
        Ok(list
            .iter()
            .map(|shard| shard.url().replace(&self.path(""), ""))
            .collect::<Vec<_>>()
            .join(" "))
    }
}

fn checked_key(sample: &Sample) -> String {
    let data = sample.get("bin").unwrap();
    assert!(data == payload(sample.key(), data.len()), "{sample:?} has the wrong bytes");
    String::from_utf8_lossy(sample.key()).into()
}

fn keys(loader: &mut Loader) -> Result<Vec<String>> {
    let batches: Result<Vec<Vec<_>>> =
        loader.map(|batch| Ok(batch?.into_iter().map(checked_key).collect())).collect();
    Ok(batches?.concat())
}

fn read(source: &str, settings: &str) -> Result<Vec<String>> {
    keys(&mut Loader::open([source], &options(settings))?)
}

/// The bound only keeps a failure from hanging.
fn eventually(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("{what} never happened");
}

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[test]
fn the_order_is_the_same_for_any_thread_count_budget_and_kind_of_source() {
    let folder = Folder::new();
    for number in 0..6 {
        let sizes = (0..40 * number).map(|n| n * n * 7919 % 60_000).chain([2_500_000, 0]);
        let bytes = shard(&format!("{number}-"), sizes);
        folder.write(&format!("{number}.tar"), if number % 2 == 0 { bytes } else { gzip(&bytes) });
    }
    let files = folder.path("{0..5}.tar");
    for order in [
        "batch_size=7",
        "shuffle=true shuffle_bytes=1MB seed=3",
        "resample=true steps_per_epoch=400",
    ] {
        let expected = read(&files, &format!("{order} threads=1")).unwrap();
        assert_eq!(expected.len(), if order.contains("steps") { 400 } else { 612 });
        for resources in
            ["threads=2", "threads=3 memory_budget=3MB", "threads=1 memory_budget=3MB", "threads=9"]
        {
            for source in [&files, &format!("pipe:cat {files}")] {
                assert!(
                    read(source, &format!("{order} {resources}")).unwrap() == expected,
                    "{source} {resources}"
                );
            }
        }
    }
}

#[test]
fn files_that_end_at_or_near_a_chunks_end_are_read_whole() {
    let folder = Folder::new();
    for size in [(1 << 20) - 2048, (1 << 20) - 1536, (1 << 20) - 1024, (2 << 20) - 1536] {
        assert_eq!(read(&folder.write("s.tar", shard("k", [size])), "").unwrap(), ["k0000"]);
    }
}

#[test]
fn hard_links_are_read_again_from_files_even_when_later_reads_fill_the_budget() {
    let folder = Folder::new();
    let mut builder = archive("k", [900_000; 5]);
    let mut header = tar::Header::new_ustar();
    header.set_entry_type(tar::EntryType::Link);
    header.set_size(0);
    builder.append_link(&mut header, "k0001.copy", "k0000.bin").unwrap();
    let linked = folder.write("0.tar", gzip(&builder.into_inner().unwrap()));
    (1..8)
        .for_each(|number| drop(folder.write(&format!("{number}.tar"), shard("x", [900_000; 5]))));

    let loader = Loader::open([folder.path("")], &options("threads=3 memory_budget=24MB")).unwrap();
    let batches: Vec<_> = loader.map(Result::unwrap).collect();
    assert_eq!(batches.len(), 41);
    assert!(batches[5].samples()[0].get("copy") == batches[0].samples()[0].get("bin"));
    assert_eq!(read(&format!("pipe:cat {linked}"), "").unwrap_err().kind(), Kind::HardLink);
}

#[test]
fn a_missing_shard_fails_in_its_turn_or_is_skipped() {
    let folder = Folder::new();
    folder.write("0.tar", shard("a", [1]));
    folder.write("2.tar", shard("c", [1]));
    let mut loader = Loader::open([folder.path("{0..2}.tar")], &options("")).unwrap();
    assert!(loader.next().unwrap().is_ok());
    let error = loader.next().unwrap().unwrap_err();
    assert_eq!((error.kind(), error.shard()), (Kind::NotFound, Some(&*folder.path("1.tar"))));
    assert!(loader.next().is_none());

    let mut loader = Loader::open([folder.path("{0..2}.tar")], &options("on_error=skip")).unwrap();
    assert_eq!(keys(&mut loader).unwrap(), ["a0000", "c0000"]);
    assert!(loader.next_warning().unwrap().is_skipped_error() && loader.next_warning().is_none());
    assert_eq!(loader.counters().unwrap().skipped_errors, 1);
}

#[test]
fn a_command_that_fails_is_an_error_even_after_a_whole_archive() {
    let folder = Folder::new();
    let path = folder.write("s.tar", shard("k", [1, 1]));
    for (command, says) in [
        (format!("cat {path}; exit 3"), "3"),
        ("exit 141".into(), "141"),
        ("kill -9 $$".into(), "SIGKILL"),
    ] {
        let error = read(&format!("pipe:{command}"), "").unwrap_err();
        assert!(error.kind() == Kind::CommandFailed && error.problem().contains(says), "{error}");
    }
}

#[test]
fn dropping_a_loader_or_starting_an_epoch_ends_its_commands_and_their_children() {
    let folder = Folder::new();
    let path = folder.write("s.tar", shard("k", [1, 1]));
    for closes_output in ["", "exec >&-;"] {
        let pids = folder.write("pids", "");
        let source =
            format!("pipe:cat {path}; {closes_output} sleep 1000 & echo $$ $! >> {pids}; wait");
        let started = || {
            fs::read_to_string(&pids)
                .unwrap()
                .split_whitespace()
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let mut loader = Loader::open([source], &options("")).unwrap();
        loader.next_batch().unwrap();
        eventually("the first start", || started().len() == 2);
        loader.start_epoch(1).unwrap();
        loader.next_batch().unwrap();
        eventually("the second start", || started().len() == 4);
        eventually("the first command's end", || !started()[..2].iter().any(|pid| is_running(pid)));

        drop(loader);
        assert!(!Path::new(&format!("/proc/{}", started()[2])).exists(), "the shell is reaped");
        eventually("its child's end", || !is_running(&started()[3]));
    }
}

#[test]
fn a_fifo_is_read_and_one_without_a_writer_does_not_hold_up_a_drop() {
    let folder = Folder::new();
    let (fed, silent) = (folder.path("fed"), folder.path("silent"));
    assert!(Command::new("mkfifo").args([&fed, &silent]).status().unwrap().success());
    let mut loader = Loader::open([&fed, &silent], &options("batch_size=2")).unwrap();
    let writer = std::thread::spawn(move || fs::write(fed, shard("k", [1, 200_000])));
    assert_eq!(loader.next_batch().unwrap().unwrap().samples().len(), 2);
    writer.join().unwrap().unwrap();
}

#[test]
fn samples_outlive_their_loader() {
    let folder = Folder::new();
    let path = folder.write("s.tar", shard("k", [300_000; 9]));
    let batch = Loader::open([&path], &options("batch_size=8")).unwrap().next().unwrap().unwrap();
    assert_eq!(batch.into_iter().map(checked_key).count(), 8);
    assert_eq!((batch.samples()[2].url(), batch.samples()[2].index_in_shard()), (&*path, 2));
}

#[test]
fn folders_and_globs_are_sorted_and_a_path_that_exists_is_literal() {
    let folder = Folder::new();
    for name in [
        "d/b.tar",
        "d/a.TAR.gz",
        "d/._a.tar",
        "d/sizes.json",
        "d/sub/c.tar",
        "e/x.tar",
        "odd{1,2}[*]::.tar",
    ] {
        folder.write(name, "");
    }
    for (source, expected) in [
        ("d", "d/a.TAR.gz d/b.tar"),
        ("d/*.tar*", "d/b.tar"),
        ("d/**/*.tar", "d/b.tar d/sub/c.tar"),
        ("{e,d}/?.tar", "e/x.tar d/b.tar"),
        ("{e,d/sub}", "e/x.tar d/sub/c.tar"),
        ("odd{1,2}[*]::.tar", "odd{1,2}[*]::.tar"),
    ] {
        assert_eq!(folder.resolve(source, "").unwrap(), expected);
    }
    assert_eq!(folder.resolve("d/*.zip", "").unwrap_err().kind(), Kind::NotFound);
    fs::create_dir(folder.path("empty")).unwrap();
    assert_eq!(folder.resolve("empty", "").unwrap_err().kind(), Kind::NotFound);
}

#[test]
fn a_list_file_reads_as_editors_save_it() {
    let folder = Folder::new();
    let text = "# training\r\n\r\n  a b.tar \r\n\"s{1..2}.tar\"\r\n/abs.tar\r\nhttps://host/x.tar";
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        text.replace('\r', "").into(),
        text.replace('\n', "").into(),
        format!("\u{feff}{text}").into(),
        utf16,
    ] {
        folder.write("set/list.txt", bytes);
        let expected = "set/a b.tar set/s1.tar set/s2.tar /abs.tar https://host/x.tar";
        assert_eq!(folder.resolve("set/list.txt", "").unwrap(), expected);
    }
    folder.write("braces.txt", "a.tar\r\n\r\nb{.tar\r\n");
    assert!(folder.resolve("braces.txt", "").unwrap_err().remedy().contains("line 3 of the list"));
    folder.write("latin1.txt", b"a.tar\ncaf\xe9.tar\n");
    assert!(folder.resolve("latin1.txt", "").unwrap_err().problem().contains("line 2"));
    assert_eq!(read(&folder.write("archive.txt", shard("k", [1])), "").unwrap(), ["k0000"]);
    assert_eq!(
        read(&folder.write("text.tar", "Access denied"), "").unwrap_err().kind(),
        Kind::NotTar
    );
}

#[test]
fn a_command_in_a_list_file_needs_permission() {
    let folder = Folder::new();
    for line in ["pipe:true", "a.tar::pipe:true", "{a.tar,pipe:true}"] {
        folder.write("list", line);
        assert!(folder.resolve("list", "").unwrap_err().remedy().contains("allow_listed_pipes"));
        assert!(folder.resolve("list", "allow_listed_pipes=true").unwrap().ends_with("pipe:true"));
    }
}

#[test]
fn a_shard_of_another_size_fails_whichever_thread_opens_it() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("s.tar"), shard("s", [10])).unwrap();
    let index = folder.path().join("index.json");
    fs::write(&index, r#"{"shardlist": [{"url": "s.tar", "nsamples": 1, "filesize": 512}]}"#)
        .unwrap();
    for _ in 0..200 {
        let mut loader = Loader::open([index.to_str().unwrap()], &options("threads=2")).unwrap();
        assert_eq!(loader.next_batch().unwrap_err().kind(), Kind::Changed);
    }
}

#[test]
fn maps_run_on_the_pool_and_a_panic_in_one_is_an_error() {
    let folder = Folder::new();
    let source = folder.write("a.tar", shard("", [8; 100]));
    for threads in [1, 2, 5] {
        let settings = format!("decode=n:integer batch_size=10 threads={threads}");
        let mut loader = Loader::open([&source], &options(&settings)).unwrap();
        loader.add_filter(|sample| sample.index_in_shard() % 5 == 0).unwrap();
        let map = |sample: &Sample, edit: &mut wds_io::Edit| {
            assert!(sample.index_in_shard() < 95, "a mistake in the caller's map");
            edit.set("n", sample.key());
            Ok(())
        };
        loader.add_map(map).unwrap();
        for step in 0..9i64 {
            let batch = loader.next_batch().unwrap().unwrap();
            let expected = [10 * step, 10 * step + 5].map(i64::to_le_bytes).concat();
            assert_eq!(batch.tensor("n").unwrap().data(), expected);
        }
        assert_eq!(loader.next_batch().unwrap_err().member(), Some(&b"0095"[..]));
        loader.start_epoch(1).unwrap();
        assert_eq!(loader.next_batch().unwrap().unwrap().samples().len(), 2);
    }
}
