//! Rounds of many seeds. `docs/faults.md` lists the environment variables that change a round.

use std::{collections::BTreeMap, env, fmt, ops::Range, panic::AssertUnwindSafe};

use futures::FutureExt;
use landfall_core::Action;
use landfall_ledger::simulation::Database;

use super::{
    faults::Fault,
    oracle::Violation,
    scheduler::{LEASE, Run},
    store::BlindSpot,
};

const QUICK_ROUND: Range<u64> = 0..6;

/// What the runs of a round have done.
#[derive(Default)]
struct Totals {
    seeds: u64,
    faults: BTreeMap<Fault, u64>,
    receipts: u64,
    aborts: u64,
    ruled_out: u64,
    rows: u64,
    rejects: u64,
}

impl Totals {
    fn add(&mut self, run: &Run<'_>) {
        self.seeds += 1;
        for (fault, count) in &run.faults {
            *self.faults.entry(*fault).or_default() += count;
        }
        let store = run.sink.store();
        self.receipts += store.receipts.len() as u64;
        self.aborts += store.receipts.iter().filter(|receipt| receipt.action == Action::Abort).count() as u64;
        self.ruled_out += store.ruled_out;
        for stored in store.tables.values().flat_map(|table| table.count_files().into_values()) {
            self.rows += stored.rows;
            self.rejects += stored.rejects;
        }
    }

    fn fault_count(&self) -> u64 {
        self.faults.values().sum()
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seeds, faults, receipts, aborts, ruled_out, rows, rejects } = self;
        writeln!(f, "{seeds} seeds, {} faults", self.fault_count())?;
        for (fault, count) in faults {
            writeln!(f, "{count:>9}  {}", fault.description())?;
        }
        writeln!(f, "{receipts} commits, of which {aborts} are aborts; {ruled_out} more were ruled out")?;
        write!(f, "{rows} rows and {rejects} rejects")
    }
}

async fn play(run: &mut Run<'_>) -> Result<(), Violation> {
    AssertUnwindSafe(run.play()).catch_unwind().await.unwrap_or_else(|_| Err("the run panicked".into()))
}

/// Reads `FIRST..END` or a single seed.
fn parse_seeds(text: &str) -> Range<u64> {
    let number = |text: &str| text.parse::<u64>().expect("LANDFALL_SIMULATION_SEEDS must be a seed or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(text)..number(text) + 1,
    }
}

#[tokio::test]
async fn each_record_lands_once_through_any_fault() {
    let faults_wanted = env::var("LANDFALL_SIMULATION_FAULTS").ok();
    let faults_wanted: Option<u64> = faults_wanted.map(|text| text.parse().expect("the faults must be a number"));
    let seeds = match env::var("LANDFALL_SIMULATION_SEEDS") {
        Ok(text) => parse_seeds(&text),
        Err(_) if faults_wanted.is_some() => 0..u64::MAX,
        Err(_) => QUICK_ROUND,
    };
    let blind_spot = env::var("LANDFALL_SIMULATION_HIDE").ok();
    let blind_spot: Option<BlindSpot> = blind_spot.map(|name| serde_json::from_value(name.into()).unwrap());
    let database = Database::open(LEASE).await.unwrap();
    let mut totals = Totals::default();
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        let mut run = Run::new(seed, &database, blind_spot).await;
        let outcome = play(&mut run).await;
        if seeds.end - seeds.start == 1 {
            println!("{}", run.trace.join("\n"));
        }
        if let Err(violation) = outcome {
            // A long round goes on, so that it shows every seed that goes wrong.
            println!("seed {seed}: {violation}");
            failed.push(seed);
        }
        totals.add(&run);
        if faults_wanted.is_some_and(|wanted| totals.fault_count() >= wanted) {
            break;
        }
    }
    println!("{totals}");
    assert!(
        failed.is_empty(),
        "the seeds {failed:?} went wrong. To see the steps of one, run: \
         LANDFALL_SIMULATION_SEEDS=SEED cargo test --workspace --all-features --lib simulation::tests::each_record"
    );
    if seeds == QUICK_ROUND {
        assert!(totals.faults.keys().eq(&Fault::ALL), "the quick round lacks a kind of fault");
    }
}

#[tokio::test]
async fn a_seed_gives_the_same_run_whatever_ran_before_it() {
    let database = Database::open(LEASE).await.unwrap();
    let mut traces = Vec::new();
    for seed in [3, 2, 3] {
        let mut run = Run::new(seed, &database, None).await;
        play(&mut run).await.unwrap();
        traces.push(run.trace);
    }
    assert_ne!(traces[0], traces[1]);
    assert_eq!(traces[0], traces[2]);
}

#[tokio::test]
async fn the_quick_round_fails_without_the_conflict_check() {
    let database = Database::open(LEASE).await.unwrap();
    for seed in QUICK_ROUND {
        if let Err(violation) = Run::new(seed, &database, Some(BlindSpot::Everything)).await.play().await {
            assert!(violation.starts_with("the sink"), "{violation}");
            return;
        }
    }
    panic!("no seed went wrong");
}
