//! Tracks the headers of one file or sheet, and the table that each of them belongs to.
//!
//! A header that has all the names of an earlier one, or only some of them, is that table's again. So exports that were
//! joined fill their columns by name, even if a column came, went or moved between them.

use landfall_core::{Error, Result};

use super::{
    Remark, Row, Sections,
    memory::Facts,
    value::{is_month, is_typed},
};

const TABLES_MAX: usize = 100;
/// Headers beyond this many are still placed, but no later one is compared with them.
const FORMS_MAX: usize = 200;
const TABLES_REMEMBERED_MAX: usize = 20;

/// The values of each row of a table's header or title, without the empty ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Header(Vec<Vec<Vec<u8>>>);

impl Header {
    pub(crate) fn of(rows: &[Row<'_>]) -> Self {
        Self(rows.iter().map(|row| row.filled().map(|(_, value)| value.to_vec()).collect()).collect())
    }

    pub(super) fn rows(&self) -> usize {
        self.0.len()
    }

    pub(super) fn begins(&self, rows: &[Row<'_>]) -> bool {
        let is_copy = |(known, row): (&Vec<Vec<u8>>, &Row<'_>)| row.filled().map(|(_, value)| value).eq(known);
        (1..=rows.len()).contains(&self.0.len()) && self.0.iter().zip(rows).all(is_copy)
    }

    pub(super) fn has_copy_of(&self, row: &Row<'_>) -> bool {
        self.0.iter().any(|known| row.filled().map(|(_, value)| value).eq(known))
    }

    /// Tells whether one of its rows is a pair with the same label as `row`, such as `Period` with another date.
    pub(super) fn has_label_of(&self, row: &Row<'_>) -> bool {
        self.0.iter().any(|known| matches!(&known[..], [label, _] if label == row.lead().1))
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().flatten().map(Vec::as_slice)
    }

    fn names(&self) -> Vec<String> {
        self.values().map(|value| String::from_utf8_lossy(value).into_owned()).collect()
    }
}

/// One header that a table has had.
struct Form {
    table: usize,
    names: Vec<String>,
    /// The header is in this file, rather than remembered from an earlier one.
    is_in_file: bool,
}

impl Form {
    fn has(&self, value: &[u8]) -> bool {
        self.names.iter().any(|name| is_same_name(name.as_bytes(), value))
    }

    fn shared<'a>(&self, values: impl Iterator<Item = &'a [u8]>) -> usize {
        values.filter(|value| self.has(value)).count()
    }

    /// Tells whether a header of `count` names, `shared` of them with this one, is the same but wider, narrower or
    /// reordered.
    fn is_varied_by(&self, count: usize, shared: usize) -> bool {
        shared > 1 && (shared == count || shared >= self.names.len())
    }
}

/// Compares names loosely, so that `Order ID` equals `order_id`.
fn is_same_name(one: &[u8], other: &[u8]) -> bool {
    fn folded(name: &[u8]) -> impl Iterator<Item = u8> {
        name.iter().filter(|byte| !b" _".contains(byte)).map(u8::to_ascii_lowercase)
    }
    folded(one).eq(folded(other))
}

/// Which of a file's tables a header begins, or goes on with.
pub(crate) struct Placed {
    /// Tables are numbered from 0.
    pub(crate) table: usize,
    /// The table's part has this name. The first table has none, unless it is a section.
    pub(crate) name: Option<String>,
    pub(crate) is_section: bool,
    /// An unexpected header gets a remark.
    pub(crate) remark: Option<Remark>,
}

#[derive(Default)]
pub(crate) struct Headers {
    /// This is the header of the table that is being read.
    pub(super) current: Header,
    current_table: usize,
    forms: Vec<Form>,
    pub(crate) sections: Option<Sections>,
    section_names: Vec<String>,
}

impl Headers {
    /// Begins with the first header of a file, whose layout has `facts`.
    pub(crate) fn new(first: Header, facts: &Facts) -> (Self, Placed) {
        let remembered = (1..).zip(&facts.further_tables);
        let remembered = remembered.map(|(table, names)| Form { table, names: names.clone(), is_in_file: false });
        let forms = [Form { table: 0, names: first.names(), is_in_file: true }].into_iter().chain(remembered).collect();
        let name = facts.sections.as_ref().and_then(|sections| first.names().into_iter().nth(sections.column));
        let section_names = Vec::from_iter(name.clone());
        let headers = Self { current: first, current_table: 0, forms, sections: facts.sections.clone(), section_names };
        (headers, Placed { table: 0, is_section: name.is_some(), name, remark: None })
    }

    /// Returns the words by which a later header may be known.
    pub(crate) fn words(&self) -> Vec<&[u8]> {
        match &self.sections {
            Some(sections) => vec![sections.marker.as_bytes()],
            None => self.forms.iter().flat_map(|form| &form.names).map(String::as_bytes).collect(),
        }
    }

    /// Tells whether a row is a section's header, or a form of a header that the file or its feed has had.
    pub(crate) fn knows(&self, row: &Row<'_>) -> bool {
        if let Some(sections) = &self.sections {
            return sections.is_header(row);
        }
        let values = || row.filled().map(|(_, value)| value);
        let is_form = |form: &Form| {
            values().take(3).any(|value| form.has(value))
                && values().all(|value| form.has(value) || !is_typed(value) || is_month(value))
                && form.is_varied_by(row.count(), form.shared(values()))
                // A record may have one of the names in all of its fields.
                && values().any(|value| form.has(value) && Some(value) != values().find(|first| form.has(first)))
        };
        !row.is_damaged && self.forms.iter().any(is_form)
    }

    /// Makes `header` the current one.
    pub(crate) fn place(&mut self, header: Header, follows_gap: bool) -> Result<Placed> {
        let names = header.names();
        let placed = match self.sections.as_ref().and_then(|sections| names.get(sections.column)) {
            Some(name) => self.place_section(name),
            None => self.place_table(names, follows_gap),
        };
        if placed.table >= TABLES_MAX {
            return Err(Error::file(format!(
                "there seem to be over {TABLES_MAX} tables, one below another; set format.stop_at to read only the \
                 first, or format.skip_tail = 0 to read them as one"
            )));
        }
        self.current = header;
        self.current_table = placed.table;
        Ok(placed)
    }

    /// Spells the `names` of a header that comes again as its table first had them, so that they fill the same columns.
    pub(crate) fn respell(&self, table: usize, names: &mut [String]) {
        let forms = self.forms.iter().filter(|form| form.table == table && form.is_in_file);
        let known = forms.flat_map(|form| &form.names);
        for index in 0..names.len() {
            let first = known.clone().find(|known| is_same_name(known.as_bytes(), names[index].as_bytes()));
            if let Some(first) = first.filter(|first| !names.contains(*first)) {
                names[index].clone_from(first);
            }
        }
    }

    fn place_section(&mut self, name: &String) -> Placed {
        let table = self.section_names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.section_names.push(name.clone());
            self.section_names.len() - 1
        });
        Placed { table, name: Some(name.clone()), is_section: true, remark: None }
    }

    fn place_table(&mut self, names: Vec<String>, follows_gap: bool) -> Placed {
        let shared = |form: &Form| form.shared(names.iter().map(String::as_bytes));
        let is_same = |form: &&Form| form.names.len() == names.len() && shared(form) == names.len();
        let is_varied = |form: &&Form| form.is_varied_by(names.len(), shared(form));
        // Without a gap, exports have been joined, and one of the columns may have been renamed between them.
        let is_renamed =
            |form: &&Form| !follows_gap && form.table == self.current_table && 2 * shared(form) >= names.len();
        // The headings of a feed's further table may move on from day to day, as months do.
        let has_moved_on = |form: &&Form| {
            !self.forms.iter().any(|other| other.table == form.table && other.is_in_file)
                && (form.names.first() == names.first() || 2 * shared(form) > names.len())
        };
        let forms = || self.forms.iter();
        let same = forms().find(is_same);
        let known = same.or_else(|| {
            forms().find(is_varied).or_else(|| forms().find(is_renamed)).or_else(|| forms().find(has_moved_on))
        });
        let is_new = known.is_none();
        let remark = match known {
            None => Some(Remark::Table),
            Some(form) if form.is_in_file => Some(Remark::Varied),
            Some(_) => None,
        };
        let table = known.map_or_else(|| forms().map(|form| form.table + 1).max().unwrap_or(0), |form| form.table);
        if is_new || !same.is_some_and(|form| form.is_in_file) && self.forms.len() < FORMS_MAX {
            self.forms.push(Form { table, names, is_in_file: true });
        }
        Placed { table, name: (table > 0).then(|| format!("table {}", table + 1)), is_section: false, remark }
    }

    /// Returns the first header of each further table, so that each keeps its name on a day without one of the others.
    pub(crate) fn further_tables(&self) -> Vec<Vec<String>> {
        let first_form = |table| self.forms.iter().find(|form| form.table == table).map(|form| form.names.clone());
        (1..=TABLES_REMEMBERED_MAX).map_while(first_form).collect()
    }
}
