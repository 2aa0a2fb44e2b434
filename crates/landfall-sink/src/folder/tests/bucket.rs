//! What can go wrong where a move is a copy and a deletion, and each step is a request.

use tokio::sync::Barrier;

use super::{places::*, unreliable::Trouble::*, *};
use crate::{Compaction, Extent, suite::removal::*};

const NO_PATHS: [&str; 0] = [];

async fn try_to_land(sink: &Arc<dyn TableSink>) -> landfall_core::Result<crate::Commit> {
    let mut load = Load::begin(sink).await;
    load.add_rows("integer", 0, &[1, 2]).await;
    load.try_commit().await
}

#[tokio::test]
async fn a_store_that_overwrites_is_refused_even_if_the_sink_exists() {
    let rig = Remote::<CARELESS>::new().await;
    for existing in [&NO_PATHS[..], &["_landfall/sink.json"]] {
        let (sink, _) = rig.unreliable(false);
        for error in [sink.probe().await.unwrap_err(), sink.open().await.unwrap_err()] {
            assert!(error.class == ErrorClass::Setup && error.to_string().contains("single_writer = true"), "{error}");
        }
        assert_eq!(rig.paths("").await, existing);
        rig.unreliable(true).0.open().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn the_gcs_client_is_refused_where_its_condition_is_ignored() {
    let rig = Remote::<GCS>::new().await;
    for error in [rig.sink().probe().await.unwrap_err(), rig.sink().open().await.unwrap_err()] {
        assert!(error.class == ErrorClass::Setup && error.to_string().contains("single_writer = true"), "{error}");
    }
    assert_eq!(rig.paths("").await, NO_PATHS);
}

#[tokio::test]
async fn a_part_size_that_a_bucket_could_not_copy_is_refused() {
    let error = Remote::<MEMORY>::new().await.configured(json!({"part_size": "5GiB"})).err().unwrap();
    assert!(error.to_string().starts_with("sinks.out.part_size: "), "{error}");
}

async fn only_the_last_of_several_attempts_leaves_parts<const PLACE: u8>() {
    let rig = Remote::<PLACE>::new().await;
    let (sink, store) = rig.unreliable(false);
    let attempts = [
        vec![("put", "/rejects-", Fails)],
        vec![("put", "/receipts/", Fails)],
        vec![("put", "/part-", LosesAnswer), ("delete", "", Fails)],
        vec![("list", "/staging/", Fails), ("delete", "", Fails)],
    ];
    for troubles in attempts {
        let mut load = Load::begin(&sink).await;
        load.add_rows("integer", 0, &[1]).await;
        load.reject(1, 1).await;
        store.set(&troubles);
        let id = load.draft.load;
        let commit = load.try_commit().await;
        store.set(&[]);
        // Only there can the sink itself not know that nothing was committed.
        if troubles[0].1 == "/receipts/" {
            assert_eq!(unknown(commit).class, ErrorClass::Transient);
            abort(&sink, id, 0).await.unwrap();
        } else {
            assert_eq!(commit.unwrap_err().class, ErrorClass::Transient);
        }
        assert_eq!([rig.paths("t").await, rig.paths("t_error").await].concat(), NO_PATHS);
    }
    assert_eq!(rig.paths("_landfall/staging").await.len(), 4);
    store.set(&[("put", "/receipts/", LosesAnswer)]);
    let receipt = land_rows(&sink, 0, &[1]).await;
    assert_eq!(rig.paths("t").await, receipt.parts_added);
    assert_eq!(rig.paths("_landfall/staging").await, NO_PATHS);
    assert_eq!(rig.texts("t", "n").await, ["0"]);
}

#[tokio::test]
async fn of_several_attempts_at_a_bucket_only_the_last_leaves_parts() {
    only_the_last_of_several_attempts_leaves_parts::<MEMORY>().await;
}

#[tokio::test]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn of_several_attempts_at_s3_only_the_last_leaves_parts() {
    only_the_last_of_several_attempts_leaves_parts::<S3>().await;
}

#[tokio::test]
async fn a_staged_part_is_kept_until_its_copy_is_whole() {
    let rig = Remote::<MEMORY>::new().await;
    let (sink, store) = rig.unreliable(false);
    store.set(&[("copy", "/t/", LeavesEmpty)]);
    assert_eq!(unknown(try_to_land(&sink).await).class, ErrorClass::Transient);
    assert_eq!(rig.paths("_landfall/staging").await.len(), 1);
    assert_eq!(all_receipts(&*rig.sink()).await.len(), 1);
    assert_eq!(rig.texts("t", "n").await, ["0", "1"]);
    assert_eq!(rig.paths("_landfall/staging").await, NO_PATHS);
}

#[tokio::test]
async fn no_receipt_follows_one_whose_staged_parts_could_be_published_again() {
    let rig = Remote::<MEMORY>::new().await;
    let (sink, store) = rig.unreliable(false);
    let next = Load::begin(&sink).await;
    store.set(&[("delete", "/staging/", Fails)]);
    unknown(try_to_land(&sink).await);
    next.try_commit().await.unwrap_err();
    assert_eq!(rig.paths("_landfall/receipts").await.len(), 1);
    undo(&rig.sink(), &[1]).await;
    store.set(&[]);
    sink.receipts(1, 1).await.unwrap();
    assert_eq!(rig.texts("t", "n").await, ["1"]);
}

#[tokio::test]
async fn a_copy_that_ends_after_its_part_was_removed_is_deleted_again() {
    let rig = Remote::<MEMORY>::new().await;
    let meeting = Arc::new(Barrier::new(2));
    let (slow, store) = rig.unreliable(false);
    store.set(&[("copy", "/t/", Lingers(Arc::clone(&meeting)))]);
    let overtake = async {
        meeting.wait().await;
        land_rows(&rig.sink(), 2, &[3]).await;
        undo(&rig.sink(), &[1]).await;
        meeting.wait().await;
    };
    receipt_of(tokio::join!(try_to_land(&slow), overtake).0.unwrap()).unwrap();
    assert_eq!(rig.texts("t", "n").await, ["1", "2"]);
}

#[tokio::test]
async fn a_small_load_takes_few_requests() {
    let rig = Remote::<MEMORY>::new().await;
    let (sink, store) = rig.unreliable(false);
    land_rows(&sink, 0, &[1]).await;
    let mut load = Load::begin(&sink).await;
    load.add_rows("integer", 1, &[2]).await;
    store.requests.lock().unwrap().clear();
    sink.open().await.unwrap();
    load.commit().await.unwrap();
    let requests = store.requests.lock().unwrap();
    let verbs: Vec<_> = requests.iter().filter_map(|request| request.split(' ').next()).collect();
    assert_eq!(verbs, ["get", "get", "get", "put", "list", "put", "copy", "head", "get", "delete"]);
}

#[tokio::test]
async fn a_removal_reads_no_part_whose_name_rules_the_file_out() {
    let rig = Remote::<MEMORY>::new().await;
    let (sink, store) = rig.unreliable(false);
    let other = land_rows(&sink, 0, &[0x111, 0x222]).await.parts_added.remove(0);
    let holder = land_rows(&sink, 2, &[0x333, 0x444]).await.parts_added;
    store.requests.lock().unwrap().clear();
    assert_eq!(undo(&sink, &[0x333]).await.parts_removed, holder);
    assert!(!store.requests.lock().unwrap().iter().any(|request| request.ends_with(&other)));
}

#[tokio::test]
async fn a_process_lists_the_receipts_only_once() {
    let rig = Remote::<MEMORY>::new().await;
    let (sink, store) = rig.unreliable(false);
    for row in 0..4 {
        land_rows(&sink, row, &[1]).await;
    }
    let is_listing = |request: &&String| request.starts_with("list") && request.ends_with("_landfall/receipts");
    assert_eq!(store.requests.lock().unwrap().iter().filter(is_listing).count(), 1);
}

#[tokio::test]
async fn a_compaction_lists_its_table_again_only_if_a_receipt_has_come_meanwhile() {
    for (is_overtaken, expected) in [(false, 1), (true, 2)] {
        let rig = Remote::<MEMORY>::new().await;
        let (sink, store) = rig.unreliable(false);
        for row in 0..3 {
            land_rows(&sink, row, &[row as i64]).await;
        }
        store.requests.lock().unwrap().clear();
        let compaction = Compaction { table: "t", extent: Extent::All };
        let due = sink.abilities().upkeep.unwrap().due(compaction).await.unwrap().unwrap();
        let seen = if is_overtaken { undo(&rig.sink(), &[1]).await.number } else { 3 };
        assert!(due.begin(landfall_core::LoadId::generate(), seen).await.unwrap().is_some());
        let is_listing = |request: &&String| request.starts_with("list") && request.ends_with("/t");
        assert_eq!(store.requests.lock().unwrap().iter().filter(is_listing).count(), expected);
    }
}
