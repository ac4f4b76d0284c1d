//! C++ that Cargo builds, reading shards through `wds-cxx`. See `total.cc`.

// Only the C++ calls into it, so Rust has to be told to link it.
extern crate wds_cxx;

pub use ffi::total_size;

#[cxx::bridge]
mod ffi {
    unsafe extern "C++" {
        include!("wds-cxx-example/src/total.h");

        /// The bytes that one field takes in all samples of a source.
        fn total_size(source: &str, field: &str) -> Result<u64>;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpp_reads_a_shard_and_catches_errors() {
        let mut builder = tar::Builder::new(tempfile::NamedTempFile::new().unwrap());
        for size in 0..100 {
            let mut header = tar::Header::new_ustar();
            header.set_size(size);
            builder
                .append_data(&mut header, format!("{size}.txt"), &vec![b'x'; size as usize][..])
                .unwrap();
        }
        let shard = builder.into_inner().unwrap();
        let path = shard.path().to_str().unwrap();

        assert_eq!(super::total_size(path, "txt").unwrap(), 4950);
        let error = super::total_size(path, "jpg").unwrap_err();
        assert!(error.what().contains("has no field jpg"), "{error}");
    }
}
