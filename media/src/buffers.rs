//! What a decoder will ask its allocator for, so that a pool can be made beforehand.

use wds_core::codec::Element;
use wds_core::{Error, Result, Tensor};

use crate::assemble;
use crate::column::{Column, Content};
use crate::decoder::Decoder;

/// The buffers for one tensor of the batches.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BufferNeed {
    /// The tensor's name.
    pub tensor: String,
    /// The most bytes in one. It is unknown where the data decides, as for images without a `size`.
    pub size: Option<u64>,
    /// The most that are in use at once, with that of the one batch that the trainer holds.
    pub count: u64,
}

impl Decoder {
    /// An entry for each tensor of an epoch's batches, in their order.
    pub fn buffer_needs(&self) -> Result<Vec<BufferNeed>> {
        let ahead =
            Some(self.options().prefetch_batches).filter(|ahead| *ahead > 0).ok_or_else(|| {
                Error::usage(
                    "the number of buffers is unknown, since only the memory budget limits it",
                    "Set `prefetch_batches`",
                )
            })?;
        let mut needs = Vec::<BufferNeed>::new();
        for (tensor, size) in
            self.all_columns().map(|it| self.sizes(it)).collect::<Result<Vec<_>>>()?.concat()
        {
            match needs.iter_mut().find(|need| need.tensor == tensor) {
                Some(of_other_bucket) => of_other_bucket.size = of_other_bucket.size.max(size),
                None => needs.push(BufferNeed { tensor, size, count: ahead.saturating_add(1) }),
            }
        }
        Ok(needs)
    }

    /// The column's tensors, each with its size if the options give one.
    fn sizes(&self, column: &Column) -> Result<Vec<(String, Option<u64>)>> {
        let options = self.options();
        let is_counted = !options.packs()
            && (options.batch_budget == Default::default() || options.batch_size > 1);
        let of_batch = |each: u64| is_counted.then(|| each.saturating_mul(options.batch_size));
        let (name, no_cells) = (column.name.clone(), Vec::new());
        if column.is_packed {
            let of_rows =
                |element: Element| element.bytes_for(&[options.batch_size, options.row_length]);
            let tokens = if let Content::Bytes(element) = column.content {
                Some(of_rows(element))
            } else {
                None
            };
            let numbers = Some(of_rows(Element::Int32));
            let endings = [
                ("", tokens),
                (".segments", numbers),
                (".positions", numbers),
                (".cu_seqlens", None),
            ];
            return Ok(endings.map(|(ending, size)| (format!("{name}{ending}"), size)).into());
        }
        let (each, mut others) = match (column.slot_size(), &column.content) {
            (Some(size), _) => (Some(size as u64), Vec::new()),
            (_, Content::Integer(_) | Content::Float(_)) => {
                (Some(column.least_form().0.bytes_for(&[])), Vec::new())
            }
            _ => (None, assemble::gathered(column, &no_cells, self)?.1),
        };
        if column.reports() {
            others.extend(assemble::placements(column, &no_cells, self)?);
        }
        // An array's shape has as many numbers as the data has axes.
        let is_fixed = |it: &Tensor| it.shape().len() == 1 || column.least_form().1.is_some();
        let size = |it: &Tensor| {
            of_batch(it.element().bytes_for(&it.shape()[1..])).filter(|_| is_fixed(it))
        };
        let others = others.iter().map(|it| (it.name().to_owned(), size(it)));
        Ok([(name, each.and_then(of_batch))].into_iter().chain(others).collect())
    }
}
