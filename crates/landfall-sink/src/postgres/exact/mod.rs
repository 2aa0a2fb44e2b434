//! Finds the values that a user's types would round or cut short, which the server does without a word.
//!
//! A column's type is a tree of domains, arrays, ranges and composite types, with scalars for leaves. A value's text is
//! taken apart along that tree, and each leaf is held to its scalar. Text that is not valid passes, since the server
//! refuses it with a better reason.

mod interval;
mod literal;
mod scalar;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, iter::Peekable};

use landfall_core::{Result, excerpt};

use self::scalar::{Currency, Scalar};
use super::{
    arrays,
    encoder::CopyEncoder,
    errors::classify,
    names::{Relation, stored_column},
    session::PostgresSession,
    wire,
};

/// Each column's type and the types inside it, every one before its own inner ones. The catalog of PostgreSQL 13 has no
/// `rngmultitypid`, so it is read through JSON.
const TYPE_TREES: &str = "
    WITH RECURSIVE node (path, name, type, modifier) AS (
        SELECT ARRAY[attnum::int], attname::text, atttypid, atttypmod FROM pg_catalog.pg_attribute
        WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND attname::text = ANY ($2)
        UNION ALL
        SELECT node.path || part.place, node.name, part.type, part.modifier
        FROM node JOIN pg_catalog.pg_type t ON t.oid = node.type, LATERAL (
            SELECT 0, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
            UNION ALL SELECT 0, t.typelem, node.modifier WHERE t.typtype = 'b' AND t.typcategory = 'A'
            UNION ALL SELECT 0, rngsubtype, -1 FROM pg_catalog.pg_range WHERE rngtypid = t.oid
            UNION ALL SELECT 0, rngtypid, -1 FROM pg_catalog.pg_range r
                      WHERE t.typtype = 'm' AND to_jsonb(r) ->> 'rngmultitypid' = t.oid::text
            UNION ALL SELECT attnum::int, atttypid, atttypmod FROM pg_catalog.pg_attribute
                      WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
        ) AS part (place, type, modifier))
    SELECT name, cardinality(path), CASE WHEN typtype = 'b' AND typcategory = 'A' THEN 'a' ELSE typtype::text END,
           format_type(type, modifier)
    FROM node JOIN pg_catalog.pg_type t ON t.oid = type ORDER BY path";

/// The column, the depth in its tree, the kind of type, and the type's name.
type Node = (String, i32, String, String);

/// What a type keeps of its values.
#[derive(Debug)]
enum Limit {
    /// The text is the name of the type.
    Scalar(Scalar, String),
    Array(Box<Self>),
    /// The limit holds for the bounds of a range or a multirange.
    Range(Box<Self>),
    Composite(Vec<Option<Self>>),
}

impl Limit {
    /// Reads a type whose inner ones are the next of `nodes`. It gives nothing for a type that keeps all of any value.
    fn read(node: Node, nodes: &mut Peekable<impl Iterator<Item = Node>>, currency: Currency) -> Option<Self> {
        let (_, depth, kind, name) = node;
        let mut inner = Vec::new();
        while let Some(next) = nodes.next_if(|(_, next_depth, ..)| *next_depth > depth) {
            inner.push(Self::read(next, nodes, currency));
        }
        match kind.as_str() {
            "d" | "m" => inner.pop()?,
            "a" => Some(Self::Array(Box::new(inner.pop()??))),
            "r" => Some(Self::Range(Box::new(inner.pop()??))),
            "c" => inner.iter().any(Option::is_some).then_some(Self::Composite(inner)),
            _ => Some(Self::Scalar(Scalar::named(&name, currency)?, name)),
        }
    }

    /// Gives the reason to refuse `text`, if there is one.
    fn objection(&self, text: &str) -> Option<String> {
        match self {
            Self::Scalar(scalar, name) => (!scalar.keeps(text)).then(|| {
                format!(
                    "PostgreSQL would change {} to store it as {name}, and values are never rounded or cut; alter the \
                     column's type, or change the value with an `expr`",
                    excerpt(text.as_bytes())
                )
            }),
            Self::Array(element) => literal::elements(text).iter().find_map(|text| element.objection(text)),
            Self::Range(bound) => literal::bounds(text).iter().find_map(|text| bound.objection(text)),
            Self::Composite(fields) => {
                fields.iter().zip(literal::fields(text)).find_map(|(field, text)| field.as_ref()?.objection(&text))
            }
        }
    }
}

/// The limits of a table's columns, by their stored names.
#[derive(Debug, Default)]
pub struct Limits(HashMap<String, Limit>);

impl Limits {
    /// `columns` are the names of those whose types are not Landfall's own.
    pub async fn read(connection: &mut PostgresSession, table: &Relation, columns: &[&str]) -> Result<Self> {
        let mut limits = Self::default();
        if columns.is_empty() {
            return Ok(limits);
        }
        let stored = Vec::from_iter(columns.iter().map(|name| stored_column(name).into_owned()));
        let query = sqlx::query_as(TYPE_TREES).bind(table.to_string()).bind(stored);
        let nodes: Vec<Node> = query.fetch_all(&mut connection.raw).await.map_err(classify)?;
        let mut currency = Currency::default();
        if nodes.iter().any(|(.., name)| name == "money") {
            let query = sqlx::query_as("SELECT scale(1::money::numeric), 1::money::text");
            let (places, one): (i32, String) = query.fetch_one(&mut connection.raw).await.map_err(classify)?;
            currency = Currency::shown_by(places, &one);
        }
        let mut nodes = nodes.into_iter().peekable();
        while let Some(node) = nodes.next() {
            let column = node.0.clone();
            limits.0.extend(Limit::read(node, &mut nodes, currency).map(|limit| (column, limit)));
        }
        Ok(limits)
    }

    /// Refuses the rows that have a value which its column would not keep.
    pub fn refuse_changed(&self, rows: &mut CopyEncoder) {
        let limit = |name: &String| Some((name.clone(), self.0.get(&*stored_column(name))?));
        let limits = Vec::from_iter(rows.layout.columns.iter().map(|column| limit(&column.name)));
        // Rows in binary have only Landfall's own types.
        if rows.binary || limits.iter().all(Option::is_none) {
            return;
        }
        let mut text = Vec::new();
        rows.refuse(|row| {
            limits.iter().zip(arrays::fields(row, false)).find_map(|(limit, field)| {
                let (name, limit) = limit.as_ref()?;
                text.clear();
                wire::unescaped(field?, &mut text);
                limit.objection(str::from_utf8(&text).ok()?).map(|reason| (name.clone(), reason))
            })
        });
    }
}
