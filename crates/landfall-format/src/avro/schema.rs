//! Parses the schema in a file's header, and resolves its names.

use std::collections::HashMap;

use landfall_core::{Result, excerpt};
use serde_json::Value;

use super::damaged;
use crate::typed::{Scalar, Unit};

/// The place of a type in its [`Schema`]. Types refer to each other by these, since one can contain itself.
pub(super) type Id = usize;

pub(super) enum Type {
    Value(Encoding, Scalar),
    /// The value is bytes that hold an unscaled decimal and its scale.
    BigDecimal,
    Enum(Vec<String>),
    Array(Id),
    Map(Id),
    Record(Vec<(String, Id)>),
    Union(Vec<Id>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    /// Strings have this encoding too.
    Bytes,
    Fixed(usize),
}

#[derive(Default)]
pub(super) struct Schema {
    pub(super) types: Vec<Type>,
    pub(super) notices: Vec<String>,
    root: Id,
    by_full_name: HashMap<String, Id>,
}

/// Where in a schema a type is defined.
#[derive(Clone, Copy)]
struct Place<'a> {
    namespace: &'a str,
    field: &'a str,
}

/// A file whose records have no fields gets one column with this name.
const VALUE: &str = "value";

impl Schema {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let json = serde_json::from_slice(text).map_err(|error| damaged(format!("its schema is not JSON: {error}")))?;
        let mut schema = Self::default();
        schema.root = schema.add(&json, Place { namespace: "", field: VALUE })?;
        Ok(schema)
    }

    pub(super) fn columns(&self) -> Vec<(String, Id)> {
        match &self.types[self.root] {
            Type::Record(fields) if !fields.is_empty() => fields.clone(),
            _ => vec![(VALUE.to_owned(), self.root)],
        }
    }

    fn add(&mut self, json: &Value, place: Place<'_>) -> Result<Id> {
        let kind = match (json, &json["type"]) {
            (Value::Array(branches), _) => return self.add_union(branches, place),
            (Value::String(kind), _) | (_, Value::String(kind)) => kind.as_str(),
            (_, Value::Null) => return Err(invalid(place, "no type")),
            (_, inner) => return self.add(inner, place),
        };
        let (encoding, scalar) = match kind {
            "null" => (Encoding::Null, Scalar::Null),
            "boolean" => (Encoding::Boolean, Scalar::Boolean),
            "int" => (Encoding::Int, Scalar::Integer),
            "long" => (Encoding::Long, Scalar::Integer),
            "float" => (Encoding::Float, Scalar::Float),
            "double" => (Encoding::Double, Scalar::Float),
            "bytes" => (Encoding::Bytes, Scalar::Bytes),
            "string" => (Encoding::Bytes, Scalar::Text),
            "array" if json.is_object() => return self.add(&json["items"], place).map(|id| self.push(Type::Array(id))),
            "map" if json.is_object() => return self.add(&json["values"], place).map(|id| self.push(Type::Map(id))),
            "record" | "error" | "enum" | "fixed" if json.is_object() => return self.add_named(kind, json, place),
            name => {
                let known = self.by_full_name.get(&full_name(place.namespace, name)).or(self.by_full_name.get(name));
                let unknown = || invalid(place, &format!("the unknown type {}", excerpt(name.as_bytes())));
                return known.copied().ok_or_else(unknown);
            }
        };
        let value = self.value(encoding, scalar, json, place);
        Ok(self.push(value))
    }

    fn add_union(&mut self, branches: &[Value], place: Place<'_>) -> Result<Id> {
        let branches = branches.iter().map(|branch| self.add(branch, place)).collect::<Result<_>>()?;
        Ok(self.push(Type::Union(branches)))
    }

    fn add_named(&mut self, kind: &str, json: &Value, place: Place<'_>) -> Result<Id> {
        let lacks = |what: &str| invalid(place, &format!("a {kind} without its {what}"));
        let namespace = json["namespace"].as_str().unwrap_or(place.namespace);
        // Some writers leave the outermost record without a name.
        let name = full_name(namespace, json["name"].as_str().unwrap_or_default());
        // A record's fields may refer to it, so it has its place before they are read.
        let id = self.push(Type::Record(Vec::new()));
        self.by_full_name.insert(name.clone(), id);
        self.types[id] = match kind {
            "enum" => Type::Enum(serde_json::from_value(json["symbols"].clone()).map_err(|_| lacks("symbols"))?),
            "fixed" => {
                let size = json["size"].as_u64().ok_or_else(|| lacks("size"))?;
                self.value(Encoding::Fixed(size as usize), Scalar::Bytes, json, place)
            }
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let fields = json["fields"].as_array().ok_or_else(|| lacks("fields"))?.iter().map(|json| {
                    let field = json["name"].as_str().ok_or_else(|| lacks("fields' names"))?;
                    Ok((field.to_owned(), self.add(&json["type"], Place { namespace, field })?))
                });
                Type::Record(fields.collect::<Result<_>>()?)
            }
        };
        Ok(id)
    }

    /// `plain` is what the value means without its logical type.
    fn value(&mut self, encoding: Encoding, plain: Scalar, json: &Value, place: Place<'_>) -> Type {
        let field = place.field;
        // A string says what it means by itself.
        let logical = match json["logicalType"].as_str() {
            Some(logical) if plain != Scalar::Text => logical,
            _ => return Type::Value(encoding, plain),
        };
        if (logical, encoding) == ("big-decimal", Encoding::Bytes) {
            self.notices.extend(Scalar::big_decimal(0).notice(field));
            return Type::BigDecimal;
        }
        let known = logical_scalar(logical, encoding, json);
        self.notices.extend(known.map_or_else(
            || {
                let logical = excerpt(logical.as_bytes());
                Some(format!("The logical type {logical} of {field} is unknown or misused, so its values are loaded as they are stored."))
            },
            |known| known.notice(field),
        ));
        Type::Value(encoding, known.unwrap_or(plain))
    }

    fn push(&mut self, new: Type) -> Id {
        self.types.push(new);
        self.types.len() - 1
    }
}

fn logical_scalar(logical: &str, encoding: Encoding, json: &Value) -> Option<Scalar> {
    let unit = |name| match name {
        "millis" => Some(Unit::Millis),
        "micros" => Some(Unit::Micros),
        "nanos" => Some(Unit::Nanos),
        _ => None,
    };
    Some(match (logical.rsplit_once('-').unwrap_or((logical, "")), encoding) {
        (("decimal", ""), Encoding::Bytes | Encoding::Fixed(_)) => Scalar::Decimal {
            precision: json["precision"].as_u64()?.try_into().ok()?,
            scale: json.get("scale").map_or(Some(0), Value::as_i64)?.try_into().ok()?,
        },
        (("uuid", ""), Encoding::Fixed(16)) => Scalar::Uuid,
        (("duration", ""), Encoding::Fixed(12)) => Scalar::Interval,
        (("date", ""), Encoding::Int) => Scalar::Date,
        (("time", name), Encoding::Int | Encoding::Long) => Scalar::Time(unit(name)?),
        (("timestamp", name), Encoding::Long) => Scalar::Timestamp { unit: unit(name)?, is_utc: true },
        (("local-timestamp", name), Encoding::Long) => Scalar::Timestamp { unit: unit(name)?, is_utc: false },
        _ => return None,
    })
}

fn full_name(namespace: &str, name: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

fn invalid(place: Place<'_>, what: &str) -> landfall_core::Error {
    damaged(format!("its schema gives {} {what}", place.field))
}
