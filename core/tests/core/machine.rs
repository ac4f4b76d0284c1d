//! The loader as a state machine: schedules, the budget, failures and misuse.

use wds_core::{Demand, Generator, Kind, Next};

use crate::host::{Host, dataset, epoch, keys};
use crate::support::{Plain, Tar, assert_says, gzip, noise, tar};

#[test]
fn batches_are_the_same_for_any_chunking_completion_order_and_budget() {
    let mut generator = Generator::keyed(&[3]);
    let mut shards: Vec<_> = (0..9)
        .map(|shard| {
            let sample = |tar: Tar, n| {
                let size = 1 << generator.below(16);
                tar.file(format!("{shard}-{n}.bin"), noise(&mut generator, size))
                    .files(&format!("{shard}-{n}.cls"))
            };
            let bytes = (0..shard * 4)
                .fold(tar("first.cls"), sample)
                .hard_link("last.cls", "first.cls")
                .end();
            if shard % 3 == 0 { gzip(&bytes) } else { bytes }
        })
        .collect();
    shards[4].truncate(9000);
    for settings in [
        "batch_size=7",
        "batch_size=1 shuffle=true shuffle_bytes=100kB world_size=2 rank=1",
        "batch_size=3 shuffle=true shuffle_bytes=100kB resample=true steps_per_epoch=60",
        "split=sample world_size=3 rank=2 fields=bin on_missing=skip",
    ] {
        let run = |schedule: u64| {
            let budget = ["256MB", "2.1MB"][schedule as usize % 2];
            let mut host = Host::new(
                &shards,
                &format!("{settings} on_error=skip memory_budget={budget}"),
                schedule,
            )
            .unwrap();
            let batches = host.epoch().unwrap();
            let plain: Vec<Vec<Plain>> =
                batches.iter().map(|batch| batch.into_iter().map(Plain::from).collect()).collect();
            (plain, host.warnings())
        };
        let first = run(0);
        assert!(first.0.len() > 10);
        (1..25).for_each(|schedule| {
            assert!(run(schedule) == first, "{settings}, schedule {schedule}")
        });
    }
}

#[test]
fn read_ahead_stops_at_the_budget_however_far_the_input_expands() {
    let shard = gzip(
        &(0..300).fold(Tar::default(), |tar, n| tar.file(format!("{n}.bin"), [0; 50_000])).end(),
    );
    let shards = vec![shard; 4];
    for schedule in 0..4 {
        let mut host = Host::new(&shards, "memory_budget=6MB", schedule).unwrap();
        (0..3000).for_each(|_| host.serve());
        assert!(host.peak_memory > 3_000_000);
        assert_eq!(host.epoch().unwrap().len(), 1200);
        assert!(host.peak_memory < 6_000_000, "{}", host.peak_memory);
    }
}

#[test]
fn an_oversize_sample_still_comes_and_an_oversize_batch_is_a_warning() {
    let shards = [tar("a.cls").file("b.bin", vec![1; 5_000_000]).files("c.cls").end()];
    for (batch_size, warnings) in [(1, &[][..]), (3, &[Kind::Limit])] {
        let mut host =
            Host::new(&shards, &format!("memory_budget=2MB batch_size={batch_size}"), 1).unwrap();
        assert_eq!(
            host.epoch().unwrap().iter().flat_map(keys).collect::<Vec<_>>(),
            ["a", "b", "c"]
        );
        assert_eq!(host.warnings(), warnings);
    }
    assert_says(
        &Host::new(&shards, "memory_budget=64MB shuffle=true", 0).err().unwrap(),
        &["memory_budget", "shuffle_bytes"],
    );
}

#[test]
fn shuffled_samples_keep_only_their_own_bytes_alive() {
    let shards =
        [(0..200).fold(Tar::default(), |tar, n| tar.file(format!("{n}.bin"), [1; 3000])).end()];
    let batches = Host::new(&shards, "shuffle=true", 2).unwrap().epoch().unwrap();
    assert!(batches.iter().all(|batch| (3000..3400).contains(&batch.memory())));
}

#[test]
fn an_error_waits_its_turn_repeats_and_is_cleared_by_a_new_epoch() {
    let mut shards = dataset(&[3, 0, 3]);
    shards[1] = b"unreadable".to_vec();
    for schedule in 0..10 {
        // A fault of the machine is not one of the data, and is never skipped.
        let mut host = Host::new(&shards, "on_error=skip", schedule).unwrap();
        (0..3).for_each(|_| assert!(host.next_batch().unwrap().is_some()));
        let error = host.next_batch().unwrap_err();
        assert_eq!((error.kind(), error.shard()), (Kind::Io, Some("1")));
        assert_eq!(host.next_batch().unwrap_err(), error);
        host.loader.start_epoch(1).unwrap();
        assert_eq!(keys(&host.next_batch().unwrap().unwrap()), ["0-00"]);
    }
}

#[test]
fn a_long_run_of_skips_is_an_error_across_shards() {
    let mut shards = dataset(&[4, 4, 0]);
    shards[2] = tar("a.jpg").end();
    assert_eq!(epoch(&shards, "fields=jpg on_missing=skip max_skip_run=8"), [["a"]]);
    let error = Host::new(&shards, "fields=jpg on_missing=skip max_skip_run=7", 0)
        .unwrap()
        .epoch()
        .unwrap_err();
    assert_says(&error, &["8 samples in a row", "txt, cls", "limit", "max_skip_run"]);
}

#[test]
fn a_warning_comes_once_for_its_shard_and_is_counted_each_time() {
    let shards = [tar("a.jpg b.jpg a.cls b.cls").end()];
    let mut host = Host::new(&shards, "", 0).unwrap();
    for epoch in 0..2 {
        host.loader.start_epoch(epoch).unwrap();
        host.epoch().unwrap();
    }
    assert_eq!(host.warnings(), [Kind::KeyReturns]);
    let counters = host.loader.counters();
    assert_eq!((counters.warnings, counters.samples, counters.bytes_read), (4, 8, 2 * 5120));
}

#[test]
fn misused_reads_cannot_hang_or_mix_loaders() {
    let shards = dataset(&[1]);
    let [mut first, mut second] = [0, 1].map(|_| Host::new(&shards, "", 0).unwrap().loader);
    let (mut read, other) = (first.next_read().unwrap(), second.next_read().unwrap());
    read.push(shards[0].clone().into());
    assert_eq!(second.collect(&mut read), Demand::Close);
    assert!(matches!(second.next_batch(), Ok(Next::Pending)));
    drop(other);
    assert_says(&second.next_batch().unwrap_err(), &["dropped"]);

    first.start_epoch(1).unwrap();
    assert_eq!(first.collect(&mut read), Demand::Close);
}
