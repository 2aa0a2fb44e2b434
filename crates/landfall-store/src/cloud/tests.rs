//! What no emulator does, against stand-ins written from the services' references.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use chrono::{TimeDelta, Utc};
use landfall_core::{ErrorClass, options::from_value};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use crate::{Locator, Opened, Place, Tidied};

struct Request {
    method: String,
    target: String,
    /// The names of the headers are in lower case.
    headers: HashMap<String, String>,
    body: String,
}

/// A status, header lines and a body.
type Answer = (u16, String, String);

/// Returns the server's URL.
async fn serve(answer: impl Fn(Request) -> Answer + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            let first_line = lines.next_line().await.unwrap().unwrap();
            let mut words = first_line.split(' ').map(str::to_owned);
            let method = words.next().unwrap();
            let target = words.next().unwrap();
            let mut headers = HashMap::new();
            while let Some((name, value)) = lines.next_line().await.unwrap().unwrap().split_once(": ") {
                headers.insert(name.to_lowercase(), value.to_owned());
            }
            let mut stream = lines.into_inner();
            let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).await.unwrap();
            let is_head = method == "HEAD";
            let (status, headers, body) =
                answer(Request { method, target, headers, body: String::from_utf8(body).unwrap() });
            // GCS gives no length for an object that is stored with an encoding, so that answer ends with its connection.
            let has_length = !headers.contains("x-goog-stored-content-encoding");
            let length = if has_length { format!("content-length: {}\r\n", body.len()) } else { String::new() };
            let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{length}");
            let body = if is_head { "" } else { &body };
            let response = format!("{head}{headers}\r\n{body}");
            // A client may leave one answer unread while it waits for the next.
            tokio::spawn(async move { stream.write_all(response.as_bytes()).await });
        }
    });
    url
}

fn place(address: &str, keys: Value) -> Place {
    let connection = ("test".to_owned(), from_value(&keys).unwrap());
    Locator::new("/".as_ref(), vec![connection]).unwrap().folder(address, Some("test")).unwrap()
}

fn s3_keys(url: &str) -> Value {
    json!({"endpoint": url, "allow_http": true, "access_key_id": "own", "secret_access_key": "secret"})
}

fn gcs_keys(url: &str) -> Value {
    let account = json!({
        "gcs_base_url": url, "disable_oauth": true, "client_email": "", "private_key": "", "private_key_id": "",
    });
    json!({"service_account_key": account.to_string()})
}

fn object(generation: u32) -> Answer {
    let time = "last-modified: Mon, 01 Jan 2024 00:00:00 GMT";
    (200, format!("etag: \"e{generation}\"\r\nx-goog-generation: {generation}\r\n{time}\r\n"), generation.to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_is_overwritten_just_as_it_is_deleted_or_moved_stays() {
    for scheme in ["s3", "gs", "az"] {
        // The sender gets in just ahead of the first two deletes. 0 stands for no object.
        let generation = Arc::new(Mutex::new(1));
        let stored = generation.clone();
        let url = serve(move |request| {
            let mut generation = stored.lock().unwrap();
            if request.method != "DELETE" {
                return object(*generation);
            }
            *generation = 3.min(*generation + 1);
            let (header, current) = match scheme {
                "gs" => ("x-goog-if-generation-match", generation.to_string()),
                _ => ("if-match", format!("\"e{generation}\"")),
            };
            if request.headers.get(header).is_some_and(|wanted| *wanted != current) {
                return (412, String::new(), String::new());
            }
            *generation = 0;
            (204, String::new(), String::new())
        })
        .await;
        let keys = match scheme {
            "s3" => s3_keys(&url),
            "gs" => gcs_keys(&url),
            _ => json!({"endpoint": url, "allow_http": true, "account_name": "a", "access_key": "a2V5"}),
        };
        let place = place(&format!("{scheme}://bucket/in"), keys);
        let archive = tempfile::tempdir().unwrap();
        let current = async || place.stat("a").await.unwrap().unwrap();

        assert_eq!(place.remove(&current().await, None).await, Ok(Tidied::Changed), "{scheme}");
        let moved = place.relocate(&current().await, None, &Place::local(archive.path().into()), "a").await;
        assert_eq!(moved, Ok(Tidied::Changed), "{scheme}");
        assert_eq!(std::fs::read_to_string(archive.path().join("a")).unwrap(), "2");
        assert_eq!(*generation.lock().unwrap(), 3, "{scheme}");
        assert_eq!(place.remove(&current().await, None).await, Ok(Tidied::Done), "{scheme}");
        assert_eq!(*generation.lock().unwrap(), 0, "{scheme}");
    }
}

#[tokio::test]
async fn a_store_that_refuses_conditions_on_deletes_is_still_tidied() {
    let deletes = Arc::new(Mutex::new(0));
    let counted = deletes.clone();
    let url = serve(move |request| match &*request.method {
        "DELETE" if request.headers.contains_key("if-match") => (501, String::new(), String::new()),
        "DELETE" => {
            *counted.lock().unwrap() += 1;
            (204, String::new(), String::new())
        }
        _ => object(1),
    })
    .await;
    let place = place("s3://bucket/in", s3_keys(&url));
    assert_eq!(place.remove(&place.stat("a").await.unwrap().unwrap(), None).await, Ok(Tidied::Done));
    assert_eq!(*deletes.lock().unwrap(), 1);
}

#[tokio::test]
async fn a_role_is_assumed_with_the_keys_and_renewed_before_it_ends() {
    let signers = Arc::new(Mutex::new(Vec::new()));
    let seen = signers.clone();
    let url = serve(move |request| {
        let mut signers = seen.lock().unwrap();
        let key_id = request.headers["authorization"].split(['=', '/']).nth(1).unwrap();
        let token = request.headers.get("x-amz-security-token").map_or("none", String::as_str);
        signers.push(format!("{} {key_id} {token}", request.method));
        if request.method != "POST" {
            return object(1);
        }
        if !request.body.contains("Action=AssumeRole") || !request.body.contains("role%2Freader") {
            return (403, String::new(), "<Error><Code>AccessDenied</Code><Message>hunter2</Message></Error>".into());
        }
        let number = signers.len();
        let end = (Utc::now() + TimeDelta::minutes(if number == 1 { 4 } else { 60 })).to_rfc3339();
        let credentials = format!(
            "<AssumeRoleResponse><Credentials><AccessKeyId>role{number}</AccessKeyId><Expiration>{end}</Expiration>
             <SecretAccessKey>s</SecretAccessKey><SessionToken>t{number}</SessionToken></Credentials></AssumeRoleResponse>"
        );
        (200, String::new(), credentials)
    })
    .await;
    let as_role = |role: &str| {
        let mut keys = s3_keys(&url);
        keys["role_arn"] = format!("arn:aws:iam::1:role/{role}").into();
        place("s3://bucket/in", keys)
    };
    let reader = as_role("reader");
    for _ in 0..3 {
        reader.stat("a").await.unwrap();
    }
    let expected = ["POST own none", "HEAD role1 t1", "POST own none", "HEAD role3 t3", "HEAD role3 t3"];
    assert_eq!(*signers.lock().unwrap(), expected);

    let error = as_role("other").stat("a").await.unwrap_err();
    assert_eq!(error.class, ErrorClass::Setup);
    assert!(error.to_string().contains("role/other") && error.to_string().contains("(AccessDenied)"), "{error}");
    assert!(!error.to_string().contains("hunter2"), "{error}");
    assert_eq!(signers.lock().unwrap()[expected.len()..], ["POST own none"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_object_is_read_whole_from_a_store_that_ignores_ranges() {
    let text = "0123456789".repeat(500_000);
    let served = text.clone();
    let url = serve(move |request| match request.headers.contains_key("range") {
        true => object(1),
        false => (200, object(1).1, served.clone()),
    })
    .await;
    let place = place("s3://bucket/in", s3_keys(&url)).with_read_ahead(4 << 20);
    assert!(read(&place, "a").await.unwrap() == text);
}

#[tokio::test]
async fn a_store_that_says_to_slow_down_is_asked_about_half_as_many_files() {
    let has_refused = AtomicBool::new(false);
    let url = serve(move |_| match has_refused.swap(true, Relaxed) {
        false => (503, String::new(), String::new()),
        true => object(1),
    })
    .await;
    let place = place("s3://bucket/in", s3_keys(&url));
    assert!(place.in_turn(|| Box::pin(place.stat("a"))).await.unwrap().is_some());
    let begun = AtomicUsize::new(0);
    let endless = || {
        place.in_turn::<()>(|| {
            begun.fetch_add(1, Relaxed);
            Box::pin(std::future::pending())
        })
    };
    let mut turns: Vec<_> = (0..128).map(|_| Box::pin(tokio::task::unconstrained(endless()))).collect();
    for turn in &mut turns {
        assert!(futures::poll!(turn).is_pending());
    }
    assert_eq!(begun.load(Relaxed), 64);
}

/// Answers as GCS does for an object of six bytes that has `Content-Encoding: gzip`.
fn encoded_object(is_unpacked: bool, stored: &str) -> Answer {
    let always = "x-goog-stored-content-encoding: gzip\r\nx-goog-stored-content-length: 6\r\n";
    let headers = format!("{always}{}", object(1).1);
    match is_unpacked {
        true => (200, headers.replace("etag: ", "etag: W/"), "the unpacked text".to_owned()),
        false => (200, format!("{headers}content-encoding: gzip\r\n"), stored.to_owned()),
    }
}

async fn read(place: &Place, path: &str) -> std::io::Result<String> {
    let version = place.stat(path).await?.unwrap();
    let place = place.clone();
    let read = tokio::task::spawn_blocking(move || match place.open(&version)? {
        Opened::File(file) => std::io::read_to_string(file),
        _ => panic!("the file did not open"),
    });
    read.await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_gcs_would_unpack_is_read_and_moved_as_it_is_stored() {
    let changes = Arc::new(Mutex::new(Vec::new()));
    let seen = changes.clone();
    let url = serve(move |request| {
        let mut changes = seen.lock().unwrap();
        let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
        match &*request.method {
            "PUT" => changes.push(format!("PUT {} {}", header("content-encoding"), request.body)),
            "DELETE" => changes.push(format!("DELETE {}", header("x-goog-if-generation-match"))),
            _ if request.target.ends_with("copy") && changes.is_empty() => return (404, String::new(), String::new()),
            _ => return encoded_object(header("accept-encoding") != "gzip", "packed"),
        }
        object(1)
    })
    .await;
    let place = place("gs://bucket/in", gcs_keys(&url));
    assert_eq!(read(&place, "a").await.unwrap(), "packed");
    let version = place.stat("a").await.unwrap().unwrap();
    assert_eq!(place.relocate(&version, None, &place, "copy").await, Ok(Tidied::Done));
    assert_eq!(*changes.lock().unwrap(), ["PUT gzip packed", "DELETE 1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_comes_unpacked_or_longer_than_listed_is_an_error() {
    for (is_unpacked, words) in [(true, "no-transform"), (false, "more than the 6 bytes")] {
        let url =
            serve(move |request| encoded_object(is_unpacked && request.method == "GET", "packed, and more")).await;
        let error = read(&place("gs://bucket/in", gcs_keys(&url)), "a").await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bucket_is_asked_in_the_region_that_it_names_unless_one_is_set() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let url = serve(move |request| {
        let region = request.headers["authorization"].split('/').nth(2).unwrap();
        seen.lock().unwrap().push(format!("{} {region}", request.method));
        if region != "eu-north-1" {
            return (301, "x-amz-bucket-region: eu-north-1\r\n".to_owned(), String::new());
        }
        assert!(request.method != "DELETE" || request.headers.contains_key("if-match"));
        object(1)
    })
    .await;
    let found = place("s3://bucket/in", s3_keys(&url));
    assert_eq!(found.remove(&found.stat("a").await.unwrap().unwrap(), None).await, Ok(Tidied::Done));
    assert_eq!(
        *requests.lock().unwrap(),
        ["HEAD us-east-1", "HEAD eu-north-1", "HEAD eu-north-1", "DELETE eu-north-1"]
    );

    let mut keys = s3_keys(&url);
    keys["region"] = "us-west-2".into();
    let error = place("s3://bucket/in", keys).stat("a").await.unwrap_err();
    assert!(error.to_string().contains("in another region"), "{error}");
}
