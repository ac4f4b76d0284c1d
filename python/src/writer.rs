//! Samples to shards, or to the bytes of one for a file object.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use wds_core::codec::{self, Array, Element};
use wds_core::write::{self, NamePattern, NewField};
use wds_core::{Error, lock};

use crate::boundary::{Outcome, Settings, options, warn};

type Fields = Vec<(PyBackedBytes, PyBackedBytes)>;

fn borrowed(fields: &Fields) -> Vec<NewField<'_>> {
    fields.iter().map(|(name, data)| (&**name, &**data)).collect()
}

#[pyclass(module = "libwds._native")]
pub struct Writer {
    writer: Mutex<wds_io::Writer>,
    finished_shards: Arc<Mutex<Vec<String>>>,
}

#[pymethods]
impl Writer {
    #[new]
    fn new(py: Python, pattern: &str, settings: Settings, classes: Vec<String>) -> Outcome<Self> {
        let options = options(&settings)?;
        let (mut writer, finished_shards) = (
            py.detach(|| wds_io::Writer::create(pattern, &options))?,
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let finished = finished_shards.clone();
        writer.on_shard(move |shard| {
            lock(&finished).push(shard.url().to_owned());
            Ok(())
        });
        writer.set_classes(classes)?;
        Ok(Self { writer: writer.into(), finished_shards })
    }

    fn write(
        &mut self,
        py: Python,
        key: &[u8],
        fields: Fields,
        measures: Vec<(String, f64)>,
    ) -> Outcome<()> {
        let fields = borrowed(&fields);
        let measures = Vec::from_iter(measures.iter().map(|(name, value)| (name.as_str(), *value)));
        self.run(py, |writer| writer.write_measured(key, &fields, &measures))
    }

    fn end_shard(&mut self, py: Python) -> Outcome<()> {
        self.run(py, wds_io::Writer::end_shard)
    }

    fn finish_part(&mut self, py: Python) -> Outcome<Vec<u8>> {
        self.run(py, wds_io::Writer::finish_part)
    }

    fn join_parts(&mut self, py: Python, parts: Vec<PyBackedBytes>) -> Outcome<()> {
        self.run(py, |writer| writer.join_parts(&parts))
    }

    /// Returns the manifest's address.
    fn finish(&mut self, py: Python) -> Outcome<Option<String>> {
        Ok(self.run(py, wds_io::Writer::finish)?.manifest)
    }

    fn take_finished_shards(&mut self) -> Vec<String> {
        std::mem::take(&mut lock(&self.finished_shards))
    }
}

impl Writer {
    fn run<T: Send>(
        &mut self,
        py: Python,
        work: impl FnOnce(&mut wds_io::Writer) -> wds_core::Result<T> + Send,
    ) -> Outcome<T> {
        let outcome = py.detach(|| work(&mut lock(&self.writer)));
        warn(py, std::iter::from_fn(|| lock(&self.writer).next_warning()))?;
        Ok(outcome?)
    }
}

#[pyclass(module = "libwds._native")]
pub struct Encoder(write::Encoder);

#[pymethods]
impl Encoder {
    #[new]
    fn new(settings: Settings) -> Outcome<Self> {
        Ok(Self(write::Encoder::new(&options(&settings)?)))
    }

    fn write(&mut self, py: Python, key: &[u8], fields: Fields) -> Outcome<Vec<u8>> {
        let bytes =
            collected(|take| self.0.write(key, &borrowed(&fields), &mut |bytes| take(bytes)))?;
        warn(py, self.0.next_warning())?;
        Ok(bytes)
    }

    fn finish(&mut self) -> Outcome<Vec<u8>> {
        collected(|take| self.0.finish(&mut |bytes| take(bytes)))
    }
}

fn collected(
    encode: impl FnOnce(&mut dyn FnMut(&[u8]) -> wds_core::Result<()>) -> wds_core::Result<()>,
) -> Outcome<Vec<u8>> {
    let mut all = Vec::new();
    encode(&mut |bytes| {
        all.extend_from_slice(bytes);
        Ok(())
    })?;
    Ok(all)
}

/// Each array is NumPy's name for its type, its shape, and its little-endian numbers.
#[pyfunction]
pub fn encode_arrays(
    field: &str,
    arrays: Vec<(String, Vec<u64>, PyBackedBytes)>,
) -> Outcome<Vec<u8>> {
    let mut checked = Vec::new();
    for (dtype, shape, data) in &arrays {
        let element = Element::named(dtype).ok_or_else(|| {
            Error::usage(
                format!("an array of {dtype} cannot be written"),
                "Convert it to plain numbers",
            )
        })?;
        checked.push(Array::new(element, shape.clone(), data)?);
    }
    Ok(codec::encode_arrays(field, &checked)?)
}

/// The address of one shard of a pattern, and the usual one of their manifest.
#[pyfunction]
pub fn part_names(pattern: &str, number: u64) -> Outcome<(String, String)> {
    let pattern = NamePattern::parse(pattern)?;
    Ok((pattern.name(number), pattern.manifest_name(0)))
}
