//! What the user should know about a list of shards before it is read.

use std::collections::HashSet;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::{Part, ShardList};
use crate::location::scheme;
use crate::manifest::Record;
use crate::{Error, Kind, Manifest, Options, Warning};

impl ShardList {
    /// What the user should know about the sources and their manifests.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let own =
            self.doubts.iter().cloned().chain(self.classes().err()).chain(self.unnamed_classes());
        self.manifests().flat_map(Manifest::warnings).chain(own.map(Warning::new))
    }

    /// Numbers that were packed as they were need not be those that another manifest gave its names.
    fn unnamed_classes(&self) -> Option<Error> {
        self.manifests().find(|manifest| !manifest.classes().is_empty())?;
        let is_unnamed = |manifest: &&Manifest| {
            let mut fields = manifest.records().iter().flat_map(Record::fields);
            manifest.classes().is_empty() && fields.any(|(name, _)| name == "cls")
        };
        let problem = "another manifest names its classes and this one does not, so one number in cls can stand for two";
        let remedy = "Write it again with `wds create --classes-from`, or name the shards instead if their numbers mean the same";
        Some(
            Error::new(Kind::BadManifest, problem, remedy)
                .in_shard(self.manifests().find(is_unnamed)?.address()),
        )
    }

    /// A warning for each option on reading that is set and does nothing for these sources.
    #[doc(hidden)]
    pub fn idle_options(&self, options: &Options) -> Vec<Warning> {
        let has_url = self.has_address(&|address| scheme(address).is_some());
        let takes_headers =
            |address: &str| matches!(scheme(address), Some("http" | "https" | "hf"));
        let has_credentials =
            |address: &str| matches!(scheme(address), Some("s3" | "gs" | "az" | "hf"));
        let has_transfer = has_url
            || !options.servers.is_empty()
            || self.has_address(&|address| address.starts_with("pipe:"));
        let mut records = self.manifests().flat_map(Manifest::records);
        let mut warnings = options.idle_in_grouping();
        warnings.extend(options.idle_among(&[
            (
                options.verify_checksums && !records.any(|record| record.checksums().is_some()),
                &["verify_checksums"],
                "without a manifest from wds, which holds the checksums",
            ),
            (!has_url, &["cache_dir", "cache_size"], "unless a source is a URL"),
            (
                !has_transfer,
                &["retries", "retry_timeout", "stall_timeout"],
                "unless a source is a URL or a command",
            ),
            (
                !options.headers.is_empty() && !self.has_address(&takes_headers),
                &["headers"],
                "unless a source is an http, https or hf address",
            ),
            (
                options.anonymous && !self.has_address(&has_credentials),
                &["anonymous"],
                "unless a source is an s3, gs, az or hf address",
            ),
        ]));
        warnings
    }

    /// A brace list can stand for millions of addresses, which nearly always share the scheme of its ends.
    fn has_address(&self, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        self.parts.iter().any(|(_, part)| match part {
            Part::Pattern(pattern) => {
                is_wanted(&pattern.get(0)) || is_wanted(&pattern.get(pattern.count() - 1))
            }
            Part::Manifest(manifest) => {
                is_wanted(manifest.address())
                    || manifest.records().iter().map(Record::url).any(is_wanted)
            }
        })
    }

    /// A glob of manifests easily matches a merged one together with its parts.
    pub(crate) fn warning_of_shared_shards(&self, options: &Options) -> Option<Warning> {
        self.manifests().nth(1).filter(|_| !options.is_mixed())?;
        let mut listed = HashSet::<u64, FixedState>::default();
        for manifest in self.manifests() {
            for record in manifest.records() {
                let address = manifest.resolved(record.url());
                if !listed.insert(FixedState::default().hash_one(&address)) {
                    let problem = if self.has_view() {
                        "this shard is listed more than once, so samples that belong to several of these views and manifests come as often"
                    } else {
                        "the manifests list this shard more than once, so its samples come as often"
                    };
                    let remedy = "Name each dataset once, or mix them with `weights`";
                    let cause = Error::new(Kind::KeyRepeats, problem, remedy);
                    return Some(Warning::new(cause.in_shard(&address)));
                }
            }
        }
        None
    }
}
