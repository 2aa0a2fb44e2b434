//! Reads a table's log and writes its checkpoints, through delta_kernel, which blocks.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use arrow_array::{Array, cast::AsArray};

use delta_kernel::{
    Engine, KernelError, KernelResult, Snapshot, SnapshotRef, checkpoint::LastCheckpointHintStats,
    engine::arrow_data::ArrowEngineData, scan::state::ScanFile, table_properties::TableProperties,
};
use delta_kernel_default_engine::{DefaultEngineBuilder, executor::TaskExecutor};
use futures::{FutureExt, future::BoxFuture};
use landfall_core::{Error, Result, blocking};
use object_store::prefix::PrefixStore;
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::runtime::{EnterGuard, Handle};

use crate::folder::Files;

/// The store that the kernel is given starts at the table. With this scheme it sorts listings, as some places do not.
const ROOT: &str = "file:///";

pub fn commit_path(table: &str, version: u64) -> String {
    format!("{table}/_delta_log/{version:020}.json")
}

pub fn hint_path(table: &str) -> String {
    format!("{table}/_delta_log/_last_checkpoint")
}

pub async fn exists(files: &Files, table: &str) -> Result<bool> {
    // Old versions may have been cleaned away behind a checkpoint.
    Ok(files.size(&commit_path(table, 0)).await?.is_some() || files.size(&hint_path(table)).await?.is_some())
}

/// A table as its log last had it.
#[derive(Clone)]
pub struct Table {
    name: String,
    files: Files,
    engine: Arc<dyn Engine>,
    snapshot: SnapshotRef,
}

impl Table {
    pub async fn open(files: &Files, name: &str) -> Result<Option<Self>> {
        if !exists(files, name).await? {
            return Ok(None);
        }
        let store = Arc::new(PrefixStore::new(Arc::clone(&files.store), files.location(name)?));
        let executor = Arc::new(OurRuntime(Handle::current()));
        let engine: Arc<dyn Engine> = Arc::new(DefaultEngineBuilder::new(store).with_task_executor(executor).build());
        let name = name.to_owned();
        let files = files.clone();
        blocking(move || {
            let snapshot =
                Snapshot::builder_for(ROOT).build(&*engine).map_err(|error| explain(&files, &name, error))?;
            Ok(Some(Self { name, files, engine, snapshot }))
        })
        .await
    }

    pub fn version(&self) -> u64 {
        self.snapshot.version()
    }

    pub fn protocol(&self) -> Value {
        serde_json::to_value(self.snapshot.table_configuration().protocol()).unwrap_or_default()
    }

    pub fn metadata(&self) -> Value {
        serde_json::to_value(self.snapshot.table_configuration().metadata()).unwrap_or_default()
    }

    pub fn properties(&self) -> &TableProperties {
        self.snapshot.table_properties()
    }

    /// The number of the last receipt that the sink `writer` has published here.
    pub async fn last_receipt(&self, writer: String) -> Result<Option<u64>> {
        let version = self.run(move |table| table.snapshot.get_app_id_version(&writer, &*table.engine)).await?;
        Ok(version.map(i64::unsigned_abs))
    }

    /// Gives the sizes of the table's data files, by their paths as the log spells them.
    pub async fn data_files(&self) -> Result<HashMap<String, u64>> {
        self.run(|table| {
            let mut sizes = HashMap::new();
            for batch in Arc::clone(&table.snapshot).scan_builder().build()?.scan_metadata(&*table.engine)? {
                sizes = batch?.visit_scan_files(sizes, |sizes: &mut HashMap<String, u64>, file: ScanFile| {
                    sizes.insert(file.path, file.size.unsigned_abs());
                })?;
            }
            Ok(sizes)
        })
        .await
    }

    /// Lists the names, without their folders, of the data files that the table has or has lost within its retention.
    /// Those are the files that a checkpoint names.
    pub async fn retained_names(&self) -> Result<HashSet<String>> {
        self.run(|Self { snapshot, engine, .. }| {
            let writer = Arc::clone(snapshot).create_checkpoint_writer(&**engine)?;
            let mut names = HashSet::new();
            for batch in writer.checkpoint_data(&**engine)? {
                let batch = ArrowEngineData::try_from_engine_data(batch?.apply_selection_vector()?)?;
                for kind in ["add", "remove"] {
                    let actions = batch.record_batch().column_by_name(kind).and_then(|it| it.as_struct_opt());
                    let paths = actions.and_then(|it| it.column_by_name("path")?.as_string_opt::<i32>());
                    // To miss a name would be to delete its file.
                    let (actions, paths) =
                        actions.zip(paths).ok_or_else(|| KernelError::generic("its actions have no paths"))?;
                    for row in (0..actions.len()).filter(|row| actions.is_valid(*row)) {
                        let path = percent_decode_str(paths.value(row)).decode_utf8_lossy();
                        names.extend(path.rsplit('/').next().map(str::to_owned));
                    }
                }
            }
            Ok(names)
        })
        .await
    }

    /// Writes a checkpoint. The kernel's own routine nests one wait in another, which would hold up one of the
    /// runtime's threads.
    pub async fn checkpoint(&self) -> Result<()> {
        self.run(|Self { snapshot, engine, .. }| {
            let writer = Arc::clone(snapshot).create_checkpoint_writer(&**engine)?;
            let actions = writer.checkpoint_data(&**engine)?;
            let mut parquet = None;
            let state = actions.state();
            for batch in actions {
                let batch = ArrowEngineData::try_from_engine_data(batch?.apply_selection_vector()?)?;
                let parquet = match &mut parquet {
                    Some(parquet) => parquet,
                    None => {
                        let schema = batch.record_batch().schema();
                        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                        let options = delta_kernel::engine::writer_options().with_properties(properties);
                        parquet.insert(ArrowWriter::try_new_with_options(Vec::new(), schema, options)?)
                    }
                };
                parquet.write(batch.record_batch())?;
            }
            let (Some(parquet), Some(state)) = (parquet, Arc::into_inner(state)) else { return Ok(()) };
            let bytes = parquet.into_inner()?;
            let hint = LastCheckpointHintStats::from_reconciliation_state(state, bytes.len() as u64, 0)?;
            engine.storage_handler().put(&writer.checkpoint_path()?, bytes.into(), true)?;
            writer.finalize(&**engine, &hint)
        })
        .await
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> KernelResult<T> + Send + 'static) -> Result<T> {
        let table = self.clone();
        blocking(move || work(&table).map_err(|error| explain(&table.files, &table.name, error))).await
    }
}

fn explain(files: &Files, table: &str, error: KernelError) -> Error {
    match error {
        KernelError::Backtraced { source, .. } => explain(files, table, *source),
        KernelError::ObjectStore(error) => files.explain(error),
        // A store's failure can come wrapped in any of the others.
        error => Error::transient(format!("the Delta log of {}{table} cannot be read: {error}", files.place.url())),
    }
}

struct OurRuntime(Handle);

impl TaskExecutor for OurRuntime {
    type Guard<'a> = EnterGuard<'a>;

    fn block_on<T: Future<Output: Send + 'static> + Send + 'static>(&self, task: T) -> T::Output {
        self.0.block_on(task)
    }

    fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: F) {
        self.0.spawn(task);
    }

    fn spawn_blocking<T, R>(&self, task: T) -> BoxFuture<'_, KernelResult<R>>
    where
        T: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.0.spawn_blocking(task).map(|outcome| outcome.map_err(KernelError::join_failure)).boxed()
    }

    fn enter(&self) -> EnterGuard<'_> {
        self.0.enter()
    }
}
