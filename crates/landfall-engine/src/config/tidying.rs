//! The keys that say whether files are moved or deleted once they are finished with.

use landfall_core::{
    Result,
    options::{AtKey, ConfigResult, invalid},
};
use landfall_ledger::Disposal;
use landfall_store::Place;
use schemars::JsonSchema;
use serde::Deserialize;

/// The keys of a source that move or delete its files.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct TidyingSettings {
    #[serde(default)]
    after_load: AfterLoad,
    move_to: Option<String>,
    move_failed_to: Option<String>,
}

impl TidyingSettings {
    /// Names a key that has files moved or deleted, if one is set.
    pub fn active_key(&self) -> Option<&'static str> {
        match self.after_load {
            AfterLoad::Keep => self.move_failed_to.is_some().then_some("move_failed_to"),
            AfterLoad::Delete | AfterLoad::Move => Some("after_load"),
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum AfterLoad {
    #[default]
    Keep,
    Delete,
    Move,
}

/// What is done with the files of each kind that is not left in place: they go to a folder, or else are deleted.
#[derive(Debug)]
pub(crate) struct Tidying(Vec<(Disposal, Option<Place>)>);

impl Tidying {
    pub(super) fn resolve(settings: TidyingSettings, folder: impl Fn(&str) -> Result<Place>) -> ConfigResult<Self> {
        let place = |key, address: &str| folder(address).map(Some).at(key);
        let mut rules = match (settings.after_load, settings.move_to) {
            (AfterLoad::Keep, None) => Vec::new(),
            (AfterLoad::Delete, None) => vec![(Disposal::Landed, None)],
            (AfterLoad::Move, Some(address)) => vec![(Disposal::Landed, place("move_to", &address)?)],
            (AfterLoad::Move, None) => return Err(invalid("move_to", r#"after_load = "move" needs a folder"#)),
            (_, Some(_)) => return Err(invalid("move_to", r#"this needs after_load = "move" beside it"#)),
        };
        if let Some(address) = settings.move_failed_to {
            rules.push((Disposal::Invalid, place("move_failed_to", &address)?));
        }
        Ok(Self(rules))
    }

    pub fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    /// Each kind of file that is tidied, with its folder unless it is deleted.
    pub fn rules(&self) -> &[(Disposal, Option<Place>)] {
        &self.0
    }

    pub fn applies_to(&self, kind: Disposal) -> bool {
        self.0.iter().any(|(other, _)| *other == kind)
    }

    /// Where files of that kind are moved to.
    pub fn folder(&self, kind: Disposal) -> Option<&Place> {
        self.0.iter().find(|(other, _)| *other == kind)?.1.as_ref()
    }

    /// The folders that files are moved to, with the key that names each.
    pub fn folders(&self) -> impl Iterator<Item = (&'static str, &Place)> {
        let key = |kind| if kind == Disposal::Landed { "move_to" } else { "move_failed_to" };
        self.0.iter().filter_map(move |(kind, folder)| Some((key(*kind), folder.as_ref()?)))
    }
}
