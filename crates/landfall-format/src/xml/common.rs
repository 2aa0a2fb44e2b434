//! Gathers the values of `common_paths` in a first pass, so that they can stand anywhere.
//!
//! A value belongs to the records under the deepest element that its path shares with theirs: in a file of many bank
//! statements, each entry gets the account of its own. There may be millions of such values, so they are spooled, and
//! read back in step with the records.

use std::{
    io::{BufReader, BufWriter, Read},
    iter::Peekable,
};

use landfall_core::{CellKind, Error, LeftOut, Result};
use serde::{Deserialize, Serialize};
use serde_json::{StreamDeserializer, de::IoRead};

use super::{
    options::Options,
    parser::Parser,
    path::Path,
    reading::Reading,
    walker::{Ancestor, Stop, Walker},
};
use crate::{
    envelope::{Around, AroundWriter, CommonName, write_as_json},
    sparse::Fields,
    spool::Spool,
};

/// Returns what the column of a common path could be called.
pub(super) fn name(given: Option<String>, path: &Path) -> CommonName {
    let mut names = path.last_names();
    let last = names.next().flatten().unwrap_or_default();
    let owner = names.next().flatten();
    let mark = if path.attribute.is_some() { "@" } else { "" };
    CommonName {
        given,
        path: format!("/{}", path.to_string().trim_start_matches('/')),
        last: last.to_owned(),
        last_two: owner.map(|owner| format!("{owner}/{last}")),
        around: if names.count() <= 1 { owner.map(|owner| format!("{owner}/{mark}{last}")) } else { None },
    }
}

/// One element or attribute that a path matched.
#[derive(Serialize, Deserialize)]
struct Found {
    /// These are the offsets of the elements that hold the match, from the root.
    within: Vec<u64>,
    text: String,
    is_json: bool,
    is_list: bool,
}

/// What the first pass keeps of one path.
struct Gathered<'a> {
    path: &'a Path,
    spool: BufWriter<Spool>,
    /// These are the local names of the elements that hold the first match.
    first_within: Option<Vec<String>>,
}

struct Column<'a> {
    path: &'a Path,
    name: &'a str,
    /// A value applies within the elements at this depth. At 0 that is the whole file.
    depth: usize,
    found: Peekable<StreamDeserializer<'static, IoRead<BufReader<Spool>>, Found>>,
    /// This is the offset of the element that the latest record was in, and the value there.
    current: Option<(u64, CellKind, Vec<u8>)>,
}

pub(super) struct Common<'a> {
    columns: Vec<Column<'a>>,
    pub(super) around: Around,
    reading: &'a Reading,
}

impl<'a> Common<'a> {
    pub(super) fn none(reading: &'a Reading) -> Result<Self> {
        let around = Around::none(&reading.options.spool_dir, &reading.options.limits)?;
        Ok(Self { columns: Vec::new(), around, reading })
    }

    /// Walks to the end.
    pub(super) fn gather(mut walker: Walker<'_, impl Read>, reading: &'a Reading) -> Result<Self> {
        let options = &*reading.options;
        let records = &reading.path;
        let start = |path| Gathered { path, spool: BufWriter::new(Spool::new(&options.spool_dir)), first_within: None };
        let mut all: Vec<_> = options.common_paths.iter().map(start).collect();
        let mut around = AroundWriter::new(&options.spool_dir);
        let mut parser = Parser::new(reading);
        let mut records_within = None::<Vec<String>>;
        let mut value_end = 0;
        while let Some(stop) = walker.next_stop()? {
            match stop {
                Stop::Record(_) if walker.scanner.offset < value_end => {
                    return Err(
                        walker.fault("an element of format.common_paths holds records; name what is beside them")
                    );
                }
                Stop::Record(_) => {
                    records_within.get_or_insert_with(|| walker.names().map(String::from).collect());
                    walker.skip_like_records();
                }
                Stop::Outside { tag_length } => {
                    for it in &mut all {
                        if it.path.is_complete(it.path.follow(walker.names())) {
                            value_end = value_end.max(it.take(&mut parser, &mut walker, tag_length)?);
                        }
                    }
                    if reading.keeps_around {
                        parser.take_around(&mut walker, tag_length, &mut around)?;
                    }
                }
            }
        }
        let records_within = records_within.unwrap_or_default();
        let column = |(it, name): (Gathered<'a>, &'a String)| {
            let is_shared =
                |(index, (a, b))| a == b || it.path.has_wildcard_at(index) && records.has_wildcard_at(index);
            let pairs = it.first_within.iter().flatten().zip(&records_within).enumerate();
            let depth = pairs.take_while(|pair| is_shared(*pair)).count();
            let found = serde_json::Deserializer::from_reader(Spool::reread(it.spool)?).into_iter().peekable();
            Ok(Column { path: it.path, name, depth, found, current: None })
        };
        let columns = all.into_iter().zip(&reading.common_names.columns).map(column).collect::<Result<_>>()?;
        Ok(Self { columns, around: around.finish(walker.scanner.offset, &options.limits)?, reading })
    }

    /// Returns the values around the records that none has carried.
    pub(super) fn finish(self) -> Result<LeftOut> {
        self.around.finish()
    }

    /// Returns the values for a record with these ancestors. Records must be asked for in order, once `around` has
    /// entered them.
    pub(super) fn values(&mut self, ancestors: &[Ancestor]) -> Result<Fields> {
        let mut fields = Fields::default();
        for column in &mut self.columns {
            let scope = column.depth.checked_sub(1).map_or(Some(0), |index| Some(ancestors.get(index)?.offset));
            if let Some(scope) = scope.filter(|scope| column.current.as_ref().is_none_or(|it| it.0 != *scope)) {
                column.advance(scope, &self.reading.options)?;
            }
            match column.current.as_ref().filter(|it| scope.is_some() && it.1 != CellKind::Null) {
                Some((_, kind, value)) => fields.push(column.name, *kind, value),
                None => {
                    fields.push(column.name, CellKind::Null, b"");
                    fields.notices.push(format!(
                        "For some or all records, {} of format.common_paths matches nothing outside the records.",
                        column.path
                    ));
                }
            }
        }
        for value in self.around.values().filter(|value| !self.reading.common_names.covers(&value.name)) {
            fields.push(&value.name, if value.is_json { CellKind::Nested } else { CellKind::Untyped }, &value.text);
        }
        Ok(fields)
    }
}

impl Column<'_> {
    /// Takes the value within the element at the offset `scope`. Several make a list.
    fn advance(&mut self, scope: u64, options: &Options) -> Result<()> {
        let index = self.depth.checked_sub(1);
        let scope_of = |found: &Found| index.map_or(Some(0), |index| found.within.get(index).copied());
        let mut list = Vec::new();
        let mut sole = None;
        while let Some(found) = self.found.next_if(|found| found.as_ref().ok().and_then(scope_of) <= Some(scope)) {
            let found = found.map_err(|error| Error::from_read(error.into()))?;
            if scope_of(&found) != Some(scope) {
                continue;
            }
            let is_first = list.is_empty();
            list.push(if is_first { b'[' } else { b',' });
            write_as_json(found.text.as_bytes(), found.is_json, &mut list);
            if list.len() > options.limits.record_size.bytes() {
                return Err(Error::file(format!(
                    "the values at {} come to over {}; narrow format.common_paths, or raise limits.record_size",
                    self.path, options.limits.record_size
                )));
            }
            sole = Some(found).filter(|found| is_first && !found.is_list);
        }
        self.current = Some(match sole {
            Some(found) => (scope, if found.is_json { CellKind::Nested } else { CellKind::Untyped }, found.text.into()),
            None if list.is_empty() => (scope, CellKind::Null, list),
            None => (scope, CellKind::Nested, [list, vec![b']']].concat()),
        });
        Ok(())
    }
}

impl Gathered<'_> {
    /// Spools what the path finds at the walker's element. Gives the offset at which the text that it needed ends.
    fn take(&mut self, parser: &mut Parser<'_>, walker: &mut Walker<'_, impl Read>, tag_length: usize) -> Result<u64> {
        let mut depth = walker.ancestors.len() - 1;
        let mut nodes = vec![0];
        let length = if let Some(name) = &self.path.attribute {
            parser.read_tag(walker, tag_length)?;
            nodes = parser.tree.members(0).filter(|node| parser.tree.local_name(*node) == name).collect();
            depth += 1;
            tag_length
        } else {
            parser.read_element(walker)?
        };
        for node in nodes {
            let (text, is_json) = parser.value(node);
            let within = walker.ancestors[..depth].iter().map(|ancestor| ancestor.offset).collect();
            let found = Found { within, text, is_json, is_list: parser.tree.nodes[node].is_list };
            self.first_within.get_or_insert_with(|| walker.names().take(depth).map(String::from).collect());
            serde_json::to_writer(&mut self.spool, &found).map_err(|error| Error::from_read(error.into()))?;
        }
        Ok(walker.scanner.offset + length as u64)
    }
}
