//! Chooses which tables of a workbook are read, and what the metadata cells add to each.

use calamine::{Sheet, SheetVisible};
use landfall_core::{CellKind, Error, Result};

use super::{
    address::{Address, Area},
    options::{Options, Scope},
    row,
    workbook::Workbook,
};
use crate::producer::Output;

/// A message lists at most this many names of sheets.
const LISTED_MAX: usize = 20;

/// A sheet, or a range of one.
pub(super) struct Table {
    /// The table's part gets this name.
    pub(super) name: String,
    pub(super) sheet: String,
    pub(super) range: Option<Area>,
    pub(super) metadata: Vec<Metadata>,
}

/// A pair of metadata cells, with its sheet settled.
pub(super) struct Metadata {
    pub(super) sheet: String,
    pub(super) cells: [Address; 2],
}

impl Metadata {
    /// Returns the name, which is empty if its cell is, and the value.
    pub(super) fn read(&self, book: &mut Workbook) -> Result<(String, (CellKind, String))> {
        let mut found = [(CellKind::Null, String::new()), (CellKind::Null, String::new())];
        let [name, value] = self.cells;
        let area = Area { top: Some(name.row.min(value.row)), bottom: Some(name.row.max(value.row)), columns: None };
        row::read(book, &self.sheet, &area, |row| {
            for (slot, at) in found.iter_mut().zip(self.cells).filter(|(_, at)| at.row == row.index) {
                row.values(&[at.column]).for_each(|(kind, text)| *slot = (kind, text.to_owned()));
            }
            Ok(())
        })?;
        let [(_, name), value] = found;
        Ok((name.trim().to_owned(), value))
    }
}

/// Lists the tables to read, in the order of `ranges`, and then of `sheets` or the workbook.
pub(super) fn tables(all: &[Sheet], options: &Options, output: &mut Output) -> Result<Vec<Table>> {
    let (visible, hidden): (Vec<_>, Vec<_>) = all.iter().partition(|sheet| sheet.visible == SheetVisible::Visible);
    let first = visible.first().copied().or(all.first());
    let named: Vec<&Sheet> = options.sheets.iter().map(|name| find(all, name, "sheets")).collect::<Result<_>>()?;
    let each = if named.is_empty() { &visible } else { &named };

    let mut chosen: Vec<(&str, Option<&Area>)> = Vec::new();
    for range in &options.ranges {
        let sheets = match &range.scope {
            Scope::Sheet(name) => vec![find(all, name, "ranges")?],
            Scope::Unnamed if named.is_empty() => Vec::from_iter(first),
            Scope::Unnamed | Scope::Each => each.clone(),
        };
        for table in sheets.into_iter().map(|sheet| (sheet.name.as_str(), Some(&range.area))) {
            if !chosen.contains(&table) {
                chosen.push(table);
            }
        }
    }
    for sheet in if options.ranges.is_empty() { each } else { &named } {
        if !chosen.iter().any(|(name, _)| *name == sheet.name) {
            chosen.push((&sheet.name, None));
        }
    }
    let asks_for_all = options.ranges.is_empty() || options.ranges.iter().any(|range| range.scope == Scope::Each);
    let unread: Vec<_> =
        hidden.into_iter().filter(|sheet| chosen.iter().all(|(name, _)| *name != sheet.name)).collect();
    if named.is_empty() && asks_for_all && !unread.is_empty() {
        output.notice(format!("Hidden sheets were left out: {}. To read one, name it in format.sheets.", list(unread)));
    }

    let table = |&(sheet, range): &(&str, Option<&Area>)| {
        let metadata = options.metadata.iter().map(|pair| {
            let sheet = match &pair.scope {
                Scope::Sheet(name) => &find(all, name, "metadata_cells")?.name,
                Scope::Unnamed => first.map_or(sheet, |first| &first.name),
                Scope::Each => sheet,
            };
            Ok(Metadata { sheet: sheet.to_owned(), cells: [pair.name, pair.value] })
        });
        let name = match range {
            Some(area) if chosen.iter().filter(|(other, _)| *other == sheet).count() > 1 => format!("{sheet}!{area}"),
            _ => sheet.to_owned(),
        };
        Ok(Table { name, sheet: sheet.to_owned(), range: range.cloned(), metadata: metadata.collect::<Result<_>>()? })
    };
    chosen.iter().map(table).collect()
}

/// Letter case means nothing to Excel, and spaces around a name cannot be seen on its tab.
fn find<'a>(all: &'a [Sheet], name: &str, key: &str) -> Result<&'a Sheet> {
    let folded = |name: &str| name.trim().to_lowercase();
    let exact = all.iter().find(|sheet| sheet.name == name);
    exact.or_else(|| all.iter().find(|sheet| folded(&sheet.name) == folded(name))).ok_or_else(|| {
        Error::file(format!("there is no sheet {name:?}, which format.{key} names; the workbook has {}", list(all)))
    })
}

fn list<'a>(sheets: impl IntoIterator<Item = &'a Sheet>) -> String {
    let mut sheets = sheets.into_iter();
    let names: Vec<_> = sheets.by_ref().take(LISTED_MAX).map(|sheet| format!("{:?}", sheet.name)).collect();
    names.join(", ") + if sheets.next().is_some() { " and more" } else { "" }
}
