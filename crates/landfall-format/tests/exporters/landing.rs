//! What Landfall makes of a file: it is decoded, profiled and converted as for a load, with no options.

use std::{collections::BTreeMap, io::Cursor, sync::Arc};

use chrono::DateTime;
use landfall_core::{Error, LeftOutLine, Limits, Patterns, RawBatch, Result, TableSchema, values::ColumnView};
use landfall_format::{Block, Format, Memory, Part, Piece, Reopen};
use landfall_shape::{
    Coverage, FileStamp, Profile,
    recipe::{Conversion, Recipe, Stamp},
};

use crate::{export::Export, value::Cell};

const BLOCK_BYTES: usize = 256 << 10;

pub struct Reader {
    format: Format,
    recipe: Recipe,
}

/// What a feed's receipts would hold.
#[derive(Clone, Default)]
pub struct Receipts {
    memory: Memory,
    /// The feed's table is under `None`, and that of a part with a table of its own is under its name.
    tables: BTreeMap<Option<String>, TableSchema>,
}

#[derive(Default)]
pub struct Landing {
    /// In the order of the file.
    pub entries: Vec<Entry>,
    pub left_out: Vec<LeftOutLine>,
    /// As they are once the file has landed.
    pub receipts: Receipts,
}

pub struct Entry {
    pub line: u64,
    /// A row, or the reason for a reject.
    pub outcome: Result<Row, String>,
}

pub struct Row {
    pub layout: Arc<TableSchema>,
    pub is_in_other_table: bool,
    texts: Vec<Option<String>>,
}

impl Row {
    pub fn cell(&self, column: usize) -> Cell<'_> {
        Cell { text: self.texts[column].as_deref(), column_type: self.layout.columns[column].column_type }
    }

    /// Each value that is not null, with the place and the name of its column.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str, Cell<'_>)> {
        let cells =
            self.layout.columns.iter().enumerate().map(|(at, column)| (at, column.name.as_str(), self.cell(at)));
        cells.filter(|(_, _, cell)| cell.text.is_some())
    }

    pub fn describe(&self) -> String {
        let pairs = self.filled().map(|(_, name, cell)| format!("{name}={:?}", cell.text.unwrap_or_default()));
        pairs.collect::<Vec<_>>().join(" ").chars().take(240).collect()
    }
}

/// One part of a file, with all its blocks.
struct Profiled {
    part: Arc<Part>,
    profile: Profile,
    blocks: Vec<Arc<dyn Block>>,
}

impl Profiled {
    fn table(&self) -> Option<String> {
        if self.part.has_own_table { self.part.name.clone() } else { None }
    }
}

impl Reader {
    pub fn new() -> Self {
        let limits = Limits::default();
        let excluded = Patterns::new(&[]).unwrap();
        let spool_dir = std::env::temp_dir();
        let format =
            Format::resolve(Default::default(), Default::default(), limits, spool_dir, excluded, Vec::new()).unwrap();
        let recipe = Recipe::resolve(Default::default(), None, limits, |_| Ok(None)).unwrap();
        Self { format, recipe }
    }

    pub fn read(&self, export: &Export, before: &Receipts) -> Result<Landing> {
        let bytes: Arc<[u8]> = export.bytes().into();
        let size = bytes.len() as u64;
        let reopen = Reopen(Arc::new(move || Ok(Box::new(Cursor::new(Arc::clone(&bytes))))));
        let input = (reopen.0)()?;
        let format = self.format.clone().remembering(&Arc::new(before.memory.clone())).reopening_by(reopen);
        let mut decoder = format.open(&export.name, size, input, BLOCK_BYTES)?;
        let mut parts: Vec<Profiled> = Vec::new();
        while let Some(Piece { part, block }) = decoder.next_piece()? {
            let index = parts.iter().position(|known| known.part.name == part.name).unwrap_or(parts.len());
            if index == parts.len() {
                parts.push(Profiled { profile: Profile::with_names(&part.names), part, blocks: Vec::new() });
            }
            block.decode(&mut |batch| {
                self.recipe.observe(&mut parts[index].profile, batch);
                Ok(())
            })?;
            parts[index].blocks.push(block);
        }

        let summary = decoder.summary();
        let mut landing = Landing { entries: Vec::new(), left_out: summary.left_out.lines, receipts: before.clone() };
        for layout in &summary.layouts {
            landing.receipts.memory.learn(layout);
        }
        for part in &parts {
            let table = part.table();
            let sharing: Vec<_> = parts.iter().filter(|other| other.table() == table).map(|it| &it.profile).collect();
            let current = before.tables.get(&table);
            let planned = self.recipe.plan(current, &sharing)?;
            let conversion = self.recipe.bind(current, &planned, &part.profile, Coverage::Whole)?;
            for block in &part.blocks {
                block.decode(&mut |batch| landing.add(batch, &conversion, table.is_some()))?;
            }
            if !planned.columns.is_empty() {
                landing.receipts.tables.insert(table, planned);
            }
        }
        landing.entries.sort_by_key(|entry| entry.line);
        Ok(landing)
    }
}

impl Landing {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.entries.iter().filter_map(|entry| entry.outcome.as_ref().ok())
    }

    fn add(&mut self, batch: &RawBatch<'_>, conversion: &Conversion, is_in_other_table: bool) -> Result<()> {
        self.left_out.extend_from_slice(batch.left_out);
        let file = FileStamp { path: "", id: 0, loaded_at: DateTime::UNIX_EPOCH };
        let converted = conversion.apply(batch, &Stamp { file, modified: DateTime::UNIX_EPOCH, source: "t" })?;
        let shaped = converted.ok_or_else(|| Error::file("the whole file's profile does not cover a batch"))?.shaped;
        let layout = conversion.layout();
        let views = ColumnView::all(&shaped.batch, layout)?;
        let mut accepted = shaped.accepted.iter().enumerate().peekable();
        let mut rejects = shaped.rejects.into_iter().peekable();
        // Records that share a line are told apart by their order, so rows and rejects must keep it.
        for (index, raw) in batch.rows.iter().enumerate() {
            if let Some((row, _)) = accepted.next_if(|(_, accepted)| **accepted as usize == index) {
                let texts = views[..layout.columns.len()].iter().map(|view| spell(view, row)).collect();
                let row = Row { layout: Arc::clone(layout), is_in_other_table, texts };
                self.entries.push(Entry { line: raw.number, outcome: Ok(row) });
                continue;
            }
            while let Some(reject) = rejects.next_if(|reject| reject.row <= raw.number) {
                self.entries.push(Entry { line: reject.row, outcome: Err(reject.reason) });
                if reject.row == raw.number {
                    break;
                }
            }
        }
        self.entries.extend(rejects.map(|reject| Entry { line: reject.row, outcome: Err(reject.reason) }));
        Ok(())
    }
}

fn spell(view: &ColumnView<'_>, row: usize) -> Option<String> {
    if view.is_null(row) {
        return None;
    }
    let mut text = Vec::new();
    view.write_text(row, &mut text);
    Some(String::from_utf8(text).unwrap())
}
