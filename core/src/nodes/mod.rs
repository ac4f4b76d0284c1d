//! What a trainer and a loader node say to each other. `docs/node-protocol.md` describes it.
//!
//! A trainer's [`Errands`] cut its steps into [`Request`]s. A node [judges](Request::options) each, and
//! sends an [`Answer`], which the trainer reads back through an [`Outline`].

mod answer;
mod errands;
mod report;
mod request;
mod safetensors;
mod samples;

pub use answer::{Answer, Outline, Part};
pub use errands::{Errands, check_servable};
pub use report::Report;
pub use request::{Identity, LARGEST_REQUEST, Request, Stretch};

/// Where a node tells its [`Identity`]. The number is the protocol's version.
pub const IDENTITY_PATH: &str = "/v1/dataset";
/// Where it takes requests.
pub const BATCHES_PATH: &str = "/v1/batches";
/// Holds the CRC-32 of an answer's header, and that of the rest.
pub const CHECKSUM_HEADER: &str = "wds-checksums";
/// The variable that holds the token, on both sides.
pub const TOKEN_VARIABLE: &str = "WDS_SERVE_TOKEN";
