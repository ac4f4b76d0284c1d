//! One pass over an epoch or over requests: an order, a fetcher and an assembler at work together.

use std::sync::Arc;

use super::assembler::{Assembler, without_spares};
use super::fetcher::{DealtFetcher, Fetcher, NumberedFetcher, Picking, Supply};
use super::notes::Notes;
use super::order::Order;
use super::read::{Read, ReadId};
use super::spares::Spares;
use crate::group::Rules;
use crate::options::Tail;
use crate::parser::Need;
use crate::plan::Needs;
use crate::{Batch, Error, Kind, Options, Plan, Result, ShardList, Warning};

pub(super) struct Pass {
    pub order: Order,
    pub fetcher: Box<dyn Fetcher>,
    pub assembler: Assembler,
    rules: Arc<Rules>,
    /// The batches before this step were consumed before a resume. They are made again, and dropped.
    first_step: u64,
    needs: Needs,
    /// The memory of the last batch, once there has been one.
    last_batch: Option<u64>,
    /// The most that two batches in a row have taken.
    two_batches: u64,
    /// A probe keeps its notes to itself: what it meets in other readers' shards is theirs to report.
    own_notes: Option<Box<Notes>>,
}

/// What a pass has for its loader.
pub(super) struct Progress {
    pub batch: Option<Batch>,
    /// No other batch will follow.
    pub is_over: bool,
}

impl Pass {
    pub fn dealt(
        shards: &ShardList,
        rules: &Arc<Rules>,
        (epoch, first_step): (u64, u64),
        first_id: ReadId,
    ) -> Result<Self> {
        let options = Order::options_for_dealing(&rules.options, epoch, first_step);
        let order = Order::dealt(shards.len(), &options)?;
        let fetcher = DealtFetcher::new(shards, rules, (&order, &options), first_id);
        let assembler = Assembler::new(&options, options.least_batch_size(), None, &rules.budget);
        let pass = Self { first_step, ..Self::new(order, Box::new(fetcher), assembler, rules) };
        pass.reserve();
        Ok(pass)
    }

    /// A pass that gives the first sample of any shard.
    pub fn probe(shards: &ShardList, options: &Options, first_id: ReadId) -> Result<Self> {
        let options =
            Options { fields: String::new(), max_skip_run: u64::MAX, ..options.in_stored_order() };
        let pass = Self::dealt(shards, &Rules::new(&options)?, (0, 0), first_id)?;
        Ok(Self { own_notes: Some(Box::default()), ..pass })
    }

    pub fn planned(
        shards: &ShardList,
        (plan, picking): (&Plan, Picking),
        (rules, options): (&Arc<Rules>, &Options),
        first_id: ReadId,
    ) -> Self {
        let fetcher = NumberedFetcher::planned(shards, (plan, picking), (rules, options), first_id);
        let assembler = Assembler::new(
            options,
            options.least_batch_size(),
            // A node must give the same batch whatever it has served before.
            Spares::new(options).filter(|_| !plan.is_confined()),
            &rules.budget,
        );
        let needs = plan.needs(picking.is_usual());
        needs.reserve(&rules.budget, 0);
        Self { needs, ..Self::new(Order::planned(plan), Box::new(fetcher), assembler, rules) }
    }

    pub fn requested(
        shards: &ShardList,
        plan: &Plan,
        rules: &Arc<Rules>,
        first_id: ReadId,
    ) -> Self {
        let fetcher = NumberedFetcher::requested(shards, plan, rules, first_id);
        let assembler = Assembler::new(&rules.options, 0, None, &rules.budget);
        Self::new(Order::requested(), Box::new(fetcher), assembler, rules)
    }

    fn new(
        order: Order,
        fetcher: Box<dyn Fetcher>,
        assembler: Assembler,
        rules: &Arc<Rules>,
    ) -> Self {
        Self {
            order,
            fetcher,
            assembler,
            rules: rules.clone(),
            first_step: 0,
            needs: Needs::default(),
            last_batch: None,
            two_batches: 0,
            own_notes: None,
        }
    }

    #[inline]
    pub fn next_batch(&mut self, notes: &mut Notes) -> Result<Progress> {
        let mut own_notes = self.own_notes.take();
        let progress = self.assemble(own_notes.as_deref_mut().unwrap_or(notes));
        self.own_notes = own_notes;
        self.assembler.book();
        match &progress {
            Ok(Progress { batch: Some(batch), is_over }) => self.measure(batch, *is_over),
            _ => {
                self.rules.budget.expect_batch(self.assembler.expected_memory());
                self.reserve();
            }
        }
        progress
    }

    #[inline]
    fn assemble(&mut self, notes: &mut Notes) -> Result<Progress> {
        loop {
            if !self.assembler.has_begun() {
                let Some(portion) = self.order.next_portion() else {
                    self.order.check()?;
                    return Ok(Progress { batch: None, is_over: true });
                };
                self.assembler.begin(portion);
            }
            let is_over = match self.fetcher.supply(&mut self.order, &mut self.assembler, notes)? {
                Supply::Starved => return Ok(Progress { batch: None, is_over: false }),
                // Dealt shards would be read on and on, so their last step must end the pass.
                Supply::Full => self.order.is_endless() && !self.order.has_next_portion(),
                Supply::Exhausted if self.keeps_short_batch(notes) => true,
                Supply::Exhausted => return Ok(Progress { batch: None, is_over: true }),
            };
            if self.assembler.lacks_spares() {
                return Err(without_spares());
            }
            let batch = self.assembler.finish(notes).filter(|it| it.step() >= self.first_step);
            if batch.is_some() || is_over {
                return Ok(Progress { batch, is_over });
            }
        }
    }

    /// Whether the samples that dealt shards leave at their end make a batch.
    #[cold]
    fn keeps_short_batch(&self, notes: &mut Notes) -> bool {
        let is_dropped = self.rules.options.tail == Tail::Drop;
        if is_dropped && !self.assembler.is_empty() && self.order.is_at_first_step() {
            notes.warn(Warning::new(Error::new(
                Kind::NoSamples,
                "this reader has no step: its samples fill no batch",
                "Lower `batch_size`, or set `tail` to exact or pad",
            )));
        }
        !is_dropped && !self.assembler.is_empty()
    }

    /// The first batch stands for the second too, so that a warning can come before either.
    #[inline]
    fn measure(&mut self, batch: &Batch, is_last: bool) {
        let neighbour = self.last_batch.replace(batch.memory()).unwrap_or_else(|| {
            if !is_last && self.order.has_next_portion() { batch.memory() } else { 0 }
        });
        if batch.memory() + neighbour > self.two_batches {
            self.two_batches = batch.memory() + neighbour;
            self.reserve();
        }
    }

    fn reserve(&self) {
        let samples = self.two_batches + self.fetcher.shuffle_buffer_memory();
        self.needs.reserve(&self.rules.budget, samples);
    }

    pub fn next_read(&mut self) -> Option<Read> {
        // A probe opens one shard at a time, since the first is most often enough.
        if self.own_notes.is_some() && !self.fetcher.awaits_new_read() {
            return None;
        }
        self.fetcher.next_read(&mut self.order)
    }

    /// What the read needs, or `None` if it is over.
    pub fn collect(&mut self, read: &mut Read, notes: &mut Notes) -> Option<Need> {
        self.rules.budget.expect_batch(read.open_sample_size());
        self.fetcher.collect(read, self.own_notes.as_deref_mut().unwrap_or(notes))
    }
}
