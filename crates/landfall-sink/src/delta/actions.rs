//! The lines of a commit. They are ours, as the kernel's own transactions make tables that older readers refuse, and
//! cannot change a column's type.

use landfall_core::{Error, Result, TableSchema};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{
    kernel::Table,
    state::Listed,
    types::{self, NO_ZONE},
};
use crate::folder::{StoredPart, values_in};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');
const NO_ZONE_FEATURE: &str = "timestampNtz";
/// A writer version of 2 stands for these features.
const OLD_FEATURES: [&str; 2] = ["appendOnly", "invariants"];

/// What the file actions of one commit have in common.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub now_ms: i64,
    /// A reader that streams the table passes over files that only hold the same rows in another way.
    pub changes_data: bool,
}

/// What a table's log says of the table itself.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub protocol: Value,
    pub metadata: Value,
}

impl Definition {
    pub fn of(table: &Table) -> Self {
        Self { protocol: table.protocol(), metadata: table.metadata() }
    }

    /// Defines a table that has no columns yet.
    pub fn new(partition_by: &[String], now_ms: i64) -> Self {
        let metadata = json!({
            "id": Uuid::now_v7(),
            "format": { "provider": "parquet", "options": {} },
            "partitionColumns": partition_by,
            "configuration": {},
            "createdTime": now_ms,
        });
        Self { protocol: json!({ "minReaderVersion": 1, "minWriterVersion": 2 }), metadata }
    }

    pub fn fields(&self) -> Vec<Value> {
        let schema = serde_json::from_str::<Value>(self.metadata["schemaString"].as_str().unwrap_or_default());
        schema.ok().and_then(|schema| schema["fields"].as_array().cloned()).unwrap_or_default()
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.metadata["configuration"][key].as_str()
    }

    /// Gives the table the columns of `schema`. What others have added stays: columns, comments and properties.
    pub fn with_schema(&self, schema: &TableSchema) -> Self {
        let mut next = self.clone();
        let mut fields = self.fields();
        for ours in types::fields(schema) {
            match fields.iter_mut().find(|field| field["name"] == ours["name"]) {
                Some(field) => field["type"] = ours["type"].clone(),
                None => fields.push(ours),
            }
        }
        if fields.iter().any(types::lacks_zone) && !self.features("writerFeatures").any(|it| it == NO_ZONE_FEATURE) {
            let implied = if self.protocol["minWriterVersion"] == 2 { &OLD_FEATURES[..] } else { &[] };
            let with_it = |key| self.features(key).chain([NO_ZONE_FEATURE]);
            next.protocol = json!({
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": Vec::from_iter(with_it("readerFeatures")),
                "writerFeatures": Vec::from_iter(implied.iter().copied().chain(with_it("writerFeatures"))),
            });
        }
        if fields != self.fields() {
            next.metadata["schemaString"] = json!({ "type": "struct", "fields": fields }).to_string().into();
        }
        next
    }

    fn features(&self, key: &str) -> impl Iterator<Item = &str> {
        self.protocol[key].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Refuses a table that someone has given rules which this writer would break.
    pub fn check_writable(&self, table: &str) -> Result<()> {
        let is_kept = |feature: &&str| {
            OLD_FEATURES.contains(feature) || [NO_ZONE_FEATURE, "vacuumProtocolCheck"].contains(feature)
        };
        let is_constrained =
            |field: &Value| field["nullable"] == false || field["metadata"].get("delta.invariants").is_some();
        let demand =
            match (self.protocol["minWriterVersion"].as_u64(), self.features("writerFeatures").find(|it| !is_kept(it)))
            {
                (_, Some(feature)) => format!("the feature {feature}"),
                (Some(3), _) => "constraints".to_owned(),
                (Some(4), _) => "a change feed or generated columns".to_owned(),
                (Some(5 | 6), _) => "column mapping or identity columns".to_owned(),
                (Some(version @ 8..), _) => format!("the writer version {version}"),
                _ if self.fields().iter().any(is_constrained) => "a constraint".to_owned(),
                _ => return Ok(()),
            };
        Err(Error::setup(format!(
            "the Delta table {table} has been given {demand}, which Landfall does not keep to; restore the version before that, or set another `table`"
        )))
    }

    /// Lists the actions that turn `earlier` into this definition.
    pub fn changes_from(&self, earlier: &Self) -> impl Iterator<Item = Value> {
        let parts = [("protocol", &self.protocol, &earlier.protocol), ("metaData", &self.metadata, &earlier.metadata)];
        parts.into_iter().filter(|(_, now, before)| now != before).map(|(name, now, _)| json!({ name: now }))
    }

    pub fn add(&self, part: &StoredPart, statistics: String, stamp: Stamp) -> Value {
        let fields = self.fields();
        let spelled = |(column, value): (String, Option<String>)| {
            let lacks_zone = fields.iter().any(|field| field["name"] == *column && field["type"] == NO_ZONE);
            (column, value.map(|text| if lacks_zone { text.replacen('T', " ", 1) } else { text }).into())
        };
        json!({ "add": {
            "path": utf8_percent_encode(&part.path()[part.table().len() + 1..], ESCAPED).to_string(),
            "partitionValues": Map::from_iter(values_in(&part.folder).map(spelled)),
            "size": part.size,
            "modificationTime": stamp.now_ms,
            "dataChange": stamp.changes_data,
            "stats": statistics,
        }})
    }
}

pub fn remove(file: &Listed, Stamp { now_ms, changes_data }: Stamp) -> Value {
    json!({ "remove": { "path": file.path, "size": file.size, "deletionTimestamp": now_ms, "dataChange": changes_data } })
}
