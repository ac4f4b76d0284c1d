//! Which shards one reader gets, and in what order, when nothing is known of their sizes.

use super::{Permutation, Purpose};
use crate::options::Split;
use crate::{Error, Generator, Kind, Options, Result};

/// One worker of one rank. Ranks come first, so that each gets shards before any gets a second.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub number: u64,
    pub count: u64,
}

impl Reader {
    pub fn new(options: &Options) -> Self {
        Self {
            number: options.rank + options.world_size * options.worker,
            count: options.world_size * options.num_workers,
        }
    }

    /// The reader as far as shards go: when samples are dealt, all read the same shards.
    pub fn of_shards(options: &Options) -> Self {
        match options.split {
            Split::Shard => Self::new(options),
            Split::Sample => Self { number: 0, count: 1 },
        }
    }
}

pub(crate) struct Dealt {
    pub shard: u64,
    /// The reader has now had each of its shards. Never so when resampling.
    pub ends_pass: bool,
}

pub(crate) struct Deal {
    options: Options,
    shard_count: u64,
    method: Method,
}

enum Method {
    Draw(Generator),
    Stride {
        reader: Reader,
        /// The whole list, shuffled alike by every reader.
        order: Option<Permutation>,
        /// This reader's own shards, shuffled anew each time that it wraps.
        own_order: Option<Permutation>,
        own_count: u64,
        taken: u64,
    },
}

impl Deal {
    pub fn new(shard_count: u64, options: &Options) -> Result<Self> {
        let mut reader = Reader::of_shards(options);
        let method = if options.resample {
            Method::Draw(Purpose::Resampling.generator(options, [reader.number, 0]))
        } else {
            if reader.number >= shard_count && options.steps_per_epoch == 0 {
                return Err(no_shard(shard_count, options));
            }
            // With fixed steps, a reader that has no shard shares another's.
            reader.number %= shard_count;
            let shuffled =
                || Permutation::new(shard_count, Purpose::ShardOrder.generator(options, [0, 0]));
            let own_count = (shard_count - reader.number).div_ceil(reader.count);
            Method::Stride {
                reader,
                order: options.shuffle.then(shuffled),
                own_order: None,
                own_count,
                taken: 0,
            }
        };
        Ok(Self { options: options.clone(), shard_count, method })
    }

    /// Whether the deal goes on after one pass.
    pub fn is_endless(&self) -> bool {
        self.options.resample || self.options.steps_per_epoch > 0
    }

    pub fn next(&mut self) -> Option<Dealt> {
        let is_endless = self.is_endless();
        match &mut self.method {
            Method::Draw(generator) => {
                Some(Dealt { shard: generator.below(self.shard_count), ends_pass: false })
            }
            Method::Stride { reader, order, own_order, own_count, taken } => {
                let (pass, place) = (*taken / *own_count, *taken % *own_count);
                if pass > 0 && !is_endless {
                    return None;
                }
                if pass > 0 && place == 0 && self.options.shuffle {
                    let generator =
                        Purpose::ShardOrderOnWrap.generator(&self.options, [reader.number, pass]);
                    *own_order = Some(Permutation::new(*own_count, generator));
                }
                *taken += 1;
                let permuted = |order: &Option<Permutation>, at| {
                    order.as_ref().map_or(at, |order| order.get(at))
                };
                let position = reader.number + reader.count * permuted(own_order, place);
                Some(Dealt { shard: permuted(order, position), ends_pass: place + 1 == *own_count })
            }
        }
    }
}

fn no_shard(shard_count: u64, options: &Options) -> Error {
    Error::new(
        Kind::NoShard,
        format!(
            "rank {}, worker {} is left with no shard: there are {shard_count} for {} readers",
            options.rank,
            options.worker,
            Reader::new(options).count
        ),
        "Set `split` to sample, set `resample` or `steps_per_epoch`, or count the samples with `wds index`",
    )
}
