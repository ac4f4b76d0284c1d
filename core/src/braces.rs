//! Brace lists such as `train-{000..999}.tar`. Any expansion is computed from its number alone.

use std::fmt::Write;

use crate::{Error, Options, Result};

const DEEPEST: usize = 32;

/// A sequence of parts. The last one varies fastest.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    parts: Vec<Part>,
    /// The number of expansions. It saturates, and is then past every limit.
    count: u64,
}

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Numbers { first: i128, step: i128, count: u64, width: usize },
    Choice(Vec<Pattern>),
}

impl Pattern {
    pub fn literal(text: &str) -> Self {
        Self::of(vec![Part::Text(text.to_owned())])
    }

    /// The error says what is wrong with the braces.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        Self::parse_at(text, 0)
    }

    /// Surrounds every expansion with text that is taken as it is.
    pub fn between(mut self, before: &str, after: &str) -> Self {
        self.parts.insert(0, Part::Text(before.to_owned()));
        self.parts.push(Part::Text(after.to_owned()));
        self
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn get(&self, number: u64) -> String {
        let mut text = String::new();
        self.write(number, &mut text);
        text
    }

    fn of(parts: Vec<Part>) -> Self {
        Self { count: parts.iter().map(Part::count).fold(1, u64::saturating_mul), parts }
    }

    fn parse_at(mut text: &str, depth: usize) -> Result<Self, &'static str> {
        if depth > DEEPEST {
            return Err("its braces are nested too deeply");
        }
        let mut parts = Vec::new();
        while let Some(open) = find_outside_braces(text, |byte| byte != b',') {
            let rest = text[open..].strip_prefix('{').ok_or("it has a } without a {")?;
            let close =
                find_outside_braces(rest, |byte| byte == b'}').ok_or("it has a { without a }")?;
            parts.push(Part::Text(unescape(&text[..open])));
            parts.push(Part::parse(&rest[..close], depth + 1)?);
            text = &rest[close + 1..];
        }
        parts.push(Part::Text(unescape(text)));
        Ok(Self::of(parts))
    }

    fn write(&self, number: u64, text: &mut String) {
        let mut stride = self.count;
        for part in &self.parts {
            stride = (stride / part.count()).max(1);
            part.write(number / stride % part.count(), text);
        }
    }
}

impl Part {
    fn parse(mut inside: &str, depth: usize) -> Result<Self, &'static str> {
        if let Some(range) = Self::range(inside) {
            return Ok(range);
        }
        let mut choices = Vec::new();
        while let Some(comma) = find_outside_braces(inside, |byte| byte == b',') {
            choices.push(Pattern::parse_at(&inside[..comma], depth)?);
            inside = &inside[comma + 1..];
        }
        let last = Pattern::parse_at(inside, depth)?;
        // Braces with neither a range nor a comma stand for themselves.
        choices.push(if choices.is_empty() { last.between("{", "}") } else { last });
        Ok(Self::Choice(choices))
    }

    fn range(inside: &str) -> Option<Self> {
        let (from, to, step) = match inside.splitn(4, "..").collect::<Vec<_>>()[..] {
            [from, to] => (from, to, 1),
            [from, to, step] => (from, to, integer(step)?.abs().max(1)),
            _ => return None,
        };
        let walk = |first: i128, last: i128| {
            let count = u64::try_from(first.abs_diff(last) / step as u128 + 1).unwrap_or(u64::MAX);
            (if first <= last { step } else { -step }, count)
        };
        if let (Some(first), Some(last)) = (integer(from), integer(to)) {
            let is_padded =
                |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
            let width = if is_padded(from) || is_padded(to) { from.len().max(to.len()) } else { 0 };
            let (step, count) = walk(first, last);
            return Some(Self::Numbers { first, step, count, width });
        }
        let letters: Vec<String> = ('A'..='Z').chain('a'..='z').map(String::from).collect();
        let place =
            |end: &str| letters.iter().position(|letter| letter == end).map(|place| place as i128);
        let (first, last) = (place(from)?, place(to)?);
        let (step, count) = walk(first, last);
        let letter =
            |number| Pattern::literal(&letters[(first + step * i128::from(number)) as usize]);
        Some(Self::Choice((0..count).map(letter).collect()))
    }

    fn count(&self) -> u64 {
        match self {
            Self::Text(_) => 1,
            Self::Numbers { count, .. } => *count,
            Self::Choice(choices) => {
                choices.iter().map(Pattern::count).fold(0, u64::saturating_add)
            }
        }
    }

    fn write(&self, mut number: u64, text: &mut String) {
        match self {
            Self::Text(literal) => text.push_str(literal),
            Self::Numbers { first, step, width, .. } => {
                let _ = write!(text, "{:0width$}", first + step * i128::from(number));
            }
            Self::Choice(choices) => {
                for choice in choices {
                    if number < choice.count {
                        return choice.write(number, text);
                    }
                    number -= choice.count;
                }
            }
        }
    }
}

/// Thirty digits keep all the arithmetic within an `i128`.
fn integer(text: &str) -> Option<i128> {
    (text.len() <= 30 && !text.starts_with('+')).then(|| text.parse().ok())?
}

/// The first unescaped brace or comma that `accepts`, outside any braces that open on the way.
fn find_outside_braces(text: &str, accepts: impl Fn(u8) -> bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0usize;
    for (position, &byte) in bytes.iter().enumerate() {
        if !matches!(byte, b'{' | b'}' | b',') || bytes[..position].ends_with(b"\\") {
            continue;
        }
        match byte {
            _ if depth == 0 && accepts(byte) => return Some(position),
            b'{' => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// A backslash escapes only braces and commas, so that Windows paths and shell commands keep theirs.
fn unescape(text: &str) -> String {
    text.replace("\\{", "{").replace("\\}", "}").replace("\\,", ",")
}

pub(crate) fn parse_pattern(text: &str) -> Result<Pattern> {
    Pattern::parse(text).map_err(|why| {
        let problem = format!("this source is no brace list: {why}");
        Error::usage(problem, "Write a literal brace as \\{ or \\}")
    })
}

/// For the brace lists inside other programs' indexes.
pub fn expand_braces(text: &str, options: &Options) -> Result<Vec<String>> {
    let pattern = parse_pattern(text)?;
    options.check_shard_count(pattern.count())?;
    Ok((0..pattern.count()).map(|number| pattern.get(number)).collect())
}
