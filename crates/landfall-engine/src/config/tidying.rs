//! The keys that say whether files are moved or deleted once they are finished with.

use landfall_core::{Result, options::Section};
use landfall_ledger::Disposal;
use landfall_store::Place;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Keys {
    #[serde(default)]
    after_load: AfterLoad,
    move_to: Option<String>,
    move_failed_to: Option<String>,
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
    pub fn from_section(section: &mut Section, folder: impl Fn(&str) -> Result<Place>) -> Result<Self> {
        let keys: Keys = section.read()?;
        let place = |key, address: &str| folder(address).map(Some).map_err(|error| section.invalid(key, error));
        let mut rules = match (keys.after_load, keys.move_to) {
            (AfterLoad::Keep, None) => Vec::new(),
            (AfterLoad::Delete, None) => vec![(Disposal::Landed, None)],
            (AfterLoad::Move, Some(address)) => vec![(Disposal::Landed, place("move_to", &address)?)],
            (AfterLoad::Move, None) => return Err(section.invalid("move_to", r#"after_load = "move" needs a folder"#)),
            (_, Some(_)) => return Err(section.invalid("move_to", r#"this needs after_load = "move" beside it"#)),
        };
        if let Some(address) = keys.move_failed_to {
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
