//! Whose fault an error in a user's trigger is.

use super::*;
use crate::suite::merging::{held, merge, pairs};

/// Makes a table whose trigger runs `statement` for the key `b`.
async fn with_trigger(timing: &str, statement: &str) -> (Schema, Arc<dyn TableSink>, TableSchema) {
    Schema::with_users_table(&format!(
        "CREATE TABLE t (k text PRIMARY KEY, v text);
         CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT
             AS $$ BEGIN IF NEW.k = 'b' THEN {statement}; END IF; RETURN NEW; END $$;
         CREATE TRIGGER guard {timing} INSERT ON t FOR EACH ROW EXECUTE FUNCTION guard()"
    ))
    .await
}

const ROWS: [(&str, &str); 3] = [("a", "1"), ("b", "1"), ("c", "1")];

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_trigger_refuses_a_row_with_whichever_sqlstate_it_chooses() {
    for (timing, statement) in [
        ("BEFORE", "RAISE 'not b' USING ERRCODE = 'U0001'"),
        ("AFTER", "RAISE 'not b' USING ERRCODE = '45000'"),
        ("BEFORE", "RAISE insufficient_privilege USING MESSAGE = 'not b'"),
        ("BEFORE", "RAISE feature_not_supported USING MESSAGE = 'not b'"),
        ("BEFORE", "ASSERT false, 'not b'"),
    ] {
        let (rig, sink, layout) = with_trigger(timing, statement).await;
        let mut load = Load::begin(&sink).await;
        let appended = load.add("t", &layout, pairs(&layout, 1, &ROWS)).await;
        load.commit().await.unwrap();
        let merged = merge(&sink, 2, &[], &[&[("a", "2"), ("b", "2")]]).await.unwrap().concat();
        for refusals in [appended, merged] {
            assert_eq!(places(&refusals), [(1, None)], "{statement}");
            assert_eq!(refusals[0].reason, "not b");
        }
        assert_eq!(held(&rig).await, ["a=2", "c=1"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_broken_trigger_calls_the_operator_and_blames_no_file() {
    for (timing, statement) in [
        ("BEFORE", "PERFORM missing(NEW.k)"),
        ("AFTER", "PERFORM NEW.k + 1"),
        ("BEFORE", "PERFORM CASE WHEN true THEN 1 ELSE now() END"),
        ("BEFORE", "PERFORM guard()"),
        ("AFTER", "INSERT INTO t VALUES ('x') ON CONFLICT (v) DO NOTHING"),
        ("BEFORE", "INSERT INTO t VALUES ('b')"),
        ("BEFORE", "INSERT INTO missing VALUES (1)"),
    ] {
        let (_rig, sink, layout) = with_trigger(timing, statement).await;
        let mut load = Load::begin(&sink).await;
        load.prepare("t", &layout).await.unwrap();
        let appended = load.write_chunk(chunk(&*sink, "t", &layout, &[pairs(&layout, 1, &ROWS)])).await.unwrap_err();
        let merged = merge(&sink, 2, &[], &[&ROWS]).await.unwrap_err();
        for error in [appended, merged] {
            assert!(error.class == ErrorClass::Setup && error.to_string().contains("guard()"), "{statement}: {error}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_trigger_can_ask_for_the_load_to_be_retried() {
    let (_rig, sink, _) = with_trigger("BEFORE", "RAISE serialization_failure").await;
    assert_eq!(merge(&sink, 1, &[], &[&ROWS]).await.unwrap_err().class, ErrorClass::Transient);
}
