//! Races that are played step by step.

use std::{fs, sync::Arc, time::Duration};

use futures::future::LocalBoxFuture;
use landfall_ledger::simulation::Database;

use super::{
    gate::{Call, Gate, Ruling, Stop},
    replica::{self, Replica},
    scheduler::{LEASE, START},
    sender::Habit,
    sink::MemorySink,
};
use crate::support::Shutdown;

async fn scan_and_load(replica: &mut Replica) {
    assert!(replica.scan().await);
    while replica.advance().await == Some(Duration::ZERO) {}
}

#[tokio::test]
async fn a_file_that_is_renamed_while_its_load_alters_a_table_lands_once() {
    let folder = tempfile::tempdir().unwrap();
    let inbox = folder.path().join(replica::INBOX);
    fs::create_dir(&inbox).unwrap();
    let gate = Arc::new(Gate::default());
    let sink = MemorySink::new(gate.clone());
    let database = Database::open(LEASE).await.unwrap();
    database.set_clock(START).await.unwrap();
    let ledger = database.ledger(gate.clone());
    let setup = replica::setup(folder.path(), Habit::Appends, &sink);
    let [mut slow, mut quick] = [(); 2].map(|()| Replica::start(&ledger, &setup, &Shutdown::default()));
    fs::write(inbox.join("orders_1.csv"), "customer,product\nann,pen\n").unwrap();
    fs::write(inbox.join("stock_1.csv"), "item,shelf\nink,top\n").unwrap();
    gate.run_freely(scan_and_load(&mut slow)).await;

    // One load takes both files, and stops before it commits the new column.
    fs::write(inbox.join("orders_2.csv"), "customer,product,coupon\nbob,pad,half\n").unwrap();
    fs::write(inbox.join("stock_2.csv"), "item,shelf\nglue,low\n").unwrap();
    let mut altering: LocalBoxFuture<'_, ()> = Box::pin(scan_and_load(&mut slow));
    loop {
        match gate.run(&mut altering, Some(Ruling::Succeed)).await {
            Stop::Before(Call::Commit) => break,
            Stop::Before(_) => {}
            Stop::Finished(()) => panic!("the load made no commit"),
        }
    }
    fs::rename(inbox.join("stock_2.csv"), inbox.join("stock_2_final.csv")).unwrap();
    gate.run_freely(scan_and_load(&mut quick)).await;
    gate.run_freely(altering).await;

    let rows: Vec<_> = sink.store().tables.values().map(|table| table.entries().count()).collect();
    assert_eq!(rows, [2, 2]);
}
