//! Reads a node's answer into the buffers that the trainer gets, and checks it on the way.

use crc32fast::Hasher;
use reqwest::Response;
use wds_core::Bytes;
use wds_core::nodes::{Answer, CHECKSUM_HEADER, Outline, Request};
use wds_media::{Allocator, Buffer, Heap};

use crate::recipient::Recipient;
use crate::remote::fault::{Fault, Tried};

/// That of the safetensors format.
const LONGEST_HEADER: u64 = 100_000_000;

struct Body {
    response: Response,
    unread: Bytes,
    checksum: Hasher,
}

impl Body {
    async fn fill(&mut self, mut room: &mut [u8]) -> Tried<()> {
        while !room.is_empty() {
            if self.unread.is_empty() {
                let chunk = self.response.chunk().await.map_err(Fault::of_connection)?;
                self.unread = chunk.ok_or_else(damaged)?;
            }
            let bytes = self.unread.split_to(room.len().min(self.unread.len()));
            let (filled, rest) = room.split_at_mut(bytes.len());
            self.checksum.update(&bytes);
            filled.copy_from_slice(&bytes);
            room = rest;
        }
        Ok(())
    }

    /// Of the bytes since the last check.
    fn check(&mut self, expected: Option<&str>) -> Tried<()> {
        let found = format!("{:08x}", std::mem::take(&mut self.checksum).finalize());
        (expected == Some(&found)).then_some(()).ok_or_else(damaged)
    }
}

/// With the number of its bytes.
pub(super) async fn receive(
    response: Response,
    request: &Request,
    recipient: &Recipient,
) -> Tried<(Answer, u64)> {
    let checksums = response.headers().get(CHECKSUM_HEADER).and_then(|it| it.to_str().ok());
    let checksums = checksums.unwrap_or_default().to_owned();
    let mut checksums = checksums.split(' ');
    let (mut body, mut length) =
        (Body { response, unread: Bytes::new(), checksum: Hasher::new() }, [0; 8]);
    body.fill(&mut length).await?;
    let length = Some(u64::from_le_bytes(length)).filter(|length| *length <= LONGEST_HEADER);
    let mut header = vec![0; length.ok_or_else(damaged)? as usize];
    body.fill(&mut header).await?;
    // Before any size in it is believed.
    body.check(checksums.next())?;

    let outline = Outline::parse(&header, request, recipient.stride).ok_or_else(damaged)?;
    let (mut contents, mut total) = (Vec::new(), 8 + header.len() as u64);
    for part in &outline.parts {
        let allocator: &dyn Allocator = if part.is_column { &*recipient.allocator } else { &Heap };
        let size = part.size() as usize;
        let mut buffer = Buffer::new(allocator, size)?;
        body.fill(&mut buffer.bytes()[..size]).await?;
        contents.push(buffer.into_bytes(size));
        total += part.size();
    }
    body.check(checksums.next())?;
    // Only a connection that has been read to its end is used again.
    _ = body.response.chunk().await;
    Ok((
        outline.into_answer(contents, &recipient.shards, &recipient.plan).ok_or_else(damaged)?,
        total,
    ))
}

fn damaged() -> Fault {
    Fault::broken("the answer is damaged, or is not that of a loader node")
}
