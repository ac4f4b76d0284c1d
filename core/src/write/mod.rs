//! Writing: samples become the bytes of a shard. The same samples always give the same bytes.

#[cfg(feature = "native")]
mod compress;
mod names;
mod pattern;
mod regroup;

#[cfg(feature = "native")]
#[doc(hidden)]
pub use compress::{Compressor, Packed, Seam};
pub(crate) use names::check_sample;
#[doc(hidden)]
pub use pattern::NamePattern;
#[doc(hidden)]
pub use regroup::Regrouper;

use crate::compress::SeekPoint;
use crate::group::SeenKeys;
use crate::group::tally::{Indexed, Tally};
use crate::manifest::Checksummer;
use crate::options::KeyCut;
use crate::tar::{END_MARKER, encode_headers, zeros_after};
use crate::{Error, Format, Generator, Kind, Options, Result, Warning};

/// A field to write: its name and its bytes.
pub type NewField<'a> = (&'a [u8], &'a [u8]);

/// Turns samples into one plain tar archive, and keeps what its manifest needs.
///
/// ```
/// use wds_core::{Options, write::Encoder};
///
/// let mut shard = Vec::new();
/// let mut keep = |bytes: &[u8]| Ok(shard.extend_from_slice(bytes));
/// let mut encoder = Encoder::new(&Options::default());
/// encoder.write(b"cat", &[(b"cls", b"7")], &mut keep)?;
/// encoder.finish(&mut keep)?;
/// assert_eq!(shard.len(), 2048);
/// # Ok::<(), wds_core::Error>(())
/// ```
pub struct Encoder {
    key_cut: KeyCut,
    tally: Tally,
    size: u64,
    last_key: Vec<u8>,
    seen: SeenKeys,
    has_repeats: bool,
    warning: Option<Warning>,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    name: Vec<u8>,
    headers: Vec<u8>,
}

impl Scratch {
    /// Gives a sample's members to `out` in pieces, and returns their size.
    #[inline]
    fn encode(
        &mut self,
        (key, number): (&[u8], u64),
        fields: &[NewField],
        out: &mut impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let longest =
            key.len() + 1 + fields.iter().map(|(field, _)| field.len()).max().unwrap_or(0);
        let mut size = 0;
        for (field, data) in fields {
            names::join(key, field, &mut self.name);
            self.headers.clear();
            let stand_in = || format!("?{number}.{}", field.escape_ascii()).into_bytes();
            encode_headers(&mut self.headers, (&self.name, longest), data.len() as u64, stand_in);
            for piece in [&self.headers, *data, zeros_after(data.len())] {
                size += piece.len() as u64;
                out(piece)?;
            }
        }
        Ok(size)
    }
}

impl Encoder {
    /// The bytes that [`finish`](Self::finish) adds.
    pub const END_SIZE: u64 = END_MARKER.len() as u64;

    /// An empty archive, for readers with the `key_cut` of these options.
    pub fn new(options: &Options) -> Self {
        Self {
            key_cut: options.key_cut,
            tally: Tally::default(),
            size: 0,
            last_key: Vec::new(),
            seen: SeenKeys::new(),
            has_repeats: false,
            warning: None,
            scratch: Scratch::default(),
        }
    }

    /// The bytes that a sample would add. It fails if the sample would not read back as it is.
    pub fn measure(&mut self, key: &[u8], fields: &[NewField]) -> Result<u64> {
        self.check(key, fields)?;
        self.scratch.encode((key, 0), fields, &mut |_| Ok(()))
    }

    /// Gives a sample's bytes to `out`, in pieces. A sample that is refused gives none.
    pub fn write(
        &mut self,
        key: &[u8],
        fields: &[NewField],
        out: &mut impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.check(key, fields)?;
        let offset = self.size;
        self.size += self.scratch.encode((key, self.tally.samples()), fields, out)?;
        self.tally.add(
            key,
            offset,
            Some(fields.iter().map(|(name, data)| (*name, data.len() as u64))),
        );
        if self.seen.insert(key, &self.last_key) && !std::mem::replace(&mut self.has_repeats, true)
        {
            let problem = "an earlier sample of this shard has the same key, which readers warn of";
            let cause = Error::new(Kind::KeyRepeats, problem, "Give each sample a key of its own");
            self.warning = Some(Warning::new(cause.at(offset).in_member(key)));
        }
        key.clone_into(&mut self.last_key);
        Ok(())
    }

    fn check(&mut self, key: &[u8], fields: &[NewField]) -> Result<()> {
        if self.tally.end.is_some() {
            return Err(Error::usage("the archive is finished", "Begin a new one"));
        }
        check_sample(key, fields.iter().map(|(name, _)| *name), self.key_cut)?;
        if fields.iter().any(|(name, data)| *name == b"__bad__" && !data.is_empty()) {
            let problem = "readers drop a sample with a field __bad__";
            return Err(Error::new(Kind::BadName, problem, "Leave the sample out").in_member(key));
        }
        if key == self.last_key {
            let problem =
                "the sample before has the same key, so readers would take the two for one";
            let remedy = "Give each sample a key of its own, or write their fields together";
            return Err(Error::new(Kind::KeyRepeats, problem, remedy).in_member(key));
        }
        Ok(())
    }

    /// Gives the end marker to `out`.
    pub fn finish(&mut self, out: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.tally.end.replace(self.size).is_some() { Ok(()) } else { out(END_MARKER) }
    }

    /// The samples so far.
    pub fn samples(&self) -> u64 {
        self.tally.samples()
    }

    /// A warning to pass on.
    pub fn next_warning(&mut self) -> Option<Warning> {
        self.warning.take()
    }

    /// The record and offsets of the finished archive, given the bytes as they were stored.
    #[doc(hidden)]
    pub fn index(
        &self,
        url: &str,
        file: &Checksummer,
        compression: Option<Format>,
        points: &[SeekPoint],
    ) -> Indexed {
        self.tally.with_offsets(self.tally.record(url, file, compression), points)
    }
}

/// Sorting by this shuffles things that have a number or a name, whatever memory the sort has.
#[doc(hidden)]
pub fn shuffle_rank(seed: u64, identity: &[u8]) -> u64 {
    Generator::digest(seed, identity)
}
