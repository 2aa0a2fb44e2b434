//! The config as checked types: sources, sinks and the rules that their keys give. Nothing outside this folder reads
//! a raw key.
//!
//! It may import `support`, and nothing of the pipeline.

mod alerting;
mod browsable;
mod change;
mod control;
mod expect;
mod listing;
mod on_load;
mod options;
pub(crate) mod order;
mod program;
mod schedule;
mod setup;
mod sidecar;
mod sizes;
mod source;
mod threshold;
mod tidying;
mod webhook;

pub(crate) use self::{
    alerting::Alerting,
    change::Change,
    control::{ObservedTotals, Statement, Totals, TotalsCollector},
    on_load::{HookStates, HookTarget},
    schedule::Schedule,
    sidecar::Sidecar,
    sizes::Shrinkage,
    source::{
        RecordSettings, SharedConfig, SourceSettings, Split, TableConfig, family, family_of, label, parse_instant,
    },
    threshold::refuse_mismatch,
};
pub use self::{
    browsable::Browsable, expect::Expectation, on_load::HookStatus, options::EngineSettings, setup::Setup,
    source::Source,
};
