//! Shows the tables that a source has landed in, and how their schemas have changed.

use landfall_engine::DatasetReport;
use maud::{Markup, html};

use super::words::{badge, counted, when};

pub(super) fn list(datasets: &[DatasetReport]) -> Markup {
    html! {
        @if datasets.is_empty() { p .card.empty { "No file has landed in a table yet." } }
        @for dataset in datasets {
            section .card {
                header {
                    h2 { span .path { (dataset.table) } span .faint { " in " (dataset.sink) } }
                    p .faint { (counted(dataset.rows, "row")) " from " (counted(dataset.files, "file")) }
                }
                div .halves {
                    table {
                        thead { tr { th { "Column" } th { "Type" } } }
                        tbody {
                            @for column in &dataset.columns {
                                tr { th .path scope="row" { (column.name) } td .path.faint { (column.column_type) } }
                            }
                        }
                    }
                    div {
                        @if !dataset.layouts.is_empty() { h3 { "How its files are read" } }
                        @for layout in &dataset.layouts { p .path { (layout.describe()) } }
                        h3 { "Schema history" }
                        ol .items reversed {
                            @for version in dataset.versions.iter().rev() {
                                li {
                                    (badge("plain", &format!("v{}", version.version)))
                                    div {
                                        @if version.changes.is_empty() { p { "Made with " (counted(version.columns.len() as u64, "column")) } }
                                        @for change in &version.changes { p { (change) } }
                                        p .why { (when(Some(version.at))) }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
