//! Which samples have been asked for by number, so that a second copy gets other random choices.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use crate::layout::Layout;

#[derive(Default)]
pub(super) struct Asked {
    /// A bit for each sample, in words that exist only once one is set.
    words: HashMap<u64, u64, FixedState>,
    repeats: u64,
}

impl Asked {
    /// Notes a request. There is a layout if it repeats a sample.
    pub fn add(&mut self, samples: &[u64]) -> Option<Box<Layout>> {
        let before = self.repeats;
        let repeats = samples.iter().map(|number| self.number_of_repeat(*number)).collect();
        (self.repeats > before).then(|| Box::new(Layout { repeats, ..Layout::default() }))
    }

    fn number_of_repeat(&mut self, sample: u64) -> u64 {
        let (word, bit) = (self.words.entry(sample / 64).or_default(), 1 << (sample % 64));
        if std::mem::replace(word, *word | bit) & bit == 0 {
            return 0;
        }
        self.repeats += 1;
        self.repeats
    }
}
