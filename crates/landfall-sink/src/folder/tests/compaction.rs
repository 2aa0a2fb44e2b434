//! Joining small parts.

use ::parquet::file::reader::{FileReader, SerializedFileReader};
use landfall_core::{Action, LoadId, TableUse};

use super::{layouts::*, *};
use crate::{Compaction, Extent, csv, parquet, suite::removal::*};

/// Begins a compaction of `t`, if there are parts to join.
pub async fn compaction(sink: &Arc<dyn TableSink>, extent: Extent<'_>) -> Option<Load> {
    let mut load = Load::begin_as(sink, Action::Compact, LoadId::generate()).await;
    load.draft.tables.push(TableUse::named("t".to_owned()));
    let upkeep = sink.abilities().upkeep.unwrap();
    let due = upkeep.due(Compaction { table: "t", extent }).await.unwrap()?;
    let staged = due.begin(load.draft.load, load.seen).await.unwrap()?;
    load.transaction = Some(staged.transaction);
    Some(load)
}

pub async fn a_crowd_of_small_parts_becomes_one_and_its_files_can_still_be_removed(rig: impl LakeRig) {
    let sink = rig.sink();
    let mut last = Vec::new();
    for file in 0..16 {
        assert!(file < 15 || compaction(&sink, Extent::Crowded).await.is_none());
        let mut load = Load::begin(&sink).await;
        load.add_rows("integer", file, &[file as i64]).await;
        load.reject(file as i64, 9).await;
        last = load.commit().await.unwrap().parts_added;
    }
    let receipt = compaction(&sink, Extent::CrowdedBeside(&last)).await.unwrap().commit().await.unwrap();
    assert_eq!((receipt.parts_removed.len(), receipt.parts_added.len()), (32, 2));
    assert_eq!(rig.parts().await.len(), 1);
    assert_eq!(rig.texts("t", "n").await, numbers(16));
    undo(&sink, &[3]).await;
    assert_eq!(counted(&sink).await, Vec::from_iter((0..16).filter(|file| *file != 3).map(|file| (file, 1, 1))));
    assert!(compaction(&sink, Extent::All).await.is_none());
}

pub async fn a_compaction_and_a_removal_rule_each_other_out_and_an_append_neither(rig: impl LakeRig) {
    let sink = rig.sink();
    for file in 0..4 {
        land_rows(&sink, file, &[file as i64]).await;
    }
    let late = compaction(&sink, Extent::All).await.unwrap();
    undo(&sink, &[0]).await;
    assert!(late.commit().await.is_none());

    let mut removal = Load::begin_as(&sink, Action::Undo, LoadId::generate()).await;
    removal.remove("t", &[1]);
    removal.start().await.unwrap();
    let [first, second] = [compaction(&sink, Extent::All).await, compaction(&sink, Extent::All).await];
    land_rows(&sink, 4, &[4]).await;
    assert!(first.unwrap().commit().await.is_some());
    assert!(second.unwrap().commit().await.is_none() && removal.commit().await.is_none());
    assert_eq!(rig.texts("t", "n").await, numbers(5)[1..]);
    assert_eq!(rig.parts().await.len(), 2);
}

#[tokio::test]
async fn a_large_part_is_not_copied_for_a_few_small_ones_and_small_row_groups_are_joined() {
    let rig = parquet::tests::Lake::new().await;
    let sink = rig.sink();
    let layout = audited(&[("s", "text")]);
    let texts = |count: u64| Vec::from_iter((0..count).map(|n| hex(&n.wrapping_mul(u64::MAX / 7919).to_le_bytes())));
    land(&sink, "t", &layout, 0, &[&texts(80_000)]).await;
    for _ in 0..16 {
        land(&sink, "t", &layout, 0, &[&texts(1100)]).await;
    }
    let receipt = compaction(&sink, Extent::Crowded).await.unwrap().commit().await.unwrap();
    assert_eq!(receipt.parts_removed.len(), 16);
    let joined = SerializedFileReader::new(File::open(rig.0.path(&receipt.parts_added[0])).unwrap()).unwrap();
    assert_eq!((joined.metadata().num_row_groups(), joined.metadata().file_metadata().num_rows()), (1, 17_600));
}

#[tokio::test]
async fn only_parts_with_one_header_are_joined() {
    let rig = csv::tests::Lake::new().await;
    let sink = rig.sink();
    for row in 0..2 {
        land(&sink, "t", &audited(&[("a", "text")]), row, &[&["x"]]).await;
    }
    for row in 2..4 {
        land(&sink, "t", &audited(&[("a", "text"), ("b", "text")]), row, &[&["x"], &["y"]]).await;
    }
    compaction(&sink, Extent::All).await.unwrap().commit().await.unwrap();
    assert_eq!(rig.texts("t", "b").await, [NULL, NULL, "y", "y"]);
    assert_eq!(rig.parts().await.len(), 2);
    assert!(compaction(&sink, Extent::All).await.is_none());
}
