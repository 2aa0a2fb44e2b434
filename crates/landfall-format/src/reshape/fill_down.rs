//! The key `fill_down` gives an empty cell the last value above it.
//!
//! Workers decode blocks in any order. So the reader, which sees them in the file's order, goes through each block once
//! itself, and hands it the values that stand above its first row. The result is then the same wherever blocks are cut.
//!
//! A line that could not be split may have had a new value. The empty cells below it are not guessed at: their records
//! are rejected, until the column has a value again.

use std::{collections::HashMap, sync::Arc};

use landfall_core::{Cell, CellKind, RawBatch, Reject, RejectCode, Result};

use super::columns::{has_value, places};
use crate::contract::{Block, Emit, Piece};

/// What one reading of a file carries from each piece to the next.
#[derive(Default)]
pub struct Carried {
    /// An archive's members are read one after another, so only the parts of this one are kept.
    member: Option<String>,
    by_part: HashMap<Option<String>, Carry>,
}

/// What stands above the next row of one part.
#[derive(Clone)]
struct Carry {
    last_row: u64,
    /// Each name in `fill_down` has an entry.
    columns: Vec<Above<Value>>,
}

#[derive(Clone, Copy)]
enum Above<V> {
    Nothing,
    Value(V),
    /// The record on this line was rejected unread.
    Unknown(u64),
}

#[derive(Clone)]
struct Value {
    /// The file spells the column's name so.
    name: String,
    kind: CellKind,
    bytes: Arc<[u8]>,
}

#[derive(Debug)]
pub(super) struct FillDown(Arc<[String]>);

impl FillDown {
    pub fn new(names: Vec<String>) -> Option<Self> {
        (!names.is_empty()).then(|| Self(names.into()))
    }

    pub fn apply(&self, Piece { part, block }: Piece, carried: &mut Carried) -> Result<Piece> {
        if carried.member != part.member {
            *carried = Carried { member: part.member.clone(), by_part: HashMap::new() };
        }
        let blank = || Carry { last_row: 0, columns: vec![Above::Nothing; self.0.len()] };
        let carry = carried.by_part.entry(part.name.clone()).or_insert_with(blank);
        let omits_nulls = part.names.is_empty() || !part.types.is_empty();
        let lacking = self.0.iter().filter(|name| !part.names.is_empty() && places(&part.names, name).is_empty());
        let notices = lacking.map(|name| format!("The key fill_down names {name}, which is not among the columns."));
        let filled =
            Filled { block, wanted: self.0.clone(), omits_nulls, notices: notices.collect(), start: carry.clone() };
        filled.block.decode(&mut |batch| filled.fill(batch, carry, &mut |_| Ok(())))?;
        Ok(Piece { part, block: Arc::new(filled) })
    }
}

struct Filled {
    block: Arc<dyn Block>,
    wanted: Arc<[String]>,
    /// A batch of this part may lack a column only because none of its records has a value there.
    omits_nulls: bool,
    notices: Vec<String>,
    start: Carry,
}

/// One name of `fill_down` in one batch.
struct Column {
    /// Records that name their own values may spell the name in several ways. The first place is the one to fill.
    places: Vec<usize>,
    above: Above<Cell>,
    /// The column is filled, though the batch may have no place for it so far.
    is_active: bool,
}

impl Block for Filled {
    fn bytes(&self) -> usize {
        self.block.bytes()
    }

    fn lines(&self) -> u64 {
        self.block.lines()
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        let mut carry = self.start.clone();
        self.block.decode(&mut |batch| self.fill(batch, &mut carry, emit))
    }
}

impl Filled {
    /// Emits the batch with its cells filled, and leaves in `carry` what stands above the next one.
    fn fill(&self, batch: &RawBatch<'_>, carry: &mut Carry, emit: &mut Emit<'_>) -> Result<()> {
        let (Some(first), Some(last)) = (batch.rows.first(), batch.rows.last()) else {
            if let Some(reject) = batch.rejects.last() {
                carry.columns.fill(Above::Unknown(reject.row));
            }
            return emit(batch);
        };
        // Lines that are numbered afresh belong to another member of the same name.
        if first.number < std::mem::replace(&mut carry.last_row, last.number) {
            carry.columns.fill(Above::Nothing);
        }
        let mut names = batch.names.to_vec();
        let mut unescaped = batch.unescaped.to_vec();
        let mut columns = Vec::new();
        for (wanted, above) in self.wanted.iter().zip(&carry.columns) {
            let mut places = places(&names, wanted);
            places.truncate(if self.omits_nulls { usize::MAX } else { 1 });
            let is_active = self.omits_nulls || !places.is_empty();
            let above = match above {
                Above::Value(Value { name, kind, bytes }) if is_active => {
                    if places.is_empty() {
                        places.push(names.len());
                        names.push(name.clone());
                    }
                    let start = batch.text.len() + unescaped.len();
                    unescaped.extend_from_slice(bytes);
                    Above::Value(Cell::new(*kind, start, bytes.len()))
                }
                Above::Unknown(line) => Above::Unknown(*line),
                _ => Above::Nothing,
            };
            columns.push(Column { places, above, is_active });
        }
        let source = RawBatch { unescaped: &unescaped, ..*batch };

        let mut cells = Vec::with_capacity(batch.rows.len() * names.len());
        let mut rows = Vec::with_capacity(batch.rows.len());
        let mut rejects = Vec::new();
        let mut later = batch.rejects;
        for (index, (row, own)) in batch.rows.iter().zip(batch.cells.chunks_exact(batch.names.len())).enumerate() {
            let earlier;
            (earlier, later) = later.split_at(later.partition_point(|reject| reject.row < row.number));
            rejects.extend_from_slice(earlier);
            // The order of records on one line is not known, so a reject there may stand above any of them.
            let unread = later.first().filter(|reject| reject.row == row.number).or(earlier.last());
            let start = cells.len();
            cells.extend_from_slice(own);
            cells.resize(start + names.len(), Cell::NULL);
            let mut doubt = None;
            for (column, wanted) in columns.iter_mut().zip(&*self.wanted).filter(|(column, _)| column.is_active) {
                let mut own = column.places.iter().map(|place| cells[start + place]);
                if let Some(cell) = own.find(|cell| has_value(&source, *cell)) {
                    column.above = Above::Value(cell);
                    continue;
                }
                column.above = unread.map_or(column.above, |reject| Above::Unknown(reject.row));
                match column.above {
                    Above::Nothing => {}
                    Above::Value(cell) => cells[start + column.places[0]] = cell,
                    Above::Unknown(line) => doubt = doubt.or(Some((wanted, line))),
                }
            }
            match doubt {
                None => rows.push(*row),
                Some((wanted, line)) => {
                    cells.truncate(start);
                    let reason = format!(
                        "it cannot be filled down, since line {line} was rejected and may have had its value; correct \
                         that line, or leave it out with format.skip_matching"
                    );
                    let reject = Reject::new(row.number, RejectCode::MissingRequired, reason, batch.record(index));
                    rejects.push(Reject { column_name: Some(wanted.clone()), ..reject });
                }
            }
        }
        rejects.extend_from_slice(later);

        for (column, carried) in columns.iter().zip(&mut carry.columns) {
            *carried = match later.last().map_or(column.above, |reject| Above::Unknown(reject.row)) {
                Above::Nothing => Above::Nothing,
                Above::Unknown(line) => Above::Unknown(line),
                Above::Value(cell) => {
                    let name = names[column.places[0]].clone();
                    Above::Value(Value { name, kind: cell.kind(), bytes: source.bytes(cell).into() })
                }
            };
        }
        let notices = [batch.notices, &self.notices].concat();
        emit(&RawBatch {
            names: &names,
            cells: &cells,
            arrays: &[],
            rows: &rows,
            rejects: &rejects,
            notices: &notices,
            ..source
        })
    }
}
