//! Servers whose renames are refused, or give a file a new time.

use std::{
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, UNIX_EPOCH},
};

use async_trait::async_trait;
use landfall_core::options::from_value;
use object_store::{GetOptions, GetResult, ListResult, ObjectMeta, Result};

use super::*;
use crate::{
    Locator, Place, Tidied,
    address::Address,
    file_server::{FileServer, FileStore},
    remote::{Remote, Server},
    sftp::{Sftp, SftpDraft},
};

/// OpenSSH, with more happening at each rename.
struct Gateway {
    sftp: Arc<Sftp>,
    changes_time: bool,
    clock: AtomicU64,
    /// A sender writes this over the file just before the first rename.
    overwrite: Mutex<Option<&'static str>>,
}

#[async_trait]
impl FileServer for Gateway {
    type Draft = SftpDraft;

    const DELETES_IN_FLIGHT: usize = 1;

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        let sent = self.overwrite.lock().unwrap().take();
        if let Some(text) = sent {
            fs::write(format!("/{from}"), text).unwrap();
        }
        if self.changes_time || sent.is_some() {
            let time = UNIX_EPOCH + Duration::from_secs(self.clock.fetch_add(1, Relaxed));
            fs::File::open(format!("/{from}")).unwrap().set_modified(time).unwrap();
        }
        self.sftp.rename(from, to, overwrite).await
    }

    async fn file(&self, path: &Path) -> Result<ObjectMeta> {
        self.sftp.file(path).await
    }

    async fn list(&self, folder: &Path) -> Result<ListResult> {
        self.sftp.list(folder).await
    }

    async fn read(&self, path: &Path, options: &GetOptions) -> Result<GetResult> {
        self.sftp.read(path, options).await
    }

    async fn create(&self, path: &Path) -> Result<SftpDraft> {
        self.sftp.create(path).await
    }

    async fn delete(&self, path: &Path) -> Result<()> {
        self.sftp.delete(path).await
    }
}

#[async_trait]
impl Folders for Gateway {
    async fn remove_folder(&self, folder: &Path) -> Result<()> {
        self.sftp.remove_folder(folder).await
    }

    async fn remove_empty_folder(&self, folder: &Path) -> Result<()> {
        self.sftp.remove_empty_folder(folder).await
    }

    async fn is_link(&self, path: &Path) -> Result<bool> {
        self.sftp.is_link(path).await
    }

    async fn resolve(&self, path: &Path) -> Result<Option<Path>> {
        self.sftp.resolve(path).await
    }
}

impl fmt::Display for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sftp.fmt(f)
    }
}

fn behind_gateway(folder: &Folder, changes_time: bool, overwrite: Option<&'static str>) -> Place {
    let url = format!("sftp://user@127.0.0.1/{}", folder.remote(""));
    let Ok(Address::Remote(origin, path)) = Address::parse(&url, "/".as_ref()) else { panic!("{url}") };
    let gateway = Gateway { sftp: store().server, changes_time, clock: 1000.into(), overwrite: overwrite.into() };
    Remote::new(Arc::new(Server::with_folders(origin, FileStore::over(gateway))), &path).into()
}

/// Deletes `a`, is refused a taken name for `b`, and then moves it.
async fn check_tidying(folder: &Folder, place: &Place) {
    for name in ["a", "b", "taken"] {
        folder.write(name, name);
    }
    let a = place.stat("a").await.unwrap().unwrap();
    let b = place.stat("b").await.unwrap().unwrap();
    assert_eq!(place.remove(&a, place.digest(&a).await.ok()).await, Ok(Tidied::Done));
    let digest = place.digest(&b).await.ok();
    assert_eq!(place.relocate(&b, digest, place, "taken").await, Ok(Tidied::Occupied));
    assert_eq!(place.relocate(&b, digest, place, "done/b").await, Ok(Tidied::Done));
    assert_eq!(folder.names(), ["done", "taken"]);
    assert_eq!(fs::read_dir(folder.local("done")).unwrap().count(), 1);
    assert_eq!(["done/b", "taken"].map(|name| fs::read_to_string(folder.local(name)).unwrap()), ["b", "taken"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs sshd: run tests/with-servers"]
async fn files_are_tidied_where_a_rename_changes_the_time() {
    let folder = Folder::new();
    check_tidying(&folder, &behind_gateway(&folder, true, None)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs sshd: run tests/with-servers"]
async fn a_version_of_the_same_size_that_comes_just_before_the_rename_stays() {
    for (changes_time, sent) in [(true, "new"), (false, "new"), (false, "old")] {
        let folder = Folder::new();
        let place = behind_gateway(&folder, changes_time, Some(sent));
        folder.write("a", "old");
        let version = place.stat("a").await.unwrap().unwrap();
        assert_eq!(place.remove(&version, place.digest(&version).await.ok()).await, Ok(Tidied::Changed));
        assert_eq!(fs::read_to_string(folder.local("a")).unwrap(), sent);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs sshd: run tests/with-servers"]
async fn files_are_tidied_where_renames_are_refused() {
    let folder = Folder::new();
    let url = format!("{}/{}", sshd_with("ForceCommand=internal-sftp -P rename,posix-rename"), folder.remote(""));
    let connection = ("test".to_owned(), from_value(&good_keys()).unwrap());
    let place = Locator::new("/".as_ref(), vec![connection]).unwrap().folder(&url, Some("test")).unwrap();
    check_tidying(&folder, &place).await;

    let taken = place.location("taken").unwrap();
    assert_fails(place.store().rename(&taken, &folder.remote("other")).await, ErrorClass::Setup, "cannot rename");
    let old = place.stat("taken").await.unwrap().unwrap();
    folder.write("taken", "a new version");
    assert_eq!(place.remove(&old, None).await, Ok(Tidied::Changed));
    assert_eq!(folder.names(), ["done", "taken"]);
}
