//! Columns with one number for each sample: labels and scores.

use std::collections::HashMap;

use wds_core::Result;
use wds_core::codec::{self, Element, bad_field};
use wds_core::text::printable;

use crate::members;
use crate::spec::Settings;
use crate::value::Value;

/// The number of each class, by its name.
pub(crate) type Classes = HashMap<String, i64>;

pub(crate) enum IntegerColumn {
    /// It holds numbers. A name is looked up in the manifest, if that has classes.
    Numbers,
    /// It holds the names of the manifest's classes.
    ManifestClasses,
    Listed(Classes),
}

pub(crate) fn numbered<'a>(names: impl Iterator<Item = &'a str>) -> Classes {
    names.map(String::from).zip(0..).collect()
}

impl IntegerColumn {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let expected = "no value for those of the manifest, or different names, as in cat;dog";
        let column = settings.take("classes", expected, |list| {
            let classes = numbered(list.split(';').map(|name| name.trim().trim_matches('"')));
            let is_distinct = classes.len() == list.split(';').count();
            is_distinct
                .then(|| if list == "true" { Self::ManifestClasses } else { Self::Listed(classes) })
        })?;
        Ok(column.unwrap_or(Self::Numbers))
    }

    /// `is_member` says whether the bytes are a member of JSON, and not a whole field.
    pub fn decode(&self, bytes: &[u8], is_member: bool, of_manifest: &Classes) -> Result<Value> {
        let quoted = if is_member { members::string(bytes)? } else { None };
        let class_in = |classes: &Classes| {
            let plain =
                || codec::text(bytes).unwrap_or_default().trim_start_matches('\u{feff}').trim();
            let name = quoted.as_deref().unwrap_or_else(plain);
            classes.get(name).copied().ok_or_else(|| {
                let name = printable(&name.as_bytes()[..name.len().min(80)]);
                bad_field(format!("\"{name}\" is none of the {} classes", classes.len()))
                    .with_remedy("Give all names, as in classes=cat;dog, or leave the sample out")
            })
        };
        let number = match (self, &quoted) {
            (Self::Listed(classes), _) => class_in(classes),
            (Self::ManifestClasses, _) => class_in(of_manifest),
            (Self::Numbers, Some(text)) => class_in(of_manifest)
                .or_else(|unknown| codec::integer(text.as_bytes()).map_err(|_| unknown)),
            (Self::Numbers, None) if is_member => return number(bytes, Element::Int64),
            (Self::Numbers, None) => codec::integer(bytes).or_else(|error| {
                let remedy = "Read fractions as in cls:float, and names as in cls(classes=cat;dog)";
                class_in(of_manifest).map_err(|_| error.with_remedy(remedy))
            }),
        };
        Ok(Value::new(Element::Int64, vec![], number?.to_le_bytes().to_vec()))
    }
}

/// One number, from a whole field or from a member of JSON.
pub(crate) fn number(bytes: &[u8], element: Element) -> Result<Value> {
    let mut data = Vec::new();
    members::number(bytes)?.write_unrounded(element, &mut data)?;
    Ok(Value::new(element, vec![], data))
}
