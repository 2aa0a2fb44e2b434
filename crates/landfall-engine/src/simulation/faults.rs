//! The kinds of fault, and how often a run meets each.

use rand::{Rng, rngs::StdRng, seq::SliceRandom};

use super::gate::Call;

/// Something that goes wrong as a replica is about to make a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    LedgerError,
    LedgerAnswerLost,
    SinkError,
    CommitAnswerLost,
    CommitDelayed,
    Crash,
    ForcedStop,
    Freeze,
    LedgerRestored,
    LedgerLost,
}

impl Fault {
    pub const ALL: [Self; 10] = [
        Self::LedgerError,
        Self::LedgerAnswerLost,
        Self::SinkError,
        Self::CommitAnswerLost,
        Self::CommitDelayed,
        Self::Crash,
        Self::ForcedStop,
        Self::Freeze,
        Self::LedgerRestored,
        Self::LedgerLost,
    ];

    pub fn description(self) -> &'static str {
        match self {
            Self::LedgerError => "a call of the ledger fails",
            Self::LedgerAnswerLost => "a call of the ledger works, and its answer is lost",
            Self::SinkError => "a call of the sink fails",
            Self::CommitAnswerLost => "a commit works, and its answer is lost",
            Self::CommitDelayed => "a commit fails, and arrives late or never",
            Self::Crash => "a replica crashes",
            Self::ForcedStop => "a replica is told to stop at once",
            Self::Freeze => "a replica freezes for longer than a lease",
            Self::LedgerRestored => "the ledger is restored from a backup",
            Self::LedgerLost => "the ledger is lost",
        }
    }

    /// Returns how likely the fault is at `call`, against the others.
    fn weight(self, call: Call) -> u32 {
        match (self, call) {
            (Self::LedgerError | Self::LedgerAnswerLost, Call::Ledger(_)) => 60,
            (Self::SinkError, Call::Sink(_)) => 120,
            (Self::CommitAnswerLost | Self::CommitDelayed | Self::Freeze, Call::Commit) => 60,
            (Self::SinkError | Self::LedgerRestored, Call::Commit) => 20,
            (Self::LedgerLost, Call::Commit) => 10,
            (Self::Crash, _) => 12,
            (Self::Freeze | Self::ForcedStop, _) => 6,
            (Self::LedgerRestored, _) => 2,
            (Self::LedgerLost, _) => 1,
            _ => 0,
        }
    }
}

/// What a run is meant to bring about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Faults come thick and fast, so that each way of handling one meets the next.
    Storm,
    /// Faults are rare but at commits, so that many loads get that far and contend there.
    Race,
}

/// The odds of one run. They differ from run to run, since a fault that is frequent can hide what a rare one would do.
pub struct Odds {
    /// The chance that a turn begins with calls that meet no fault.
    calm_start: f64,
    per_call: f64,
    per_commit: f64,
    /// Each kind's weight is multiplied by its factor, which may be zero.
    factors: [(Fault, u32); 10],
}

impl Odds {
    pub fn draw(style: Style, rng: &mut StdRng) -> Self {
        let (calm_start, per_call) = match style {
            Style::Storm => (rng.gen_range(0.1..0.4), rng.gen_range(0.4..0.7)),
            Style::Race => (0.0, rng.gen_range(0.002..0.02)),
        };
        let per_commit = rng.gen_range(0.2..0.6);
        Self { calm_start, per_call, per_commit, factors: Fault::ALL.map(|fault| (fault, rng.gen_range(0..=3))) }
    }

    /// Decides how many calls of a new turn are spared. A load makes some 40 calls, so in a storm hardly any would
    /// otherwise get past its first few.
    pub fn calm_calls(&self, rng: &mut StdRng) -> u32 {
        if rng.gen_bool(self.calm_start) { rng.gen_range(1..=70) } else { 0 }
    }

    /// Decides whether `call` meets a fault. A commit is never spared, since it is what the protocol is about.
    pub fn fault_at(&self, call: Call, is_calm: bool, rng: &mut StdRng) -> Option<Fault> {
        let chance = match call {
            Call::Commit => self.per_commit,
            _ if is_calm => 0.0,
            _ => self.per_call,
        };
        if !rng.gen_bool(chance) {
            return None;
        }
        let chosen = self.factors.choose_weighted(rng, |(fault, factor)| fault.weight(call) * factor);
        chosen.ok().map(|(fault, _)| *fault)
    }
}
