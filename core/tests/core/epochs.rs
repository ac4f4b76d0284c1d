//! Epochs over counted shards: equal steps, every sample once, tails, mixing and repeats.

use std::collections::{BTreeMap, BTreeSet};

use wds_core::{Generator, Kind, Manifest, Plan};

use crate::host::{Counted, Host, dataset, keys};
use crate::support::{Pack, assert_says, gzip, options};
use crate::views::{assert_whole, random_view};

#[derive(Clone, Copy, Debug)]
struct Shape {
    ranks: u64,
    workers: u64,
    batch: u64,
    window: u64,
}

/// Each rank's batches as keys and padding, and the state after them.
type Run = (Vec<Vec<(Vec<String>, usize)>>, Vec<u8>);

/// Runs a job as a trainer does: each rank asks its workers in turn, for up to `most` steps.
fn run(data: &Counted, order: &str, shape: Shape, state: &[u8], most: u64, schedule: u64) -> Run {
    let Shape { ranks, workers, batch, window } = shape;
    let (mut states, mut batches) = (BTreeSet::new(), Vec::new());
    for rank in 0..ranks {
        let settings = format!(
            "{order} world_size={ranks} rank={rank} num_workers={workers} batch_size={batch} window_samples={window}"
        );
        let mut plan = Plan::new(&data.list(&options(&settings)), &options(&settings)).unwrap();
        let mut hosts: Vec<_> = (0..workers)
            .map(|worker| {
                let open = if schedule.is_multiple_of(3) { Host::picking } else { Host::indexed };
                open(data, &format!("{settings} worker={worker}"), schedule + worker).unwrap()
            })
            .collect();
        for host in &mut hosts {
            // Without mixing, a host that serves one read at a time must get through.
            host.makes_room = order.contains("weights") || data.manifests[0].is_view();
            if !state.is_empty() {
                host.loader.resume(state).unwrap();
                plan = plan.resumed(state).unwrap();
            }
        }
        let position = hosts[0].loader.position();
        let (steps, mut own) = (
            position.step..position.steps.unwrap().min(position.step.saturating_add(most)),
            Vec::new(),
        );
        for (turn, step) in steps.clone().enumerate() {
            let batch = hosts[turn % workers as usize]
                .next_batch()
                .unwrap()
                .expect("a batch at every step");
            let planned = plan.batch(rank, step).unwrap();
            assert_eq!(
                (batch.step(), batch.padding() as u64, data.numbers(&batch)),
                (step, planned.padding, planned.samples)
            );
            assert_whole(data, &batch);
            own.push((keys(&batch), batch.padding()));
        }
        for host in &mut hosts {
            states.insert(host.loader.state(steps.end).unwrap());
            assert!(steps.end < plan.steps().end || host.next_batch().unwrap().is_none());
        }
        if steps == plan.steps() {
            let (share, sizes) = (
                plan.share(rank).unwrap(),
                own.iter().map(|(keys, padding)| (keys.len() - padding) as u64),
            );
            assert_eq!(
                (sizes.sum(), own.last().map_or(0, |(keys, _)| keys.len() as u64)),
                (share.samples, share.last_batch)
            );
        }
        batches.push(own);
    }
    assert_eq!(states.len(), 1, "the state is the same everywhere");
    assert!(
        batches.iter().all(|own| own.len() == batches[0].len()),
        "all ranks take equally many steps"
    );
    (batches, states.pop_first().unwrap())
}

fn tally(keys: impl IntoIterator<Item = String>) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    keys.into_iter().for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

#[test]
fn any_chain_of_restarts_keeps_steps_equal_and_gives_each_sample_once() {
    assert!(check_restarts(0..500, |data, _| data, None) > 800);
}

#[test]
fn so_it_does_on_views_and_on_views_of_views_with_companions() {
    assert!(check_restarts(500..800, random_view, None) > 450);
}

#[test]
#[cfg(feature = "native")]
fn so_it_does_on_seekable_gzip_and_zstd_and_on_their_views() {
    for pack in [crate::seeking::gzip_in_blocks, crate::seeking::zstd_in_frames] {
        assert!(check_restarts(800..880, |data, _| data, Some(pack)) > 100);
        assert!(check_restarts(880..920, random_view, Some(pack)) > 50);
    }
}

/// Returns the number of restarts. With `seekable`, all shards are compressed that way.
fn check_restarts(
    seeds: std::ops::Range<u64>,
    viewed: fn(Counted, u64) -> Counted,
    seekable: Option<Pack>,
) -> u64 {
    let mut restarts = 0;
    for seed in seeds {
        let generator = &mut Generator::keyed(&[seed]);
        let mut below = |bound| generator.below(bound);
        let counts: Vec<_> = (0..2 + below(5))
            .map(|_| [0, below(3), below(60)][below(3) as usize] as usize)
            .collect();
        let is_mixed = below(5) == 0;
        let counts = if is_mixed { counts.iter().map(|count| count + 1).collect() } else { counts };
        let (packing, tail, repeats) = (
            below(3),
            ["exact", "drop", "pad", "spread"][below(4) as usize],
            1 + below(6) / 4 * (1 + below(2)),
        );
        let pack = |shard: Vec<u8>| match seekable {
            Some(pack) => pack(&shard, seed),
            None if below(2) < packing => gzip(&shard),
            None => shard,
        };
        let data = Counted { is_seekable: seekable.is_some(), ..Counted::default() };
        let data = data.with(dataset(&counts).into_iter().map(pack).collect(), &[0, 1]);
        let data = viewed(data, seed);
        let samples: u64 = data.manifests.iter().map(Manifest::samples).sum();
        let mix = if is_mixed {
            format!(
                "weights={},2 epoch_samples={} in_turn={}",
                1 + below(3),
                1 + below(150),
                below(2)
            )
        } else {
            String::new()
        };
        let order = format!(
            "{mix} tail={tail} repeats={repeats} seed={seed} epoch={} shuffle={} block_samples={}",
            below(3),
            below(4).min(1),
            below(7)
        );
        let single = Shape { ranks: 1, workers: 1, batch: 1, window: 5 };
        let whole = tally(
            run(&data, &order, single, &[], u64::MAX, seed)
                .0
                .concat()
                .into_iter()
                .flat_map(|(keys, _)| keys),
        );
        if !is_mixed {
            assert!(
                whole.len() as u64 == samples && whole.values().all(|count| *count == repeats),
                "seed {seed}"
            );
        }

        let (mut shape, mut state, mut delivered, mut expected) =
            (single, Vec::new(), Vec::new(), None::<Run>);
        let legs = 1 + below(5);
        for leg in 0..legs {
            if leg == 0 || below(3) > 0 {
                shape = Shape {
                    ranks: 1 + below(5),
                    workers: 1 + below(3),
                    batch: 1 + below(6),
                    window: 1 + below(20),
                };
                expected = None;
            }
            let mut unbroken =
                expected.unwrap_or_else(|| run(&data, &order, shape, &state, u64::MAX, seed));
            let (ranks, next_state) = run(
                &data,
                &order,
                shape,
                &state,
                if leg + 1 == legs { u64::MAX } else { below(7) },
                seed + 99,
            );
            for (own, all) in ranks.iter().zip(&mut unbroken.0) {
                assert_eq!(
                    *own,
                    Vec::from_iter(all.drain(..own.len())),
                    "seed {seed}: the same shape gives the same batches"
                );
                for (step, (keys, padding)) in own.iter().enumerate() {
                    let is_last = all.is_empty() && step + 1 == own.len();
                    let is_next_to_last = all.len() + own.len() == step + 2;
                    let least = match tail {
                        "exact" if is_last => 0,
                        "spread" if is_last => 1,
                        "spread" if is_next_to_last => (shape.batch - 1).max(1),
                        _ => shape.batch,
                    };
                    assert!((least..=shape.batch).contains(&(keys.len() as u64)), "seed {seed}");
                    // Only a first step, or batches of one, leave nothing to keep back.
                    let cannot_spread = tail == "spread" && (step == 0 || shape.batch == 1);
                    let may_pad = is_last && (tail == "pad" || cannot_spread);
                    assert!(*padding == 0 || may_pad, "seed {seed}");
                    delivered.extend_from_slice(&keys[..keys.len() - padding]);
                }
            }
            (state, expected) = (next_state, Some(unbroken));
            assert!(state.len() as u64 <= 45 + 6 * leg, "{} bytes", state.len());
            restarts += u64::from(leg > 0);
        }
        let missing = whole.values().sum::<u64>() - delivered.len() as u64;
        assert!(
            missing < if tail == "drop" { shape.ranks * shape.batch } else { 1 },
            "seed {seed}: {missing} are missing"
        );
        assert!(
            tally(delivered).iter().all(|(key, count)| *count <= whole[key]),
            "seed {seed}: a sample is repeated"
        );
    }
    restarts
}

#[test]
fn without_shuffling_one_rank_gets_the_stored_order() {
    let data = Counted::new(dataset(&[2, 0, 3]));
    assert_eq!(data.epoch("batch_size=2"), [&["0-00", "0-01"][..], &["2-00", "2-01"], &["2-02"]]);
    assert_eq!(
        data.epoch("batch_size=3 steps_per_epoch=2").concat(),
        ["0-00", "0-01", "2-00", "2-01", "2-02", "0-00"]
    );
}

#[test]
fn each_epoch_drops_other_samples_and_cuts_other_blocks() {
    let data = Counted::new(dataset(&[50, 53]));
    let (mut dropped, mut neighbours) = (BTreeSet::new(), BTreeSet::new());
    let all = BTreeSet::from_iter(data.epoch("").concat());
    for epoch in 0..20 {
        let kept = data.epoch(&format!("shuffle=true tail=drop batch_size=10 block_samples=5 window_samples=1 epoch={epoch}")).concat();
        neighbours.extend(kept.windows(2).map(|pair| pair.to_vec()));
        dropped.extend(all.difference(&kept.into_iter().collect()).cloned());
    }
    assert!(dropped.len() > 30, "{dropped:?}");
    assert!(Vec::from_iter(all).windows(2).all(|pair| neighbours.contains(pair)));
}

#[test]
fn datasets_mix_by_weight_or_in_turn_and_the_small_one_starts_over() {
    let data = Counted::in_parts(dataset(&[90, 4]), &[0, 1]);
    let sources = |settings: &str| {
        data.epoch(settings).concat().iter().map(|key| &key[..1]).collect::<String>()
    };
    assert_eq!(sources("weights=3,1 epoch_samples=8"), "00100010");
    assert_eq!(sources("in_turn=true shuffle=true steps_per_epoch=4 batch_size=3"), "010101010101");
    let counts = tally(data.epoch("weights=3,1 shuffle=true epoch_samples=80").concat());
    assert_eq!(counts.len(), 64);
    assert!(counts.iter().all(|(key, count)| *count == if key.starts_with('0') { 1 } else { 5 }));
    for (settings, says) in [
        ("weights=3,1", "epoch_samples"),
        ("weights=0.7,0.3 epoch_samples=9", "whole number"),
        ("weights=1 epoch_samples=9", "2 manifests"),
    ] {
        assert_says(&Host::indexed(&data, settings, 0).err().unwrap(), &[says]);
    }
    assert_says(&Host::new(&data.shards, "repeats=2", 0).err().unwrap(), &["repeats", "wds index"]);
}

#[test]
fn repeats_stay_together_and_are_read_once() {
    let plain = dataset(&[200]);
    for data in [Counted::new(vec![gzip(&plain[0])]), Counted::new(plain)] {
        let mut host =
            Host::indexed(&data, "repeats=3 shuffle=true batch_size=6 window_samples=10", 0)
                .unwrap();
        for batch in host.epoch().unwrap().iter().map(keys) {
            assert!(
                batch.chunks(3).all(|copies| copies.iter().all(|key| *key == copies[0])),
                "{batch:?}"
            );
        }
        assert!(host.bytes_served < data.size() * 105 / 100);
    }
}

#[test]
fn checksums_that_cannot_be_verified_give_one_warning() {
    let data = Counted::new(dataset(&[40, 40, 40]));
    let warned = |settings| {
        let mut host = Host::indexed(&data, settings, 0).unwrap();
        host.epoch().unwrap();
        host.warnings()
    };
    assert_eq!(
        warned("verify_checksums=true shuffle=true block_samples=4 window_samples=8"),
        [Kind::Unverified]
    );
    for settings in [
        "verify_checksums=true",
        "verify_checksums=true on_error=skip",
        "shuffle=true block_samples=4 window_samples=8",
    ] {
        assert_eq!(warned(settings), [], "{settings}");
    }
}

#[test]
fn a_plan_warns_of_readers_that_share_streams_and_of_an_epoch_without_steps() {
    let (plain, warned) =
        (dataset(&[9, 9]), |data, settings| Host::indexed(data, settings, 0).unwrap().warnings());
    let (packed, plain) =
        (Counted::new(plain.iter().map(|shard| gzip(shard)).collect()), Counted::new(plain));
    assert_eq!(warned(&packed, "world_size=3"), [Kind::NoOffsets]);
    assert_eq!([warned(&packed, "world_size=2"), warned(&plain, "world_size=3")], [[]; 2]);
    assert_eq!(warned(&plain, "batch_size=20 tail=drop"), [Kind::NoSamples]);
}
