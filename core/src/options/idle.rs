//! Options that are set and cannot take effect. Whoever sets one expects something of it, so each
//! gets a warning. Where ignoring one would give a wrong result, its own code refuses it instead.

use super::{Options, Split, Tail, Topic};
use crate::{Error, Kind, Warning};

impl Options {
    /// A warning for each of these options that is set. `reason` completes "it has no effect".
    #[doc(hidden)]
    pub fn idle(&self, names: &[&str], reason: &str) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (name, _) in self.changed().iter().filter(|(name, _)| names.contains(name)) {
            let problem = format!("the option {name} has no effect {reason}");
            let remedy = format!("Leave `{name}` out");
            warnings.push(Warning::new(Error::new(Kind::IdleOption, problem, remedy)));
        }
        warnings
    }

    /// The same for all options of some topics, apart from a few.
    #[doc(hidden)]
    pub fn idle_topics(&self, topics: &[Topic], used: &[&str], reason: &str) -> Vec<Warning> {
        let mut names = Vec::new();
        for option in Self::describe() {
            if topics.contains(&option.topic) && !used.contains(&option.name) {
                names.push(option.name);
            }
        }
        self.idle(&names, reason)
    }

    /// The options on order that do nothing, with or without a plan.
    pub(crate) fn idle_in_order(&self, is_planned: bool) -> Vec<Warning> {
        const SHUFFLING: &[&str] =
            &["shuffle_buffer", "shuffle_bytes", "block_samples", "window_samples"];
        let has_only_full_batches = self.resample || self.steps_per_epoch > 0;
        // Whoever asks to drop a short batch gets what they want.
        let is_tail_idle = !is_planned && has_only_full_batches && self.tail == Tail::Pad;
        self.idle_among(&[
            (!self.shuffle, SHUFFLING, "unless the samples are shuffled"),
            (
                self.shuffle && is_planned,
                &["shuffle_buffer"],
                "with a manifest, where shuffle_bytes or window_samples sets how much is mixed",
            ),
            (
                is_planned && self.split == Split::Sample,
                &["split"],
                "with a manifest, whose samples are always shared evenly",
            ),
            (!self.packs(), &["pack"], "without `pack_by`"),
            (
                self.grouping_measure().is_none(),
                &["pool_samples"],
                "without `batch_by` or `pack_by`",
            ),
            (
                !self.packs() && self.batch_budget.thousandths == 0,
                &["saved_plan"],
                "without `batch_budget` or `pack_by`, since nothing else has to be counted",
            ),
            (
                is_tail_idle,
                &["tail"],
                "when the steps are fixed or endless, since every batch is full",
            ),
        ])
    }

    /// The options on samples and fields that do nothing.
    pub(crate) fn idle_in_grouping(&self) -> Vec<Warning> {
        const GROUPING: &[&str] = &["fields", "on_missing", "on_duplicate", "key_cut"];
        self.idle_among(&[
            (self.members, GROUPING, "when members are not grouped into samples"),
            (!self.members, &["follow_hard_links"], "on samples, whose links are always followed"),
        ])
    }

    /// The options that only a decoder or a map would have used, for a loader that has neither.
    #[doc(hidden)]
    pub fn idle_without_decoder(&self) -> Vec<Warning> {
        self.idle_among(&[
            (true, &["max_decoded_size", "prefetch_batches"], "when nothing is decoded"),
            (!self.shuffle && !self.resample, &["seed"], "unless the samples are shuffled"),
            (self.fields.is_empty() && !self.members, &["on_missing"], "unless fields are named"),
        ])
    }

    /// Each rule is whether it applies, the options that it makes idle, and the reason.
    #[doc(hidden)]
    pub fn idle_among(&self, rules: &[(bool, &[&str], &str)]) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (_, names, reason) in rules.iter().filter(|(applies, ..)| *applies) {
            warnings.extend(self.idle(names, reason));
        }
        warnings
    }
}
