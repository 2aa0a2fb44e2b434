//! Tables whose parts lie in Hive-style folders.

use std::collections::HashSet;

use object_store::ObjectStoreExt;

use super::{layouts::*, *};
use crate::{
    folder::partition::{Bounds, PARTITIONS_MAX, Partitioning, values_in},
    parquet,
    suite::{cases::*, removal::*},
    table::views,
};

const NULL_FOLDER: &str = "k=__HIVE_DEFAULT_PARTITION__";

/// A sink that spools every chunk, and stages what it has once the spool holds `spooled_bytes`.
fn spooling(rig: &impl LakeRig, spooled_bytes: u64) -> Arc<dyn TableSink> {
    let sink = rig.folder_sink();
    let backlog = Bounds { held_bytes: 0, spooled_bytes, ..sink.backlog.clone() };
    Arc::new(FolderSink { backlog, ..sink })
}

pub async fn odd_values_name_one_folder_each_and_stay_in_the_parts(rig: impl LakeRig) {
    let longest = "x".repeat(200);
    let sink = rig.sink();
    let layout = partitioned(&[("k", "text")], 1);
    let spellings = [
        ("007", "007"),
        ("7", "7"),
        ("../../up", "..%2F..%2Fup"),
        ("..", ".%2E"),
        ("a/b=c\\d", "a%2Fb%3Dc%5Cd"),
        ("a%2Fb", "a%252Fb"),
        ("#1?*[x]:\"'<|>", "%231%3F%2A%5Bx%5D%3A%22%27%3C%7C%3E"),
        ("two\nlines\0\t\x7f", "two%0Alines%00%09%7F"),
        (" a+b & c ", " a+b & c%20"),
        ("Zürich 東京", "Zürich 東京"),
        ("NULL", "%4EULL"),
        (NULL, "__HIVE_DEFAULT_PARTITION__"),
        (&longest, &longest),
    ];
    let values = spellings.map(|(value, _)| value);
    land_from(&sink, &layout, 1, &[&values], &[1; 13]).await;
    let mut folders = spellings.map(|(_, name)| format!("t/k={name}"));
    for (folder, value) in folders.iter().zip(values) {
        assert_eq!(rig.texts(folder, "k").await, [value]);
    }
    let mut found = rig.folders().await;
    found.sort();
    folders.sort();
    assert_eq!(found, folders);
    assert_eq!(counted(&sink).await, [(1, 13, 0)]);
    undo(&sink, &[1]).await;
    assert_eq!(rig.texts("t", "k").await, [""; 0]);
}

pub async fn a_row_whose_value_cannot_name_a_folder_is_refused_alone(rig: impl LakeRig) {
    let sink = rig.sink();
    let layout = partitioned(&[("j", "integer"), ("k", "text")], 2);
    let long = "x".repeat(254);
    let long_once_escaped = "/".repeat(85);
    let first = batch(&layout, 0, &[&["1"; 3], &["a", "", "__HIVE_DEFAULT_PARTITION__"]]);
    let second = batch(&layout, 3, &[&["1"; 5], &[&long, &long_once_escaped, "b", "\u{85}", ""]]);
    let mut load = Load::begin(&sink).await;
    load.prepare("t", &layout).await.unwrap();
    let refusals = load.write_chunk(chunk(&*sink, "t", &layout, &[first, second])).await.unwrap();
    assert_eq!(places(&refusals), [1, 2, 3, 4, 6, 7].map(|index| (index, Some("k"))));
    load.commit().await.unwrap();
    assert_eq!(rig.folders().await, ["t/j=1/k=a", "t/j=1/k=b"]);
    assert_eq!(rig.texts("t", "_row").await, ["0", "5"]);
}

pub async fn scattered_rows_make_one_part_for_each_partition(rig: impl LakeRig) {
    let layout = partitioned(&[("k", "integer"), ("n", "integer")], 1);
    let numbers = numbers(200);
    let keys: Vec<_> = (0..200).map(|n| (n % 20).to_string()).collect();
    // In memory, through the spool, and then with a spool that is full after each of the four chunks.
    for (sink, parts) in [(rig.sink(), 20), (spooling(&rig, u64::MAX), 20), (spooling(&rig, 1), 80)] {
        let mut load = Load::begin(&sink).await;
        load.prepare_for(WriteMode::Overwrite, "t", &layout).await.unwrap();
        for first in [0, 50, 100, 150] {
            let rows = batch(&layout, first as i64, &[&keys[first..first + 50], &numbers[first..first + 50]]);
            load.write("t", &layout, rows).await;
        }
        assert_eq!(load.commit().await.unwrap().parts_added.len(), parts);
        assert_eq!(rig.texts("t", "n").await, numbers);
        assert_eq!(rig.texts("t/k=3", "n").await, Vec::from_iter(numbers.iter().skip(3).step_by(20).cloned()));
    }
}

pub async fn every_type_survives_the_spool(rig: impl LakeRig) {
    let (mut layout, rows) = every_type();
    layout.partition_by = ["boolean", "date", "timestamptz", "float"].map(String::from).into();
    let mut load = Load::begin(&spooling(&rig, u64::MAX)).await;
    assert_eq!(load.add("t", &layout, rows.clone()).await, []);
    load.commit().await.unwrap();
    assert_holds(&rig, "t", &layout, &rows).await;
}

pub async fn a_file_is_counted_and_removed_across_partitions_and_emptied_folders_go(rig: impl LakeRig) {
    let sink = rig.sink();
    let layout = partitioned(&[("k", "text"), ("_j", "integer")], 2);
    land_from(&sink, &layout, 1, &[&["a", "a", "a", "b"], &["1", "1", "2", "1"]], &[1, 2, 1, 1]).await;
    let mut load = Load::begin(&sink).await;
    load.reject(1, 9).await;
    assert!(load.commit().await.unwrap().parts_added[0].starts_with("t_error/rejects-"));
    assert_eq!(counted(&sink).await, [(1, 3, 1), (2, 1, 0)]);
    undo(&sink, &[1]).await;
    assert_eq!(counted(&sink).await, [(2, 1, 0)]);
    assert_eq!(rig.folders().await, ["t/k=a/%5Fj=1"]);
    assert_eq!(rig.outer_folders().await, ["k=a"]);
    undo(&sink, &[2]).await;
    let kept = usize::from(rig.folder_sink().format.abilities().stores_schema);
    assert_eq!(rig.folders().await, [format!("t/{NULL_FOLDER}/%5Fj=__HIVE_DEFAULT_PARTITION__")][..kept]);
    assert_eq!(rig.outer_folders().await, [NULL_FOLDER][..kept]);
}

pub async fn a_partition_column_can_change_its_type<R: LakeRig>(rig: R) {
    let layout = |k, d| partitioned(&[("k", k), ("d", d)], 2);
    let sink = rig.sink();
    land_from(&sink, &layout("integer", "date"), 1, &[&["5", NULL], &["2026-01-02"; 2]], &[1, 1]).await;
    alter(&sink, "t", &layout("decimal(21,2)", "timestamp")).await.unwrap();
    land_from(&sink, &layout("text", "timestamp"), 3, &[&["x"], &["2026-01-02T03:04:05"]], &[2]).await;
    // Each folder spells the value as its parts do.
    let (k, d) = if R::RETYPES_ROWS { ("5.00", "2026-01-02T00%3A00%3A00") } else { ("5", "2026-01-02") };
    let newest = "t/k=x/d=2026-01-02T03%3A04%3A05".to_owned();
    assert_eq!(rig.folders().await, [format!("t/k={k}/d={d}"), format!("t/{NULL_FOLDER}/d={d}"), newest]);
    assert_eq!(rig.outer_folders().await, [&format!("k={k}"), NULL_FOLDER, "k=x"]);
    assert_eq!(rig.texts("t", "k").await, [k, NULL, "x"]);
}

pub async fn a_publishing_into_partitions_that_was_cut_short_is_finished(rig: impl LakeRig) {
    let sink = rig.sink();
    let files = rig.files();
    let layout = partitioned(&[("k", "text")], 1);
    let at = |path: &str| files.location(path).unwrap();
    let old = land_from(&sink, &layout, 1, &[&["a"]], &[1]).await.parts_added.remove(0);
    let bytes = files.read(&old).await.unwrap().unwrap();
    let mut load = Load::begin(&sink).await;
    load.prepare_for(WriteMode::Overwrite, "t", &layout).await.unwrap();
    load.write("t", &layout, batch(&layout, 2, &[&["b", "c/d"]])).await;
    let receipt = load.commit().await.unwrap();
    let late = &receipt.parts_added[1];
    files.store.rename(&at(late), &at(&staged_path(receipt.load, late))).await.unwrap();
    files.place.remove_folder_if_empty("t/k=c%2Fd").await;
    files.store.put(&at(&old), bytes.into()).await.unwrap();
    assert_eq!(rig.outer_folders().await, ["k=a", "k=b"]);
    rig.sink().receipts(3, 1).await.unwrap();
    assert_eq!(rig.outer_folders().await, ["k=b", "k=c%2Fd"]);
    assert_eq!(rig.texts("t", "k").await, ["b", "c/d"]);
}

#[tokio::test]
async fn a_partition_larger_than_a_segment_keeps_its_rows_in_order() {
    let rig = crate::jsonl::tests::Lake::new().await;
    let layout = partitioned(&[("k", "text"), ("v", "text")], 1);
    let sink = rig.folder_sink();
    let backlog = Bounds { held_bytes: 4 << 20, ..sink.backlog.clone() };
    let mut load = Load::begin(&(Arc::new(FolderSink { backlog, ..sink }) as Arc<dyn TableSink>)).await;
    load.prepare("t", &layout).await.unwrap();
    let wide = "x".repeat(100_000);
    for first in [0, 30, 60] {
        load.write("t", &layout, batch(&layout, first, &[&["a"; 30], &[wide.as_str(); 30]])).await;
    }
    let [part] = &load.commit().await.unwrap().parts_added[..] else { panic!("not one part") };
    let text = fs::read_to_string(rig.0.path(part)).unwrap();
    let rows = text.lines().map(|line| line.rsplit(':').next().unwrap().trim_end_matches('}'));
    assert_eq!(Vec::from_iter(rows), numbers(90));
}

#[tokio::test]
async fn too_many_partitions_fail_the_file_before_anything_is_staged() {
    let root = Root::new();
    let layout = partitioned(&[("k", "integer")], 1);
    let sink = root.parquet();
    let keys = numbers(PARTITIONS_MAX + 1);
    let mut load = Load::begin(&sink).await;
    load.add("t", &layout, batch(&layout, 0, &[&keys[1..]])).await;
    let one_more = chunk(&*sink, "t", &layout, &[batch(&layout, 0, &[&keys[..2]])]);
    let error = load.write_chunk(one_more).await.unwrap_err();
    assert!(error.class == ErrorClass::File && error.to_string().contains("more than 10000 partitions"), "{error}");
    assert_eq!(root.files("_landfall/staging"), NOTHING);
}

#[tokio::test]
async fn a_column_that_cannot_name_folders_fails_the_file() {
    let sink = parquet::tests::Lake::new().await;
    let absent = landfall_core::TableSchema { partition_by: vec!["absent".into()], ..audited(&[("k", "text")]) };
    for layout in [absent, partitioned(&[("k", "json")], 1), partitioned(&[(&"k".repeat(240), "text")], 1)] {
        let error = alter(&sink.sink(), "t", &layout).await.unwrap_err();
        assert!(error.class == ErrorClass::File && error.to_string().contains("`partition_by`"), "{error}");
    }
}

#[test]
fn a_path_too_long_for_a_bucket_is_refused_though_each_name_fits() {
    let layout = partitioned(&[("a", "text"), ("b", "text"), ("c", "text"), ("d", "text")], 4);
    let rows = batch(&layout, 1, &[&["x".repeat(250)][..]; 4]);
    let partitioning = Partitioning::new("s3://bucket/", "t", &layout.partition_by, &layout).unwrap();
    let unfit = partitioning.folder(&views(&rows, &layout).unwrap(), 0).unwrap_err();
    assert!(unfit.column_name == "d" && unfit.reason.contains("1024 bytes"), "{}", unfit.reason);
}

#[test]
fn any_text_has_a_folder_of_its_own_from_which_it_can_be_read_back() {
    let pieces = ["a", "%", "2F", "/", ".", "=", " ", "\0", "\\", "é", "_", "null", "%25"];
    let mut texts = vec![String::new()];
    for _ in 0..3 {
        texts.extend(Vec::from_iter(texts.iter().flat_map(|text| pieces.map(|piece| format!("{text}{piece}")))));
    }
    let texts = Vec::from_iter(texts.into_iter().filter(|text| !text.is_empty()).collect::<HashSet<_>>());
    let layout = partitioned(&[("_a/b=", "text")], 1);
    let rows = batch(&layout, 1, &[&texts]);
    let partitioning = Partitioning::new("", "t", &layout.partition_by, &layout).unwrap();
    for (row, text) in texts.iter().enumerate() {
        let folder = partitioning.folder(&views(&rows, &layout).unwrap(), row).ok().unwrap();
        assert_eq!(object_store::path::Path::parse(&folder).unwrap().parts().count(), 2);
        assert_eq!(Vec::from_iter(values_in(&folder)), [("_a/b=".to_owned(), Some(text.clone()))]);
    }
}
