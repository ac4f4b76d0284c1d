//! A table as Parquet, in row groups that fit the memory budget.

use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::format::{Format, Schema};
use crate::number::Number;
use crate::scan::ValueKind;
use crate::value::Value;

/// What a cell takes besides its text.
const CELL_SIZE: u64 = 64;

pub(super) struct Parquet<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    columns: Vec<Column>,
    held: u64,
    most_held: u64,
}

struct Column {
    /// 1 for a value, and 0 for a null.
    levels: Vec<i16>,
    values: Values,
}

enum Values {
    Bool(Vec<bool>),
    Whole(Vec<i64>),
    Float(Vec<f64>),
    Text(Vec<ByteArray>),
}

impl<W: Write + Send> Parquet<W> {
    pub fn new(out: W, schema: Schema, memory_budget: u64) -> io::Result<Self> {
        let (mut types, mut columns) = (Vec::new(), Vec::new());
        for (name, kind) in &schema {
            let (physical, values) = match kind {
                ValueKind::Bool => (Physical::BOOLEAN, Values::Bool(Vec::new())),
                ValueKind::Whole | ValueKind::Null => (Physical::INT64, Values::Whole(Vec::new())),
                ValueKind::Float => (Physical::DOUBLE, Values::Float(Vec::new())),
                ValueKind::Text => (Physical::BYTE_ARRAY, Values::Text(Vec::new())),
            };
            let logical = (*kind == ValueKind::Text).then_some(LogicalType::String);
            let builder =
                Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
            types.push(Arc::new(builder.with_logical_type(logical).build()?));
            columns.push(Column { levels: Vec::new(), values });
        }
        let root = Type::group_type_builder("samples").with_fields(types).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = SerializedFileWriter::new(out, Arc::new(root), Arc::new(properties))?;
        Ok(Self {
            writer,
            columns,
            held: 0,
            most_held: (memory_budget / 4).clamp(1 << 20, 64 << 20),
        })
    }

    fn write_group(&mut self) -> io::Result<()> {
        let mut group = self.writer.next_row_group()?;
        for Column { levels, values } in &mut self.columns {
            let Some(mut writer) = group.next_column()? else { break };
            let levels = take(levels);
            match values {
                Values::Bool(all) => {
                    writer.typed::<BoolType>().write_batch(&take(all), Some(&levels), None)
                }
                Values::Whole(all) => {
                    writer.typed::<Int64Type>().write_batch(&take(all), Some(&levels), None)
                }
                Values::Float(all) => {
                    writer.typed::<DoubleType>().write_batch(&take(all), Some(&levels), None)
                }
                Values::Text(all) => {
                    writer.typed::<ByteArrayType>().write_batch(&take(all), Some(&levels), None)
                }
            }?;
            writer.close()?;
        }
        self.held = 0;
        Ok(group.close().map(drop)?)
    }
}

impl<W: Write + Send> Format for Parquet<W> {
    fn write(&mut self, row: &[Value]) -> io::Result<()> {
        for (Column { levels, values }, value) in self.columns.iter_mut().zip(row) {
            levels.push(i16::from(!value.is_null()));
            self.held += CELL_SIZE;
            let number = || value.number().ok();
            match values {
                _ if value.is_null() => {}
                Values::Bool(all) => all.push(*value == Value::Bool(true)),
                Values::Whole(all) => {
                    all.push(number().and_then(Number::to_whole).unwrap_or(0) as i64)
                }
                Values::Float(all) => all.push(number().map_or(f64::NAN, Number::to_float)),
                Values::Text(all) => {
                    let text = value.text();
                    self.held += text.len() as u64;
                    all.push(text.as_ref().into());
                }
            }
        }
        if self.held >= self.most_held { self.write_group() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.held > 0 {
            self.write_group()?;
        }
        Ok(self.writer.close().map(drop)?)
    }
}
