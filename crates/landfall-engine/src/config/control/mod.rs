//! Control totals: what a sender says that a file holds, checked against what it does hold before it commits.

mod collector;

use std::io::Read;

use landfall_core::{
    CellKind, Error, RawBatch, Result, excerpt,
    options::{AtKey, ConfigResult, OneOrMany, Text, TextList, UnderKey, invalid},
};
use landfall_format::Part;
use landfall_shape::{
    Summand,
    recipe::{BoundCondition, Condition, Stamp},
};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::collector::{ObservedTotals, Statement, TotalsCollector};
use super::{sidecar::Sidecar, source::TableConfigs};

const GROUPS: [&str; 4] = ["rows", "sum", "md5", "sha256"];
/// A control file is a few lines.
const SIDECAR_BYTES_MAX: u64 = 1 << 20;

/// One entry of `control`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ControlSettings {
    pattern: Text,
    file: Option<Sidecar>,
    sum_column: Option<Text>,
    #[serde(default)]
    parts: TextList,
    r#where: Option<Text>,
}

/// One entry of `control`, before the source's shape is known.
#[derive(Debug)]
pub(crate) struct Rule {
    pattern: Regex,
    file: Option<Sidecar>,
    sum_column: Option<String>,
    /// The parts whose records are counted. With none, all are.
    parts: Vec<String>,
    /// The text of `where`.
    condition: Option<String>,
    /// The entry's place in its source: `control`, or `control[1]`.
    key: String,
}

impl Rule {
    pub fn resolve_all(entries: Option<OneOrMany<ControlSettings>>) -> ConfigResult<Vec<Self>> {
        let entries = entries.into_iter().flat_map(|entries| entries.with_keys("control"));
        entries.map(|(key, settings)| Self::resolve(key.clone(), settings).under(key)).collect()
    }

    /// Gives the regex of the lines that it looks for within the data, which the format must leave out.
    pub fn lines_in_data(&self) -> Option<String> {
        self.file.is_none().then(|| without_group_names(self.pattern.as_str()))
    }

    fn resolve(key: String, settings: ControlSettings) -> ConfigResult<Self> {
        let ControlSettings { pattern, file, sum_column, parts, r#where } = settings;
        let pattern = Regex::new(&pattern.0).at("pattern")?;
        if let Some(other) = pattern.capture_names().flatten().find(|name| !GROUPS.contains(name)) {
            let problem = format!("nothing checks the group `{other}`; the groups are {}", GROUPS.join(", "));
            return Err(invalid("pattern", problem));
        }
        let condition = r#where.map(|Text(sql)| sql);
        let rule = Self { pattern, file, sum_column: sum_column.map(|text| text.0), parts: parts.0, condition, key };
        if rule.has_group("sum") != rule.sum_column.is_some() {
            return Err(invalid("sum_column", "this and a group (?<sum>…) in the pattern go together"));
        }
        Ok(rule)
    }

    fn has_group(&self, group: &str) -> bool {
        self.pattern.capture_names().flatten().any(|name| name == group)
    }

    fn counts(&self, part: &Part) -> bool {
        let is_named = |name: &String| self.parts.iter().any(|wanted| wanted.eq_ignore_ascii_case(name));
        self.parts.is_empty() || part.name.iter().chain(&part.member).any(is_named)
    }
}

/// Two patterns cannot be joined while both name the same group.
fn without_group_names(pattern: &str) -> String {
    let unname = |pattern: String, group| {
        pattern.replace(&format!("(?<{group}>"), "(?:").replace(&format!("(?P<{group}>"), "(?:")
    };
    GROUPS.into_iter().fold(pattern.to_owned(), unname)
}

#[derive(Debug)]
struct Control {
    rule: Rule,
    summand: Option<Summand>,
    condition: Option<Condition>,
}

#[derive(Debug)]
pub(crate) struct Controls(Vec<Control>);

/// What records come to, for each control.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals(Vec<Total>);

#[derive(Clone, Copy, Debug, Default)]
struct Total {
    rows: u64,
    sum: i128,
    /// Records that gave no number to add.
    unsummed: u64,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), Total::default());
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            ours.rows += theirs.rows;
            ours.sum = ours.sum.saturating_add(theirs.sum);
            ours.unsummed += theirs.unsummed;
        }
    }
}

impl Controls {
    pub fn new(rules: Vec<Rule>, table_configs: &TableConfigs) -> ConfigResult<Self> {
        let control = |rule: Rule| {
            let part = Part { name: rule.parts.first().cloned(), ..Part::default() };
            let recipe = &table_configs.for_part(&part).recipe;
            let condition = rule.condition.as_ref().map(|sql| recipe.condition("where", sql).under(&rule.key));
            let summand = rule.sum_column.as_ref().map(|name| recipe.summand(name));
            Ok(Control { summand, condition: condition.transpose()?, rule })
        };
        rules.into_iter().map(control).collect::<ConfigResult<_>>().map(Self)
    }

    pub fn have_conditions(&self) -> bool {
        self.0.iter().any(|control| control.condition.is_some())
    }

    /// Binds the `where` of each control to a part.
    pub fn bind(
        &self,
        part: &Part,
        bind: impl Fn(&Condition) -> Result<BoundCondition>,
    ) -> Result<Vec<Option<BoundCondition>>> {
        let conditions =
            self.0.iter().map(|control| if control.rule.counts(part) { control.condition.as_ref() } else { None });
        conditions.map(|condition| condition.map(&bind).transpose()).collect()
    }

    pub fn sidecars(&self) -> impl Iterator<Item = &Sidecar> {
        self.0.iter().filter_map(|control| control.rule.file.as_ref())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts in a batch's records, the rejected ones too: the sender counted them. Returns false if the file must
    /// first be profiled in full.
    pub fn measure(
        &self,
        (part, conditions): (&Part, &[Option<BoundCondition>]),
        batch: &RawBatch<'_>,
        stamp: &Stamp<'_>,
        totals: &mut Totals,
    ) -> Result<bool> {
        totals.0.resize(self.0.len(), Total::default());
        let all = self.0.iter().zip(conditions).zip(&mut totals.0);
        for ((control, condition), total) in all.filter(|((control, _), _)| control.rule.counts(part)) {
            let (rows, unread) = match condition.as_ref().map(|condition| condition.test(batch, stamp)).transpose()? {
                Some(Some((rows, _))) => (rows, 0),
                Some(None) => return Ok(false),
                None => ((0..batch.rows.len() as u32).collect(), batch.rejects.len()),
            };
            let records = (rows.len() + unread) as u64;
            total.rows += records;
            let Some(summand) = &control.summand else { continue };
            total.unsummed += records;
            let Some(column) = summand.position(batch.names) else { continue };
            let cells = rows.iter().map(|row| batch.cells[*row as usize * batch.names.len() + column]);
            for amount in cells.filter_map(|cell| summand.read(cell.kind(), batch.bytes(cell))) {
                total.sum = total.sum.saturating_add(amount);
                total.unsummed -= 1;
            }
        }
        Ok(true)
    }

    /// Reads what each control's sidecar states, if it has one. It blocks.
    pub fn read_sidecars<R: Read>(&self, open: impl Fn(&Sidecar) -> Result<R>) -> Result<Vec<Statement>> {
        let read = |control: &Control| {
            let mut statement = Statement::default();
            let mut text = Vec::new();
            if let Some(sidecar) = &control.rule.file {
                let sidecar = open(sidecar)?;
                sidecar.take(SIDECAR_BYTES_MAX).read_to_end(&mut text).map_err(Error::from_read)?;
                let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
                for line in text.split(|byte| matches!(byte, b'\n' | b'\r')) {
                    statement.read_line(control, line);
                }
            }
            Ok(statement)
        };
        self.0.iter().map(read).collect()
    }

    /// Fails the file at `path` unless it agrees with every control.
    pub fn judge(&self, path: &str, in_sidecars: &[Statement], read: &ObservedTotals, totals: &Totals) -> Result<()> {
        for (index, control) in self.0.iter().enumerate() {
            let (place, statements) = match &control.rule.file {
                Some(sidecar) => (sidecar.beside(path), in_sidecars),
                None => ("the file".to_owned(), &read.statements[..]),
            };
            let Some(stated) = statements.get(index).filter(|statement| statement.lines > 0) else {
                return Err(Error::file(format!(
                    "no line of {place} matches the control pattern {}; it may be cut short",
                    control.rule.pattern
                )));
            };
            let total = totals.0.get(index).copied().unwrap_or_default();
            if let Some(problem) = control.disagreement(stated, total, read) {
                let remedy =
                    if control.rule.file.is_some() { "; if that is wrong, correct it and reprocess" } else { "" };
                return Err(Error::file(format!("the control line in {place} {problem}{remedy}")));
            }
        }
        Ok(())
    }
}

impl Control {
    fn disagreement(&self, stated: &Statement, total: Total, read: &ObservedTotals) -> Option<String> {
        if let Some(text) = &stated.unreadable {
            return Some(format!("has {}, which is not a number", excerpt(text)));
        }
        if let Some(rows) = stated.rows.filter(|rows| *rows != total.rows) {
            return Some(format!("says {rows} rows, and there are {}", total.rows));
        }
        if let Some((sum, column)) = stated.sum.filter(|sum| *sum != total.sum).zip(self.rule.sum_column.as_ref()) {
            let sum = Summand::show(sum);
            let found = Summand::show(total.sum);
            let gap = (total.unsummed > 0).then(|| format!(", with no number there in {} records", total.unsummed));
            return Some(format!(
                "says that {column} sums to {sum}, and it sums to {found}{}",
                gap.unwrap_or_default()
            ));
        }
        stated.checksums.iter().find_map(|(kind, stated)| {
            let found: Vec<_> = read.checksums.iter().filter(|(other, _)| other == kind).map(|(_, hex)| hex).collect();
            // A file cannot hold its own checksum, so one within it can only be that of its other lines.
            let likely = if self.rule.file.is_some() { found.first() } else { found.last() }?;
            (!found.contains(&stated)).then(|| format!("gives the {kind} {stated}, and the data has {likely}"))
        })
    }

    fn amount(&self, text: &[u8]) -> Option<i128> {
        self.summand.as_ref()?.read(CellKind::Untyped, text)
    }
}
