//! Members of a JSON field, as the text, numbers and arrays that columns hold.

use jiter::{JiterError, Peek};
use wds_core::codec::{self, Element, bad_field};
use wds_core::text::printable;
use wds_core::{Error, Kind, Options, Result, Sample};

use crate::json::{self, Step};
use crate::numbers::Number;

/// As many as NumPy allows.
const MOST_AXES: usize = 64;

/// The way to a member, as in `meta.tags[1]`.
pub(crate) struct Path {
    text: String,
    steps: Vec<Step>,
}

impl Path {
    pub const EXPECTED: &str = "a member such as caption, meta.label, \"a.name.with.dots\" or tags[1], whose lists count from 1";

    pub fn parse(text: &str) -> Option<Self> {
        let (mut rest, mut steps) = (text, Vec::new());
        while !rest.is_empty() {
            let step;
            (step, rest) = if let Some(inside) = rest.strip_prefix('[') {
                let (place, after) = inside.split_once(']')?;
                (Step::Element(place.trim().parse().ok().filter(|place| *place != 0)?), after)
            } else {
                let name = if steps.is_empty() { rest } else { rest.strip_prefix('.')? };
                let (name, after) = match name.strip_prefix('"') {
                    Some(quoted) => quoted.split_once('"')?,
                    None => name.split_at(name.find(['.', '[']).unwrap_or(name.len())),
                };
                (Step::Member(Some(name).filter(|name| !name.is_empty())?.into()), after)
            };
            steps.push(step);
        }
        Some(Self { text: text.into(), steps })
    }

    /// The member's text. One that is null counts as missing.
    pub fn find<'a>(&self, document: &'a [u8]) -> Result<&'a [u8]> {
        let problem = match json::find(document, &self.steps).map_err(no_json)? {
            Ok(b"null") => format!("the member {} is null", self.text),
            Ok(found) => return Ok(found),
            Err((parent, _)) => {
                let mut names = Vec::new();
                json::members(parent, |name, _| {
                    names.push(printable(name.as_bytes()).into_owned())
                })
                .map_err(no_json)?;
                names.truncate(50);
                format!("this JSON has no member {}, only [{}]", self.text, names.join(", "))
            }
        };
        Err(Error::new(
            Kind::MissingField,
            problem,
            "Correct the path, or set `on_missing` to skip or empty",
        ))
    }
}

/// The number that a name such as `json.offset` stands for in a sample.
pub(crate) fn number_in(sample: &Sample, name: &str, options: &Options) -> Result<f64> {
    // A field's name may hold dots, so the longest start that is a field counts as one.
    let ends = name.match_indices(['.', '[']).map(|(end, _)| end).chain([name.len()]);
    let found = ends.rev().find_map(|end| {
        let path = Path::parse(name[end..].trim_start_matches('.'))?;
        Some((&name[..end], sample.get(name[..end].to_lowercase())?, path))
    });
    let (field, bytes, path) = found.ok_or_else(|| {
        let problem = format!("this sample has no field for {name}");
        Error::new(
            Kind::MissingField,
            problem,
            "Check `decode` against `fields`, or set `on_missing` to skip or empty",
        )
    })?;
    let document = codec::unwrapped(field.as_bytes(), bytes, options)?;
    number(path.find(&document)?).map(Number::real)
}

/// Nothing if the member is no string.
pub(crate) fn string(member: &[u8]) -> Result<Option<String>> {
    let mut parser = json::parser(member);
    match parser.peek().map_err(no_json)? {
        Peek::String => Ok(Some(parser.known_str().map_err(no_json)?.into())),
        _ => Ok(None),
    }
}

pub(crate) fn text(member: &[u8]) -> Result<String> {
    string(member)?.ok_or_else(|| is_no("text", member))
}

/// Tables often leave their numbers in quotes, and their flags as true and false.
pub(crate) fn number(member: &[u8]) -> Result<Number> {
    let text = codec::text(member)?.trim_start_matches('\u{feff}').trim().trim_matches('"');
    match text {
        "true" | "false" => Ok(Number::Whole((text == "true").into())),
        _ => Number::parse(text).ok_or_else(|| is_no("number", member)),
    }
}

/// The shape and the numbers of a list of lists. An empty list cannot tell its further axes.
pub(crate) fn array(member: &[u8], element: Element, limit: u64) -> Result<(Vec<u64>, Vec<u8>)> {
    let mut reader =
        ArrayReader { element, limit, shape: Vec::new(), axes: None, data: Vec::new() };
    let mut parser = json::parser(member);
    reader.read(&mut parser, 0)?;
    parser.finish().map_err(no_json)?;
    Ok((reader.shape.into_iter().flatten().collect(), reader.data))
}

struct ArrayReader {
    element: Element,
    limit: u64,
    /// An axis has its length once its first list has ended.
    shape: Vec<Option<u64>>,
    /// How deep the first number lay.
    axes: Option<usize>,
    data: Vec<u8>,
}

impl ArrayReader {
    fn read(&mut self, parser: &mut jiter::Jiter, depth: usize) -> Result<()> {
        let ragged =
            || bad_field("these lists are of unequal lengths or depths, so they are no array");
        if parser.peek().map_err(no_json)? != Peek::Array {
            if *self.axes.get_or_insert(depth) != depth || self.shape.len() != depth {
                return Err(ragged());
            }
            let size = self.data.len() as u64;
            crate::value::check_size(|| "this list".into(), size, self.limit)?;
            let member = json::next_raw(parser).map_err(no_json)?;
            return number(member)?.write_unrounded(self.element, &mut self.data);
        }
        if depth >= self.axes.unwrap_or(MOST_AXES) {
            return Err(ragged());
        }
        self.shape.resize(self.shape.len().max(depth + 1), None);
        let (mut next, mut length) = (parser.known_array().map_err(no_json)?, 0);
        while next.is_some() {
            self.read(parser, depth + 1)?;
            (next, length) = (parser.array_step().map_err(no_json)?, length + 1);
        }
        if *self.shape[depth].get_or_insert(length) == length { Ok(()) } else { Err(ragged()) }
    }
}

fn is_no(what: &str, member: &[u8]) -> Error {
    bad_field(format!("{} is no {what}", printable(&member[..member.len().min(40)])))
}

fn no_json(error: JiterError) -> Error {
    bad_field(format!("this is no JSON: {error}"))
}
