//! Gathers the values of `common_paths` in a first pass, so that they can stand anywhere.
//!
//! A value belongs to the records within its scope: the deepest container that its path shares with theirs. There may
//! be millions of scopes, so each path's values go to a store, and are read back in step with the records.

use std::{
    fmt::Display,
    io::{self, BufRead, Write},
};

use encoding_rs::Encoding;
use landfall_core::{Error, LeftOut, Result};

use super::{
    options::Options,
    path::{Path, Step},
    records::Records,
    string,
    tokenizer::Tokenizer,
    walker::{Found, Role},
};
use crate::{
    envelope::{self, Around, AroundValue, AroundWriter, CommonName},
    spool,
    text::EncodingCheck,
};

/// The root has this name in the names of columns.
const ROOT_NAME: &str = "root";

#[derive(Clone, Debug)]
pub(super) struct CommonPath {
    pub(super) path: Path,
    /// The path's scope is at this depth.
    depth: usize,
    /// The path can match several values within a scope, and so gives a list even of one.
    is_list: bool,
}

impl CommonPath {
    /// `path` does not overlap `records`.
    pub(super) fn new(path: &Path, records: &Path) -> Self {
        let depth = path.steps.iter().zip(&records.steps).take_while(|(a, b)| a == b).count();
        Self { path: path.clone(), depth, is_list: path.steps[depth..].contains(&Step::Each) }
    }
}

/// Returns what the column of a common path could be called.
pub(super) fn name(given: Option<String>, path: &Path) -> CommonName {
    let names: Vec<_> = [ROOT_NAME].into_iter().chain(path.names()).collect();
    let tail = |count: usize| names[names.len().saturating_sub(count)..].join("/");
    let is_whole_member = names.len() <= 3 && matches!(path.steps.last(), Some(Step::Name(_)));
    CommonName {
        given,
        path: path.to_string(),
        last: tail(1),
        last_two: Some(tail(2)),
        around: is_whole_member.then(|| tail(2)),
    }
}

/// Gathers the common values in the first pass. For each value, a store holds its scope's offset, its length and its
/// text.
pub(super) struct Gatherer<'a, W> {
    options: &'a Options,
    encoding: &'static Encoding,
    /// Each common path has one store.
    pub(super) stores: Vec<W>,
    around: AroundWriter,
}

impl<'a, W: Write> Gatherer<'a, W> {
    pub(super) fn new(options: &'a Options, encoding: &'static Encoding, new_store: impl Fn() -> W) -> Self {
        let stores = options.common_paths.iter().map(|_| new_store()).collect();
        Self { options, encoding, stores, around: AroundWriter::new(&options.spool_dir) }
    }

    pub(super) fn visit(&mut self, found: &Found<'_>) -> Result<()> {
        let index = match found.role {
            Role::Record => return Ok(()),
            Role::Around => return self.add_around(found),
            Role::Common(index) => index,
        };
        let common = &self.options.common_paths[index];
        self.check(found.text, &common.path, found)?;
        let scope = found.within[common.depth].offset;
        let store = &mut self.stores[index];
        spool::write_numbers(store, [scope, found.text.len() as u64]).map_err(Error::from_read)?;
        store.write_all(found.text).map_err(Error::from_read)
    }

    /// Returns the values that have been found around the records of a text of this length.
    pub(super) fn take_around(&mut self, text_bytes: u64) -> Result<Around> {
        let writer = std::mem::replace(&mut self.around, AroundWriter::new(&self.options.spool_dir));
        writer.finish(text_bytes, &self.options.limits)
    }

    fn check(&self, text: &[u8], what: impl Display, found: &Found<'_>) -> Result<()> {
        let check = EncodingCheck::new(self.encoding, text);
        if check.passes(text) {
            Ok(())
        } else {
            Err(Error::file(format!("in {what} at {}, {}", found.place, check.reason())))
        }
    }

    fn add_around(&mut self, found: &Found<'_>) -> Result<()> {
        let Some((scope, outer)) = found.within.split_last() else { return Ok(()) };
        self.check(found.key, "the key", found)?;
        self.check(found.text, "the value", found)?;
        let path = &self.options.record_path;
        let way: Vec<_> = [ROOT_NAME].into_iter().chain(path.names()).collect();
        let owners = 1 + path.steps.iter().take(outer.len()).filter(|step| matches!(step, Step::Name(_))).count();
        let mut add = |heading: Option<&str>, key: &str, written: &[u8]| {
            let name = envelope::column_name(&way, owners, heading, key);
            let mut text = Vec::with_capacity(written.len());
            string::compact(written, &mut text);
            self.around.add(
                outer.len(),
                scope.offset,
                found.place.line,
                &AroundValue { name, text, is_json: true },
                false,
            )
        };
        let key = String::from_utf8_lossy(found.key);
        if !found.text.starts_with(b"{") || !envelope::is_heading(&key) {
            return add(None, &key, found.text);
        }
        // The walker has validated the value.
        let mut tokenizer = Tokenizer::new(found.text, 0, usize::MAX);
        let mut has_next = tokenizer.enter(b'}');
        while has_next && let Ok(member) = tokenizer.key() {
            let start = tokenizer.at;
            _ = tokenizer.value(0);
            add(Some(&key), &String::from_utf8_lossy(&member.string(found.text)), &found.text[start..tokenizer.at])?;
            has_next = tokenizer.has_next(b'}') == Ok(true);
        }
        Ok(())
    }
}

/// Adds the common values to the records in the second pass.
pub(super) struct Common<'a, R> {
    options: &'a Options,
    columns: Vec<Column<'a, R>>,
    pub(super) around: Around,
    has_begun: bool,
}

struct Column<'a, R> {
    common: &'a CommonPath,
    name: &'a str,
    store: R,
    /// These are the scope and length of the next value in the store, once they have been read.
    next: Option<[u64; 2]>,
    /// This is the scope of the latest record, to which `value` belongs.
    scope: Option<u64>,
    value: Vec<u8>,
    was_missed: bool,
}

impl<'a, R: BufRead> Common<'a, R> {
    pub(super) fn new(options: &'a Options, stores: impl IntoIterator<Item = R>, around: Around) -> Self {
        let named = options.common_paths.iter().zip(&options.common_names.columns);
        let columns = named.zip(stores).map(|((common, name), store)| Column {
            common,
            name,
            store,
            next: None,
            scope: None,
            value: Vec::new(),
            was_missed: false,
        });
        Self { options, columns: columns.collect(), around, has_begun: false }
    }

    /// Returns the values around the records that none has carried.
    pub(super) fn finish(self) -> Result<LeftOut> {
        self.around.finish()
    }

    /// Adds a record with its common values. Records must come in order.
    pub(super) fn add(&mut self, record: &Found<'_>, records: &mut Records) -> Result<()> {
        let is_empty_record = record.text.strip_prefix(b"{").is_some_and(|rest| rest.trim_ascii_start() == b"}");
        // A record without members is no row, so it cannot carry anything.
        if !self.options.has_common() || is_empty_record {
            records.add(record);
            return Ok(());
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let mut has_changed = self.around.enter(record.within.iter().map(|container| container.offset))? || is_first;
        let limit = self.options.limits.record_size;
        let mut room = limit.bytes();
        for column in &mut self.columns {
            let scope = record.within[column.common.depth].offset;
            let path = &column.common.path;
            if column.scope.replace(scope) != Some(scope) {
                has_changed = true;
                let is_found = column.read(scope, room).map_err(Error::from_read)?;
                if !is_found && !std::mem::replace(&mut column.was_missed, true) {
                    records.note(format!("For some or all records, {path} of format.common_paths matches nothing."));
                }
            }
            room = room.checked_sub(column.value.len()).ok_or_else(|| {
                let advice = "narrow format.common_paths, or raise limits.record_size";
                Error::file(format!("with {path}, a record's common values come to over {limit}; {advice}"))
            })?;
        }
        if has_changed || !records.has_common() {
            let listed = self.columns.iter().map(|column| (column.name, &column.value[..]));
            let around = self.around.values().filter(|value| !self.options.common_names.covers(&value.name));
            records.set_common(listed.chain(around.map(|value| (value.name.as_str(), &value.text[..]))));
        }
        records.add(record);
        Ok(())
    }
}

impl<R: BufRead> Column<'_, R> {
    /// Sets `value` from what is in `scope`, and says whether there was anything. It stops once past `bytes_max`.
    fn read(&mut self, scope: u64, bytes_max: usize) -> io::Result<bool> {
        self.value.clear();
        let mut count = 0;
        while self.value.len() <= bytes_max {
            if self.next.is_none() {
                self.next = spool::next_numbers(&mut self.store)?;
            }
            let Some([its_scope, length]) = self.next.take_if(|next| next[0] <= scope) else { break };
            self.value.extend((count > 0).then_some(b','));
            let start = self.value.len();
            self.value.resize(start + length as usize, 0);
            self.store.read_exact(&mut self.value[start..])?;
            if its_scope == scope {
                count += 1;
            } else {
                // This value's scope has no records, and comes before all values of the wanted scope.
                self.value.clear();
            }
        }
        if count == 0 {
            self.value.extend_from_slice(b"null");
        } else if count > 1 || self.common.is_list {
            self.value.insert(0, b'[');
            self.value.push(b']');
        }
        Ok(count > 0)
    }
}
