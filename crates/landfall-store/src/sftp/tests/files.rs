use std::{
    ffi::OsStr,
    io::Write,
    os::unix::{ffi::OsStrExt, fs::symlink},
};

use futures::{StreamExt, TryStreamExt, future::try_join_all};
use object_store::{Error as StoreError, GetOptions, PutMode};

use super::*;

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn missing_path_and_missing_permission_are_told_apart() {
    let store = store();
    let folder = Folder::new();
    let absent = folder.remote("absent");
    assert!(matches!(store.get(&absent).await, Err(StoreError::NotFound { .. })));
    assert!(matches!(store.list_with_delimiter(Some(&absent)).await, Err(StoreError::NotFound { .. })));
    assert!(matches!(store.head(&folder.remote("")).await, Err(StoreError::NotFound { .. })));

    let file = folder.write("private", "x");
    folder.set_mode("private", 0o600);
    assert_fails(store.get(&file).await, ErrorClass::File, "the right to read it");
    folder.set_mode("", 0o711);
    assert_fails(store.list_with_delimiter(Some(&folder.remote(""))).await, ErrorClass::Setup, "permission denied");
    assert_fails(store.put(&absent, "x".into()).await, ErrorClass::Setup, "the right to write in its folder");
    assert_fails(store.delete(&file).await, ErrorClass::Setup, "permission denied");
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn upload_has_its_name_only_once_whole() {
    let store = store();
    let folder = Folder::new();
    let bytes = pattern(3_000_001);
    let path = folder.remote("50% [x].csv");
    let mut upload = store.put_multipart(&path).await.unwrap();
    let parts: Vec<_> = bytes.chunks(700_000).map(|part| upload.put_part(part.to_vec().into())).collect();
    try_join_all(parts.into_iter().rev()).await.unwrap();
    assert!(matches!(&folder.names()[..], [name] if name.starts_with(".landfall-")));
    let stored = upload.complete().await.unwrap();
    assert!(fs::read(folder.local("50% [x].csv")).unwrap() == bytes);
    assert_eq!(stored.e_tag, store.head(&path).await.unwrap().e_tag);
    assert!(store.get_range(&path, 5..2_000_000).await.unwrap() == bytes[5..2_000_000]);

    store.put_multipart(&folder.remote("aborted")).await.unwrap().abort().await.unwrap();
    let mut with_gap = store.put_multipart(&folder.remote("gap")).await.unwrap();
    drop(with_gap.put_part("never sent".into()));
    assert_fails(with_gap.complete().await, ErrorClass::Transient, "was not written");
    assert_eq!(folder.names(), ["50% [x].csv"]);
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn only_one_of_rival_creators_wins_and_overwriting_is_asked_for() {
    let store = store();
    let folder = Folder::new();
    let path = folder.remote("a/b/c");
    let other = folder.write("other", "other");
    let rivals = (0..8).map(|n| store.put_opts(&path, n.to_string().into(), PutMode::Create.into()));
    let outcomes = futures::future::join_all(rivals).await;
    assert_eq!(outcomes.iter().filter(|put| matches!(put, Err(StoreError::AlreadyExists { .. }))).count(), 7);
    let winner = outcomes.iter().position(Result::is_ok).unwrap();
    assert!(matches!(store.rename_if_not_exists(&other, &path).await, Err(StoreError::AlreadyExists { .. })));
    assert_eq!(fs::read_to_string(folder.local("a/b/c")).unwrap(), winner.to_string());
    store.rename(&other, &path).await.unwrap();
    store.copy(&path, &folder.remote("a/copy")).await.unwrap();
    assert_eq!(fs::read_to_string(folder.local("a/copy")).unwrap(), "other");
    assert_eq!(store.list(Some(&folder.remote(""))).count().await, 2);
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn growth_fails_only_a_conditional_read_and_before_its_last_byte() {
    let store = store();
    let folder = Folder::new();
    let path = folder.write("log", "first\n");
    let conditional = GetOptions { if_match: store.head(&path).await.unwrap().e_tag, ..GetOptions::default() };
    let strict = store.get_opts(&path, conditional.clone()).await.unwrap();
    let lax = store.get(&path).await.unwrap();
    fs::File::options().append(true).open(folder.local("log")).unwrap().write_all(b"second\n").unwrap();
    assert!(matches!(strict.into_stream().next().await, Some(Err(StoreError::Precondition { .. }))));
    assert_eq!(lax.bytes().await.unwrap(), "first\n");
    assert!(matches!(store.get_opts(&path, conditional).await, Err(StoreError::Precondition { .. })));

    let begun = store.get(&path).await.unwrap();
    folder.write("log", "cut");
    assert!(matches!(begun.bytes().await, Err(StoreError::Precondition { .. })));
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn listing_has_every_page_and_follows_links_to_files_only() {
    let store = store();
    let folder = Folder::new();
    for n in 0..1000 {
        folder.write(&n.to_string(), "abc");
    }
    for (target, link) in [("7", "to_file"), (".", "circle"), ("absent", "dangling"), ("itself", "itself")] {
        symlink(target, folder.local(link)).unwrap();
    }
    folder.write("twin\u{FFFD}", "abc");
    for name in [&b"line\nbreak"[..], b"latin\xe9", b"twin\xe9"] {
        fs::write(folder.0.path().join(OsStr::from_bytes(name)), "").unwrap();
    }
    let files: Vec<_> = store.list(Some(&folder.remote(""))).try_collect().await.unwrap();
    assert_eq!((files.len(), files.iter().all(|file| file.size == 3)), (1002, true));
    assert!(files.contains(&store.head(&folder.remote("to_file")).await.unwrap()));
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn removing_a_folder_spares_what_its_links_lead_to() {
    let store = store();
    let folder = Folder::new();
    for name in ["doomed/a/b", "kept/c"] {
        store.put(&folder.remote(name), "x".into()).await.unwrap();
    }
    symlink("../kept", folder.local("doomed/link")).unwrap();
    for _ in 0..2 {
        store.server.remove_folder(&folder.remote("doomed")).await.unwrap();
    }
    assert_eq!((folder.names(), folder.local("kept/c").exists()), (vec!["kept".to_owned()], true));
}

#[tokio::test]
#[ignore = "needs sshd: run tests/with-servers"]
async fn hundreds_of_files_may_be_open_at_once() {
    let store = store();
    let folder = Folder::new();
    let path = folder.write("file", "abc");
    let mut open = Vec::new();
    for _ in 0..600 {
        open.push(store.get(&path).await.unwrap());
    }
    for file in open {
        assert_eq!(file.bytes().await.unwrap(), "abc");
    }
}
