//! The sink behind PgBouncer in transaction mode.

use super::*;

/// The sink goes through the pooler, and the test looks at the server directly.
struct Pooled {
    direct: Schema,
    pooled: Schema,
}

impl Rig for Pooled {
    async fn new() -> Self {
        let url = std::env::var("LANDFALL_TEST_PGBOUNCER_URL").expect("LANDFALL_TEST_PGBOUNCER_URL must be set");
        let direct = Schema::new().await;
        Self { pooled: Schema { url: url.parse().unwrap(), name: direct.name.clone() }, direct }
    }

    fn sink(&self) -> Arc<dyn TableSink> {
        self.pooled.sink()
    }

    async fn column(&self, table: &str, name: &str, kind: ColumnType) -> Vec<Option<String>> {
        self.direct.column(table, name, kind).await
    }
}

impl DatabaseRig for Pooled {
    async fn sql(&self, statements: &str) -> Vec<String> {
        self.direct.sql(statements).await
    }
}

suite!(Pooled, #[ignore = "needs PgBouncer: run tests/with-servers"]);
database_suite!(Pooled, #[ignore = "needs PgBouncer: run tests/with-servers"]);

#[tokio::test]
#[ignore = "needs PgBouncer: run tests/with-servers"]
async fn a_users_types_refuse_only_their_rows_and_the_commit_is_durable() {
    let rig = Pooled::new().await;
    rig.sql(
        "CREATE TYPE mood AS ENUM ('ok');
         CREATE TABLE t (m mood, p money, sync text DEFAULT current_setting('synchronous_commit'), _row bigint)",
    )
    .await;
    let sink = rig.sink();
    sink.probe().await.unwrap();
    let table = described(&*sink, "t").await.unwrap().unwrap();
    let layout = TableSchema::new(table.columns[..2].to_vec(), table.audit.clone());
    let mut load = Load::begin(&sink).await;
    load.prepare("t", &table).await.unwrap();
    let rows = batch(&layout, 1, &[&["ok", "no", "ok"], &["1", "2", "3"]]);
    assert_eq!(places(&load.write("t", &layout, rows).await), [(1, Some("m"))]);
    load.commit().await.unwrap();
    assert_eq!(rig.sql("SELECT _row || sync FROM t ORDER BY 1").await, ["1on", "3on"]);
}

#[tokio::test]
#[ignore = "needs PgBouncer: run tests/with-servers"]
async fn an_abort_ends_a_frozen_load() {
    let rig = Pooled::new().await;
    let layout = schema(&[("n", "integer")]);
    let mut frozen = Load::begin(&rig.sink()).await;
    frozen.add("t", &layout, batch(&layout, 1, &[&["1"]])).await;
    abort(&rig.sink(), frozen.draft.load, 0).await.unwrap();
    land(&rig.sink(), "t", &layout, 1, &[&["2"]]).await;
    assert_eq!(frozen.try_commit().await.unwrap_err().class, ErrorClass::Transient);
    assert_eq!(rig.texts("t", "n").await, ["2"]);
}

#[tokio::test]
#[ignore = "needs PgBouncer: run tests/with-servers"]
async fn a_wrong_password_or_database_calls_the_operator() {
    let rig = Pooled::new().await;
    let [mut password, mut database] = [(); 2].map(|()| rig.pooled.url.clone());
    password.set_password(Some("hunter2")).unwrap();
    database.set_path("missing");
    for (url, remedy) in [(password, "check the user"), (database, "create the database")] {
        let error = sink_at(url.as_str(), "s").unwrap().probe().await.unwrap_err();
        assert!(error.class == ErrorClass::Setup && error.to_string().contains(remedy), "{error}");
    }
}
