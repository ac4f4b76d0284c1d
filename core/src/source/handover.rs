//! A resolved list as JSON, for a host that cannot resolve the sources itself. It is not for storing.

use serde::{Deserialize, Serialize};

use super::{Part, ShardList};
use crate::braces::Pattern;
use crate::location::file_name;
use crate::{Error, Manifest, Options, Result};

#[derive(Deserialize, Serialize)]
struct Handed {
    address: String,
    manifest: Option<String>,
}

impl ShardList {
    /// The list as text. `rename` gives the address that each shard and offsets file has for the
    /// other host.
    #[doc(hidden)]
    pub fn hand_over(&self, options: &Options, mut rename: impl FnMut(&str) -> String) -> String {
        let mut handed = Vec::new();
        for (_, part) in &self.parts {
            match part {
                Part::Pattern(pattern) => handed.extend((0..pattern.count()).map(|number| {
                    Handed { address: rename(&pattern.get(number)), manifest: None }
                })),
                Part::Manifest(manifest) => handed.push(Handed {
                    // Without a folder, so that no address is taken to be relative.
                    address: file_name(manifest.address()).to_owned(),
                    manifest: String::from_utf8(manifest.renamed_json(options, &mut rename)).ok(),
                }),
            }
        }
        serde_json::to_string(&handed).unwrap_or_default()
    }

    /// A digest of all that the manifests say, but for the folders in which the files lie.
    #[cfg(feature = "native")]
    pub(crate) fn fingerprint(&self, options: &Options) -> u64 {
        self.manifests().fold(0, |digest, manifest| {
            let json = manifest.renamed_json(options, |address| file_name(address).to_owned());
            crate::Generator::digest(digest, &json)
        })
    }

    /// The list that [`hand_over`](Self::hand_over) gave.
    #[doc(hidden)]
    pub fn take_over(text: &str, options: &Options) -> Result<Self> {
        let handed: Vec<Handed> = serde_json::from_str(text).map_err(|error| {
            Error::usage(
                format!("this is no list of shards: {error}"),
                "Use one version of wds on both sides",
            )
        })?;
        let mut list = Self::empty();
        for Handed { address, manifest } in handed {
            list.push(match manifest {
                None => Part::Pattern(Pattern::literal(&address)),
                Some(json) => {
                    Part::Manifest(Manifest::parse(&address, json.as_bytes(), options, &())?.into())
                }
            });
        }
        Ok(list)
    }
}
