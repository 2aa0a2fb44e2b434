use landfall_core::{ErrorClass, Patterns};

use super::{sites::Site, *};
use crate::{Horizon, Target, Tidied, place::FILES_PER_BATCH};

pub async fn a_long_listing_comes_in_batches(site: Site) {
    let place = site.place();
    let mut expected: Vec<_> = (0..FILES_PER_BATCH + 10).map(|number| format!("many/{number:04}.csv")).collect();
    expected.extend(["many0.csv".to_owned(), "z/last.csv".to_owned()]);
    put_all(&place, &expected).await;
    let sizes: Vec<_> = place.list(Arc::default()).map(|batch| batch.unwrap().len()).collect().await;
    assert_eq!(sizes, [FILES_PER_BATCH, 12]);
    assert_eq!(paths(&place, Selection::default()).await, expected);
    assert_eq!(paths(&place, including("*/*")).await.len(), expected.len() - 1);
    let excluding = Selection { exclude: patterns("MANY/"), ..Selection::default() };
    assert_eq!(paths(&place, excluding).await, ["many0.csv", "z/last.csv"]);
    let horizon = Horizon { after: Some("many/0004.csv".into()), dates: None };
    assert_eq!(paths(&place, Selection { horizon, ..Selection::default() }).await, expected[5..]);
}

pub async fn odd_names_work_in_addresses_and_listings(site: Site) {
    let [place, done] = site.places(["50% #1 [я]", "done?"]);
    let names = [" lead.csv", "50% [x].csv", "a%20b.csv", "a+b&c=<'d'>.csv", "what?#.csv", "заказы/注文 {1}.csv"];
    for name in names {
        put(&place, name, name).await;
    }
    let (located, target) = site.locator().locate(&place.url(), Some("test")).unwrap();
    assert_eq!((located.name().as_str(), target), ("50% #1 [я]", Target::Folder));
    let files = listed(&located, Selection::default()).await.unwrap();
    assert_eq!(files.iter().map(|file| &file.path).collect::<Vec<_>>(), names);
    for version in &files {
        assert_eq!(place.stat(&version.path).await.unwrap().as_ref(), Some(version));
        assert_eq!(place.relocate(version, None, &done, &version.path).await, Ok(Tidied::Done));
        assert_eq!(bytes_at(&done, &version.path).await, version.path.as_bytes());
    }
    assert_eq!(all_names(&place).await, [""; 0]);
}

pub async fn an_address_names_a_folder_a_file_or_a_pattern(site: Site) {
    put_all(&site.place(), &["a.csv", "a.csv.bak", "plain", "in/b.csv", "in/c.txt", "t.parquet/0", "t.parquet/_OK"])
        .await;
    for (address, expected) in [
        ("a.csv", &["a.csv"][..]),
        ("plain", &["plain"]),
        ("in", &["b.csv", "c.txt"]),
        ("in/*.CSV", &["b.csv"]),
        ("**/?.csv", &["a.csv", "in/b.csv"]),
        ("t.parquet/", &["0"]),
        ("t.parquet", if site.place().local_path().is_some() { &["0"] } else { &["t.parquet/0"] }),
    ] {
        let (place, target) = site.locator().locate(&format!("{}/{address}", site.address), Some("test")).unwrap();
        let selection = match target {
            Target::Folder => Selection::default(),
            Target::File(name) => Selection { only: Some(name), ..Selection::default() },
            Target::Pattern(pattern) => including(&pattern),
        };
        let exclude_names = Patterns::new(&["_*".into()]).unwrap();
        let files = listed(&place, Selection { exclude_names, ..selection }).await.unwrap();
        assert_eq!(files.iter().map(|file| &file.path).collect::<Vec<_>>(), expected, "{address}");
        assert_eq!(bytes_at(&place, &files[0].path).await, b"x", "{address}");
    }
    let [root_is_a_file, _] = site.places(["plain", ""]);
    let version = listed(&root_is_a_file, Selection::default()).await.unwrap().remove(0);
    assert_eq!(read_rest(file(open(&root_is_a_file, &version).await)).await.unwrap(), b"x");
    assert_eq!(root_is_a_file.remove(&version, None).await, Ok(Tidied::Done));
    assert_eq!(root_is_a_file.remove(&version, None).await, Ok(Tidied::Gone));
}

pub async fn a_horizon_shortens_the_listing(site: Site) {
    let place = site.place();
    let all = ["2023/12/a", "2024-x", "2024/01/a", "2024/01/b", "2024/02/a", "2025/01/a", "done/01/a"];
    put_all(&place, &all).await;
    for pattern in ["**", "*/*/*"] {
        for after in ["2023/12/a", "2024", "2024/01/a", "2024/01/ab", "z"] {
            let horizon = Horizon { after: Some(after.into()), dates: None };
            let expected: Vec<_> = all.into_iter().filter(|it| *it > after && patterns(pattern).matches(it)).collect();
            assert_eq!(paths(&place, Selection { horizon, ..including(pattern) }).await, expected, "{pattern} {after}");
        }
    }
    let dates = Some("2023-12-31T23:00:00".parse().unwrap()..="2024-01-02T00:00:00".parse().unwrap());
    let dated = Selection { horizon: Horizon { after: None, dates }, ..including("{yyyy}/{MM}/*") };
    assert_eq!(paths(&place, dated).await, ["2023/12/a", "2024/01/a", "2024/01/b"]);
    let hiding = Selection { hidden_folders: vec!["done".into(), "2024".into()], ..Selection::default() };
    assert_eq!(paths(&place, hiding).await, ["2023/12/a", "2024-x", "2025/01/a"]);
}

pub async fn a_missing_root_is_an_error(site: Site) {
    let place = site.place();
    let version = put(&place, "a.csv", "a").await;
    let missing = site.locator().folder(&site.missing, Some("test")).unwrap();
    let named = Selection { only: Some("absent.csv".into()), ..Selection::default() };
    // MinIO does not tell a client that has not signed in, as the one for GCS has not, which buckets exist.
    let reason = if site.address.starts_with("gs:") { "refused|denied|not exist" } else { "not exist" };
    for error in [
        listed(&missing, Selection::default()).await.err(),
        listed(&place, named).await.err(),
        open(&missing, &version).await.err(),
        missing.remove(&version, None).await.err(),
    ] {
        let error = error.unwrap();
        let message = error.to_string();
        assert!(
            (error.class == ErrorClass::Setup || message.contains("denied")) && message.contains("absent"),
            "{message}"
        );
        assert!(reason.split('|').any(|words| message.contains(words)), "{message}");
    }
    if !site.missing.starts_with(&site.address) {
        assert_eq!(listed(&site.places(["empty", ""])[0], Selection::default()).await, Ok(Vec::new()));
    }
}

pub async fn a_folder_is_removed_with_all_in_it(site: Site) {
    let place = site.place();
    put_all(&place, &["a/1", "a/b/2", "ab/3"]).await;
    assert_eq!(place.stat("a").await, Ok(None));
    place.remove_folder("a").await.unwrap();
    place.remove_folder("a").await.unwrap();
    assert_eq!(all_names(&place).await, ["3"]);
}

pub async fn of_two_folders_only_the_empty_one_is_removed(site: Site) {
    let place = site.place();
    put_all(&place, &["t/a/1", "t/b/2"]).await;
    place.store().delete(&place.location("t/b/2").unwrap()).await.unwrap();
    for folder in ["t/a", "t/b", "t/absent", "t"] {
        place.remove_folder_if_empty(folder).await;
    }
    let folders = place.store().list_with_delimiter(Some(&place.location("t").unwrap())).await.unwrap().common_prefixes;
    assert_eq!(folders, [place.location("t/a").unwrap()]);
    assert_eq!(all_names(&place).await, ["1"]);
}
