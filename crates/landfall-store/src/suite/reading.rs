use landfall_core::ErrorClass;

use super::{sites::Site, *};

pub async fn only_the_listed_version_opens(site: Site) {
    let place = site.place();
    let empty = put(&place, "a.csv", "").await;
    assert_eq!(listed(&place, Selection::default()).await.unwrap(), std::slice::from_ref(&empty));
    assert_eq!(read_rest(file(open(&place, &empty).await)).await.unwrap(), b"");
    let next = put(&place, "a.csv", "one").await;
    assert!(matches!(open(&place, &empty).await, Ok(Opened::Changed(now)) if now == next));
    if let Some(etag) = &next.etag {
        assert!(!etag.contains('"'));
        let of_one_size = put(&place, "a.csv", "two").await;
        assert!(matches!(open(&place, &next).await, Ok(Opened::Changed(now)) if now == of_one_size));
    }
    place.store().delete(&place.location("a.csv").unwrap()).await.unwrap();
    assert!(matches!(open(&place, &next).await, Ok(Opened::Gone)));
    assert_eq!(place.stat("a.csv").await, Ok(None));
}

pub async fn a_change_during_a_read_never_mixes_versions(site: Site) {
    // More than is read ahead.
    let place = site.place();
    let bytes = numbered(16 << 20);
    let file = file(open(&place, &put(&place, "a", bytes.clone()).await).await);
    put(&place, "a", vec![0; bytes.len() + 1]).await;
    match read_rest(file).await {
        Ok(read) => assert!(read == bytes),
        Err(error) => assert!(error.class == ErrorClass::Transient && error.to_string().contains("changed"), "{error}"),
    }
}

pub async fn the_start_of_a_grown_file_is_read(site: Site) {
    let place = site.place();
    let open_live = |version: &FileVersion, offset: u64| {
        let place = place.clone();
        let version = version.clone();
        blocking(move || place.open_live(&version, offset))
    };
    let empty = put(&place, "log", "").await;
    let version = put(&place, "log", "one\n").await;
    put(&place, "log", "one\ntwo\n").await;
    assert_eq!(read_rest(file(open_live(&version, 0).await)).await.unwrap(), b"one\n");
    assert_eq!(read_rest(file(open_live(&empty, 0).await)).await.unwrap(), b"");
    assert_eq!(read_rest(file(open_live(&version, 2).await)).await.unwrap(), b"e\n");
    assert_eq!(read_rest(file(open_live(&version, 4).await)).await.unwrap(), b"");
    let shorter = put(&place, "log", "1\n").await;
    assert!(matches!(open_live(&version, 0).await, Ok(Opened::Changed(now)) if now == shorter));
}
