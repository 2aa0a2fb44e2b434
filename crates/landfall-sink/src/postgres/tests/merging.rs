//! What is particular to merging in PostgreSQL.

use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::{
    WriteMode,
    suite::merging::{held, merge, pairs},
};

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_merge_into_a_users_types_cuts_no_value_and_names_the_column_of_a_bad_one() {
    let (rig, sink, layout) = Schema::with_users_table(
        "CREATE DOMAIN short AS varchar(3); CREATE DOMAIN code AS short;
         CREATE TABLE t (k int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v code, c char(2), a int[], j json, b bytea)",
    )
    .await;
    let mut load = Load::begin(&sink).await;
    load.begin_merge(&[]).await.unwrap();
    let keys = ["1", "1", "2", "3000000000", "1"];
    let codes = ["a", "b\\\n", "c", "d", "long"];
    let arrays = ["{1}", "{1,2}", "no", "{}", "{}"];
    let rows = batch(&layout, 1, &[&keys, &codes, &["xy"; 5], &arrays, &["[1.50]"; 5], &["5c00"; 5]]);
    assert_eq!(places(&load.write("t", &layout, rows).await), [(2, Some("a")), (3, Some("k")), (4, Some("v"))]);
    load.commit().await.unwrap();
    assert_eq!(rig.strings("SELECT concat(k, v, c, a, j, b) FROM t").await, ["1b\\\nxy{1,2}[1.50]\\x5c00"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_foreign_key_or_a_key_too_long_for_its_index_refuses_only_its_row() {
    for constraint in ["PRIMARY KEY", "UNIQUE DEFERRABLE"] {
        let (rig, sink, _) = Schema::with_users_table(&format!(
            "CREATE TABLE known (v text PRIMARY KEY); INSERT INTO known VALUES ('1'), ('2');
             CREATE TABLE t (k text {constraint}, v text REFERENCES known)"
        ))
        .await;
        // They must not compress. Each is too long for another of the server's checks.
        let noise = |count: u32| (0..count).map(|n| format!("{:016x}", xxh3_64(&n.to_le_bytes()))).collect::<String>();
        let [long, longer] = [300, 2000].map(noise);
        let rows = [("a", "1"), ("a", "2"), ("b", "3"), (&long, "1"), (&longer, "1"), ("a", "3")];
        let refusals = merge(&sink, 1, &[], &[&rows, &[("c", "1"), ("c", "2")]]).await.unwrap();
        assert_eq!(places(&refusals.concat()), [(2, None), (3, None), (4, None), (5, None)]);
        assert_eq!(held(&rig).await, ["a=2", "c=2"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_late_file_merges_into_a_partitioned_table_that_has_no_file_ids() {
    let (rig, sink, _) = Schema::with_users_table(
        "CREATE TABLE t (k text PRIMARY KEY, v text) PARTITION BY RANGE (k);
         CREATE TABLE low PARTITION OF t FOR VALUES FROM ('a') TO ('b'); CREATE TABLE rest PARTITION OF t DEFAULT",
    )
    .await;
    merge(&sink, 2, &[], &[&[("a", "1")], &[("a", "2")]]).await.unwrap();
    merge(&sink, 1, &[2], &[&[("a", "3"), ("b", "4")], &[("b", "5")]]).await.unwrap();
    assert_eq!(held(&rig).await, ["a=2", "b=5"]);
    let keys_added = all_receipts(&*sink).await.into_iter().map(|receipt| receipt.tables[0].keys_added);
    assert_eq!(Vec::from_iter(keys_added), [Some(1), Some(1)]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_chunk_takes_two_statements_at_most_however_often_its_keys_repeat() {
    let (rig, sink, _) = Schema::with_users_table(
        "CREATE TABLE t (k text PRIMARY KEY, v text); CREATE SEQUENCE statements;
         CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT
             AS 'BEGIN PERFORM nextval(''statements''); RETURN NULL; END';
         CREATE TRIGGER tally BEFORE INSERT ON t EXECUTE FUNCTION tally()",
    )
    .await;
    let values = numbers(5000);
    let rows: Vec<_> = values.iter().map(|value| (&value[value.len() - 1..], &**value)).collect();
    merge(&sink, 1, &[], &[&rows]).await.unwrap();
    assert_eq!(
        rig.strings("SELECT min(v) || ' ' || last_value FROM t, statements GROUP BY last_value").await,
        ["4990 2"]
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn an_overwrite_gives_way_to_a_merge_that_is_under_way() {
    let rig = Schema::new().await;
    merge(&rig.sink(), 1, &[], &[&[("a", "1")]]).await.unwrap();
    let mut first = Load::begin(&rig.sink()).await;
    let mut second = Load::begin(&rig.sink()).await;
    let layout = first.begin_merge(&[]).await.unwrap();
    second.prepare_for(WriteMode::Overwrite, "t", &layout).await.unwrap();
    let finish = async {
        let key = xxh3_64(format!("{}.\"t\"", quote(&rig.name)).as_bytes()) >> 1;
        let polling = format!("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle' AND query LIKE '%({key})'");
        while rig.strings(&polling).await == ["0"] {}
        first.write("t", &layout, pairs(&layout, 2, &[("b", "2")])).await;
        first.commit().await.unwrap();
    };
    let (gave_way, ()) = tokio::join!(second.start(), finish);
    assert!(gave_way.unwrap_err().to_string().contains("gave way"));
    assert_eq!(held(&rig).await, ["a=1", "b=2"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_reader_whose_snapshot_is_older_than_an_overwrite_still_sees_the_old_rows() {
    let rig = Schema::new().await;
    merge(&rig.sink(), 1, &[], &[&[("a", "1")]]).await.unwrap();
    let mut reader = PgConnection::connect(rig.url.as_str()).await.unwrap();
    sqlx::raw_sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1").execute(&mut reader).await.unwrap();
    let mut load = Load::begin(&rig.sink()).await;
    let layout = described(&*rig.sink(), "t").await.unwrap().unwrap();
    load.prepare_for(WriteMode::Overwrite, "t", &layout).await.unwrap();
    load.commit().await.unwrap();
    let seen = sqlx::query_scalar::<_, String>(AssertSqlSafe(format!("SELECT k FROM {}.t", quote(&rig.name))));
    assert_eq!((seen.fetch_all(&mut reader).await.unwrap(), held(&rig).await), (vec!["a".to_owned()], Vec::new()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn the_last_row_wins_among_keys_that_only_the_server_takes_for_equal() {
    let (rig, sink, _) = Schema::with_users_table("CREATE TABLE t (k bpchar PRIMARY KEY, v text)").await;
    let rows = [("a", "1"), ("b", "1"), ("a ", "2"), ("b ", "2"), ("a  ", "3")];
    assert_eq!(merge(&sink, 1, &[], &[&rows]).await.unwrap().concat(), []);
    assert_eq!(rig.strings("SELECT v FROM t ORDER BY k").await, ["3", "2"]);
}

/// Makes a table that is large enough for `MERGE`, with the keys 1 to 50,000, and gives 3,000 keys of which 1,000 are new.
async fn large_table() -> (Schema, Arc<dyn TableSink>, Vec<String>) {
    let (rig, sink, _) = Schema::with_users_table(
        "CREATE TABLE t (k text PRIMARY KEY, v text, _file_id bigint, _row bigint);
         INSERT INTO t SELECT n, 'old ' || repeat('.', 30) FROM generate_series(1, 50000) n; ANALYZE t",
    )
    .await;
    (rig, sink, (48_001..=51_000).map(|key| key.to_string()).collect())
}

async fn keys_added(sink: &dyn TableSink) -> Option<i64> {
    all_receipts(sink).await.pop().unwrap().tables[0].keys_added
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_large_merge_counts_its_new_keys_across_statements_of_each_kind() {
    let (rig, sink, keys) = large_table().await;
    let rows = |value| Vec::from_iter(keys.iter().map(|key| (key.as_str(), value)));
    let chunks: [&[_]; 4] = [&rows("a"), &rows("b"), &[("x", "c")], &rows("d")];
    assert_eq!(merge(&sink, 1, &[], &chunks).await.unwrap().concat(), []);
    assert_eq!(keys_added(&*sink).await, Some(1001));
    // An upsert would have left its lock in the `xmax` of each row that it replaced.
    let query = "SELECT concat_ws(' ', count(*), count(DISTINCT _row), count(_file_id), max(xmax::text))
                 FROM t WHERE v = 'd'";
    let has_command = rig
        .strings("SELECT (n >= 150005 AND n <> 160000)::text FROM CAST(current_setting('server_version_num') AS int) n")
        .await;
    let found = rig.strings(query).await.concat();
    assert!(found.starts_with("3000 3000 3000 "), "{found}");
    assert_eq!([found.ends_with(" 0").to_string()], *has_command);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_large_merge_has_the_last_word_on_a_row_that_another_program_changes_meanwhile() {
    merge_beside("INSERT INTO t VALUES ('50500', 'theirs')", 999).await;
    merge_beside("UPDATE t SET v = 'theirs' WHERE k = '49000'", 1000).await;
    merge_beside("UPDATE t SET k = 'moved' WHERE k = '49000'", 1001).await;
    merge_beside("DELETE FROM t WHERE k = '49000'", 1001).await;
}

/// Merges into a large table while `change` is under way, which commits once the merge waits for it.
async fn merge_beside(change: &str, new_keys: i64) {
    let (rig, sink, keys) = large_table().await;
    let rows = Vec::from_iter(keys.iter().map(|key| (key.as_str(), key.as_str())));
    let mut other = PgConnection::connect(rig.url.as_str()).await.unwrap();
    let change = format!("SET search_path = {}; BEGIN; {change}", quote(&rig.name));
    sqlx::raw_sql(AssertSqlSafe(change)).execute(&mut other).await.unwrap();
    let commit = async {
        let blocks =
            "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))";
        while !sqlx::query_scalar::<_, bool>(blocks).fetch_one(&mut other).await.unwrap() {}
        sqlx::raw_sql("COMMIT").execute(&mut other).await.unwrap();
    };
    let chunks = [&rows[..]];
    let (refusals, ()) = tokio::join!(merge(&sink, 1, &[], &chunks), commit);
    assert_eq!(refusals.unwrap().concat(), []);
    assert_eq!(keys_added(&*sink).await, Some(new_keys));
    assert_eq!(rig.strings("SELECT count(*)::text FROM t WHERE v = k").await, ["3000"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_large_merge_refuses_only_its_bad_row() {
    let (rig, sink, keys) = large_table().await;
    rig.strings("CREATE UNIQUE INDEX ON t (v) WHERE v = 'once'").await;
    let value = |at| if at == 10 || at == 2500 { "once" } else { "new" };
    let rows = Vec::from_iter(keys.iter().enumerate().map(|(at, key)| (key.as_str(), value(at))));
    assert_eq!(places(&merge(&sink, 1, &[], &[&rows]).await.unwrap().concat()), [(2500, None)]);
    assert_eq!(keys_added(&*sink).await, Some(999));
}
