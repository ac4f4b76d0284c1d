//! SQL expressions. `parse` turns their text into a `tree`, whose leaves are the `terms` that a scan looks up.

mod functions;
mod like;
mod parse;
mod terms;
mod tree;

pub(crate) use parse::parse;
pub(crate) use terms::{BUILT_IN, Header, Term, Terms};
pub(crate) use tree::Expression;
