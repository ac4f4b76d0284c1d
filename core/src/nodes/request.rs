//! A trainer's request, and what a node allows in one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::options::Topic;
use crate::order::state::state_length;
use crate::{Error, Kind, Options, Plan, Result, ShardList};

/// In bytes of JSON.
pub const LARGEST_REQUEST: usize = 256 << 10;
pub(super) const MOST_STEPS: u64 = 256;
/// An epoch's groups are counted beforehand, so it may pass over the dataset only so often.
const MOST_GROUPED_PASSES: u64 = 64;
/// Unless it has no more samples than this.
const SHORT_EPOCH: u64 = 10_000_000;
/// What is listed for each place of a window.
const PLACE_SIZE: u64 = 24;

/// A trainer may lower these, and not raise them past the node's own.
fn limits(options: &mut Options) -> [(&'static str, &mut u64); 5] {
    [
        ("max_decoded_size", &mut options.max_decoded_size),
        ("max_member_size", &mut options.max_member_size),
        ("max_fields", &mut options.max_fields),
        ("max_header_size", &mut options.max_header_size),
        ("max_name_length", &mut options.max_name_length),
    ]
}

/// Whether an option is the trainer's to choose. None of those names a file, a command or a server.
pub(super) fn is_carried(name: &str, topic: Topic) -> bool {
    match topic {
        Topic::Order => !matches!(name, "saved_plan" | "rank_from_environment" | "worker"),
        Topic::Reading => !matches!(name, "allow_listed_pipes" | "subset"),
        Topic::Decoding => name != "prefetch_batches",
        Topic::Resources => !matches!(name, "threads" | "memory_budget" | "max_shards"),
        Topic::Members | Topic::Writing | Topic::Access => false,
    }
}

/// What a trainer and a node must agree on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Identity {
    version: String,
    dataset: String,
}

impl Identity {
    /// That of this build on these shards, wherever they lie.
    pub fn new(shards: &ShardList, options: &Options) -> Self {
        let dataset = format!("{:016x}", shards.fingerprint(options));
        Self { version: env!("CARGO_PKG_VERSION").into(), dataset }
    }
}

/// Asks for `count` steps of one worker of one rank.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    version: String,
    dataset: String,
    #[serde(default)]
    options: BTreeMap<String, String>,
    /// The state that the trainer has resumed from, in hexadecimal.
    #[serde(default)]
    state: Option<String>,
    /// The first step.
    pub step: u64,
    /// The most steps.
    pub count: u64,
}

/// The part of a request that a node does at once.
pub struct Stretch {
    /// It has only those steps.
    pub plan: Plan,
    /// About how much memory they take.
    pub memory: u64,
    /// How many samples they have, on average.
    pub samples: u64,
}

impl Request {
    pub(super) fn new(
        Identity { version, dataset }: Identity,
        options: BTreeMap<String, String>,
        state: Option<&[u8]>,
    ) -> Self {
        Self { version, dataset, options, state: state.map(hex::encode), step: 0, count: 1 }
    }

    /// Reads the JSON that a trainer has sent.
    pub fn parse(json: &[u8]) -> Result<Self> {
        let request: Self = serde_json::from_slice(json)
            .map_err(|error| malformed(&error.to_string().chars().take(200).collect::<String>()))?;
        match request.count {
            1..=MOST_STEPS => Ok(request),
            _ => Err(malformed(&format!("its count is not from 1 to {MOST_STEPS}"))),
        }
    }

    /// Its JSON.
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// Fails unless the trainer would have made the same batches by itself.
    pub fn check_identity(&self, own: &Identity) -> Result<()> {
        if self.version != own.version {
            let problem = format!(
                "the loader node runs another version of wds, {}, which may decode differently",
                own.version
            );
            return Err(Error::new(Kind::OtherServer, problem, "Run one version on both sides"));
        } else if self.dataset != own.dataset {
            let remedy =
                "Give both sides the same manifests in the same order, and the same `subset`";
            return Err(Error::new(
                Kind::OtherServer,
                "the loader node has another dataset",
                remedy,
            ));
        }
        Ok(())
    }

    /// The trainer's options, with the node's `own` for all that is not a trainer's to choose.
    pub fn options(&self, own: &Options) -> Result<Options> {
        let (mut options, mut own) = (Options::default(), own.clone());
        let mut carried = Vec::new();
        let changed = BTreeMap::from_iter(own.changed());
        for option in Options::describe() {
            match changed.get(option.name) {
                _ if is_carried(option.name, option.topic) => carried.push(option.name),
                Some(value) => options.set(option.name, value)?,
                None => {}
            }
        }
        for (name, value) in &self.options {
            if !carried.contains(&name.as_str()) {
                let shown: String = name.chars().take(40).collect();
                return Err(malformed(&format!("it may not set the option \"{shown}\"")));
            }
            options.set(name, value)?;
        }
        for ((name, asked), (_, most)) in limits(&mut options).into_iter().zip(limits(&mut own)) {
            if *asked > *most && self.options.contains_key(name) {
                return Err(past_limit(
                    &format!("{name} is {asked}"),
                    *most,
                    &format!("raise `{name}` on the node"),
                ));
            }
            *asked = (*asked).min(*most);
        }
        options.origins.is_confined = true;
        options.validate().map(|()| options)
    }

    /// The same for all requests that one plan serves.
    pub fn plan_name(&self) -> String {
        let options = Vec::from_iter(self.options.iter().filter(|(name, _)| *name != "rank"));
        format!("{:?} {options:?}", self.state)
    }

    /// The plan of the trainer's epoch. With groups this takes a while.
    pub fn plan(&self, shards: &ShardList, options: &Options) -> Result<Plan> {
        let state = self.state.as_ref().map(hex::decode).transpose();
        let state = state.map_err(|_| malformed("its state is not hexadecimal"))?;
        if options.grouping_measure().is_some() {
            let samples =
                shards.manifests().fold(0, |sum: u64, it| sum.saturating_add(it.samples()));
            let longest = [
                samples.saturating_mul(options.repeats),
                options.epoch_samples,
                options.steps_per_epoch.saturating_mul(options.world_size * options.batch_size),
                state.as_deref().map_or(Ok(0), state_length)?,
            ];
            let most = samples.saturating_mul(MOST_GROUPED_PASSES).max(SHORT_EPOCH);
            if let Some(length) = longest.into_iter().find(|length| *length > most) {
                return Err(past_limit(
                    &format!("an epoch of groups has the length {length}"),
                    most,
                    "use more epochs",
                ));
            }
        }
        state.iter().try_fold(Plan::new(shards, options)?, |plan, state| plan.resumed(state))
    }

    /// As many of the steps as fit into `most_memory`, where decoding adds `decoded_size` to each sample.
    pub fn stretch(
        &self,
        (plan, options): (&Plan, &Options),
        decoded_size: u64,
        most_memory: u64,
    ) -> Result<Stretch> {
        let steps = plan.steps();
        if !steps.contains(&self.step) {
            let problem = format!("there is no step {} among {steps:?}", self.step);
            return Err(Error::usage(problem, "Ask only for the steps of this epoch"));
        }
        let (footprint, samples) = (plan.footprint(), plan.mean_batch_size());
        let listed =
            footprint.window_samples * options.repeats * PLACE_SIZE + plan.needs(true).measure;
        let step =
            samples.saturating_mul(footprint.sample_bytes.saturating_add(decoded_size)).max(1);
        let fitting = most_memory.saturating_sub(listed) / step;
        if fitting == 0 {
            let what = format!("a batch takes about {} bytes", step.saturating_add(listed));
            return Err(past_limit(&what, most_memory, "raise `memory_budget` on the node"));
        }
        let count =
            self.count.min(fitting).min((steps.end - self.step).div_ceil(options.num_workers));
        let plan = plan.confined(options.rank, self.step, count);
        Ok(Stretch { plan, memory: listed + count * step, samples: count * samples })
    }
}

fn malformed(why: &str) -> Error {
    Error::usage(
        format!("the request cannot be understood: {why}"),
        "See the manual's page on the protocol",
    )
}

fn past_limit(what: &str, limit: u64, or_else: &str) -> Error {
    let problem = format!("{what}, which is past the loader node's limit of {limit}");
    Error::new(Kind::Limit, problem, format!("Ask for less, or {or_else}"))
}
