use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    os::unix::ffi::OsStrExt,
    sync::Arc,
};

use futures::TryStreamExt;
use landfall_core::Patterns;

use super::*;
use crate::{OpenFile, Opened, OwnPaths, Place, Selection};

async fn listed(place: &Place, selection: Selection) -> Vec<FileVersion> {
    let mut files = place.list(Arc::new(selection)).try_concat().await.unwrap();
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}

fn open_file(place: &Place, version: &FileVersion) -> OpenFile {
    let Opened::File(file) = place.open(version).unwrap() else { panic!("{version:?} did not open") };
    file
}

#[tokio::test]
async fn every_name_is_listed_and_opens() {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::local(folder.path().into());
    let names = ["50% [x].csv", "a\nb.csv", "report #1", "заказы.csv"];
    names.iter().for_each(|name| fs::write(folder.path().join(name), name).unwrap());
    let files = listed(&place, Selection::default()).await;
    assert_eq!(files.len(), names.len());
    for (version, name) in files.iter().zip(names) {
        assert_eq!(io::read_to_string(open_file(&place, version)).unwrap(), name);
    }
}

#[tokio::test]
async fn names_that_differ_in_a_stray_byte_or_only_look_escaped_are_each_their_own_file() {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::local(folder.path().into());
    let long = [0xE9; 255];
    let names: [&[u8]; 8] = [
        b"a\xe8",
        b"a\xe9",
        b"a\xef\xbf\xbdxe9\xe9",
        &long,
        "a\u{FFFD}".as_bytes(),
        "a\u{FFFD}xE7".as_bytes(),
        "a\u{FFFD}xC3\u{FFFD}xA9".as_bytes(),
        "aé".as_bytes(),
    ];
    let write = |name: &[u8]| fs::write(folder.path().join(OsStr::from_bytes(name)), name).unwrap();
    names.into_iter().for_each(write);
    let mut read = Vec::new();
    for version in listed(&place, Selection::default()).await {
        let mut name = Vec::new();
        io::copy(&mut open_file(&place, &version), &mut name).unwrap();
        assert!(str::from_utf8(&name).ok().is_none_or(|text| text == version.path), "{version:?}");
        read.push(name);
    }
    assert!(read.len() == names.len() && names.iter().all(|name| read.contains(&name.to_vec())), "{read:?}");

    fs::remove_file(folder.path().join("a\u{FFFD}xC3\u{FFFD}xA9")).unwrap();
    assert_eq!(place.stat("a\u{FFFD}xC3\u{FFFD}xA9").await, Ok(None));
    write(b"a\xe7");
    let error = place.list(Arc::default()).try_concat().await.unwrap_err();
    assert!(error.to_string().contains("a\u{FFFD}xE7 is taken"), "{error}");
}

#[tokio::test]
async fn excluded_names_own_files_and_second_paths_to_a_file_are_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for path in ["_tmp/a.csv", "out/t/part.parquet", "outbound/b.csv", "state.db-wal"] {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), "").unwrap();
    }
    std::os::unix::fs::symlink(root, root.join("loop")).unwrap();
    std::os::unix::fs::symlink(root.join("outbound"), root.join("current")).unwrap();
    std::os::unix::fs::symlink(root.join("outbound/b.csv"), root.join("latest.csv")).unwrap();
    std::os::unix::fs::symlink(root.join("_tmp/a.csv"), root.join("shown.csv")).unwrap();
    std::os::unix::fs::symlink(root.join("nowhere"), root.join("dangling")).unwrap();
    let exclude_names = Patterns::new(&["_*".into()]).unwrap();
    let own_paths = OwnPaths(vec![root.join("out"), root.join("state.db")]);
    let place = Place::local(root.into()).with_bounds(Bounds { own_paths, ..Bounds::default() });
    let files = listed(&place, Selection { exclude_names, ..Selection::default() }).await;
    assert_eq!(files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>(), ["outbound/b.csv", "shown.csv"]);
}

#[tokio::test]
async fn a_read_is_bound_to_its_version() {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::local(folder.path().into());
    let path = folder.path().join("a.csv");
    fs::write(&path, "one").unwrap();
    let version = listed(&place, Selection::default()).await.remove(0);
    let file = open_file(&place, &version);
    File::options().append(true).open(&path).unwrap().write_all(b"two").unwrap();
    assert!(io::read_to_string(file).unwrap_err().to_string().contains("changed"));
    assert!(matches!(place.open(&version).unwrap(), Opened::Changed(now) if now.size == 6));
    fs::remove_file(&path).unwrap();
    assert!(matches!(place.open(&version).unwrap(), Opened::Gone));
    folder.close().unwrap();
    assert!(place.open(&version).is_err(), "a missing root is an error, not a removed file");
}

#[tokio::test]
async fn bytes_beyond_the_listed_size_are_an_error() {
    // The files of this file system are all listed as empty.
    let place = Place::local("/proc".into());
    let version = place.stat("version").await.unwrap().unwrap();
    let error = io::read_to_string(open_file(&place, &version)).unwrap_err();
    assert!(error.to_string().contains("more than the 0 bytes"), "{error}");
}

#[tokio::test]
async fn a_file_that_is_open_for_writing_is_only_followed_until_it_is_closed() {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::local(folder.path().into());
    let mut writer = File::create(folder.path().join("a.csv")).unwrap();
    writer.write_all(b"2,12").unwrap();
    let _reader = File::open(folder.path().join("a.csv")).unwrap();
    let version = listed(&place, Selection::default()).await.remove(0);
    assert!(place.is_being_written("a.csv"));
    assert_eq!(place.open(&version).err(), Some(being_written()));
    assert_eq!(place.remove(&version, None).await, Err(being_written()));
    assert!(matches!(place.open_live(&version, 0), Ok(Opened::File(_))));
    drop(writer);
    assert_eq!(io::read_to_string(open_file(&place, &version)).unwrap(), "2,12");
    assert_eq!(place.remove(&version, None).await, Ok(crate::Tidied::Done));
}

#[tokio::test]
async fn a_pipe_that_takes_the_place_of_a_file_is_not_waited_on() {
    let folder = tempfile::tempdir().unwrap();
    let place = Place::local(folder.path().into());
    let path = folder.path().join("a.csv");
    fs::write(&path, "").unwrap();
    let version = listed(&place, Selection::default()).await.remove(0);
    fs::remove_file(&path).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
    assert!(matches!(place.open(&version), Ok(Opened::Gone)));
}
