//! A request to a loader node, up to where it would read.

#![no_main]

use wds_core::nodes::Request;
use wds_core::{Loader, Manifest, Options, Picking, ShardList};

const MANIFEST: &[u8] = br#"{"wids_version": 1, "wds_version": 1, "shardlist": [
  {"url": "a.tar", "nsamples": 230, "filesize": 512000, "crc32": 1, "head_crc32": 2, "offsets": "a"}
]}"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let own = Options::default();
    let manifest = Manifest::parse("m.json", MANIFEST, &own, &()).unwrap();
    let shards = ShardList::from_manifests([manifest], &own, &()).unwrap();
    let Ok(request) = Request::parse(input) else { return };
    let Ok(mut options) = request.options(&own) else { return };
    assert!(
        options.saved_plan.is_empty() && options.servers.is_empty() && !options.allow_listed_pipes
    );
    let Ok(plan) = request.plan(&shards, &options) else { return };
    let Ok(stretch) = request.stretch((&plan, &options), 100, 10_000_000) else { return };
    assert!(stretch.memory <= 10_000_000);
    options.decode.clear();
    let mut loader =
        Loader::following(shards, (stretch.plan, &options), Picking::Never, stretch.memory)
            .unwrap();
    _ = loader.next_batch();
    while loader.next_read().is_some() {}
});
