//! What only buckets have.

use std::time::Duration;

use landfall_core::ErrorClass;
use object_store::{Attribute, Attributes};
use serde_json::json;

use super::{
    proxy::{Fault, Proxy},
    sites::{Site, variable},
    *,
};
use crate::{Horizon, Tidied};

/// Writes straight into the open bucket, since object_store cannot write such keys.
async fn put_raw(site: &Site, encoded_path: &str, body: &'static str) {
    let url = format!("{}/{encoded_path}", site.address.replace("gs:/", &variable("S3_ENDPOINT")));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.put(url).header("content-length", body.len()).body(body).send().await.unwrap().error_for_status().unwrap();
}

#[tokio::test]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn an_unusable_key_is_reported_and_the_listing_goes_on() {
    let site = sites::gcs();
    put_all(&site.place(), &["a.csv", "z.csv"]).await;
    put_raw(&site, "two%0Alines.csv", "x").await;
    let batches: Vec<_> = site.place().list(Arc::default()).collect().await;
    let [Err(error), Ok(files)] = &batches[..] else { panic!("{batches:?}") };
    assert!(error.to_string().contains(r#""two\nlines.csv""#) && files.len() == 2, "{batches:?}");
    assert_eq!(paths(&site.place(), including("?.csv")).await, ["a.csv", "z.csv"]);
}

#[tokio::test]
#[ignore = "needs MinIO and Azurite: run tests/with-servers"]
async fn folder_markers_are_not_files() {
    let site = sites::gcs();
    for marker in ["", "bare/", "in/", "in_$folder$", "in/empty.csv"] {
        put_raw(&site, marker, "").await;
    }
    assert_eq!(paths(&site.place(), Selection::default()).await, ["in/empty.csv"]);
    assert_eq!(paths(&site.place(), including("*/*")).await, ["in/empty.csv"]);

    let place = sites::azure().place();
    put(&place, "in", "").await;
    put_all(&place, &["in.csv", "in/a.csv"]).await;
    assert_eq!(paths(&place, Selection::default()).await, ["in.csv", "in/a.csv"]);
    assert_eq!(paths(&place, including("*")).await, ["in.csv"]);
}

#[tokio::test]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn only_what_may_match_is_asked_for() {
    let (site, proxy) = sites::s3().proxied().await;
    let place = site.place();
    put_all(&place, &["In/2023/a", "In/2024/x/b", "In/2024/y/c", "out/2024/d"]).await;
    proxy.traffic().asked.clear();
    let requests = || {
        let asked = String::from_utf8(std::mem::take(&mut proxy.traffic().asked)).unwrap();
        asked.lines().filter(|line| line.starts_with("GET")).map(str::to_owned).collect::<Vec<_>>()
    };
    let dates = Some("2024-03-01T00:00:00".parse().unwrap()..="2024-03-04T00:00:00".parse().unwrap());
    let dated = Selection { horizon: Horizon { after: None, dates }, ..including("in/{yyyy}/**") };
    assert_eq!(paths(&place, dated).await, ["In/2024/x/b", "In/2024/y/c"]);
    let asked = requests();
    assert!(asked.len() == 3 && asked[2].contains("%2FIn%2F2024%2F ") && !asked[2].contains("delimiter"), "{asked:?}");

    let horizon = Horizon { after: Some("In/2024/y/c".into()), dates: None };
    assert_eq!(paths(&place, Selection { horizon, ..Selection::default() }).await, ["out/2024/d"]);
    assert!(matches!(&requests()[..], [only] if only.contains("start-after=")));
}

#[tokio::test]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn a_slow_download_outlasts_every_timeout_in_one_request() {
    let bytes = numbered(2 << 20);
    let site = sites::s3();
    let version = put(&site.place(), "a", bytes.clone()).await;
    let (site, proxy) = site.impatient().with("timeout", 1).proxied().await;
    proxy.traffic().faults.extend([(100_000, Fault::Pause(Duration::from_millis(250))); 10]);
    assert!(read_rest(file(open(&site.place(), &version).await)).await.unwrap() == bytes);
    assert_eq!(String::from_utf8_lossy(&proxy.traffic().asked).matches("GET /").count(), 1);
}

#[tokio::test]
#[ignore = "needs MinIO and Azurite: run tests/with-servers"]
async fn each_failure_has_its_own_remedy_and_shows_no_secret() {
    let s3 = sites::s3();
    let azure = sites::azure();
    // Bound, so that nothing else can take the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("http://{}", closed.local_addr().unwrap());
    let mut signed = azure.with("sas_token", "sv=2022-11-02&sp=rl&sr=c&se=2001-01-01&sig=hunter2");
    signed.keys.as_object_mut().unwrap().remove("access_key");
    let mut unsigned = s3.clone();
    unsigned.keys = json!({"endpoint": variable("S3_ENDPOINT"), "allow_http": true, "skip_signature": true});
    for (site, class, expected) in [
        (s3.with("endpoint", &*closed), ErrorClass::Transient, "cannot reach 127.0.0.1"),
        (
            s3.with("secret_access_key", "hunter2"),
            ErrorClass::Setup,
            "credentials were refused (SignatureDoesNotMatch)",
        ),
        (s3.with("access_key_id", "hunter2"), ErrorClass::Setup, "credentials were refused (InvalidAccessKeyId)"),
        (unsigned, ErrorClass::Setup, "permission denied (AccessDenied)"),
        (azure.with("access_key", "hunter22"), ErrorClass::Setup, "`access_key` or `sas_token`"),
        (signed.with("endpoint", &*closed), ErrorClass::Transient, "cannot reach"),
        (signed, ErrorClass::Setup, "`access_key` or `sas_token`"),
    ] {
        let error = listed(&site.place(), Selection::default()).await.unwrap_err();
        assert!(error.class == class && error.to_string().contains(expected), "{error:?}");
        assert!(!format!("{error} {:?} {:?}", site.place(), site.locator()).contains("hunter2"), "{error}");
    }
}

// MinIO ignores the condition, so S3 and GCS have only their stand-ins.
#[tokio::test]
#[ignore = "needs Azurite: run tests/with-servers"]
async fn a_blob_that_is_overwritten_between_the_look_and_the_delete_stays() {
    let site = sites::azure();
    let loaded = put(&site.place(), "a", "old").await;
    let (proxied, proxy) = site.proxied().await;
    proxy.traffic().faults.push_back((1, Fault::Pause(Duration::from_secs(3))));
    let overwrite = async {
        while proxy.traffic().answered_bytes == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        put(&site.place(), "a", "new").await;
    };
    let place = proxied.place();
    assert_eq!(tokio::join!(place.remove(&loaded, None), overwrite).0, Ok(Tidied::Changed));
    assert!(String::from_utf8_lossy(&proxy.traffic().asked).contains("DELETE /"));
    assert_eq!(bytes_at(&site.place(), "a").await, b"new");
}

#[tokio::test]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn every_request_is_made_as_the_role_that_is_named_beside_the_keys() {
    let (site, proxy) = sites::s3().with("role_arn", "arn:aws:iam::1:role/reader").proxied().await;
    let place = site.place();
    let version = put(&place, "a", "one").await;
    assert_eq!(bytes_at(&place, "a").await, b"one");
    assert_eq!(place.remove(&version, None).await, Ok(Tidied::Done));
    let asked = String::from_utf8_lossy(&proxy.traffic().asked).into_owned();
    assert_eq!(asked.matches("Action=AssumeRole").count(), 1);
    assert_eq!(asked.matches(&format!("Credential={}/", variable("S3_KEY_ID"))).count(), 1);
    assert_eq!(asked.matches("x-amz-security-token: ").count(), asked.matches(" HTTP/1.1").count() - 1);
}

/// Returns how many GET requests were made since the last call, and how many requests named an ETag.
fn count_gets(proxy: &Proxy) -> (usize, usize) {
    let asked = String::from_utf8(std::mem::take(&mut proxy.traffic().asked)).unwrap();
    (asked.matches("GET /").count(), asked.matches("if-match: ").count())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn a_small_object_that_is_fetched_ahead_takes_one_request() {
    let site = sites::s3();
    put_all(&site.place(), &Vec::from_iter((0..150).map(|number| number.to_string()))).await;
    let versions = listed(&site.place(), Selection::default()).await.unwrap();
    let (site, proxy) = site.proxied().await;
    assert_eq!(prefetched(&site.place(), &versions, 1 << 20, 150).await, vec![Some(b"x".to_vec()); 150]);
    assert_eq!(String::from_utf8_lossy(&proxy.traffic().asked).matches(" HTTP/1.1").count(), 150);
    assert_eq!(count_gets(&proxy), (150, 150));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn a_large_object_comes_in_ranges_of_one_version_unless_it_is_encoded() {
    let site = sites::s3();
    let direct = site.place();
    let bytes = numbered((24 << 20) + 1);
    let version = put(&direct, "a", bytes.clone()).await;
    let (proxied, proxy) = site.proxied().await;
    let place = proxied.place().with_read_ahead(4 << 20);
    assert!(read_rest(file(open(&place, &version).await)).await.unwrap() == bytes);
    assert_eq!(count_gets(&proxy), (25, 25));

    let encoding = Attributes::from_iter([(Attribute::ContentEncoding, "gzip")]);
    direct.store().put_opts(&direct.location("b").unwrap(), bytes.clone().into(), encoding.into()).await.unwrap();
    let encoded = direct.stat("b").await.unwrap().unwrap();
    assert!(read_rest(file(open(&place, &encoded).await)).await.unwrap() == bytes);
    assert_eq!(count_gets(&proxy), (1, 1));

    proxy.traffic().faults.extend([(3 << 20, Fault::Cut); 7]);
    assert!(read_rest(file(open(&place, &version).await)).await.unwrap() == bytes);
    assert!(proxy.traffic().faults.is_empty());

    let mut begun = file(open(&place, &version).await);
    let begun = blocking(move || begun.read(&mut [0]).map(|_| begun).map_err(Error::from_read)).await.unwrap();
    put(&direct, "a", vec![0; bytes.len()]).await;
    let error = read_rest(begun).await.map(|bytes| bytes.len()).unwrap_err();
    assert!(error.class == ErrorClass::Transient && error.to_string().contains("changed"), "{error}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs MinIO: run tests/with-servers"]
async fn requests_that_are_signed_anew_for_a_region_are_accepted() {
    let refusal = "HTTP/1.1 301 X\r\nx-amz-bucket-region: eu-north-1\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";
    for is_unsigned in [false, true] {
        let (site, proxy) = sites::s3().with("unsigned_payload", is_unsigned).proxied().await;
        proxy.traffic().faults.push_back((1, Fault::Answer(refusal)));
        let place = site.place();
        assert_eq!(place.stat("a").await, Ok(None));
        let version = put(&place, "50% a", numbered(9 << 20)).await;
        let folder = tempfile::tempdir().unwrap();
        let local = Place::local(folder.path().into());
        assert_eq!(place.relocate(&version, None, &local, "b").await, Ok(Tidied::Done));
        let version = local.stat("b").await.unwrap().unwrap();
        assert_eq!(local.relocate(&version, None, &place, "c").await, Ok(Tidied::Done));
        assert_eq!(paths(&place, Selection::default()).await, ["c"]);
        assert_eq!(String::from_utf8_lossy(&proxy.traffic().asked).matches("/us-east-1/").count(), 1);
    }
}
