//! An object in the making. It goes up in parts while it is written, and appears only once it is complete.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use futures_util::TryFutureExt;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};
use wds_core::{Bytes, Result};

use super::Key;
use super::errors::fault_of;
use super::setup::Store;
use crate::failure::taken;
use crate::remote::runtime::{Runtime, Task};

const SMALLEST_PART: u64 = 8 << 20;
const LARGEST_PART: u64 = 32 << 20;
/// S3 allows 10,000, and some stores want them all of one size.
const MOST_PARTS: u64 = 9_000;
const PARTS_UNDER_WAY: usize = 4;
/// Each that the connection takes shows that the upload has not stalled.
const FRAME: usize = 256 << 10;

/// Dropping it discards the parts.
pub(crate) struct Upload {
    runtime: Arc<Runtime>,
    key: Key,
    part_size: usize,
    filling: Vec<u8>,
    /// From the first full part on.
    multipart: Option<Box<dyn MultipartUpload>>,
    parts: VecDeque<Task<Result<()>>>,
}

impl Upload {
    pub(in crate::remote) fn new(runtime: Arc<Runtime>, key: Key, most_bytes: u64) -> Self {
        let part_size = (most_bytes / MOST_PARTS).clamp(SMALLEST_PART, LARGEST_PART) as usize;
        Self {
            runtime,
            key,
            part_size,
            filling: Vec::new(),
            multipart: None,
            parts: VecDeque::new(),
        }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some((head, rest)) = bytes.split_at_checked(self.part_size - self.filling.len()) {
            self.filling.extend_from_slice(head);
            self.send_part()?;
            bytes = rest;
        }
        self.filling.extend_from_slice(bytes);
        Ok(())
    }

    /// Without `overwrite` it looks first, which leaves a moment in which another writer could come.
    pub fn commit(mut self, overwrite: bool) -> Result<()> {
        if self.multipart.is_some() && !self.filling.is_empty() {
            self.send_part()?;
        }
        self.parts.drain(..).try_for_each(Task::wait)?;
        if !overwrite && self.runtime.finish(self.key.clone().exists())? {
            return Err(taken());
        }
        let (key, payload, multipart) =
            (self.key.clone(), self.take_payload(), self.multipart.take());
        self.runtime.finish(async move {
            let Some(mut multipart) = multipart else {
                let (path, payload) = (&key.path, &payload);
                key.bucket
                    .with_store(|Store { objects, .. }| async move {
                        objects.put(path, payload.clone()).await.map_err(fault_of)
                    })
                    .await?;
                return Ok(());
            };
            let Err(error) = multipart.complete().await else { return Ok(()) };
            let _ = multipart.abort().await;
            Err(fault_of(error).into())
        })
    }

    fn send_part(&mut self) -> Result<()> {
        if self.parts.len() >= PARTS_UNDER_WAY {
            self.parts.pop_front().map_or(Ok(()), Task::wait)?;
        }
        let (key, payload) = (self.key.clone(), self.take_payload());
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            None => self.multipart.insert(self.runtime.finish(async move {
                let path = &key.path;
                Ok(key
                    .bucket
                    .with_store(|Store { objects, .. }| async move {
                        objects.put_multipart(path).await.map_err(fault_of)
                    })
                    .await?)
            })?),
        };
        self.parts.push_back(
            self.runtime.spawn(multipart.put_part(payload).map_err(|error| fault_of(error).into())),
        );
        Ok(())
    }

    fn take_payload(&mut self) -> PutPayload {
        let bytes = Bytes::from(mem::take(&mut self.filling));
        bytes.chunks(FRAME).map(|frame| bytes.slice_ref(frame)).collect()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        /// The server may be the reason why the upload is given up.
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
        self.parts.clear();
        if let Some(mut multipart) = self.multipart.take() {
            let _ = self.runtime.finish(async move {
                Ok(tokio::time::timeout(PATIENCE, multipart.abort()).await.is_ok())
            });
        }
    }
}
