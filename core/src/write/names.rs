//! Which keys and fields read back as they were written.

use smallvec::SmallVec;

use crate::group::name::{lower_case, split};
use crate::options::KeyCut;
use crate::{Error, Kind, Result};

/// What readers accept unasked.
const LONGEST_NAME: usize = 64 << 10;
const RESERVED_FIELDS: [&[u8]; 3] = [b"__key__", b"__url__", b"__local_path__"];

#[inline]
pub(super) fn join(key: &[u8], field: &[u8], name: &mut Vec<u8>) {
    name.clear();
    name.extend_from_slice(key);
    name.push(b'.');
    name.extend_from_slice(field);
}

pub(crate) fn check_sample<'a>(
    key: &[u8],
    fields: impl Iterator<Item = &'a [u8]>,
    cut: KeyCut,
) -> Result<()> {
    let mut fields: SmallVec<[&[u8]; 8]> = fields.collect();
    if fields.is_empty() {
        let problem = "this sample has no field, so it would leave no trace";
        return Err(Error::new(Kind::BadName, problem, "Give it at least one").in_member(key));
    }
    fields.sort_unstable();
    let mut name = SmallVec::<[u8; 256]>::new();
    for (position, field) in fields.iter().enumerate() {
        name.clear();
        [key, b".", field].into_iter().for_each(|part| name.extend_from_slice(part));
        if fields.get(position + 1) == Some(field) {
            let problem = "this field comes twice in one sample";
            return Err(
                Error::new(Kind::DuplicateField, problem, "Rename one of the two").in_member(&name)
            );
        }
        if let Some((problem, remedy)) = fault(&name, key, field, cut) {
            return Err(Error::new(Kind::BadName, problem, remedy).in_member(&name));
        }
    }
    Ok(())
}

/// The reader's own rule decides. The cases only find the words.
fn fault(
    name: &[u8],
    key: &[u8],
    field: &[u8],
    cut: KeyCut,
) -> Option<(&'static str, &'static str)> {
    let file = || key.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    Some(if name.contains(&0) {
        ("a name cannot hold a zero byte", "Take it out")
    } else if name.len() > LONGEST_NAME {
        ("the name is longer than the 65536 bytes that readers accept", "Shorten it")
    } else if RESERVED_FIELDS.contains(&field) {
        ("readers keep this field name for themselves", "Rename the field")
    } else if !is_lower_case(field) {
        ("readers would give this field in lower case", "Write it in lower case")
    } else if split(name, cut) == Some((key, field)) {
        return None;
    } else if field.contains(&b'/') {
        ("a field's name cannot hold a slash", "Put folders in the key")
    } else if matches!(file(), [] | [b'.', ..]) {
        (
            "readers would take this for a hidden file",
            "Give the key a last part that starts with no dot",
        )
    } else if split(name, cut).is_none() {
        ("readers skip names whose first part starts and ends with __", "Rename the key")
    } else if cut == KeyCut::First {
        ("readers would end the key at its first dot", "Replace the dots in the key")
    } else {
        ("readers would start the field at its last dot", "Replace the dots in the field")
    })
}

fn is_lower_case(field: &[u8]) -> bool {
    if field.is_ascii() {
        return !field.iter().any(u8::is_ascii_uppercase);
    }
    let mut lowered = Vec::new();
    lower_case(field, &mut lowered);
    lowered == field
}
