//! `wds ls`.

use std::borrow::Cow;
use std::io;

use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};
use wds_core::{Field, Sample};
use wds_io::Loader;
use wds_io::tools::LargeMembers;

use crate::flags::{ReadingFlags, SOURCES};
use crate::output::{Output, lossy};
use crate::report::{self, Outcome};

/// List the samples with their fields, or the files that they are made of.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wds ls 'train-{000000..000002}.tar'
  wds ls train.json --members --sha256")]
pub struct Ls {
    #[arg(value_name = "SOURCE", required = true, help = SOURCES)]
    sources: Vec<String>,
    /// List every member, without grouping.
    #[arg(long, conflicts_with = "fields")]
    members: bool,
    /// Give the SHA-256 of each member.
    #[arg(long)]
    sha256: bool,
    /// Print one line of JSON for each.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: ReadingFlags,
}

#[derive(Serialize)]
struct SampleLine<'a> {
    key: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_hex: Option<String>,
    url: &'a str,
    index_in_shard: u64,
    offset: u64,
    #[serde(serialize_with = "as_map")]
    fields: Vec<(Cow<'a, str>, Payload)>,
}

#[derive(Serialize)]
struct MemberLine<'a> {
    name: Cow<'a, str>,
    r#type: Cow<'a, str>,
    #[serde(flatten)]
    payload: Payload,
    url: &'a str,
    offset: u64,
}

#[derive(Serialize)]
struct Payload {
    #[serde(skip_serializing_if = "Option::is_none")]
    name_hex: Option<String>,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
}

/// The size and the digest of a payload, as far as it has come.
#[derive(Clone)]
struct Measure {
    size: u64,
    digest: Option<Sha256>,
}

impl Measure {
    fn add(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        self.digest.iter_mut().for_each(|digest| digest.update(bytes));
    }
}

type Large = LargeMembers<Measure>;

fn as_map<S: Serializer>(
    entries: &[(Cow<str>, Payload)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(name, payload)| (name, payload)))
}

impl Ls {
    pub fn run(mut self) -> Outcome {
        self.flags.0.members = self.members;
        let shards = self.flags.resolve(&self.sources)?.read_whole();
        self.flags.0.verify_checksums = true;
        let mut loader = Loader::new(shards, &self.flags.0.streaming_members())?;
        let (mut output, mut large) = (Output::new(), Large::default());
        while let Some(batch) = report::next_batch(&mut loader)? {
            for sample in &batch {
                if let Some((measure, bytes)) = large.piece(sample, || Ok(self.no_bytes()))? {
                    measure.add(bytes);
                    continue;
                }
                match sample.field(0).filter(|_| self.members) {
                    Some(field) => self.print_member(&mut output, (sample, field), &mut large)?,
                    None => self.print_sample(&mut output, sample, &mut large)?,
                }
                large.clear();
            }
        }
        output.flush()?;
        report::summarize(&loader.counters()?);
        Ok(())
    }

    fn print_sample(
        &self,
        output: &mut Output,
        sample: &Sample,
        large: &mut Large,
    ) -> io::Result<()> {
        if self.json {
            let (key, key_hex) = lossy(sample.key());
            return output.json(&SampleLine {
                key,
                key_hex,
                url: sample.url(),
                index_in_shard: sample.index_in_shard(),
                offset: sample.offset(),
                fields: sample
                    .fields()
                    .map(|field| self.describe(field.name(), field, large))
                    .collect(),
            });
        }
        output.name(sample.key())?;
        for field in sample.fields() {
            output.text('\t')?;
            output.name(field.name())?;
            let (_, Payload { size, sha256, .. }) = self.describe(b"", field, large);
            output.text(format_args!(":{size}"))?;
            sha256.map_or(Ok(()), |digest| output.text(format_args!(":{digest}")))?;
        }
        output.end_line()
    }

    fn print_member(
        &self,
        output: &mut Output,
        (member, field): (&Sample, Field),
        large: &mut Large,
    ) -> io::Result<()> {
        let r#type = String::from_utf8_lossy(field.name());
        let (name, payload) = self.describe(member.key(), field, large);
        if self.json {
            return output.json(&MemberLine {
                name,
                r#type,
                payload,
                url: member.url(),
                offset: member.offset(),
            });
        }
        output.text(format_args!("{type:<8} {:>12} ", payload.size))?;
        payload.sha256.map_or(Ok(()), |digest| output.text(format_args!("{digest} ")))?;
        output.name(member.key())?;
        output.end_line()
    }

    fn describe<'a>(
        &self,
        name: &'a [u8],
        field: Field,
        large: &mut Large,
    ) -> (Cow<'a, str>, Payload) {
        let Measure { size, digest } = large.get(field).cloned().unwrap_or_else(|| {
            let mut whole = self.no_bytes();
            whole.add(field.data());
            whole
        });
        let (name, name_hex) = lossy(name);
        (
            name,
            Payload { name_hex, size, sha256: digest.map(|digest| hex::encode(digest.finalize())) },
        )
    }

    fn no_bytes(&self) -> Measure {
        Measure { size: 0, digest: self.sha256.then(Sha256::new) }
    }
}
