//! The core's tests, as one program so that they link once.

mod budget;
mod catalogs;
mod codecs;
mod compression;
mod corpus;
mod damage;
mod epochs;
mod grouping;
mod groups;
mod host;
mod links;
mod losses;
mod machine;
mod manifests;
mod oracle;
mod order;
mod ranges;
mod resuming;
#[cfg(feature = "native")]
mod seeking;
mod sources;
mod support;
mod views;
mod writing;
