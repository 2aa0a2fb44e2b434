//! The suite on the places that are not local, with Parquet.

use std::{fs, time::Duration};

use futures::TryStreamExt;
use landfall_core::{
    ColumnType, LoadId,
    options::{UnderKey, from_value},
};
use landfall_store::Locator;
use object_store::{ObjectStore, ObjectStoreExt, memory::InMemory};
use uuid::Uuid;

use super::{unreliable::*, *};
use crate::{
    folder::{FolderSink, files::Files, lake::Lake},
    parquet,
    suite::removal::*,
};

pub const MEMORY: u8 = 0;
/// A bucket in memory that ignores the condition on a put.
pub const CARELESS: u8 = 1;
pub const S3: u8 = 2;
pub const AZURE: u8 = 3;
pub const SFTP: u8 = 4;
pub const GCS: u8 = 5;

pub struct Remote<const PLACE: u8> {
    url: String,
    connection: Value,
    memory: Arc<InMemory>,
}

fn setting(name: &str) -> String {
    std::env::var(format!("LANDFALL_TEST_{name}")).expect("run tests/with-servers")
}

impl<const PLACE: u8> Remote<PLACE> {
    fn locator(&self) -> Locator {
        let connection = from_value(&self.connection).unwrap();
        Locator::new("/".as_ref(), vec![("lake".to_owned(), connection)]).unwrap()
    }

    pub fn files(&self) -> Files {
        let mut files = Files::new(self.locator().folder(&self.url, Some("lake")).unwrap());
        if PLACE <= CARELESS {
            files.store = self.memory.clone();
        }
        files
    }

    pub fn configured(&self, mut keys: Value) -> landfall_core::Result<FolderSink> {
        keys["url"] = self.url.clone().into();
        keys["connection"] = "lake".into();
        Ok(parquet::sink(from_value(&keys)?, &self.locator()).under("sinks.out")?)
    }

    /// A sink, and the store between it and the place.
    pub fn unreliable(&self, single_writer: bool) -> (Arc<dyn TableSink>, Unreliable) {
        let mut files = self.files();
        let store = Unreliable::new(files.store);
        if PLACE == CARELESS {
            store.set(&[("put", "", Trouble::Overwrites)]);
        }
        files.store = Arc::new(store.clone());
        let lake = Arc::new(Lake::new(files, single_writer, crate::folder::TableFormat::Folders));
        (Arc::new(FolderSink { lake, ..self.configured(json!({})).unwrap() }), store)
    }

    /// The paths of all the files below `folder`, from the root.
    pub async fn paths(&self, folder: &str) -> Vec<String> {
        let files = self.files();
        let root = format!("{}/", files.location("").unwrap());
        let listed = files.store.list(Some(&files.location(folder).unwrap()));
        let paths = listed.map_ok(|file| file.location.as_ref().strip_prefix(&root).unwrap().to_owned());
        paths.try_collect().await.unwrap()
    }
}

impl<const PLACE: u8> Rig for Remote<PLACE> {
    async fn new() -> Self {
        let (above, connection) = match PLACE {
            S3 => (
                format!("s3://{}", setting("S3_BUCKET")),
                json!({"endpoint": setting("S3_ENDPOINT"), "allow_http": true, "region": "us-east-1",
                       "access_key_id": setting("S3_KEY_ID"), "secret_access_key": setting("S3_SECRET")}),
            ),
            AZURE => (
                format!("az://{}", setting("AZURE_CONTAINER")),
                json!({"endpoint": setting("AZURE_ENDPOINT"), "allow_http": true,
                       "account_name": setting("AZURE_ACCOUNT"), "access_key": setting("AZURE_KEY")}),
            ),
            SFTP => (
                format!("sftp://{}@127.0.0.1:{}{}", setting("SFTP_USER"), setting("SFTP_PORT"), setting("SFTP_ROOT")),
                json!({"private_key": fs::read_to_string(setting("SFTP_KEY_FILE")).unwrap(), "host_key": setting("SFTP_HOST_KEY")}),
            ),
            GCS => (
                format!("gs://{}", setting("GCS_BUCKET")),
                json!({"service_account_key": setting("GCS_SERVICE_ACCOUNT_KEY"), "allow_http": true}),
            ),
            // This only names the place: its client is swapped for the one in memory.
            _ => (
                "s3://memory".to_owned(),
                json!({"endpoint": "http://127.0.0.1:1", "allow_http": true, "region": "us-east-1",
                       "access_key_id": "unused", "secret_access_key": "unused"}),
            ),
        };
        Self { url: format!("{above}/{}/lake", Uuid::now_v7()), connection, memory: Arc::default() }
    }

    fn sink(&self) -> Arc<dyn TableSink> {
        match PLACE {
            MEMORY | CARELESS => self.unreliable(PLACE == CARELESS).0,
            _ => Arc::new(self.configured(json!({})).unwrap()),
        }
    }

    async fn column(&self, table: &str, name: &str, kind: ColumnType) -> Vec<Option<String>> {
        let files = self.files();
        let copy = Root::new();
        fs::create_dir_all(copy.path(table)).unwrap();
        let parts: Vec<_> = files.store.list(Some(&files.location(table).unwrap())).try_collect().await.unwrap();
        for part in parts {
            let bytes = files.store.get(&part.location).await.unwrap().bytes().await.unwrap();
            fs::write(copy.path(table).join(part.location.filename().unwrap()), bytes).unwrap();
        }
        parquet::tests::Lake(copy).column(table, name, kind).await
    }
}

async fn a_probe_leaves_nothing_behind<const PLACE: u8>() {
    let rig = Remote::<PLACE>::new().await;
    rig.sink().probe().await.unwrap();
    let files = rig.files();
    let above = files.location("").unwrap().parent().unwrap();
    let listed = files.if_found(files.store.list_with_delimiter(Some(&above)).await).unwrap();
    assert!(
        listed.is_none_or(|listed| PLACE != SFTP && listed.objects.is_empty() && listed.common_prefixes.is_empty())
    );
    rig.sink().open().await.unwrap();
    rig.sink().probe().await.unwrap();
    assert_eq!(rig.paths("").await, ["_landfall/sink.json"]);
}

async fn abandoned_staging_is_found_and_cleared_by_its_abort<const PLACE: u8>() {
    let rig = Remote::<PLACE>::new().await;
    let sink = rig.sink();
    let lake = Lake::new(rig.files(), false, crate::folder::TableFormat::Folders);
    let id = LoadId::generate();
    let staged = lake.files.location(&staged_path(id, "part-1")).unwrap();
    lake.files.store.put(&staged, "rows".into()).await.unwrap();
    assert_eq!(sink.abilities().staging.unwrap().abandoned_loads().await.unwrap(), []);
    assert_eq!(lake.idle_loads(Duration::ZERO).await.unwrap(), [id]);
    abort(&sink, id, 0).await.unwrap();
    let tiny_parts: Arc<dyn TableSink> = Arc::new(rig.configured(json!({"part_size": 1})).unwrap());
    let mut given_up = Load::begin(&tiny_parts).await;
    given_up.add_rows("integer", 0, &(0..9000).map(|n| n * n * n).collect::<Vec<_>>()).await;
    assert_eq!(rig.paths("_landfall/staging").await.len(), 1);
    given_up.rollback().await;
    land_rows(&sink, 0, &[1]).await;
    assert_eq!(lake.idle_loads(Duration::ZERO).await.unwrap(), []);
}

async fn a_part_too_large_for_one_request_lands_and_is_rewritten<const PLACE: u8>() {
    let rig = Remote::<PLACE>::new().await;
    let layout = audited(&[("a", "text")]);
    let sink: Arc<dyn TableSink> = Arc::new(rig.configured(json!({"compression": "none"})).unwrap());
    let texts: Vec<String> = (0..12).map(|n| format!("{n:4}").repeat(150_000)).collect();
    let mut load = Load::begin(&sink).await;
    load.add("t", &layout, from_files(&batch(&layout, 0, &[&texts]), &[vec![1], vec![2; 11]].concat())).await;
    load.commit().await.unwrap();
    undo(&sink, &[1]).await;
    assert!(rig.texts("t", "a").await == texts[1..]);
}

macro_rules! place {
    ($module:ident, $place:ident, #[$attribute:meta]) => {
        mod $module {
            super::suite!(super::Remote<{ super::$place }>, #[$attribute]);
            place!(@own $place, #[$attribute],
                a_probe_leaves_nothing_behind
                abandoned_staging_is_found_and_cleared_by_its_abort
                a_part_too_large_for_one_request_lands_and_is_rewritten
            );
        }
    };
    (@own $place:ident, #[$attribute:meta], $($case:ident)*) => {
        $(
            #[tokio::test]
            #[$attribute]
            async fn $case() {
                super::$case::<{ super::$place }>().await;
            }
        )*
    };
}

place!(s3, S3, #[ignore = "needs MinIO: run tests/with-servers"]);
place!(azure, AZURE, #[ignore = "needs Azurite: run tests/with-servers"]);
place!(sftp, SFTP, #[ignore = "needs sshd: run tests/with-servers"]);

mod bucket {
    super::suite!(super::Remote<{ super::MEMORY }>);
}

mod single_writer {
    super::suite!(super::Remote<{ super::CARELESS }>);
}
