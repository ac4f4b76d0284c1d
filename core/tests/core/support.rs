//! Builds archives, and parses them to plain values.

use std::io::Write;

use tar::{EntryType, Header};
use wds_core::survey::{Outline, Survey, Wanted};
use wds_core::{Counters, Error, Generator, Kind, Options, Parser, Pulled, Sample, Shard, Warning};

/// Options from text such as "shuffle=true batch_size=4".
pub fn options(settings: &str) -> Options {
    let mut options = Options::default();
    for (name, value) in settings.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        options.set(name, value).unwrap();
    }
    options
}

/// An archive in the making. Names are stored exactly as given.
#[derive(Default, Clone)]
pub struct Tar(pub Vec<u8>);

impl Tar {
    pub fn entry(
        mut self,
        kind: EntryType,
        name: &[u8],
        target: &str,
        size: u64,
        data: &[u8],
    ) -> Self {
        let mut header = Header::new_ustar();
        header.as_old_mut().name[..name.len()].copy_from_slice(name);
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        self.0.extend(header.as_bytes());
        self.0.extend(data);
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn file(self, name: impl AsRef<[u8]>, data: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, name.as_ref(), "", data.as_ref().len() as u64, data.as_ref())
    }

    /// Each file holds its own name.
    pub fn files(self, names: &str) -> Self {
        names.split(' ').fold(self, |tar, name| tar.file(name, name))
    }

    pub fn hard_link(self, name: &str, target: &str) -> Self {
        self.entry(EntryType::Link, name.as_bytes(), target, 0, b"")
    }

    pub fn pax(self, records: &[(&str, &str)]) -> Self {
        let record = |(key, value): &(&str, &str)| {
            (1..)
                .map(|length| (length, format!("{length} {key}={value}\n")))
                .find(|(n, text)| text.len() == *n)
                .unwrap()
                .1
        };
        let body: String = records.iter().map(record).collect();
        self.entry(EntryType::XHeader, b"././@PaxHeader", "", body.len() as u64, body.as_bytes())
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    /// With the two-block marker and no more.
    pub fn end(self) -> Vec<u8> {
        self.raw(&[0; 1024]).0
    }
}

pub fn tar(names: &str) -> Tar {
    Tar::default().files(names)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn noise(generator: &mut Generator, length: u64) -> Vec<u8> {
    (0..length).map(|_| generator.bits() as u8).collect()
}

#[derive(Debug, PartialEq, Clone)]
pub struct Plain {
    pub key: Vec<u8>,
    pub index: u64,
    pub offset: u64,
    pub fields: Vec<(Vec<u8>, Vec<u8>)>,
}

impl From<&Sample> for Plain {
    fn from(sample: &Sample) -> Self {
        Self {
            key: sample.key().to_vec(),
            index: sample.index_in_shard(),
            offset: sample.offset(),
            fields: sample
                .fields()
                .map(|field| (field.name().to_vec(), field.data().to_vec()))
                .collect(),
        }
    }
}

#[derive(Debug, PartialEq, Default)]
pub struct Parsed {
    pub samples: Vec<Plain>,
    pub warnings: Vec<Warning>,
    pub error: Option<Error>,
}

impl Parsed {
    /// As in "a:jpg,cls b:jpg".
    pub fn outline(&self) -> String {
        let sample = |sample: &Plain| {
            let names: Vec<_> =
                sample.fields.iter().map(|(name, _)| name.escape_ascii().to_string()).collect();
            format!("{}:{}", sample.key.escape_ascii(), names.join(","))
        };
        self.samples.iter().map(sample).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn assert_read(&self, outline: &str, warnings: &[Kind]) -> &Self {
        assert_eq!(self.error, None);
        assert_eq!(self.outline(), outline);
        assert_eq!(
            self.warnings.iter().map(|warning| warning.cause().kind()).collect::<Vec<_>>(),
            warnings
        );
        self
    }

    /// `words` must all be in the message.
    #[track_caller]
    pub fn assert_failed(&self, outline: &str, kind: Kind, words: &[&str]) {
        let error = self.error.as_ref().expect("an error");
        assert_eq!((self.outline().as_str(), error.kind()), (outline, kind), "{error}");
        assert_says(error, words);
    }
}

#[track_caller]
pub fn assert_says(message: &impl ToString, words: &[&str]) {
    let message = message.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

pub struct Run {
    pub parsed: Parsed,
    pub counters: Counters,
    pub rewinds: usize,
}

pub fn run(
    url: &str,
    bytes: &[u8],
    options: &Options,
    mut chunk_size: impl FnMut() -> usize,
) -> Run {
    let mut parser = Parser::new(Shard::new(url), options).unwrap();
    let (mut parsed, mut rest, mut rewinds) = (Parsed::default(), bytes, 0);
    loop {
        match parser.pull() {
            Ok(Pulled::Sample(sample)) => parsed.samples.push((&sample).into()),
            Ok(Pulled::Warning(warning)) => parsed.warnings.push(warning),
            Ok(Pulled::NeedInput) if rest.is_empty() => parser.finish(),
            Ok(Pulled::NeedInput) => {
                parser
                    .push(rest.split_off(..chunk_size().min(rest.len())).unwrap().to_vec().into());
            }
            Ok(Pulled::Rewind) => (rest, rewinds) = (bytes, rewinds + 1),
            outcome => {
                parsed.error = outcome.err();
                return Run { parsed, counters: parser.counters().clone(), rewinds };
            }
        }
    }
}

pub fn run_whole(bytes: &[u8], settings: &str) -> Run {
    run("s.tar", bytes, &options(settings), || usize::MAX)
}

/// Parses whole and in chunks, and checks that the chunking makes no difference.
#[track_caller]
pub fn parse(bytes: &[u8], settings: &str) -> Parsed {
    let whole = run_whole(bytes, settings).parsed;
    let smallest = if bytes.len() <= 1 << 17 { 1 } else { 97 };
    for size in [smallest, 511, 512, 4099] {
        let chunked = run("s.tar", bytes, &options(settings), || size).parsed;
        assert_eq!(
            (chunked.outline(), &chunked.error),
            (whole.outline(), &whole.error),
            "in chunks of {size}"
        );
        assert!(chunked == whole, "payloads or warnings differ in chunks of {size}");
    }
    whole
}

pub fn survey(mut survey: Survey, bytes: &[u8]) -> Outline {
    while survey.advance() != Wanted::Nothing {
        survey.push(bytes.to_vec().into());
        survey.finish();
    }
    survey.into_outline()
}

pub type Pack = fn(&[u8], u64) -> Vec<u8>;
