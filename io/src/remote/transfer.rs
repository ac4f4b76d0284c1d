//! Fills one buffer from a server, going on at the byte where a transfer broke.

use std::time::Duration;

use wds_core::Bytes;

use super::fault::{Fault, Tried};
use super::object::{Answer, Object};
use crate::retry::Retries;

/// A server that has sent ranges before is asked again, which is cheaper than reading up to the range.
const MOST_WHOLE_ANSWERS_REFUSED: u32 = 3;

/// A body that is being read.
pub(super) struct Transfer {
    answer: Answer,
    /// It has come, and starts at the answer's start.
    unread: Bytes,
}

/// Returns how much it has filled, which is less than all only at the object's end. A body that goes on
/// past the buffer is left in `open`, and is used if it is passed in again.
pub(super) async fn fill(
    object: &Object,
    offset: u64,
    buffer: &mut [u8],
    open: &mut Option<Transfer>,
) -> Tried<usize> {
    let _connection = object.client.connections.acquire().await;
    let (mut filled, mut retries) = (0, Retries::default());
    while filled < buffer.len() && object.size().is_none_or(|size| offset + (filled as u64) < size)
    {
        match step(object, offset + filled as u64, &mut buffer[filled..], open).await {
            Ok(None) => break,
            Ok(Some(0)) => {}
            Ok(Some(count)) => {
                filled += count;
                retries.progress();
            }
            Err(fault) => {
                *open = None;
                let fault = Fault { error: fault.error.in_shard(&object.address), ..fault };
                object.client.recover(fault, &mut retries).await?;
            }
        }
    }
    let is_spent = |transfer: &mut Transfer| {
        !transfer.answer.is_whole || transfer.answer.end == Some(transfer.answer.start)
    };
    if let Some(mut spent) = open.take_if(is_spent) {
        // Only a body that was read to its end leaves its connection fit for another request.
        let _ = tokio::time::timeout(Duration::from_millis(50), spent.answer.body.chunk()).await;
    }
    Ok(filled)
}

/// Returns how many bytes it has put into the buffer, or `None` at the object's end.
async fn step(
    object: &Object,
    offset: u64,
    buffer: &mut [u8],
    open: &mut Option<Transfer>,
) -> Tried<Option<usize>> {
    let Some(Transfer { answer, unread }) = open else {
        *open = request(object, offset, buffer.len())
            .await?
            .map(|answer| Transfer { answer, unread: Bytes::new() });
        return Ok(open.as_ref().map(|_| 0));
    };
    if unread.is_empty() {
        let Some(chunk) = object.client.chunk(&mut answer.body).await? else {
            return match (answer.end, answer.is_whole) {
                (Some(end), _) if answer.start < end => {
                    Err(Fault::broken("the server sent less than it announced"))
                }
                (None, _) if answer.start < offset => {
                    Err(Fault::broken("the server sent less than it did before"))
                }
                (_, true) => object.set_size(Some(answer.start)).map(|()| None),
                // It has answered with a part of the range.
                (_, false) => {
                    *open = None;
                    Ok(Some(0))
                }
            };
        };
        object.client.meters.count(|counters| counters.bytes_fetched += chunk.len() as u64);
        *unread = chunk;
    }
    let passed = (offset - answer.start).min(unread.len() as u64) as usize;
    let count = buffer.len().min(unread.len() - passed);
    buffer[..count].copy_from_slice(&unread.split_to(passed + count)[passed..]);
    answer.start += (passed + count) as u64;
    Ok(Some(count))
}

async fn request(object: &Object, offset: u64, length: usize) -> Tried<Option<Answer>> {
    let end = (offset + length as u64).min(object.size().unwrap_or(u64::MAX)).max(offset + 1);
    for _ in 0..MOST_WHOLE_ANSWERS_REFUSED {
        match object.get(offset..end).await? {
            Some(answer)
                if answer.is_whole && offset > 0 && object.honours_ranges() == Some(true) => {}
            answer => return Ok(answer),
        }
    }
    object.get(offset..end).await
}
