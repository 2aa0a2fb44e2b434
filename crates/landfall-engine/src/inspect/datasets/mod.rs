//! Datasets: the tables that a source's files would need, and what its tables have been.

mod json_schema;
mod owned;
mod report;
mod survey;

pub(crate) use owned::probe_tables;
pub use owned::{Scripts, ddl};
pub use report::{DatasetReport, SchemaVersion};
pub use survey::{Survey, SurveyedTable, survey};
