//! Answers that change nothing: checks, previews, surveys, DDL, explanations and reports.
//!
//! It may import every folder but `admin`.

mod check;
mod datasets;
mod explain;
mod glance;
mod preview;
mod records;
mod report;

pub(crate) use self::{
    check::check_source,
    explain::{explain_in, standing},
    preview::preview_files,
    report::each_file,
};
pub use self::{
    check::{Finding, check},
    datasets::{DatasetReport, SchemaVersion, Scripts, Survey, SurveyedTable, ddl, survey},
    explain::{Explanation, explain},
    glance::Extent,
    preview::{Part, PartColumn, Preview, preview},
    records::{FileReport, RejectReport},
    report::{Narrowing, Reports, SinkStatus, SourceStatus},
};
