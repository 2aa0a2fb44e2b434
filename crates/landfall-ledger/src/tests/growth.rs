//! A ledger that has run for long.

use super::*;

async fn run(it: &Fixture, sql: &str) {
    it.ledger.session().await.unwrap().execute(sql, &[]).await.unwrap();
}

/// Ends each queued file with the verdict for its path.
async fn conclude_all(it: &Fixture, verdict_for: impl Fn(&str) -> Verdict) {
    let claim = it.claim().await.unwrap();
    for file in &claim.files {
        it.ledger.conclude(claim.load, file, &verdict_for(&file.version.path)).await.unwrap();
    }
    it.ledger.release(claim.load).await.unwrap();
}

async fn assert_totals_agree(it: &Fixture) {
    let mut expected = LaneReport::default();
    for file in it.files().await {
        expected.add(file.state, 1, file.counts, Some(file.updated_at));
    }
    for since in [None, Some(DateTime::UNIX_EPOCH)] {
        assert_eq!(it.ledger.lane_report(&it.lane, since).await.unwrap(), expected);
    }
}

pub async fn totals_follow_every_change_of_the_files(it: Fixture) {
    it.see(&[version("a", 1, 1), version("b", 1, 2), version("c", 1, 3)]).await;
    assert_totals_agree(&it).await;
    it.receipt(Action::Load, LoadId::generate(), &[version("a", 1, 1), version("unseen", 1, 1)]).await;
    let counts = Counts { loaded: 4, rejected: 1, skipped: 0 };
    conclude_all(&it, |path| Verdict { failed: true, gone: path == "c", counts, ..Verdict::default() }).await;
    assert_totals_agree(&it).await;
    it.see(&[version("b", 2, 4), version("c", 1, 3)]).await;
    it.ledger.prune().await.unwrap();
    assert_totals_agree(&it).await;
    run(&it, "DELETE FROM _landfall_versions WHERE state = 'replaced'").await;
    it.ledger.forget_receipts("k").await.unwrap();
    assert_totals_agree(&it).await;
}

pub async fn the_watermark_tells_long_paths_apart_and_counts_files_that_failed(it: Fixture) {
    let file = |number: i64| version(&format!("{}{number}", "long/".repeat(800)), 1, number);
    let watermark = async || it.ledger.watermark("s", &["other".into(), "k".into()]).await.unwrap();
    let at = |number| Watermark { time: DateTime::from_timestamp_secs(number), path: Some(file(number).path) };
    assert_eq!(watermark().await, Watermark::default());
    it.see(&[file(1), file(2), file(4)]).await;
    conclude_all(&it, |_| Verdict { failed: true, ..Verdict::default() }).await;
    assert_eq!(watermark().await, at(4));
    let other = Lane { sink: "other".into(), ..it.lane.clone() };
    it.ledger.observe(&other, &[file(3)], Readiness::default()).await.unwrap();
    assert_eq!(watermark().await, at(2));
}

pub async fn only_old_versions_that_never_landed_and_are_gone_are_forgotten(it: Fixture) {
    let names = ["archived_repeat", "in_place", "landed", "lost", "marked", "moved", "moving", "recent", "rewritten"];
    let file = |name| version(name, 1, 1);
    it.see(&names.map(file)).await;
    it.receipt(Action::Load, LoadId::generate(), &[file("landed")]).await;
    let verdict_for = |path: &str| Verdict {
        failed: path != "archived_repeat",
        gone: matches!(path, "lost" | "recent"),
        same_as: (path == "archived_repeat").then_some(7),
        disposal: (!matches!(path, "lost" | "recent")).then_some(Disposal::Invalid),
        ..Verdict::default()
    };
    conclude_all(&it, verdict_for).await;
    it.ledger.end_tidying("s", &["archived_repeat", "landed", "moved"].map(file)).await.unwrap();
    it.ledger.begin_tidying("s", &[file("moving")]).await.unwrap();
    it.see(&[version("rewritten", 2, 2), version("moving", 2, 2)]).await;
    conclude_all(&it, verdict_for).await;
    it.see(&[version("marked", 2, 2)]).await;
    run(&it, "UPDATE _landfall_versions SET updated_at = 1 WHERE path <> 'recent'").await;

    it.ledger.forget_gone("another").await.unwrap();
    assert_eq!(it.files().await.len(), names.len() + 3);
    it.ledger.forget_gone("s").await.unwrap();
    let (first, second): (Vec<_>, Vec<_>) = it.files().await.into_iter().partition(|file| file.version.size == 1);
    let kept = Vec::from_iter(first.iter().map(|file| &file.version.path));
    assert_eq!(kept, ["archived_repeat", "in_place", "landed", "marked", "moving", "recent"]);
    assert_eq!(second.len(), 3);
    assert_eq!(it.see(&[file("in_place")]).await.new, 0);
    assert_totals_agree(&it).await;
}

pub async fn many_files_are_read_a_page_at_a_time(it: Fixture) {
    let sql = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 21000)
               INSERT INTO _landfall_versions (source, sink, path, path_hash, file_id, size, modified_seconds,
                                               modified_nanos, arrival, latest, state, updated_at)
               SELECT 's', 'k', 'a' || n, n, n, 1, 1, 0, 0, 1, CASE n % 7000 WHEN 0 THEN 'failed' ELSE 'loaded' END, 21000 - n
               FROM numbers";
    run(&it, sql).await;
    for (state, first_ids) in [(Failed, [7000, 14000]), (Loaded, [1, 2])] {
        let filter = FileFilter { states: vec![state], ..FileFilter::default() };
        let page = it.ledger.files(&it.lane, &filter, None).await.unwrap();
        let rest = it.ledger.files(&it.lane, &filter, page.first()).await.unwrap();
        assert_eq!([page[0].id, rest[0].id], first_ids);
    }
    let mut known = KnownIds::default();
    it.ledger.read_known_ids(&it.lane, &mut known, 10).await.unwrap();
    assert!(known.contains(1) && !known.contains(21000));
    it.ledger.read_known_ids(&it.lane, &mut known, usize::MAX).await.unwrap();
    assert!(known.contains(1) && known.contains(21000));
}
