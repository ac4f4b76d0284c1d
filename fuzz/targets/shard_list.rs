//! Brace lists, variables and list files.

#![no_main]

use wds_core::source::{Entry, Surroundings};
use wds_core::{Result, ShardList};
use wds_fuzz::{ORDER, begin_epoch, options};

struct Files<'a>(&'a [u8]);

impl Surroundings for Files<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        name.ends_with('A').then(|| "${A}{1,2}".into())
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        (path == "list.txt").then_some(Entry::File)
    }

    fn read(&self, _: &str, limit: u64) -> Result<Vec<u8>> {
        Ok(self.0.iter().copied().take(limit as usize).collect())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let options = options(1, ORDER);
    for source in [&*String::from_utf8_lossy(input), "list.txt"] {
        match ShardList::resolve([source], &options, &Files(input)) {
            Ok(shards) => {
                assert!(
                    shards.get(0).is_some()
                        && shards.get(shards.len() - 1).is_some()
                        && shards.get(shards.len()).is_none()
                );
                begin_epoch(&shards, &options, None);
            }
            Err(error) => assert!(!error.to_string().contains(char::is_control)),
        }
    }
});
