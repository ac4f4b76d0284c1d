//! A loader's batches where they come from loader nodes: the requests that are under way, in their order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Instant;

use wds_core::budget::{Account, Budget};
use wds_core::nodes::{Errands, Identity, check_servable};
use wds_core::{Batch, Error, Options, Plan, Result, ShardList};
use wds_media::Decoder;

use crate::cancel::{Canceller, GLANCE};
use crate::delivery::Delivery;
use crate::driver::Driver;
use crate::failure::thread_panicked;
use crate::recipient::Recipient;
use crate::remote::{Asking, Nodes};
use crate::storage::Storage;

/// One address may stand for many servers behind a load balancer.
const FEWEST_REQUESTS: usize = 8;

pub(crate) struct Served {
    /// Each with its number of steps.
    asked: VecDeque<(u64, Asking)>,
    nodes: Nodes,
    identity: Identity,
    budget: Arc<Budget>,
    /// What this epoch was resumed from.
    state: Option<Vec<u8>>,
    /// From the epoch's first request on.
    epoch: Option<(Errands, Arc<Recipient>)>,
    /// The memory of the largest batch so far, once one has been asked for.
    largest: Option<u64>,
    failure: Option<Error>,
}

impl Served {
    pub fn if_asked(
        shards: &ShardList,
        options: &Options,
        storage: &Storage,
    ) -> Result<Option<Self>> {
        if options.servers.is_empty() {
            return Ok(None);
        }
        check_servable(shards, options)?;
        Ok(Some(Self {
            asked: VecDeque::new(),
            nodes: storage.remote()?.nodes(options)?,
            identity: Identity::new(shards, options),
            budget: Budget::new(options.memory_budget),
            state: None,
            epoch: None,
            largest: None,
            failure: None,
        }))
    }

    pub fn has_begun(&self) -> bool {
        self.largest.is_some()
    }

    /// Gives up the requests that are under way.
    pub fn abandon(&mut self) {
        self.asked.clear();
    }

    /// The loader has started an epoch, or resumed from this state.
    pub fn restart(&mut self, state: Option<&[u8]>) {
        self.abandon();
        (self.state, self.epoch, self.failure) = (state.map(Into::into), None, None);
    }

    /// Waits until there are batches to deliver, and returns whether the epoch is over instead.
    pub fn wait(
        &mut self,
        (driver, decoder): (&Driver, &Decoder),
        delivery: &mut Delivery,
        deadline: Option<Instant>,
        canceller: &Canceller,
    ) -> Result<bool> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.ask_ahead((driver, decoder), 0)?;
        let Some((_, first)) = self.asked.front() else { return Ok(true) };
        let (answers, mut failure) = loop {
            let left = deadline.map_or(GLANCE, |end| end.saturating_duration_since(Instant::now()));
            match first.recv_timeout(left.min(GLANCE)) {
                Ok(outcome) => break outcome,
                Err(RecvTimeoutError::Disconnected) => break (Vec::new(), Some(thread_panicked())),
                Err(_) if left.is_zero() || canceller.is_cancelled() => return Ok(false),
                Err(_) => {}
            }
        };
        self.asked.pop_front();
        let mut schedule = driver.lock();
        let machine = &mut schedule.machine;
        for answer in answers {
            if let Err(error) =
                machine.count_served(&answer.batches, answer.warnings, &answer.counters)
            {
                failure = Some(error);
                break;
            }
            self.largest = self.largest.max(answer.batches.iter().map(Batch::memory).max());
            answer.batches.into_iter().for_each(|batch| delivery.push(batch));
        }
        self.budget.reserve(Account::Tensors, 2 * self.largest.unwrap_or(0));
        self.budget.shortfall().into_iter().for_each(|warning| machine.warn(warning));
        drop(schedule);
        // The nodes go on while the trainer works on the first of these batches.
        let waiting = delivery.batches.len().saturating_sub(1) as u64;
        let failure = failure.or_else(|| self.ask_ahead((driver, decoder), waiting).err());
        self.failure = failure.inspect(|_| self.abandon());
        self.failure.clone().filter(|_| delivery.batches.is_empty()).map_or(Ok(false), Err)
    }

    /// Asks for as many steps as fit beside the batch that the trainer holds, and those `waiting` for it.
    fn ask_ahead(&mut self, (driver, decoder): (&Driver, &Decoder), waiting: u64) -> Result<()> {
        let options = decoder.options();
        let (errands, recipient) = match &mut self.epoch {
            Some(epoch) => epoch,
            unset => {
                let machine = &driver.lock().machine;
                let (plan, shards): (Plan, _) = (machine.plan()?.clone(), machine.shards().clone());
                let errands = Errands::new(&self.identity, (&plan, self.state.as_deref()), options);
                let (allocator, stride) = (decoder.allocator().clone(), errands.stride);
                unset.insert((errands, Arc::new(Recipient { shards, plan, allocator, stride })))
            }
        };
        let known = errands.batch_size().saturating_mul(decoder.most_in_place_size());
        let largest = *self.largest.insert(known.max(self.largest.unwrap_or(0)));
        // The first batch comes alone if nothing tells its size.
        let fitting = self.budget.size().checked_div(largest).unwrap_or(0).saturating_sub(1).max(1);
        let most_steps = Some(options.prefetch_batches)
            .filter(|most| *most > 0)
            .unwrap_or(u64::MAX)
            .min(fitting);
        let most_requests =
            (2 * self.nodes.count()).max(FEWEST_REQUESTS).min(options.connections as usize);
        let count = errands.usual_count(largest / errands.batch_size().max(1));
        let count = count.min(most_steps / most_requests as u64).max(1);
        while !errands.is_over()
            && self.asked.len() < most_requests
            && self.asked.iter().map(|(steps, _)| steps).sum::<u64>() + waiting + count
                <= most_steps
        {
            self.asked.push_back((count, self.nodes.ask(errands.next(count), recipient.clone())));
        }
        Ok(())
    }
}
