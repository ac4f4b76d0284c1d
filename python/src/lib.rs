//! `libwds._native`. `python/libwds/_native.pyi` describes it, and the package's classes wrap it.

mod boundary;
mod dicts;
mod epoch;
mod reader;
mod shards;
mod tensor;
mod writer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        boundary::option_names,
        epoch::{Epoch, Numbers, state_epoch},
        reader::Reader,
        shards::Shards,
        tensor::Tensor,
        writer::{Encoder, Writer, encode_arrays, part_names},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
