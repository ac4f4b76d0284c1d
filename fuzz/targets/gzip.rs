//! Gzip framing: headers, members, trailers and what follows them.

#![no_main]

use wds_fuzz::{READING, options, parse_in_two_ways};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((rest, [switches, chunk])) = input.split_last_chunk() else { return };
    let shard = [b"\x1f\x8b", rest.get(2..).unwrap_or_default()].concat();
    parse_in_two_ways(&shard, &options(*switches, READING), *chunk);
});
