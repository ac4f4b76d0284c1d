//! The options that batch samples by a measure or pack them into rows, checked against each other.

use super::{LARGEST_COUNT, Options, Tail, bad_value};
use crate::{Error, Result};

/// As for any decoded image.
const LARGEST_SIDE: u64 = 65_535;

impl Options {
    /// The measure that `batch_by` or `pack_by` names, if either does.
    #[doc(hidden)]
    pub fn grouping_measure(&self) -> Option<&str> {
        [&self.batch_by, &self.pack_by].into_iter().map(String::as_str).find(|it| !it.is_empty())
    }

    /// Whether samples are packed into rows.
    #[doc(hidden)]
    pub fn packs(&self) -> bool {
        !self.pack_by.is_empty()
    }

    /// Whether repeats bring every batch to `batch_size` samples.
    #[doc(hidden)]
    pub fn keeps_batch_size(&self) -> bool {
        self.tail.keeps_size() && !self.packs() && self.batch_budget.thousandths == 0
    }

    /// The size to which repeats fill a short batch. Packed rows need none, since they are padded.
    pub(crate) fn least_batch_size(&self) -> u64 {
        match self.tail {
            _ if self.keeps_batch_size() => self.batch_size,
            _ if self.packs() => 0,
            tail => (tail != Tail::Exact).into(),
        }
    }

    /// How many of the plan's ranks each real one serves.
    pub(crate) fn served_ranks(&self) -> u64 {
        (self.virtual_ranks / self.world_size).max(1)
    }

    /// The height and the width of each bucket.
    #[doc(hidden)]
    pub fn bucket_shapes(&self) -> Result<Vec<[u64; 2]>> {
        let side =
            |text: &str| text.trim().parse().ok().filter(|it| (1..=LARGEST_SIDE).contains(it));
        let mut shapes = Vec::<[u64; 2]>::new();
        for text in self.buckets.split(',').filter(|_| !self.buckets.is_empty()) {
            let shape =
                text.split_once('x').and_then(|(high, wide)| Some([side(high)?, side(wide)?]));
            let expected = "shapes as height x width, each of another ratio, as in 512x512,448x576";
            let is_new = |[high, wide]: &[u64; 2]| shapes.iter().all(|[h, w]| h * wide != w * high);
            shapes.push(shape.filter(is_new).ok_or_else(|| bad_value("buckets", text, expected))?);
        }
        Ok(shapes)
    }

    pub(super) fn validate_batching(&self) -> Result<()> {
        let (batches, packs) = (!self.batch_by.is_empty(), self.packs());
        let (has_budget, has_buckets) =
            (self.batch_budget.thousandths > 0, !self.bucket_shapes()?.is_empty());
        let (is_virtual, served) = (self.virtual_ranks > 0, self.served_ranks());
        let mistakes = [
            (
                batches && packs,
                "samples cannot be both batched by size and packed",
                "Set only one of `batch_by` and `pack_by`",
            ),
            (
                !batches && (has_budget || has_buckets),
                "batch_budget and buckets need to know each sample's size",
                "Store the sizes with `wds measure`, and name that measure in `batch_by`",
            ),
            (
                has_budget && has_buckets,
                "a budget does not apply to buckets, whose images all have one size",
                "Set `batch_size` instead of `batch_budget`",
            ),
            (
                packs != (self.row_length > 0),
                "packing needs a measure and the length of a row",
                "Set both `pack_by` and `row_length`",
            ),
            (
                packs && self.row_length.saturating_mul(self.batch_size) > i32::MAX as u64,
                "a batch would have more than 2147483647 places",
                "Lower `row_length` or `batch_size`",
            ),
            (
                self.pool_samples > LARGEST_COUNT || self.virtual_ranks > LARGEST_COUNT,
                "the limit is 16777216 virtual ranks, and as many samples in a pool",
                "Lower `virtual_ranks` or `pool_samples`",
            ),
            (
                (batches || packs) && self.in_turn,
                "batching by size and packing reorder the samples, so datasets cannot take turns",
                "Mix by `weights` instead of `in_turn`",
            ),
            (
                is_virtual && (has_budget || has_buckets),
                "the batches of several virtual ranks would not fit one budget or bucket",
                "Leave `virtual_ranks` out. On fewer ranks, accumulate the gradients of several steps",
            ),
        ];
        if let Some((_, problem, remedy)) = mistakes.into_iter().find(|(is_made, ..)| *is_made) {
            return Err(Error::usage(problem, remedy));
        }
        let Self { virtual_ranks, world_size, batch_size, .. } = *self;
        if is_virtual && (virtual_ranks % world_size != 0 || batch_size % served != 0) {
            return Err(Error::usage(
                format!(
                    "{virtual_ranks} virtual ranks cannot share {world_size} batches of {batch_size}"
                ),
                "Give `virtual_ranks` a multiple of `world_size` that divides `world_size` times `batch_size`",
            ));
        }
        Ok(())
    }
}
