//! The keys that say what a file means which has been seen before, at its path or under another name.

use landfall_core::{Result, Write, options::Section};
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::TableConfigs;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Keys {
    on_change: Change,
    follow: bool,
    skip_duplicates: bool,
}

/// What a new version of a loaded path does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// It appends what is new, unless that repeats records.
    #[default]
    Auto,
    Append,
    /// Each arrival is a delivery of its own.
    New,
    Replace,
    Ignore,
    /// It appends, and is known by its content and not by its path.
    #[serde(skip)]
    Follow,
}

impl Change {
    /// Reads the rule for changes, and returns `skip_duplicates` beside it.
    pub fn from_section(section: &mut Section, table_configs: &TableConfigs) -> Result<(Self, bool)> {
        let Keys { on_change, follow, skip_duplicates } = section.read()?;
        if on_change == Self::Replace && !table_configs.keep_file_ids() {
            return Err(section.invalid("on_change", r#"replacing finds rows by _file_id; set audit to "id" or "all""#));
        }
        let overwrites = table_configs.any_write(Write::Overwrite);
        if overwrites && on_change == Self::Append && table_configs.any_write(Write::Append) {
            let problem = r#"a file that has grown is loaded whole under write = "overwrite", and its other parts would land twice; set this to "replace""#;
            return Err(section.invalid("on_change", problem));
        }
        if follow && (overwrites || table_configs.iter().any(|table_config| table_config.recipe.groups())) {
            return Err(section.invalid("follow", r#"`group` and write = "overwrite" need whole files; remove one"#));
        }
        if !follow {
            return Ok((on_change, skip_duplicates));
        }
        let is_set =
            |key: &&str| section.get(key).is_some_and(|value| value != "auto" && value != "append" && value != "keep");
        match ["on_change", "after_load", "move_failed_to", "marker", "control"].into_iter().find(is_set) {
            Some(key) => Err(section.invalid(key, "this is for finished files; remove it, or follow")),
            None => Ok((Self::Follow, skip_duplicates)),
        }
    }

    pub fn follows(self) -> bool {
        self == Self::Follow
    }
}
