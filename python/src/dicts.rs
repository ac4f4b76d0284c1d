//! Samples and batches as the dicts of Python's webdataset.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use wds_core::budget::Budget;
use wds_core::options::Tail;
use wds_core::{Batch, Options, Sample};
use wds_media::{Decoder, Heap};

use crate::boundary::{Outcome, text};
use crate::tensor::Tensor;

/// Bounds the memory where every sample has fields of its own.
const MOST_NAMES: usize = 64;

/// The values that Python's maps have made of a sample, apart from those that columns decode.
pub struct Mapped(pub AssertUnwindSafe<Py<PyDict>>);

#[derive(Default)]
pub struct Dicts {
    /// The strings of the usual field names, whose hashes Python then keeps.
    names: Vec<(Vec<u8>, Py<PyString>)>,
    url: Option<(String, Py<PyString>)>,
    marks_padding: bool,
    has_rows: bool,
    /// With their decoders. A batch leaves out the bytes of these.
    decoded_fields: Vec<(String, &'static str)>,
    /// Makes a framework's tensor of ours.
    convert: Option<Py<PyAny>>,
}

impl Dicts {
    pub fn new(options: &Options, convert: Option<Py<PyAny>>) -> Outcome<Self> {
        let decoded_fields = Decoder::new(options, Arc::new(Heap), &Budget::new(0))?
            .fields()
            .map(|(field, decoder)| (field.to_owned(), decoder))
            .collect();
        Ok(Self {
            names: Vec::new(),
            url: None,
            marks_padding: options.tail != Tail::Exact,
            has_rows: options.packs(),
            decoded_fields,
            convert,
        })
    }

    pub fn decoded_fields(&self) -> &[(String, &'static str)] {
        &self.decoded_fields
    }

    pub fn of_sample<'py>(
        &mut self,
        py: Python<'py>,
        sample: &Sample,
        is_padding: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        dict.set_item(intern!(py, "__key__"), text(py, sample.key())?)?;
        dict.set_item(intern!(py, "__url__"), self.url(py, sample))?;
        dict.set_item(intern!(py, "__index_in_shard__"), sample.index_in_shard())?;
        if self.marks_padding {
            dict.set_item(intern!(py, "__padding__"), is_padding)?;
        }
        if let Some(Mapped(values)) = sample.attachment() {
            return dict.update(values.bind(py).as_mapping()).map(|()| dict);
        }
        for field in sample.fields() {
            dict.set_item(self.name(py, field.name())?, PyBytes::new(py, field.data()))?;
        }
        Ok(dict)
    }

    pub fn of_samples<'py>(
        &mut self,
        py: Python<'py>,
        batch: &Batch,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let real = batch.samples().len() - batch.padding();
        let samples = batch.samples().iter().enumerate();
        samples.map(|(position, sample)| self.of_sample(py, sample, position >= real)).collect()
    }

    /// Each value has an entry for each sample, which is `None` where a field is missing.
    pub fn of_batch<'py>(&mut self, py: Python<'py>, batch: &Batch) -> PyResult<Bound<'py, PyAny>> {
        let samples = batch.samples();
        // Nothing tells which fields an empty batch would have.
        let dict = match samples {
            [] => {
                py.import("collections")?.call_method1("defaultdict", (py.get_type::<PyList>(),))?
            }
            _ => PyDict::new(py).into_any(),
        };
        let keys: PyResult<Vec<_>> = samples.iter().map(|sample| text(py, sample.key())).collect();
        dict.set_item(intern!(py, "__key__"), keys?)?;
        dict.set_item(
            intern!(py, "__url__"),
            Vec::from_iter(samples.iter().map(|sample| self.url(py, sample))),
        )?;
        dict.set_item(
            intern!(py, "__index_in_shard__"),
            Vec::from_iter(samples.iter().map(Sample::index_in_shard)),
        )?;
        if self.marks_padding {
            let marks =
                (0..samples.len()).map(|position| position + batch.padding() >= samples.len());
            dict.set_item(intern!(py, "__padding__"), Vec::from_iter(marks))?;
        }
        if let Some([height, width]) = batch.bucket() {
            dict.set_item(intern!(py, "__bucket__"), (height, width))?;
        }
        if self.has_rows {
            let segments = batch.segments().iter().map(|it| (it.row, it.start, it.length));
            dict.set_item(intern!(py, "__segment__"), Vec::from_iter(segments))?;
        }
        let mut columns = HashMap::new();
        for (position, sample) in samples.iter().enumerate() {
            if let Some(Mapped(values)) = sample.attachment() {
                for (name, value) in values.bind(py) {
                    if !dict.contains(&name)? {
                        dict.set_item(&name, PyList::new(py, samples.iter().map(|_| py.None()))?)?;
                    }
                    dict.get_item(name)?.set_item(position, value)?;
                }
            }
            for field in sample.fields() {
                if self.decoded_fields.iter().any(|(decoded, _)| decoded.as_bytes() == field.name())
                {
                    continue;
                }
                if !columns.contains_key(field.name()) {
                    let column = PyList::new(py, samples.iter().map(|_| py.None()))?;
                    dict.set_item(self.name(py, field.name())?, &column)?;
                    columns.insert(field.name(), column);
                }
                columns[field.name()].set_item(position, PyBytes::new(py, field.data()))?;
            }
        }
        for tensor in batch.tensors() {
            let ours = Bound::new(py, Tensor(tensor.clone()))?.into_any();
            dict.set_item(
                tensor.name(),
                self.convert
                    .iter()
                    .try_fold(ours, |ours, convert| convert.bind(py).call1((ours,)))?,
            )?;
        }
        Ok(dict)
    }

    fn name<'py>(&mut self, py: Python<'py>, name: &[u8]) -> PyResult<Bound<'py, PyString>> {
        if let Some((_, string)) = self.names.iter().find(|(known, _)| known == name) {
            return Ok(string.bind(py).clone());
        }
        let string = text(py, name)?;
        self.names.truncate(MOST_NAMES);
        self.names.push((name.to_vec(), string.clone().unbind()));
        Ok(string)
    }

    fn url<'py>(&mut self, py: Python<'py>, sample: &Sample) -> Bound<'py, PyString> {
        self.url.take_if(|(known, _)| known != sample.url());
        let make = || (sample.url().to_owned(), PyString::new(py, sample.url()).unbind());
        self.url.get_or_insert_with(make).1.bind(py).clone()
    }
}
