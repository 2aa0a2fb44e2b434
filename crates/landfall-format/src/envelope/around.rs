//! Gathers the values around the records in a first pass, so that they can stand before or after the records.
//!
//! A value belongs to its scope: the object or element on the way to the records that it stands in. There may be
//! millions of scopes, so the values of each depth are spooled, and read back in step with the records. Those of a
//! scope without records are kept as left-out text.

use std::{
    collections::HashMap,
    io::{self, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use landfall_core::{Error, LeftOut, LeftOutAs, LeftOutLine, Limits, Result, values::write_json_string};

use crate::spool::{self, Spool};

/// Repeating the values in each row may add this much to a file of any size.
const REPEATED_FREE_BYTES: u64 = 64 << 20;
const NAMES_MAX: usize = 128;
const ADVICE: &str = "set format.record_path, with format.common_paths for the values to keep";

/// Names the column of the value `name`, which stands in the last of `owners` or in a `heading` there.
///
/// `owners` begins `way`, the names from the root to the records. Nothing else in the document has a say.
pub(crate) fn column_name(way: &[&str], owners: usize, heading: Option<&str>, name: &str) -> String {
    let mut names = match way[..owners.min(way.len())].split_last() {
        _ if owners == 1 && heading.is_some_and(|heading| !way.contains(&heading)) => Vec::new(),
        Some((last, earlier)) if !earlier.contains(last) => vec![*last],
        _ => way.iter().take(owners).copied().collect(),
    };
    names.extend(heading.into_iter().chain([name]));
    // A key that holds a slash is escaped as in a JSON Pointer, so that it is not taken for two.
    names.iter().map(|name| name.replace('~', "~0").replace('/', "~1")).collect::<Vec<_>>().join("/")
}

pub(crate) struct AroundValue {
    pub(crate) name: String,
    pub(crate) text: Vec<u8>,
    /// The text is JSON. Otherwise it is plain, and null if it is empty.
    pub(crate) is_json: bool,
}

/// Appends a value as JSON. Text that is not JSON already becomes a string, and empty text becomes null.
pub(crate) fn write_as_json(text: &[u8], is_json: bool, out: &mut Vec<u8>) {
    match text {
        [] => out.extend_from_slice(b"null"),
        json if is_json => out.extend_from_slice(json),
        plain => write_json_string(&String::from_utf8_lossy(plain), out),
    }
}

impl AroundValue {
    fn write_json(&self, out: &mut Vec<u8>) {
        write_as_json(&self.text, self.is_json, out);
    }

    /// Wraps the value in a list.
    fn make_list(&mut self) {
        let mut text = vec![b'['];
        self.write_json(&mut text);
        text.push(b']');
        self.text = text;
        self.is_json = true;
    }
}

/// What is spooled before a value's name and text.
#[derive(Clone, Copy)]
struct Header {
    scope: u64,
    line: u64,
    name_length: u64,
    text_length: u64,
    is_json: bool,
    is_list: bool,
}

/// Spools the values around the records during the first pass.
pub(crate) struct AroundWriter {
    folder: PathBuf,
    /// Each depth has one spool.
    spools: Vec<BufWriter<Spool>>,
    names: Vec<String>,
}

impl AroundWriter {
    pub(crate) fn new(spool_dir: &Path) -> Self {
        Self { folder: spool_dir.to_owned(), spools: Vec::new(), names: Vec::new() }
    }

    /// Adds a value. `scope` is the offset of its container, and `depth` is the container's depth, from 0 for the root.
    /// Values of one name in one scope make a list, and so does a single value that `is_list`.
    pub(crate) fn add(
        &mut self,
        depth: usize,
        scope: u64,
        line: u64,
        value: &AroundValue,
        is_list: bool,
    ) -> Result<()> {
        while self.spools.len() <= depth {
            self.spools.push(BufWriter::new(Spool::new(&self.folder)));
        }
        let AroundValue { name, text, is_json } = value;
        if self.names.len() < NAMES_MAX && !self.names.contains(name) {
            self.names.push(name.clone());
        }
        let numbers = [scope, line, name.len() as u64, text.len() as u64, (*is_json).into(), is_list.into()];
        let store = &mut self.spools[depth];
        spool::write_numbers(store, numbers).map_err(Error::from_read)?;
        store.write_all(name.as_bytes()).map_err(Error::from_read)?;
        store.write_all(text).map_err(Error::from_read)
    }

    /// `text_bytes` is the length of the document.
    pub(crate) fn finish(self, text_bytes: u64, limits: &Limits) -> Result<Around> {
        let level = |spool| Ok(Level { spool: Spool::reread(spool)?, next: None, scope: None, values: Vec::new() });
        Ok(Around {
            levels: self.spools.into_iter().map(level).collect::<Result<_>>()?,
            names: self.names,
            bytes: 0,
            repeated_bytes_left: text_bytes.saturating_mul(limits.expansion).max(REPEATED_FREE_BYTES),
            limits: *limits,
            left_out: LeftOut::default(),
        })
    }
}

/// Reads the spooled values back in step with the records during the second pass.
pub(crate) struct Around {
    levels: Vec<Level>,
    /// These are the names of the first values in the document.
    pub(crate) names: Vec<String>,
    /// The values of the latest record come to this many bytes.
    bytes: usize,
    repeated_bytes_left: u64,
    limits: Limits,
    left_out: LeftOut,
}

struct Level {
    spool: BufReader<Spool>,
    next: Option<Header>,
    /// This is the scope of the latest record, to which `values` belong.
    scope: Option<u64>,
    values: Vec<AroundValue>,
}

impl Around {
    /// Stands in where a document has had no first pass, and so has no values.
    pub(crate) fn none(spool_dir: &Path, limits: &Limits) -> Result<Self> {
        AroundWriter::new(spool_dir).finish(0, limits)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// Moves on to a record within these scopes, from the root, and says whether its values differ from the last one's.
    pub(crate) fn enter(&mut self, scopes: impl Iterator<Item = u64>) -> Result<bool> {
        let mut has_changed = false;
        for (level, scope) in self.levels.iter_mut().zip(scopes) {
            if level.scope.replace(scope) != Some(scope) {
                level.leave_out_before(scope, &self.limits, &mut self.left_out)?;
                level.values = level.read(scope, &self.limits)?;
                has_changed = true;
            }
        }
        if has_changed {
            self.bytes = self.values().map(|value| value.text.len()).sum();
        }
        if self.bytes > self.limits.record_size.bytes() {
            return Err(too_long(longest(self.values()), &self.limits));
        }
        self.repeated_bytes_left = self.repeated_bytes_left.checked_sub(self.bytes as u64).ok_or_else(|| {
            Error::file(format!(
                "in every row, the values around the records would come to over {} times the size of the file, and \
                 the longest is {}; {ADVICE}, or raise limits.expansion",
                self.limits.expansion,
                longest(self.values())
            ))
        })?;
        Ok(has_changed)
    }

    /// Returns the values around the latest record, from the outermost.
    pub(crate) fn values(&self) -> impl Iterator<Item = &AroundValue> {
        self.levels.iter().flat_map(|level| &level.values)
    }

    /// Gives the values that no record has carried.
    pub(crate) fn finish(mut self) -> Result<LeftOut> {
        for level in &mut self.levels {
            level.leave_out_before(u64::MAX, &self.limits, &mut self.left_out)?;
        }
        self.left_out.sort();
        Ok(self.left_out)
    }
}

impl Level {
    fn peek(&mut self) -> io::Result<Option<Header>> {
        if self.next.is_none()
            && let Some(numbers) = spool::next_numbers(&mut self.spool)?
        {
            let [scope, line, name_length, text_length, is_json, is_list] = numbers;
            self.next =
                Some(Header { scope, line, name_length, text_length, is_json: is_json == 1, is_list: is_list == 1 });
        }
        Ok(self.next)
    }

    fn take(&mut self, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.spool.read_exact(&mut bytes).map_err(Error::from_read).map(|()| bytes)
    }

    fn leave_out_before(&mut self, scope: u64, limits: &Limits, left_out: &mut LeftOut) -> Result<()> {
        while let Some(first) = self.peek().map_err(Error::from_read)?.filter(|next| next.scope < scope) {
            let mut text = Vec::new();
            for value in self.read(first.scope, limits)? {
                text.push(if text.is_empty() { b'{' } else { b',' });
                write_json_string(&value.name, &mut text);
                text.push(b':');
                value.write_json(&mut text);
            }
            text.push(b'}');
            left_out.push(LeftOutLine::new(first.line, LeftOutAs::Note, &text));
        }
        Ok(())
    }

    /// Reads the values in `scope`, which are next in the spool if there are any.
    fn read(&mut self, scope: u64, limits: &Limits) -> Result<Vec<AroundValue>> {
        let mut values: Vec<AroundValue> = Vec::new();
        // This maps each name to its index among the values, and to whether that value has been made a list.
        let mut places: HashMap<String, (usize, bool)> = HashMap::new();
        let mut bytes = 0;
        while let Some(header) = self.peek().map_err(Error::from_read)?.filter(|next| next.scope == scope) {
            self.next = None;
            let name = String::from_utf8_lossy(&self.take(header.name_length)?).into_owned();
            let mut value = AroundValue { name, text: self.take(header.text_length)?, is_json: header.is_json };
            bytes += value.text.len() + 1;
            if let Some((place, is_list)) = places.get_mut(&value.name) {
                let earlier = &mut values[*place];
                if !std::mem::replace(is_list, true) {
                    earlier.make_list();
                }
                earlier.text.pop();
                earlier.text.push(b',');
                value.write_json(&mut earlier.text);
                earlier.text.push(b']');
            } else {
                bytes += value.name.len();
                places.insert(value.name.clone(), (values.len(), header.is_list));
                if header.is_list {
                    value.make_list();
                }
                values.push(value);
            }
            if bytes > limits.record_size.bytes() {
                return Err(too_long(longest(values.iter()), limits));
            }
        }
        Ok(values)
    }
}

/// Returns the error for values around the records that are too long for a row.
pub(crate) fn too_long(longest: &str, limits: &Limits) -> Error {
    Error::file(format!(
        "the values around the records come to over {}, and the longest is {longest}; {ADVICE}, or raise \
         limits.record_size",
        limits.record_size
    ))
}

fn longest<'a>(values: impl Iterator<Item = &'a AroundValue>) -> &'a str {
    values.max_by_key(|value| value.text.len()).map_or("", |value| &value.name)
}
