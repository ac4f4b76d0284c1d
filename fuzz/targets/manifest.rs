//! Manifests, ours and other programs', and the plans that follow from them.

#![no_main]

use wds_core::{Manifest, ShardList};
use wds_fuzz::{ORDER, begin_epoch, options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((switches, json)) = input.split_first() else { return };
    let options = options(*switches, ORDER);
    let Ok(manifest) = Manifest::parse("folder/m.json", json, &options, &()) else { return };
    let _ = (manifest.samples(), manifest.fields(), manifest.to_json(true));
    if let Ok(shards) = ShardList::from_manifests([manifest], &options, &()) {
        begin_epoch(&shards, &options, None);
    }
});
