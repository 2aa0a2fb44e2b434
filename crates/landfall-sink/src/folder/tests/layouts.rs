//! Runs the cases of partitioning and overwriting on every format, and on every kind of place.

use futures::TryStreamExt;
use landfall_core::{
    FileId, TableSchema,
    options::{ConfigResult, from_value},
};
use landfall_store::Locator;

use super::{places::*, *};
use crate::{
    csv,
    folder::{FolderSink, Lake, files::Files},
    jsonl, lines, parquet,
    suite::removal::*,
};

/// A rig whose sink can be looked into.
pub trait LakeRig: Rig {
    fn folder_sink(&self) -> FolderSink;

    fn files(&self) -> Files {
        self.folder_sink().lake.files.clone()
    }

    /// All the files in `t`, sorted, from the lake's root.
    async fn parts(&self) -> Vec<String> {
        let files = self.files();
        let root = format!("{}/", files.location("").unwrap());
        let listed = files.store.list(Some(&files.location("t").unwrap()));
        let paths = listed.map_ok(|file| file.location.as_ref().strip_prefix(&root).unwrap().to_owned());
        let mut paths: Vec<_> = paths.try_collect().await.unwrap();
        paths.sort();
        paths
    }

    /// The folder of each of them.
    async fn folders(&self) -> Vec<String> {
        self.parts().await.iter().map(|part| part.rsplit_once('/').unwrap().0.to_owned()).collect()
    }

    /// The names of the folders directly in `t`, empty or not.
    async fn outer_folders(&self) -> Vec<String> {
        let files = self.files();
        let listed = files.store.list_with_delimiter(Some(&files.location("t").unwrap())).await.unwrap();
        let mut names: Vec<_> = listed.common_prefixes.iter().map(|it| it.filename().unwrap().to_owned()).collect();
        names.sort();
        names
    }
}

fn local<S: serde::de::DeserializeOwned>(
    root: &Root,
    sink: impl Fn(S, &Locator) -> ConfigResult<FolderSink>,
) -> FolderSink {
    let locator = Locator::new(root.0.path(), Vec::new()).unwrap();
    sink(from_value(&json!({"url": "lake"})).unwrap(), &locator).unwrap()
}

impl LakeRig for parquet::tests::Lake {
    fn folder_sink(&self) -> FolderSink {
        local(&self.0, parquet::sink)
    }
}

impl LakeRig for jsonl::tests::Lake {
    fn folder_sink(&self) -> FolderSink {
        local(&self.0, |section, locator| lines::sink(section, locator, jsonl::Jsonl))
    }
}

impl LakeRig for csv::tests::Lake {
    fn folder_sink(&self) -> FolderSink {
        local(&self.0, csv::sink)
    }
}

impl<const PLACE: u8> LakeRig for Remote<PLACE> {
    fn folder_sink(&self) -> FolderSink {
        FolderSink {
            lake: Arc::new(Lake::new(Remote::files(self), false, crate::folder::TableFormat::Folders)),
            ..self.configured(json!({})).unwrap()
        }
    }
}

/// The named columns, `_file_id` and `_row`, in folders by the first `depth` of them.
pub fn partitioned(columns: &[(&str, &str)], depth: usize) -> TableSchema {
    TableSchema { partition_by: columns[..depth].iter().map(|(name, _)| (*name).into()).collect(), ..audited(columns) }
}

/// Lands in `t` a row from each of `files`.
pub async fn land_from(
    sink: &Arc<dyn TableSink>,
    layout: &TableSchema,
    first_row: i64,
    columns: &[&[&str]],
    files: &[FileId],
) -> Receipt {
    let mut load = Load::begin(sink).await;
    assert_eq!(load.add("t", layout, from_files(&batch(layout, first_row, columns), files)).await, []);
    load.commit().await.unwrap()
}

macro_rules! cases {
    ($module:ident, $rig:ty $(, #[$attribute:meta])?) => {
        mod $module {
            use super::*;
            cases!(@each $rig, [$(#[$attribute])?], partitions,
                odd_values_name_one_folder_each_and_stay_in_the_parts
                a_row_whose_value_cannot_name_a_folder_is_refused_alone
                scattered_rows_make_one_part_for_each_partition
                every_type_survives_the_spool
                a_file_is_counted_and_removed_across_partitions_and_emptied_folders_go
                a_partition_column_can_change_its_type
                a_publishing_into_partitions_that_was_cut_short_is_finished
            );
            cases!(@each $rig, [$(#[$attribute])?], compaction,
                a_crowd_of_small_parts_becomes_one_and_its_files_can_still_be_removed
                a_compaction_and_a_removal_rule_each_other_out_and_an_append_neither
            );
            cases!(@each $rig, [$(#[$attribute])?], overwriting,
                overwriting_swaps_the_parts_at_the_commit_and_leaves_all_else
                overwriting_shares_a_transaction_with_a_removal_and_a_change_of_type
                an_emptied_table_keeps_its_schema_where_the_format_has_one
            );
        }
    };
    (@each $rig:ty, $attributes:tt, $file:ident, $($case:ident)*) => {
        $(cases!(@one $rig, $attributes, $file, $case);)*
    };
    (@one $rig:ty, [$(#[$attribute:meta])?], $file:ident, $case:ident) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $case() {
            crate::folder::tests::$file::$case(<$rig as Rig>::new().await).await;
        }
    };
}

cases!(in_parquet, parquet::tests::Lake);
cases!(in_jsonl, jsonl::tests::Lake);
cases!(in_csv, csv::tests::Lake);
cases!(bucket, Remote<MEMORY>);
cases!(s3, Remote<S3>, #[ignore = "needs MinIO: run tests/with-servers"]);
cases!(azure, Remote<AZURE>, #[ignore = "needs Azurite: run tests/with-servers"]);
cases!(sftp, Remote<SFTP>, #[ignore = "needs sshd: run tests/with-servers"]);
