//! Parquet, of which only the wanted columns are read.

use std::fs::File;
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use wds_core::Result;
use wds_io::tools::cannot;

use super::rows::{EachRow, Row, Wanted, bad_list};
use crate::number::Number;
use crate::value::Value;

pub(super) fn read(path: &Path, wanted: &Wanted, each: EachRow) -> Result<()> {
    let malformed = |error: ParquetError| {
        bad_list(
            format!("this Parquet file cannot be read: {error}"),
            "Write it again, with Snappy, gzip, LZ4 or zstd if it is compressed",
        )
    };
    let file = File::open(path).map_err(|error| cannot("open the file", &error))?;
    let reader = SerializedFileReader::new(file).map_err(malformed)?;
    let schema = reader.metadata().file_metadata().schema();
    let names: Vec<_> = schema.get_fields().iter().map(|column| column.name().to_owned()).collect();
    let (key, columns) = wanted.places(&names)?;
    let mut read: Vec<_> = columns.iter().map(|(place, _)| *place).chain([key]).collect();
    read.sort_unstable();
    read.dedup();
    let types = read.iter().map(|place| schema.get_fields()[*place].clone()).collect();
    let projection =
        Type::group_type_builder(schema.name()).with_fields(types).build().map_err(malformed)?;
    for (origin, row) in (1..).zip(reader.get_row_iter(Some(projection)).map_err(malformed)?) {
        let row = row.map_err(malformed)?.into_columns();
        let cell = |place: usize| value(&row[read.partition_point(|other| *other < place)].1);
        let cells = columns.iter().map(|(place, name)| (name.as_str(), cell(*place))).collect();
        each(Row { key: cell(key), cells, origin })?;
    }
    Ok(())
}

fn value(field: &Field) -> Value {
    let parsed = |text: &str| Number::parse(text).map_or(Value::Null, Value::Number);
    match field {
        Field::Str(text) => Value::Text(text.clone()),
        Field::Bytes(bytes) => Value::Bytes(bytes.data().to_vec()),
        Field::Double(float) => Value::measured(*float),
        // By way of its text, 0.3 stays 0.3 and does not become 0.30000001192092896.
        Field::Float(float) => parsed(&format!("{float:?}")),
        _ => match field.to_json_value() {
            serde_json::Value::Null => Value::Null,
            serde_json::Value::Bool(truth) => Value::Bool(truth),
            serde_json::Value::Number(number) => parsed(&number.to_string()),
            serde_json::Value::String(text) if matches!(field, Field::Decimal(_)) => parsed(&text),
            serde_json::Value::String(text) => Value::Text(text),
            nested => Value::Nested(nested.to_string()),
        },
    }
}
