//! One run: the sender and the replicas take steps in an order that the seed gives, then the faults stop, the replicas
//! finish, and the oracle checks what they have done.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::LocalBoxFuture;
use landfall_core::Receipt;
use landfall_ledger::{Ledger, simulation::Database};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IteratorRandom};
use tempfile::TempDir;

use super::{
    faults::{Fault, Odds, Style},
    gate::{Call, Gate, Ruling, Stop},
    oracle::{self, Violation},
    replica::{self, Replica},
    sender::{Habit, Sender},
    sink::MemorySink,
    store::BlindSpot,
};
use crate::{config::Setup, support::Shutdown};

/// A replica renews its lease by the real clock, and so never gets to renew one as long as this. Any slow load can
/// therefore lose its lease, and no real timer has a bearing on the run.
pub const LEASE: Duration = Duration::from_secs(24 * 3600);
pub const START: Duration = Duration::from_secs(1_700_000_000);
const STEPS: u32 = 2000;
/// Setting the clock costs a statement, so it moves only once in this many steps.
const STEPS_PER_TICK: u32 = 10;
/// Replicas that have not finished after this many turns without a fault never will.
const DRAIN_TURNS_MAX: u32 = 500;

/// What a replica's turn has come to.
enum TurnEnd {
    Scanned { is_complete: bool },
    Advanced { wait: Option<Duration> },
}

type Turn = LocalBoxFuture<'static, (Replica, TurnEnd)>;

enum Activity {
    /// No process runs in the slot.
    Down,
    Idle(Replica),
    /// The turn waits at the gate, and owns its replica. Dropping it is a crash.
    Working(Turn, Call),
}

/// The place of one replica, and of those that are started after it.
struct Slot {
    activity: Activity,
    shutdown: Shutdown,
    /// The replica is frozen or at rest until this time.
    resumes_at: Duration,
    /// This many more calls of the turn are spared from faults.
    calm_calls: u32,
}

pub struct Run<'a> {
    rng: StdRng,
    odds: Odds,
    gate: Arc<Gate>,
    database: &'a Database,
    ledger: Ledger,
    setup: Setup,
    sender: Sender,
    slots: Vec<Slot>,
    now: Duration,
    tick: Duration,
    /// Whether the folder or the ledger has changed since the last complete scan, which makes a scan likelier.
    is_scan_wanted: bool,
    receipts_traced: usize,
    pub sink: MemorySink,
    pub faults: BTreeMap<Fault, u64>,
    /// Each step has a line, which holds nothing that differs between two runs of a seed.
    pub trace: Vec<String>,
    _folder: TempDir,
}

impl<'a> Run<'a> {
    /// Prepares the run of `seed`. It erases `database`, which is far quicker than making another.
    pub async fn new(seed: u64, database: &'a Database, blind_spot: Option<BlindSpot>) -> Self {
        database.erase().await.unwrap();
        database.set_clock(START).await.unwrap();
        let mut rng = StdRng::seed_from_u64(seed);
        let folder = tempfile::tempdir().unwrap();
        let gate = Arc::new(Gate::default());
        let sink = MemorySink::new(gate.clone());
        sink.store().blind_spot = blind_spot;
        let style = if seed.is_multiple_of(3) { Style::Race } else { Style::Storm };
        let habit = if rng.gen_bool(0.6) { Habit::Replaces } else { Habit::Appends };
        let slot =
            |_| Slot { activity: Activity::Down, shutdown: Shutdown::default(), resumes_at: START, calm_calls: 0 };
        Self {
            odds: Odds::draw(style, &mut rng),
            slots: (0..rng.gen_range(2..=4)).map(slot).collect(),
            tick: LEASE / rng.gen_range(8..=30),
            rng,
            ledger: database.ledger(gate.clone()),
            gate,
            database,
            setup: replica::setup(folder.path(), habit, &sink),
            sender: Sender::new(folder.path().join(replica::INBOX), habit),
            now: START,
            is_scan_wanted: false,
            receipts_traced: 0,
            sink,
            faults: BTreeMap::new(),
            trace: vec![format!("the run is a {style:?}, and the sender {habit:?}")],
            _folder: folder,
        }
    }

    pub async fn play(&mut self) -> Result<(), Violation> {
        self.send();
        for step in 1..=STEPS {
            self.step().await;
            if step.is_multiple_of(STEPS_PER_TICK) {
                self.pass_time(self.tick).await;
            }
        }
        self.trace.push("the faults stop".into());
        self.finish_turns().await;
        let replica = self.drain().await?;
        oracle::check_sink(&self.sink.store(), &self.sender)?;
        // A lane with nothing to do has no reason to take in a receipt that lands no file.
        self.gate.run_freely(replica.worker.destination.catch_up()).await.unwrap();
        self.gate.run_freely(oracle::check_ledger(&self.ledger, &replica.worker.lane, &self.sink, &self.sender)).await
    }

    async fn step(&mut self) {
        if self.rng.gen_ratio(1, 120) {
            self.send();
        }
        if self.rng.gen_ratio(1, 200) {
            self.database.back_up().await.unwrap();
            self.trace.push("the ledger is backed up".into());
        }
        if self.rng.gen_ratio(1, 40) {
            self.end_delay();
        }
        let awake = (0..self.slots.len()).filter(|index| self.slots[*index].resumes_at <= self.now);
        let Some(index) = awake.choose(&mut self.rng) else { return self.pass_time(self.tick).await };
        match self.take_activity(index) {
            Activity::Down => {
                let replica = self.start(index);
                self.begin_turn(index, replica).await;
            }
            Activity::Idle(replica) => self.begin_turn(index, replica).await,
            Activity::Working(turn, call) => {
                match self.odds.fault_at(call, self.slots[index].calm_calls > 0, &mut self.rng) {
                    Some(fault) => self.inject(fault, index, turn, call).await,
                    None => {
                        self.make_call(index, turn, call).await;
                        self.invite_race(index);
                    }
                }
            }
        }
    }

    /// Often holds up a replica that has come to its commit, and has the sender give the others something to load.
    fn invite_race(&mut self, index: usize) {
        if matches!(self.slots[index].activity, Activity::Working(_, Call::Commit)) && self.rng.gen_bool(0.6) {
            self.slots[index].resumes_at = self.now + LEASE.mul_f64(self.rng.gen_range(0.0..0.8));
            self.send();
        }
    }

    fn send(&mut self) {
        let deed = self.sender.act(&mut self.rng);
        self.trace.push(format!("the sender {deed}"));
        self.is_scan_wanted = true;
    }

    async fn pass_time(&mut self, period: Duration) {
        self.now += period;
        self.database.set_clock(self.now).await.unwrap();
        self.trace.push(format!("{:.2} leases have passed", (self.now - START).div_duration_f64(LEASE)));
    }

    /// Lets one of the delayed commits arrive, or loses it.
    fn end_delay(&mut self) {
        let mut store = self.sink.store();
        let Some(index) = (0..store.delayed.len()).choose(&mut self.rng) else { return };
        let request = store.delayed.remove(index);
        if self.rng.gen_bool(0.8) {
            drop(store.commit(request));
            self.trace.push("a delayed commit arrives".into());
        }
        drop(store);
        self.trace_receipts();
    }

    fn take_activity(&mut self, index: usize) -> Activity {
        std::mem::replace(&mut self.slots[index].activity, Activity::Down)
    }

    fn start(&mut self, index: usize) -> Replica {
        self.trace.push(format!("replica {index} starts"));
        self.slots[index].shutdown = Shutdown::default();
        Replica::start(&self.ledger, &self.setup, &self.slots[index].shutdown)
    }

    async fn begin_turn(&mut self, index: usize, mut replica: Replica) {
        self.slots[index].calm_calls = self.odds.calm_calls(&mut self.rng);
        let scans = self.rng.gen_bool(if self.is_scan_wanted { 0.7 } else { 0.02 });
        let turn = Box::pin(async move {
            let end = if scans {
                TurnEnd::Scanned { is_complete: replica.scan().await }
            } else {
                TurnEnd::Advanced { wait: replica.advance().await }
            };
            (replica, end)
        });
        self.resume(index, turn, None).await;
    }

    async fn make_call(&mut self, index: usize, turn: Turn, call: Call) {
        self.slots[index].calm_calls = self.slots[index].calm_calls.saturating_sub(1);
        self.trace.push(format!("replica {index} calls {call}"));
        self.resume(index, turn, Some(Ruling::Succeed)).await;
    }

    async fn inject(&mut self, fault: Fault, index: usize, turn: Turn, call: Call) {
        // A replica can be told to stop only once.
        if fault == Fault::ForcedStop && self.slots[index].shutdown.stopping.is_cancelled() {
            return self.make_call(index, turn, call).await;
        }
        *self.faults.entry(fault).or_default() += 1;
        self.trace.push(format!("replica {index} is at {call}, and {}", fault.description()));
        let ruling = match fault {
            Fault::LedgerError | Fault::SinkError => Some(Ruling::FailBefore),
            Fault::LedgerAnswerLost | Fault::CommitAnswerLost => Some(Ruling::FailAfter),
            Fault::CommitDelayed => Some(Ruling::Delay),
            Fault::Crash => return,
            Fault::ForcedStop => {
                // The second request gives the running load up.
                self.slots[index].shutdown.request();
                self.slots[index].shutdown.request();
                None
            }
            Fault::Freeze => {
                self.slots[index].resumes_at = self.now + LEASE.mul_f64(self.rng.gen_range(1.0..2.5));
                None
            }
            Fault::LedgerRestored => {
                self.database.restore().await.unwrap();
                self.is_scan_wanted = true;
                None
            }
            Fault::LedgerLost => {
                self.database.erase().await.unwrap();
                self.is_scan_wanted = true;
                None
            }
        };
        self.resume(index, turn, ruling).await;
    }

    /// Runs a turn as far as its next call. With no ruling, a turn that is at a call stays there unless it gives up.
    async fn resume(&mut self, index: usize, mut turn: Turn, ruling: Option<Ruling>) {
        self.slots[index].activity = match self.gate.run(&mut turn, ruling).await {
            Stop::Before(call) => Activity::Working(turn, call),
            Stop::Finished(_) if self.slots[index].shutdown.stopping.is_cancelled() => Activity::Down,
            Stop::Finished((replica, end)) => {
                match end {
                    TurnEnd::Scanned { is_complete } => self.is_scan_wanted &= !is_complete,
                    TurnEnd::Advanced { wait: Some(Duration::ZERO) } => {}
                    // A daemon's lane can be woken before its wait is over, so it rests only until the clock next moves.
                    TurnEnd::Advanced { .. } => self.slots[index].resumes_at = self.now + self.tick,
                }
                Activity::Idle(replica)
            }
        };
        self.trace_receipts();
    }

    fn trace_receipts(&mut self) {
        let store = self.sink.store();
        self.trace.extend(store.receipts[self.receipts_traced..].iter().map(describe));
        self.receipts_traced = store.receipts.len();
    }

    /// Ends the turns and the commits that are under way.
    async fn finish_turns(&mut self) {
        let is_working = |slot: &Slot| matches!(slot.activity, Activity::Working(..));
        while let Some(index) = (0..self.slots.len()).filter(|at| is_working(&self.slots[*at])).choose(&mut self.rng) {
            if let Activity::Working(turn, call) = self.take_activity(index) {
                self.make_call(index, turn, call).await;
            }
        }
        while !self.sink.store().delayed.is_empty() {
            self.end_delay();
        }
    }

    /// Has one replica scan and load until it has nothing left to do, and returns it. It is not restarted for that.
    async fn drain(&mut self) -> Result<Replica, Violation> {
        let mut replica = match self.take_activity(0) {
            Activity::Idle(replica) => replica,
            _ => self.start(0),
        };
        let mut is_scanned = false;
        for _ in 0..DRAIN_TURNS_MAX {
            let wait = self.gate.run_freely(replica.advance()).await;
            self.trace_receipts();
            match wait {
                None if is_scanned => return Ok(replica),
                None => {
                    self.pass_time(2 * LEASE).await;
                    is_scanned = self.gate.run_freely(replica.scan()).await;
                }
                Some(wait) => self.pass_time(wait).await,
            }
        }
        Err(format!("the lane never finishes, and its last error is {:?}", replica.worker.lane_error))
    }
}

fn describe(receipt: &Receipt) -> String {
    let Receipt { number, action, files, copies, removed, tables, .. } = receipt;
    let files: Vec<_> = files.iter().map(|file| (&file.version.path, file.id, file.counts.read())).collect();
    let copies: Vec<_> = copies.iter().map(|file| &file.version.path).collect();
    let removed: Vec<_> = removed.iter().map(|file| file.id).collect();
    let tables: Vec<_> = tables.iter().map(|table| &table.name).collect();
    format!("receipt {number}: {action:?} of {files:?} in {tables:?}, with the copies {copies:?}, removing {removed:?}")
}
