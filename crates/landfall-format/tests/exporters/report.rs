//! The counts of a round, its bounds, and its findings grouped by kind and trait.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use crate::{
    export::Export,
    oracle::{Kind, Verdict},
};

/// Asking about every file or rejecting every record would lose nothing in silence, so both are bounded.
const QUESTIONS_PERCENT_MAX: f64 = 1.0;
const ORDINARY_REJECTS_PERCENT_MAX: f64 = 0.5;
/// Most records are in a few large files, so the files that have such a reject are bounded too.
const FILES_WITH_ORDINARY_REJECTS_PERCENT_MAX: f64 = 2.0;
/// Fewer files are taken for failures that are read again. Each is shown, and their shares say nothing.
const FILES_FOR_SHARES: usize = 1000;
const GROUPS_SHOWN: usize = 6;

#[derive(Default)]
pub struct Report {
    files: usize,
    records: usize,
    ordinary_records: usize,
    rows: usize,
    rejects: usize,
    ordinary_rejects: usize,
    files_by_trait: BTreeMap<&'static str, usize>,
    cases: BTreeMap<Kind, Vec<Case>>,
}

/// One finding in one file.
struct Case {
    seed: u64,
    bytes: usize,
    traits: BTreeSet<&'static str>,
    detail: String,
    excerpt: String,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, traits, detail, excerpt, .. } = self;
        writeln!(f, "    seed {seed}: {}", traits.iter().copied().collect::<Vec<_>>().join("; "))?;
        write!(f, "    {detail}\n{excerpt}")
    }
}

impl Report {
    pub fn add(&mut self, seed: u64, export: &Export, mut verdict: Verdict) {
        self.files += 1;
        self.records += export.records.len();
        self.ordinary_records += export.records.iter().filter(|record| !record.is_odd).count();
        self.rows += verdict.rows;
        self.rejects += verdict.rejects;
        self.ordinary_rejects += verdict.ordinary_rejects;
        for name in &export.traits {
            *self.files_by_trait.entry(name).or_default() += 1;
        }
        // A file is reported under its gravest finding, since the others mostly follow from it.
        verdict.findings.sort_by_key(|finding| finding.kind);
        if let Some(finding) = verdict.findings.into_iter().next() {
            self.cases.entry(finding.kind).or_default().push(Case {
                seed,
                bytes: export.text.len(),
                traits: export.traits.clone(),
                detail: format!("line {}: {}", finding.line, finding.detail),
                excerpt: export.excerpt(finding.line),
            });
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.files += other.files;
        self.records += other.records;
        self.ordinary_records += other.ordinary_records;
        self.rows += other.rows;
        self.rejects += other.rejects;
        self.ordinary_rejects += other.ordinary_rejects;
        for (name, files) in other.files_by_trait {
            *self.files_by_trait.entry(name).or_default() += files;
        }
        for (kind, cases) in other.cases {
            self.cases.entry(kind).or_default().extend(cases);
        }
        self
    }

    pub fn seeds_with_findings(&self) -> impl Iterator<Item = u64> {
        self.cases.values().flatten().map(|case| case.seed)
    }

    /// The reasons for which the round fails.
    pub fn breaches(&self) -> Vec<String> {
        let mut breaches = Vec::new();
        if self.files == 0 {
            breaches.push("the range has no seeds".to_owned());
        }
        if self.faults() > 0 {
            breaches.push(format!("{} files have a fault", self.faults()));
        }
        for (what, share, bound) in self.shares() {
            if self.files >= FILES_FOR_SHARES && share >= bound {
                breaches.push(format!("{share:.2}% of {what}, which is not under {bound}%"));
            }
        }
        breaches
    }

    fn count(&self, kind: Kind) -> usize {
        self.cases.get(&kind).map_or(0, Vec::len)
    }

    fn faults(&self) -> usize {
        self.cases.iter().filter(|(kind, _)| kind.is_fault()).map(|(_, cases)| cases.len()).sum()
    }

    fn shares(&self) -> [(&'static str, f64, f64); 3] {
        let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole.max(1) as f64;
        let rejected_records = percent(self.ordinary_rejects, self.ordinary_records);
        let files_with_rejects = percent(self.count(Kind::RecordRejected), self.files);
        [
            ("files are questions", percent(self.count(Kind::Question), self.files), QUESTIONS_PERCENT_MAX),
            ("ordinary records are rejects", rejected_records, ORDINARY_REJECTS_PERCENT_MAX),
            ("files reject an ordinary record", files_with_rejects, FILES_WITH_ORDINARY_REJECTS_PERCENT_MAX),
        ]
    }

    /// The trait that best marks these cases: many of them have it, and few other files do.
    fn telling_trait(&self, cases: &[&Case]) -> Option<&'static str> {
        let score = |(name, files): (&&'static str, &usize)| {
            let hits = cases.iter().filter(|case| case.traits.contains(name)).count();
            (hits * hits * 1_000_000 / files, *name)
        };
        self.files_by_trait.iter().map(score).max().filter(|(score, _)| *score > 0).map(|(_, name)| name)
    }

    fn write_groups(&self, f: &mut fmt::Formatter<'_>, cases: &[Case]) -> fmt::Result {
        let mut rest: Vec<_> = cases.iter().collect();
        rest.sort_by_key(|case| (case.bytes, case.seed));
        for _ in 0..GROUPS_SHOWN {
            let Some(name) = self.telling_trait(&rest) else { break };
            let group: Vec<_> = rest.extract_if(.., |case| case.traits.contains(name)).collect();
            let files = self.files_by_trait[name];
            writeln!(f, "  {} of the {files} files with \"{name}\"; seeds {}", group.len(), seeds(&group))?;
            write!(f, "{}", group[0])?;
        }
        if rest.is_empty() { Ok(()) } else { writeln!(f, "  {} others; seeds {}", rest.len(), seeds(&rest)) }
    }
}

/// The seeds of the first few cases.
fn seeds(cases: &[&Case]) -> String {
    cases.iter().take(8).map(|case| case.seed.to_string()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (kind, cases) in &self.cases {
            writeln!(f, "\n== {}: {} files", kind.describe(), cases.len())?;
            if self.files < FILES_FOR_SHARES {
                cases.iter().try_for_each(|case| write!(f, "{case}"))?;
            } else {
                self.write_groups(f, cases)?;
            }
        }
        let large = self.files_by_trait.get("over 256 KiB").unwrap_or(&0);
        writeln!(f, "\n{:>10} files, {large} of them over 256 KiB", self.files)?;
        for (count, what) in [
            (self.records, "records"),
            (self.rows, "rows"),
            (self.rejects, "rejects"),
            (self.count(Kind::Question), "questions"),
            (self.faults(), "files with a fault"),
        ] {
            writeln!(f, "{count:>10} {what}")?;
        }
        for (kind, cases) in self.cases.iter().filter(|(kind, _)| kind.is_fault()) {
            writeln!(f, "{:>10}   {}", cases.len(), kind.describe())?;
        }
        let faulty = self.cases.iter().filter(|(kind, _)| kind.is_fault()).flat_map(|(_, cases)| cases);
        let faulty: Vec<String> = faulty.map(|case| case.seed.to_string()).collect();
        if !faulty.is_empty() {
            writeln!(f, "To see each of them, set LANDFALL_EXPORTER_SEEDS={}", faulty.join(","))?;
        }
        for (what, share, bound) in self.shares() {
            writeln!(f, "{share:>9.3}% of {what} (the bound is {bound}%)")?;
        }
        Ok(())
    }
}
