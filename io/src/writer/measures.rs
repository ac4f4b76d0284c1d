//! The measures that a writer is given with its samples. They make its manifest a view.

use std::collections::BTreeSet;

use wds_core::manifest::{Record, SideFile};
use wds_core::{Error, Kind, Manifest, Result};

use crate::manifest_file::ManifestFile;
use crate::storage::Storage;

/// A measure's name, and its value for one sample.
pub type NewMeasure<'a> = (&'a str, f64);

/// Those of the open shard: for each of the manifest's measures, the bits of each sample's value.
#[derive(Default)]
pub(super) struct Measures(Vec<Vec<u64>>);

/// The first sample names the measures, and all others must have the same.
pub(super) fn check(names: &[&str], file: Option<&mut ManifestFile>, is_first: bool) -> Result<()> {
    let Some(file) = file else {
        let refused = || {
            Error::usage("measures need a manifest, and this writer makes none", "Set `manifest`")
        };
        return if names.is_empty() { Ok(()) } else { Err(refused()) };
    };
    let is_sound =
        |(place, name): (usize, &&str)| !name.is_empty() && !names[..place].contains(name);
    if !names.iter().enumerate().all(is_sound) {
        return Err(Error::usage(
            "a measure has no name, or comes twice",
            "Give each its own name",
        ));
    } else if is_first && !names.is_empty() {
        // Sorted, so that the parts of several writers agree.
        let names = BTreeSet::from_iter(names.iter().copied());
        file.make_view(names.into_iter().map(String::from).collect());
    }
    let known = file.manifest.measures();
    if known.len() == names.len() && known.iter().all(|name| names.contains(&name.as_str())) {
        return Ok(());
    }
    let (these, known) = (names.join(", "), known.join(", "));
    let problem = format!("the measures here are [{these}], and the first sample's were [{known}]");
    Err(Error::new(Kind::FieldsDiffer, problem, "Give every sample the same, with NaN for a null"))
}

impl Measures {
    pub fn add(&mut self, given: &[NewMeasure], manifest: &Manifest) {
        self.0.resize(manifest.measures().len(), Vec::new());
        for (column, name) in self.0.iter_mut().zip(manifest.measures()) {
            column.extend(given.iter().find(|(own, _)| own == name).map(|(_, it)| it.to_bits()));
        }
    }

    /// Writes them, and returns the shard's record with their files.
    pub fn store(
        &mut self,
        record: Record,
        file: &ManifestFile,
        storage: &Storage,
    ) -> Result<Record> {
        let store = |column: Vec<u64>| {
            let (side_file, content) = SideFile::encode(&column);
            let address = format!("{}/{}", file.view_folder(), side_file.name());
            storage.write(&address, &content, true).map(|()| side_file)
        };
        Ok(record.adding(Vec::new(), self.0.drain(..).map(store).collect::<Result<_>>()?))
    }
}
