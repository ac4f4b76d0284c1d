//! The order of samples when nothing is known of the shards' sizes.

use std::collections::{BTreeMap, BTreeSet};

use wds_core::{Generator, Kind, Permutation};

use crate::host::{Host, dataset, epoch, keys};
use crate::support::assert_says;

fn sorted(mut keys: Vec<String>) -> Vec<String> {
    keys.sort();
    keys
}

fn shards_of(keys: &[String]) -> BTreeSet<String> {
    keys.iter().map(|key| key.split('-').next().unwrap().to_owned()).collect()
}

#[test]
fn one_reader_gets_the_stored_order_and_its_tail_as_asked() {
    let shards = dataset(&[2, 0, 3]);
    let (first, last) = (vec!["0-00", "0-01", "2-00"], vec!["2-01", "2-02"]);
    assert_eq!(epoch(&shards, "batch_size=3"), [first.clone(), last]);
    assert_eq!(epoch(&shards, "batch_size=3 tail=drop"), [first]);
    let padded = Host::new(&shards, "batch_size=12 tail=pad", 0).unwrap().epoch().unwrap();
    assert_eq!((padded.len(), padded[0].samples().len(), padded[0].padding()), (1, 12, 7));
    assert_eq!(keys(&padded[0])[4..7], ["2-02", "0-00", "0-01"]);
}

#[test]
fn across_readers_each_sample_comes_once() {
    for seed in 0..60 {
        let mut generator = Generator::keyed(&[seed]);
        let (ranks, workers) = (1 + generator.below(3), 1 + generator.below(3));
        let split = ["shard", "sample"][seed as usize % 2];
        let shard_count = generator.below(6) + if split == "shard" { ranks * workers } else { 1 };
        let shards =
            dataset(&(0..shard_count).map(|_| generator.below(9) as usize).collect::<Vec<_>>());
        let shape = format!(
            "world_size={ranks} num_workers={workers} split={split} batch_size=3 shuffle={}",
            seed % 3 > 0
        );
        let share = |reader| {
            epoch(
                &shards,
                &format!("{shape} seed={seed} rank={} worker={}", reader % ranks, reader / ranks),
            )
        };
        let shares: Vec<_> = (0..ranks * workers).map(|reader| share(reader).concat()).collect();
        assert_eq!(sorted(shares.concat()), sorted(epoch(&shards, "").concat()), "seed {seed}");
        if split == "sample" {
            assert!(shares.iter().all(|share| shares[0].len() - share.len() <= 1), "seed {seed}");
        }
    }
}

#[test]
fn shards_are_shuffled_before_they_are_dealt() {
    let shards = dataset(&[1; 8]);
    let share = |epoch_number| {
        shards_of(
            &epoch(&shards, &format!("world_size=2 shuffle=true epoch={epoch_number}")).concat(),
        )
    };
    assert_eq!((0..10).flat_map(share).collect::<BTreeSet<_>>().len(), 8);
}

#[test]
fn seed_and_epoch_each_change_the_order() {
    let shards = dataset(&[10; 3]);
    let orders = ["seed=0", "seed=1", "epoch=1", "seed=1 epoch=1"]
        .map(|key| epoch(&shards, &format!("shuffle=true {key}")));
    assert_eq!(orders.iter().collect::<BTreeSet<_>>().len(), 4);

    let mut host = Host::new(&shards, "shuffle=true", 5).unwrap();
    host.next_batch().unwrap();
    host.loader.start_epoch(1).unwrap();
    assert_eq!(host.epoch().unwrap().iter().map(keys).collect::<Vec<_>>(), orders[2]);
}

#[test]
fn the_shuffle_buffer_is_bounded_in_samples_and_in_bytes() {
    let shards = dataset(&[90]);
    // Each sample weighs 256 + 4 + 2 * (32 + 3 + 8) = 346 bytes.
    for bound in ["shuffle_buffer=5", "shuffle_bytes=1730"] {
        let order = epoch(&shards, &format!("shuffle=true {bound}")).concat();
        let earliness = order
            .iter()
            .enumerate()
            .map(|(place, key)| key[2..].parse::<i64>().unwrap() - place as i64);
        assert_eq!(earliness.max(), Some(4), "{bound}");
    }
}

#[test]
fn fixed_steps_are_per_rank_and_wrap_only_after_every_sample() {
    let shards = dataset(&[3, 20, 5, 1, 2, 4]);
    for (rank, workers) in [(0, 1), (1, 1), (0, 3), (1, 3)] {
        let shape =
            format!("world_size=2 rank={rank} num_workers={workers} batch_size=4 shuffle=true");
        let mut steps = Vec::new();
        for worker in 0..workers {
            let shape = format!("{shape} worker={worker}");
            let mut host = Host::new(&shards, &format!("{shape} steps_per_epoch=20"), 0).unwrap();
            let batches = host.epoch().unwrap();
            assert!(
                host.warnings().is_empty()
                    && batches.iter().all(|batch| batch.samples().len() == 4)
            );
            steps.extend(batches.iter().map(|batch| batch.step()));
            let own = sorted(epoch(&shards, &shape).concat());
            let delivered: Vec<_> = batches.iter().flat_map(keys).collect();
            assert!(delivered.chunks_exact(own.len()).all(|pass| sorted(pass.to_vec()) == own));
        }
        steps.sort();
        assert_eq!(steps, (0..20).collect::<Vec<_>>());
    }
    assert!(epoch(&shards, "num_workers=3 worker=2 steps_per_epoch=2").is_empty());
}

#[test]
fn resampling_draws_every_shard_about_equally_and_differs_by_rank() {
    let shards = dataset(&[1; 4]);
    let draws = |rank| {
        epoch(&shards, &format!("resample=true steps_per_epoch=800 world_size=9 rank={rank}"))
            .concat()
    };
    let mut counts = BTreeMap::new();
    draws(0).into_iter().for_each(|key| *counts.entry(key).or_insert(0) += 1);
    assert!(
        counts.len() == 4 && counts.values().all(|count| (150..250).contains(count)),
        "{counts:?}"
    );
    assert_ne!(draws(0), draws(8));
}

#[test]
fn a_reader_without_a_shard_is_an_error_whose_remedies_work() {
    let shards = dataset(&[6]);
    let error = Host::new(&shards, "world_size=2 rank=1", 0).err().unwrap();
    assert_eq!(error.kind(), Kind::NoShard);
    assert_says(&error, &["split", "resample", "steps_per_epoch", "wds index"]);
    for (remedy, warnings) in [
        ("split=sample", &[Kind::UnevenRanks][..]),
        ("resample=true", &[]),
        ("steps_per_epoch=3", &[Kind::NoShard]),
    ] {
        let mut host = Host::new(&shards, &format!("world_size=2 rank=1 {remedy}"), 0).unwrap();
        assert!(host.next_batch().unwrap().is_some());
        assert_eq!(host.warnings(), warnings, "{remedy}");
    }
}

#[test]
fn an_endless_epoch_without_samples_is_an_error() {
    for settings in
        ["resample=true", "steps_per_epoch=5", "steps_per_epoch=5 split=sample world_size=3 rank=2"]
    {
        let shards = dataset(&[0, usize::from(settings.contains("split"))]);
        assert_eq!(
            Host::new(&shards, settings, 0).unwrap().epoch().unwrap_err().kind(),
            Kind::NoSamples
        );
    }
}

#[test]
fn permutations_are_whole_and_even() {
    for length in [1, 2, 3, 256, 257, 1000, 4097] {
        let permutation = Permutation::new(length, Generator::keyed(&[length]));
        let numbers: BTreeSet<_> = (0..length).map(|position| permutation.get(position)).collect();
        assert!(numbers.into_iter().eq(0..length));
    }
    for length in [10, 300] {
        let mut tenths = [0; 10];
        (0..5000).for_each(|seed| {
            tenths[(Permutation::new(length, Generator::keyed(&[seed])).get(0) * 10 / length)
                as usize] += 1
        });
        assert!(tenths.iter().all(|count| (420..580).contains(count)), "{tenths:?}");
    }
}
