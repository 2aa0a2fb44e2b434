//! Which files share a table, and the commands that show and set that up.

use serde_json::{Value, json};

use crate::{
    formats::{assert_bad_keys, excel::xlsx, notices},
    harness::{NULL, Site, assert_contains},
};

on_every_sink!(orders_in_three_formats_and_customers_give_two_tables);

fn drop_mixed_files(site: &Site) {
    let files: [(&str, Vec<u8>); 5] = [
        ("orders_2026-01-05.csv", "Order ID,Customer ID,Amount\n1,7,2.50\n".into()),
        ("customers.csv", "Customer ID,Name,Email\n7,Ada,ada@example.com\n".into()),
        ("Orders 2026-01-06.xlsx", xlsx::sheet("AMOUNT|order id|customer id\n3.25|2|7")),
        ("web-export.jsonl", r#"{"orderId":3,"customerId":8,"amount":4.75,"coupon":"X"}"#.into()),
        ("customers (2).tsv", "name\tcustomer_id\temail\nBo\t8\tbo@example.com\n".into()),
    ];
    for ((name, content), modified) in files.into_iter().zip(1000..) {
        site.write_dated(&format!("in/{name}"), content, modified);
    }
}

fn datasets(site: &Site) -> Vec<Value> {
    site.run(&["datasets", "--json"]).exits(0).json().as_array().unwrap().clone()
}

fn tables(site: &Site) -> Vec<Value> {
    datasets(site).iter().map(|dataset| dataset["table"].clone()).collect()
}

fn orders_in_three_formats_and_customers_give_two_tables(site: Site) {
    drop_mixed_files(&site);
    assert_contains(site.once().exits(0).stdout, "t, t_customers");
    assert_eq!(tables(&site), ["t", "t_customers"]);
    assert_eq!(
        site.sink.rows("t", &["order_id", "amount", "coupon"]),
        ["1|2.50|∅", "2|3.25|∅", "3|4.75|X"].map(|row| {
            // SQLite keeps a decimal as the number that it is.
            if site.sink.url.starts_with("sqlite") { row.replace("2.50", "2.5") } else { row.to_owned() }
        })
    );
    assert_contains(notices(&site, "customers.csv"), "so it has the table t_customers");

    site.delete_state();
    site.write("in/clients.csv", "email,customer_id,name,vip\nc@example.com,9,Cy,true\n");
    site.once().exits(0);
    assert_eq!(tables(&site), ["t", "t_customers"]);
    assert_eq!(site.sink.rows("t_customers", &["customer_id", "name"]), ["7|Ada", "8|Bo", "9|Cy"]);
    site.run(&["verify"]).exits(0);
}

#[test]
fn single_schema_puts_every_shape_in_one_table() {
    let site = Site::sqlite();
    site.configure("single_schema = true");
    drop_mixed_files(&site);
    site.once().exits(0);
    assert_eq!((tables(&site), site.sink.rows("t", &["customer_id"]).len()), (vec![json!("t")], 5));
}

#[test]
fn a_renamed_column_stays_in_its_familys_table_and_two_sheets_that_differ_do_not() {
    let site = Site::sqlite();
    site.write_dated("in/sales_jan.csv", "id,shop,amount\n1,a,5\n", 1000);
    site.write_dated("in/sales_feb.csv", "id,shop,total\n2,a,6\n", 2000);
    site.write_dated(
        "in/book.xlsx",
        xlsx::workbook(&[("S", "id|shop|amount\n3|b|7"), ("Staff", "id|name\n1|Ada")]),
        3000,
    );
    site.write_dated("in/error.csv", "code,text\n1,x\n", 4000);
    site.once().exits(0);
    assert_eq!(tables(&site), ["t", "t_error_2", "t_staff"]);
    site.assert_ids([1, 2, 3]);
}

#[test]
fn a_file_with_some_of_the_columns_of_a_users_table_lands_there() {
    let site = Site::sqlite();
    std::fs::write(site.path("out.db"), "").unwrap();
    site.sink.sql("CREATE TABLE t (id INTEGER, a TEXT, b TEXT, c TEXT, d TEXT, e TEXT)");
    site.write("in/x.csv", "id,c\n1,z\n");
    site.once().exits(0);
    site.assert_ids([1]);
    assert_eq!(datasets(&site)[0]["columns"].as_array().unwrap().len(), 6);
}

#[test]
fn the_family_and_the_folder_name_tables() {
    let site = Site::sqlite();
    site.configure("table = '{dir}_{family}'");
    for path in ["acme/2026/Orders_001.csv", "acme/orders-2.csv", "bolt/orders.csv", "stock.csv"] {
        site.write(&format!("in/{path}"), format!("id,path\n1,{path}\n"));
    }
    site.once().exits(0);
    assert_eq!(tables(&site), ["acme_orders", "bolt_orders", "stock"]);
    assert_bad_keys("table = '{name}'", "{family}, {dir} and {part}");
}

#[test]
fn datasets_shows_each_version_and_the_json_schema() {
    let site = Site::sqlite();
    for (name, content) in [("a", "id,n\n1,2\n"), ("b", "id,n\n2,2.5\n"), ("c", "id,n,day\n3,1,2026-01-05\n")] {
        site.write(&format!("in/{name}.csv"), content);
        site.once().exits(0);
    }
    site.delete_state();
    site.once().exits(0);
    let [dataset] = &datasets(&site)[..] else { panic!("there is not one dataset") };
    let changes: Vec<_> = dataset["versions"].as_array().unwrap().iter().map(|it| it["changes"].clone()).collect();
    assert_eq!(changes, [json!([]), json!(["changed n from integer to decimal(20,1)"]), json!(["added day date"])]);
    assert_eq!(["version", "files", "rows"].map(|key| dataset[key].clone()), [3, 3, 3]);
    assert_eq!(dataset["json_schema"]["properties"]["day"], json!({"type": ["string", "null"], "format": "date"}));
    assert_contains(site.run(&["datasets"]).exits(0).stdout, "added day date");
    assert_eq!(site.run(&["datasets", "--path", "z*", "--json"]).exits(0).json(), json!([]));
}

#[test]
fn init_gives_a_config_that_works_with_or_without_its_comments() {
    for uncomment in [false, true] {
        let site = Site::sqlite();
        drop_mixed_files(&site);
        site.write("in/orders_broken.csv.gz", b"\x1f\x8b\x08");
        site.write("in/odd ${HOME}.csv", "\"say \"\"hi\"\"\nnow\",x\n1,2\n");
        let config = site.run(&["init", "in", "--to", "out.db"]).exits(0).stdout;
        assert_contains(&config, "# Not readable as it is: orders_broken.csv.gz");
        let config = config.replace("\nschedule", "\nsettle = '0s'\nschedule");
        site.write("landfall.toml", if uncomment { config.replace("# columns.", "columns.") } else { config });
        site.run(&["check"]).exits(0);
        site.once().exits(0);
        assert_eq!(
            site.sink.rows("orders", &["order_id", "coupon"]),
            [format!("1|{NULL}"), format!("2|{NULL}"), "3|X".into()]
        );
        assert_eq!(site.sink.rows("customers", &["name"]), ["Ada", "Bo"]);
        assert_eq!(tables(&site).len(), 3);
    }
}

#[test]
fn init_keeps_one_source_where_names_do_not_tell_the_files_apart() {
    let site = Site::sqlite();
    site.write_dated("in/1.csv", "id,name\n1,a\n", 1000);
    site.write_dated("in/2.csv", "sku,stock\nx,5\n", 2000);
    let config = site.run(&["init", "in", "--to", "out.db"]).exits(0).stdout;
    assert_contains(&config, "They go to the table in_2: sku text, stock integer.");
    site.write("landfall.toml", config.replace("\nschedule", "\nsettle = '0s'\nschedule"));
    site.once().exits(0);
    assert_eq!(tables(&site), ["in", "in_2"]);
    assert_contains(site.run(&["init", "in/*.xml"]).exits(1).stderr, "no file");
}

#[test]
fn a_lake_in_the_sources_own_folder_is_not_read_back() {
    let site = Site::sqlite();
    site.write_dated("in/a.csv", "id,name\n1,a\n", 1000);
    site.write_dated("in/b.csv", "sku,stock\nx,5\n", 2000);
    for _ in 0..2 {
        let summary = site.run(&["load", "in", "--to", "in", "--table", "t", "--json"]).exits(0).json();
        assert_eq!(summary["sources"][0]["files_found"], 2);
    }
}

#[test]
fn files_that_each_bring_a_new_key_share_one_load() {
    let site = Site::sqlite();
    site.configure("[runtime]\nmemory = '64MiB'");
    for id in 0..150 {
        site.write(&format!("in/events_{id}.json"), format!(r#"{{"id":{id},"name":"n","day":"d","key_{id}":{id}}}"#));
    }
    site.once().exits(0);
    site.assert_ids(0..150);
    assert_eq!(site.sink.sql("SELECT CAST(id AS TEXT) FROM t WHERE key_77 IS NOT NULL"), ["77"]);
    assert_eq!(site.sink.sql("SELECT CAST(COUNT(*) AS TEXT) FROM _landfall_receipts"), ["1"]);
}
