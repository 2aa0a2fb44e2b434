//! Emptying a table, with and without partitions.

use object_store::ObjectStoreExt;

use super::{layouts::*, *};
use crate::suite::removal::*;

pub async fn overwriting_swaps_the_parts_at_the_commit_and_leaves_all_else(rig: impl LakeRig) {
    let sink = rig.sink();
    let files = rig.files();
    let layout = partitioned(&[("k", "text")], 1);
    let mut load = Load::begin(&sink).await;
    load.add("t", &layout, from_files(&batch(&layout, 1, &[&["a", "b", "c"]]), &[1, 1, 1])).await;
    load.reject(1, 9).await;
    load.commit().await.unwrap();
    let old = rig.parts().await;
    let copy = format!("t/backup/{}", old[0].rsplit('/').next().unwrap());
    let theirs = [copy.as_str(), "t/k=b/notes.txt", "t/part-0.parquet"];
    for path in theirs {
        files.store.put(&files.location(path).unwrap(), "mine".into()).await.unwrap();
    }
    let before = rig.parts().await;
    for commits in [false, true] {
        let mut load = Load::begin(&sink).await;
        load.prepare_for(WriteMode::Overwrite, "t", &layout).await.unwrap();
        load.write("t", &layout, from_files(&batch(&layout, 4, &[&["c", "d"]]), &[2, 2])).await;
        assert_eq!(rig.parts().await, before);
        if !commits {
            load.rollback().await;
            continue;
        }
        let Receipt { parts_added: mut expected, parts_removed, .. } = load.commit().await.unwrap();
        expected.extend(theirs.map(String::from));
        expected.sort();
        assert_eq!((&parts_removed, rig.parts().await), (&old, expected));
    }
    assert_eq!(rig.outer_folders().await, ["backup", "k=b", "k=c", "k=d"]);
    assert_eq!(rig.texts("t/k=c", "_row").await, ["4"]);
    assert_eq!(counted(&sink).await, [(1, 0, 1), (2, 2, 0)]);
}

pub async fn overwriting_shares_a_transaction_with_a_removal_and_a_change_of_type(rig: impl LakeRig) {
    let sink = rig.sink();
    let wider = audited(&[("n", "text")]);
    let mut load = Load::begin(&sink).await;
    load.add_rows("integer", 0, &[1, 2]).await;
    load.reject(1, 8).await;
    load.reject(2, 9).await;
    load.commit().await.unwrap();
    let mut load = Load::begin(&sink).await;
    load.prepare_for(WriteMode::Overwrite, "t", &wider).await.unwrap();
    load.remove("t", &[1]);
    load.write("t", &wider, from_files(&batch(&wider, 2, &[&["x"]]), &[3])).await;
    load.commit().await.unwrap();
    assert_eq!((rig.texts("t", "n").await, rig.parts().await.len()), (vec!["x".to_owned()], 1));
    assert_eq!(counted(&sink).await, [(2, 0, 1), (3, 1, 0)]);
}

pub async fn an_emptied_table_keeps_its_schema_where_the_format_has_one(rig: impl LakeRig) {
    let sink = rig.sink();
    let layout = audited(&[("n", "integer")]);
    land_rows(&sink, 0, &[1, 2]).await;
    for _ in 0..2 {
        let mut load = Load::begin(&sink).await;
        load.prepare_for(WriteMode::Overwrite, "t", &layout).await.unwrap();
        load.commit().await.unwrap();
        let FolderSink { lake, format, .. } = rig.folder_sink();
        let parts = lake.parts_in("t", PartKind::Rows).await.unwrap();
        assert_eq!(parts.len(), usize::from(format.abilities().stores_schema));
        for part in parts {
            let summary = format.summarize(&part).await.unwrap();
            assert!(summary.rows.is_empty() && summary.layout.fields().eq(layout.fields()));
        }
    }
}
