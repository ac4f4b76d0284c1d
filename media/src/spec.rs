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
    let mut is_in_settings = false;
    let ends_entry = |letter| {
        is_in_settings = (is_in_settings || letter == '(') && letter != ')';
        letter == ',' && !is_in_settings
    };
    text.split(ends_entry).map(str::trim).filter(|text| !text.is_empty()).map(entry).collect()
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
    let given = settings.split(',').map(str::trim).filter(|setting| !setting.is_empty());
    let given = given.map(|setting| setting.split_once('=').unwrap_or((setting, "true")));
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
        self.take("dtype", "a NumPy type such as uint8, int64, float16 or float32", Element::named)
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
