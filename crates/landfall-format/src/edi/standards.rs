//! Records what the standards say about segments: which element qualifies each, and which of them form loops.
//!
//! A segment that is not listed has no qualifier, and belongs to whichever loop it stands in.

use super::segment::Standard;

/// This is X12's hierarchical level, whose elements are its id, its parent's id and its kind.
pub(super) const LEVEL: &str = "HL";
/// These segments begin the summary of a transaction.
pub(super) const SUMMARY: [&str; 5] = ["CTT", "TDS", "PLB", "UNS", "CNT"];

/// The loops of these segments can hold a transaction's main loops. So can the segment that begins the transaction,
/// whose tag has a B.
const AROUND_MAIN_LOOPS: [&str; 7] = [LEVEL, "N1", "SBR", "NAD", "LOC", "GIS", "GEI"];

/// An element and its component, both from 1.
type Position = (usize, usize);

const FIRST: &[Position] = &[(1, 1)];

#[derive(Clone, Copy)]
pub(super) struct Rule {
    tags: &'static [&'static str],
    /// The codes at these positions say what the other elements mean.
    pub(super) qualifiers: &'static [Position],
    /// These segments are about this one when they follow it, as an address is about a party.
    pub(super) members: &'static [&'static str],
    /// The rule is limited to these types of transaction, or to these loops.
    only_in: &'static [&'static str],
}

impl Rule {
    const fn new(tags: &'static [&'static str], qualifiers: &'static [Position]) -> Self {
        Self { tags, qualifiers, members: &[], only_in: &[] }
    }

    const fn with(self, members: &'static [&'static str]) -> Self {
        Self { members, ..self }
    }

    const fn only_in(self, only_in: &'static [&'static str]) -> Self {
        Self { only_in, ..self }
    }
}

/// The first rule that fits applies.
const X12: &[Rule] = &[
    // What follows the names in a claim's payment is about the claim.
    Rule::new(&["NM1"], FIRST).only_in(&["835"]),
    Rule::new(&["N1", "NM1"], FIRST).with(&["N2", "N3", "N4", "NX2", "REF", "PER", "G61", "DMG", "PRV", "RDM"]),
    // Within a claim, this segment begins what another payer has done.
    Rule::new(&["SBR"], FIRST).with(&["CAS", "AMT", "DMG", "OI", "MIA", "MOA", "NM1"]).only_in(&["CLM"]),
    Rule::new(&["SVD"], &[]).with(&["CAS", "DTP", "AMT"]),
    Rule::new(&["N9"], FIRST).with(&["MSG", "MTX"]),
    Rule::new(&["SAC"], &[(1, 1), (2, 1)]).with(&["TXI"]),
    Rule::new(&[LEVEL], &[(3, 1)]),
    Rule::new(&["PID", "CTP", "L11"], &[(2, 1)]),
    Rule::new(&["MEA"], &[(1, 1), (2, 1)]),
    Rule::new(&["AMT", "CAS", "CRC", "DTM", "DTP", "G61", "G62", "HI", "LQ", "MAN", "NTE", "NX2"], FIRST),
    Rule::new(&["PER", "PRV", "PWK", "QTY", "REF", "TXI", "ZA"], FIRST),
];

const EDIFACT: &[Rule] = &[
    // In schedules and reports, each quantity has its own dates.
    Rule::new(&["QTY"], FIRST)
        .with(&["SCC", "INV", "LOC", "DTM", "STS", "RFF"])
        .only_in(&["DELFOR", "DELJIT", "INVRPT", "MSCONS"]),
    Rule::new(&["NAD"], FIRST).with(&["LOC", "FII", "RFF", "DOC", "CTA", "COM"]),
    Rule::new(&["CTA"], FIRST).with(&["COM"]),
    Rule::new(&["RFF", "DOC"], FIRST).with(&["DTM"]),
    Rule::new(&["LOC"], FIRST).with(&["QTY", "DTM"]),
    Rule::new(&["TAX"], &[(1, 1), (2, 1)]).with(&["MOA", "LOC"]),
    Rule::new(&["ALC"], &[(1, 1), (5, 1)]).with(&["ALI", "DTM", "QTY", "PCD", "MOA", "RTE", "RNG", "TAX"]),
    Rule::new(&["PAT", "PYT"], FIRST).with(&["DTM", "PCD", "MOA"]),
    Rule::new(&["TDT", "TOD"], FIRST).with(&["LOC"]),
    Rule::new(&["PAC"], &[]).with(&["MEA", "QTY", "PCI", "GIN"]),
    Rule::new(&["SCC"], FIRST).with(&["QTY", "DTM"]),
    Rule::new(&["COM"], &[(1, 2)]),
    Rule::new(&["PIA"], &[(1, 1), (2, 2)]),
    Rule::new(&["IMD", "MEA"], &[(1, 1), (2, 1)]),
    Rule::new(&["CUX", "DTM", "FII", "FTX", "GIN", "MOA", "PCD", "PCI", "PRI", "QTY"], FIRST),
];

/// One type of transaction.
#[derive(Clone, Default)]
pub(super) struct Transaction {
    kind: String,
    rules: &'static [Rule],
    /// These tags begin the main loops, each of which lies within the one before.
    loops: &'static [&'static str],
}

impl Transaction {
    pub(super) fn new(standard: Standard, kind: &str) -> Self {
        let kind = kind.to_ascii_uppercase();
        let loops: &[&str] = match kind.as_str() {
            "276" | "277" => &["TRN", "SVC"],
            "810" => &["IT1", "SLN"],
            "820" => &["ENT", "RMR"],
            "834" => &["INS", "HD"],
            "835" => &["LX", "CLP", "SVC"],
            "837" => &["CLM", "LX"],
            "850" | "855" => &["PO1", "SLN"],
            "860" | "865" => &["POC", "SLN"],
            "830" | "832" | "846" | "852" | "862" => &["LIN"],
            "DELFOR" | "INVOIC" | "INVRPT" | "ORDCHG" | "ORDERS" | "ORDRSP" => &["LIN"],
            "DESADV" | "RECADV" => &["CPS", "LIN"],
            "CREMUL" | "DEBMUL" | "FINSTA" | "PAYMUL" => &["LIN", "SEQ"],
            "DELJIT" => &["SEQ", "LIN"],
            "PRICAT" => &["PGI", "LIN"],
            "REMADV" => &["DOC", "DLI"],
            _ => &[],
        };
        Self { kind, rules: if standard == Standard::X12 { X12 } else { EDIFACT }, loops }
    }

    /// Returns the rule for a segment that stands in the loop that `within` begins.
    pub(super) fn rule(&self, tag: &str, within: &str) -> Option<Rule> {
        let applies = |rule: &Rule| {
            rule.only_in.is_empty() || rule.only_in.iter().any(|place| *place == self.kind || *place == within)
        };
        self.rules.iter().copied().find(|rule| rule.tags.contains(&tag) && applies(rule))
    }

    /// The depth of the main loop that a tag begins, if the loops that `start` begins lie within that one.
    pub(super) fn depth_around(&self, tag: &str, start: &str) -> Option<usize> {
        let is_outermost = start.starts_with('B') || AROUND_MAIN_LOOPS.contains(&start);
        let own = self.depth(start).unwrap_or(if is_outermost { 0 } else { usize::MAX });
        self.depth(tag).filter(|depth| *depth < own)
    }

    /// Returns how many of the main loops lie around the one that this tag begins.
    pub(super) fn depth(&self, tag: &str) -> Option<usize> {
        self.loops.iter().position(|start| *start == tag)
    }
}
