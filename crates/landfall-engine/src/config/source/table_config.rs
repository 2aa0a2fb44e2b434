//! What becomes of a file's records: their table, their shape and how they are written. `parts.NAME` gives one part a
//! table config of its own.

mod children;

use std::{fs::File, path::Path, sync::Arc};

use chrono_tz::Tz;
use landfall_core::{
    AuditColumn, Error, Limits, Result, Write,
    options::{AtKey, ConfigResult, LocalPath, Named, Text, TextList, UnderKey, invalid},
};
use landfall_format::{Carried, Children, Destination, Format, Part, Reshape, ReshapeSettings};
use landfall_shape::{
    Profile, Shape,
    recipe::{Recipe, RecipeSettings},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::naming::{TableName, label, part_label};
use crate::support::{BLOCK_BYTES, blank_profile};

const NEEDS_KEYED_WRITE: &str = r#"this needs write = "merge" or "history" beside it"#;
const NEEDS_FILE_IDS: &str = r#"a late file is told from the others by _file_id; set this to "id" or "all""#;

/// The keys that a source has for its table, and that each entry of `parts` may set anew.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(super) struct TableSettings {
    table: Option<Text>,
    single_schema: Option<bool>,
    write: Option<Write>,
    keys: Option<TextList>,
    version_column: Option<Text>,
    partition_by: Option<TextList>,
    sample: Option<LocalPath>,
    #[serde(rename = "..reshape")]
    #[schemars(flatten)]
    reshape: ReshapeSettings,
    #[serde(rename = "..recipe")]
    #[schemars(flatten)]
    recipe: RecipeSettings,
}

impl TableSettings {
    /// Takes from `base` each key that is not set here.
    fn over(self, base: Self) -> Self {
        Self {
            table: self.table.or(base.table),
            single_schema: self.single_schema.or(base.single_schema),
            write: self.write.or(base.write),
            keys: self.keys.or(base.keys),
            version_column: self.version_column.or(base.version_column),
            partition_by: self.partition_by.or(base.partition_by),
            sample: self.sample.or(base.sample),
            reshape: self.reshape.over(base.reshape),
            recipe: self.recipe.over(base.recipe),
        }
    }
}

/// What a source's table configs are read with.
pub(super) struct Context<'a> {
    pub format: &'a Format,
    pub children: Option<Arc<Children>>,
    /// The zone that the source names, if it names one.
    pub timezone: Option<Tz>,
    pub limits: Limits,
    pub base: &'a Path,
    pub default_table: String,
}

#[derive(Debug)]
pub(crate) struct TableConfig {
    /// The `NAME` of `parts.NAME`.
    part: Option<String>,
    /// It is for a child table, below the records of the config with this index.
    parent: Option<usize>,
    pub table: TableName,
    pub reshape: Reshape,
    pub recipe: Recipe,
    pub single_schema: bool,
    pub write: Write,
    pub keys: Vec<String>,
    pub version_column: Option<String>,
    /// Whether it keeps a history, or its rows delete keys or have versions.
    pub tracks_changes: bool,
    pub partition_by: Vec<String>,
}

/// The source's own comes first.
#[derive(Debug)]
pub(crate) struct TableConfigs(Vec<TableConfig>);

impl TableConfigs {
    pub(super) fn resolve(
        own: TableSettings,
        parts: Named<TableSettings>,
        context: &Context<'_>,
    ) -> ConfigResult<Self> {
        let mut all = vec![TableConfig::resolve(None, own.clone(), context)?];
        for (name, part) in parts.0.iter().cloned() {
            let key = format!("parts.{name}");
            let names_table = part.table.is_some();
            let mut table_config = TableConfig::resolve(Some(name), part.over(own.clone()), context).under(key)?;
            table_config.table.is_for_one_part = names_table;
            all.push(table_config);
        }
        if let Some(lists) = &context.children {
            children::add_configs(&mut all, lists, (&own, &parts), context)?;
        }
        if all.iter().any(|table_config| table_config.recipe.masks()) {
            all.iter_mut().for_each(|table_config| table_config.recipe.mask_for_other_part());
        }
        Ok(Self(all))
    }

    /// Names the entries of `parts` that none of a file's parts answers to, if those have names. It may be a slip.
    pub fn notice_of_unused<'a>(&self, parts: impl Iterator<Item = &'a Part> + Clone) -> Option<String> {
        let is_unused = |name: &&str| !parts.clone().any(|part| names(name, part));
        let unused: Vec<_> = self
            .0
            .iter()
            .filter(|it| it.parent.is_none())
            .filter_map(|it| it.part.as_deref())
            .filter(is_unused)
            .collect();
        let present: Vec<_> = parts.map(part_label).filter(|label| !label.is_empty()).take(10).collect();
        (!unused.is_empty() && !present.is_empty()).then(|| {
            format!("The key parts names {}, but the file's parts are {}.", unused.join(", "), present.join(", "))
        })
    }

    pub fn index_for(&self, part: &Part) -> usize {
        let root = part.lineage().last().unwrap_or(part);
        let is_for_root =
            |it: &TableConfig| it.parent.is_none() && it.part.as_deref().is_some_and(|name| names(name, root));
        let of_root = self.0.iter().position(is_for_root).unwrap_or(0);
        if part.parent.is_none() {
            return of_root;
        }
        let list = part_label(part);
        let is_for_list =
            |it: &TableConfig| it.parent == Some(of_root) && it.part.as_deref().is_none_or(|name| label(name) == list);
        self.0.iter().position(is_for_list).unwrap_or(of_root)
    }

    pub fn for_part(&self, part: &Part) -> &TableConfig {
        &self[self.index_for(part)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &TableConfig> {
        self.0.iter()
    }

    pub fn any_write(&self, write: Write) -> bool {
        self.iter().any(|table_config| table_config.write == write)
    }

    /// Unless every table appends, what a file does depends on the files before it.
    pub fn only_append(&self) -> bool {
        self.iter().all(|table_config| table_config.write.is_append())
    }

    /// Refuses the configs under which `snapshot` would do nothing, or could not be placed among other changes.
    pub fn check_for_snapshots(&self) -> ConfigResult<()> {
        if !self.iter().any(|it| it.write.goes_by_keys()) {
            return Err(invalid("snapshot", NEEDS_KEYED_WRITE));
        }
        if self.iter().any(|it| it.write == Write::History && it.version_column.is_some()) {
            let problem = "a key that a snapshot lacks has no version to end its history at; remove this, and set \
                           order_by = \"name\" to go by the dates of the files";
            return Err(invalid("version_column", problem));
        }
        if self.keep_file_ids() { Ok(()) } else { Err(invalid("audit", NEEDS_FILE_IDS)) }
    }

    pub fn keep_file_ids(&self) -> bool {
        self.iter().all(|table_config| table_config.recipe.audit().contains(&AuditColumn::FileId))
    }
}

impl std::ops::Index<usize> for TableConfigs {
    type Output = TableConfig;

    fn index(&self, index: usize) -> &TableConfig {
        &self.0[index]
    }
}

/// Whether `name` is that of a part's sheet, layout or PDF table, or of its archive member with or without the extension.
fn names(name: &str, part: &Part) -> bool {
    let is_member = |path: &String| [path.as_str(), path.rsplit('/').next().unwrap_or_default()].contains(&name);
    part.member.iter().any(is_member) || Some(label(name)).is_some_and(|it| !it.is_empty() && it == part_label(part))
}

impl TableConfig {
    fn resolve(part: Option<String>, settings: TableSettings, context: &Context<'_>) -> ConfigResult<Self> {
        let TableSettings {
            table,
            single_schema,
            write,
            keys,
            mut version_column,
            partition_by,
            sample,
            reshape,
            mut recipe,
        } = settings;
        let write = write.unwrap_or_default();
        let keys = keys.unwrap_or_default();
        let table = table.map_or_else(|| TableName::plain(&context.default_table), |Text(text)| TableName::new(text));
        let table = table.at("table")?;
        match (write, keys.0.is_empty()) {
            (Write::Merge | Write::History, true) => {
                return Err(invalid("keys", "name the columns that rows are merged on"));
            }
            // A part that does not merge may have them from its source.
            (Write::Append | Write::Overwrite, false) if part.is_none() => {
                return Err(invalid("keys", NEEDS_KEYED_WRITE));
            }
            _ => {}
        }
        if !write.goes_by_keys() {
            let own_key = version_column.take().map(|_| "version_column").or(recipe.deletes().then_some("delete_when"));
            if let (Some(key), None) = (own_key, &part) {
                return Err(invalid(key, NEEDS_KEYED_WRITE));
            }
            recipe.delete_nothing();
        }
        let tracks_changes = write == Write::History || version_column.is_some() || recipe.deletes();
        let destination = Destination {
            keeps_names: recipe.keeps_names(),
            dropped: recipe.dropped().to_vec(),
            merges: write == Write::Merge,
            read_as_written: recipe.read_as_written(),
            children: context.children.clone(),
        };
        let reshape = Reshape::resolve(reshape, destination, context.limits)?;
        let read_sample = |shape: &Shape| {
            let read = |path: LocalPath| {
                let profile =
                    profile_sample(&path.resolve(context.base), part.as_deref(), context.format, &reshape, shape);
                profile.map_err(|error| error.context(path.as_written().display()))
            };
            sample.map(read).transpose()
        };
        let mut recipe = Recipe::resolve(recipe, context.timezone, context.limits, read_sample)?;
        if write == Write::Merge {
            recipe.merge_rows();
        }
        if let Some(name) = reshape.heading_column() {
            recipe.take_unpivoted(name);
        }
        if tracks_changes && !recipe.audit().contains(&AuditColumn::FileId) {
            return Err(invalid("audit", NEEDS_FILE_IDS));
        }
        // A grouped table's columns say nothing of its files'.
        let single_schema = single_schema.unwrap_or(false) || recipe.groups();
        let keys = if write.goes_by_keys() { keys.0 } else { Vec::new() };
        Ok(Self {
            part,
            parent: None,
            table,
            reshape,
            recipe,
            single_schema,
            write,
            keys,
            version_column: version_column.map(|Text(name)| name),
            tracks_changes,
            partition_by: partition_by.unwrap_or_default().0,
        })
    }
}

/// Returns the profile of the part called `wanted`, if the file has one, or else of its first.
fn profile_sample(
    path: &Path,
    wanted: Option<&str>,
    format: &Format,
    reshape: &Reshape,
    shape: &Shape,
) -> Result<Profile> {
    let file = File::open(path).map_err(Error::setup)?;
    let size = file.metadata().map_err(Error::setup)?.len();
    let mut decoder = format.open(&path.to_string_lossy(), size, Box::new(file), BLOCK_BYTES)?;
    let mut chosen: Option<(Part, Profile)> = None;
    let is_wanted = |part: &Part| wanted.is_some_and(|name| names(name, part));
    let mut carried = Carried::default();
    while let Some(piece) = decoder.next_piece()? {
        let piece = reshape.without_path(piece, &mut carried)?;
        chosen.take_if(|(part, _)| !is_wanted(part) && is_wanted(&piece.part));
        let (part, profile) = chosen.get_or_insert_with(|| (Part::clone(&piece.part), blank_profile(&piece.part)));
        if (&part.name, &part.member) == (&piece.part.name, &piece.part.member) {
            piece.block.decode(&mut |batch| {
                shape.observe(profile, batch);
                Ok(())
            })?;
        }
    }
    let profile = chosen.map(|(_, profile)| profile).filter(|profile| !profile.names().is_empty());
    profile.ok_or_else(|| Error::setup("it has no columns"))
}
