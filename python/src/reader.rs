//! The iterator over an epoch, and samples by number.

use std::mem::ManuallyDrop;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use wds_core::{Batch, Next};
use wds_io::Loader;

use crate::boundary::{GLANCE, Outcome, warn};
use crate::callbacks::drop_detached;
use crate::dicts::Dicts;
use crate::epoch::Epoch;
use crate::maps::{Causes, map};
use crate::pinned::Provider;

#[pyclass(module = "libwds._native")]
pub struct Reader {
    loader: ManuallyDrop<Loader>,
    causes: Causes,
    epoch: Py<Epoch>,
    dicts: Dicts,
    is_batched: bool,
    /// A batch waits here while its warnings are given, since one may be raised.
    undelivered: Option<Batch>,
    /// Gets the counters when the epoch ends.
    totals: Py<PyDict>,
}

#[pymethods]
impl Reader {
    /// Without `is_batched`, iterating takes batches that hold one sample at most.
    #[new]
    fn new(
        py: Python,
        epoch: Py<Epoch>,
        is_batched: bool,
        convert: Option<Py<PyAny>>,
        totals: Py<PyDict>,
    ) -> Outcome<Self> {
        let (shared, dicts) = (epoch.get(), Dicts::new(&epoch.get().options, convert)?);
        let loader = py.detach(|| shared.loader())?;
        let (loader, causes) = (ManuallyDrop::new(loader), Causes::default());
        Ok(Self { loader, causes, epoch, dicts, is_batched, undelivered: None, totals })
    }

    /// The fields that its columns are made of, each with the name of its decoder.
    fn decoded_fields(&self) -> &[(String, &'static str)] {
        self.dicts.decoded_fields()
    }

    fn set_map(&mut self, function: Py<PyAny>) -> Outcome<()> {
        Ok(self.loader.add_map(map(function, &self.epoch.get().options, self.causes.clone()))?)
    }

    fn set_memory(&mut self, provide: Py<PyAny>) -> Outcome<()> {
        Ok(self.loader.set_allocator(Provider(provide))?)
    }

    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> Outcome<Option<Bound<'py, PyAny>>> {
        while let Some(batch) = self.next_batch(py)? {
            self.epoch.get().note_delivered(batch.step());
            if self.is_batched {
                return Ok(Some(self.dicts.of_batch(py, &batch)?));
            } else if let Some(sample) = batch.samples().first() {
                return Ok(Some(self.dicts.of_sample(py, sample, batch.padding() > 0)?.into_any()));
            }
            self.epoch.get().note_hole(batch.step());
        }
        self.note_totals(py).map(|()| None)
    }

    /// The next batch as a list of samples, for a collate function.
    fn next_samples<'py>(&mut self, py: Python<'py>) -> Outcome<Option<Vec<Bound<'py, PyDict>>>> {
        let Some(batch) = self.next_batch(py)? else { return self.note_totals(py).map(|()| None) };
        self.epoch.get().note_delivered(batch.step());
        Ok(Some(self.dicts.of_samples(py, &batch)?))
    }

    /// One batch or a list of samples. Those that are skipped are not among them.
    fn fetch<'py>(&mut self, py: Python<'py>, numbers: Vec<u64>) -> Outcome<Bound<'py, PyAny>> {
        self.undelivered = None;
        self.loader.replace_requests(&numbers)?;
        let no_batch = || PyRuntimeError::new_err("a request gave no batch");
        let batch = self.next_batch(py)?.ok_or_else(no_batch)?;
        Ok(if self.is_batched {
            self.dicts.of_batch(py, &batch)?
        } else {
            self.dicts.of_samples(py, &batch)?.into_pyobject(py)?
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // SAFETY: nothing uses the field after this.
        drop_detached(unsafe { ManuallyDrop::take(&mut self.loader) });
    }
}

impl Reader {
    fn note_totals(&self, py: Python) -> Outcome<()> {
        let totals = self.totals.bind(py);
        Ok(self
            .loader
            .counters()?
            .iter()
            .try_for_each(|(name, count)| totals.set_item(name, count))?)
    }

    fn next_batch(&mut self, py: Python) -> Outcome<Option<Batch>> {
        while self.undelivered.is_none() {
            let is_at_hand = self.loader.has_batch();
            let mut ask = || self.loader.next_batch_within(GLANCE);
            // Giving up the GIL for each sample would let every other thread delay it.
            let next = if is_at_hand { ask() } else { py.detach(ask) };
            if let Ok(Next::Batch(batch)) = next {
                self.undelivered = Some(batch);
                self.pass_on(py, is_at_hand)?;
            } else {
                self.pass_on(py, false)?;
                if let Next::End = next.map_err(|error| self.causes.explain(py, error))? {
                    break;
                }
            }
        }
        Ok(self.undelivered.take())
    }

    /// Warnings and signals. A caller such as `list` would not look for the latter.
    fn pass_on(&mut self, py: Python, was_quick: bool) -> PyResult<()> {
        warn(py, std::iter::from_fn(|| self.loader.next_warning()))?;
        if was_quick { Ok(()) } else { py.check_signals() }
    }
}
