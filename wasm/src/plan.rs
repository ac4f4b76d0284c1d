//! The plan of an epoch.

use wasm_bindgen::prelude::*;
use wds_core::Error;

use crate::boundary::{Outcome, options, to_js, whole};
use crate::list::List;
use crate::pack::add_layout;

#[wasm_bindgen]
pub struct Plan(wds_core::Plan);

#[wasm_bindgen]
impl Plan {
    #[wasm_bindgen(constructor)]
    pub fn new(list: &List, settings: Vec<String>, state: Option<Vec<u8>>) -> Outcome<Plan> {
        let plan = wds_core::Plan::new(&list.0, &options(&settings)?)?;
        Ok(Self(state.map(|state| plan.resumed(&state)).unwrap_or(Ok(plan))?))
    }

    /// The epoch, the next step, the step after the last, and the samples that are dropped.
    pub fn summary(&self) -> Vec<f64> {
        let steps = self.0.steps();
        [self.0.epoch(), steps.start, steps.end, self.0.dropped()]
            .map(|number| number as f64)
            .into()
    }

    /// The padding, the layout, and then the samples' numbers.
    pub fn batch(&mut self, rank: f64, step: f64) -> Outcome<Vec<f64>> {
        let (rank, step, steps) = (whole(rank)?, whole(step)?, self.0.steps());
        let batch = self.0.try_batch(rank, step)?.ok_or_else(|| {
            let remedy =
                format!("Keep the rank below `world_size`, and the step below {}", steps.end);
            Error::usage(format!("there is no step {step} of rank {rank}"), remedy)
        })?;
        let mut numbers = vec![batch.padding as f64];
        add_layout(&mut numbers, batch.bucket, &batch.segments);
        numbers.extend(batch.samples.into_iter().map(|number| number as f64));
        Ok(numbers)
    }

    pub fn state(&self, step: f64) -> Outcome<Vec<u8>> {
        Ok(self.0.state(whole(step)?)?)
    }

    pub fn warnings(&self) -> Vec<JsValue> {
        self.0.warnings().iter().map(|warning| to_js(warning.cause())).collect()
    }
}
