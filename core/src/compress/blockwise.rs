//! An inflater that stops after each deflate block. It is slower than the usual one, which cannot tell at
//! which bit a block ends.

use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::inflate_flags::{
    TINFL_FLAG_HAS_MORE_INPUT, TINFL_FLAG_STOP_ON_BLOCK_BOUNDARY,
};
use miniz_oxide::inflate::core::{DecompressorOxide, TINFL_LZ_DICT_SIZE, decompress_with_limit};

use super::codec::{Boundary, Buffers};
use super::inflate::Inflate;

pub(super) struct Blockwise {
    state: Box<DecompressorOxide>,
    ring: Vec<u8>,
    position: usize,
    boundary: Option<Boundary>,
}

impl Blockwise {
    pub fn new() -> Self {
        let boundary = Some(Boundary::default());
        Self { state: Box::default(), ring: vec![0; TINFL_LZ_DICT_SIZE], position: 0, boundary }
    }
}

impl Inflate for Blockwise {
    fn reset(&mut self) {
        *self = Self::new();
    }

    fn inflate(&mut self, buffers: &mut Buffers) -> Option<bool> {
        let flags = TINFL_FLAG_HAS_MORE_INPUT | TINFL_FLAG_STOP_ON_BLOCK_BOUNDARY;
        let (start, output) = (self.position, &mut buffers.output[buffers.written..]);
        let (status, consumed, produced) = decompress_with_limit(
            &mut self.state,
            buffers.input,
            &mut self.ring,
            start,
            output.len(),
            flags,
        );
        output[..produced].copy_from_slice(&self.ring[start..start + produced]);
        self.position = (start + produced) % self.ring.len();
        buffers.advance(consumed, produced);
        match status {
            TINFLStatus::BlockBoundary => {
                let left = self.state.block_boundary_state()?;
                self.boundary = Some(Boundary { bits: left.bit_buf, count: left.num_bits });
                Some(false)
            }
            TINFLStatus::NeedsMoreInput | TINFLStatus::HasMoreOutput => Some(false),
            TINFLStatus::Done => Some(true),
            _ => None,
        }
    }

    fn take_boundary(&mut self) -> Option<Boundary> {
        self.boundary.take()
    }
}
