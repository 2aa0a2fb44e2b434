//! The SQL with which a database's owner prepares it for a role that may make nothing itself.
//!
//! It can be run again, and written before the role exists: what the server can tell only makes it more exact. Names
//! stand in quotes and never in comments, which a line end in one would break out of.

use crate::sql::OwnTable;
use landfall_core::{ColumnType, Result, reject_layout};
use landfall_postgres::literal;

use super::{
    bookkeeping, catalog,
    connection::{DEADLINES, Server},
    definition,
    key_index::{self, KeyIndex},
    names::{Relation, Schemas, quoted_column, stored_table},
    privileges::{self, Need},
    replication,
    session::PostgresSession,
};
use crate::{
    Design,
    sql::{catalog::CatalogColumn, list, quote},
    table::Changes,
};

const CREATE: &str = "CREATE TABLE IF NOT EXISTS";
const HEADING: &str = "\
-- What Landfall needs in this database. Run it as the database's owner; running it again does no harm.
-- The role that it names must exist, and be able to log in.
";
const SCHEMA_GUESSED: &str = "\
-- The sink names no schema, and its role could not be asked for its search path. If this is not the one, set `schema`.
";

/// What the server has of a table.
#[derive(Default)]
struct Existing {
    columns: Vec<CatalogColumn>,
    has_key_index: bool,
}

pub async fn write(server: &Server, tables: &[Design]) -> Result<String> {
    let settings = &server.settings;
    let has_questions = settings.named_schemas().is_none() || tables.iter().any(|design| design.current.is_some());
    let mut connection = if has_questions { server.connect().await.ok() } else { None };
    let known = connection.as_ref().map(|connection| connection.schemas.clone()).or_else(|| settings.named_schemas());
    let caveat = if known.is_none() { SCHEMA_GUESSED } else { "" };
    let schemas = known.unwrap_or_else(|| settings.schemas_around(settings.likely_schema()));
    let role = settings.connect.get_username();
    let database = quote(settings.connect.get_database().unwrap_or(role));

    let mut script = format!("{HEADING}{caveat}BEGIN;\n\nGRANT CONNECT ON DATABASE {database} TO {};\n", quote(role));
    for schema in schemas.distinct().into_iter().map(quote) {
        script +=
            &format!("CREATE SCHEMA IF NOT EXISTS {schema};\nGRANT USAGE ON SCHEMA {schema} TO {};\n", quote(role));
    }
    script += "\n-- The record of what has landed. Back it up and restore it together with the data.\n";
    script += &bookkeeping::definition(&schemas, "gen_random_uuid()::text");
    script += &grants(privileges::for_bookkeeping(&schemas), role);
    for table in [OwnTable::Checkpoints, OwnTable::Marks] {
        script += &bookkeeping::definition_of(&schemas, table);
        script += &grants(privileges::for_own_table(&schemas, table), role);
    }
    for design in tables {
        let existing = match &mut connection {
            Some(connection) => DEADLINES.read(look_at(connection, design)).await?,
            None => Existing::default(),
        };
        script += &for_table(&schemas, design, &existing, role)?;
    }
    if !tables.is_empty() {
        script += &replica_identities(&schemas, tables);
    }
    if let Some(connection) = connection {
        server.keep(connection).await;
    }
    Ok(script + "\nCOMMIT;\n")
}

async fn look_at(connection: &mut PostgresSession, design: &Design) -> Result<Existing> {
    let Some(current) = &design.current else { return Ok(Existing::default()) };
    let table = connection.schemas.rows(&design.name);
    let columns = catalog::read(connection, &table, Some(current)).await?.unwrap_or_default();
    let has_key_index = key_index::find(connection, &table, &design.keys).await?.0 != KeyIndex::None;
    Ok(Existing { columns, has_key_index })
}

fn for_table(schemas: &Schemas, design: &Design, existing: &Existing, role: &str) -> Result<String> {
    let Design { name, current, wanted, keys } = design;
    definition::check(name, wanted)?;
    let table = schemas.rows(name);
    let mut script = "\n-- A table, and the one for its rejects.\n".to_owned();
    script += &match current {
        Some(current) => alter(&table, &definition::needing_ddl(Changes::between(current, wanted)?, &existing.columns)),
        None => definition::create(CREATE, &table, wanted),
    };
    if !keys.is_empty() && !existing.has_key_index {
        let index = quote(&stored_table(&format!("{name}_{}_key", keys.join("_"))));
        script += &format!("CREATE UNIQUE INDEX IF NOT EXISTS {index} ON {table} ({});\n", key_index::columns(keys));
    }
    script += &definition::create(CREATE, &schemas.rejects(name), &reject_layout());
    script += &grants(privileges::for_table(schemas, design), role);
    if wanted.columns.iter().any(|column| column.has_default) {
        script += &sequence_grants(&table, role);
    }
    Ok(script)
}

fn alter(table: &Relation, Changes { added, retyped, .. }: &Changes) -> String {
    let mut script = String::new();
    if !added.is_empty() {
        let additions =
            added.iter().map(|column| format!("\n    ADD COLUMN IF NOT EXISTS {}", definition::column(column)));
        script = format!("ALTER TABLE {table}{};\n{}", list(additions, ","), definition::comments(table, added));
    }
    for change in retyped {
        let statement = format!("ALTER TABLE {table} {};", definition::retype(change));
        script += &match change.to.column_type {
            // How its values are spelled depends on the type that they had, which a second run would not find.
            ColumnType::Text => block(&format!(
                "BEGIN\n    IF pg_typeof((SELECT {} FROM {table} LIMIT 0)) <> 'text'::regtype THEN\n        \
                 {statement}\n    END IF;\nEND",
                quoted_column(&change.to.name)
            )),
            _ => statement + "\n",
        };
    }
    script
}

fn grants<const N: usize>(needs: [Need; N], role: &str) -> String {
    needs
        .map(|(table, privileges)| format!("GRANT {} ON {table} TO {};\n", privileges.join(", "), quote(role)))
        .concat()
}

fn sequence_grants(table: &Relation, role: &str) -> String {
    let body = format!(
        "DECLARE used regclass;
BEGIN
    FOR used IN
        SELECT s.oid FROM pg_attrdef a
        JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = a.oid
        JOIN pg_class s ON d.refclassid = 'pg_class'::regclass AND d.refobjid = s.oid
        WHERE s.relkind = 'S' AND a.adrelid = {}::regclass
    LOOP
        EXECUTE format('GRANT USAGE ON SEQUENCE %s TO %I', used, {});
    END LOOP;
END",
        literal(&table.to_string()),
        literal(role)
    );
    format!("-- The sequences that its defaults draw on, as serial columns do.\n{}", block(&body))
}

fn replica_identities(schemas: &Schemas, tables: &[Design]) -> String {
    let both = |design: &Design| [schemas.rows(&design.name), schemas.rejects(&design.name)];
    let query = replication::statements_needed(&Vec::from_iter(tables.iter().flat_map(both)));
    let body = format!(
        "DECLARE needed text;
BEGIN
    FOR needed IN
        {query}
    LOOP
        EXECUTE needed;
    END LOOP;
END"
    );
    format!("\n-- A table in a publication needs a replica identity, or its rows cannot be changed.\n{}", block(&body))
}

/// Writes a `DO` statement, between marks that no name in `body` holds.
fn block(body: &str) -> String {
    let mut mark = "$$".to_owned();
    while body.contains(&mark) {
        mark.insert(1, '_');
    }
    format!("DO {mark}\n{body}\n{mark};\n")
}
