//! A source's table in the config, as it is written.

use crate::config::order::OrderSettings;
use landfall_core::options::{ConfigResult, Named, OneOrMany, Period, Text, TextList, WrittenKeys, invalid, keys_of};
use landfall_format::{ChildrenSetting, DecryptSettings, FormatSettings};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{split::SplitSettings, table_config::TableSettings};
use crate::config::{
    change::{Change, ChangeSettings},
    control::ControlSettings,
    expect::ExpectSettings,
    listing::ListingSettings,
    on_load::OnLoadSettings,
    sidecar::Sidecar,
    sizes::SizeLimits,
    threshold::{MaxRejects, OnEmpty},
    tidying::TidyingSettings,
};

/// These keys are about rows, or would take the parts of a split back.
const NOT_FOR_SPLITS: [&str; 7] =
    ["sinks", "follow", "control", "skip_duplicates", "max_rejects", "min_rows", "max_shrink"];

/// An entry of `sources`.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct SourceSettings {
    pub(in crate::config) url: String,
    pub connection: Option<String>,
    pub(super) id: Option<Text>,
    /// The template's keys are merged in before this is read. The key is here for the schema, and to recognise a misspelling.
    #[serde(rename = "extends")]
    _extends: Option<String>,
    pub(super) sinks: Option<TextList>,
    pub(super) include: Option<TextList>,
    pub(super) exclude: Option<TextList>,
    #[serde(default)]
    pub(super) follow_links: bool,
    pub(super) keep_downloads: Option<bool>,
    pub(super) modified_after: Option<String>,
    pub(super) schedule: Option<Text>,
    pub(super) settle: Option<Period>,
    pub(super) marker: Option<Sidecar>,
    #[serde(default)]
    pub(super) ignore_invalid: bool,
    pub(super) on_empty: Option<OnEmpty>,
    pub(super) control: Option<OneOrMany<ControlSettings>>,
    #[serde(default)]
    pub(super) decrypt: DecryptSettings,
    pub(super) split: Option<SplitSettings>,
    pub(super) expect: Option<ExpectSettings>,
    #[serde(default)]
    pub(super) on_load: OnLoadSettings,
    #[serde(rename = "..records")]
    #[schemars(flatten)]
    pub records: RecordSettings,
    #[serde(rename = "..change")]
    #[schemars(flatten)]
    pub(super) change: ChangeSettings,
    #[serde(rename = "..order")]
    #[schemars(flatten)]
    pub(super) order: OrderSettings,
    #[serde(rename = "..listing")]
    #[schemars(flatten)]
    pub(super) listing: ListingSettings,
    #[serde(rename = "..tidying")]
    #[schemars(flatten)]
    pub(super) tidying: TidyingSettings,
    #[serde(rename = "..written")]
    #[schemars(skip)]
    written: WrittenKeys,
}

/// The keys of a source that say how a file's records are read and shaped.
///
/// The console takes these from a request. So none may name a place, and one that names a file must be a `LocalPath`.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct RecordSettings {
    #[serde(default)]
    pub(super) format: FormatSettings,
    pub(super) timezone: Option<String>,
    pub(super) max_rejects: Option<MaxRejects>,
    #[serde(rename = "..sizes")]
    #[schemars(flatten)]
    pub(super) size_limits: SizeLimits,
    pub(super) children: Option<ChildrenSetting>,
    #[serde(default)]
    pub(super) parts: Named<TableSettings>,
    #[serde(rename = "..table")]
    #[schemars(flatten)]
    pub(super) table: TableSettings,
}

impl SourceSettings {
    /// Gives the settings of a source that takes every file at `url`.
    pub fn at_url(url: String, connection: Option<String>) -> Self {
        Self { url, connection, ..Self::default() }
    }

    /// The source's name in receipts and in the ledger, if `name` is its name in the config.
    pub(in crate::config) fn id<'a>(&'a self, name: &'a str) -> &'a str {
        self.id.as_ref().map_or(name, |Text(id)| id)
    }

    /// The values of the keys that could bring older files into the source, or a new sink to them.
    pub(super) fn listing_basis(&self) -> Value {
        let lists = [&self.sinks, &self.include, &self.exclude].map(|list| list.as_ref().map(|list| &list.0));
        json!([self.url, lists[0], lists[1], lists[2], self.modified_after])
    }

    /// Names a key that makes sense only for a file that is complete, if one is set.
    pub(super) fn key_for_finished_files(&self) -> Option<&'static str> {
        let marker = self.marker.is_some().then_some("marker");
        self.tidying.active_key().or(marker).or(self.control.is_some().then_some("control"))
    }

    /// Refuses the keys that a source with `split` cannot have.
    pub(super) fn check_for_split(&self) -> ConfigResult<()> {
        let replaces = (self.change.on_change == Change::Replace).then_some("on_change");
        if let Some(key) = self.written.first_of(&NOT_FOR_SPLITS).or(replaces) {
            return Err(invalid(key, "this is for a source that loads rows, and this one has `split`"));
        }
        // A split makes no rows, so the keys that shape them are unknown to it.
        let for_tables = keys_of::<TableSettings>();
        let mut known = keys_of::<Self>();
        known.retain(|key| !["parts", "children"].contains(key) && !for_tables.contains(key));
        self.written.allow_only(&known)
    }
}
