//! `libwds._native`. `python/libwds/_native.pyi` describes it, and the package's classes wrap it.

mod boundary;
mod callbacks;
mod dicts;
mod epoch;
mod maps;
mod observer;
mod pinned;
mod reader;
mod shards;
mod tensor;
mod views;
mod writer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        boundary::{counter_names, is_launched_among_others, option_names},
        callbacks::{end_callbacks, forget_callbacks},
        epoch::{Batches, Epoch, Numbers, state_epoch},
        reader::Reader,
        shards::Shards,
        tensor::{Tensor, restore_tensor},
        views::{Job, Task},
        writer::{Encoder, Writer, encode_arrays, part_names},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
