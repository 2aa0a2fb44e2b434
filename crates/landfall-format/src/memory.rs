//! Remembers what a source's earlier files have shown about how its next one is read.

use landfall_core::FileLayout;

/// The layouts of a source's earlier files. A key of `format` wins over them, and a file that fits none is detected.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    /// Each kind of file that has landed has a layout, the latest last.
    pub layouts: Vec<FileLayout>,
    /// These tables were filled before receipts kept layouts. Each is given as the names that files gave its columns,
    /// since only those names tell how its files were read.
    pub tables_without_layout: Vec<Vec<String>>,
}

impl Memory {
    /// Returns the layouts of one format, the latest first.
    pub fn of_format<'a>(&'a self, format: &'a str) -> impl Iterator<Item = &'a FileLayout> {
        self.layouts.iter().rev().filter(move |layout| layout.format == format)
    }

    /// Adds a layout in place of any other of its kind, and returns whether anything has changed.
    pub fn learn(&mut self, layout: &FileLayout) -> bool {
        if self.layouts.contains(layout) {
            return false;
        }
        self.layouts.retain(|known| !known.is_same_kind(layout));
        self.layouts.push(layout.clone());
        true
    }
}
