//! A server that has few connections to give, and one behind a pooler.

use crate::harness::{Kind, Site, Target, eventually, numbered, postgres_url};

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn more_sinks_than_the_server_has_connections_all_load() {
    let site = Site::new(Kind::Postgres);
    let role = site.sink.sql("SELECT CAST(current_schema() AS TEXT)").remove(0);
    site.sink.sql(&format!("CREATE ROLE {role} LOGIN PASSWORD 'x' CONNECTION LIMIT 3"));
    let url = format!("postgres://{role}:x@{}", site.sink.url.split_once('@').unwrap().1);
    let schemas = Vec::from_iter((0..12).map(|number| format!("{role}_{number}")));
    let mut config = format!("[sources.t]\nurl = 'in'\nsettle = '0s'\nsinks = {schemas:?}\n");
    for schema in &schemas {
        site.sink.sql(&format!("CREATE SCHEMA {schema} AUTHORIZATION {role}"));
        config += &format!("[sinks.{schema}]\ntype = 'postgres'\nurl = '{url}'\nschema = '{schema}'\n");
    }
    site.write("landfall.toml", config);
    site.write("in/a.csv", numbered([1]));
    site.once().exits(0);
    for schema in &schemas {
        assert_eq!(site.sink.sql(&format!("SELECT CAST(id AS TEXT) FROM {schema}.t")), ["1"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
fn a_sink_at_rest_gives_its_connections_back_and_loads_again() {
    let mut site = Site::new(Kind::Postgres);
    let name = site.sink.sql("SELECT CAST(current_schema() AS TEXT)").remove(0);
    let own_url = site.sink.url.clone();
    site.sink.url += &format!("&application_name={name}");
    site.configure("schedule = '1s'");
    site.sink.url = own_url;
    site.write("in/a.csv", numbered([1]));
    let _daemon = site.start(&["run"]);
    eventually("the file lands", || site.ids() == [1]);
    let held = format!("SELECT 'held' FROM pg_stat_activity WHERE application_name = '{name}'");
    eventually("the sink has no connection", || site.sink.sql(&held).is_empty());
    site.write("in/b.csv", numbered([2]));
    eventually("the next file lands", || site.ids() == [1, 2]);
}

/// Names a database of the pooler whose URL is in `variable`.
fn pool(variable: &str, database: &str) -> Target {
    let url = std::env::var(variable).expect("run this through tests/with-servers");
    Target { kind: Kind::Postgres, url: format!("{}/{database}", url.rsplit_once('/').unwrap().0) }
}

/// Appends, merges and undoes. The schemas of the sink and the state are named only by their URLs' search paths.
fn work_through(sink_pool: &Target, state_pool: &Target) {
    let pooled = |pool: &Target, direct: &Target| format!("{}?{}", pool.url, direct.url.split_once('?').unwrap().1);
    let site = Site::new(Kind::Postgres);
    let state = Target { kind: Kind::Postgres, url: postgres_url(&site.path(""), "state") };
    let config = format!(
        "[state]\nurl = '{}'\n[sinks.out]\ntype = 'postgres'\nurl = '{}'\n\
         [sources.t]\nurl = 'in'\nsinks = ['out']\nsettle = '0s'\n\
         [sources.m]\nurl = 'in'\nsinks = ['out']\nsettle = '0s'\nwrite = 'merge'\nkeys = ['id']\n",
        pooled(state_pool, &state),
        pooled(sink_pool, &site.sink)
    );
    site.write("landfall.toml", config);
    site.write_dated("in/a.csv", numbered([1, 2]), 1);
    site.write_dated("in/b.csv", numbered([2, 3]), 2);
    site.run(&["check"]).exits(0);
    site.once().exits(0);
    site.run(&["undo", "t", "a.csv"]).exits(0);
    site.run(&["verify"]).exits(0);
    site.assert_ids([2, 3]);
    assert_eq!(site.sink.rows("m", &["id", "_file"]), ["1|a.csv", "2|b.csv", "3|b.csv"]);
    assert_eq!(state.rows("_landfall_versions", &["state"]), ["loaded", "loaded", "loaded", "undone"]);
}

#[test]
#[ignore = "needs PgBouncer: run tests/with-servers"]
fn a_sink_and_the_state_work_through_a_pooler_in_transaction_mode() {
    let shared = pool("LANDFALL_TEST_PGBOUNCER_URL", "postgres");
    work_through(&shared, &shared);
}

#[test]
#[ignore = "needs PgBouncer: run tests/with-servers"]
fn a_sink_and_the_state_work_through_a_pooler_in_session_mode() {
    let shared = pool("LANDFALL_TEST_PGBOUNCER_LENIENT_URL", "session");
    work_through(&shared, &shared);
}

#[test]
#[ignore = "needs PgBouncer: run tests/with-servers"]
fn a_poolers_only_session_is_enough_and_is_left_as_it_was() {
    let pools = ["single_1", "single_2"].map(|database| pool("LANDFALL_TEST_PGBOUNCER_LENIENT_URL", database));
    work_through(&pools[0], &pools[1]);
    // The pooler sets the names that are left out here for each of its clients.
    let left = "SELECT name FROM pg_settings WHERE source = 'session'
                    AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')
                UNION ALL SELECT statement FROM pg_prepared_statements
                UNION ALL SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    for pool in pools {
        assert_eq!(pool.sql(left), [""; 0]);
    }
}
