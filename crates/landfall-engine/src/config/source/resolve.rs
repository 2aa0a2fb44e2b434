//! Checking a source's settings, and making the source of them.

use crate::config::order::Order;
use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use chrono_tz::Tz;
use landfall_core::{
    Error, Patterns, Result, Write,
    options::{AtKey, ConfigResult, Period, Text, TextList, UnderKey, invalid},
};
use landfall_format::{Children, Format, stem};
use landfall_store::{Bounds, Capabilities, Locator, PathPatterns, Place, Selection, Target};

use super::{
    AD_HOC_PREFIX, RecordSettings, SharedConfig, Source, SourceSettings, TableConfigs, own, parse_instant,
    split::Split, table_config,
};
use crate::config::{
    change::Change,
    control::{Controls, Rule},
    expect::Expect,
    listing::Listing,
    on_load::HookTarget,
    schedule::Schedule,
    sidecar::Sidecar,
    threshold::{MaxRejects, OnEmpty},
    tidying::Tidying,
};

/// Begins the name that a split has among the sinks.
const SPLIT: &str = "split";

impl Source {
    /// Checks a source of the config. The keys of its errors start at the source's own table.
    pub(crate) fn configured(name: &str, settings: SourceSettings, shared_config: &SharedConfig) -> ConfigResult<Self> {
        Self::resolve(name, settings, shared_config, Capabilities::default_settle, |_, _| name.to_owned())
    }

    /// Checks a source that is named on the command line. A file is the same to it whether it is reached by itself, by
    /// its folder or through a link.
    pub(crate) fn ad_hoc(name: &str, settings: SourceSettings, shared_config: &SharedConfig) -> ConfigResult<Self> {
        let mut source = Self::resolve(name, settings, shared_config, |_| Duration::ZERO, default_table)?;
        source.path_prefix = source.place.url();
        if let Some(root) = source.place.local_path() {
            let named = root.join(source.selection.only.as_deref().unwrap_or_default());
            // A path that is not there is reported by the scan.
            let true_path = named.canonicalize().unwrap_or(named);
            let (true_place, target) = shared_config.locator.locate(&true_path.to_string_lossy(), None).at("url")?;
            source.path_prefix = format!("file://{}", true_place.local_path().unwrap_or(root).join("").display());
            if let Target::File(name) = target {
                let bounds = Bounds { named: vec![name.clone()], ..source.place.bounds().clone() };
                source.place = true_place.with_bounds(bounds);
                Arc::make_mut(&mut source.selection).only = Some(name);
            }
        }
        let table =
            if shared_config.tables_ignore_case { source.table.to_ascii_lowercase() } else { source.table.clone() };
        source.id = format!("{AD_HOC_PREFIX}{table}");
        source.peers = None;
        source.name.clone_from(&source.table);
        if source.split.is_some() {
            source.id = format!("{AD_HOC_PREFIX}{SPLIT}");
            source.sinks = vec![SPLIT.to_owned()];
        }
        Ok(source)
    }

    fn resolve(
        name: &str,
        settings: SourceSettings,
        shared_config: &SharedConfig,
        default_settle: fn(&Capabilities) -> Duration,
        default_table: impl Fn(&Place, &Target) -> String,
    ) -> ConfigResult<Self> {
        if settings.split.is_some() {
            settings.check_for_split()?;
        }
        let id = settings.id(name).to_owned();
        let listing_basis = settings.listing_basis();
        let for_finished_files = settings.key_for_finished_files();
        let SharedConfig { locator, limits, spool_dir, exclude_names, .. } = shared_config;
        let RecordSettings { format, timezone, max_rejects, size_limits, children, parts, table } = settings.records;
        let children = children.and_then(Children::new);
        let named_timezone = timezone.as_deref().map(parse_timezone).transpose().at("timezone")?;
        let timezone = named_timezone.unwrap_or(Tz::UTC);

        let rules = Rule::resolve_all(settings.control)?;
        let default_max_rejects = if rules.is_empty() { MaxRejects::Usual } else { MaxRejects::UnderControl };
        let control_lines = rules.iter().filter_map(Rule::lines_in_data).collect();
        let lacks_header = format.rules_out_header();
        let format = Format::resolve(
            format,
            settings.decrypt,
            *limits,
            spool_dir.clone(),
            exclude_names.clone(),
            control_lines,
        )?
        .within_memory(&shared_config.memory)
        .with_children(children.as_deref());

        let connection = settings.connection.as_deref();
        let (place, target) = locator.locate(&settings.url, connection).at("url")?;
        let tidying = Tidying::resolve(settings.tidying, |address| move_target(address, &place, locator, connection))?;
        let split = settings.split.map(|split| Split::resolve(split, lacks_header, locator));
        let split = split.transpose().under("split")?;

        let context = table_config::Context {
            format: &format,
            children: children.clone(),
            timezone: named_timezone,
            limits: *limits,
            base: locator.base(),
            default_table: default_table(&place, &target),
        };
        let table_configs = TableConfigs::resolve(table, parts, &context)?;
        let table = table_configs[0].table.text.clone();
        let order = Order::resolve(settings.order, &table_configs)?;
        let for_finished_files = for_finished_files.or(order.has_snapshots().then_some("snapshot"));
        let unique = table_configs.iter().any(|it| it.recipe.has_unique()).then_some("unique");
        let for_finished_files = for_finished_files.or(size_limits.active_key()).or(unique);
        let change = Change::resolve(&settings.change, &table_configs, for_finished_files)?;

        let mut selection = select(settings.include, settings.exclude, target, &place, shared_config)?;
        let own_paths = own::local_paths(&shared_config.own_paths, &place, &table);
        let mut place = place.with_read_ahead(shared_config.read_ahead_bytes).with_bounds(Bounds {
            follow_links: settings.follow_links,
            named: selection.only.iter().cloned().collect(),
            own_paths,
        });
        if settings.keep_downloads.unwrap_or(true) && !change.follows() {
            place = place.with_downloads(&shared_config.downloads);
        }
        let mut outputs: Vec<_> = tidying.folders().collect();
        // A file that is named by itself can have its parts beside it.
        if selection.only.is_none() {
            outputs.extend(split.iter().map(|split| ("split.to", &split.to)));
        }
        selection.hidden_folders = hidden_folders(&place, &selection, &table, &outputs, shared_config)?;
        let has_dates = selection.include.iter().any(PathPatterns::has_dates);

        let controls = Controls::new(rules, &table_configs)?;
        let mut sidecars: Vec<Sidecar> = settings.marker.iter().chain(controls.sidecars()).cloned().collect();
        sidecars.dedup();
        let modified_after = settings.modified_after.map(|text| {
            let problem = || format!("{text:?} is not a date or a time; write it like \"2024-05-01 08:00\"");
            parse_instant(&text, timezone).ok_or_else(problem)
        });
        let schedule_text = settings.schedule.map_or("1m".to_owned(), |Text(text)| text);
        let schedule = Schedule::parse(&schedule_text, timezone).at("schedule")?;
        if matches!(schedule, Schedule::Watch) && !place.capabilities().notifies {
            return Err(invalid("schedule", r#"only a local folder can be watched; give an interval, like "30s""#));
        }
        let default_settle = if change.follows() { Duration::ZERO } else { default_settle(&place.capabilities()) };
        let default_on_empty = if table_configs.any_write(Write::Overwrite) { OnEmpty::Fail } else { OnEmpty::Load };
        let mut sinks = settings.sinks.unwrap_or_default().0;
        if split.is_some() {
            sinks.push(format!("{SPLIT}:{id}"));
        }
        sinks.sort();
        sinks.dedup();
        Ok(Self {
            name: name.to_owned(),
            name_in_config: name.to_owned(),
            table,
            fallback_table: context.default_table,
            peers: settings.id.is_none().then(|| shared_config.ids.clone()),
            id,
            path_prefix: String::new(),
            place,
            selection: Arc::new(selection),
            modified_after: modified_after.transpose().at("modified_after")?,
            schedule,
            schedule_text,
            expect: settings.expect.map(|expect| Expect::resolve(expect, timezone)).transpose().under("expect")?,
            on_load: HookTarget::resolve_all(settings.on_load, locator.base()).under("on_load")?,
            listing: Listing::new(&settings.listing, has_dates, timezone, &listing_basis),
            sidecar_names: Patterns::new(&sidecars.iter().map(Sidecar::pattern).collect::<Vec<_>>()).at("marker")?,
            sidecars,
            controls,
            change,
            skip_duplicates: settings.change.skip_duplicates,
            tidying,
            settle: settings.settle.map_or(default_settle, |Period(settle)| settle),
            sinks,
            split,
            format,
            max_rejects: max_rejects.unwrap_or(default_max_rejects),
            on_empty: settings.on_empty.unwrap_or(default_on_empty),
            size_limits,
            snapshot_limits: (
                max_rejects.unwrap_or(MaxRejects::InSnapshot),
                settings.on_empty.unwrap_or(OnEmpty::Fail),
            ),
            order,
            table_configs,
            children: children.map(|children| (children, limits.columns)),
            spool_dir: spool_dir.clone(),
            ignore_invalid: settings.ignore_invalid,
            reported_links: Arc::default(),
            sole_copies: Mutex::default(),
            shared_ledger: OnceLock::new(),
        })
    }
}

fn parse_timezone(name: &str) -> Result<Tz, String> {
    name.parse().map_err(|_| format!("{name:?} is not a time zone; write it like \"Europe/Berlin\""))
}

/// Chooses the files below `place` by the source's patterns, and by what its URL names there.
fn select(
    include: Option<TextList>,
    exclude: Option<TextList>,
    target: Target,
    place: &Place,
    shared_config: &SharedConfig,
) -> ConfigResult<Selection> {
    let exclude = [exclude.unwrap_or_default().0, own::lake_parts(shared_config, place)].concat();
    let mut selection = Selection {
        include: vec![PathPatterns::new(&include.unwrap_or_default().0).at("include")?],
        exclude: PathPatterns::new(&exclude).at("exclude")?,
        exclude_names: shared_config.exclude_names.clone(),
        ..Selection::default()
    };
    match target {
        Target::Folder => {}
        Target::File(name) => selection.only = Some(name),
        Target::Pattern(pattern) => selection.include.push(PathPatterns::new(&[pattern]).at("url")?),
    }
    Ok(selection)
}

/// Lists the folders below `place` that Landfall itself writes to: those of lakes, and the source's own `outputs`, each
/// of which comes with the key that names it.
fn hidden_folders(
    place: &Place,
    selection: &Selection,
    table: &str,
    outputs: &[(&str, &Place)],
    shared_config: &SharedConfig,
) -> ConfigResult<Vec<String>> {
    let own_paths = &place.bounds().own_paths;
    let is_own = selection.only.is_none() && place.local_path().is_some_and(|root| own::holds(own_paths, root));
    let mut folders = match own::lake_folders(&shared_config.lakes, place, table).at("url")? {
        Some(folders) if !is_own => folders,
        _ => return Err(invalid("url", "a sink would write its table into this folder; give it another")),
    };
    for (key, folder) in outputs {
        match own::below(place, folder).at(key)? {
            Some(path) if path.is_empty() => return Err(invalid(key, "this is the source's own folder")),
            path => folders.extend(path),
        }
    }
    Ok(folders)
}

/// Finds the folder at `address`, which gets the connection of the source at `place` unless that is another
/// kind of server.
fn move_target(address: &str, place: &Place, locator: &Locator, connection: Option<&str>) -> Result<Place> {
    let url = place.url();
    if place.local_path().is_none() && !address.contains(":/") {
        return Err(Error::setup(format!("give a whole URL, like {url}archive, or file:///PATH for this machine")));
    }
    let is_shared = place.local_path().is_some() || address.split(':').next() == url.split(':').next();
    locator.folder(address, if is_shared { connection } else { None })
}

/// Names a table after its file, less the extensions, or else after its folder.
fn default_table(place: &Place, target: &Target) -> String {
    let Target::File(name) = target else {
        return place.name();
    };
    stem(name).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_named_after_its_file_or_folder() {
        let place = Locator::new("/".as_ref(), Vec::new()).unwrap().folder("/in/orders", None).unwrap();
        assert_eq!(default_table(&place, &Target::Pattern("*.csv".into())), "orders");
        for (file, table) in [("a.csv", "a"), ("a.v2.CSV.GZ", "a.v2"), ("plain", "plain"), ("b.tar.gz.pgp", "b")] {
            assert_eq!(default_table(&place, &Target::File(file.into())), table);
        }
    }
}
