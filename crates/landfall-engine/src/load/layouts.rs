//! What a feed remembers of how its files are read.
//!
//! A load begins with the layouts in the lane's receipts. What its own files show counts for the other files in it too,
//! so that a folder reads alike whether its files come together or day by day. Its receipt keeps whatever is new.

use std::{collections::BTreeSet, sync::Arc};

use landfall_core::{FileLayout, Result, StoredLayout};
use landfall_format::{Memory, Part};

use super::{Load, Purpose};

const NEW_KIND: &str = "It is laid out like no earlier file of its source, so how to read it was detected afresh.";

/// The layouts that a lane's receipts have.
#[derive(Clone, Default)]
pub(super) struct Recorded {
    layouts: Vec<StoredLayout>,
    pub memory: Arc<Memory>,
}

impl Recorded {
    /// Says so if a file with these layouts does not fit what earlier files of its format have shown.
    pub fn notice(&self, layouts: &[FileLayout]) -> Option<String> {
        layouts.iter().find_map(|layout| {
            let Some(known) = self.memory.layouts.iter().find(|known| known.is_same_kind(layout)) else {
                return self.memory.of_format(&layout.format).next().map(|_| NEW_KIND.to_owned());
            };
            let changed = known.keys.iter().filter_map(|(key, was)| {
                let now = layout.keys.get(key).filter(|now| *now != was)?;
                Some(format!("{key} = {now} in place of {was}"))
            });
            let changed: Vec<_> = changed.collect();
            (!changed.is_empty()).then(|| format!("Unlike earlier files, it was read with {}.", changed.join(", ")))
        })
    }

    /// Takes in the layouts of a file whose `parts` land in the tables beside them, and returns those that are news.
    ///
    /// A file is often reprocessed with keys that are meant for it alone, so that changes no layout which is known.
    pub fn learn(&mut self, layouts: &[FileLayout], parts: &[(&Part, &str)], purpose: Purpose) -> Vec<StoredLayout> {
        let mut news = Vec::new();
        for layout in layouts {
            let is_own = |part: &Part| part.names.strip_suffix(&part.path_names[..]) == Some(&layout.signature[..]);
            let has_own = parts.iter().any(|(part, _)| is_own(part));
            let tables = parts.iter().filter(|(part, _)| !has_own || is_own(part)).map(|(_, table)| *table);
            let known = self.layouts.iter().position(|known| known.layout.is_same_kind(layout));
            let known = known.map(|index| self.layouts.swap_remove(index));
            let mut learnt = match &known {
                Some(known) if purpose == Purpose::Reprocess => known.clone(),
                Some(known) => StoredLayout { layout: layout.clone(), tables: known.tables.clone() },
                None => StoredLayout { layout: layout.clone(), tables: BTreeSet::new() },
            };
            learnt.tables.extend(tables.map(String::from));
            if known.as_ref() != Some(&learnt) {
                news.push(learnt.clone());
            }
            self.layouts.push(learnt);
        }
        news
    }
}

impl Load<'_> {
    /// What is remembered goes with the tables, so a source that is given another `table` starts afresh.
    pub(super) async fn recorded_layouts(&self) -> Result<Recorded> {
        let mut stored = self.ledger.layouts(self.lane).await?;
        let is_ours = |table: &String| self.source.table_configs.iter().any(|it| it.table.may_give(table));
        stored.known.retain(|known| known.tables.is_empty() || known.tables.iter().any(is_ours));
        stored.tables_without.retain(|(table, _)| is_ours(table));
        let names = stored.tables_without.into_iter().map(|(_, schema)| {
            let columns = schema.columns.into_iter();
            columns.map(|column| column.name_in_file).collect()
        });
        let layouts = stored.known.iter().map(|known| known.layout.clone()).collect();
        let memory = Memory { layouts, tables_without_layout: names.collect() };
        Ok(Recorded { layouts: stored.known, memory: Arc::new(memory) })
    }
}
