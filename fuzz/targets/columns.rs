//! The grammar of `decode`, members of JSON, and images. The first line is a list of columns, and the rest their field.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let end = input.iter().position(|byte| *byte == b'\n').unwrap_or(0);
    let columns = String::from_utf8_lossy(&input[..end]);
    wds_fuzz::decode(input.get(end + 1..).unwrap_or_default(), &[&columns]);
});
