//! Tar framing and grouping.

#![no_main]

use wds_fuzz::{READING, options, parse_in_two_ways};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((shard, [switches, chunk])) = input.split_last_chunk() else { return };
    let mut shard = shard.to_vec();
    // A mutated header would hardly ever pass its checksum.
    for block in shard.chunks_exact_mut(512).filter(|block| block[148] == b'0') {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().copied().map(u32::from).sum();
        block[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    parse_in_two_ways(&shard, &options(*switches, READING), *chunk);
});
