//! Which states are refused, and resuming without a manifest.

use wds_core::{Generator, Kind};

use crate::host::{Counted, Host, dataset, epoch, keys};
use crate::support::{assert_says, gzip};

#[test]
fn a_state_of_other_data_or_options_is_refused_with_the_reason() {
    let data = Counted::new(dataset(&[20, 21]));
    let order = "shuffle=true seed=3 batch_size=2";
    let state =
        Host::indexed(&data, &format!("{order} epoch=4"), 0).unwrap().loader.state(5).unwrap();
    let (swapped, packed) = (
        Counted::new(dataset(&[21, 20])),
        Counted::new(data.shards.iter().map(|shard| gzip(shard)).collect()),
    );
    for (data, settings, why) in [
        (&swapped, "", "another dataset"),
        (&packed, "", "another dataset"),
        (&data, "seed=4", "another seed"),
        (&data, "shuffle=false", "another shuffle"),
        (&data, "tail=pad", "another tail"),
        (&data, "block_samples=3", "another block_samples"),
        (&data, "steps_per_epoch=9", "another steps_per_epoch"),
        (&data, "resample=true", "read with a manifest"),
    ] {
        let mut host = Host::indexed(data, &format!("{order} {settings}"), 0).unwrap();
        let error = host.loader.resume(&state).unwrap_err();
        assert_eq!((error.kind(), host.loader.position().step), (Kind::BadState, 0));
        assert_says(&error, &[why]);
    }
    let mut loader =
        Host::indexed(&data, &format!("{order} threads=3 memory_budget=1GB on_error=skip"), 0)
            .unwrap()
            .loader;
    loader.resume(&state).unwrap();
    assert_eq!((loader.position().epoch, loader.position().step), (4, 5));
}

#[test]
fn a_damaged_state_is_refused_and_a_forged_one_does_no_harm() {
    let data = Counted::new(dataset(&[20, 21]));
    let mut host = Host::indexed(&data, "shuffle=true batch_size=2 steps_per_epoch=30", 0).unwrap();
    let state = host.loader.state(5).unwrap();
    for at in 0..state.len() {
        assert_eq!(host.loader.resume(&state[..at]).unwrap_err().kind(), Kind::BadState);
        for byte in [0, 1, 2, 0x7f, 0x80, 0xff].into_iter().filter(|byte| *byte != state[at]) {
            let mut changed = state.clone();
            changed[at] = byte;
            assert_eq!(host.loader.resume(&changed).unwrap_err().kind(), Kind::BadState);
            let (body, checksum) = changed.split_last_chunk_mut().unwrap();
            let mut sum = flate2::Crc::new();
            sum.update(body);
            *checksum = sum.sum().to_le_bytes();
            if host.loader.resume(&changed).is_ok() {
                host.next_batch().unwrap();
            }
        }
    }
}

#[test]
fn fixed_steps_keep_the_epochs_length_through_changes_of_shape() {
    let data = Counted::new(dataset(&[50]));
    let state = Host::indexed(&data, "world_size=4 steps_per_epoch=10", 0)
        .unwrap()
        .loader
        .state(4)
        .unwrap();
    let mut loader = Host::indexed(&data, "world_size=2 steps_per_epoch=20", 0).unwrap().loader;
    loader.resume(&state).unwrap();
    loader.resume(&loader.state(6).unwrap()).unwrap();
    assert_eq!((loader.position().step, loader.position().steps), (6, Some(16)));
    assert_says(&loader.state(3).unwrap_err(), &["lies before step 4"]);
    let mut longer = Host::indexed(&data, "world_size=4 steps_per_epoch=11", 0).unwrap().loader;
    assert_says(&longer.resume(&state).unwrap_err(), &["steps_per_epoch"]);
}

#[test]
fn without_a_manifest_the_same_shape_resumes_with_its_shuffle_buffer() {
    let shards = dataset(&[9, 30, 0, 14, 22, 5]);
    for seed in 0..60 {
        let mut generator = Generator::keyed(&[seed]);
        let variant = [
            "",
            "split=sample",
            "steps_per_epoch=25",
            "resample=true steps_per_epoch=25",
            "tail=pad",
        ][seed as usize % 5];
        let (workers, stop) = (1 + generator.below(3), generator.below(12));
        let order = format!(
            "{variant} shuffle=true shuffle_buffer=7 seed={seed} epoch=2 batch_size=2 world_size=2 num_workers={workers}"
        );
        let state =
            Host::new(&shards, &format!("{order} rank=1"), 0).unwrap().loader.state(stop).unwrap();
        for worker in 0..workers {
            let lane = (worker + stop) % workers;
            let expected = epoch(&shards, &format!("{order} worker={lane}"));
            let mut host =
                Host::new(&shards, &format!("{order} worker={worker} epoch=0"), seed).unwrap();
            host.loader.resume(&state).unwrap();
            let resumed = host.epoch().unwrap();
            assert!(resumed.first().is_none_or(|batch| batch.step() == stop + worker));
            assert!(
                resumed
                    .iter()
                    .map(keys)
                    .eq(expected.into_iter().skip(((stop + worker) / workers) as usize)),
                "seed {seed}"
            );
        }
    }
    let state = Host::new(&shards, "", 0).unwrap().loader.state(3).unwrap();
    assert_says(
        &Host::new(&shards, "world_size=2", 0).unwrap().loader.resume(&state).unwrap_err(),
        &["1 ranks", "wds index"],
    );
    assert_says(
        &Host::new(&shards[1..], "", 0).unwrap().loader.resume(&state).unwrap_err(),
        &["another dataset"],
    );
}
