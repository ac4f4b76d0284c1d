//! Errors, options and numbers as they cross to and from JavaScript.

use wasm_bindgen::prelude::*;
use wds_core::survey::Finding;
use wds_core::{Error, Kind, Options};

#[wasm_bindgen(raw_module = "../errors.js")]
extern "C" {
    #[wasm_bindgen(js_name = errorFrom)]
    fn error_from(message: &str, parts: &str) -> JsValue;
    #[wasm_bindgen(js_name = findingFrom)]
    fn finding_from(error: JsValue, severity: &str, count: f64) -> JsValue;
}

/// An error on its way to being thrown.
pub struct Thrown(Error);

pub type Outcome<T = ()> = Result<T, Thrown>;

impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Thrown> for JsValue {
    fn from(Thrown(error): Thrown) -> Self {
        to_js(&error)
    }
}

pub fn to_js(error: &Error) -> JsValue {
    error_from(&error.to_string(), &serde_json::to_string(error).unwrap_or_default())
}

pub fn findings_to_js(findings: impl IntoIterator<Item = Finding>) -> Vec<JsValue> {
    let convert = |found: Finding| {
        finding_from(to_js(&found.cause), found.severity.name(), found.count as f64)
    };
    findings.into_iter().map(convert).collect()
}

pub fn from_js(kind: &str, problem: &str, remedy: &str) -> Error {
    Error::new(Kind::named(kind).unwrap_or(Kind::Io), problem, remedy)
}

/// Makes an error of the host's, in the form of the core's own.
#[wasm_bindgen(unchecked_return_type = "import('../errors.js').WdsError")]
pub fn failure(kind: &str, problem: &str, remedy: &str, shard: Option<String>) -> JsValue {
    to_js(
        &shard
            .into_iter()
            .fold(from_js(kind, problem, remedy), |error, shard| error.in_shard(&shard)),
    )
}

/// From names and values in turn.
pub fn options(pairs: &[String]) -> Outcome<Options> {
    let mut options = Options::default();
    for [name, value] in pairs.as_chunks().0 {
        options.set(name, value)?;
    }
    Ok(options)
}

/// Each option's name, topic and form in turn.
#[wasm_bindgen(js_name = describeOptions)]
pub fn describe_options() -> Vec<String> {
    let describe = |option: wds_core::options::Description| {
        let form = option.value_hint.unwrap_or_default();
        [option.name.into(), format!("{:?}", option.topic), form.into()]
    };
    Options::describe().into_iter().flat_map(describe).collect()
}

pub fn whole(number: f64) -> Outcome<u64> {
    let integer = number as u64;
    if integer as f64 == number {
        return Ok(integer);
    }
    Err(Error::usage("a number is negative or not whole", "Give a whole number, 0 or more").into())
}
