//! This folder has the operations that change nothing: checks, previews, surveys, DDL, explanations and reports.
//!
//! It may import every folder but `admin`.

mod check;
mod datasets;
mod explain;
mod preview;
mod records;
mod report;
mod sample;

pub(crate) use self::{
    check::check_source,
    explain::{describe_state, explain_in},
    preview::preview_files,
    records::{escape_formulas, unescape_formulas},
    report::{each_file, source_name},
};
pub use self::{
    check::{Finding, check},
    datasets::{DatasetReport, SchemaVersion, Scripts, Survey, SurveyedTable, ddl, survey},
    explain::{Explanation, explain},
    preview::{Part, PartColumn, Preview, preview},
    records::{FileReport, RejectReport},
    report::{ReportFilter, Reports, SinkStatus, SourceStatus, parse_time_option},
    sample::Extent,
};
