//! The grammar of the option `decode`: entries of the form `[NAME=]FIELD[;FIELD][:DECODER][(SETTINGS)]`.

use std::str::FromStr;

use wds_core::codec::Element;
use wds_core::{Error, Result};

pub(crate) struct Entry<'a> {
    pub name: String,
    pub alternatives: Vec<String>,
    pub decoder: Option<&'a str>,
    pub settings: Settings<'a>,
}

/// Each is taken out as it is understood, so that what remains is a mistake.
pub(crate) struct Settings<'a> {
    entry: &'a str,
    given: Vec<(&'a str, &'a str)>,
    known: Vec<&'static str>,
}

pub(crate) fn entries(text: &str) -> Result<Vec<Entry<'_>>> {
    between_commas(text).map(entry).collect()
}

/// The parts that are not empty. A comma in brackets or in double quotes ends none.
fn between_commas(text: &str) -> impl Iterator<Item = &str> {
    let (mut is_in_brackets, mut is_quoted) = (false, false);
    let ends_part = move |letter| {
        match letter {
            '"' => is_quoted = !is_quoted,
            '(' | ')' if !is_quoted => is_in_brackets = letter == '(',
            _ => {}
        }
        letter == ',' && !is_in_brackets && !is_quoted
    };
    text.split(ends_part).map(str::trim).filter(|part| !part.is_empty())
}

fn entry(text: &str) -> Result<Entry<'_>> {
    let malformed = || {
        Error::usage(
            format!("\"{text}\" is no column"),
            "Write `decode` as in image=jpg;png(size=224, crop=random), age:integer",
        )
    };
    let (head, settings) = match text.split_once('(') {
        Some((head, rest)) => (head, rest.strip_suffix(')').ok_or_else(malformed)?),
        None => (text, ""),
    };
    let (head, decoder) =
        head.split_once(':').map_or((head, None), |(head, decoder)| (head, Some(decoder.trim())));
    let (name, fields) =
        head.split_once('=').map_or((None, head), |(name, fields)| (Some(name.trim()), fields));
    let alternatives: Vec<_> = fields.split(';').map(|field| field.trim().to_lowercase()).collect();
    let name = name.unwrap_or(&alternatives[0]).to_owned();
    if alternatives
        .iter()
        .chain([&name])
        .any(|name| name.is_empty() || name.contains(['\0', ')', '=']))
    {
        return Err(malformed());
    }
    let given = between_commas(settings).map(|it| it.split_once('=').unwrap_or((it, "true")));
    let given = given.map(|(name, value)| (name.trim(), value.trim())).collect();
    Ok(Entry {
        name,
        alternatives,
        decoder,
        settings: Settings { entry: text, given, known: Vec::new() },
    })
}

impl<'a> Settings<'a> {
    /// `expected` completes "Give it ...".
    pub fn take<T>(
        &mut self,
        name: &'static str,
        expected: &str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(name);
        let value = match Vec::from_iter(self.given.extract_if(.., |(given, _)| *given == name))[..]
        {
            [] => return Ok(None),
            [(_, value)] => value,
            _ => return Err(self.mistake(&format!("{name} is set twice"), "Keep one")),
        };
        parse(value).map(Some).ok_or_else(|| {
            self.mistake(
                &format!("\"{value}\" is no value for {name}"),
                &format!("Give it {expected}"),
            )
        })
    }

    pub fn switch(&mut self, name: &'static str) -> Result<bool> {
        Ok(self
            .take(name, "no value, or true or false", |value| value.to_lowercase().parse().ok())?
            .unwrap_or(false))
    }

    pub fn choice<T: Copy>(
        &mut self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let find =
            |value| choices.iter().find(|(name, _)| *name == value).map(|(_, choice)| *choice);
        self.take(name, &format!("one of {}", names.join(", ")), find)
    }

    pub fn count(&mut self, name: &'static str, most: u64) -> Result<Option<u64>> {
        self.take(name, &format!("a whole number from 1 to {most}"), |value| {
            value.parse().ok().filter(|count| (1..=most).contains(count))
        })
    }

    pub fn element(&mut self) -> Result<Option<Element>> {
        self.take(
            "dtype",
            "a NumPy type such as uint8, int64, float16, bfloat16 or float32",
            Element::named,
        )
    }

    pub fn float_element(&mut self) -> Result<Option<Element>> {
        use Element::{Bfloat16, Float16, Float32};
        self.choice("dtype", &[("float32", Float32), ("float16", Float16), ("bfloat16", Bfloat16)])
    }

    pub fn probability(&mut self, name: &'static str) -> Result<Option<f64>> {
        self.take(name, "a probability from 0 to 1", |text| {
            text.parse().ok().filter(|number| (0.0..=1.0).contains(number))
        })
    }

    /// Whether any of these is given and has not been taken.
    pub fn has_any(&self, names: &[&str]) -> bool {
        self.given.iter().any(|(name, _)| names.contains(name))
    }

    pub fn has_other_than(&self, names: &[&str]) -> bool {
        self.given.iter().any(|(name, _)| !names.contains(name))
    }

    /// Fails if any of these is given, since `needed` is not.
    pub fn refuse(&self, names: &[&str], needed: &str) -> Result<()> {
        match self.given.iter().find(|(name, _)| names.contains(name)) {
            Some((name, _)) => Err(self.mistake(&format!("{name} needs {needed}"), "Add that")),
            None => Ok(()),
        }
    }

    pub fn mistake(&self, problem: &str, remedy: &str) -> Error {
        Error::usage(format!("in the column \"{}\", {problem}", self.entry), remedy)
    }

    pub fn finish(self) -> Result<()> {
        let Some((name, _)) = self.given.first() else { return Ok(()) };
        Err(self.mistake(
            &format!("there is no setting \"{name}\""),
            &format!("Use one of {}", self.known.join(", ")),
        ))
    }
}

/// Numbers with a separator between them.
pub(crate) fn list<T: FromStr>(text: &str, separator: char) -> Option<Vec<T>> {
    text.split(separator).map(|number| number.trim().parse().ok()).collect()
}
