use landfall_core::ErrorClass;

use super::{proxy::Fault, sites::Site, *};

const MIB: usize = 1 << 20;

pub async fn a_download_resumes_after_each_cut(site: Site) {
    let bytes = numbered(24 * MIB);
    let version = put(&site.place(), "a", bytes.clone()).await;
    let (site, proxy) = site.proxied().await;
    // More than object_store's own retries can make up for.
    proxy.traffic().faults.extend([(3 * MIB, Fault::Cut); 7]);
    assert!(read_rest(file(open(&site.place(), &version).await)).await.unwrap() == bytes);
    assert!(proxy.traffic().faults.is_empty());
    // To start again each time would take 45 MiB, and no cut would have let it get further than the one before.
    assert!(proxy.traffic().answered_bytes < 45 * MIB, "{}", proxy.traffic().answered_bytes);
}

pub async fn a_download_resumes_after_a_stall(site: Site) {
    let bytes = numbered(4 * MIB);
    let version = put(&site.place(), "a", bytes.clone()).await;
    let (site, proxy) = site.impatient().proxied().await;
    proxy.traffic().faults.push_back((2 * MIB, Fault::Stall));
    assert!(read_rest(file(open(&site.place(), &version).await)).await.unwrap() == bytes);
    assert!(proxy.traffic().faults.is_empty());
}

pub async fn a_resumed_download_refuses_another_version(site: Site) {
    let bytes = numbered(24 * MIB);
    let version = put(&site.place(), "a", bytes.clone()).await;
    let (proxied, proxy) = site.proxied().await;
    // Further on than is read ahead, so that the cut comes after the change.
    proxy.traffic().faults.push_back((22 * MIB, Fault::Cut));
    let file = file(open(&proxied.place(), &version).await);
    put(&site.place(), "a", vec![0; bytes.len() + 1]).await;
    let error = read_rest(file).await.map(|bytes| bytes.len()).unwrap_err();
    assert!(error.class == ErrorClass::Transient && error.to_string().contains("changed"), "{error}");
}

pub async fn a_silent_server_is_a_transient_error(site: Site) {
    let (site, proxy) = site.impatient().proxied().await;
    proxy.traffic().is_silent = true;
    let error = site.place().stat("a").await.unwrap_err();
    assert!(error.class == ErrorClass::Transient && error.to_string().contains("127.0.0.1"), "{error}");
}

pub async fn a_prefetch_gives_only_listed_versions_and_stays_within_its_bytes(site: Site) {
    const FILE_BYTES: usize = 100_000;
    let place = site.place();
    let mut versions = Vec::new();
    for number in 0..12 {
        versions.push(put(&place, &number.to_string(), vec![number; FILE_BYTES]).await);
    }
    put(&place, "1", "another version").await;
    place.store().delete(&place.location("2").unwrap()).await.unwrap();
    let (site, proxy) = site.proxied().await;
    let fetched = prefetched(&site.place(), &versions, 3 * FILE_BYTES, 4).await;
    assert!(fetched == [Some(vec![0; FILE_BYTES]), None, None, Some(vec![3; FILE_BYTES])]);
    // Two files were read and at most two more begun. DBFS sends them in base 64.
    assert!(proxy.traffic().answered_bytes < 6 * FILE_BYTES, "{}", proxy.traffic().answered_bytes);
}
