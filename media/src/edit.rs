//! What a caller's map may do to a sample.

use wds_core::{Attachment, Error, Kind, Result, Sample};

/// A function of the caller's that sees each sample before it is decoded, on any thread.
pub type Map = Box<dyn Fn(&Sample, &mut Edit) -> Result<()> + Send + Sync>;

/// The changes that a map asks for. They are made when it returns.
pub struct Edit {
    seed: u64,
    /// Without bytes, the field goes.
    changes: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    is_dropped: bool,
    failure: Option<String>,
    attachment: Option<(Attachment, u64)>,
}

impl Edit {
    /// For the map's random choices. They then repeat after a resume, and for any number of threads.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Replaces or adds a field.
    pub fn set(&mut self, name: impl AsRef<[u8]>, bytes: impl Into<Vec<u8>>) {
        self.change(name.as_ref(), Some(bytes.into()));
    }

    /// Takes a field away, if it is there.
    pub fn remove(&mut self, name: impl AsRef<[u8]>) {
        self.change(name.as_ref(), None);
    }

    /// Leaves the sample out. It becomes a hole in its batch, and is counted.
    pub fn drop_sample(&mut self) {
        self.is_dropped = true;
    }

    /// Makes the sample an error, to which `on_error` applies.
    pub fn fail(&mut self, reason: impl Into<String>) {
        self.failure = Some(reason.into());
    }

    /// Has the sample carry a value of so many bytes into its batch. A later map that changes the sample drops it.
    #[doc(hidden)]
    pub fn attach(&mut self, attachment: Attachment, size: u64) {
        self.attachment = Some((attachment, size));
    }

    fn change(&mut self, name: &[u8], bytes: Option<Vec<u8>>) {
        if name.is_empty() || name.contains(&0) {
            return self.fail("a field's name is empty or holds a zero byte");
        }
        self.changes.retain(|(changed, _)| changed != name);
        self.changes.push((name.to_vec(), bytes));
    }
}

/// Nothing if the map drops the sample.
pub(crate) fn apply(map: &Map, sample: Sample, seed: u64) -> Result<Option<Sample>> {
    let mut edit =
        Edit { seed, changes: Vec::new(), is_dropped: false, failure: None, attachment: None };
    map(&sample, &mut edit)?;
    if let Some(reason) = edit.failure {
        return Err(Error::new(
            Kind::MapFailed,
            format!("the map failed: {reason}"),
            "Mend the map or the sample, or set `on_error` to skip",
        ));
    }
    if edit.is_dropped || (edit.changes.is_empty() && edit.attachment.is_none()) {
        return Ok((!edit.is_dropped).then_some(sample));
    }
    let changes = edit.changes.iter().map(|(name, bytes)| (&name[..], bytes.as_deref()));
    let stored = sample.fields().map(|field| {
        changes
            .clone()
            .find(|(name, _)| *name == field.name())
            .unwrap_or((field.name(), Some(field.data())))
    });
    let added = changes.clone().filter(|(name, _)| sample.get(name).is_none());
    let mut changed =
        sample.with_fields(stored.chain(added).filter_map(|(name, bytes)| Some((name, bytes?))));
    edit.attachment.into_iter().for_each(|(attachment, size)| changed.attach(attachment, size));
    Ok(Some(changed))
}
