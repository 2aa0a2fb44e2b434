//! Merges one file's changes: it finds what they have to beat, deletes, and leaves the rest to the dialect's merge.

use landfall_core::{FileId, Result};

use super::{
    marks,
    table::{Arrived, KeyedTable, as_one_text, rows_in, take_rows},
    unreadable,
};
use crate::{
    Refusal,
    keyed::{
        Change, Changes,
        contest::{self, Rivals, StoredRow},
        marks::Marks,
        ordinal_of_text,
    },
    sql::{Connection, Dialect, children, file_ids, list},
    table::FILE_ID,
};

pub struct MergeWriter {
    /// A newer snapshot has said all there is to say about the time before it.
    is_outranked: bool,
    rows_kept: u64,
    rows_deleted: u64,
}

/// The keys of some of a chunk's rows.
fn keys_of(keys: &[String], changes: &Changes, some: &[Change]) -> Result<Arrived> {
    let mut arrived = Arrived::default();
    for (position, column) in
        keys.iter().filter_map(|key| changes.layout.columns.iter().enumerate().find(|it| it.1.name == *key))
    {
        arrived =
            arrived.with(column.clone(), take_rows(changes.batch.column(position), some.iter().map(|it| it.row))?);
    }
    Ok(arrived)
}

impl MergeWriter {
    pub async fn begin<D: Dialect>(table: &mut KeyedTable<D>, connection: &mut D::Connection) -> Result<Self> {
        let rules = &table.rules;
        let is_outranked = marks::has_snapshot(connection, &table.name, &rules.newer).await?;
        if rules.is_snapshot && !is_outranked {
            marks::forget(connection, &table.name, &rules.newer).await?;
            // No search for the marks after some time must find it, as it overrules whole files and not statements.
            marks::add(connection, &table.name, Marks::of_snapshot(rules.file, i64::MIN)).await?;
        }
        Ok(Self { is_outranked, rows_kept: 0, rows_deleted: 0 })
    }

    pub fn rows_kept(&self) -> u64 {
        self.rows_kept
    }

    pub async fn write<D: Dialect>(
        &mut self,
        table: &mut KeyedTable<D>,
        connection: &mut D::Connection,
        prepared: Option<&D::Prepared>,
        changes: &Changes,
    ) -> Result<Vec<Refusal>> {
        if self.is_outranked {
            return Ok(Vec::new());
        }
        let has_versions = table.rules.version_column.is_some();
        // Without versions only ranks decide, so all statements have one time.
        let statement = |change: &Change| (change.key, if has_versions { change.at } else { 0 });
        let mut rivals = vec![Rivals::default(); changes.changes.len()];
        if has_versions || !table.newer.is_empty() {
            let statements: Vec<_> = changes.changes.iter().map(statement).collect();
            for (rivals, later) in rivals.iter_mut().zip(marks::after(table, connection, &statements).await?) {
                rivals.marks = later;
            }
            find_rows(table, connection, changes, &mut rivals).await?;
        }
        let winners = contest::winners(&changes.changes, &rivals, has_versions);
        self.rows_kept += winners.count;

        let target = table.quoted.clone();
        let keys = list(table.rules.keys.iter().map(|key| D::Connection::quoted_column(key)), ", ");
        let fields = list((0..table.rules.keys.len()).map(|key| format!("c{key}")), ", ");
        let doomed = |arrived: &str| format!("{target} WHERE ({keys}) IN (SELECT {fields} FROM {arrived} AS arrived)");
        for child in table.children.clone() {
            let deleted = keys_of(&table.rules.keys, changes, &winners.deletes)?;
            table.join(connection, deleted, |arrived| children::delete_statement(&child, &doomed(arrived))).await?;
        }
        let delete = |arrived: &str| format!("DELETE FROM {} RETURNING ''", doomed(arrived));
        let deleted = keys_of(&table.rules.keys, changes, &winners.deletes)?;
        self.rows_deleted += table.join(connection, deleted, delete).await?.len() as u64;
        if let Some(marks) = Marks::of(table.rules.file, &Vec::from_iter(winners.deletes.iter().map(statement))) {
            marks::add(connection, &table.name, marks).await?;
        }

        let rows = || winners.upserts.iter().map(|change| change.row);
        let arrays = changes.batch.columns().iter().map(|array| take_rows(array, rows())).collect::<Result<_>>()?;
        let mut refusals = table.write(connection, prepared, (changes.layout.clone(), arrays), true).await?;
        refusals.iter_mut().for_each(|refusal| refusal.index = winners.upserts[refusal.index].row);
        self.rows_kept -= refusals.len() as u64;
        Ok(refusals)
    }

    pub async fn finish<D: Dialect>(
        &mut self,
        table: &mut KeyedTable<D>,
        connection: &mut D::Connection,
    ) -> Result<i64> {
        if table.rules.is_snapshot && !self.is_outranked {
            // Each row of the snapshot now has its id, or has lost to a row of a newer file.
            let spared = file_ids(&[&[table.rules.file], &table.rules.newer[..]].concat());
            let lacking = format!("{} WHERE {FILE_ID} IS NULL OR {FILE_ID} NOT IN ({spared})", table.quoted);
            let counted = connection.fetch::<(i64,)>(format!("SELECT count(*) FROM {lacking}"), Vec::new()).await?;
            if let [(count @ 1..,)] = counted[..] {
                connection.run(format!("DELETE FROM {lacking}")).await?;
                self.rows_deleted += count.unsigned_abs();
            }
        }
        let inserted = table.dialect.merge_counts(connection, &table.merge).await?.inserted;
        Ok(inserted.cast_signed() - self.rows_deleted.cast_signed())
    }
}

/// Gives each change the row that the table has for its key.
async fn find_rows<D: Dialect>(
    table: &mut KeyedTable<D>,
    connection: &mut D::Connection,
    changes: &Changes,
    rivals: &mut [Rivals],
) -> Result<()> {
    let rules = table.rules.clone();
    let column = |name: &str| format!("target.{}", D::Connection::quoted_column(name));
    let file = format!("coalesce(CAST({} AS {}), '')", column(FILE_ID), D::Connection::TEXT_TYPE);
    let mut fields = vec![format!("arrived.c{}", rules.keys.len()), file];
    fields.extend(rules.version_column.as_deref().map(column));
    let found = as_one_text::<D::Connection>(&fields);
    let is_same =
        list(rules.keys.iter().enumerate().map(|(at, key)| format!("{} = arrived.c{at}", column(key))), " AND ");
    let target = table.quoted.clone();
    let query = |arrived: &str| {
        format!("SELECT {found} FROM {arrived} AS arrived CROSS JOIN {target} AS target WHERE {is_same}")
    };
    let answer = table.join(connection, keys_of(&rules.keys, changes, &changes.changes)?.with_places(), query).await?;
    for row in rows_in(&answer) {
        let mut fields = row.split(',');
        let place = fields.next().and_then(|place| rivals.get_mut(place.parse::<usize>().ok()?));
        let rivals = place.ok_or_else(|| unreadable(&table.name, row))?;
        let file = fields.next().and_then(|file| file.parse::<FileId>().ok());
        let is_newer = file.is_some_and(|file| table.newer.contains(&file));
        // A snapshot starts the table afresh, so the rows of older files are no rivals, whatever their versions.
        if !rules.is_snapshot || is_newer || file == Some(rules.file) {
            rivals.row = Some(StoredRow { is_newer, version: fields.next().and_then(ordinal_of_text) });
        }
    }
    Ok(())
}
