//! A shard is known by its address, and carries what the manifest that named it knows of it.

use std::ffi::{CStr, CString};

use super::Record;
use crate::location::{Location, file_name};

/// One shard, known by its address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    url: CString,
    is_stream: bool,
    record: Option<Box<Record>>,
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

    /// The shard itself, and then its companions in a view, each as a shard of its own.
    #[doc(hidden)]
    pub fn layers(&self) -> impl Iterator<Item = Self> {
        let companions = self.record().map_or(&[][..], Record::companions);
        std::iter::once(self.clone()).chain(companions.iter().cloned().map(Self::recorded))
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
    #[doc(hidden)]
    pub fn file_name(&self) -> &str {
        file_name(self.url())
    }

    pub(crate) fn can_reread(&self) -> bool {
        !self.is_stream
    }
}
