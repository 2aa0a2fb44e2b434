//! What goes by while a file is read: its control lines, and the bytes that its checksums are taken over.

use md5::Md5;
use sha2::{Digest, Sha256};

use super::{Control, Controls};

/// Each checksum has its group's name, and is in lower-case hex.
type Checksums = Vec<(&'static str, String)>;

/// What the lines that match one control say. The counts and sums of several, such as batch trailers, are added up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Statement {
    pub(super) lines: u64,
    pub(super) rows: Option<u64>,
    pub(super) sum: Option<i128>,
    pub(super) checksums: Checksums,
    /// The first count or sum that is not a number.
    pub(super) unreadable: Option<Vec<u8>>,
}

impl Statement {
    /// Returns whether the line matches.
    pub(super) fn read_line(&mut self, control: &Control, line: &[u8]) -> bool {
        let pattern = &control.rule.pattern;
        // Finding the groups costs far more than finding that there is no match.
        let Some(groups) = pattern.is_match(line).then(|| pattern.captures(line)).flatten() else { return false };
        let group = |name| groups.name(name).map(|found| found.as_bytes().trim_ascii());
        self.lines += 1;
        if let Some(text) = group("rows") {
            let digits: String = text.iter().filter(|byte| !b",.' ".contains(byte)).map(|b| char::from(*b)).collect();
            match digits.parse() {
                Ok(rows) => self.rows = Some(self.rows.unwrap_or(0).saturating_add(rows)),
                Err(_) => drop(self.unreadable.get_or_insert_with(|| text.into())),
            }
        }
        if let Some(text) = group("sum") {
            match control.amount(text) {
                Some(sum) => self.sum = Some(self.sum.unwrap_or(0).saturating_add(sum)),
                None => drop(self.unreadable.get_or_insert_with(|| text.into())),
            }
        }
        for (kind, hex) in ["md5", "sha256"].into_iter().filter_map(|kind| Some((kind, group(kind)?))) {
            let checksum = (kind, String::from_utf8_lossy(hex).to_lowercase());
            // Two that differ are enough to fail the file.
            if self.checksums.len() < 4 && !self.checksums.contains(&checksum) {
                self.checksums.push(checksum);
            }
        }
        true
    }
}

/// The running hashes that some control asks for.
#[derive(Clone)]
struct Hashes {
    md5: Option<Md5>,
    sha256: Option<Sha256>,
}

impl Hashes {
    fn update(&mut self, bytes: &[u8]) {
        self.md5.iter_mut().for_each(|hash| hash.update(bytes));
        self.sha256.iter_mut().for_each(|hash| hash.update(bytes));
    }

    fn finish(self) -> impl Iterator<Item = (&'static str, String)> {
        let hex = |digest: &[u8]| digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let md5 = self.md5.map(|hash| ("md5", hex(&hash.finalize())));
        md5.into_iter().chain(self.sha256.map(|hash| ("sha256", hex(&hash.finalize()))))
    }
}

/// Follows one reading of a file.
pub(crate) struct TotalsCollector {
    statements: Vec<Statement>,
    stored: Hashes,
    text: Hashes,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ObservedTotals {
    /// Each control has a statement.
    pub(super) statements: Vec<Statement>,
    /// The checksums of the file as stored, and then those of its text with no wrappers and no control lines.
    pub(super) checksums: Checksums,
}

impl TotalsCollector {
    /// No collector is needed without controls.
    pub fn new(Controls(controls): &Controls) -> Option<Self> {
        let is_wanted = |group| controls.iter().any(|control| control.rule.has_group(group));
        let stored = Hashes { md5: is_wanted("md5").then(Md5::new), sha256: is_wanted("sha256").then(Sha256::new) };
        let statements = vec![Statement::default(); controls.len()];
        (!controls.is_empty()).then(|| Self { statements, text: stored.clone(), stored })
    }

    pub fn see_stored(&mut self, bytes: &[u8]) {
        self.stored.update(bytes);
    }

    pub fn see_line(&mut self, Controls(controls): &Controls, line: &[u8]) {
        let body = line.strip_suffix(b"\n").unwrap_or(line);
        let body = body.strip_suffix(b"\r").unwrap_or(body);
        let mut is_control = false;
        for (control, statement) in controls.iter().zip(&mut self.statements) {
            is_control |= control.rule.file.is_none() && statement.read_line(control, body);
        }
        if !is_control {
            self.text.update(line);
        }
    }

    pub fn observed(&self) -> ObservedTotals {
        let checksums = self.stored.clone().finish().chain(self.text.clone().finish()).collect();
        ObservedTotals { statements: self.statements.clone(), checksums }
    }
}
