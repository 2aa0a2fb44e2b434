//! The keys that say what a file means which has been seen before, at its path or under another name.

use landfall_core::{
    Write,
    options::{ConfigResult, invalid},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::TableConfigs;

/// The keys of a source that say what a file means which has been seen before.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ChangeSettings {
    pub on_change: Change,
    follow: bool,
    pub skip_duplicates: bool,
}

/// What a new version of a loaded path does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// The version appends what is new, unless that repeats records.
    #[default]
    Auto,
    Append,
    /// Each arrival is a delivery of its own.
    New,
    Replace,
    Ignore,
    /// The file appends, and is known by its content and not by its path.
    #[serde(skip)]
    Follow,
}

impl Change {
    /// `for_finished_files` is a key that the source sets, if it sets one, which makes no sense for a file that grows.
    pub(super) fn resolve(
        settings: &ChangeSettings,
        table_configs: &TableConfigs,
        for_finished_files: Option<&'static str>,
    ) -> ConfigResult<Self> {
        let ChangeSettings { on_change, follow, .. } = *settings;
        if on_change == Self::Replace && !table_configs.keep_file_ids() {
            return Err(invalid("on_change", r#"replacing finds rows by _file_id; set audit to "id" or "all""#));
        }
        let overwrites = table_configs.any_write(Write::Overwrite);
        if overwrites && on_change == Self::Append && table_configs.any_write(Write::Append) {
            let problem = r#"a file that has grown is loaded whole under write = "overwrite", and its other parts would land twice; set this to "replace""#;
            return Err(invalid("on_change", problem));
        }
        if follow && (overwrites || table_configs.iter().any(|table_config| table_config.recipe.groups())) {
            return Err(invalid("follow", r#"`group` and write = "overwrite" need whole files; remove one"#));
        }
        if !follow {
            return Ok(on_change);
        }
        let is_for_versions = !matches!(on_change, Self::Auto | Self::Append);
        match is_for_versions.then_some("on_change").or(for_finished_files) {
            Some(key) => Err(invalid(key, "this is for finished files; remove it, or follow")),
            None => Ok(Self::Follow),
        }
    }

    pub fn follows(self) -> bool {
        self == Self::Follow
    }
}
