//! Turns JSON into the values of expressions.

use jiter::Peek;
pub(crate) use wds_media::json::{Parsed, Step, elements, find, members, next_raw, parser};

use crate::number::Number;
use crate::value::Value;

pub(crate) fn value(json: &[u8]) -> Parsed<Value> {
    let mut parser = parser(json);
    let value = match parser.peek()? {
        Peek::String => Value::Text(parser.known_str()?.to_owned()),
        peek => {
            let text = String::from_utf8_lossy(next_raw(&mut parser)?);
            match peek {
                Peek::Array | Peek::Object => Value::Nested(text.into()),
                Peek::True | Peek::False => Value::Bool(peek == Peek::True),
                _ => Number::parse(&text).map_or(Value::Null, Value::Number),
            }
        }
    };
    parser.finish().map(|()| value)
}
