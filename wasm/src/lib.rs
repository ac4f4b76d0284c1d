//! The core's state machines as wasm-bindgen classes. `lib/` drives them, and is the public interface.

mod boundary;
mod fields;
mod list;
mod machine;
mod pack;
mod plan;
mod scan;
