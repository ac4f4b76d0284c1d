//! A handful of single samples from nearby files, which one thread reads and parses in one go.
//!
//! A [`Read`](super::read::Read) for each would do the same. But its bookkeeping happens under the host's
//! lock, and costs a third as much as reading a photograph does.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use super::read::ReadId;
use crate::budget::Lease;
use crate::group::{Rules, Span};
use crate::parser::Need;
use crate::{Counters, Parser, Result, Sample, Shard};

/// A sample whose bytes are known, and not yet asked for.
pub(super) struct Pick {
    pub shard: Arc<Shard>,
    pub file_number: u64,
    pub index: u64,
    pub bytes: Range<u64>,
    /// Where its first header lies.
    pub start: u64,
    /// In order. There are several if the sample is repeated.
    pub slots: SmallVec<[u64; 1]>,
}

pub(super) enum Parsed {
    Sample(Sample),
    /// It has a warning, an error or no sample to give.
    Otherwise(Box<Parser>),
}

/// The host [serves](Self::serve) them on any thread, and gives them back to its loader.
pub struct Picks {
    pub(super) id: ReadId,
    pub(super) rules: Arc<Rules>,
    pub(super) picks: Vec<Pick>,
    pub(super) parsed: Vec<Parsed>,
    pub(super) counters: Counters,
    pub(super) lease: Lease,
}

impl Pick {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn parser(&self, rules: &Arc<Rules>) -> Parser {
        let mut parser = Parser::with_rules(self.shard.clone(), rules.clone());
        let offsets = vec![self.start, self.bytes.end];
        // Where all samples of a span are wanted, it need not list them.
        parser.confine_to(Span::Samples { first: self.index, offsets, wanted: Vec::new() });
        parser
    }
}

impl Picks {
    /// `fetch` gives the bytes of a range, and the size of the whole file.
    pub fn serve(&mut self, mut fetch: impl FnMut(&Shard, Range<u64>) -> Result<(Bytes, u64)>) {
        // Parsing all at once keeps the parser's code and tables in the cache.
        let fetched =
            Vec::from_iter(self.picks.iter().map(|pick| fetch(&pick.shard, pick.bytes.clone())));
        self.parsed.reserve_exact(fetched.len());
        for (pick, fetched) in self.picks.iter().zip(fetched) {
            let mut parser = pick.parser(&self.rules);
            match fetched {
                Ok((bytes, file_size)) => {
                    parser.set_shard_size(file_size);
                    parser.push(bytes);
                    parser.finish();
                }
                Err(error) => parser.fail(error),
            }
            while parser.need() == Need::Step {
                parser.step();
            }
            self.parsed.push(match parser.take_only_sample() {
                Some(sample) => {
                    self.counters.add(parser.counters());
                    Parsed::Sample(sample)
                }
                None => Parsed::Otherwise(Box::new(parser)),
            });
        }
    }
}
