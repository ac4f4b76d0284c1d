//! The size of a picture, the duration of a sound and the length of an array, from as few bytes as tell them.

use wds_core::codec::{self, Codec, bad_field};
use wds_core::{Error, Options, Result};

use crate::expression::Header;
use crate::value::{Value, listed};

/// How much is read of a payload, one try after another. A photo's thumbnail comes before its size.
pub(super) const TRIED_LENGTHS: [u64; 3] = [4 << 10, 128 << 10, u64::MAX];

/// It fails or gives nothing if it needs more of the payload than its start.
pub(super) fn read(
    (field, header): (&str, &Header),
    (bytes, is_whole): (&[u8], bool),
    options: &Options,
) -> Result<Option<Value>> {
    let codec = Codec::of(field.as_bytes());
    Ok(match header {
        Header::Width | Header::Height => {
            let size = imagesize::blob_size(bytes)
                .map_err(|_| bad_field("this is no picture, or its header is damaged"))?;
            Some(Value::whole(
                if *header == Header::Width { size.width } else { size.height } as u64
            ))
        }
        Header::Seconds => wds_media::seconds(bytes, is_whole)?.map(Value::measured),
        Header::Length(_) if codec == Codec::Npy => Some(first_axis(&codec::npy_shape(bytes)?)),
        Header::Length(_) if !is_whole => None,
        Header::Length(Some(name)) => {
            let array = codec.array_named(name, bytes, options)?;
            let names =
                || listed(codec.arrays(bytes, options).iter().flatten().map(|array| &array.name));
            let missing = || bad_field(format!("it has no array {name}, but these: {}", names()));
            Some(first_axis(&array.ok_or_else(missing)?.shape))
        }
        Header::Length(None) => {
            let arrays = codec.arrays(bytes, options)?;
            let mut lengths = arrays.iter().map(|array| first_axis(&array.shape));
            let first = lengths.next().unwrap_or_default();
            if lengths.any(|length| length != first) {
                let problem = format!(
                    "its arrays differ in length: {}",
                    listed(arrays.iter().map(|it| &it.name))
                );
                return Err(Error::usage(problem, format!("Name one, as in length({field}.NAME)")));
            }
            Some(first)
        }
    })
}

fn first_axis(shape: &[u64]) -> Value {
    shape.first().map_or(Value::Null, |length| Value::whole(*length))
}
