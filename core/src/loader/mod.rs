//! The loader: a state machine that asks for reads, takes their results, and yields batches.

mod queue;
mod read;
mod stream;
mod warnings;

use std::sync::Arc;

pub use read::{Demand, Read, ReadId};

use crate::group::Rules;
use crate::order::{Batcher, Deal, Reader};
use crate::parser::Need;
use crate::{Batch, Counters, Error, Kind, Options, Parser, Result, ShardList, Warning};
use queue::ReadQueue;
use stream::{Flow, Stream};
use warnings::Warnings;

/// Bounds how far ahead tiny shards are read, and with that the open files and commands.
const MOST_READS: usize = 64;

/// What [`Loader::next_batch`] has for its caller.
#[derive(Debug)]
pub enum Next {
    /// The next batch.
    Batch(Batch),
    /// Serve the reads, and ask again.
    Pending,
    /// The epoch is over.
    End,
}

/// Gives one reader its share of a list of shards, as batches. The host does all I/O:
///
/// 1. Call [`next_batch`](Self::next_batch) until it says [`Next::Pending`].
/// 2. Take new reads from [`next_read`](Self::next_read), as many as the host cares to have open,
///    and open their sources. One at a time is enough.
/// 3. For each open read, call [`collect`](Self::collect) and meet its [`Demand`]. The read with the
///    lowest id is the one that the next batch waits for.
/// 4. Pass on [`next_warning`](Self::next_warning), and go back to step 1.
///
/// The batches depend on the shards and the options alone: not on chunk sizes, on the order in which
/// reads are served, or on the memory budget.
pub struct Loader {
    shards: ShardList,
    rules: Arc<Rules>,
    queue: ReadQueue,
    state: State,
    warnings: Warnings,
    counters: Counters,
    /// The caller is taken to hold one batch while it asks for the next.
    last_batch_memory: u64,
    host_memory: u64,
}

enum State {
    Running(Box<Epoch>),
    Ended,
    Failed(Error),
}

struct Epoch {
    deal: Deal,
    stream: Stream,
    batcher: Batcher,
}

impl Loader {
    /// A loader at the start of the epoch that the options name.
    pub fn new(shards: ShardList, options: &Options) -> Result<Self> {
        let mut loader = Self {
            shards,
            rules: Rules::new(options)?,
            queue: ReadQueue::default(),
            state: State::Ended,
            warnings: Warnings::default(),
            counters: Counters::default(),
            last_batch_memory: 0,
            host_memory: 0,
        };
        loader.start_epoch(options.epoch)?;
        loader.warn_of_shape(options);
        for warning in loader.shards.warnings().collect::<Vec<_>>() {
            loader.warn(warning.cause().clone());
        }
        Ok(loader)
    }

    /// Goes to the start of an epoch, from anywhere, an error included. Open reads are told to close.
    pub fn start_epoch(&mut self, epoch: u64) -> Result<()> {
        let options = Options { epoch, ..self.rules.options.clone() };
        let deal = Deal::new(self.shards.len(), &options)?;
        let stream = Stream::new(&options, self.shards.len(), deal.is_endless());
        self.enter(State::Running(Box::new(Epoch {
            deal,
            stream,
            batcher: Batcher::new(&options),
        })));
        Ok(())
    }

    fn warn_of_shape(&mut self, options: &Options) {
        let readers = Reader::of_shards(options).count;
        if options.resample {
            return;
        }
        if options.world_size > 1 && options.steps_per_epoch == 0 {
            self.warn(Error::new(
                Kind::UnevenRanks,
                "the ranks' batch counts can differ, and a rank that waits for the others would then hang",
                "Set `steps_per_epoch`, or count the samples with `wds index`",
            ));
        } else if options.steps_per_epoch > 0 && self.shards.len() < readers {
            self.warn(Error::new(
                Kind::NoShard,
                format!(
                    "{readers} readers share {} shards, so some get the same samples",
                    self.shards.len()
                ),
                "Set `split` to sample, or count the samples with `wds index`",
            ));
        }
    }

    /// The next batch, if the reads so far are enough for it. An error repeats if asked again.
    pub fn next_batch(&mut self) -> Result<Next> {
        let outcome = match &mut self.state {
            State::Running(epoch) => epoch.next_batch(&mut self.queue, &mut self.warnings),
            State::Ended => return Ok(Next::End),
            State::Failed(error) => return Err(error.clone()),
        };
        match outcome {
            Ok((batch, is_last)) => {
                if is_last {
                    self.enter(State::Ended);
                }
                Ok(match batch {
                    Some(batch) => Next::Batch(self.count(batch)),
                    None if is_last => Next::End,
                    None => Next::Pending,
                })
            }
            Err(error) => {
                self.enter(State::Failed(error.clone()));
                Err(error)
            }
        }
    }

    fn count(&mut self, batch: Batch) -> Batch {
        self.counters.batches += 1;
        self.counters.samples += batch.samples().len() as u64;
        self.last_batch_memory = batch.memory();
        if batch.memory() > self.rules.options.memory_budget && batch.samples().len() > 1 {
            self.warn(Error::new(
                Kind::Limit,
                format!("one batch takes {} bytes, past the limit of the memory budget, so nothing is read ahead", batch.memory()),
                "Raise `memory_budget`, or lower `batch_size`",
            ));
        }
        batch
    }

    /// A new read for the host to open, if there is one and room for it.
    pub fn next_read(&mut self) -> Option<Read> {
        let waiting = self.queue.first_waiting();
        let id = waiting.unwrap_or(self.queue.next_id());
        if !self.has_room_for(id) || (waiting.is_none() && self.queue.len() >= MOST_READS) {
            return None;
        }
        if let (None, State::Running(epoch)) = (waiting, &mut self.state) {
            let dealt = epoch.deal.next()?;
            let shard = Arc::new(self.shards.get(dealt.shard)?);
            self.queue.add(
                shard.clone(),
                Parser::with_rules(shard, self.rules.clone()),
                dealt.ends_pass,
            );
        }
        self.queue.issue(id)
    }

    /// Whether the next batch waits for a read that the host has yet to take. A hard link makes a
    /// read start over, so a host that limits its open reads must make room for this one.
    pub fn awaits_new_read(&self) -> bool {
        self.queue.is_head(self.queue.first_waiting().unwrap_or(self.queue.next_id()))
    }

    /// Takes over what a read has parsed, and says what it needs next.
    pub fn collect(&mut self, read: &mut Read) -> Demand {
        match self.queue.collect(read, &mut self.counters) {
            None => Demand::Close,
            Some(_) if !self.has_room_for(read.id) => Demand::Wait,
            Some(Need::Input) => Demand::Bytes,
            Some(_) => Demand::Parse,
        }
    }

    /// Whether the budget lets this read go on. The one that the next batch waits for always may.
    pub fn has_room_for(&self, id: ReadId) -> bool {
        let State::Running(epoch) = &self.state else { return false };
        let is_head = self.queue.is_head(id);
        if is_head && !self.queue.head_has_items() {
            return true;
        }
        let options = &self.rules.options;
        let buffered = if options.shuffle { options.shuffle_buffer } else { 0 };
        let wanted = epoch.batcher.samples_wanted().saturating_add(buffered);
        if self.queue.samples() >= wanted.saturating_mul(epoch.stream.stride()) {
            return false;
        }
        let room = options.memory_budget.saturating_sub(self.memory() - self.queue.memory());
        // A quarter is left for idle buffers, since freeing them all the time fragments the heap.
        // Later reads leave more, or the one that is being delivered could not run ahead at all.
        self.queue.memory() < room / 8 * if is_head { 6 } else { 5 }
    }

    /// Counts bytes that the host has fetched and not yet pushed against the budget.
    pub fn set_host_memory(&mut self, bytes: u64) {
        self.host_memory = bytes;
    }

    /// What the budget leaves for idle buffers that the host keeps.
    pub fn spare_memory(&self) -> u64 {
        let used = self.memory().saturating_add(self.rules.recycler.idle_size());
        self.rules.options.memory_budget.saturating_sub(used)
    }

    /// About how much of the memory budget is in use.
    pub fn memory(&self) -> u64 {
        let ordering = match &self.state {
            State::Running(epoch) => epoch.stream.memory() + epoch.batcher.memory(),
            _ => 0,
        };
        (ordering + self.queue.memory() + self.last_batch_memory).saturating_add(self.host_memory)
    }

    /// The oldest warning that has not been passed on. Each kind comes once for each shard.
    pub fn next_warning(&mut self) -> Option<Warning> {
        self.warnings.pop()
    }

    /// The totals since the loader was made.
    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// The options that the loader was made with.
    pub fn options(&self) -> &Options {
        &self.rules.options
    }

    fn warn(&mut self, cause: Error) {
        self.counters.warnings += 1;
        self.warnings.push(Warning::new(cause));
    }

    fn enter(&mut self, state: State) {
        self.queue.clear();
        self.state = state;
    }
}

impl Epoch {
    /// A batch if one is complete, and whether the epoch is over.
    #[inline]
    fn next_batch(
        &mut self,
        queue: &mut ReadQueue,
        warnings: &mut Warnings,
    ) -> Result<(Option<Batch>, bool)> {
        while !self.batcher.has_all_steps() {
            match self.stream.next(queue, warnings)? {
                Flow::Sample(sample) => {
                    if let Some(batch) = self.batcher.push(sample) {
                        return Ok((Some(batch), self.batcher.has_all_steps()));
                    }
                }
                Flow::EndOfPass if self.deal.is_endless() => {}
                Flow::EndOfPass => return Ok((self.batcher.finish(), true)),
                Flow::Starved if queue.head_is_abandoned() => {
                    let remedy = "Serve each read until it demands to be closed, or make it fail";
                    return Err(Error::usage("a read was dropped before it was over", remedy));
                }
                Flow::Starved => return Ok((None, false)),
            }
        }
        Ok((None, true))
    }
}
