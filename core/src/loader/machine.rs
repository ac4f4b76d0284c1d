//! The loader's face to its host: epochs, states and requests, and the reads that serve them.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::asked::Asked;
use super::assembler::{self, Hole};
use super::fetcher::Picking;
use super::notes::Notes;
use super::order::{check_views, judge_dealing};
use super::pass::{Pass, Progress};
use super::picks::Picks;
use super::position::Position;
use super::probe::{self, Opening};
use super::read::{Demand, Hint, Read, ReadId};
use super::skips::SkipRun;
use crate::budget::{Account, Budget, Lease};
use crate::group::Rules;
use crate::options::{Tail, Topic};
use crate::order::state::{self, State};
use crate::parser::Need;
use crate::{Batch, Counters, Error, Kind, Options, Plan, Result, ShardList, Warning};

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
///    and open their sources. One at a time is enough, unless [`awaits_new_read`](Self::awaits_new_read).
/// 3. For each open read, call [`collect`](Self::collect) and meet its [`Demand`]. Lower ids are
///    needed sooner.
/// 4. Pass on [`next_warning`](Self::next_warning), and go back to step 1.
///
/// The batches depend on the shards and the options alone: not on chunk sizes, on the order in which
/// reads are served, or on the memory budget.
///
/// ```
/// use wds_core::{Demand, Loader, Next, Options, Shard};
///
/// # let mut builder = tar::Builder::new(Vec::new());
/// # let mut header = tar::Header::new_ustar();
/// # header.set_size(1);
/// # builder.append_data(&mut header, "cat.cls", &b"7"[..]).unwrap();
/// # let file = builder.into_inner().unwrap();
/// let mut loader = Loader::new((&Shard::new("pets.tar")).into(), &Options::default())?;
/// let mut open = None;
/// loop {
///     match loader.next_batch()? {
///         Next::Batch(batch) => assert_eq!(batch.samples()[0].key(), b"cat"),
///         Next::End => break,
///         Next::Pending => {
///             open = open.or_else(|| Some((loader.next_read()?, file.chunks(700))));
///             let Some((read, chunks)) = &mut open else { continue };
///             match loader.collect(read) {
///                 Demand::Bytes => match chunks.next() {
///                     Some(chunk) => read.push(chunk.to_vec().into()),
///                     None => read.finish(),
///                 },
///                 Demand::Parse => read.parse(),
///                 Demand::Wait => {}
///                 Demand::Close => open = None,
///             }
///         }
///     }
/// }
/// # Ok::<(), wds_core::Error>(())
/// ```
///
/// Where every shard has a count, the epoch follows a [`Plan`]. Otherwise whole shards are dealt.
pub struct Loader {
    shards: ShardList,
    options: Options,
    rules: Arc<Rules>,
    epoch: Epoch,
    activity: Activity,
    /// The step after the last one that was delivered.
    step: u64,
    serves_requests: bool,
    asked: Asked,
    /// Requests were queued in place of the epoch, and a state says nothing of them.
    has_queued: bool,
    /// A state was taken all the same, and the warning is due.
    is_state_doubtful: AtomicBool,
    opening: Opening,
    notes: Notes,
    picking: Picking,
    host_memory: Lease,
    /// Of the samples that a decoder leaves out.
    decoded_skips: SkipRun,
}

/// What the current epoch follows, and what its state is made from.
enum Epoch {
    Planned(Box<Plan>),
    Dealt(State),
}

enum Activity {
    Running(Box<Pass>),
    /// With the id for the next read, and the error if there was one.
    Over(ReadId, Option<Error>),
}

impl Loader {
    /// A loader at the start of the epoch that the options name.
    pub fn new(shards: ShardList, options: &Options) -> Result<Self> {
        Self::with(shards, options, Picking::Never, options.memory_budget)
    }

    /// The same for a host that can serve many small reads at once, and can spare at most `memory`.
    #[doc(hidden)]
    pub fn picking(
        shards: ShardList,
        options: &Options,
        picking: Picking,
        memory: u64,
    ) -> Result<Self> {
        Self::with(shards, options, picking, options.memory_budget.min(memory))
    }

    fn with(shards: ShardList, options: &Options, picking: Picking, memory: u64) -> Result<Self> {
        options.validate()?;
        if options.rank_from_environment {
            return Err(Error::usage(
                "the core reads no environment",
                "Set `rank` and `world_size`, or in Rust call Options::with_environment first",
            ));
        }
        if !options.decode.is_empty() {
            return Err(Error::usage(
                "this loader cannot decode, because it has no threads of its own",
                "Leave `decode` out",
            ));
        }
        check_views(&shards, options)?;
        let whole_members = shards.has_view().then(|| options.with_whole_members());
        let options = whole_members.as_ref().unwrap_or(options);
        let mut warnings: Vec<_> = shards.warnings().collect();
        // A command that reads whole shards sets options of its own, and has judged the user's.
        if !shards.is_read_whole() {
            warnings.extend(shards.idle_options(options));
            warnings.extend(options.idle_topics(&[Topic::Writing], &[], "on reading"));
            warnings.extend(shards.warning_of_shared_shards(options));
        }
        // A plan has one place for each sample, and none for single members or their pieces.
        let is_unnumbered = options.members || (options.streams_members() && !shards.is_empty());
        let budget = Budget::new(memory);
        let (epoch, rules) = if shards.has_counts() && !options.resample && !is_unnumbered {
            let plan = Plan::new(&shards, options)?;
            warnings.extend(plan.warnings());
            // The plan does the ordering, so parsers need not prepare samples for a buffer.
            (Epoch::Planned(Box::new(plan)), Rules::within(&options.in_stored_order(), budget)?)
        } else {
            warnings.extend(judge_dealing(shards.len(), options)?.map(Warning::new));
            warnings.extend(options.launcher_warning());
            warnings.extend(options.idle_in_order(false));
            (Epoch::Dealt(State::uncounted(&shards, options)), Rules::within(options, budget)?)
        };
        let mut loader = Self::at_rest(shards, options, (epoch, rules), picking);
        loader.start_epoch(options.epoch)?;
        warnings.extend(loader.rules.budget.shortfall());
        warnings.into_iter().for_each(|warning| loader.warn(warning));
        Ok(loader)
    }

    /// A loader for a node, which keeps its plans. The trainer's own loader has judged the options.
    #[doc(hidden)]
    pub fn following(
        shards: ShardList,
        (plan, options): (Plan, &Options),
        picking: Picking,
        memory: u64,
    ) -> Result<Self> {
        let rules = Rules::within(&options.in_stored_order(), Budget::new(memory))?;
        let epoch = Epoch::Planned(Box::new(plan.clone()));
        let mut loader = Self::at_rest(shards, options, (epoch, rules), picking);
        loader.follow(plan);
        Ok(loader)
    }

    fn at_rest(
        shards: ShardList,
        options: &Options,
        (epoch, rules): (Epoch, Arc<Rules>),
        picking: Picking,
    ) -> Self {
        Self {
            shards,
            options: options.clone(),
            host_memory: rules.budget.lease(Account::Buffers, 0),
            rules,
            epoch,
            activity: Activity::Over(ReadId(0), None),
            step: 0,
            serves_requests: false,
            asked: Asked::default(),
            has_queued: false,
            is_state_doubtful: false.into(),
            opening: Opening::Known,
            notes: Notes::default(),
            picking,
            decoded_skips: SkipRun::new(options),
        }
    }

    /// Goes to the start of an epoch, from anywhere, an error included. Open reads are told to close.
    pub fn start_epoch(&mut self, epoch: u64) -> Result<()> {
        match &self.epoch {
            Epoch::Planned(plan) => self.follow(plan.at_epoch(epoch)?),
            Epoch::Dealt(state) => self.deal(State { epoch, ..state.clone() }, 0)?,
        }
        self.asked = Asked::default();
        Ok(())
    }

    /// Goes to where a [`state`](Self::state) was taken, in that state's epoch. With counts, it seeks,
    /// and the numbers of ranks and workers and the batch size may have changed. Without, it reads
    /// the epoch again up to there. If the state is refused, nothing changes.
    pub fn resume(&mut self, state: &[u8]) -> Result<()> {
        match &self.epoch {
            Epoch::Planned(plan) => self.follow(plan.resumed(state)?),
            Epoch::Dealt(own) => {
                let stored = State::stored(state, own, &self.options)?;
                let (shape, step) = stored.legs[0];
                if shape != own.legs[0].0 && step > 0 {
                    let (ranks, workers, batch) = (shape.ranks, shape.workers, shape.batch);
                    return Err(state::refused(
                        &format!(
                            "without a manifest, the job must be as it was, with {ranks} ranks, {workers} workers and batches of {batch}"
                        ),
                        "Set `world_size`, `num_workers` and `batch_size` as they were. To change them in later jobs, train on a manifest from `wds index`",
                    ));
                }
                self.deal(State { epoch: stored.epoch, ..own.clone() }, step)?;
            }
        }
        self.asked = Asked::default();
        Ok(())
    }

    /// Goes back to the epoch, as a resume at `step` would, and remembers which samples were requested.
    #[doc(hidden)]
    pub fn leave_requests(&mut self, step: u64) -> Result<()> {
        let plan = self.plan()?;
        self.follow(plan.resumed(&plan.state(step)?)?);
        Ok(())
    }

    /// A few dozen bytes from which to [`resume`](Self::resume) at `step`, once the trainer has
    /// consumed all steps before it. They are the same on every rank and worker.
    ///
    /// They describe the epoch alone. After a [`request`](Self::request) they come with a warning.
    pub fn state(&self, step: u64) -> Result<Vec<u8>> {
        self.is_state_doubtful.fetch_or(self.has_queued, Relaxed);
        match &self.epoch {
            Epoch::Planned(plan) => plan.state(step),
            Epoch::Dealt(state) => {
                Ok(State { legs: vec![(state.legs[0].0, step)], ..state.clone() }.to_bytes())
            }
        }
    }

    fn follow(&mut self, plan: Plan) {
        let pass = Pass::planned(
            &self.shards,
            (&plan, self.picking),
            (&self.rules, &self.options),
            self.unused_id(),
        );
        (self.step, self.serves_requests) = (plan.steps().start, false);
        (self.epoch, self.activity) =
            (Epoch::Planned(Box::new(plan)), Activity::Running(Box::new(pass)));
        self.begin_pass();
    }

    fn deal(&mut self, state: State, step: u64) -> Result<()> {
        let pass = Pass::dealt(&self.shards, &self.rules, (state.epoch, step), self.unused_id())?;
        (self.epoch, self.activity, self.step) =
            (Epoch::Dealt(state), Activity::Running(Box::new(pass)), step);
        self.begin_pass();
        Ok(())
    }

    fn begin_pass(&mut self) {
        self.has_queued = false;
        self.opening = Opening::Unknown(Box::new(self.notes.counters.clone()));
        self.notes.warnings.unopened = None;
        self.decoded_skips.end();
        // A shard may be replaced between epochs.
        self.notes.checked_heads.clear();
    }

    /// Asks for a batch of the samples with these numbers, which count through all shards. Batches
    /// come in the order of asking, and then the end. The first request abandons the epoch.
    /// After an error, requests fail with it until they are [replaced](Self::replace_requests).
    pub fn request(&mut self, samples: &[u64]) -> Result<()> {
        if self.serves_requests {
            self.plan_with(samples)?;
            match &mut self.activity {
                Activity::Running(pass) => pass.order.request(samples, self.asked.add(samples)),
                Activity::Over(_, failure) => failure.clone().map_or(Ok(()), Err)?,
            }
        } else {
            self.replace_requests(samples)?;
        }
        self.has_queued = true;
        Ok(())
    }

    /// Abandons the epoch, earlier requests or an error, and asks for one batch.
    pub fn replace_requests(&mut self, samples: &[u64]) -> Result<()> {
        let mut pass =
            Pass::requested(&self.shards, self.plan_with(samples)?, &self.rules, self.unused_id());
        pass.order.request(samples, self.asked.add(samples));
        (self.activity, self.serves_requests) = (Activity::Running(Box::new(pass)), true);
        self.opening = Opening::Known;
        self.decoded_skips.end();
        Ok(())
    }

    /// The plan of the current epoch. There is one only with a manifest.
    pub fn plan(&self) -> Result<&Plan> {
        let Epoch::Planned(plan) = &self.epoch else {
            return Err(crate::plan::no_counts("a plan"));
        };
        Ok(plan)
    }

    /// The shards that it was made for.
    pub fn shards(&self) -> &ShardList {
        &self.shards
    }

    fn plan_with(&self, samples: &[u64]) -> Result<&Plan> {
        let Epoch::Planned(plan) = &self.epoch else {
            return Err(crate::plan::no_counts("asking by number"));
        };
        if self.options.packs() || !self.options.buckets.is_empty() {
            let problem = "samples that are asked for by number have no rows and no bucket";
            return Err(Error::usage(problem, "Leave `pack_by` and `buckets` out"));
        }
        match samples.iter().find(|number| **number >= plan.samples()) {
            None => Ok(plan),
            Some(number) => Err(Error::usage(
                format!("there is no sample {number} among {}", plan.samples()),
                "Count the samples from 0",
            )),
        }
    }

    /// Ends the epoch here, and lets go of all that was read ahead. Open reads are told to close.
    #[doc(hidden)]
    pub fn abandon(&mut self) {
        self.activity = Activity::Over(self.unused_id(), None);
    }

    /// Whether the batches are those that were requested, and no epoch's.
    #[doc(hidden)]
    pub fn serves_requests(&self) -> bool {
        self.serves_requests
    }

    /// The epoch, the step, and what is known of their number.
    pub fn position(&self) -> Position {
        let Options { rank, world_size, steps_per_epoch, .. } = self.options;
        let (epoch, steps, samples) = match &self.epoch {
            Epoch::Planned(plan) => (plan.epoch(), Some(plan.steps().end), Some(plan.samples())),
            Epoch::Dealt(state) => {
                (state.epoch, Some(steps_per_epoch).filter(|steps| *steps > 0), None)
            }
        };
        Position { epoch, step: self.step, steps, samples, rank, world_size }
    }

    /// The next batch, if the reads so far are enough for it. An error repeats if asked again.
    pub fn next_batch(&mut self) -> Result<Next> {
        let outcome = match &mut self.activity {
            Activity::Running(pass) => pass.next_batch(&mut self.notes),
            Activity::Over(_, failure) => return failure.clone().map_or(Ok(Next::End), Err),
        };
        let outcome = match self.opening {
            Opening::Known => outcome,
            _ => outcome.and_then(|outcome| self.check_opening(outcome)),
        };
        // More requests may come, and their steps count on.
        if outcome.as_ref().map_or(true, |progress| progress.is_over && !self.serves_requests) {
            self.activity = Activity::Over(self.unused_id(), outcome.as_ref().err().cloned());
        }
        Ok(match outcome? {
            Progress { batch: Some(batch), .. } => Next::Batch(self.count(batch)),
            Progress { is_over: true, .. } => Next::End,
            _ => Next::Pending,
        })
    }

    /// Holds back the first result of a pass if it is nothing, for want of a source that opens.
    #[cold]
    fn check_opening(&mut self, outcome: Progress) -> Result<Progress> {
        if outcome.batch.is_none() && !outcome.is_over {
            return Ok(outcome);
        }
        let has_sample = outcome.batch.as_ref().is_some_and(|batch| !batch.samples().is_empty());
        let fault = self.notes.warnings.unopened.clone();
        match (mem::replace(&mut self.opening, Opening::Known), fault) {
            (Opening::Unknown(counters), Some(fault)) if !has_sample => {
                if self.has_read_all() {
                    return Err(probe::nothing_opens(&fault));
                }
                let probe = Pass::probe(&self.shards, &self.options, self.unused_id())?;
                self.activity = Activity::Running(Box::new(probe));
                self.opening = Opening::Probing(counters);
            }
            (Opening::Probing(_), Some(fault)) if !has_sample => {
                return Err(probe::nothing_opens(&fault));
            }
            (Opening::Probing(before), _) => {
                // The pass begins again, and would count its holes twice.
                let Counters { skipped_samples, skipped_errors, .. } = &mut self.notes.counters;
                (*skipped_samples, *skipped_errors) =
                    (before.skipped_samples, before.skipped_errors);
                match &self.epoch {
                    Epoch::Planned(plan) => self.follow(Plan::clone(plan)),
                    Epoch::Dealt(state) => self.deal(state.clone(), self.step)?,
                }
                self.opening = Opening::Known;
            }
            _ => return Ok(outcome),
        }
        let Activity::Running(pass) = &mut self.activity else {
            return Ok(Progress { batch: None, is_over: true });
        };
        // A planned pass lays out its reads only when it is asked for a batch.
        pass.next_batch(&mut self.notes)
    }

    /// Whether a pass that gave nothing has tried every shard, and would have given any sample.
    fn has_read_all(&self) -> bool {
        let Options { world_size, num_workers, ref fields, tail, .. } = self.options;
        matches!(self.epoch, Epoch::Dealt(_))
            && (world_size * num_workers, self.step) == (1, 0)
            && fields.is_empty()
            && tail != Tail::Drop
    }

    fn count(&mut self, batch: Batch) -> Batch {
        self.notes.counters.batches += 1;
        self.notes.counters.samples += batch.samples().len() as u64;
        if !self.serves_requests {
            self.step = batch.step().saturating_add(1);
        }
        let budget = &self.rules.budget;
        let is_too_large = batch.memory() > budget.size() && batch.samples().len() > 1;
        if let Some(warning) =
            if is_too_large { budget.shortfall_past(0) } else { budget.shortfall() }
        {
            self.warn(warning);
        }
        batch
    }

    /// A new read for the host to open, if there is one and room for it.
    pub fn next_read(&mut self) -> Option<Read> {
        self.pass_mut()?.next_read()
    }

    /// Single samples of nearby files, of up to about `most` bytes. Only a [picking](Self::picking) loader
    /// has any, and its host must ask for them.
    #[doc(hidden)]
    pub fn next_picks(&mut self, most: u64) -> Option<Picks> {
        self.pass_mut()?.fetcher.next_picks(most)
    }

    /// Takes back picks that have been served.
    #[doc(hidden)]
    pub fn collect_picks(&mut self, picks: Picks) {
        if let Activity::Running(pass) = &mut self.activity {
            pass.fetcher.collect_picks(picks, &mut self.notes);
        }
    }

    /// Bytes that reads will soon ask for.
    #[doc(hidden)]
    pub fn next_hint(&mut self) -> Option<Hint> {
        self.pass_mut()?.fetcher.next_hint()
    }

    /// Whether the next batch waits for a read that the host has yet to take. A host that limits its
    /// open reads must make room for this one: a hard link makes a read start over, mixed
    /// datasets without offsets each keep one open, and a view reads companions beside its shards.
    pub fn awaits_new_read(&self) -> bool {
        self.pass().is_some_and(|pass| pass.fetcher.awaits_new_read())
    }

    /// Takes over what a read has parsed, and says what it needs next.
    pub fn collect(&mut self, read: &mut Read) -> Demand {
        let Activity::Running(pass) = &mut self.activity else { return Demand::Close };
        match pass.collect(read, &mut self.notes) {
            None => Demand::Close,
            Some(_) if !self.has_room_for(read.id) => Demand::Wait,
            Some(Need::Input) => Demand::Bytes,
            Some(_) => Demand::Parse,
        }
    }

    /// Whether the budget lets this read go on. The one that the next batch waits for always may.
    pub fn has_room_for(&self, id: ReadId) -> bool {
        self.pass().is_some_and(|pass| pass.fetcher.has_room_for(id))
    }

    /// Counts bytes that the host has fetched and not yet pushed against the budget.
    pub fn set_host_memory(&mut self, bytes: u64) {
        self.host_memory.resize(bytes);
    }

    /// About how much of the memory budget is in use.
    pub fn memory(&self) -> u64 {
        self.rules.budget.used()
    }

    /// The ledger, in which the host books its own memory too.
    #[doc(hidden)]
    pub fn budget(&self) -> &Arc<Budget> {
        &self.rules.budget
    }

    /// The lease for the last batch's samples. Otherwise it ends with the next batch.
    #[doc(hidden)]
    pub fn take_batch_lease(&mut self, batch: &Batch) -> Lease {
        match self.pass_mut() {
            Some(pass) => pass.assembler.take_last_lease(),
            None => self.rules.budget.lease(Account::Samples, batch.memory()),
        }
    }

    /// The oldest warning that has not been passed on. Each kind comes once for each shard.
    pub fn next_warning(&mut self) -> Option<Warning> {
        if mem::take(self.is_state_doubtful.get_mut()) {
            self.warn(Warning::new(Error::new(
                Kind::Usage,
                "this state describes the epoch, and does not count the batches that were requested",
                "Save your own sampler's place, and request from there after a restart",
            )));
        }
        self.notes.warnings.pop()
    }

    /// The totals since the loader was made.
    pub fn counters(&self) -> &Counters {
        &self.notes.counters
    }

    /// The options that the loader was made with.
    #[doc(hidden)]
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Counts and announces what a decoder has left out of a batch, and fails if that is too much in a row.
    #[doc(hidden)]
    pub fn count_decoded(&mut self, batch: &Batch, holes: Vec<Option<Hole>>) -> Result<()> {
        let has_repeats = self.options.keeps_batch_size() && batch.padding() > 0;
        assembler::count_decoded(holes, has_repeats, &mut self.decoded_skips, &mut self.notes)
    }

    /// The same for some batches that a node has made, with its warnings and its counters.
    #[doc(hidden)]
    pub fn count_served(
        &mut self,
        batches: &[Batch],
        warnings: Vec<Warning>,
        counters: &Counters,
    ) -> Result<()> {
        let is_of_sample = |warning: &Warning| {
            matches!(warning.cause().kind(), Kind::MissingField | Kind::MarkedBad | Kind::BadField)
        };
        let counts = self.decoded_skips.counts_lost_samples || warnings.iter().any(is_of_sample);
        warnings.into_iter().for_each(|warning| self.notes.warnings.push(warning));
        self.notes.counters.add(counters);
        if batches.iter().any(|batch| batch.samples().len() > batch.padding()) {
            self.decoded_skips.end();
        } else if counts {
            self.decoded_skips.add(counters.skipped_samples, &self.notes.warnings)?;
        }
        Ok(())
    }

    fn pass(&self) -> Option<&Pass> {
        if let Activity::Running(pass) = &self.activity { Some(pass) } else { None }
    }

    fn pass_mut(&mut self) -> Option<&mut Pass> {
        if let Activity::Running(pass) = &mut self.activity { Some(pass) } else { None }
    }

    fn unused_id(&self) -> ReadId {
        match &self.activity {
            Activity::Running(pass) => pass.fetcher.unused_id(),
            Activity::Over(id, _) => *id,
        }
    }

    /// Adds a warning of the host's own, under the same rules.
    #[doc(hidden)]
    pub fn warn(&mut self, warning: Warning) {
        self.notes.warn(warning);
    }

    /// Warns of the options that would have needed a decoder or a map, for a host that has neither.
    #[doc(hidden)]
    pub fn note_no_decoder(&mut self) {
        if !self.shards.is_read_whole() {
            self.options.idle_without_decoder().into_iter().for_each(|warning| self.warn(warning));
        }
    }
}
