//! A spreadsheet runs a cell that begins like a formula. An apostrophe before it keeps it text.

/// Text that already has such apostrophes gets one more, so that taking one off gives it back.
pub(crate) fn needs_apostrophe(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

pub(crate) fn without_apostrophe(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text)).unwrap_or(cell)
}
