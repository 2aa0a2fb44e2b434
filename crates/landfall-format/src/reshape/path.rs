//! The key `path_columns` makes columns of parts of a file's path.

use std::sync::Arc;

use landfall_core::{
    Cell, CellKind, Error, RawBatch, Result, excerpt,
    options::{AtKey, ConfigResult, Text, invalid},
};
use regex::Regex;

use super::{are_alike, hive};
use crate::contract::{Block, Emit, Part, Piece};

const NO_MATCH: &str = "The path does not match path_columns, so those columns are null.";

#[derive(Debug)]
pub(super) enum PathColumns {
    /// The key is not set, so folders named `key=value` give columns.
    Partitions,
    /// The pattern's named groups give the columns.
    Pattern(Regex),
    /// The key is `""`.
    None,
}

impl PathColumns {
    pub fn resolve(path_columns: Option<Text>) -> ConfigResult<Self> {
        let Some(Text(pattern)) = path_columns else { return Ok(Self::Partitions) };
        if pattern.is_empty() {
            return Ok(Self::None);
        }
        let pattern = Regex::new(&pattern).at("path_columns")?;
        if pattern.capture_names().flatten().next().is_none() {
            return Err(invalid("path_columns", "name a group for each column, as in '^(?<region>[^/]+)/'"));
        }
        Ok(Self::Pattern(pattern))
    }

    pub fn add_to(&self, path: &str, piece: Piece) -> Piece {
        let (columns, origin): (Vec<_>, _) = match self {
            Self::None => return piece,
            Self::Partitions => {
                let mut columns = hive::partitions(path);
                columns.retain(|(name, _)| !has(&piece.part.names, name));
                (columns, Origin::Partitions)
            }
            Self::Pattern(pattern) => {
                let found = pattern.captures(path);
                let value = |name| Some(found.as_ref()?.name(name)?.as_str().to_owned());
                let columns = pattern.capture_names().flatten().map(|name| (name.to_owned(), value(name))).collect();
                (columns, if found.is_some() { Origin::Groups } else { Origin::NoMatch })
            }
        };
        if columns.is_empty() {
            return piece;
        }
        let mut part = Part::clone(&piece.part);
        part.path_names = columns.iter().map(|(name, _)| name.clone()).collect();
        if !part.names.is_empty() {
            part.names.extend_from_slice(&part.path_names);
        }
        Piece { part: Arc::new(part), block: Arc::new(WithPath { block: piece.block, columns, origin }) }
    }
}

fn has(names: &[String], wanted: &str) -> bool {
    names.iter().any(|name| are_alike(wanted, name))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Some writers put a partition's column in its files too, and the file's own value then stands.
    Partitions,
    Groups,
    NoMatch,
}

struct WithPath {
    block: Arc<dyn Block>,
    columns: Vec<(String, Option<String>)>,
    origin: Origin,
}

impl WithPath {
    fn add_to(&self, batch: &RawBatch<'_>, emit: &mut Emit<'_>) -> Result<()> {
        let mut names = batch.names.to_vec();
        let mut unescaped = batch.unescaped.to_vec();
        let mut added = Vec::new();
        // These are the columns that some of the records name themselves, with the cell for the others.
        let mut shared = Vec::new();
        for (name, value) in &self.columns {
            // As a string, the value is never taken for a number, which the month 10 would be and the month 01 would
            // not.
            let cell = value.as_ref().map_or(Cell::NULL, |value| {
                let start = batch.text.len() + unescaped.len();
                unescaped.extend_from_slice(value.as_bytes());
                Cell::new(CellKind::String, start, value.len())
            });
            match batch.names.iter().position(|own| are_alike(name, own)) {
                Some(column) if self.origin == Origin::Partitions => shared.push((column, cell)),
                Some(_) => {
                    let name = excerpt(name.as_bytes());
                    return Err(Error::file(format!("it has a column {name} too; rename that group of path_columns")));
                }
                None => {
                    names.push(name.clone());
                    added.push(cell);
                }
            }
        }
        let rows = batch.cells.chunks_exact(batch.names.len());
        let mut cells: Vec<Cell> = rows.flat_map(|row| row.iter().chain(&added)).copied().collect();
        let arrays = if shared.is_empty() { batch.arrays } else { &[] };
        for (column, from_path) in shared {
            let own = cells.iter_mut().skip(column).step_by(names.len());
            own.filter(|cell| cell.kind() == CellKind::Null).for_each(|cell| *cell = from_path);
        }
        let mut notices = batch.notices.to_vec();
        notices.extend((self.origin == Origin::NoMatch).then(|| NO_MATCH.to_owned()));
        emit(&RawBatch { names: &names, unescaped: &unescaped, cells: &cells, arrays, notices: &notices, ..*batch })
    }
}

impl Block for WithPath {
    fn row_hashes(&self, batch: &RawBatch<'_>) -> Vec<u64> {
        self.block.row_hashes(batch)
    }

    fn bytes(&self) -> usize {
        self.block.bytes()
    }

    fn lines(&self) -> u64 {
        self.block.lines()
    }

    fn decode(&self, emit: &mut Emit<'_>) -> Result<()> {
        self.block.decode(&mut |batch| if batch.names.is_empty() { emit(batch) } else { self.add_to(batch, emit) })
    }
}
