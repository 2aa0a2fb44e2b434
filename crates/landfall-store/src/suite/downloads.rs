//! The copies that are kept of SFTP downloads.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::Path,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use super::*;
use crate::Downloads;

fn keeping(place: Place) -> (Place, TempDir) {
    let folder = TempDir::new().unwrap();
    (place.with_downloads(&Arc::new(Downloads::new(vec![folder.path().join("kept")]))), folder)
}

async fn delete(place: &Place, path: &str) {
    place.store().delete(&place.location(path).unwrap()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSSH: run tests/with-servers"]
async fn readers_share_one_download_which_outlives_the_first_of_them() {
    let site = sites::sftp();
    let bytes = numbered(16 << 20);
    let version = put(&site.place(), "a", bytes.clone()).await;
    let (proxied, proxy) = site.proxied().await;
    let (place, folder) = keeping(proxied.place());
    drop(file(open(&place, &version).await));
    delete(&site.place(), "a").await;
    let read = async || read_rest(file(open(&place, &version).await)).await.unwrap();
    let (first, second) = tokio::join!(read(), read());
    assert!(first == bytes && second == bytes);
    assert!(proxy.traffic().answered_bytes < 17 << 20);
    assert_eq!(place.stat("a").await, Ok(Some(version.clone())));
    assert!(!place.is_served(&version).await);

    let copy = place.downloads().await.unwrap().remove(0);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&copy.file), mode(&folder.path().join("kept"))), (0o600, 0o700));
    // As after a kill between the last byte and the rename.
    fs::rename(&copy.file, copy.file.with_extension("part")).unwrap();
    assert!(read().await == bytes);
    fs::rename(&copy.file, copy.file.with_extension("part")).unwrap();
    assert_eq!(place.stat("a").await, Ok(Some(version.clone())));
    copy.discard().await.unwrap();
    assert!(matches!(open(&place, &version).await, Ok(Opened::Gone)));
    assert_eq!(fs::read_dir(folder.path().join("kept")).unwrap().count(), 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSSH: run tests/with-servers"]
async fn a_file_that_grows_and_is_renamed_during_its_download_leaves_no_copy() {
    let site = sites::sftp();
    let version = put(&site.place(), "a", numbered(16 << 20)).await;
    let (proxied, proxy) = site.proxied().await;
    let (place, _folder) = keeping(proxied.place());
    proxy.traffic().faults.push_back((1 << 20, proxy::Fault::Pause(Duration::from_secs(2))));
    let reader = file(open(&place, &version).await);
    let on_disk = format!("/{}", place.location("a").unwrap());
    File::options().write(true).open(&on_disk).unwrap().set_len(17 << 20).unwrap();
    fs::rename(&on_disk, format!("{on_disk}.csv")).unwrap();
    assert!(read_rest(reader).await.unwrap_err().to_string().contains("changed"));
    assert!(place.downloads().await.unwrap().is_empty());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSSH: run tests/with-servers"]
async fn each_kept_version_has_the_control_file_that_came_with_it() {
    let site = sites::sftp();
    let (place, _folder) = keeping(site.place());
    let mut days = Vec::new();
    for day in 1..=2 {
        let mut pair = Vec::new();
        for (name, second) in [("a.csv", 0), ("a.ctl", 5)] {
            put(&place, name, "x").await;
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400 + second);
            File::open(format!("/{}", place.location(name).unwrap())).unwrap().set_modified(time).unwrap();
            bytes_at(&place, name).await;
            pair.push(place.stat(name).await.unwrap().unwrap());
            delete(&place, name).await;
        }
        days.push(pair);
    }
    for pair in days {
        assert_eq!(place.stat_beside(&pair[0], "a.ctl").await.unwrap().as_ref(), Some(&pair[1]));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSSH: run tests/with-servers"]
async fn a_file_that_there_is_no_room_for_is_not_asked_for() {
    let site = sites::sftp();
    let version = FileVersion { size: 1 << 60, ..put(&site.place(), "a", "x").await };
    let (proxied, proxy) = site.proxied().await;
    let (place, _folder) = keeping(proxied.place());
    assert!(open(&place, &version).await.err().unwrap().to_string().contains("has no room"));
    assert!(proxy.traffic().asked.is_empty());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs OpenSSH: run tests/with-servers"]
async fn every_file_that_is_fetched_ahead_has_its_copy() {
    let site = sites::sftp();
    let (place, _folder) = keeping(site.place());
    let on_disk = |name: &str| format!("/{}", place.location(name).unwrap());
    for length in 0..1000 {
        fs::write(on_disk(&format!("{length:03}")), numbered(length)).unwrap();
    }
    let versions = listed(&place, Selection::default()).await.unwrap();
    let expected: Vec<_> = (0..1000).map(|length| Some(numbered(length))).collect();
    assert!(prefetched(&place, &versions, 1 << 20, 1000).await == expected);
    for version in &versions {
        fs::remove_file(on_disk(&version.path)).unwrap();
    }
    assert_eq!(place.downloads().await.unwrap().len(), 1000);
    assert!(prefetched(&place, &versions, 1 << 20, 1000).await == expected);
}
