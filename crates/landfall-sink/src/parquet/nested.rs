//! Nested values travel as JSON text. Here they become Parquet's lists, groups and maps, and text again.

use std::{ops::Range, sync::Arc};

use arrow_array::{Array, ArrayRef, BinaryArray, StringArray, builder::StringBuilder, cast::AsArray};
use arrow_json::{
    ReaderBuilder,
    reader::{ArrayDecoder, DecoderContext, DecoderFactory, Tape, TapeElement},
};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, TimeUnit};
use base64::{Engine, prelude::BASE64_STANDARD};
use landfall_core::{
    ColumnType, Error, Result, Structure,
    values::{ColumnView, write_json_string},
};

/// Every field of a structure takes room for each row, however many are null.
const PARSED_ROWS_MAX: usize = 1024;

/// The names inside lists and maps are those that the Parquet specification asks for.
pub fn arrow_field(name: &str, structure: &Structure) -> Field {
    match structure {
        Structure::Null => Field::new(name, DataType::Null, true),
        // The JSON reader knows zones only by their offsets.
        Structure::Value(ColumnType::TimestampTz) => {
            Field::new(name, DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())), true)
        }
        Structure::Value(column_type) => Field::new(name, column_type.arrow_type(), true),
        Structure::List(element) => Field::new_list(name, arrow_field("element", element), true),
        Structure::Record(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, field)| arrow_field(name, field)).collect();
            Field::new_struct(name, fields, true)
        }
        Structure::Map(key, value) => {
            let key = arrow_field("key", &Structure::Value(*key)).with_nullable(false);
            Field::new_map(name, "key_value", key, arrow_field("value", value), false, true)
        }
    }
}

/// Gives the structure that was written as `stored`, if any is.
pub fn structure_of(stored: &DataType) -> Option<Structure> {
    use ColumnType::{Boolean, Bytes, Date, Decimal, Float, Integer, Text, Time, Timestamp, TimestampTz};
    Some(match stored {
        DataType::Null => Structure::Null,
        DataType::List(element) => Structure::List(structure_of(element.data_type())?.into()),
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| Some((field.name().clone(), structure_of(field.data_type())?)));
            Structure::Record(fields.collect::<Option<_>>()?)
        }
        DataType::Map(entries, _) => {
            let Structure::Record(fields) = structure_of(entries.data_type())? else { return None };
            let [(_, Structure::Value(key)), (_, value)] = &fields[..] else { return None };
            Structure::Map(*key, value.clone().into())
        }
        DataType::Decimal128(precision, scale) => {
            Structure::Value(Decimal { precision: *precision, scale: u8::try_from(*scale).ok()? })
        }
        _ => {
            let plain = [Text, Integer, Float, Boolean, Date, Time, Timestamp, TimestampTz, Bytes];
            Structure::Value(plain.into_iter().find(|kind| kind.arrow_type() == *stored)?)
        }
    })
}

/// Turns the values of a json column into arrays of the type of `field`, a few rows at a time.
pub fn from_json<'a>(texts: &'a StringArray, field: &'a FieldRef) -> impl Iterator<Item = Result<ArrayRef>> + 'a {
    (0..texts.len()).step_by(PARSED_ROWS_MAX).map(move |start| {
        parse(&texts.slice(start, PARSED_ROWS_MAX.min(texts.len() - start)), field).map_err(|error| {
            let name = field.name();
            Error::file(format!("column {name} cannot be kept nested ({error}); set columns.{name}.type = \"json\""))
        })
    })
}

fn parse(texts: &StringArray, field: &FieldRef) -> Result<ArrayRef, ArrowError> {
    let mut decoder = ReaderBuilder::new_with_field(Arc::clone(field))
        .with_batch_size(texts.len() + 1)
        // Otherwise a field that the structure lacks would be dropped.
        .with_strict_mode(true)
        .with_decoder_factory(Arc::new(Base64))
        .build_decoder()?;
    for text in texts {
        decoder.decode(text.unwrap_or("null").as_bytes())?;
        decoder.decode(b"\n")?;
    }
    let rows = decoder.flush()?.filter(|rows| rows.num_rows() == texts.len());
    rows.map(|rows| Arc::clone(rows.column(0))).ok_or_else(|| ArrowError::JsonError("a value is not JSON".into()))
}

/// Reads bytes as Landfall spells them. The JSON reader by itself takes them for hexadecimal.
#[derive(Debug)]
struct Base64;

impl DecoderFactory for Base64 {
    fn make_default_decoder(
        &self,
        _: &DecoderContext,
        field: &FieldRef,
        _: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>, ArrowError> {
        Ok(if *field.data_type() == DataType::Binary { Some(Box::new(Self)) } else { None })
    }
}

impl ArrayDecoder for Base64 {
    fn decode(&mut self, tape: &Tape<'_>, places: &[u32]) -> Result<ArrayRef, ArrowError> {
        let values = places.iter().map(|place| match tape.get(*place) {
            TapeElement::Null => Ok(None),
            TapeElement::String(text) => {
                BASE64_STANDARD.decode(tape.get_string(text)).map(Some).map_err(|_| tape.error(*place, "base64"))
            }
            _ => Err(tape.error(*place, "base64")),
        });
        Ok(Arc::new(values.collect::<Result<BinaryArray, _>>()?))
    }
}

/// Turns a stored column of this structure into a json one.
pub fn to_json(array: &dyn Array, structure: &Structure) -> Result<ArrayRef> {
    let mut texts = StringBuilder::new();
    let mut text = Vec::new();
    for row in 0..array.len() {
        text.clear();
        write_json(array, structure, row, &mut text)?;
        texts.append_option(array.is_valid(row).then(|| String::from_utf8_lossy(&text)));
    }
    Ok(Arc::new(texts.finish()))
}

fn write_json(array: &dyn Array, structure: &Structure, row: usize, out: &mut Vec<u8>) -> Result<()> {
    let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match structure {
        Structure::Value(column_type) => ColumnView::new(array, *column_type)?.write_json(row, out),
        Structure::List(element) if array.is_valid(row) => {
            let list = array.as_list::<i32>();
            write_all(b"[]", span(list.value_offsets()), out, |at, out| write_json(list.values(), element, at, out))?;
        }
        Structure::Record(fields) if array.is_valid(row) => write_all(b"{}", 0..fields.len(), out, |at, out| {
            write_json_string(&fields[at].0, out);
            out.push(b':');
            write_json(array.as_struct().column(at), &fields[at].1, row, out)
        })?,
        Structure::Map(key_type, value) if array.is_valid(row) => {
            let map = array.as_map();
            let keys = ColumnView::new(map.keys(), *key_type)?;
            write_all(b"{}", span(map.value_offsets()), out, |at, out| {
                let mut key = Vec::new();
                keys.write_text(at, &mut key);
                write_json_string(&String::from_utf8_lossy(&key), out);
                out.push(b':');
                write_json(map.values(), value, at, out)
            })?;
        }
        _ => out.extend_from_slice(b"null"),
    }
    Ok(())
}

fn write_all(
    [open, close]: &[u8; 2],
    members: Range<usize>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(*open);
    for member in members.clone() {
        if member > members.start {
            out.push(b',');
        }
        write(member, out)?;
    }
    out.push(*close);
    Ok(())
}
