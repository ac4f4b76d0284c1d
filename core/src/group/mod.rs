//! Grouping: members become samples, under the caller's rules for whatever is amiss.

pub(crate) mod catalog;
mod draft;
mod keyed;
pub(crate) mod name;
mod pack;
mod pieces;
mod report;
mod seen;
mod span;
pub(crate) mod tally;

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use pack::Chunk;
pub(crate) use report::{Alike, Item, Report};
pub(crate) use seen::SeenKeys;
pub(crate) use span::Span;

use crate::budget::{Allowance, Budget};
use crate::buffer::Recycler;
use crate::error::REPLACE_SHARD;
use crate::manifest::changed;
use crate::options::{FieldList, OnDuplicate, OnMissing, SKIPPED_FOR_FIELD, Split};
use crate::sample::Piece;
use crate::tar::{Member, MemberKind, Payload};
use crate::{Error, Kind, Options, Result, Shard, Warning};
use catalog::LONGEST_LABEL;
use draft::Draft;
use pack::Packer;
use pieces::Cutter;
use tally::Tally;

/// The remedy for damage that was skipped.
pub(crate) const SAMPLES_LEFT_OUT: &str =
    "The samples that this may touch are left out: copy or write the shard again";
/// A decompressor may give wrong bytes for a while before it notices.
pub(crate) const SAMPLES_IN_DOUBT: &str = "The samples that follow are left out, and without seek points earlier ones may be wrong: copy or write the shard again";

/// What the parsers of one loader share: the checked options, the budget, and idle buffers.
pub(crate) struct Rules {
    pub options: Options,
    pub fields: FieldList,
    pub budget: Arc<Budget>,
    recycler: Arc<Recycler>,
}

impl Rules {
    pub fn new(options: &Options) -> Result<Arc<Self>> {
        Self::within(options, Budget::new(options.memory_budget))
    }

    pub fn within(options: &Options, budget: Arc<Budget>) -> Result<Arc<Self>> {
        options.validate()?;
        let fields = FieldList::parse(if options.members { "" } else { &options.fields })?;
        Ok(Arc::new(Self {
            options: options.clone(),
            fields,
            recycler: Arc::new(Recycler::new(budget.clone())),
            budget,
        }))
    }

    /// The rules for a shard that holds only a part of each sample. `fields` applies to the whole.
    pub fn for_parts(&self) -> Arc<Self> {
        Arc::new(Self {
            options: self.options.clone(),
            fields: FieldList { is_sieve: true, ..self.fields.clone() },
            recycler: self.recycler.clone(),
            budget: self.budget.clone(),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// No sample is open.
    Closed,
    /// Members may have been lost, so the next sample may lack its beginning.
    AfterDamage,
    Open,
    /// The open sample will not be delivered. Its fields are still tracked, so that the numbering of
    /// samples does not depend on the policies.
    Rejected,
}

pub(crate) struct Grouper {
    rules: Arc<Rules>,
    state: State,
    draft: Draft,
    /// The current member's field, lower-cased.
    field: Vec<u8>,
    next_index: u64,
    span: Span,
    seen: SeenKeys,
    packer: Packer,
    /// If the current member is delivered in pieces.
    cutter: Option<Cutter>,
    /// Takes the place of the packer, if only the samples' outline is wanted.
    pub tally: Option<Box<Tally>>,
    has_met_damage: bool,
    pub report: Report,
}

impl Grouper {
    pub fn new(shard: Arc<Shard>, rules: Arc<Rules>) -> Self {
        // When splitting by sample, the loader copies out the few that it keeps.
        let separate = rules.options.shuffle && rules.options.split == Split::Shard;
        Self {
            state: State::Closed,
            draft: Draft::new(rules.recycler.clone()),
            field: Vec::new(),
            next_index: 0,
            span: Span::From(0),
            seen: SeenKeys::new(),
            packer: Packer::new(shard.clone(), rules.recycler.clone(), separate),
            cutter: None,
            tally: None,
            has_met_damage: false,
            report: Report::new(shard),
            rules,
        }
    }

    pub fn confine_to(&mut self, span: Span) {
        if let Span::Samples { first, .. } = span {
            self.next_index = first;
        }
        self.span = span;
    }

    pub fn range(&self) -> Option<Range<u64>> {
        self.span.bytes()
    }

    pub fn is_ranged(&self) -> bool {
        matches!(self.span, Span::Samples { .. })
    }

    pub fn unbroken_end(&self) -> Option<u64> {
        self.report.shard.record()?.unbroken_end()
    }

    /// Whether a hard link's target has to be fetched.
    pub fn follows_link(&mut self, link: &Member) -> bool {
        let options = &self.rules.options;
        if options.members {
            return options.follow_hard_links;
        }
        name::split(&link.name, options.key_cut).is_some_and(|(_, field)| {
            name::lower_case(field, &mut self.field);
            self.rules.fields.wants(&self.field)
        })
    }

    /// Takes a member, and returns whether it is a field that is to be delivered.
    #[inline]
    pub fn member(&mut self, member: &Member, payload: Payload, chunk: Chunk) -> bool {
        if self.rules.options.members {
            return self.ungrouped_member(member, payload, chunk);
        }
        let parts = name::split(&member.name, self.rules.options.key_cut);
        let (Some((key, field)), MemberKind::File | MemberKind::HardLink) = (parts, member.kind)
        else {
            self.skip_member(member, parts.is_some(), chunk);
            return false;
        };
        name::lower_case(field, &mut self.field);
        if !self.is_open() || key != self.draft.key {
            self.close_at(member.offset, chunk);
            // A key that goes on after damage has not come back.
            if self.seen.insert(key, &self.draft.key) && self.state != State::AfterDamage {
                self.warn(Kind::KeyReturns, chunk, || key_returns(member));
            }
            self.open(key, member.offset);
        }
        let earlier = self.draft.find(&self.field);
        let is_reserved = matches!(&self.field[..], b"__key__" | b"__url__");
        if (earlier.is_some() || is_reserved) && !self.settle_duplicate(member, key, earlier, chunk)
        {
            return false;
        }
        if self.field == b"__bad__" && payload.size > 0 && self.state == State::Open {
            self.state = State::Rejected;
            self.warn(Kind::MarkedBad, chunk, || marked_bad(member));
        }
        self.add_field(member, payload, chunk)
    }

    fn ungrouped_member(&mut self, member: &Member, payload: Payload, chunk: Chunk) -> bool {
        let type_name: &[u8] = match member.kind {
            MemberKind::File => b"file",
            MemberKind::HardLink => b"hardlink",
            MemberKind::Symlink => b"symlink",
            MemberKind::Directory => b"dir",
            MemberKind::Metadata | MemberKind::Special => b"other",
        };
        type_name.clone_into(&mut self.field);
        self.close(chunk);
        self.state = State::Closed;
        self.open(&member.name, member.offset);
        self.add_field(member, payload, chunk)
    }

    #[inline]
    fn add_field(&mut self, member: &Member, payload: Payload, chunk: Chunk) -> bool {
        let Options { max_fields, max_member_size, .. } = self.rules.options;
        if self.draft.field_count() as u64 >= max_fields {
            let what = format!("the sample has {} fields or more", max_fields + 1);
            self.reject(at(member, Error::limit(what, max_fields, "max_fields")), chunk);
            return false;
        }
        self.draft.add_field(&self.field, payload);
        let is_wanted = self.rules.fields.wants(&self.field);
        if is_wanted && payload.size > max_member_size {
            let what = format!("the member has {} bytes", payload.size);
            self.reject(at(member, Error::limit(what, max_member_size, "max_member_size")), chunk);
        }
        if self.rules.options.streams_members() && is_wanted && self.state == State::Open {
            self.begin_pieces(member, payload, chunk);
        }
        is_wanted && self.state == State::Open
    }

    fn begin_pieces(&mut self, member: &Member, payload: Payload, chunk: Chunk) {
        let is_large = payload.size > Allowance::HeldMember.of(self.rules.budget.size());
        self.cutter =
            is_large.then_some(Cutter { next: Piece { member: member.offset, start: 0 } });
        if is_large && let Err(error) = self.draft.add_stub(member.offset, chunk.bytes) {
            self.reject(at(member, error), chunk);
        }
    }

    #[cold]
    fn skip_member(&mut self, member: &Member, has_field: bool, chunk: Chunk) {
        let (kind, what) = match member.kind {
            MemberKind::Directory | MemberKind::Metadata => return,
            MemberKind::Symlink => (Kind::Symlink, "a symbolic link"),
            _ => (Kind::SpecialMember, "a device, or a member of an unknown type,"),
        };
        self.report.counters.skipped_members += 1;
        if has_field {
            let problem = format!("{what} holds no data, so its sample lacks this field");
            let remedy = "Pack the files themselves, with `wds create` or `tar --dereference`";
            self.warn(kind, chunk, || at(member, Error::new(kind, problem, remedy)));
        }
    }

    /// Returns whether the member is still to be added.
    #[cold]
    fn settle_duplicate(
        &mut self,
        member: &Member,
        key: &[u8],
        earlier: Option<usize>,
        chunk: Chunk,
    ) -> bool {
        let policy = self.rules.options.on_duplicate;
        self.report.counters.duplicate_fields += u64::from(policy != OnDuplicate::Fail);
        match (policy, earlier) {
            (OnDuplicate::Fail, _) => self.reject(duplicate_field(member, &self.field), chunk),
            (OnDuplicate::Split, Some(_)) => {
                self.close_at(member.offset, chunk);
                self.open(key, member.offset);
                return true;
            }
            (OnDuplicate::Last, Some(earlier)) => {
                self.draft.mark_replaced(earlier);
                return true;
            }
            _ => {}
        }
        false
    }

    /// Whether it wants the bytes of the field that it has just taken.
    #[inline]
    pub fn takes(&mut self, payload: Payload) -> bool {
        self.tally.as_mut().is_none_or(|tally| tally.takes(&self.field, payload))
    }

    pub fn largest_payload(&self) -> u64 {
        let takes_only_labels = self.tally.as_ref().is_some_and(|tally| !tally.keeps_payloads());
        if takes_only_labels { LONGEST_LABEL } else { self.rules.options.max_member_size }
    }

    #[inline]
    pub fn data(&mut self, bytes: &[u8], chunk: Chunk) {
        if let Some(tally) = &mut self.tally {
            tally.add_data(bytes);
        } else if let Some(cutter) =
            self.cutter.as_mut().filter(|_| self.rules.options.streams_members())
        {
            let (names, report) = ((&self.draft.key[..], &self.field[..]), &mut self.report);
            if self.state == State::Open && !bytes.is_empty() {
                self.packer.flush(chunk, &mut report.samples);
                report.samples.extend(cutter.cut(
                    (bytes, chunk),
                    &report.shard,
                    names,
                    self.next_index,
                ));
            }
        } else if self.state == State::Open
            && let Err(error) = self.draft.add_data(bytes, chunk.bytes)
        {
            self.reject(error.at(self.draft.offset).in_member(&self.draft.key), chunk);
        }
    }

    #[inline]
    pub fn member_end(&mut self, chunk: Chunk) {
        if self.rules.options.members {
            self.close(chunk);
        }
    }

    /// The chunk is going away: whatever still points into it is handed out or copied.
    pub fn leave_chunk(&mut self, chunk: Chunk) {
        self.packer.flush(chunk, &mut self.report.samples);
        if self.state == State::Open
            && let Err(error) = self.draft.leave_chunk(chunk.bytes)
        {
            self.reject(error.at(self.draft.offset), chunk);
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.state, State::Open | State::Rejected)
    }

    fn open(&mut self, key: &[u8], offset: u64) {
        self.draft.begin(key, offset);
        let is_wanted = self.state != State::AfterDamage && self.span.wants(self.next_index);
        self.state = if is_wanted { State::Open } else { State::Rejected };
    }

    /// The open sample ends at an offset. In a range, the offsets file must agree, and after damage
    /// it tells which sample comes next.
    #[inline]
    fn close_at(&mut self, offset: u64, chunk: Chunk) {
        let expected = self.next_index + u64::from(self.is_open());
        let listed = self.span.index_at(offset, expected);
        if listed != Some(expected) && !self.has_met_damage {
            self.damage(
                changed("its samples lie elsewhere than its offsets file says").at(offset),
                chunk,
            );
        } else if listed != Some(expected) && self.state == State::Open {
            self.state = State::Rejected;
        }
        self.close(chunk);
        if self.is_ranged() && self.has_met_damage {
            self.state = if listed.is_some() { State::Closed } else { State::AfterDamage };
            self.next_index = listed.unwrap_or(self.next_index);
        }
    }

    pub fn archive_end(&mut self, offset: u64, has_marker: bool, chunk: Chunk) {
        let is_early = match self.range() {
            Some(range) => has_marker || range.end != offset,
            None => self.unbroken_end().is_some_and(|end| offset < end),
        };
        if is_early {
            return self.damage(changed("it ends where samples were").at(offset), chunk);
        }
        self.close_at(offset, chunk);
        self.report.counters.missing_ends += u64::from(!has_marker && !self.is_ranged());
        if let Some(tally) = &mut self.tally {
            tally.is_irregular |= tally.end.replace(offset).is_some();
        }
    }

    /// The open sample is complete.
    #[inline]
    fn close(&mut self, chunk: Chunk) {
        if !self.is_open() {
            return;
        }
        let was_open = mem::replace(&mut self.state, State::Closed) == State::Open;
        let delivered = was_open && self.deliver(chunk);
        self.report.counters.skipped_samples += u64::from(!delivered);
        if let Some(tally) = &mut self.tally {
            let fields = delivered.then(|| self.draft.names_and_payloads());
            tally.catalogue(&self.draft.key, (self.next_index, self.draft.offset), fields.clone());
            let sizes = fields.map(|fields| fields.map(|(name, payload)| (name, payload.size)));
            tally.add(&self.draft.key, self.draft.offset, sizes);
        }
        self.next_index += 1;
    }

    #[inline]
    fn deliver(&mut self, chunk: Chunk) -> bool {
        let spill = self.draft.take_spill();
        let (draft, mut fields) = (&self.draft, SmallVec::new());
        let field = |position| (draft.name(position), draft.data(position));
        let (find, all) = (|name: &[u8]| draft.find(name).map(field), draft.positions().map(field));
        let fills_in = self.rules.options.on_missing == OnMissing::Empty;
        if let Err(column) = self.rules.fields.arrange(find, all, fills_in, &mut fields) {
            drop(fields);
            self.missing_field(column, chunk);
            return false;
        }
        if self.tally.is_none() {
            self.packer.add(
                (draft, self.next_index),
                &fields,
                spill,
                chunk,
                &mut self.report.samples,
            );
        }
        true
    }

    #[cold]
    fn missing_field(&mut self, column: usize, chunk: Chunk) {
        let draft = &self.draft;
        let error = self
            .rules
            .fields
            .missing(column, &draft.key, ("its", &mut draft.positions().map(|at| draft.name(at))))
            .at(draft.offset);
        if self.rules.options.on_missing == OnMissing::Skip {
            self.warn(Kind::MissingField, chunk, || error.with_remedy(SKIPPED_FOR_FIELD));
        } else {
            self.error(error, chunk);
        }
    }

    /// The open sample cannot be delivered.
    #[cold]
    pub fn reject(&mut self, error: Error, chunk: Chunk) {
        if self.state == State::Open {
            self.state = State::Rejected;
            self.error(error, chunk);
        }
    }

    /// Members may be lost here, so neither the open sample nor the next can be trusted.
    #[cold]
    pub fn damage(&mut self, error: Error, chunk: Chunk) {
        if self.is_open() {
            // Offsets show that a sample is whole, as it would be if it were read by itself.
            let (next, end) = (self.next_index + 1, self.draft.end());
            let is_whole = self.is_ranged()
                && end.is_some_and(|end| self.span.index_at(end, next) == Some(next))
                && error.offset() == end;
            if !is_whole {
                self.state = State::Rejected;
            }
            self.close(chunk);
        }
        self.state = State::AfterDamage;
        self.has_met_damage = true;
        self.tally.iter_mut().for_each(|tally| tally.is_irregular = true);
        self.error(error, chunk);
    }

    fn error(&mut self, error: Error, chunk: Chunk) {
        if !self.rules.options.skips(&error) {
            self.emit(Item::Failed(self.report.place(error)), chunk);
        } else if self.report.count_warning(error.kind(), true) {
            let error = match error.remedy() {
                REPLACE_SHARD if error.kind() == Kind::BadCompression => {
                    error.with_remedy(SAMPLES_IN_DOUBT)
                }
                REPLACE_SHARD => error.with_remedy(SAMPLES_LEFT_OUT),
                _ => error,
            };
            self.emit(Item::Warning(Warning::skipped(self.report.place(error))), chunk);
        }
    }

    pub fn warn(&mut self, kind: Kind, chunk: Chunk, warning: impl FnOnce() -> Error) {
        if self.report.count_warning(kind, false) {
            self.emit(Item::Warning(Warning::new(self.report.place(warning()))), chunk);
        }
    }

    fn emit(&mut self, item: Item, chunk: Chunk) {
        self.packer.flush(chunk, &mut self.report.samples);
        self.report.push(item);
    }

    /// The shard is over.
    pub fn end(&mut self) {
        let is_counted = !self.has_met_damage && !self.rules.options.members && !self.is_ranged();
        if let Some(record) = self.report.shard.record().filter(|_| is_counted)
            && let Err(error) = record.check_samples(self.next_index)
        {
            self.error(error, Chunk::NONE);
        }
        if self.next_index == 0 && self.state != State::AfterDamage && !self.rules.options.members {
            self.warn(Kind::NoSamples, Chunk::NONE, || {
                let remedy = "Members need names of the form KEY.FIELD: see `wds ls --members`";
                Error::new(Kind::NoSamples, "the archive holds no samples", remedy).at(0)
            });
        }
        self.emit(Item::End { samples: self.next_index }, Chunk::NONE);
    }

    /// The bytes that the open sample has and awaits.
    pub fn open_sample_size(&self) -> u64 {
        if self.state == State::Open { self.draft.spilled_size() } else { 0 }
    }

    pub fn memory(&self) -> usize {
        self.draft.memory() + self.seen.memory()
    }
}

fn at(member: &Member, error: Error) -> Error {
    error.at(member.offset).in_member(&member.name)
}

fn key_returns(member: &Member) -> Error {
    let problem = "this key came earlier too, so its members form separate samples";
    let remedy = "Bring them together with `wds repack --regroup`";
    at(member, Error::new(Kind::KeyReturns, problem, remedy))
}

fn marked_bad(member: &Member) -> Error {
    let problem = "the writer marked this sample as bad, so it is left out";
    at(member, Error::new(Kind::MarkedBad, problem, "Drop such samples for good with `wds repack`"))
}

fn duplicate_field(member: &Member, field: &[u8]) -> Error {
    let problem = format!("field \"{}\" comes twice in one sample", String::from_utf8_lossy(field));
    let remedy = "Give the samples different keys, or set `on_duplicate` to split, first or last";
    at(member, Error::new(Kind::DuplicateField, problem, remedy))
}
