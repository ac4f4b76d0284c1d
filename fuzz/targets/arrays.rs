//! npy, npz and ten. What is decoded must encode to the same.

#![no_main]

use wds_core::codec::{Codec, encode_arrays, integer, unwrapped};
use wds_fuzz::{READING, options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (options, codec) = (options(0, READING), Codec::of_arrays(input));
    let _ = (integer(input), unwrapped(b"a.gz", input, &options));
    for array in codec.arrays(input, &options).unwrap_or_default() {
        if let Ok(encoded) = encode_arrays("npy", std::slice::from_ref(&array)) {
            let again = Codec::Npy.arrays(&encoded, &options).unwrap().remove(0);
            assert!(
                (again.element, &again.shape, &again.data)
                    == (array.element, &array.shape, &array.data)
            );
        }
        array.widened();
    }
});
