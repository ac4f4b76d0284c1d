//! What users store: a manifest, states, and the order that a seed implies. These values never change.
//!
//! This is a program without a test harness, so that it also runs as wasm32, where a failure traps.

use std::sync::Arc;

use wds_core::manifest::SideFile;
use wds_core::source::{FilePart, ReadMeasures};
use wds_core::write::Encoder;
use wds_core::{
    Batch, Demand, Generator, Loader, Manifest, Next, Options, Permutation, Plan, PlannedBatch,
    ShardList, augmentation_seed,
};

/// Five billion samples, in shards with and without offsets.
const LARGE: &str = r#"{"wids_version": 1, "wds_version": 1, "fields": {"jpg": 5000000007}, "shardlist": [
  {"url": "a.tar", "nsamples": 3000000000, "filesize": 300000000000000, "crc32": 1, "head_crc32": 2, "offsets": "a"},
  {"url": "b.tar.gz", "nsamples": 7, "filesize": 5000, "compression": "gzip", "tarsize": 700000, "crc32": 3, "head_crc32": 4},
  {"url": "c.tar", "nsamples": 2000000000, "filesize": 200000000000000, "crc32": 5, "head_crc32": 6, "offsets": "c"}
]}"#;
const SMALL: &str = r#"{"wids_version": 1, "wds_version": 1, "fields": {"txt": 40}, "shardlist": [
  {"url": "d.tar", "nsamples": 23, "filesize": 51200, "crc32": 7, "head_crc32": 8, "offsets": "d"},
  {"url": "e.tar", "nsamples": 6, "filesize": 20480, "crc32": 9, "head_crc32": 10},
  {"url": "f.tar", "nsamples": 11, "filesize": 30720, "crc32": 11, "head_crc32": 12, "offsets": "f"}
]}"#;
const STATE: &str =
    "5744012631c42a203c464f020287e497d01209070100000000010000010a05803208038005c19a0c99e8d6a2";
const STATE_AFTER_RESHAPING: &str = "5744012631c42a203c464f020287e497d01209070100000000010000010a0a803208038005c19a0ce7070204800531359e42d9";
const STATE_WITHOUT_COUNTS: &str =
    "574401e83c97b6db0857ed0202000c0701000000000380c0843d0000000000050201010002e7b22e50";

fn options(settings: &str) -> Options {
    let mut options = Options::default();
    let pairs = "shuffle=true seed=7".split(' ').chain(settings.split_whitespace());
    pairs
        .filter_map(|pair| pair.split_once('='))
        .for_each(|(name, value)| options.set(name, value).unwrap());
    options
}

fn plan(manifests: &[&str], settings: &str) -> Plan {
    let options = options(settings);
    let parse = |json: &&str| Manifest::parse("m.json", json.as_bytes(), &options, &()).unwrap();
    Plan::new(
        &ShardList::from_manifests(manifests.iter().map(parse), &options, &()).unwrap(),
        &options,
    )
    .unwrap()
}

/// The one side file of a view.
struct Measure(Vec<u8>);

impl ReadMeasures for Measure {
    fn read(&self, parts: &[FilePart]) -> wds_core::Result<Vec<Vec<u8>>> {
        let read =
            |part: &FilePart| self.0[part.bytes.start as usize..part.bytes.end as usize].into();
        Ok(parts.iter().map(read).collect())
    }
}

/// 30,000 samples whose measure `n` is from 1 to 40, over `divisor`.
fn grouped(settings: &str, divisor: f64) -> Plan {
    let (options, mut generator) = (options(settings), Generator::keyed(&[20]));
    let sizes = (0..30_000).map(|_| ((1 + generator.below(40)) as f64 / divisor).to_bits());
    let (file, content) = SideFile::encode(&Vec::from_iter(sizes));
    let json = format!(
        r#"{{"wds_version": 2, "view_folder": "v", "view_measures": ["n"], "view_shards": [
          {{"url": "a.tar", "nsamples": 30000, "filesize": 300000000, "offsets": "a", "measure_files": ["{}"]}}]}}"#,
        &file.name()[..16]
    );
    let view = Manifest::parse("m.json", json.as_bytes(), &options, &()).unwrap();
    let shards = ShardList::from_manifests([view], &options, &()).unwrap();
    Plan::new(&shards.with_measures(Arc::new(Measure(content))), &options).unwrap()
}

/// The last rank's first batch, and a digest of all batches of the first rank.
fn groups(mut plan: Plan, ranks: u64) -> String {
    let describe = |batch: PlannedBatch| {
        let parts = batch.segments.iter().map(|it| (it.row, it.start, it.length));
        format!("{:?} {:?} {:?}", batch.samples, batch.bucket, Vec::from_iter(parts))
    };
    let (steps, first) = (plan.steps(), plan.batch(ranks - 1, plan.steps().start).unwrap());
    let digest = plan
        .into_batches()
        .fold(0, |digest, batch| Generator::digest(digest, describe(batch.unwrap().1).as_bytes()));
    format!("{steps:?} {} {digest:x}", describe(first))
}

/// A rank's next batches.
fn batches(mut plan: Plan, rank: u64, count: usize) -> String {
    let batches: Vec<_> =
        plan.steps().take(count).map(|step| plan.batch(rank, step).unwrap().samples).collect();
    format!("{:?} {batches:?}", plan.steps())
}

/// Five shards of three samples, without counts.
fn dealer(settings: &str) -> Loader {
    let options = options(&format!("epoch=2 world_size=2 rank=1 {settings}"));
    Loader::new(ShardList::resolve(["{0..4}"], &options, &()).unwrap(), &options).unwrap()
}

fn keys(loader: Loader) -> String {
    describe(loader, |batch| String::from_utf8(batch.samples()[0].key().to_vec()).unwrap())
}

fn augmentation_seeds(settings: &str) -> String {
    let loader = dealer(settings);
    let options = loader.options().clone();
    describe(loader, |batch| format!("{:x}", augmentation_seed(&options, 2, batch, 0)))
}

fn describe(mut loader: Loader, word_for: impl Fn(&Batch) -> String) -> String {
    let mut words = Vec::new();
    loop {
        match loader.next_batch().unwrap() {
            Next::Batch(batch) => words.push(word_for(&batch)),
            Next::End => return words.join(" "),
            Next::Pending => {
                let (mut read, mut encoder) =
                    (loader.next_read().unwrap(), Encoder::new(&Options::default()));
                let shard = read.shard().url().to_owned();
                let mut push = |bytes: &[u8]| {
                    read.push(bytes.to_vec().into());
                    Ok(())
                };
                for key in (0..3).map(|number| format!("{shard}-0{number}")) {
                    encoder
                        .write(
                            key.as_bytes(),
                            &[(b"txt", b"8 bytes."), (b"cls", b"8 bytes.")],
                            &mut push,
                        )
                        .unwrap();
                }
                encoder.finish(&mut push).unwrap();
                read.finish();
                while loader.collect(&mut read) != Demand::Close {
                    read.parse();
                }
            }
        }
    }
}

fn main() {
    // The first output of SplitMix64 from state 0, as its authors' code gives it.
    assert_eq!(Generator::keyed(&[]).bits(), 0xe220_a839_7b1d_cdaf);
    let large = Permutation::new(5_000_000_000, Generator::keyed(&[1, 2, 3]));
    assert_eq!(
        [0, 1, 4_999_999_999].map(|position| large.get(position)),
        [3481512774, 1347216084, 1180352677]
    );

    let first = plan(&[LARGE], "epoch=2 world_size=6400 num_workers=8 batch_size=3");
    let second = plan(&[LARGE], "world_size=999 num_workers=2 batch_size=4")
        .resumed(&hex::decode(STATE).unwrap())
        .unwrap();
    let third = plan(&[LARGE], "batch_size=5")
        .resumed(&hex::decode(STATE_AFTER_RESHAPING).unwrap())
        .unwrap();
    let mut dealt = dealer("shuffle_buffer=3");
    dealt.resume(&hex::decode(STATE_WITHOUT_COUNTS).unwrap()).unwrap();
    let budgeted =
        grouped("batch_by=n batch_budget=12.5 world_size=3 num_workers=2 tail=spread", 10.0);
    let state = budgeted.state(100).unwrap();
    let found = [
        hex::encode(first.state(200_001).unwrap()),
        hex::encode(second.state(200_050).unwrap()),
        hex::encode(dealt.state(2).unwrap()),
        batches(first, 6399, 2),
        batches(second, 998, 2),
        batches(third, 0, 2),
        batches(plan(&[SMALL], "batch_size=40 block_samples=4 window_samples=9"), 0, 1),
        batches(plan(&[SMALL], "batch_size=7 world_size=3 num_workers=2 tail=pad"), 2, 2),
        batches(
            plan(&[SMALL], "batch_size=7 world_size=3 tail=drop repeats=3 shuffle_bytes=50kB"),
            1,
            2,
        ),
        batches(
            plan(&[SMALL, LARGE], "batch_size=6 weights=2,1 epoch_samples=300 world_size=2"),
            1,
            1,
        ),
        batches(plan(&[SMALL, LARGE], "batch_size=6 in_turn=true steps_per_epoch=30"), 0, 1),
        keys(dealt),
        keys(dealer("shuffle_buffer=3")),
        keys(dealer("shuffle_bytes=600 steps_per_epoch=14")),
        keys(dealer("resample=true shuffle_buffer=2 steps_per_epoch=8")),
        keys(dealer("split=sample")),
        augmentation_seeds("batch_size=3"),
        augmentation_seeds("steps_per_epoch=2"),
        hex::encode(&state),
        format!("{:x}", Generator::digest(0, &budgeted.saved().unwrap())),
        groups(budgeted, 3),
        groups(
            grouped("batch_by=n batch_budget=12.5 world_size=2 tail=spread", 10.0)
                .resumed(&state)
                .unwrap(),
            2,
        ),
        groups(grouped("batch_by=n batch_size=7 world_size=2 epoch=1", 3.0), 2),
        groups(grouped("batch_by=n batch_size=3 buckets=8x8,6x12,12x6 world_size=2", 16.0), 2),
        groups(grouped("pack_by=n row_length=64 batch_size=2 world_size=2", 1.0), 2),
        groups(grouped("pack_by=n row_length=32 pack=cut batch_size=2 world_size=2", 1.0), 2),
        groups(grouped("virtual_ranks=6 batch_size=6 world_size=2", 1.0), 2),
    ];
    let expected = [
        STATE,
        STATE_AFTER_RESHAPING,
        STATE_WITHOUT_COUNTS,
        "0..260417 [[981392429, 882963431, 4123752057], [139617101, 186438518, 139617100]]",
        "200001..490287 [[919072667, 2231050735, 3210459541, 4578307276], [4013764801, 4136684226, 2298851697, 4859831505]]",
        "200050..232157051 [[2957256104, 207197182, 4256365629, 4230777793, 88136242], [550867058, 550867062, 4257648406, 3515257457, 1442536722]]",
        "0..1 [[25, 26, 9, 10, 12, 11, 23, 24, 5, 7, 28, 6, 22, 21, 27, 8, 1, 39, 4, 38, 37, 2, 0, 3, 18, 19, 14, 15, 17, 20, 13, 16, 30, 33, 29, 32, 35, 34, 31, 36]]",
        "0..2 [[9, 36, 35, 39, 18, 30, 37], [5, 7, 29, 0, 17, 1, 5]]",
        "0..5 [[22, 19, 19, 19, 20, 20, 20], [3, 3, 3, 2, 2, 2, 6]]",
        "0..25 [[9, 786043998, 4647834083, 2858308852, 10, 492789096]]",
        "0..30 [[36, 362605713, 31, 2659042140, 9, 2858308849]]",
        "0-00 1-00 0-01 0-02",
        "1-02 1-01 0-00 1-00 0-01 0-02",
        "1-01 1-00 1-02 0-00 0-02 0-01 1-00 1-01 0-00 1-02 0-01 0-02 1-01 1-02",
        "1-01 1-00 1-02 3-00 3-02 3-01 1-00 1-01",
        "4-01 1-02 1-00 3-01 0-00 2-01 0-02",
        "bb6f496aca863819 d1b74433670d3be2",
        "8b5c5d4aa860b3ac 1d0eac22832d618e",
        "574401ce78e8e6ac54d1700200f12a0f070103000000010000d461000001904ee8c2b3c6260164050302010064682c42a7",
        "1ac06b227a7dbba4",
        "0..1830 [27425, 6362, 25060, 4382] None [] 3e13d4d033208a3a",
        "100..2695 [27761, 13832, 1895, 17014] None [] cccb704aae853fac",
        "0..2143 [1822, 22120, 22677, 28011, 17508, 11370, 173] None [] 8248600397316789",
        "0..5000 [14530, 39, 14153] Some([6, 12]) [] 20bcf3918b736b2d",
        "0..2409 [13903, 27745, 3576, 27091, 10677, 5733, 12906, 9257, 21479, 27065] None [(0, 0, 17), (0, 0, 17), (0, 0, 17), (0, 0, 13), (1, 0, 12), (1, 0, 12), (1, 0, 12), (1, 0, 12), (1, 0, 12), (1, 0, 4)] a2c0633ef6482e2e",
        "0..4817 [10763, 9291, 9291, 29369, 5142] None [(0, 5, 29), (0, 0, 3), (1, 3, 2), (1, 0, 18), (1, 0, 12)] 755d319e5e1e76b3",
        "0..2500 [4387, 18426, 10210, 17728, 28177, 11849] None [] 8fc2225e90cd63c8",
    ];
    found.iter().zip(expected).for_each(|(found, expected)| assert_eq!(found, expected));
}
