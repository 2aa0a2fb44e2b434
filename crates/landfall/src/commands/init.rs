//! The command `init` writes a config for the files at a place. It sets the keys with which they were read, so that no
//! later file can change that, and shows the inferred types in comments, so that those can still widen.

use std::collections::HashSet;

use landfall_core::{ColumnType, Error, Result, count, toml};
use landfall_engine::{PartColumn, Survey, SurveyedTable, survey};
use serde_json::{Value, json};

use super::{AD_HOC_SOURCE, run::sink_type_of};
use crate::{
    Failure,
    arguments::InitArguments,
    config::Config,
    output::{Output, printable},
};

const PATHS_SHOWN: usize = 3;

pub async fn show(InitArguments { url, to }: InitArguments, out: &mut Output) -> Result<(), Failure> {
    let to = to.unwrap_or_else(|| "sqlite://warehouse.db".to_owned());
    let sink_type = sink_type_of(&to).map_err(Failure::Usage)?;
    let read = || {
        let mut config = Config::blank()?;
        config.set(&["sources", AD_HOC_SOURCE], json!({ "url": url }))?;
        config.into_one_pass()?.0.sources().first().cloned().ok_or_else(|| Error::setup("there is no source"))
    };
    let source = read().map_err(Failure::Usage)?;
    let survey = survey(source.clone()).await?;
    if survey.tables.is_empty() {
        let cause = survey.unreadable.first().map(|(path, reason)| format!("; {path}: {reason}")).unwrap_or_default();
        return Err(Error::file(format!("no file in {} has records to go by{cause}", survey.location)).into());
    }
    let url = anchored(&url)?;
    let to = anchored(&to)?;
    let mut text = Text::default();
    text.comment(format_args!(
        "Written by `landfall init` from {} of {}.",
        survey.files_read,
        count(survey.files_listed as u64, "file")
    ));
    text.comment("Save it as landfall.toml. Then: `landfall check`, `landfall preview --source NAME`, `landfall run`.");
    text.lines.push("\n[sinks.warehouse]".into());
    text.set("type", sink_type);
    if to.contains('@') {
        text.comment(r#"To keep a password out of this file, write url = "${DATABASE_URL}"."#);
    }
    text.set("url", to);
    write_sources(&survey, &url, &source.table, &mut text);
    Ok(out.line(text.lines.join("\n"))?)
}

/// Makes a local path absolute, because paths in a config are relative to wherever the config is saved.
fn anchored(address: &str) -> Result<String> {
    if address.contains(":/") {
        return Ok(address.to_owned());
    }
    Ok(std::path::absolute(address).map_err(Error::setup)?.to_string_lossy().into_owned())
}

fn write_sources(survey: &Survey, url: &str, folder: &str, text: &mut Text) {
    let unreadable = |text: &mut Text| {
        survey
            .unreadable
            .iter()
            .for_each(|(path, reason)| text.comment(format_args!("Not readable as it is: {path}: {reason}")));
    };
    let families: HashSet<_> = survey.tables.iter().map(|table| &table.family).collect();
    let is_named = |table: &SurveyedTable| table.include.is_some() && !table.family.is_empty();
    let are_apart = families.len() == survey.tables.len() && survey.tables.iter().all(is_named);
    if survey.tables.len() > 1 && are_apart {
        text.lines.push(String::new());
        text.comment("Each kind of file has a source. A file that no `include` matches is not loaded.");
        unreadable(text);
        for table in &survey.tables {
            text.source(&table.family, url);
            text.set("include", table.include.clone());
            text.exclude(table.exclude.clone());
            text.format(survey.settings(std::slice::from_ref(table)));
            text.describe(table, true);
        }
        return;
    }
    text.source(folder, url);
    unreadable(text);
    text.exclude(survey.unreadable.iter().map(|(path, _)| path.clone()).collect());
    text.format(survey.settings(&survey.tables));
    for table in &survey.tables {
        text.describe(table, survey.tables.len() == 1);
    }
}

#[derive(Default)]
struct Text {
    lines: Vec<String>,
}

impl Text {
    fn comment(&mut self, text: impl ToString) {
        self.lines.push(format!("# {}", printable(&text.to_string())));
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.lines.push(format!("{key} = {}", toml::value(&value.into())));
    }

    fn source(&mut self, name: &str, url: &str) {
        self.lines.push(format!("\n[sources.{}]", toml::key(name)));
        self.set("url", url);
        if url.contains(":/") && !url.starts_with("file:") {
            self.comment(r#"connection = "NAME"       # a [connections.NAME] that says how to sign in"#);
        }
        self.set("sinks", vec!["warehouse"]);
        self.lines.push(
            r#"schedule = "1m"             # or cron, such as "30 6 * * *"; or "watch", for a local folder"#.into(),
        );
    }

    fn exclude(&mut self, paths: Vec<String>) {
        if !paths.is_empty() {
            self.set("exclude", paths);
        }
    }

    fn format(&mut self, settings: Vec<(&str, Value)>) {
        for (key, value) in settings {
            self.set(&format!("format.{key}"), value);
        }
    }

    /// Describes a table in comments. If the table `is_alone` in its source, its columns are written as keys that can
    /// be uncommented.
    fn describe(&mut self, table: &SurveyedTable, is_alone: bool) {
        let paths: Vec<_> = table.paths.iter().take(PATHS_SHOWN).map(String::as_str).collect();
        let more = if table.paths.len() > PATHS_SHOWN { " and others" } else { "" };
        self.lines.push(String::new());
        self.comment(format_args!("Found in {}{more}.", paths.join(", ")));
        // A declared column would be in every table of the source.
        let amounts = if is_alone { &table.amounts[..] } else { &[] };
        let is_answered = |notice: &str| {
            amounts.iter().any(|(name, _)| notice.contains(&format!("columns.{}.type", toml::key(name))))
        };
        for notice in table.notices.iter().filter(|notice| !is_answered(notice)) {
            self.comment(format_args!("Notice: {notice}"));
        }
        if !is_alone {
            let columns: Vec<_> = table.columns.iter().map(|it| format!("{} {}", it.name, it.column_type)).collect();
            return self.comment(format_args!("They go to the table {}: {}.", table.name, columns.join(", ")));
        }
        self.comment("Types are inferred, and widen when they must. To fix one, take the # off its line.");
        for PartColumn { name, column_type } in &table.columns {
            let declaration = |kind: &ColumnType| format!("columns.{} = {{ type = \"{kind}\" }}", toml::key(name));
            match amounts.iter().find(|(amount, _)| amount == name) {
                Some((_, decimal)) => self.lines.push(declaration(decimal)),
                None => self.comment(declaration(column_type)),
            }
        }
    }
}
