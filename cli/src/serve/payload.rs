//! The body of an answer, which keeps its memory reserved until it has been sent.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::OwnedSemaphorePermit;
use wds_core::Bytes;

/// hyper would take a whole tensor at once, and drop the body while that is still waiting.
const LONGEST_FRAME: usize = 1 << 20;

pub struct Payload {
    pieces: VecDeque<Bytes>,
    _memory: Option<OwnedSemaphorePermit>,
}

impl Payload {
    pub fn new(pieces: Vec<Bytes>, memory: Option<OwnedSemaphorePermit>) -> Self {
        Self { pieces: pieces.into(), _memory: memory }
    }

    pub fn size(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.len() as u64).sum()
    }
}

impl Body for Payload {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        while self.pieces.pop_front_if(|piece| piece.is_empty()).is_some() {}
        let frame =
            self.pieces.front_mut().map(|piece| piece.split_to(piece.len().min(LONGEST_FRAME)));
        Poll::Ready(frame.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.size())
    }
}
