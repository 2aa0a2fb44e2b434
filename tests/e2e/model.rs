//! Random lives of files under default settings, held against what their senders meant.
//!
//! Each sequence is one sender with a folder of its own. The senders of a batch share a source and take their steps
//! together, so that one run of the engine serves them all. Only `settle` is changed, to spare the wait.
//!
//! `LANDFALL_MODEL_BATCHES=FIRST..END` runs other batches. A batch's number is its seed.

mod sender;

use std::{collections::BTreeMap, path::Path};

use landfall_core::{Patterns, options::from_value};
use landfall_engine::{Actions, Choice, Engine, Setup, Shutdown, Verb};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};

use self::sender::{Row, Sender};
use crate::harness::Site;

const SENDERS_PER_BATCH: u64 = 100;
const ROUNDS: usize = 10;

struct Batch {
    site: Site,
    runtime: tokio::runtime::Runtime,
    /// The keys with which the source tidies, in the rounds in which it does.
    tidying: Value,
    is_tidying: bool,
}

impl Batch {
    fn setup(&self) -> Setup {
        let mut source = if self.is_tidying { self.tidying.clone() } else { json!({}) };
        source["url"] = "in".into();
        source["sinks"] = json!(["out"]);
        source["settle"] = "0s".into();
        let config =
            json!({ "sinks": { "out": { "type": "sqlite", "url": self.site.sink.url } }, "sources": { "t": source } });
        Setup::resolve(from_value(&config).unwrap(), Path::new(&self.site.path("")), &[]).unwrap()
    }

    fn run(&self) {
        let summaries =
            self.runtime.block_on(async { Engine::start(self.setup(), Shutdown::default()).await?.run_once().await });
        let summary = summaries.unwrap().remove(0);
        assert!(summary.errors.is_empty() && summary.files_left == 0, "{summary:?}");
    }

    fn act(&self, verb: Verb, paths: &[String]) {
        if paths.is_empty() {
            return;
        }
        let choice = Choice { pattern: Some(Patterns::new(paths).unwrap()), ..Choice::default() };
        self.runtime.block_on(async {
            let actions = Actions::open(self.setup()).await.unwrap();
            actions.act(verb, &choice).await.unwrap();
            actions.close().await;
        });
    }

    /// By the senders' folders. A reject, or a row of another table, is never meant.
    fn stored(&self) -> BTreeMap<String, Vec<String>> {
        let sink = &self.site.sink;
        let mut stored: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for table in sink.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 't*'") {
            let is_usual = sink.has_column(&table, "id") && sink.has_column(&table, "amount");
            let columns = if is_usual { &["_file", "id", "amount"][..] } else { &["_file", "_row"] };
            for row in sink.rows(&table, columns) {
                let (file, values) = row.split_once('|').unwrap();
                let values = if is_usual { values.to_owned() } else { format!("{table}:{row}") };
                stored.entry(file.split('/').next().unwrap().to_owned()).or_default().push(values);
            }
        }
        stored
    }

    fn check(&self, senders: &[Sender], seed: u64) {
        let mut stored = self.stored();
        for sender in senders {
            let Some(meant) = sender.meant() else { continue };
            let mut meant: Vec<_> = meant.iter().map(|Row { id, amount }| format!("{id}|{amount}")).collect();
            let mut found = stored.remove(&sender.folder).unwrap_or_default();
            meant.sort();
            found.sort();
            if found != meant {
                let files = self.site.run(&["files", "--path", &format!("{}/**", sender.folder)]).stdout;
                panic!("batch {seed}\nfound {found:?}\nmeant {meant:?}\n{}\n{files}", sender.log.join("\n"));
            }
        }
    }
}

fn run_batch(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let tidying = [json!({ "after_load": "delete" }), json!({ "after_load": "move", "move_to": "done" })];
    let tidying = tidying.choose(&mut random).unwrap().clone();
    let moves = tidying.get("move_to").is_some();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    let mut batch = Batch { site: Site::sqlite(), runtime, tidying, is_tidying: false };
    let inbox = batch.site.path("in");
    let mut senders: Vec<_> =
        (0..SENDERS_PER_BATCH).map(|number| Sender::new(&inbox, number, random.r#gen())).collect();
    for round in 0..=ROUNDS {
        for sender in &mut senders {
            if round < ROUNDS { sender.take_steps() } else { sender.finish_upload() }
        }
        let loses_state = round > 0 && random.gen_bool(0.2);
        if loses_state {
            batch.site.delete_state();
        }
        batch.is_tidying = random.gen_bool(0.25);
        batch.run();
        let event = format!("run (lost state: {loses_state}, tidying: {})", batch.is_tidying);
        senders.iter_mut().for_each(|sender| sender.was_scanned(&event));
        batch.check(&senders, seed);

        let finds_moved = moves && batch.is_tidying;
        let undone: Vec<_> = senders.iter_mut().filter_map(Sender::may_undo).collect();
        batch.act(Verb::Undo, &undone);
        let reprocessed: Vec<_> = senders.iter_mut().filter_map(|sender| sender.may_reprocess(finds_moved)).collect();
        batch.act(Verb::Reprocess, &reprocessed);
        batch.check(&senders, seed);
    }
    batch.site.run(&["verify"]).exits(0);
}

#[test]
fn the_table_holds_what_each_sender_meant() {
    let batches = std::env::var("LANDFALL_MODEL_BATCHES").unwrap_or("0..3".into());
    let (first, end) = batches.split_once("..").unwrap();
    (first.parse().unwrap()..end.parse().unwrap()).for_each(run_batch);
}
