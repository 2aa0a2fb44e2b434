mod exact;
mod merging;
mod owned;
mod pooled;
mod triggers;

use std::{
    net::TcpListener,
    sync::Arc,
    time::{Duration, Instant},
};

use arrow_array::{Decimal128Array, Int64Array, RecordBatch};
use futures::future::join_all;
use landfall_core::{
    AuditColumn, Column, ColumnType, ErrorClass, Origin, Reject, RejectCode, TableSchema, reject_batch,
    values::write_decimal,
};
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use url::Url;
use uuid::Uuid;

use crate::{
    TableChange, TableSink, WriteMode,
    sql::quote,
    suite::{
        merging::{DatabaseRig, database_suite},
        *,
    },
};

struct Schema {
    url: Url,
    name: String,
}

fn sink_at(url: &str, schema: &str) -> landfall_core::Result<Arc<dyn TableSink>> {
    configured(json!({"type": "postgres", "url": url, "schema": schema}), "/".as_ref())
}

impl Schema {
    /// The first column of the result, as the server spells it.
    async fn query(&self, statements: &str) -> Vec<Option<String>> {
        let mut connection = PgConnection::connect(self.url.as_str()).await.unwrap();
        let statements = AssertSqlSafe(format!("SET search_path = {}; {statements}", quote(&self.name)));
        let rows = sqlx::raw_sql(statements).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows.iter().map(|row| row.get_unchecked(0)).collect()
    }

    async fn strings(&self, statements: &str) -> Vec<String> {
        self.query(statements).await.into_iter().map(Option::unwrap).collect()
    }

    async fn columns_of(&self, table: &str) -> Vec<String> {
        let columns = "SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0";
        self.strings(&format!("{columns} AND attrelid = '{table}'::regclass ORDER BY attnum")).await
    }

    async fn with_users_table(statements: &str) -> (Self, Arc<dyn TableSink>, TableSchema) {
        let rig = Self::new().await;
        rig.query(&format!("CREATE SCHEMA {}; {statements}", quote(&rig.name))).await;
        let sink = rig.sink();
        let table = described(&*sink, "t").await.unwrap().unwrap();
        (rig, sink, table)
    }
}

impl Rig for Schema {
    async fn new() -> Self {
        let url = std::env::var("LANDFALL_TEST_POSTGRES_URL").expect("LANDFALL_TEST_POSTGRES_URL must be set");
        Self { url: url.parse().unwrap(), name: format!("Test \"{}", Uuid::now_v7()) }
    }

    /// Its sessions start with defaults that the sink must overrule.
    fn sink(&self) -> Arc<dyn TableSink> {
        let mut url = self.url.clone();
        let defaults = "-c default_transaction_isolation=serializable -c synchronous_commit=off";
        url.query_pairs_mut().append_pair("options", defaults);
        sink_at(url.as_str(), &self.name).unwrap()
    }

    async fn column(&self, table: &str, name: &str, kind: ColumnType) -> Vec<Option<String>> {
        let tables = self.strings("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()").await;
        if !tables.iter().any(|known| known == table) {
            return Vec::new();
        }
        let value = if kind == ColumnType::Bytes { format!("encode({}, 'hex')", quote(name)) } else { quote(name) };
        self.query(&format!("SELECT {value} FROM {} AS t ORDER BY t._row", quote(table))).await
    }
}

impl DatabaseRig for Schema {
    async fn sql(&self, statements: &str) -> Vec<String> {
        self.strings(&format!("CREATE SCHEMA IF NOT EXISTS {}; {statements}", quote(&self.name))).await
    }
}

suite!(Schema, #[ignore = "needs PostgreSQL: run tests/with-servers"]);
database_suite!(Schema, #[ignore = "needs PostgreSQL: run tests/with-servers"]);

#[test]
fn no_password_is_shown_whether_or_not_the_url_is_valid() {
    let valid = sink_at("postgresql://u:hunter2@127.0.0.1:1/db?sslmode=require&sslpassword=hunter2", "s").unwrap();
    assert_eq!(valid.location(), "postgresql://127.0.0.1:1/db, schema s");
    for url in [
        "postgres://u:hunter2/x@127.0.0.1/db",
        "postgres://u:12/hunter2@127.0.0.1/db",
        "postgres://u:12?hunter2@127.0.0.1/db",
        "postgres://u:12#hunter2@127.0.0.1/db",
        "postgres://127.0.0.1/db?sslmode=hunter2",
        "mysql://u:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hunter2",
    ] {
        let message = sink_at(url, "s").err().expect(url).to_string();
        assert!(message.starts_with("sinks.out.url: ") && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_reported_at_once() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let error = sink_at(&format!("postgres://u:p@{address}/db"), "s").unwrap().open().await.unwrap_err();
    assert!(error.class == ErrorClass::Transient && error.to_string().contains("refused"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_wrong_password_database_or_grant_calls_the_operator() {
    let rig = Schema::new().await;
    let role = format!("role_{}", Uuid::now_v7().simple());
    rig.query(&format!("CREATE ROLE {role} LOGIN PASSWORD 'hunter2'")).await;
    let [mut password, mut database, mut grant] = [(); 3].map(|()| rig.url.clone());
    password.set_password(Some("hunter2")).unwrap();
    database.set_path("missing");
    grant.set_username(&role).and_then(|()| grant.set_password(Some("hunter2"))).unwrap();
    for (url, remedy) in
        [(password, "check the user"), (database, "create the database"), (grant.clone(), "this role needs")]
    {
        let error = sink_at(url.as_str(), &rig.name).unwrap().probe().await.unwrap_err();
        assert_eq!(error.class, ErrorClass::Setup, "{error}");
        assert!(error.to_string().contains(remedy) && !error.to_string().contains("hunter2"), "{error}");
    }
    rig.query(&format!("CREATE SCHEMA {0}; GRANT USAGE, CREATE ON SCHEMA {0} TO {role}", quote(&rig.name))).await;
    land(&sink_at(grant.as_str(), &rig.name).unwrap(), "t", &schema(&[("n", "integer")]), 1, &[&["1"]]).await;
    assert_eq!(rig.texts("t", "n").await, ["1"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_probe_leaves_nothing_behind() {
    let rig = Schema::new().await;
    rig.sink().probe().await.unwrap();
    assert_eq!(rig.query("SELECT current_schema()").await, [None]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn the_search_path_gives_the_schema_and_a_newer_format_is_refused() {
    let rig = Schema { name: format!("plain_{}", Uuid::now_v7().simple()), ..Schema::new().await };
    let identity = rig.sink().open().await.unwrap();
    let mut url = rig.url.clone();
    url.query_pairs_mut().append_pair("options", &format!("-c search_path={}", rig.name));
    let sink = configured(json!({"type": "postgres", "url": url.as_str()}), "/".as_ref()).unwrap();
    assert_eq!(sink.open().await.unwrap(), identity);
    rig.query("UPDATE _landfall_sink SET format = 2").await;
    assert!(sink.open().await.unwrap_err().to_string().contains("upgrade"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn the_server_reads_decimals_of_every_length_and_scale() {
    let rig = Schema::new().await;
    let edges = (0..38).map(|digits| 10i128.pow(digits)).flat_map(|power| {
        let mixed = 12_345_678_900_001_234_567_890_000_098_765_432_109 % power;
        [power, power - 1, -power - 1, power * 9 + (power - 1), mixed, -mixed * 10]
    });
    let unscaled: Vec<i128> = edges.chain([u64::MAX.into(), 1 << 64, i64::MIN.into()]).collect();
    let mut load = Load::begin(&rig.sink()).await;
    let scales = [0, 1, 2, 3, 4, 5, 17, 19, 37, 38];
    let layout_of = |scale| schema(&[("d", &format!("decimal(38,{scale})"))]);
    for scale in scales {
        load.prepare(&scale.to_string(), &layout_of(scale)).await.unwrap();
    }
    for scale in scales {
        let layout = layout_of(scale);
        let decimals = Decimal128Array::from(unscaled.clone()).with_precision_and_scale(38, scale as i8).unwrap();
        let rows = Int64Array::from_iter_values(0..unscaled.len() as i64);
        let rows = RecordBatch::try_new(layout.arrow_schema(), vec![Arc::new(decimals), Arc::new(rows)]).unwrap();
        assert_eq!(load.add(&scale.to_string(), &layout, rows).await, []);
    }
    load.commit().await.unwrap();
    for scale in scales {
        for (stored, unscaled) in rig.texts(&scale.to_string(), "d").await.iter().zip(&unscaled) {
            let mut expected = Vec::new();
            write_decimal(*unscaled, scale, &mut expected);
            assert_eq!(stored, str::from_utf8(&expected).unwrap());
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn only_declared_decimals_have_limits() {
    let rig = Schema::new().await;
    let mut layout = schema(&[("a", "decimal(9,2)"), ("b", "decimal(9,2)")]);
    layout.columns[1].origin = Origin::Declared;
    alter(&rig.sink(), "t", &layout).await.unwrap();
    layout.columns.iter_mut().for_each(|column| column.column_type = "decimal(20,4)".parse().unwrap());
    alter(&rig.sink(), "t", &layout).await.unwrap();
    assert_eq!(rig.columns_of("t").await, ["a numeric", "b numeric(20,4)", "_row bigint"]);
    assert_eq!(described(&*rig.sink(), "t").await.unwrap(), Some(layout));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn trailing_nuls_are_trimmed_and_others_refuse_a_row_whose_reject_is_stored() {
    let rig = Schema::new().await;
    let layout = schema(&[("s", "text"), ("j", "json")]);
    let texts = ["pad\0\0", "a\0b", "c", "d", "e"];
    let documents = [r#"["pad\u0000\u0000"]"#, "1", r#""a\u0000b""#, r#""\\u0000x""#, r#""a\u0000\"""#];
    let mut load = Load::begin(&rig.sink()).await;
    let refusals = load.add("t", &layout, batch(&layout, 1, &[&texts, &documents])).await;
    assert_eq!(places(&refusals), [(1, Some("s")), (2, Some("j")), (4, Some("j"))]);
    let code = RejectCode::RefusedBySink;
    let reason = refusals[0].reason.clone();
    let reject = Reject { row: 2, column_name: None, code, reason, record: "a\0b\0".to_owned(), field: None };
    load.write_rejects("t", &reject_batch("f", 1, load.draft.at, &[reject]).unwrap()).await.unwrap();
    load.commit().await.unwrap();
    assert_eq!(rig.strings("SELECT s || j FROM t ORDER BY _row").await, [r#"pad["pad"]"#, r#"d"\\u0000x""#]);
    assert_eq!(rig.texts("t_error", "record").await, [r"a\x00b\x00"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn long_and_reserved_names_stay_apart_and_stable() {
    let rig = Schema::new().await;
    let [a, b] = ["a", "b"].map(|end| format!("{}'\\{end}", "é".repeat(40)));
    let names = [&a, &b, "xmin", "xmin_", "ctid"];
    let layout = schema(&names.map(|name| (name, "integer")));
    for table in [&a, &b, &a, &"x".repeat(63)] {
        land(&rig.sink(), table, &layout, 1, &[&["1"], &["2"], &["3"], &["4"], &["5"]]).await;
        assert_eq!(described(&*rig.sink(), table).await.unwrap().as_ref(), Some(&layout));
        let unrecorded = rig.sink().describe(table, None).await.unwrap().unwrap();
        assert_eq!(unrecorded.columns.iter().map(|column| &column.name).collect::<Vec<_>>(), names);
    }
    assert_eq!(rig.strings("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()").await, ["8"]);
    let stored = format!("{}_cb359a5696af", "é".repeat(25));
    assert_eq!(super::names::stored_table(&a), stored);
    assert_eq!(rig.strings(&format!("SELECT \"{stored}\" || ' ' || xmin_ FROM \"{stored}\"")).await, ["1 3", "1 3"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn too_many_columns_or_a_view_in_the_way_fail_the_file() {
    let rig = Schema::new().await;
    let names = numbers(1600);
    let wide = schema(&names.iter().map(|name| (name.as_str(), "text")).collect::<Vec<_>>());
    alter(&rig.sink(), "t", &schema(&[("n", "integer")])).await.unwrap();
    rig.query("CREATE VIEW report AS SELECT n FROM t").await;
    let text = schema(&[("n", "text")]);
    for (table, wanted, expected) in [
        ("wide", &wide, "1600; choose fewer with `select`"),
        ("t", &text, "report depends on"),
        ("report", &text, "a view"),
    ] {
        let error = alter(&rig.sink(), table, wanted).await.unwrap_err();
        assert!(error.class == ErrorClass::File && error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_users_types_are_described_and_parsed_by_the_server() {
    let (rig, sink, table) = Schema::with_users_table(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN day AS date;
         CREATE TABLE t (u uuid, i int4, v varchar(3), m mood, d day, p numeric(5,2), n numeric, a int[],
                         id int GENERATED ALWAYS AS IDENTITY, sync text DEFAULT current_setting('synchronous_commit'),
                         _row bigint)",
    )
    .await;
    let summary =
        |c: &Column| format!("{} {:?} {} {}", c.column_type, c.origin, c.has_default, c.foreign_type.is_some());
    let expected = [
        "text Table false true",
        "integer Table false true",
        "text Table false true",
        "text Table false true",
        "date Table false true",
        "decimal(5,2) Table false false",
        "decimal(18,0) Inferred false false",
        "text Table false true",
        "integer Table true true",
        "text Table true false",
    ];
    assert_eq!(table.columns.iter().map(summary).collect::<Vec<_>>(), expected);
    let layout = TableSchema::new(table.columns[..4].to_vec(), table.audit.clone());
    let id = "0199c82c-c000-7000-8000-000000000000";
    let ids = [id, "no", id, id, id];
    let sizes = ["1", "1", "3000000000", "1", "2"];
    let rows = batch(&layout, 1, &[&ids, &sizes, &["a\n", "b", "c", "long", "e"], &["ok"; 5]]);
    let mut load = Load::begin(&sink).await;
    load.prepare("t", &table).await.unwrap();
    assert_eq!(places(&load.write("t", &layout, rows).await), [(1, Some("u")), (2, Some("i")), (3, Some("v"))]);
    load.commit().await.unwrap();
    assert_eq!(rig.strings("SELECT v || i || sync FROM t ORDER BY id").await, ["a\n1on", "e2on"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn every_type_survives_the_text_format_that_a_users_audit_column_calls_for() {
    let rig = Schema::new().await;
    let (layout, rows) = cases::every_type();
    let sink = rig.sink();
    alter(&sink, "t", &layout).await.unwrap();
    rig.query("ALTER TABLE t ALTER _row TYPE int4").await;
    assert_eq!(described(&*sink, "t").await.unwrap().unwrap().audit, AuditColumn::ALL);
    let mut load = Load::begin(&sink).await;
    assert_eq!(load.add("t", &layout, rows.clone()).await, []);
    load.commit().await.unwrap();
    cases::assert_holds(&rig, "t", &layout, &rows).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn rows_that_break_a_constraint_are_refused_and_the_rest_land() {
    let (rig, sink, layout) = Schema::with_users_table(
        "CREATE TABLE known (n bigint PRIMARY KEY);
         INSERT INTO known SELECT n FROM generate_series(0, 2999) n WHERE n <> 1700;
         CREATE TABLE t (n bigint NOT NULL UNIQUE CHECK (n <> 2500) REFERENCES known INITIALLY DEFERRED, _row bigint)",
    )
    .await;
    let mut rows = numbers(3000);
    (rows[0], rows[2498], rows[2999]) = (NULL.to_owned(), "5".to_owned(), "1700".to_owned());
    let refusals = land(&sink, "t", &layout, 1, &[&rows]).await;
    assert_eq!(places(&refusals), [(0, Some("n")), (1700, None), (2498, None), (2500, None), (2999, None)]);
    for (refusal, reason) in refusals.iter().zip(["not-null", "foreign key", "already exists", "check", "foreign key"])
    {
        assert!(refusal.reason.contains(reason), "{}", refusal.reason);
    }
    assert_eq!(rig.strings("SELECT count(*) FROM t").await, ["2995"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn the_work_of_finding_many_refused_rows_is_linear() {
    for constraint in ["CHECK (n % 7 > 0)", "REFERENCES known"] {
        // A sequence is not rolled back, so it counts every row that the server was made to read.
        let (rig, sink, table) = Schema::with_users_table(&format!(
            "CREATE TABLE known (n bigint PRIMARY KEY);
             INSERT INTO known SELECT n FROM generate_series(0, 2099) n WHERE n % 7 > 0;
             CREATE TABLE t (n bigint {constraint}, tried bigserial, _row bigint)"
        ))
        .await;
        let layout = TableSchema::new(table.columns[..1].to_vec(), table.audit.clone());
        let mut load = Load::begin(&sink).await;
        load.prepare("t", &table).await.unwrap();
        let refusals = load.write("t", &layout, batch(&layout, 0, &[&numbers(2100)])).await;
        load.commit().await.unwrap();
        assert!(refusals.iter().map(|refusal| refusal.index).eq((0..2100).step_by(7)));
        let work = "SELECT count(*) || ' ' || (max(tried) < 10 * 2100) FROM t";
        assert_eq!(rig.strings(work).await, ["1800 true"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_table_made_or_altered_by_another_makes_the_load_start_again() {
    let rig = Schema::new().await;
    let layout = schema(&[("n", "integer")]);
    let racer = async |_| {
        let mut load = Load::begin(&rig.sink()).await;
        load.plan.tables.push(TableChange {
            name: "t".to_owned(),
            current: None,
            wanted: layout.clone(),
            write: WriteMode::Append,
        });
        load.start().await.map_err(|error| error.class)?;
        Ok(load.commit().await.is_some())
    };
    let mut outcomes = join_all((0..3).map(racer)).await;
    outcomes.sort_by_key(Result::is_err);
    assert_eq!(outcomes, [Ok(true), Err(ErrorClass::Transient), Err(ErrorClass::Transient)]);
    rig.query("ALTER TABLE t ALTER n TYPE text").await;
    let error = refusal_to_shape(&rig.sink(), "t", Some(&layout), &layout).await;
    assert_eq!(error.class, ErrorClass::Transient);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn an_abort_ends_a_frozen_load_and_frees_its_locks() {
    let rig = Schema::new().await;
    let layout = schema(&[("n", "integer")]);
    let mut frozen = Load::begin(&rig.sink()).await;
    let mut other = Load::begin(&rig.sink()).await;
    frozen.add("t", &layout, batch(&layout, 1, &[&["1"]])).await;
    let resolver = rig.sink();
    let started = Instant::now();
    abort(&resolver, frozen.draft.load, 0).await.unwrap();
    other.add("t", &layout, batch(&layout, 1, &[&["2"]])).await;
    other.commit().await.unwrap();
    assert!(started.elapsed() < Duration::from_secs(20));
    assert_eq!(frozen.try_commit().await.unwrap_err().class, ErrorClass::Transient);
    assert_eq!(rig.texts("t", "n").await, ["2"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_kept_connection_that_the_server_has_ended_is_replaced() {
    let mut rig = Schema::new().await;
    let application = Uuid::now_v7().to_string();
    rig.url.query_pairs_mut().append_pair("application_name", &application);
    let sink = rig.sink();
    let identity = sink.open().await.unwrap();
    let ours = format!("application_name = '{application}' AND pid <> pg_backend_pid()");
    assert_eq!(
        rig.strings(&format!("SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {ours}")).await,
        ["t"]
    );
    assert_eq!(sink.open().await.unwrap(), identity);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_commit_waits_for_the_disk_though_the_default_is_not_to() {
    let rig = Schema::new().await;
    rig.sink().open().await.unwrap();
    rig.query("ALTER TABLE _landfall_receipts ADD sync text DEFAULT current_setting('synchronous_commit')").await;
    removal::land_rows(&rig.sink(), 0, &[1]).await;
    assert_eq!(rig.strings("SELECT sync FROM _landfall_receipts").await, ["on"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn removal_finds_ids_in_a_users_text_column_and_spares_rows_without_one() {
    let (rig, sink, _) = Schema::with_users_table(
        "CREATE TABLE t (n int, _file_id text, _row int);
         INSERT INTO t VALUES (1, '7', 1), (2, '8', 2), (3, NULL, 3), (4, 'x', 4)",
    )
    .await;
    removal::undo(&sink, &[7]).await;
    assert_eq!(rig.texts("t", "n").await, ["2", "3", "4"]);
    assert_eq!(removal::counted(&sink).await, [(8, 1, 0)]);
}
