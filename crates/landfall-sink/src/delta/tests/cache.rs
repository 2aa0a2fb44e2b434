//! A sink that remembers a table, beside others who change it.

use std::ops::Range;

use super::*;

impl Lake {
    fn commit_file(&self, version: usize) -> PathBuf {
        self.0.path(&format!("t/_delta_log/{version:020}.json"))
    }
}

/// Lands each of `rows` in a load of its own, from the file of the same number.
async fn land_each(sink: &Arc<dyn TableSink>, rows: Range<usize>) {
    for row in rows {
        land_rows(sink, row, &[row as i64]).await;
    }
}

async fn files_held(sink: &Arc<dyn TableSink>) -> Vec<i64> {
    counted(sink).await.into_iter().map(|(file, ..)| file).collect()
}

#[tokio::test]
async fn a_new_process_reads_no_checkpoint_until_the_next_is_due() {
    let lake = Lake::new().await;
    land_each(&lake.sink(), 0..15).await;
    fs::write(lake.0.path(&format!("t/_delta_log/{:020}.checkpoint.parquet", 10)), "damaged").unwrap();
    let sink = lake.sink();
    undo(&sink, &[3]).await;
    land_each(&sink, 16..21).await;
    assert_eq!(lake.parts("t").len(), 19);

    for sink in [sink, lake.sink()] {
        let error = sink.count_files("t").await.unwrap_err();
        assert!(error.to_string().contains("cannot be read"), "{error}");
    }
}

#[tokio::test]
async fn a_version_that_was_cleaned_away_is_not_taken_again() {
    let lake = Lake::new().await;
    let idle = lake.sink();
    land_each(&idle, 0..3).await;
    land_each(&lake.sink(), 3..12).await;
    // A cleaning need not go from old to new.
    (3..10).for_each(|version| fs::remove_file(lake.commit_file(version)).unwrap());
    land_each(&idle, 12..13).await;
    assert!(lake.commit_file(12).exists() && !lake.commit_file(3).exists());
    assert_eq!(files_held(&idle).await, Vec::from_iter(0..13));
}

#[tokio::test]
async fn a_lost_commit_is_not_taken_for_the_end_of_the_log() {
    let lake = Lake::new().await;
    let idle = lake.sink();
    land_each(&idle, 0..3).await;
    land_each(&lake.sink(), 3..5).await;
    fs::remove_file(lake.commit_file(3)).unwrap();
    let error = idle.count_files("t").await.unwrap_err();
    assert!(error.to_string().contains("cannot be read"), "{error}");
}

#[tokio::test]
async fn a_table_that_was_made_again_is_not_taken_for_the_old_one() {
    let lake = Lake::new().await;
    let idle = lake.sink();
    land_each(&idle, 0..13).await;
    let saved = fs::read(lake.0.path("_landfall/delta/t/state.json")).unwrap();
    fs::remove_dir_all(lake.0.path("t")).unwrap();
    land_each(&lake.sink(), 20..33).await;
    assert_eq!(files_held(&idle).await, Vec::from_iter(20..33));
    for outdated in [&saved[..], &saved[..99]] {
        fs::write(lake.0.path("_landfall/delta/t/state.json"), outdated).unwrap();
        assert_eq!(files_held(&lake.sink()).await, Vec::from_iter(20..33));
    }
}

#[tokio::test]
async fn the_commits_of_another_program_are_followed() {
    let lake = Lake::new().await;
    let sink = lake.sink();
    land_each(&sink, 0..3).await;
    lake.compact();
    let add = lake.last("add");
    let theirs = json!({"txn": {"appId": "theirs", "version": 99}});
    lake.commit(format!("{theirs}\n{}\n{}", json!({"remove": {"path": add["path"]}}), json!({"add": add})));
    assert_eq!(undo(&sink, &[1]).await.parts_removed, ["t/compacted-2.parquet"]);
    assert_eq!(files_held(&sink).await, [0, 2]);

    lake.commit(json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 3}}));
    let error = sink.count_files("t").await.unwrap_err();
    assert!(error.to_string().contains("constraints"), "{error}");
}

#[tokio::test]
async fn a_large_checkpoint_has_a_longer_interval_unless_the_table_sets_one() {
    for (chosen, expected) in [(None, &[10, 40][..]), (Some("10"), &[10, 20, 30, 40])] {
        let lake = Lake::new().await;
        let sink = lake.sink();
        land_each(&sink, 0..1).await;
        let mut metadata = lake.last("metaData");
        if let Some(interval) = chosen {
            metadata["configuration"] = json!({"delta.checkpointInterval": interval});
        }
        let now_ms = chrono::Utc::now().timestamp_millis();
        let tombstone =
            |n| json!({"remove": {"path": format!("p{n}"), "deletionTimestamp": now_ms, "dataChange": true}});
        let actions = (0..2500).map(tombstone).chain([json!({"metaData": metadata})]);
        lake.commit(Vec::from_iter(actions.map(|action| action.to_string())).join("\n"));
        land_each(&sink, 2..41).await;

        let checkpoint = |version: &u64| lake.0.path(&format!("t/_delta_log/{version:020}.checkpoint.parquet"));
        assert_eq!(Vec::from_iter((0..=40).filter(|version| checkpoint(version).exists())), expected);
        let reader = SerializedFileReader::new(fs::File::open(checkpoint(&40)).unwrap()).unwrap();
        // Beside the tombstones it has 40 parts, the protocol, the metadata and the `txn`.
        assert_eq!(reader.metadata().file_metadata().num_rows(), 2543);
    }
}
