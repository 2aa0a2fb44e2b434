use futures::{StreamExt, future::try_join_all};
use landfall_core::{Error, ErrorClass};
use object_store::{Error as StoreError, GetOptions, ObjectStore, ObjectStoreExt, PutMode, path::Path};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::{
    DbfsStore,
    stand_in::{Fault, StandIn, TOKEN},
};
use crate::file_server::Folders;

const THROTTLED: Fault = Fault::Refuse((429, "REQUEST_LIMIT_EXCEEDED"));

fn start() -> (StandIn, DbfsStore, Path) {
    let service = StandIn::start();
    let store = DbfsStore::new(&service.connection()).unwrap();
    (service, store, Path::parse("in/50% a+b&c.csv").unwrap())
}

fn store_with(keys: Value) -> landfall_core::Result<DbfsStore> {
    DbfsStore::new(&crate::connection::Connection::with_keys(&keys)?)
}

#[track_caller]
fn assert_fails<T>(result: object_store::Result<T>, class: ErrorClass, words: &str) {
    let error = match result.err().expect("it should have failed") {
        StoreError::Generic { source, .. } => source.downcast::<Error>().unwrap(),
        other => panic!("{other}"),
    };
    assert!(
        error.class == class && error.to_string().contains(words) && !error.to_string().contains(TOKEN),
        "{error:?}"
    );
}

#[tokio::test]
async fn large_file_goes_up_and_down_in_order_through_throttling_and_outages() {
    let (service, store, path) = start();
    let bytes = (0..251).collect::<Vec<u8>>().repeat(10_000);
    for call in ["create", "add-block", "close", "move", "read", "get-status"] {
        service.inject(call, &[THROTTLED, Fault::Refuse((500, "INTERNAL_ERROR"))]);
    }
    let mut upload = store.put_multipart(&path).await.unwrap();
    let parts: Vec<_> = bytes.chunks(1_200_000).map(|part| upload.put_part(part.to_vec().into())).collect();
    try_join_all(parts.into_iter().rev()).await.unwrap();
    assert!(matches!(store.head(&path).await, Err(StoreError::NotFound { .. })));
    upload.complete().await.unwrap();
    assert!(store.get_range(&path, 3..2_400_000).await.unwrap() == bytes[3..2_400_000]);
    assert_eq!(
        store.list_with_delimiter(path.parent().as_ref()).await.unwrap().objects,
        [store.head(&path).await.unwrap()]
    );
}

#[tokio::test]
async fn lost_answers_neither_double_a_block_nor_fail_a_move() {
    let (service, store, path) = start();
    let create = || store.put_opts(&path, "abc".into(), PutMode::Create.into());
    service.inject("add-block", &[Fault::LoseAnswer]);
    assert_fails(create().await, ErrorClass::Transient, "stored twice");
    assert_eq!(store.list(None).count().await, 0);

    service.inject("close", &[Fault::LoseAnswer]);
    service.inject("move", &[Fault::LoseAnswer]);
    create().await.unwrap();
    service.inject("move", &[Fault::LoseAnswer]);
    assert!(matches!(create().await, Err(StoreError::AlreadyExists { .. })));
    assert_eq!(store.list(None).count().await, 1);
}

#[tokio::test]
async fn rename_makes_folders_and_overwrites_only_when_asked() {
    let (_service, store, path) = start();
    let copy = Path::from("in/copy");
    let moved = Path::from("done/2026/file");
    store.put(&path, "old".into()).await.unwrap();
    store.copy(&path, &copy).await.unwrap();
    store.rename_if_not_exists(&copy, &moved).await.unwrap();
    store.put(&path, "new".into()).await.unwrap();
    assert!(matches!(store.rename_if_not_exists(&path, &moved).await, Err(StoreError::AlreadyExists { .. })));
    store.rename(&path, &moved).await.unwrap();
    assert_eq!(store.get(&moved).await.unwrap().bytes().await.unwrap(), "new");
    assert!(store.list_with_delimiter(Some(&"in".into())).await.unwrap().objects.is_empty());
    store.server.remove_folder(&"done".into()).await.unwrap();
    assert!(matches!(store.list_with_delimiter(Some(&"done".into())).await, Err(StoreError::NotFound { .. })));
}

#[tokio::test]
async fn conditional_read_fails_if_the_file_is_replaced_meanwhile() {
    let (_service, store, path) = start();
    let if_match = store.put(&path, "old".into()).await.unwrap().e_tag;
    let begun = store.get_opts(&path, GetOptions { if_match, ..GetOptions::default() }).await.unwrap();
    store.put(&path, "new".into()).await.unwrap();
    assert!(matches!(begun.bytes().await, Err(StoreError::Precondition { .. })));
}

#[tokio::test]
async fn refusals_are_told_apart() {
    let (service, store, path) = start();
    store.put(&path, "abc".into()).await.unwrap();
    let denied = Fault::Refuse((403, "PERMISSION_DENIED"));
    for (faults, class, words) in [
        (&[THROTTLED; 7][..], ErrorClass::Transient, "limiting requests"),
        (&[denied], ErrorClass::Setup, "permission denied"),
        (&[Fault::Refuse((403, ""))], ErrorClass::Setup, "the token was refused"),
        (&[Fault::Refuse((302, ""))], ErrorClass::Setup, "not that of the DBFS API"),
        (&[Fault::Refuse((400, "INVALID_PARAMETER_VALUE"))], ErrorClass::Setup, "INVALID_PARAMETER_VALUE"),
    ] {
        service.inject("list", faults);
        assert_fails(store.list_with_delimiter(None).await, class, words);
    }
    service.inject("read", &[denied]);
    assert_fails(store.get_range(&path, 0..1).await, ErrorClass::File, "permission denied");
    let stranger = store_with(json!({"host": service.keys()["host"], "token": "expired"})).unwrap();
    assert_fails(stranger.head(&path).await, ErrorClass::Setup, "the token was refused");
}

#[tokio::test]
async fn unknown_name_and_refused_and_silent_ports_are_told_apart() {
    let head = async |host: String| {
        store_with(json!({"host": host, "token": TOKEN, "timeout": "1s"})).unwrap().head(&"file".into()).await
    };
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let host = format!("http://{}", socket.local_addr().unwrap());
    assert_fails(head(host.clone()).await, ErrorClass::Transient, "refused the connection");
    let _listener = socket.listen(8).unwrap();
    assert_fails(head(host).await, ErrorClass::Transient, "did not answer in time");

    // A label this long fits in no DNS query, so none is sent; nor may a proxy be asked.
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let error = client.get(format!("http://{}.invalid", "x".repeat(70))).send().await.unwrap_err();
    assert!(super::api::unreached(&error).to_string().contains("the host name is unknown"), "{error:?}");
}

#[test]
fn mistakes_in_a_connection_name_their_key() {
    for (keys, words) in [
        (json!({"token": TOKEN}), "connections.test.host: a dbfs: URL needs"),
        (json!({"host": "example.invalid", "tokn": TOKEN}), "the nearest known key is `token`"),
        (json!({"host": "http://example.invalid", "token": TOKEN}), "must begin with https://"),
    ] {
        let message = store_with(keys).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    let store = store_with(json!({"host": "example.invalid/?o=12", "token": TOKEN})).unwrap();
    assert_eq!(format!("{store:?}"), "FileStore(DBFS at https://example.invalid)");
}
