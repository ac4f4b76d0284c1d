//! Reads other programs' tables row by row: text, CSV, JSON, Parquet and `.npy`.

mod delimited;
mod files;
mod json_rows;
mod npy;
mod parquet_rows;
mod rows;
mod text;

pub(crate) use files::{Lists, names_table};
pub(crate) use rows::{Row, Wanted};
