//! Reports on datasets: the tables that a source's files would need, and the history of its tables.

mod json_schema;
mod owned;
mod report;
mod survey;

pub(crate) use owned::probe_tables;
pub use owned::{Scripts, ddl};
pub use report::{DatasetReport, SchemaVersion};
pub use survey::{Survey, SurveyedTable, survey};
