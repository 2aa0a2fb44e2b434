//! Keeps data columns from the names that a lake's prefix gives to the audit columns. Shaping reserves only the usual ones.

use landfall_core::{AuditColumn, Error, Result, TableSchema};

fn find_clash(table: &TableSchema) -> Option<usize> {
    let prefix = table.storage.audit_prefix;
    let reserved = AuditColumn::ALL.map(|audit| prefix.name(audit));
    table.columns.iter().position(|column| reserved.iter().any(|name| name.eq_ignore_ascii_case(&column.name)))
}

/// Appends `_2`, or the next free number, to each column of `planned` that has an audit column's name. `replan` plans the
/// same files for a table that exists, and so shows whether the config insists on such a name.
pub(super) fn make_room(
    planned: &mut TableSchema,
    replan: impl Fn(Option<&TableSchema>) -> Result<TableSchema>,
) -> Result<()> {
    if planned.storage.audit_prefix.is_default() || find_clash(planned).is_none() {
        return Ok(());
    }
    while let Some(index) = find_clash(planned) {
        planned.columns[index].name = (2_u64..)
            .map(|number| format!("{}_{number}", planned.columns[index].name))
            .find(|name| !planned.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name)))
            .ok_or_else(|| Error::file("the table has too many columns"))?;
    }
    let again = replan(Some(planned))?;
    match find_clash(&again) {
        Some(index) => Err(Error::file(format!(
            "column {} has the name of an audit column under the sink's audit_prefix; give it another in `columns`",
            again.columns[index].name
        ))),
        None => Ok(()),
    }
}
