//! Offsets files: whatever one says, no partial sample is delivered.

#![no_main]

use wds_core::Manifest;
use wds_core::manifest::Checksummer;
use wds_core::write::Encoder;
use wds_fuzz::{ORDER, options, serve};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((switches, changes)) = input.split_first() else { return };
    let (options, mut shard, mut sums) =
        (options(*switches, ORDER), Vec::new(), Checksummer::default());
    let mut encoder = Encoder::new(&options);
    let mut keep = |bytes: &[u8]| {
        shard.extend_from_slice(bytes);
        sums.push(bytes);
        Ok(())
    };
    for number in 0..12 {
        encoder
            .write(
                number.to_string().as_bytes(),
                &[(b"a", &vec![0; 200 * number]), (b"b", b"b")],
                &mut keep,
            )
            .unwrap();
    }
    encoder.finish(&mut keep).unwrap();
    let indexed = encoder.index("s", &sums, None, &[]);
    let (mut offsets, mut manifest) = (indexed.offsets.unwrap(), Manifest::new("m.json", &options));
    manifest.push(indexed.record.at("s", Some("o")));
    for [place, byte] in changes.as_chunks().0 {
        match offsets.get_mut(usize::from(*place)) {
            Some(stored) => *stored = *byte,
            None => offsets.resize(usize::from(*byte), 0),
        }
    }

    serve(manifest, (&shard, &offsets), &options, |sample| assert_eq!(sample.fields().len(), 2));
});
