//! Errors and warnings: what went wrong, where, and what to do about it.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::redact::redact;
use crate::text::printable;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The remedy for bytes that are gone or garbled.
pub(crate) const REPLACE_SHARD: &str =
    "Copy or write the shard again, or set `on_error` to skip to read the undamaged samples";

/// What the caller can do about an error. Each class has a stable code in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// Fix the call, the options or the sources.
    Usage,
    /// The bytes could not be had.
    Io,
    /// The bytes are damaged, or are not what was asked for.
    Data,
    /// Raise the limit that the message names.
    Limit,
    /// Use another build or another kind of source.
    Unsupported,
    /// A defect in wds.
    Internal,
    /// The caller asked for it. Save the state, or go on from there.
    Cancelled,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal, $class:ident;)*) => {
        /// The exact cause of an error or warning.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Kind { $($(#[$doc])* $kind,)* }

        impl Kind {
            /// The name that other languages and JSON output use.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            /// The kind that has this name.
            #[doc(hidden)]
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$kind),)* _ => None }
            }

            /// The class that this kind belongs to.
            pub fn class(self) -> Class {
                match self { $(Self::$kind => Class::$class,)* }
            }
        }
    };
}

kinds! {
    /// A bad option, argument or source, or calls out of order.
    Usage = "usage", Usage;
    /// A reader has no shard of its own.
    NoShard = "no_shard", Usage;
    /// Ranks can get different numbers of batches.
    UnevenRanks = "uneven_ranks", Usage;
    /// Readers repeat each other's reads, for want of offsets.
    NoOffsets = "no_offsets", Usage;
    /// Checksums were asked for, but only parts of a shard are read.
    Unverified = "unverified", Usage;
    /// An option is set that has no effect on these sources or with these other options.
    IdleOption = "idle_option", Usage;
    /// A column is decoded in a way that its data hardly means, such as labels turned into colours.
    DoubtfulColumn = "doubtful_column", Usage;
    /// The launcher's variables may not mean what they seem to.
    Launcher = "launcher", Usage;
    /// A loader node has another dataset or another version.
    OtherServer = "other_server", Usage;
    /// A shard does not exist.
    NotFound = "not_found", Io;
    /// A `pipe:` command did not succeed.
    CommandFailed = "command_failed", Io;
    /// A file is in the way, and may not be overwritten.
    Exists = "exists", Io;
    /// A server refuses the credentials, or there are none.
    Denied = "denied", Io;
    /// An object was replaced or removed while it was read.
    Replaced = "replaced", Io;
    /// A server ignores ranges, so that more is fetched than is needed.
    NoRanges = "no_ranges", Io;
    /// A server or a command keeps failing, and wds is still trying.
    Outage = "outage", Io;
    /// A loader node has no room for another request.
    Busy = "busy", Io;
    /// The cache cannot be written.
    CacheUnusable = "cache_unusable", Io;
    /// An entry of the cache was damaged.
    CacheDamaged = "cache_damaged", Io;
    /// Any other failure to read or write.
    Io = "io", Io;
    /// The bytes are something other than a tar archive.
    NotTar = "not_tar", Data;
    /// A header is damaged.
    BadHeader = "bad_header", Data;
    /// The input ends inside a header, a member or a compressed stream.
    Truncated = "truncated", Data;
    /// The input ends between members, without an end marker.
    MissingEnd = "missing_end", Data;
    /// Another archive follows the end marker.
    Concatenated = "concatenated", Data;
    /// Stray bytes follow the end marker or the compressed stream.
    TrailingData = "trailing_data", Data;
    /// More zeros end the archive than its padding explains.
    ZeroTail = "zero_tail", Data;
    /// A compressed stream is damaged.
    BadCompression = "bad_compression", Data;
    /// A hard link's target cannot be had.
    HardLink = "hard_link", Data;
    /// A symbolic link has a field's name.
    Symlink = "symlink", Data;
    /// A member of a type without usable bytes has a field's name.
    SpecialMember = "special_member", Data;
    /// A field comes twice in one sample.
    DuplicateField = "duplicate_field", Data;
    /// A key comes back after other keys.
    KeyReturns = "key_returns", Data;
    /// Two samples have one key.
    KeyRepeats = "key_repeats", Data;
    /// A sample's fields are not those of the rest.
    FieldsDiffer = "fields_differ", Data;
    /// Dots in file names seem to have joined many samples into one.
    DottedNames = "dotted_names", Data;
    /// Some samples come twice, to fill batches that would be short or empty.
    RepeatedSamples = "repeated_samples", Data;
    /// A sample lacks a required field.
    MissingField = "missing_field", Data;
    /// A sample's writer marked it with `__bad__`.
    MarkedBad = "marked_bad", Data;
    /// There is no sample where some were expected.
    NoSamples = "no_samples", Data;
    /// A shard is not what it was earlier.
    Changed = "changed", Data;
    /// A manifest or an offsets file cannot be understood.
    BadManifest = "bad_manifest", Data;
    /// A manifest does not describe all that it should.
    Incomplete = "incomplete", Data;
    /// A loader's state is damaged, or is that of other data or options.
    BadState = "bad_state", Data;
    /// A name cannot be written as it is.
    BadName = "bad_name", Data;
    /// A list of files and labels cannot be understood.
    BadList = "bad_list", Data;
    /// A field's bytes are not what its name says.
    BadField = "bad_field", Data;
    /// The caller's map failed on a sample.
    MapFailed = "map_failed", Data;
    /// Something is past a limit.
    Limit = "limit", Limit;
    /// This build cannot read the format or reach the source.
    Unsupported = "unsupported", Unsupported;
    /// A defect in wds.
    Internal = "internal", Internal;
    /// The loader was cancelled.
    Cancelled = "cancelled", Cancelled;
}

impl Kind {
    /// Whether `on_error = skip` applies. It covers faults of the data, which every rank and every
    /// run would meet alike, and not faults of the machine.
    pub(crate) fn is_skippable(self) -> bool {
        matches!(self.class(), Class::Data | Class::Limit)
            || matches!(self, Self::NotFound | Self::CommandFailed)
    }
}

/// A failure, with its place and its remedy.
///
/// Its text holds no control characters and no credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: Kind,
    shard: Option<String>,
    offset: Option<u64>,
    member: Option<Vec<u8>>,
    /// The fault lies after the member, and not in it.
    after_member: bool,
    problem: String,
    remedy: String,
}

impl Error {
    /// An error with no place yet. Both texts are phrases without a final stop.
    #[cold]
    pub fn new(kind: Kind, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            shard: None,
            offset: None,
            member: None,
            after_member: false,
            problem: problem.into(),
            remedy: remedy.into(),
        }))
    }

    /// An error of kind [`Kind::Usage`].
    pub fn usage(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Kind::Usage, problem, remedy)
    }

    /// An error of kind [`Kind::Limit`], which names the option that sets it.
    #[doc(hidden)]
    pub fn limit(what: impl fmt::Display, limit: u64, option: &str) -> Self {
        let problem = format!("{what}, which is past the limit of {limit}");
        Self::new(Kind::Limit, problem, format!("If that is as it should be, raise `{option}`"))
    }

    /// Names the shard, unless one is named already. Credentials in the address are masked.
    pub fn in_shard(mut self, address: &str) -> Self {
        self.0.shard.get_or_insert_with(|| redact(address));
        self
    }

    /// Gives the byte offset, unless one is given already.
    pub fn at(mut self, offset: u64) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Names the member, unless one is named already.
    pub fn in_member(mut self, name: &[u8]) -> Self {
        self.0.member.get_or_insert_with(|| name.to_vec());
        self
    }

    pub(crate) fn after_member(mut self, name: &[u8]) -> Self {
        self.0.after_member = self.0.member.is_none();
        self.in_member(name)
    }

    #[cfg(feature = "native")]
    pub(crate) fn lies_after_member(&self) -> bool {
        self.0.after_member
    }

    /// For bytes that wds put together itself, in which an offset would mean nothing to the user.
    pub(crate) fn without_offset(mut self) -> Self {
        self.0.offset = None;
        self
    }

    /// Replaces the remedy.
    #[doc(hidden)]
    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = remedy.into();
        self
    }

    /// The exact cause.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The shard's address, with credentials masked.
    pub fn shard(&self) -> Option<&str> {
        self.0.shard.as_deref()
    }

    /// The place in the tar archive. In a compressed shard it counts decompressed bytes.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// The member's name. For a fault between members, the name of the one before it.
    pub fn member(&self) -> Option<&[u8]> {
        self.0.member.as_deref()
    }

    /// What is wrong, without the place.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }

    /// What to do. Options appear by name, between backticks.
    pub fn remedy(&self) -> &str {
        &self.0.remedy
    }
}

/// The parts under the names that they have in all languages. A member's name is given lossily.
impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut parts = serializer.serialize_struct("Error", 6)?;
        parts.serialize_field("kind", self.kind().name())?;
        parts.serialize_field("shard", &self.shard())?;
        parts.serialize_field("offset", &self.offset())?;
        parts.serialize_field("member", &self.member().map(String::from_utf8_lossy))?;
        parts.serialize_field("problem", self.problem())?;
        parts.serialize_field("remedy", self.remedy())?;
        parts.end()
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A name can be megabytes long, and a message should still fit on a screen.
        const SHOWN_NAME: usize = 300;
        if let Some(shard) = &self.shard {
            write!(f, "{}: ", printable(shard.as_bytes()))?;
        }
        if let Some(offset) = self.offset {
            write!(f, "offset {offset}: ")?;
        }
        if let Some(member) = &self.member {
            let shown = &member[..member.len().min(SHOWN_NAME)];
            let more = if shown.len() < member.len() { "..." } else { "" };
            let after = if self.after_member { "after " } else { "" };
            write!(f, "{after}member \"{}{more}\": ", printable(shown))?;
        }
        write!(f, "{}. {}.", printable(self.problem.as_bytes()), printable(self.remedy.as_bytes()))
    }
}

/// Something that the user should know and that does not stop the reading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    cause: Error,
    skipped_error: bool,
}

impl Warning {
    /// A warning that is no more than that.
    #[doc(hidden)]
    pub fn new(cause: Error) -> Self {
        Self { cause, skipped_error: false }
    }

    /// An error that `on_error = skip` let pass.
    #[doc(hidden)]
    pub fn skipped(cause: Error) -> Self {
        Self { cause, skipped_error: true }
    }

    /// The kind, place, problem and remedy.
    pub fn cause(&self) -> &Error {
        &self.cause
    }

    /// Whether this would have been an error without `on_error = skip`.
    pub fn is_skipped_error(&self) -> bool {
        self.skipped_error
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}
