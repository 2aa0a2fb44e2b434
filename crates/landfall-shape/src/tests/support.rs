//! Files built in memory, and a small stand-in for the engine.

use std::ops::Range;

use chrono::DateTime;
use chrono_tz::Tz;
use landfall_core::{
    Cell, CellKind, Column, Limits, Origin, RawBatch, RawRow, Reject, Result, TableSchema,
    options::{UnderKey, from_value},
    values::ColumnView,
};
use proptest::test_runner::{Config, RngSeed};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{Applied, Coverage, FileStamp, Profile, Shape};

pub const NULL: &str = "∅";
pub const STAMP: FileStamp<'_> = FileStamp { path: "in/a.csv", id: 42, loaded_at: DateTime::UNIX_EPOCH };

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(20_260_304), failure_persistence: None, ..Config::default() }
}

pub fn try_shape(config: Value, limits: Limits) -> Result<Shape> {
    #[derive(Deserialize)]
    struct Source {
        timezone: Option<Tz>,
        #[serde(rename = "..shape")]
        shape: crate::options::ShapeSettings,
    }
    let Source { timezone, shape } = from_value(&config).under("sources.s")?;
    Ok(Shape::resolve(shape, timezone, limits).under("sources.s")?)
}

pub fn shape(config: Value) -> Shape {
    try_shape(config, Limits::default()).unwrap()
}

/// A table from `name type` pairs.
pub fn table(origin: Origin, columns: &[&str]) -> TableSchema {
    let column = |text: &&str| {
        let (name, column_type) = text.rsplit_once(' ').unwrap();
        Column::new(name, column_type.parse().unwrap(), origin)
    };
    TableSchema::new(columns.iter().map(column).collect(), Vec::new())
}

pub type Record = Vec<(String, CellKind, String)>;

/// Records that each name their values. A batch has the header's names, then those that its own records bring.
#[derive(Clone, Debug, Default)]
pub struct File {
    pub header: Vec<String>,
    pub records: Vec<Record>,
}

impl File {
    /// Lines of fields between `|`, the first of them the header.
    pub fn delimited(text: &str) -> Self {
        let mut lines = text.split('\n').map(|line| line.split('|').map(str::to_owned));
        let header: Vec<String> = lines.next().unwrap().collect();
        let cell = |(name, value): (&String, String)| (name.clone(), CellKind::Untyped, value);
        Self { records: lines.map(|values| header.iter().zip(values).map(cell).collect()).collect(), header }
    }

    /// Untyped values under the name `v`.
    pub fn column(values: &[impl AsRef<str>]) -> Self {
        let record = |value: &str| vec![("v".to_owned(), CellKind::Untyped, value.to_owned())];
        Self { header: vec!["v".to_owned()], records: values.iter().map(|value| record(value.as_ref())).collect() }
    }

    /// Untyped values between `|`, under `name`.
    pub fn named(name: &str, values: &str) -> Self {
        Self::delimited(&format!("{name}\n{}", values.replace('|', "\n")))
    }

    /// The elements of a JSON array, under the name `v`.
    pub fn json(array: &str) -> Self {
        let record = |value: &RawValue| {
            let (kind, text) = match value.get().as_bytes()[0] {
                b'"' => (CellKind::String, serde_json::from_str(value.get()).unwrap()),
                b'n' => (CellKind::Null, String::new()),
                b't' | b'f' => (CellKind::Boolean, value.get().to_owned()),
                b'{' | b'[' => (CellKind::Nested, value.get().to_owned()),
                _ => (CellKind::Number, value.get().to_owned()),
            };
            vec![("v".to_owned(), kind, text)]
        };
        let values: Vec<&RawValue> = serde_json::from_str(array).unwrap();
        Self { header: Vec::new(), records: values.into_iter().map(record).collect() }
    }

    pub fn with_batch<T>(&self, range: Range<usize>, visit: impl FnOnce(&RawBatch<'_>) -> T) -> T {
        let mut names = self.header.clone();
        let mut place = |record: &Record, index: usize| {
            let name = &record[index].0;
            let repeat = record[..index].iter().filter(|(earlier, ..)| earlier == name).count();
            let known = names.iter().enumerate().filter(|(_, known)| *known == name).nth(repeat).map(|(at, _)| at);
            known.unwrap_or_else(|| {
                names.push(name.clone());
                names.len() - 1
            })
        };
        let records = &self.records[range.clone()];
        let places: Vec<Vec<usize>> =
            records.iter().map(|record| (0..record.len()).map(|index| place(record, index)).collect()).collect();
        let mut text = Vec::new();
        let mut rows = Vec::new();
        let mut cells = vec![Cell::NULL; records.len() * names.len()];
        for (row, (record, places)) in records.iter().zip(places).enumerate() {
            let start = text.len();
            for ((_, kind, value), place) in record.iter().zip(places) {
                cells[row * names.len() + place] = Cell::new(*kind, text.len(), value.len());
                text.extend(value.bytes().chain(*b"|"));
            }
            let record = Cell::new(CellKind::Untyped, start, (text.len() - start).saturating_sub(1));
            rows.push(RawRow { number: (range.start + row + 1) as u64, record });
        }
        // The later records stand in `unescaped`, so that both buffers and both their ends are read.
        let (text, unescaped) =
            text.split_at(rows.get(rows.len() / 2 + 1).map_or(text.len(), |row| row.record.start()));
        let names = &names;
        let cells = &cells;
        let rows = &rows;
        visit(&RawBatch {
            names,
            text,
            unescaped,
            cells,
            arrays: &[],
            rows,
            rejects: &[],
            skipped: 0,
            left_out: &[],
            notices: &[],
        })
    }

    pub fn profile(&self, shape: &Shape, blocks: &[Range<usize>]) -> Profile {
        let mut whole = Profile::with_names(&self.header);
        for block in blocks {
            let mut part = Profile::default();
            self.with_batch(block.clone(), |batch| shape.observe(&mut part, batch));
            whole.merge(part);
        }
        whole
    }

    pub fn whole_profile(&self, shape: &Shape) -> Profile {
        self.profile(shape, &self.blocks(usize::MAX))
    }

    /// At least one block, of `rows` records each.
    pub fn blocks(&self, rows: usize) -> Vec<Range<usize>> {
        let count = self.records.len();
        (0..count.max(1)).step_by(rows).map(|start| start..count.min(start.saturating_add(rows))).collect()
    }
}

#[derive(Debug, PartialEq)]
pub struct Landed {
    pub table: TableSchema,
    pub layout: TableSchema,
    /// As text, with the audit columns.
    pub rows: Vec<Vec<String>>,
    pub rejects: Vec<Reject>,
    pub notices: Vec<String>,
}

impl Landed {
    pub fn names(&self) -> Vec<&str> {
        self.table.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// The first column's type.
    pub fn column_type(&self) -> String {
        self.table.columns[0].column_type.to_string()
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        let index = self.layout.fields().position(|(other, _)| other == name).unwrap();
        self.rows.iter().map(|row| row[index].as_str()).collect()
    }

    /// The values of the first row that are not null, as `name=value` in the order of the names.
    pub fn first_row(&self) -> String {
        let cells = self.layout.columns.iter().zip(&self.rows[0]).filter(|(_, value)| *value != NULL);
        let mut cells: Vec<_> = cells.map(|(column, value)| (&column.name, value)).collect();
        cells.sort();
        cells.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    }

    pub fn rejected(&self) -> Vec<&str> {
        self.rejects.iter().map(|reject| reject.record.as_str()).collect()
    }

    #[track_caller]
    pub fn assert_notice(&self, part: &str) {
        assert!(self.notices.iter().any(|notice| notice.contains(part)), "{part:?} is not in {:?}", self.notices);
    }
}

/// Loads a file in blocks of `block_rows`. Nothing means that the sample was not enough.
pub fn stream(
    shape: &Shape,
    current: Option<&TableSchema>,
    file: &File,
    block_rows: usize,
    coverage: Coverage,
) -> Result<Option<Landed>> {
    let blocks = file.blocks(block_rows);
    let profile = file.profile(shape, if coverage == Coverage::Sample { &blocks[..1] } else { &blocks });
    let table = shape.plan(current, &[&profile])?;
    let binding = shape.bind(current, &table, &profile, coverage)?;
    let layout = TableSchema::clone(binding.layout());
    let notices = binding.notices().to_vec();
    let mut landed = Landed { table, layout, rows: Vec::new(), rejects: Vec::new(), notices };
    for block in blocks {
        let applied = file.with_batch(block.clone(), |batch| binding.apply(batch, &STAMP))?;
        let Applied::Rows(shaped) = applied else { return Ok(None) };
        assert_eq!(shaped.batch.schema(), landed.layout.arrow_schema());
        assert_eq!(shaped.accepted.len(), shaped.batch.num_rows());
        assert_eq!(shaped.accepted.len() + shaped.rejects.len(), block.len());
        let views = ColumnView::all(&shaped.batch, &landed.layout)?;
        landed.rows.extend((0..shaped.accepted.len()).map(|row| views.iter().map(|view| render(view, row)).collect()));
        landed.rejects.extend(shaped.rejects);
    }
    Ok(Some(landed))
}

pub fn render(view: &ColumnView<'_>, row: usize) -> String {
    if view.is_null(row) {
        return NULL.to_owned();
    }
    let mut text = Vec::new();
    view.write_text(row, &mut text);
    String::from_utf8(text).unwrap()
}

pub fn try_load(shape: &Shape, current: Option<&TableSchema>, file: &File) -> Result<Landed> {
    stream(shape, current, file, usize::MAX, Coverage::Whole).map(Option::unwrap)
}

pub fn load(config: Value, current: Option<&TableSchema>, file: &File) -> Landed {
    try_load(&shape(config), current, file).unwrap()
}
