//! Finds values in JSON as Python writes it, with NaN and numbers of any size, and builds no tree.

use jiter::{Jiter, JiterError, Peek};

/// What the parser gives, or why the text is no JSON.
pub type Parsed<T> = Result<T, JiterError>;

/// One step of a path such as `json.tags[1]`.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Of an object.
    Member(String),
    /// As in SQL, the first is 1 and the last is -1.
    Element(i64),
}

/// It passes over a byte order mark.
pub fn parser(json: &[u8]) -> Jiter<'_> {
    Jiter::new(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)).with_allow_inf_nan()
}

/// The text of the next value.
pub fn next_raw<'a>(parser: &mut Jiter<'a>) -> Parsed<&'a [u8]> {
    let peek = parser.peek()?;
    let start = parser.current_index();
    parser.known_skip(peek).map(|()| parser.slice_to_current(start))
}

/// Gives the name and the text of each member, if the JSON is an object. Returns whether it is.
pub fn members<'a>(json: &'a [u8], mut each: impl FnMut(&str, &'a [u8])) -> Parsed<bool> {
    let (mut parser, mut name) = (parser(json), String::new());
    if parser.peek()? != Peek::Object {
        return parser.next_skip().and_then(|()| parser.finish()).map(|()| false);
    }
    let mut next = parser.known_object()?;
    while let Some(found) = next {
        found.clone_into(&mut name);
        each(&name, next_raw(&mut parser)?);
        next = parser.next_key()?;
    }
    parser.finish().map(|()| true)
}

/// The text of each element, if the JSON is a list.
pub fn elements(json: &[u8]) -> Parsed<Option<Vec<&[u8]>>> {
    let (mut parser, mut elements) = (parser(json), Vec::new());
    if parser.peek()? != Peek::Array {
        return Ok(None);
    }
    let mut next = parser.known_array()?;
    while next.is_some() {
        elements.push(next_raw(&mut parser)?);
        next = parser.array_step()?;
    }
    parser.finish().map(|()| Some(elements))
}

/// The part in which a path's next step was not found, and how many steps led there.
type DeadEnd<'a> = (&'a [u8], usize);

/// The text at a path.
pub fn find<'a>(mut json: &'a [u8], path: &[Step]) -> Parsed<Result<&'a [u8], DeadEnd<'a>>> {
    for (taken, step) in path.iter().enumerate() {
        let mut found = None;
        match step {
            // As in Python, the last of two members with one name counts.
            Step::Member(wanted) => {
                members(json, |name, raw| found = (name == wanted).then_some(raw).or(found))?;
            }
            Step::Element(place) => {
                let all = elements(json)?.unwrap_or_default();
                let index = if *place > 0 { place - 1 } else { all.len() as i64 + place };
                found = usize::try_from(index).ok().and_then(|index| all.get(index).copied());
            }
        }
        match found {
            Some(raw) => json = raw,
            None => return Ok(Err((json, taken))),
        }
    }
    Ok(Ok(json))
}
