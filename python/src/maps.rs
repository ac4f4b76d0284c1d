//! A Python function as one of the loader's maps.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use wds_core::options::OnError;
use wds_core::{Error, Kind, Options, Result, Sample, lock};
use wds_media::Edit;

use crate::boundary::Failure;
use crate::callbacks;
use crate::dicts::{Dicts, Mapped};

/// What `libwds._maps` makes of a sample that it keeps: the values for Python, their size, and the fields that change.
type Made = (Py<PyDict>, u64, Vec<(PyBackedBytes, Option<PyBackedBytes>)>);

/// The exceptions behind errors that have yet to reach the caller, by their samples' keys.
#[derive(Clone, Default)]
pub struct Causes(Arc<Mutex<HashMap<Vec<u8>, PyErr>>>);

impl Causes {
    /// The error, with its map's exception and traceback as its cause.
    pub fn explain(&self, py: Python, error: Error) -> PyErr {
        let key = error.member().filter(|_| error.kind() == Kind::MapFailed);
        let cause = key.and_then(|key| lock(&self.0).remove(key));
        let raised = PyErr::from(Failure::Ours(error));
        cause.into_iter().for_each(|cause| raised.set_cause(py, Some(cause)));
        raised
    }
}

pub fn map(
    function: Py<PyAny>,
    options: &Options,
    causes: Causes,
) -> impl Fn(&Sample, &mut Edit) -> Result<()> + Send + Sync + use<> {
    let keeps_causes = options.on_error != OnError::Skip;
    move |sample, edit| {
        callbacks::call(|py| {
            if let Err(exception) = apply(function.bind(py), sample, edit) {
                edit.fail(exception.to_string());
                if keeps_causes {
                    lock(&causes.0).insert(sample.key().into(), exception);
                }
            }
            Ok(())
        })
    }
}

fn apply(function: &Bound<PyAny>, sample: &Sample, edit: &mut Edit) -> PyResult<()> {
    let stored = Dicts::default().of_sample(function.py(), sample, false)?;
    let Some((values, size, changes)) =
        function.call1((stored, edit.seed()))?.extract::<Option<Made>>()?
    else {
        edit.drop_sample();
        return Ok(());
    };
    for (name, bytes) in changes {
        match bytes {
            Some(bytes) => edit.set(name, &bytes[..]),
            None => edit.remove(name),
        }
    }
    edit.attach(Box::new(Mapped(AssertUnwindSafe(values))), size);
    Ok(())
}
