//! Seek points in any gzip file: each sample comes with the bytes that a read from the start gives, or not at
//! all, whatever is then changed in the file or in its offsets.

#![no_main]

use std::collections::HashMap;

use wds_core::survey::{Survey, Wanted};
use wds_core::{Manifest, Options, Parser, Pulled, Sample, Shard};
use wds_fuzz::serve;

fn fields(sample: &Sample) -> Vec<Vec<u8>> {
    sample.fields().map(|field| field.data().to_vec()).collect()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(([chunk, target, low, high, bits], shard)) = input.split_first_chunk() else { return };
    let mut options = Options::default();
    options.max_member_size = 1 << 20;
    let mut survey = Survey::new(Shard::new("s"), &options).unwrap().finding_seek_points(512);
    let mut chunks = shard.chunks(1 + usize::from(*chunk));
    survey.forbid_rewind();
    while survey.advance() == Wanted::Bytes {
        match chunks.next() {
            Some(chunk) => survey.push(chunk.to_vec().into()),
            None => survey.finish(),
        }
    }
    let Ok(indexed) = survey.into_outline().indexed().cloned() else { return };
    let Some(offsets) = indexed.offsets.filter(|_| indexed.record.compression().is_some()) else {
        return;
    };

    let (mut parser, mut expected) =
        (Parser::new(Shard::new("s"), &options).unwrap(), HashMap::new());
    parser.push(shard.to_vec().into());
    parser.finish();
    loop {
        match parser.pull() {
            Ok(Pulled::Sample(sample)) => {
                _ = expected.insert(sample.index_in_shard(), fields(&sample))
            }
            Ok(Pulled::Warning(_)) => {}
            Ok(_) => break,
            Err(_) => return,
        }
    }

    let mut files = [shard.to_vec(), offsets];
    let changed = &mut files[usize::from(target % 2)];
    let place = usize::from(u16::from_le_bytes([*low, *high])) % changed.len();
    changed[place] ^= bits;
    (options.shuffle, options.block_samples, options.window_samples) = (true, 1, 1);
    let mut manifest = Manifest::new("m.json", &options);
    manifest.push(indexed.record.at("s", Some("o")));
    let count = std::cell::Cell::new(0);
    serve(manifest, (&files[0], &files[1]), &options, |sample| {
        assert_eq!(fields(sample), expected[&sample.index_in_shard()]);
        count.set(count.get() + 1);
    });
    assert!(*bits != 0 || count.get() == expected.len());
});
