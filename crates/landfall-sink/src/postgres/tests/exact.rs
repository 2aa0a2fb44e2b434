//! Values that a user's types would round or cut short.

use super::*;
use crate::{WriteMode, suite::merging::merge_on};

const TYPES: &str = "
    CREATE DOMAIN price AS numeric(8,2); CREATE DOMAIN net AS price; CREATE DOMAIN nets AS net[];
    CREATE DOMAIN second AS timestamp(0); CREATE DOMAIN cash AS money;
    CREATE TYPE item AS (note text, cost net, codes varchar(2)[]);
    CREATE TYPE prices AS RANGE (subtype = price)";

/// A type, values that it keeps, and values that the server would take and change.
const CASES: &[(&str, &[&str], &[&str])] = &[
    ("money", &["1.5", "1.000", "-$1,234.50", "(2.25)"], &["1.005", "$0.001", "1,5"]),
    ("cash[]", &["{1.25}"], &["{1,1.005}"]),
    ("numeric(8,2)[]", &["{1.50,NULL,100e-4}", "{}", "{NaN}"], &["{1.005}", "{{1},{\"1e-3\"}}", "[0:0]={ .001 }"]),
    ("net[]", &["{1.250}"], &["{1.005}"]),
    ("nets", &["{1.25}"], &["{1.005}"]),
    ("numeric(5,-2)", &["300", "0"], &["123", "250"]),
    ("item", &["(\"a,1.005\",1.25,\"{ab}\")", "(,,)"], &["(a,1.005,)", "(a,1,\"{\"\"ab \"\"}\")"]),
    ("item[]", &["{\"(a,1.25,)\"}"], &["{\"(a,1,)\",\"(a,1.005,)\"}"]),
    ("prices", &["[1,2.25)", "empty", "(,3]"], &["[1,2.005)"]),
    ("prices_multirange", &["{[1,2),[3,4.5)}"], &["{[1,2),[3,4.005)}"]),
    ("daterange", &["[2026-01-01,2026-02-01 00:00)"], &["[2026-01-01 12:00,2026-02-01)"]),
    ("tsrange", &["[2026-01-01 09:30 pm,)"], &["[2026-01-01 09:30+02,)", "[2026-01-01 09:30:00.1234567,)"]),
    ("timestamp(0)", &["2026-01-01T09:30:00"], &["2026-01-01T09:30:00.5"]),
    ("second", &["2026-01-01T09:30:00"], &["2026-01-01T09:30:00.5"]),
    ("timestamptz(3)[]", &["{2026-01-01 09:30:00.1230+02}"], &["{2026-01-01T09:30:00.1234Z}"]),
    ("time(1)", &["09:30:00.5"], &["09:30:00.25"]),
    ("time[]", &["{09:30}"], &["{2026-01-01 09:30}", "{09:30Z}"]),
    ("timetz(0)", &["09:30:00+05:30"], &["09:30:00.5+05:30"]),
    ("interval", &["1.5 years 0.5 days", "1.5 mons", "PT0.000001S", "1 ms"], &["0.0000001 s", "1.3 years", "0.5 us"]),
    ("interval(0)", &["1 day 02:03:04", "P1Y2M3DT4H5M6S", "2000 ms", "0.5 min"], &["00:00:01.5", "PT1.5S", "1.5"]),
    ("interval hour", &["3 04:00", "120 minutes", "P1M", "1.5 days", "7"], &["90 minutes", "04:30", "PT1M", "1.5"]),
    ("interval day", &["2 weeks", "1-2", "3 days ago"], &["24 hours", "1.5 days", "1 00:00:01"]),
    ("interval year", &["24 months", "1-0", "2"], &["13 months", "1-2", "1 day"]),
    ("varchar(3)", &["äöü", "a  "], &["abc "]),
    ("varchar(3)[]", &["{ abc , d}"], &["{\"ab  \"}"]),
    ("\"char\"", &["a"], &["ab"]),
    ("name", &["a"], &["a name of more than sixty-three bytes, which is all that the type holds"]),
    ("real", &["0.1", "16777216", "0.100000001", "1e-30", "NaN"], &["16777217", "1234567.89"]),
    ("real[]", &["{0.5,-inf}"], &["{0.123456789}"]),
    ("float8[]", &["{0.10000000000000001}"], &["{9007199254740993}"]),
];

#[tokio::test]
#[ignore = "needs PostgreSQL: run tests/with-servers"]
async fn a_value_that_its_type_would_change_is_refused_whether_it_is_copied_or_merged() {
    let rig = Schema::new().await;
    let sink = rig.sink();
    rig.sql(TYPES).await;
    for (number, (kind, kept, changed)) in CASES.iter().enumerate() {
        let table = format!("t{number}");
        // The server takes each of them, so only the sink can have refused it.
        let all = [*kept, *changed].concat();
        let literals = Vec::from_iter(all.iter().map(|text| format!("('{text}')"))).join(", ");
        rig.sql(&format!("CREATE TABLE {table} (v {kind}, _row bigint); INSERT INTO {table} (v) VALUES {literals}"))
            .await;
        let layout = described(&*sink, &table).await.unwrap().unwrap();
        for write in [WriteMode::Append, merge_on(&["_row"], &[])] {
            let mut load = Load::begin(&sink).await;
            load.prepare_for(write, &table, &layout).await.unwrap();
            let refusals = load.write(&table, &layout, batch(&layout, 1, &[&all])).await;
            load.commit().await.unwrap();
            let refused = Vec::from_iter(refusals.iter().map(|refusal| all[refusal.index]));
            assert_eq!(refused, *changed, "{kind}: {refusals:?}");
            assert!(refusals.iter().all(|refusal| refusal.column_name.as_deref() == Some("v")), "{refusals:?}");
        }
        assert_eq!(rig.strings(&format!("SELECT count(_row) FROM {table}")).await, [kept.len().to_string()], "{kind}");
    }
}
