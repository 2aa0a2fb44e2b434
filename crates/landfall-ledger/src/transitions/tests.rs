//! Every transition is tried on a file in every state, on each database.

use std::time::Duration;

use landfall_core::{Action, Content, LandedFile, LoadId, Receipt, RemovedFile};

use super::{Discovery, NewVersion, Retry, Transition, Verdict};
use crate::{
    FileRecord,
    FileState::{self, *},
    Lane, Ledger,
    sql::params,
    tests::{Fixture, version},
};

/// The file that a copy repeats.
const ORIGINAL: i64 = 7;

/// A state, told apart as finely as the transitions do.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Plain(FileState),
    Held,
    Copy,
}

impl Start {
    fn state(self) -> FileState {
        match self {
            Self::Plain(state) => state,
            Self::Held => Waiting,
            Self::Copy => Skipped,
        }
    }
}

/// One file in a lane of its own.
struct Subject<'a> {
    ledger: &'a Ledger,
    lane: Lane,
    load: LoadId,
    seq: i64,
}

impl<'a> Subject<'a> {
    async fn new(ledger: &'a Ledger, start: Start) -> Self {
        let load = LoadId::generate();
        let lane = Lane { source: "s".into(), sink: load.to_string() };
        let mut subject = Self { ledger, lane, load, seq: 0 };
        let settle = Duration::from_secs(if start == Start::Plain(Waiting) { 60 } else { 0 });
        subject
            .apply(Transition::Discover(&Discovery { settle, is_held: start == Start::Held, ..subject.discovery() }))
            .await;
        subject.seq = subject.file().await.unwrap().seq;
        let steps: &[&str] = match start {
            Start::Held | Start::Plain(Waiting | Queued) => &[],
            Start::Copy => &["claim", "conclude as a copy"],
            Start::Plain(Loading) => &["claim"],
            Start::Plain(Loaded) => &["claim", "land"],
            Start::Plain(Failed) => &["claim", "conclude"],
            Start::Plain(Skipped) => &["skip"],
            Start::Plain(Replaced) => &["land", "replace"],
            Start::Plain(Undone) => &["land", "undo"],
        };
        for step in steps {
            subject.take(step).await;
        }
        assert_eq!(subject.file().await.unwrap().state, start.state());
        subject
    }

    fn discovery(&self) -> Discovery<'_> {
        let version = version("a", 1, 1);
        let versions = vec![NewVersion { name_rank: None, id: version.id("s"), version, changes: 0 }];
        Discovery { lane: &self.lane, versions, now_ms: 1, settle: Duration::ZERO, is_held: false }
    }

    async fn file(&self) -> Option<FileRecord> {
        self.ledger.versions_at(&self.lane, "a").await.unwrap().pop()
    }

    /// Returns the states of the lane's rows in a table, in the order of the column `order`.
    async fn states_in(&self, table: &str, order: &str) -> Vec<FileState> {
        let sql = format!("SELECT state FROM {table} WHERE sink = $1 ORDER BY {order}");
        let rows = self.ledger.session().await.unwrap().fetch(&sql, &params![&self.lane.sink]).await.unwrap();
        rows.iter().map(|row| row.get::<String>("state").unwrap().parse().unwrap()).collect()
    }

    async fn apply(&self, transition: Transition<'_>) {
        let mut transaction = self.ledger.transaction().await.unwrap();
        transition.apply(&mut transaction).await.unwrap();
        transaction.commit().await.unwrap();
    }

    async fn take(&self, step: &str) {
        let &Self { ref lane, load, seq, .. } = self;
        let seqs = &[seq];
        let discovery = self.discovery();
        let id = discovery.versions[0].id;
        let failed = Verdict { failed: true, ..Verdict::default() };
        let copy = Verdict { same_as: Some(ORIGINAL), is_left_out: true, ..Verdict::default() };
        let action = if step == "undo" { Action::Undo } else { Action::Load };
        let mut receipt = Receipt::draft(action, load, "s", "file:///in/");
        receipt.number = 1;
        if step == "land" {
            receipt.files.push(LandedFile::new(id, version("a", 1, 1), Content::default()));
        } else {
            receipt.removed.push(RemovedFile { id, path: "a".into() });
        }
        let requeued = [seq];
        let requeue = |load, retry| Transition::Requeue { load, seqs: Some(&requeued), retry };
        self.apply(match step {
            "discover" => Transition::Discover(&discovery),
            "withdraw" => Transition::Withdraw { seqs },
            "miss" => Transition::Miss { seqs },
            "outdate" => Transition::Outdate { seqs },
            "lose held" => Transition::LoseHeld { seq, reason: "it is gone" },
            "claim" => Transition::Claim { load, seqs, now_ms: 2 },
            "put back" => requeue(load, Retry::AtOnce),
            "isolate" => requeue(load, Retry::Alone),
            "keep waiting" => requeue(load, Retry::StillWritten),
            "postpone" => requeue(load, Retry::AfterError("it timed out")),
            "die" => Transition::Requeue { load, seqs: None, retry: Retry::AfterDeath { was_lone: false } },
            "put back from another load" => requeue(LoadId::generate(), Retry::AtOnce),
            "conclude" => Transition::Conclude { load, seq, verdict: &failed },
            "conclude as a copy" => Transition::Conclude { load, seq, verdict: &copy },
            "conclude from another load" => Transition::Conclude { load: LoadId::generate(), seq, verdict: &failed },
            "fail again as a copy" => Transition::FailAgain { seq, verdict: &copy },
            "skip" => Transition::Skip { seq },
            "land" => Transition::Land { lane, receipt: &receipt },
            "replace" | "undo" => Transition::Remove { lane, receipt: &receipt },
            "queue copies" => Transition::QueueCopies { lane, originals: &[ORIGINAL] },
            "forget" => Transition::Forget { sink: &lane.sink },
            _ => panic!("{step} is not a step"),
        })
        .await;
    }
}

async fn each_transition_moves_files_only_from_its_own_states(it: Fixture) {
    use Start::{Copy, Held, Plain};
    let all: Vec<_> = FileState::ALL.map(Plain).into_iter().chain([Held, Copy]).collect();
    let unclaimed = [Plain(Waiting), Plain(Queued), Held];
    let unlanded = [&unclaimed[..], &[Plain(Failed), Plain(Skipped), Plain(Replaced), Copy]].concat();
    let moves: [(&str, &[Start], Option<FileState>); 22] = [
        ("discover", &unlanded, Some(Queued)),
        ("withdraw", &unclaimed, None),
        ("miss", &unclaimed, Some(Skipped)),
        ("outdate", &[Plain(Failed)], Some(Replaced)),
        ("lose held", &[Held], Some(Skipped)),
        ("claim", &[Plain(Waiting), Plain(Queued)], Some(Loading)),
        ("put back", &[Plain(Loading)], Some(Queued)),
        ("isolate", &[Plain(Loading)], Some(Queued)),
        ("keep waiting", &[Plain(Loading)], Some(Waiting)),
        ("postpone", &[Plain(Loading)], Some(Queued)),
        ("die", &[Plain(Loading)], Some(Queued)),
        ("put back from another load", &[], None),
        ("conclude", &[Plain(Loading)], Some(Failed)),
        ("conclude as a copy", &[Plain(Loading)], Some(Skipped)),
        ("conclude from another load", &[], None),
        ("fail again as a copy", &[Plain(Failed)], Some(Skipped)),
        ("skip", &[Plain(Waiting), Plain(Queued), Held, Plain(Failed)], Some(Skipped)),
        ("land", &all, Some(Loaded)),
        ("replace", &all, Some(Replaced)),
        ("undo", &all, Some(Undone)),
        ("queue copies", &[Copy], Some(Queued)),
        ("forget", &[Plain(Loaded)], Some(Queued)),
    ];
    for (step, allowed, end) in moves {
        for start in &all {
            let subject = Subject::new(&it.ledger, *start).await;
            let mut history = subject.states_in("_landfall_history", "entry").await;
            subject.take(step).await;
            let expected = if allowed.contains(start) { end } else { Some(start.state()) };
            assert_eq!(subject.file().await.map(|file| file.state), expected, "{step} from {start:?}");
            let queue = Vec::from_iter(expected.filter(|state| state.is_unfinished()));
            assert_eq!(subject.states_in("_landfall_queue", "seq").await, queue, "{step} from {start:?}");
            if allowed.contains(start) {
                history.extend(end.filter(|state| !state.is_unfinished()));
            }
            assert_eq!(subject.states_in("_landfall_history", "entry").await, history, "{step} from {start:?}");
        }
    }
}

crate::tests::suite! {
    each_transition_moves_files_only_from_its_own_states
}
