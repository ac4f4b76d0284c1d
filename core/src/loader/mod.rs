//! The loader: a state machine that asks for reads, takes their results, and yields batches.
//!
//! Each pass over an epoch has three parts. The [`order`] says which samples form each batch, a
//! [`fetcher`] gets them, and the [`assembler`] makes the batches. All three book their memory in
//! the loader's [`Budget`](crate::budget::Budget).

mod asked;
mod assembler;
mod fetcher;
mod listing;
mod machine;
mod notes;
mod order;
mod pass;
mod picks;
mod position;
mod probe;
mod read;
mod skips;
mod spares;
mod warnings;

pub use assembler::{Hole, Rows};
pub use fetcher::Picking;
pub use machine::{Loader, Next};
pub use picks::Picks;
pub use position::Position;
pub use read::{Demand, Hint, Read, ReadId};
