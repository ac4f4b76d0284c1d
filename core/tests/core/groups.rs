//! Batches by size, packed rows and virtual ranks.

use std::collections::{BTreeMap, BTreeSet};

use wds_core::manifest::SideFile;
use wds_core::{Batch, Generator, Kind, Manifest, Plan, PlannedBatch, augmentation_seed};

use crate::host::{Counted, Host, dataset};
use crate::support::{assert_says, gzip, options};
use crate::views::{assert_whole, random_view};

/// Gives the samples the measure `n`, and returns its values.
fn measure(data: &mut Counted, mut size: impl FnMut() -> f64) -> Vec<f64> {
    let mut sizes = Vec::new();
    for manifest in &mut data.manifests {
        let mut view = Manifest::new("m.json", &options(""));
        view.make_view("v".into(), vec!["n".into()]);
        for record in manifest.records() {
            let own = Vec::from_iter((0..record.samples()).map(|_| size()));
            let (file, content) =
                SideFile::encode(&Vec::from_iter(own.iter().map(|it| it.to_bits())));
            data.side_files.insert(format!("v/{}", file.name()), content);
            view.push(record.clone().adding(record.companions().to_vec(), vec![file]));
            sizes.extend(own);
        }
        *manifest = view;
    }
    sizes
}

fn with_sizes(sizes: &[f64]) -> Counted {
    let (mut data, mut sizes_left) = (Counted::new(dataset(&[sizes.len()])), sizes.iter());
    measure(&mut data, || *sizes_left.next().unwrap());
    data
}

fn plan(data: &Counted, settings: &str) -> wds_core::Result<Plan> {
    Plan::new(&data.list(&options(settings)), &options(settings))
}

fn batches(mut plan: Plan) -> Vec<PlannedBatch> {
    plan.steps().map(|step| plan.batch(0, step).unwrap()).collect()
}

/// For up to `most` steps, each step's batches by rank, and the state after them. They must be the plan's.
fn run(
    data: &Counted,
    (job, ranks, workers): (&str, u64, u64),
    (state, most): (&[u8], u64),
    schedule: u64,
) -> (Vec<Vec<Batch>>, Vec<u8>) {
    let job = format!("{job} world_size={ranks} num_workers={workers}");
    let fresh = plan(data, &job).unwrap();
    let mut plan = if state.is_empty() { fresh } else { fresh.resumed(state).unwrap() };
    let steps = plan.steps().start..plan.steps().end.min(plan.steps().start.saturating_add(most));
    let (mut batches, after) =
        (vec![Vec::new(); steps.clone().count()], plan.state(steps.end).unwrap());
    for (rank, worker) in (0..ranks).flat_map(|rank| (0..workers).map(move |it| (rank, it))) {
        let open = if schedule.is_multiple_of(3) { Host::picking } else { Host::indexed };
        let mut host = open(data, &format!("{job} rank={rank} worker={worker}"), schedule).unwrap();
        if !state.is_empty() {
            host.loader.resume(state).unwrap();
        }
        assert_eq!(host.loader.position().steps, Some(plan.steps().end));
        for step in steps.clone().skip(worker as usize).step_by(workers as usize) {
            let (batch, planned) =
                (host.next_batch().unwrap().unwrap(), plan.batch(rank, step).unwrap());
            assert_eq!(
                (
                    batch.step(),
                    data.numbers(&batch),
                    batch.padding() as u64,
                    batch.bucket(),
                    batch.segments()
                ),
                (step, planned.samples, planned.padding, planned.bucket, &planned.segments[..])
            );
            assert_whole(data, &batch);
            batches[(step - steps.start) as usize].push(batch);
        }
        assert!(steps.end < plan.steps().end || host.next_batch().unwrap().is_none());
        assert_eq!(host.loader.state(steps.end).unwrap(), after);
    }
    (batches, after)
}

/// Shards that may be compressed, selected and joined, in two manifests.
fn random_data(seed: u64, below: &mut impl FnMut(u64) -> u64) -> Counted {
    let counts = Vec::from_iter((0..2 + below(3)).map(|_| 1 + below(90) as usize));
    let packing = below(4) / 2 * (1 + below(2));
    let pack = |shard: Vec<u8>| if below(2) < packing { gzip(&shard) } else { shard };
    let data = Counted::in_parts(dataset(&counts).into_iter().map(pack).collect(), &[0, 1]);
    if seed.is_multiple_of(5) { random_view(data, seed) } else { data }
}

#[test]
fn any_chain_of_restarts_gives_each_sample_or_token_once_in_equal_steps() {
    let mut restarts = 0;
    for seed in 0..250 {
        let generator = &mut Generator::keyed(&[seed, 20]);
        let mut below = |bound| generator.below(bound);
        let (mut data, kind, limit) = (random_data(seed, &mut below), below(5), 1 + below(40));
        let (longest, fixed_size) =
            (if kind == 4 { 3 * limit } else { 1 + below(limit) }, 1 + below(6));
        let sizes =
            measure(&mut data, || below(longest + 1) as f64 / if kind < 3 { 4.0 } else { 1.0 });
        let rule = match kind {
            0 => format!("batch_by=n batch_size={fixed_size}"),
            1 => format!("batch_by=n batch_size={fixed_size} buckets=4x4,2x8,8x2"),
            2 => format!("batch_by=n batch_size={fixed_size} batch_budget={}", limit as f64 / 4.0),
            3 => format!("pack_by=n row_length={limit}"),
            _ => format!("pack_by=n row_length={limit} pack=cut"),
        };
        let tail = ["exact", "drop", "pad", "spread"][below(4) as usize];
        let mix = ["", "", "", "repeats=2", "weights=3,1 epoch_samples=130"][below(5) as usize];
        let order = format!(
            "{mix} seed={seed} epoch={} shuffle={} shuffle_bytes=100kB",
            below(3),
            below(4).min(1)
        );
        let job = format!(
            "{order} {rule} tail={tail} pool_samples={} memory_budget=3MB",
            below(3) * below(30)
        );

        // Each sample is one unit, or each of its tokens where they are cut.
        let mut left = BTreeMap::<(u64, u64), i64>::new();
        for sample in batches(plan(&data, &order).unwrap()).into_iter().map(|it| it.samples[0]) {
            let units = if kind == 4 { sizes[sample as usize] as u64 } else { 1 };
            (0..units).for_each(|unit| *left.entry((sample, unit)).or_default() += 1);
        }
        let (mut state, mut short_rows) = (Vec::new(), 0);
        for most in [below(8), below(8), u64::MAX] {
            let rows =
                if kind >= 3 { format!("batch_size={}", 1 + below(4)) } else { String::new() };
            let shape = (&*format!("{job} {rows}"), 1 + below(5), 1 + below(3));
            let (steps, after) = run(&data, shape, (&state, most), seed);
            restarts += u64::from(most < u64::MAX && !steps.is_empty());
            assert!(after.len() < 100);
            state = after;
            for batch in steps.iter().flatten() {
                let numbers = data.numbers(batch);
                let real = &numbers[..numbers.len() - batch.padding()];
                let largest = numbers.iter().map(|it| sizes[*it as usize]).fold(0.0, f64::max);
                match kind {
                    0 | 1 if matches!(tail, "drop" | "pad") => {
                        assert_eq!(numbers.len() as u64, fixed_size)
                    }
                    2 => assert!(largest * numbers.len() as f64 <= limit as f64 / 4.0, "{job}"),
                    _ => {}
                }
                assert!(
                    kind > 2
                        || (kind == 2 && fixed_size == 1)
                        || numbers.len() as u64 <= fixed_size
                );
                assert!(tail == "exact" || !numbers.is_empty(), "{job}");
                for (position, sample) in real.iter().enumerate() {
                    let cut = batch.segments().get(position).filter(|_| kind == 4);
                    for unit in cut.map_or(0..1, |it| it.start..it.start + it.length) {
                        *left.get_mut(&(*sample, unit)).unwrap() -= 1;
                    }
                }
                for row in batch.segments().chunk_by(|one, next| one.row == next.row) {
                    let length: u64 = row.iter().map(|segment| segment.length).sum();
                    assert!(length <= limit && row[0].row < batch.row_count());
                    short_rows += u64::from(kind == 4 && length < limit && batch.padding() == 0);
                }
            }
        }
        assert!(short_rows <= 1, "{job}");
        assert!(left.values().all(|count| *count == 0 || (tail == "drop" && *count > 0)), "{job}");
    }
    assert!(restarts > 300);
}

#[test]
fn virtual_ranks_give_the_same_steps_and_random_choices_on_any_number_of_ranks() {
    for seed in 0..30 {
        let generator = &mut Generator::keyed(&[seed, 8]);
        let mut below = |bound| generator.below(bound);
        let mut data = random_data(seed, &mut below);
        measure(&mut data, || 1.0 + below(9) as f64);
        let job = [
            ["", "", "batch_by=n", "pack_by=n row_length=12", "pack_by=n row_length=5 pack=cut"]
                [below(5) as usize],
            ["", "repeats=2", "weights=1,2 steps_per_epoch=9"][below(3) as usize],
            ["tail=exact", "tail=drop", "tail=pad", "tail=spread"][below(4) as usize],
            ["", "shuffle=true window_samples=7"][below(4).min(1) as usize],
        ];
        let (each, workers) = (1 + below(3), 1 + below(2));
        let steps_on = |ranks: u64, start: (&[u8], u64)| {
            let job = format!("{} virtual_ranks=8 batch_size={}", job.join(" "), each * 8 / ranks);
            let (steps, state) = run(&data, (&job, ranks, workers), start, seed);
            let real = |(rank, batch): (u64, &Batch)| {
                let options = options(&format!("{job} world_size={ranks} rank={rank}"));
                let numbers =
                    data.numbers(batch).into_iter().take(batch.samples().len() - batch.padding());
                Vec::from_iter(
                    numbers.zip((0..).map(|at| augmentation_seed(&options, 0, batch, at))),
                )
            };
            let global = |step: &Vec<Batch>| Vec::from_iter((0..).zip(step).flat_map(real));
            (Vec::from_iter(steps.iter().map(global)), state)
        };
        let whole = steps_on(8, (&[], u64::MAX)).0;
        for (before, after) in [(1, 8), (2, 1), (8, 4), (4, 2)] {
            let (first, state) = steps_on(before, (&[], seed % 5));
            assert_eq!([first, steps_on(after, (&state, u64::MAX)).0].concat(), whole, "{job:?}");
        }
    }
}

#[test]
fn groups_are_the_same_on_any_number_of_ranks_and_differ_by_epoch() {
    let data = with_sizes(&Vec::from_iter((0..500).map(|n| f64::from(n * 37 % 50))));
    let groups = |ranks: u64, epoch: u64| {
        let job = format!("batch_by=n batch_budget=99 pool_samples=200 shuffle=true epoch={epoch}");
        let mut plan = plan(&data, &format!("{job} world_size={ranks}")).unwrap();
        let places = plan.steps().flat_map(|step| (0..ranks).map(move |rank| (rank, step)));
        let all = places.map(|(rank, step)| plan.batch(rank, step).unwrap().samples);
        BTreeSet::from_iter(all.filter(|samples| !samples.is_empty()))
    };
    assert_eq!(groups(1, 0), groups(7, 0));
    assert!(groups(1, 0).intersection(&groups(1, 1)).count() < 30);
}

#[test]
fn no_batch_gets_a_mere_remainder() {
    let counts = |sizes: &[f64], settings: &str| {
        let plan = plan(&with_sizes(sizes), &format!("batch_by=n {settings}")).unwrap();
        Vec::from_iter(batches(plan).iter().map(|batch| batch.samples.len()))
    };
    assert_eq!(counts(&[2.0; 31], "batch_budget=20"), [8, 8, 8, 7]);
    assert_eq!(counts(&[0.5; 30], "batch_budget=5"), [10, 10, 10]);
    assert_eq!(counts(&[1.0; 9], "batch_budget=100 batch_size=8"), [5, 4]);
}

#[test]
fn each_sample_goes_into_the_tightest_row_that_has_room() {
    let generator = &mut Generator::keyed(&[7]);
    let mut sizes = Vec::from_iter((0..900).map(|_| generator.below(101) as f64));
    let counted = plan(&with_sizes(&sizes), "pack_by=n row_length=100").unwrap().steps().end;
    sizes.sort_by(|one, other| other.total_cmp(one));
    let mut free = Vec::<f64>::new();
    for size in sizes {
        match free.iter_mut().filter(|free| **free >= size).min_by(|a, b| a.total_cmp(b)) {
            Some(tightest) => *tightest -= size,
            None => free.push(100.0 - size),
        }
    }
    assert_eq!(counted, free.len() as u64);
}

#[test]
fn a_batch_takes_the_bucket_nearest_to_its_median() {
    let data = with_sizes(&[1.0, 0.5, 1.9, 0.1, 9.0, 1.1, 0.6, 1.5, 0.8]);
    let mut plan = plan(&data, "batch_by=n batch_size=3 buckets=4x4,2x4,4x2,1x9").unwrap();
    let counts = plan.grouped().unwrap().unwrap().buckets;
    assert_eq!(counts, [([4, 4], 3), ([2, 4], 3), ([4, 2], 3), ([1, 9], 0)]);
    let found =
        Vec::from_iter(batches(plan).into_iter().map(|it| (it.samples, it.bucket.unwrap())));
    assert_eq!(found, [(vec![4, 2, 7], [2, 4]), (vec![5, 0, 8], [4, 4]), (vec![6, 1, 3], [4, 2])]);
}

#[test]
fn measures_that_are_not_held_give_the_same_groups() {
    let shard =
        |n| format!(r#"{{"url":"{n}","nsamples":70000,"filesize":900000000,"offsets":"o"}}"#);
    let json = format!(r#"{{"wds_version":1,"shardlist":[{},{}]}}"#, shard(0), shard(1));
    let manifests = vec![Manifest::parse("m.json", json.as_bytes(), &options(""), &()).unwrap()];
    let (mut data, mut generator) =
        (Counted { manifests, ..Counted::default() }, Generator::keyed(&[1]));
    measure(&mut data, || generator.below(300) as f64);
    for rule in
        ["batch_by=n batch_budget=9000", "pack_by=n row_length=999 pack=cut steps_per_epoch=9000"]
    {
        let [mut held, mut read] = ["256MB", "4MB"].map(|budget| {
            plan(&data, &format!("{rule} shuffle=true shuffle_bytes=1MB memory_budget={budget}"))
                .unwrap()
        });
        assert_eq!(held.saved(), read.saved());
        for step in [0, held.steps().end / 2, held.steps().end - 1] {
            assert_eq!(held.batch(0, step).unwrap(), read.batch(0, step).unwrap());
        }
    }
}

#[test]
fn what_cannot_work_is_refused_before_the_first_step() {
    for (size, settings, says) in [
        (10.5, "batch_by=n batch_budget=10", &["number 1", "wds select", "batch_budget"][..]),
        (11.0, "pack_by=n row_length=10", &["number 1", "wds select", "`pack`=cut"]),
        (1.5, "pack_by=n row_length=10", &["fraction"]),
        (f64::NAN, "batch_by=n batch_size=2", &["null", "wds select"]),
        (-1.0, "batch_by=n batch_budget=10", &["negative"]),
        (1.0, "batch_by=seconds", &["no measure seconds", "[n]", "wds measure"]),
        (1.0, "batch_budget=5", &["batch_by"]),
        (1.0, "pack_by=n", &["row_length"]),
        (1.0, "batch_by=n buckets=4x4,8x8", &["another ratio"]),
        (1.0, "batch_by=n resample=true", &["resample"]),
        (1.0, "batch_by=n batch_budget=5 virtual_ranks=2", &["accumulate"]),
        (1.0, "virtual_ranks=6 world_size=4", &["multiple of `world_size`"]),
        (1.0, "virtual_ranks=8 world_size=2 batch_size=6", &["divides"]),
        (1.0, "pack_by=n row_length=9 pool_samples=1 steps_per_epoch=999999999999", &["to count"]),
        (0.0, "pack_by=n row_length=9 pack=cut steps_per_epoch=9", &["no token"]),
    ] {
        let data = with_sizes(&[if size == 0.0 { 0.0 } else { 1.0 }, size]);
        assert_says(&Host::indexed(&data, settings, 0).err().unwrap(), says);
    }
}

#[test]
fn a_state_belongs_to_its_groups() {
    let (data, job) =
        (with_sizes(&[1.0, 2.0, 3.0, 4.0]), "batch_by=n batch_budget=8 pool_samples=4");
    let state = plan(&data, job).unwrap().state(1).unwrap();
    for (other, says) in [
        ("", "batch_by"),
        ("batch_by=n batch_budget=9 pool_samples=4", "batch_budget"),
        ("batch_by=n batch_budget=8", "pool_samples"),
    ] {
        assert_says(&plan(&data, other).unwrap().resumed(&state).unwrap_err(), &[says]);
    }
    let remeasured = plan(&with_sizes(&[4.0, 2.0, 3.0, 1.0]), job).unwrap();
    assert_eq!(remeasured.resumed(&state).unwrap_err().kind(), Kind::BadState);
}
