//! A progress bar on standard error, if that is a terminal.

use std::ops::Deref;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};
use wds_core::Warning;
use wds_io::tools::{Observer, Unit};

use crate::report;

/// Dropping it clears the bar.
pub struct Progress(Arc<Bar>);

pub struct Bar(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        Self(Arc::new(Bar(ProgressBar::no_length())))
    }

    pub fn shared(&self) -> Arc<Bar> {
        self.0.clone()
    }
}

impl Deref for Progress {
    type Target = Bar;

    fn deref(&self) -> &Bar {
        &self.0
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.0.finish_and_clear();
    }
}

impl Bar {
    /// Keeps the bar out of the way of what is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Observer for Bar {
    fn begin(&self, stage: &'static str, total: Option<u64>, unit: Unit) {
        let template = match (total, unit) {
            (Some(_), Unit::Bytes) => {
                "{prefix} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left"
            }
            (Some(_), Unit::Items) => "{prefix} {wide_bar} {human_pos} of {human_len}, {eta} left",
            (None, Unit::Bytes) => "{prefix} {decimal_bytes}, {decimal_bytes_per_sec}",
            (None, Unit::Items) => "{prefix} {human_pos}",
        };
        self.0.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        self.0.update(|state| {
            state.set_pos(0);
            state.set_len(total.unwrap_or(0));
        });
        self.0.set_prefix(stage);
        self.0.reset();
    }

    fn advance(&self, amount: u64) {
        self.0.inc(amount);
    }

    fn warn(&self, warning: &Warning) {
        self.aside(|| report::say("warning", warning.cause()));
    }
}
