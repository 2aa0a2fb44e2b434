//! Shows what a load would make of a source's files, without writing anything.

use std::{collections::HashMap, sync::Arc};

use arrow_array::RecordBatch;
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use indexmap::{IndexMap, IndexSet};
use landfall_core::{
    Column, ColumnType, Counts, Error, FileVersion, RawBatch, Reject, Result, TableSchema,
    values::{ColumnView, JsonRowWriter},
};
use landfall_shape::{
    Coverage, FileStamp,
    recipe::{Conversion, Members, Spill, Stamp, StoredRun},
};
use landfall_store::Horizon;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

use super::sample::{Extent, FileSample, PartKey, PartSample, sample_files, visit};
use crate::{
    archive::Look,
    config::{Source, refuse_mismatch},
    load::{Catalog, Divided, Family, NO_RECORDS, Router, RowKeys, SourceFile, Subject, UniqueCheck},
    support::blocking,
};

/// These limit how much of the grouped records is kept in memory, and how much is sorted at a time.
const GROUP_BYTES: usize = 16 << 20;
const RUN_RECORDS: u64 = 50_000;

const ONLY_THE_START: &str =
    "Only the start of the file was read, and the rest could widen a type; `preview --all` reads it all.";

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Preview {
    pub parts: Vec<Part>,
    pub notices: Vec<String>,
    /// Each error says why a file would fail.
    pub errors: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Part {
    /// This is the name of the part's sheet, layout or PDF table, or else the same as `file`.
    pub name: String,
    /// The file's name is spelled as `_file` would have it.
    pub file: String,
    pub table: String,
    /// These options are in effect, whether set or detected.
    pub format: Map<String, Value>,
    pub columns: Vec<PartColumn>,
    /// Each row is a JSON object, in which decimals keep their digits.
    pub rows: Vec<Box<RawValue>>,
    pub rejects: Vec<Reject>,
    /// The counts cover all the records that were read, shown or not.
    pub counts: Counts,
    /// Under `group`, there are fewer rows than loaded records.
    #[serde(skip)]
    pub rows_in_all: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PartColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
}

impl Part {
    /// Spells one of `rows` for display, with a cell for each column. A string loses its quotes, and a null is `None`.
    pub fn cells(&self, row: &RawValue) -> Result<Vec<Option<String>>> {
        let values: HashMap<String, &RawValue> = serde_json::from_str(row.get()).map_err(Error::setup)?;
        let cell = |column: &PartColumn| match values.get(&column.name)?.get() {
            "null" => None,
            json => Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())),
        };
        Ok(self.columns.iter().map(cell).collect())
    }
}

impl PartColumn {
    pub(crate) fn all(schema: &TableSchema) -> Vec<Self> {
        let column = |column: &Column| Self { name: column.name.clone(), column_type: column.column_type };
        schema.columns.iter().map(column).collect()
    }
}

/// Previews a source's first files. Each part is shown as it would land in a new table of its own, which is named as if
/// the source had no earlier files.
pub async fn preview(source: Arc<Source>, extent: Extent) -> Result<Preview> {
    let mut listing = source.list(Horizon::default());
    let mut files = Vec::new();
    let mut total = 0;
    while let Some(batch) = listing.try_next().await? {
        total += batch.len();
        files.extend(batch);
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.truncate(extent.files);
    }
    drop(listing);
    if total == 0 {
        return Err(Error::file(format!("no file in {} matches", source.location())));
    }
    let look = Look::at(&files);
    let mut preview = show_files(&source, files, total, extent).await?;
    preview.notices.extend(source.keep_only_sole_copies(&look).await?);
    Ok(preview)
}

/// Previews files for a daemon, which can see to the downloads after it has answered. `total` counts the files that are
/// left out too.
pub(crate) async fn preview_files(
    source: &Arc<Source>,
    files: Vec<FileVersion>,
    total: usize,
    extent: Extent,
) -> Result<Preview> {
    let look = Look::at(&files);
    let preview = show_files(source, files, total, extent).await;
    let source = source.clone();
    tokio::spawn(async move { source.warn_of_sole_copies(&look).await });
    preview
}

async fn show_files(source: &Arc<Source>, files: Vec<FileVersion>, total: usize, extent: Extent) -> Result<Preview> {
    let mut preview = Preview::default();
    if total > files.len() {
        preview.notices.push(format!("These are the first {} of {total} files; --all shows every one.", files.len()));
    }
    let mut router = Router::new(source, Catalog::default());
    let names: Vec<String> = files.iter().map(|version| source.relative(version).to_owned()).collect();
    let refusals = source.refusals_as_parts_of_tables(&Vec::from_iter(names.iter().map(String::as_str))).await?;
    let reader = source.clone();
    let samples = blocking(move || sample_files(&reader, files, extent)).await?;
    for ((name, refusal), sample) in names.into_iter().zip(refusals).zip(samples) {
        let shown = match refusal.map_or(sample, |refusal| Err(Error::file(refusal))) {
            Ok(sample) => preview_file(sample, extent, &mut router).await,
            Err(error) => Err(error),
        };
        let failure = match shown {
            Ok((parts, notices, verdict)) => {
                let named = |notice| if total > 1 { format!("{name}: {notice}") } else { notice };
                preview.notices.extend(notices.into_iter().map(named));
                preview.parts.extend(parts);
                verdict.err()
            }
            Err(error) => Some(error),
        };
        preview.errors.extend(failure.map(|error| error.context(name).to_string()));
    }
    Ok(preview)
}

/// A file's parts and notices, and whether it would land.
type FilePreview = (Vec<Part>, IndexSet<String>, Result<()>);

async fn preview_file(
    FileSample { file, parts: sampled, .. }: FileSample,
    extent: Extent,
    router: &mut Router<'_>,
) -> Result<FilePreview> {
    let SourceFile { source, version, .. } = &file;
    let path = source.relative(version);
    let is_one_of_several = sampled.values().filter(|it| it.part.parent.is_none()).count() > 1;
    let mut previewers = IndexMap::new();
    for (key, sampled) in sampled {
        let route =
            router.route(&Subject { path, part: &sampled.part, profile: &sampled.profile, is_one_of_several }).await?;
        previewers.insert(key, PartPreviewer::new(source, version, &sampled, route.table)?);
    }
    blocking(move || view(&file, extent, previewers)).await?
}

fn view(file: &SourceFile, extent: Extent, mut previewers: IndexMap<PartKey, PartPreviewer>) -> Result<FilePreview> {
    let source = &file.source;
    let mut notices = IndexSet::new();
    let mut has_records = false;
    let mut spill = Spill::new(source.spool_dir.clone(), GROUP_BYTES);
    let mut unique = UniqueCheck::new(source.spool_dir.clone(), GROUP_BYTES);
    let (ending, is_whole) =
        visit(file, extent, &mut |key, part, batch, family| match (previewers.get_mut(&key), batch) {
            (Some(previewer), Some(batch)) => {
                has_records |= !batch.rows.is_empty() || !batch.rejects.is_empty();
                notices.extend(batch.notices.iter().cloned());
                notices.extend(previewer.add(batch, family, extent, &mut spill)?.map(String::from));
                unique.add(0, part, &previewer.conversion, std::mem::take(&mut previewer.keys));
                unique.make_room()
            }
            _ => Ok(()),
        })?;
    let ending = is_whole.then_some(ending);
    notices.extend(ending.iter().flat_map(|ending| ending.notices.clone()));
    let mut parts = Vec::new();
    let mut counts = Counts::default();
    let mut of_parents = Counts::default();
    let mut verdict = unique.finish()?.remove(&0).map_or(Ok(()), Err);
    for mut previewer in previewers.into_values() {
        previewer.show_groups(extent, &mut spill)?;
        notices.extend(previewer.conversion.notices().iter().cloned());
        counts += previewer.part.counts;
        if !previewer.is_child {
            of_parents += previewer.part.counts;
        }
        verdict = verdict.and(previewer.verdict);
        parts.push(previewer.part);
    }
    match ending {
        None => {
            notices.insert(ONLY_THE_START.to_owned());
        }
        Some(ending) => {
            parts.iter_mut().take(1).for_each(|part| part.counts.skipped += ending.skipped);
            notices.extend((!has_records).then(|| NO_RECORDS.to_owned()));
        }
    }
    let (max_rejects, on_empty) = source.limits_for(file.path());
    let too_few = if is_whole { source.judge_min_rows(file.path(), of_parents.loaded) } else { Ok(()) };
    let first = parts.iter().find_map(|part| part.rejects.first());
    let too_many = max_rejects.judge(counts, first).and(max_rejects.judge(of_parents, first));
    Ok((parts, notices, verdict.and(too_many).and(on_empty.judge(has_records)).and(too_few)))
}

/// Fills in one part.
struct PartPreviewer {
    part: Part,
    is_child: bool,
    conversion: Conversion,
    modified: DateTime<Utc>,
    source: String,
    fails_on_mismatch: bool,
    verdict: Result<()>,
    /// The rows of the last batch are here, if `unique` is set.
    keys: RowKeys,
    /// Under `group`, `members` collects the current run, and `runs` holds the earlier ones.
    members: Option<Members>,
    runs: Vec<StoredRun>,
}

impl PartPreviewer {
    fn new(
        source: &Source,
        version: &FileVersion,
        PartSample { part, profile, .. }: &PartSample,
        table: String,
    ) -> Result<Self> {
        let recipe = &source.table_configs.for_part(part).recipe;
        let planned = recipe.plan(None, &[profile])?;
        let mut conversion = recipe.bind(None, &planned, profile, Coverage::Whole)?;
        let is_snapshot = source.order.is_snapshot(source.relative(version));
        recipe.bind_deletion(&mut conversion, (None, &planned), profile, Coverage::Whole, is_snapshot)?;
        let file = source.file_column(version, part);
        let is_child = part.parent.is_some();
        let part = Part {
            name: part.name.clone().unwrap_or_else(|| file.clone()),
            file,
            table,
            format: part.options.clone(),
            columns: PartColumn::all(conversion.layout()),
            rows: Vec::new(),
            rejects: Vec::new(),
            counts: Counts::default(),
            rows_in_all: 0,
        };
        let members = conversion.members();
        let modified = version.modified;
        let fails_on_mismatch = recipe.fails_on_mismatch();
        Ok(Self {
            part,
            is_child,
            conversion,
            modified,
            fails_on_mismatch,
            verdict: Ok(()),
            keys: RowKeys::default(),
            source: source.name_in_config.clone(),
            members,
            runs: Vec::new(),
        })
    }

    fn stamp(&self) -> Stamp<'_> {
        Stamp {
            file: FileStamp { path: &self.part.file, id: 0, loaded_at: Utc::now() },
            modified: self.modified,
            source: &self.source,
        }
    }

    /// Converts a batch and adds it to the part. Returns a notice if grouping gave one.
    fn add(
        &mut self,
        batch: &RawBatch<'_>,
        family: Option<(&mut Family<'_>, &Divided)>,
        extent: Extent,
        spill: &mut Spill,
    ) -> Result<Option<&'static str>> {
        let converted = self.conversion.apply(batch, &self.stamp())?;
        let mut converted = converted.ok_or_else(|| Error::transient("the file changed while it was being read"))?;
        self.keys.see(&self.conversion, (0, self.part.table.as_str()), batch, &converted)?;
        if let Some((family, divided)) = family {
            family.land(divided, batch, &self.conversion, &mut converted)?;
        }
        let shaped = converted.shaped;
        let runs_before = self.part.counts.loaded / RUN_RECORDS;
        let loaded = shaped.accepted.len() as u64;
        let rejected = shaped.rejects.len() as u64;
        self.part.counts += Counts { loaded, rejected, skipped: batch.skipped + converted.left_out };
        match &mut self.members {
            Some(members) => members.push(&shaped, batch)?,
            None => self.show(&shaped.batch, extent)?,
        }
        if self.part.counts.loaded / RUN_RECORDS > runs_before {
            self.end_run(spill)?;
        }
        if self.fails_on_mismatch && self.verdict.is_ok() {
            self.verdict = refuse_mismatch(&shaped.rejects);
        }
        self.part.rejects.extend(shaped.rejects.into_iter().take(extent.rows - self.part.rejects.len()));
        Ok(converted.notice)
    }

    fn end_run(&mut self, spill: &mut Spill) -> Result<()> {
        let members = std::mem::replace(&mut self.members, self.conversion.members());
        self.runs.extend(members.map(|members| spill.keep(members.finish())).transpose()?);
        Ok(())
    }

    fn show_groups(&mut self, extent: Extent, spill: &mut Spill) -> Result<()> {
        self.end_run(spill)?;
        let Some(mut groups) = self.conversion.groups(std::mem::take(&mut self.runs), GROUP_BYTES)? else {
            return Ok(());
        };
        while let Some(rows) = groups.next_batch(&self.stamp().file, GROUP_BYTES)? {
            self.show(&rows.batch, extent)?;
        }
        Ok(())
    }

    fn show(&mut self, rows: &RecordBatch, extent: Extent) -> Result<()> {
        let without_audit = TableSchema::new(self.conversion.layout().columns.clone(), Vec::new());
        let writer = JsonRowWriter::new(&without_audit);
        let columns = ColumnView::all(rows, &without_audit)?;
        for row in 0..rows.num_rows().min(extent.rows - self.part.rows.len()) {
            let mut json = Vec::new();
            writer.write(&columns, row, &mut json);
            self.part.rows.push(serde_json::from_slice(&json).map_err(Error::file)?);
        }
        self.part.rows_in_all += rows.num_rows() as u64;
        Ok(())
    }
}
