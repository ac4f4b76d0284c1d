//! A loader's state.

#![no_main]

use wds_core::{Loader, Manifest, ShardList};
use wds_fuzz::{ORDER, begin_epoch, options};

const MANIFEST: &[u8] = br#"{"wids_version": 1, "wds_version": 1, "shardlist": [
  {"url": "a.tar", "nsamples": 230, "filesize": 512000, "crc32": 1, "head_crc32": 2, "offsets": "a"},
  {"url": "b.tar", "nsamples": 6, "filesize": 20480, "crc32": 3, "head_crc32": 4}
]}"#;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [saved, resumed, kept, changes @ ..] = input else { return };
    // Only the shape may differ.
    let [saved, resumed] =
        [*saved, saved ^ resumed & 0b1110].map(|switches| options(switches, ORDER));
    let counted = ShardList::from_manifests(
        [Manifest::parse("m.json", MANIFEST, &saved, &()).unwrap()],
        &saved,
        &(),
    );
    for shards in [counted, ShardList::resolve(["{0..9}.tar"], &saved, &())].map(Result::unwrap) {
        let Ok(loader) = Loader::new(shards.clone(), &saved) else { continue };
        // A true state with some of its bytes replaced, and then a checksum that fits.
        let mut state = loader.state(3).unwrap();
        state.truncate(state.len() - 4);
        let start = usize::from(kept & 63).min(state.len());
        state.splice(
            start..(start + usize::from(kept >> 6)).min(state.len()),
            changes.iter().copied(),
        );
        state.extend(crc32fast::hash(&state).to_le_bytes());
        begin_epoch(&shards, &resumed, Some(&state));
    }
});
