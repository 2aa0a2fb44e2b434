//! Whom a source tells of its loads.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use landfall_core::{
    Result, Secret,
    options::{AtKey, ConfigResult, Named, Period, SecretText, Text, invalid},
};
use landfall_ledger::{Hook, HookState, Lane, Ledger};
use landfall_sink::secret_headers;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{program::Program, source::Source, webhook::Webhook};

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(30);
/// The command may be the next job itself, which would never finish if each attempt were cut short.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(3600);

/// A source's `on_load` table.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct OnLoadSettings {
    webhook: Option<Secret>,
    #[serde(default)]
    headers: Named<SecretText>,
    /// This is read as any value, since serde's own error would quote a command line and the tokens in it.
    #[schemars(with = "Option<Vec<Text>>")]
    command: Option<Value>,
    timeout: Option<Period>,
}

/// What a hook calls.
#[derive(Debug)]
pub(crate) enum HookTarget {
    Webhook(Box<Webhook>),
    Command(Program),
}

impl HookTarget {
    pub(super) fn resolve_all(settings: OnLoadSettings, base: &Path) -> ConfigResult<Vec<Self>> {
        let OnLoadSettings { webhook, headers, command, timeout } = settings;
        let timeout = timeout.map(|Period(timeout)| timeout);
        if timeout == Some(Duration::ZERO) {
            return Err(invalid("timeout", "must be more than nothing"));
        }
        let webhook = Webhook::resolve(webhook, secret_headers(headers)?, timeout.unwrap_or(WEBHOOK_TIMEOUT))?;
        let program = command.map(|command| Program::resolve(&command, base, timeout.unwrap_or(COMMAND_TIMEOUT)));
        let program = program.transpose().at("command")?.flatten();
        Ok(webhook.map(Box::new).map(Self::Webhook).into_iter().chain(program.map(Self::Command)).collect())
    }

    /// Gives the ledger's name for this hook in one lane.
    pub fn in_lane(&self, lane: &Lane) -> Hook {
        let kind = match self {
            Self::Webhook(_) => "webhook",
            Self::Command(_) => "command",
        };
        Hook { lane: lane.clone(), kind: kind.to_owned() }
    }

    /// Tests what can be tested without a call, which would start a job.
    pub fn probe(&self) -> Result<()> {
        match self {
            Self::Webhook(_) => Ok(()),
            Self::Command(program) => program.probe(),
        }
    }
}

/// How the hooks of one lane stand.
#[derive(Debug, Serialize, JsonSchema)]
pub struct HookStatus {
    /// The hook that is furthest behind has yet to be told of this many commits.
    pub waiting: u64,
    /// Why the last call of a hook failed.
    pub error: Option<String>,
}

/// The ledger's record of every hook.
pub(crate) struct HookStates(HashMap<Hook, HookState>);

impl HookStates {
    /// Asks the ledger only if one of `sources` has a hook.
    pub async fn read(ledger: &Ledger, sources: &[Arc<Source>]) -> Result<Self> {
        let has_hooks = sources.iter().any(|source| !source.on_load.is_empty());
        Ok(Self(if has_hooks { ledger.hooks().await? } else { HashMap::new() }))
    }

    /// Returns nothing for a source that has no hook.
    pub fn of(&self, source: &Source, lane: &Lane) -> Option<HookStatus> {
        if source.on_load.is_empty() {
            return None;
        }
        let states: Vec<_> = source.on_load.iter().filter_map(|target| self.0.get(&target.in_lane(lane))).collect();
        let errors: Vec<_> = states.iter().filter_map(|state| state.error.as_deref()).collect();
        Some(HookStatus {
            waiting: states.iter().map(|state| state.waiting).max().unwrap_or(0),
            error: (!errors.is_empty()).then(|| errors.join("; ")),
        })
    }
}
