//! The address of one shard.

use std::borrow::Cow;
use std::ffi::{CStr, CString};

use percent_encoding::percent_decode_str;

use crate::manifest::Record;

/// One shard, known by its address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    url: CString,
    is_stream: bool,
    record: Option<Box<Record>>,
}

/// How a shard's bytes are to be had.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location<'a> {
    /// A local path.
    Path(Cow<'a, str>),
    /// Standard input.
    StandardInput,
    /// A shell command that writes the shard to its standard output.
    Command(&'a str),
    /// A URL with this scheme.
    Remote(&'a str),
}

impl Shard {
    /// The shard at exactly this address: nothing is expanded. A zero byte ends the address.
    pub fn new(url: &str) -> Self {
        let url = url.split('\0').next().unwrap_or_default();
        let is_stream = matches!(Location::of(url), Location::StandardInput | Location::Command(_));
        Self { url: CString::new(url).unwrap_or_default(), is_stream, record: None }
    }

    pub(crate) fn recorded(record: Record) -> Self {
        let shard = Self::new(record.url());
        Self { record: Some(Box::new(record)), ..shard }
    }

    /// What the manifest that named the shard knows of it.
    pub fn record(&self) -> Option<&Record> {
        self.record.as_deref()
    }

    /// The address as the user gave it, credentials included.
    pub fn url(&self) -> &str {
        self.url.to_str().unwrap_or_default()
    }

    /// The address as a C string.
    #[doc(hidden)]
    pub fn c_url(&self) -> &CStr {
        &self.url
    }

    /// What the address means.
    pub fn location(&self) -> Location<'_> {
        Location::of(self.url())
    }

    /// The part of the address that stays when a dataset is moved.
    pub(crate) fn file_name(&self) -> &str {
        file_name(self.url())
    }

    pub(crate) fn can_reread(&self) -> bool {
        !self.is_stream
    }
}

impl<'a> Location<'a> {
    /// What an address means.
    pub fn of(address: &'a str) -> Self {
        if address == "-" {
            return Self::StandardInput;
        }
        if let Some(command) = address.strip_prefix("pipe:") {
            return Self::Command(command);
        }
        if let Some(rest) = address.strip_prefix("file:") {
            let path =
                rest.strip_prefix("//localhost/").map(|path| &rest[rest.len() - path.len() - 1..]);
            let path = path.or(rest.strip_prefix("//")).unwrap_or(rest);
            return Self::Path(percent_decode_str(path).decode_utf8().unwrap_or(path.into()));
        }
        scheme(address).map_or(Self::Path(address.into()), Self::Remote)
    }
}

pub(crate) fn file_name(address: &str) -> &str {
    address.split('?').next().unwrap_or_default().rsplit('/').next().unwrap_or_default()
}

/// The scheme of a remote address.
pub(super) fn scheme(address: &str) -> Option<&str> {
    let (scheme, rest) = address.split_once(':')?;
    let is_word = scheme.len() > 1
        && scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter));
    let is_url = rest.starts_with("//")
        || matches!(scheme, "s3" | "gs" | "az" | "hf") && !rest.starts_with(':');
    (is_word && is_url && !matches!(scheme, "file" | "pipe")).then_some(scheme)
}

/// Splits a URL into what reaches to the end of its host, its path, and its query.
pub(super) fn url_parts(url: &str) -> (&str, &str, &str) {
    let (url, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let host_start = url.find("://").map_or(0, |colon| colon + 3);
    let path_start = url[host_start..].find('/').map_or(url.len(), |slash| host_start + slash);
    (&url[..path_start], &url[path_start..], query)
}
