//! The fetchers, which turn an order into reads, and reads into samples.

mod contract;
mod dealt;
mod fetch;
mod fetches;
mod joiner;
mod kept;
mod locator;
mod numbered;
mod picker;
mod queue;
mod ranges;
mod slots;
mod stream;
mod ticket;

pub(super) use contract::{Fetcher, Supply};
pub(super) use dealt::DealtFetcher;
pub(super) use numbered::NumberedFetcher;
pub use picker::Picking;
