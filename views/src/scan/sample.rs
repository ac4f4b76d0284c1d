//! Looks up the terms of expressions in one sample.

use std::borrow::Cow;

use wds_core::codec::{self, Codec, bad_field};
use wds_core::options::OnDuplicate;
use wds_core::survey::{Entry, Payload};
use wds_core::{Error, Options, Result};
use wds_io::tools::Cursor;

use super::header;
use super::notes::TermNotes;
use crate::expression::{Header, Term};
use crate::json::{self, Step};
use crate::value::Value;

/// One sample of a dataset, in each of the files that the scan reads.
pub(super) struct Sample<'a> {
    pub number: u64,
    /// Its place among the samples of its shard that belong to the dataset.
    pub position: u64,
    pub shard_name: &'a str,
    /// For each of the dataset's measures that is used, those of the whole shard.
    pub measures: &'a [Vec<u64>],
    pub parts: &'a [Part<'a>],
    pub options: &'a Options,
}

/// One file of a shard, and the sample that the scan has reached in it.
pub(super) struct Part<'a> {
    /// 0 for the shard itself, and then its companions.
    pub layer: usize,
    pub url: String,
    pub cursor: Cursor<'a>,
    pub entry: Option<Entry>,
}

struct Field<'a> {
    name: &'a str,
    part: &'a Part<'a>,
    payload: Payload,
    /// Unless the scan has skipped them.
    bytes: Option<&'a [u8]>,
}

impl Sample<'_> {
    pub fn key(&self) -> &[u8] {
        self.parts.first().and_then(|part| part.entry.as_ref()).map_or(&[], |entry| &entry.key)
    }

    pub fn look_up(&self, term: &Term, notes: &mut TermNotes) -> Result<Value> {
        let name = match term {
            Term::Key => return Ok(Value::Text(String::from_utf8_lossy(self.key()).into())),
            Term::ExactKey => return Ok(Value::Bytes(self.key().to_vec())),
            Term::Shard => return Ok(Value::Text(self.shard_name.into())),
            Term::Number => return Ok(Value::whole(self.number)),
            Term::Measure(place) => {
                return Ok(Value::measured(f64::from_bits(
                    self.measures[*place][self.position as usize],
                )));
            }
            Term::Field(name, _)
            | Term::Payload(name)
            | Term::Bytes(name)
            | Term::Header(name, _) => name,
        };
        let Some(field) = self.field(name) else { return Ok(Value::Null) };
        let value = match term {
            Term::Field(_, path) => field.value(path, notes, self.options),
            Term::Header(_, header) => field.header(header, self.options),
            Term::Payload(_) => Ok(Value::Bytes(field.bytes.unwrap_or_default().to_vec())),
            _ => Ok(Value::whole(field.payload.size)),
        };
        value.map_err(|error| {
            error.in_shard(&field.part.url).in_member(&[self.key(), b".", name.as_bytes()].concat())
        })
    }

    fn field<'a>(&'a self, name: &'a str) -> Option<Field<'a>> {
        self.parts.iter().find_map(|part| {
            let entry = part.entry.as_ref()?;
            let (_, payload) =
                entry.fields.iter().flatten().find(|(own, _)| own == name.as_bytes())?;
            let mut kept = entry.payloads.iter().filter(|(own, _)| own == name.as_bytes());
            let kept = if self.options.on_duplicate == OnDuplicate::Last {
                kept.next_back()
            } else {
                kept.next()
            };
            Some(Field { name, part, payload: *payload, bytes: kept.map(|(_, bytes)| &bytes[..]) })
        })
    }
}

impl Field<'_> {
    /// An empty field is what `on_missing = empty` leaves, so it counts as null unless it is text.
    fn value(&self, path: &[Step], notes: &mut TermNotes, options: &Options) -> Result<Value> {
        let (name, stored) = (self.name.as_bytes(), self.bytes.unwrap_or_default());
        let bytes = if stored.is_empty() {
            Cow::Borrowed(stored)
        } else {
            codec::unwrapped(name, stored, options)?
        };
        let value = match Codec::of(name) {
            Codec::Json | Codec::Integer if bytes.is_empty() => Value::Null,
            Codec::Json => self
                .in_json(&bytes, path, notes)
                .map_err(|error| bad_field(format!("this is no JSON: {error}")))?,
            Codec::Integer => Value::whole(codec::integer(&bytes)?),
            Codec::Bytes if codec::text(&bytes).is_err() => {
                let remedy =
                    format!("Use bytes({0}), width({0}), height({0}) or seconds({0})", self.name);
                return Err(Error::usage("this field holds neither text nor a number", remedy));
            }
            _ => Value::Text(codec::text(&bytes)?.trim_start_matches('\u{feff}').into()),
        };
        notes.note(&value);
        Ok(value)
    }

    fn in_json(&self, bytes: &[u8], path: &[Step], notes: &mut TermNotes) -> json::Parsed<Value> {
        match json::find(bytes, path)? {
            Ok(found) => {
                notes.is_found = true;
                return json::value(found);
            }
            Err(_) if notes.is_found => {}
            Err((parent, steps)) => {
                let start = Term::spelled(self.name, &path[..steps]);
                if !json::members(parent, |name, _| notes.note_other(|| format!("{start}.{name}")))?
                {
                    notes.note_other(|| start);
                }
            }
        }
        Ok(Value::Null)
    }

    fn header(&self, header: &Header, options: &Options) -> Result<Value> {
        if self.payload.size == 0 {
            return Ok(Value::Null);
        }
        let read =
            |bytes: &[u8], is_whole| header::read((self.name, header), (bytes, is_whole), options);
        if let Some(bytes) = self.bytes {
            let bytes = codec::unwrapped(self.name.as_bytes(), bytes, options)?;
            return Ok(read(&bytes, true)?.unwrap_or_default());
        }
        for length in header::TRIED_LENGTHS {
            let is_whole = length >= self.payload.size;
            match read(&self.part.cursor.read(self.payload, length)?, is_whole) {
                Ok(None) | Err(_) if !is_whole => {}
                outcome => return Ok(outcome?.unwrap_or_default()),
            }
        }
        Ok(Value::Null)
    }
}
