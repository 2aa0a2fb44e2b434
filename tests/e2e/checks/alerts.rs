//! The alerts about a feed that loses a column, or moves to a new table.

use serde_json::Value;

use super::{fails, lands};
use crate::harness::{
    Site, assert_contains,
    server::{Server, status},
};

fn watched(config: &str) -> (Site, Server) {
    let site = Site::sqlite();
    let webhook = Server::start(|_, _| status(200));
    site.configure(&format!("{config}\n[alerts]\nwebhook = '{}'", webhook.url));
    (site, webhook)
}

/// Lists the path and the detail of each event of one kind.
fn told(webhook: &Server, kind: &str) -> Vec<String> {
    let alerts = webhook.requests().into_iter().map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
    let events =
        alerts.filter(|alert| alert["kind"] == kind).flat_map(|alert| alert["events"].as_array().unwrap().clone());
    events.map(|event| format!("{}: {}", event["path"].as_str().unwrap(), event["detail"].as_str().unwrap())).collect()
}

#[test]
fn a_missing_column_is_told_of_once_and_not_for_a_late_file() {
    let (site, webhook) = watched("");
    lands(&site, 2, "a.csv", "id,name,city,zip\n1,a,b,c\n");
    lands(&site, 1, "late.csv", "id,name,zip\n2,a,c\n");
    site.delete_state();
    lands(&site, 3, "b.csv", "id,name,city\n3,a,b\n");
    lands(&site, 4, "c.csv", "id,name,city\n4,a,b\n");
    lands(&site, 5, "d.csv", "id,name,city,zip\n5,a,b,c\n");
    lands(&site, 6, "e.csv", "id,name,city\n6,a,b\n");
    site.run(&["reprocess", "t"]).exits(0);
    site.once().exits(0);
    assert_eq!(told(&webhook, "column_missing"), ["b.csv: it lacks zip, which earlier files had for t"]);
}

#[test]
fn an_optional_key_is_not_missed() {
    let (site, webhook) = watched("");
    let line = |id: u64, more: &str| format!("{{\"id\":{id},\"a\":1{more}}}\n");
    let first: String = (0..30).map(|id| line(id, if id == 9 { ",\"b\":1,\"note\":1" } else { ",\"b\":1" })).collect();
    lands(&site, 1, "1.jsonl", first);
    lands(&site, 2, "2.jsonl", line(30, ",\"b\":1,\"tag\":1"));
    lands(&site, 3, "3.jsonl", line(31, ""));
    assert_eq!(told(&webhook, "column_missing"), ["3.jsonl: it lacks b, which earlier files had for t"]);
}

#[test]
fn partial_updates_and_deletes_miss_nothing_until_the_feed_has_shown_that_it_sends_whole_rows() {
    let (site, webhook) = watched("write = 'merge'\nkeys = 'id'\ndelete_when = \"op = 'D'\"");
    lands(&site, 1, "1.csv", "op,id,name,city\nI,1,a,b\n");
    for day in 2..6 {
        lands(&site, day, &format!("{day}.csv"), format!("op,id,name\nU,{day},a\n"));
    }
    lands(&site, 6, "6.csv", "op,id\nD,1\n");
    assert!(told(&webhook, "column_missing").is_empty());
    lands(&site, 7, "7.csv", "op,id,city\nU,2,c\n");
    assert_eq!(told(&webhook, "column_missing"), ["7.csv: it lacks name, which earlier files had for t"]);
}

#[test]
fn a_feed_that_moves_is_told_of_and_one_with_declared_columns_fails() {
    let (site, webhook) = watched("");
    lands(&site, 1, "orders_1.csv", "id,name,amount\n1,a,2\n");
    lands(&site, 1, "shops_1.csv", "shop,city,zip\n1,a,2\n");
    lands(&site, 2, "orders_2.csv", "nr,label,total\n2,a,2\n");
    lands(&site, 3, "orders_3.csv", "nr,label,total\n3,a,2\n");
    site.run(&["rebuild", "t"]).exits(0);
    site.once().exits(0);
    assert_eq!(told(&webhook, "feed_moved"), ["orders_2.csv: its columns are not those of t, so it went to t_orders"]);

    let site = Site::sqlite();
    site.configure("columns.id.type = 'integer'");
    lands(&site, 1, "orders_1.csv", "id,name,amount\n1,a,2\n");
    assert_contains(fails(&site, 2, "orders_2.csv", "id,label,total,tax\n2,a,2,0\n"), "does not move to a new table");
    assert_contains(fails(&site, 3, "export.csv", "nr,label,total\n3,a,2\n"), "does not move to a new table");
    lands(&site, 4, "shops_1.csv", "id,city,zip,owner\n1,a,2,b\n");
    assert!(!site.sink.has_table("t_orders") && site.sink.has_table("t_shops"));
}
