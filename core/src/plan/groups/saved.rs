//! The file of `wds plan --save`: an epoch's tally, so that no rank has to count.
//!
//! After its first eight bytes come little-endian numbers: the version, a digest of the data and the options,
//! the epoch, the bits of two floats, and each pool's start. A CRC-32 ends it.

use super::tally::Tally;
use crate::compact::crc32;
use crate::{Error, Kind, Result};

const MAGIC: &[u8; 8] = b"WDS-PLAN";
const VERSION: u64 = 1;

pub(super) fn encode(tally: &Tally, digest: u64, epoch: u64) -> Vec<u8> {
    let head = [VERSION, digest, epoch, tally.used.to_bits(), tally.room.to_bits()];
    let mut bytes = MAGIC.to_vec();
    bytes.extend(head.iter().chain(&tally.starts).flat_map(|number| number.to_le_bytes()));
    bytes.extend(crc32(&bytes).to_le_bytes());
    bytes
}

/// There is no tally if the file is that of another epoch.
pub(super) fn decode(bytes: &[u8], digest: u64, epoch: u64) -> Result<Option<Tally>> {
    let refused = |problem| Error::new(Kind::BadState, problem, "Make it with `wds plan --save`");
    let body = bytes.split_last_chunk().filter(|(body, sum)| crc32(body).to_le_bytes() == **sum);
    let body = body.and_then(|(body, _)| body.strip_prefix(MAGIC)).unwrap_or_default();
    let numbers = Vec::from_iter(body.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    let [VERSION, own_digest, own_epoch, used, room, starts @ ..] = &numbers[..] else {
        return Err(refused("this saved plan is missing, damaged or from a newer wds"));
    };
    if *own_digest != digest || starts.first() != Some(&0) || !starts.is_sorted() {
        return Err(refused("this saved plan is for other data or other options"));
    }
    let (used, room) = (f64::from_bits(*used), f64::from_bits(*room));
    Ok((*own_epoch == epoch).then(|| Tally {
        starts: starts.to_vec(),
        used,
        room,
        buckets: Vec::new(),
    }))
}

/// Whether the bytes begin as a saved plan does.
pub fn is_saved_plan(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}
