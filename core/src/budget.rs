//! The memory budget: one ledger, from which everything in a loader that holds memory takes a lease.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, Kind, Warning};

/// Passing the budget by less than this is not worth a warning: the program's own code takes as much.
const TOLERANCE: u64 = 8_000_000;

/// What memory is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    /// The samples that are needed now: the shuffle buffer or two windows, and those of batches.
    Samples,
    /// Samples that were read before their turn.
    ReadAhead,
    /// Bytes on their way to a parser, and what parsers and decompressors hold.
    Buffers,
    /// Decoded values and tensors.
    Tensors,
    /// What a decoder needs while it works on one image or sound.
    Scratch,
    /// Buffers that wait to be used again. They take no room from the others, and must give way to them.
    Idle,
}

const IN_USE: usize = Account::Idle as usize;

/// A wish for memory that can wait. The sooner it is needed, the more of the free memory it may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// For decoding a sample of a batch that is under way.
    Scratch,
    /// For decoding one more batch.
    Tensors,
    /// For fetching more of one read at once.
    Buffer,
    /// For a read that fills one of the next two windows.
    Window,
    /// For the read whose samples come next.
    NextRead,
    /// For any later read.
    LaterRead,
}

impl Claim {
    /// The account that is charged.
    pub fn account(self) -> Account {
        match self {
            Self::Scratch => Account::Scratch,
            Self::Tensors => Account::Tensors,
            Self::Buffer => Account::Buffers,
            Self::Window => Account::Samples,
            Self::NextRead | Self::LaterRead => Account::ReadAhead,
        }
    }

    /// How many eighths it may take of what the other accounts leave. Reading ahead leaves a quarter
    /// for idle buffers, since freeing them all the time fragments the heap.
    /// A decoder is slow to take what was read, and may need more room at any time.
    fn eighths(self, is_decoding: bool) -> u64 {
        match (self, is_decoding) {
            (Self::Scratch, _) => 8,
            (Self::Tensors | Self::Window, _) | (Self::Buffer, false) => 7,
            (Self::NextRead, false) => 6,
            (Self::LaterRead, false) => 5,
            (Self::Buffer, true) => 4,
            (Self::NextRead, true) => 2,
            (Self::LaterRead, true) => 1,
        }
    }
}

/// The parts of the budget that are set by its size alone.
#[derive(Clone, Copy, Debug)]
pub enum Allowance {
    /// The offsets files that are kept through a shuffled epoch.
    KeptOffsets,
    /// A measure that is kept for all samples.
    HeldMeasure,
    /// The measures of the pools that are counted together.
    Counting,
    /// One window of batches that are listed one by one.
    ListedWindow,
    /// One window of samples in stored order.
    UnshuffledWindow,
    /// A member that a command holds whole. Larger ones pass through in pieces.
    HeldMember,
    /// The targets of one shard's hard links.
    LinkTargets,
    /// The requests that are under way to servers, or to a slow file system.
    Requests,
    /// One request to a server.
    OneRequest,
}

impl Allowance {
    /// Its bytes in a budget of this size.
    pub fn of(self, budget: u64) -> u64 {
        match self {
            Self::KeptOffsets => budget / 16,
            Self::HeldMeasure => (budget / 8).min(1 << 32),
            Self::Counting => (budget / 2).min(1 << 32),
            Self::ListedWindow => (budget / 4).min(1 << 30),
            Self::UnshuffledWindow => (budget / 8).min(32 << 20),
            Self::HeldMember => (budget / 16).min(8 << 20),
            Self::LinkTargets => budget / 8,
            Self::Requests => budget / 4,
            // Long enough to hide a server's latency.
            Self::OneRequest => 1 << (budget / 100).clamp(256 << 10, 8 << 20).ilog2(),
        }
    }
}

/// The ledger of one loader. It never allocates or waits: it only says who may.
///
/// 1. Each part [reserves](Self::reserve) what it needs for the earliest batch. Nobody else gets that.
/// 2. Work for the earliest batch takes its [lease](Self::lease) without asking, so a job is never stuck.
/// 3. All other work first asks whether there [is room](Self::has_room), and otherwise waits.
/// 4. If the reserves are more than the budget, the job runs all the same, and there is a
///    [warning](Self::shortfall).
///
/// ```
/// use wds_core::budget::{Account, Budget, Claim};
///
/// let budget = Budget::new(100);
/// budget.reserve(Account::Samples, 60);
/// assert!(!budget.has_room(Claim::NextRead, 50));
///
/// let chunk = budget.try_lease(Claim::NextRead, 30).unwrap();
/// assert!(!budget.has_room(Claim::NextRead, 10));
/// drop(chunk);
/// assert!(budget.has_room(Claim::NextRead, 10));
/// ```
#[derive(Debug, Default)]
pub struct Budget {
    size: u64,
    used: [AtomicU64; IN_USE + 1],
    reserved: [AtomicU64; IN_USE],
    /// What the next two batches may turn out to take, going by the samples so far.
    expected: AtomicU64,
    peak: AtomicU64,
    /// The need that the last warning named.
    announced: AtomicU64,
}

/// Memory that is booked in a [`Budget`] until this is dropped.
#[derive(Debug)]
pub struct Lease {
    budget: Arc<Budget>,
    account: Account,
    bytes: u64,
}

impl Budget {
    /// A ledger with nothing in it.
    pub fn new(size: u64) -> Arc<Self> {
        Arc::new(Self { size, ..Self::default() })
    }

    /// The size that it was made with.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Books memory, whether or not there is room.
    pub fn lease(self: &Arc<Self>, account: Account, bytes: u64) -> Lease {
        let mut lease = Lease { budget: self.clone(), account, bytes: 0 };
        lease.resize(bytes);
        lease
    }

    /// Books memory if there is room.
    pub fn try_lease(self: &Arc<Self>, claim: Claim, bytes: u64) -> Option<Lease> {
        self.has_room(claim, bytes).then(|| self.lease(claim.account(), bytes))
    }

    /// Whether so many more bytes can be had without touching what others hold or have reserved.
    pub fn has_room(&self, claim: Claim, bytes: u64) -> bool {
        let own = claim.account() as usize;
        let wanted = self.used[own].load(Relaxed).saturating_add(bytes);
        if claim != Claim::Buffer && wanted < self.reserved[own].load(Relaxed) {
            return true;
        }
        let promised = |account: usize| {
            self.used[account].load(Relaxed).max(self.reserved[account].load(Relaxed))
        };
        let mut others = total((0..IN_USE).filter(|account| *account != own).map(promised));
        let is_decoding = promised(Account::Tensors as usize) > 0;
        let expected = self.expected.load(Relaxed);
        others = others.max(match (claim, is_decoding) {
            // Decoding holds a batch more, and tensors for each.
            (Claim::NextRead | Claim::LaterRead | Claim::Buffer, true) => {
                expected.saturating_mul(3)
            }
            (Claim::LaterRead | Claim::Buffer, false) => expected,
            _ => 0,
        });
        let eighths = claim.eighths(is_decoding);
        wanted <= self.limit().saturating_sub(others) / 8 * eighths
    }

    /// Sets aside what an account needs for the job to go on at all.
    pub fn reserve(&self, account: Account, bytes: u64) {
        self.reserved[account as usize].store(bytes, Relaxed);
    }

    /// The same, unless more is reserved already.
    pub fn reserve_at_least(&self, account: Account, bytes: u64) {
        raise(&self.reserved[account as usize], bytes);
    }

    /// Keeps later reads and their buffers from taking what batches of about this size will need.
    pub(crate) fn expect_batch(&self, bytes: u64) {
        raise(&self.expected, bytes.saturating_mul(2));
    }

    /// The bytes in use, without idle buffers.
    pub fn used(&self) -> u64 {
        total(self.used[..IN_USE].iter().map(|used| used.load(Relaxed)))
    }

    /// Whether more is in use than the job may have.
    pub fn is_overdrawn(&self) -> bool {
        self.used() > self.limit()
    }

    /// The most that was ever in use.
    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// The bytes of idle buffers.
    pub fn idle(&self) -> u64 {
        self.used[Account::Idle as usize].load(Relaxed)
    }

    /// How many bytes of idle buffers must go back to the system.
    pub fn surplus(&self) -> u64 {
        self.used().saturating_add(self.idle()).saturating_sub(self.limit())
    }

    /// The sum of the reserves.
    pub(crate) fn needed(&self) -> u64 {
        total(self.reserved.iter().map(|reserved| reserved.load(Relaxed)))
    }

    /// A job that cannot fit gets what it was told it needs. With less, it could not read ahead at all.
    fn limit(&self) -> u64 {
        let needed = self.needed();
        if needed > self.size { with_margin(needed) } else { self.size }
    }

    /// A warning if the job needs more than the budget, or has taken more. It comes again only when
    /// the need has grown by half.
    pub fn shortfall(&self) -> Option<Warning> {
        self.shortfall_past(TOLERANCE)
    }

    pub(crate) fn shortfall_past(&self, tolerance: u64) -> Option<Warning> {
        let needed = self.needed().max(self.peak());
        if needed <= self.size.saturating_add(tolerance)
            || needed / 3 * 2 <= self.announced.load(Relaxed)
        {
            return None;
        }
        self.announced.store(needed, Relaxed);
        let (size, enough) = (self.size / 1_000_000, with_margin(needed).div_ceil(1_000_000));
        Some(Warning::new(Error::new(
            Kind::Limit,
            format!(
                "this job needs about {enough} MB, past the memory budget's limit of {size} MB, and will use that much"
            ),
            format!(
                "Raise `memory_budget` to {enough}MB, or use smaller batches, windows or mixes"
            ),
        )))
    }
}

impl Lease {
    /// The bytes that are booked.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Books another amount, whether or not there is room.
    pub fn resize(&mut self, bytes: u64) {
        let (budget, before) = (&self.budget, std::mem::replace(&mut self.bytes, bytes));
        if bytes != before {
            budget.used[self.account as usize].fetch_add(bytes.wrapping_sub(before), Relaxed);
        }
        if bytes > before {
            raise(&budget.peak, budget.used());
        }
    }

    /// Moves some of the bytes to a new lease.
    pub fn split_off(&mut self, bytes: u64) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Self { budget: self.budget.clone(), account: self.account, bytes }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.resize(0);
    }
}

fn with_margin(bytes: u64) -> u64 {
    bytes.saturating_add(bytes / 8)
}

fn total(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

/// Looking first leaves the cache line shared among the cores in the usual case.
fn raise(highest: &AtomicU64, value: u64) {
    if value > highest.load(Relaxed) {
        highest.fetch_max(value, Relaxed);
    }
}
