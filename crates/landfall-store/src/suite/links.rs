//! Links, at the places whose files lie on this machine's disk.

use std::{
    collections::HashSet,
    fs::{self, File},
    os::unix::fs::symlink,
    path::PathBuf,
    sync::Mutex,
};

use super::{sites::Site, *};
use crate::{Bounds, Link, Refusal, Tidied};

/// Returns the paths that are listed, and the links that are refused.
async fn walk(place: &Place, selection: Selection) -> (Vec<String>, Vec<String>) {
    let refused = Arc::new(Mutex::new(Vec::new()));
    let gathered = refused.clone();
    let on_link = move |link: Link| gathered.lock().unwrap().extend(link.target.is_err().then_some(link.path));
    let files = place.list_with_links(Arc::new(selection), Arc::new(on_link)).try_concat().await.unwrap();
    let mut paths: Vec<_> = files.into_iter().map(|file| file.path).collect();
    let mut refused = refused.lock().unwrap().clone();
    paths.sort();
    refused.sort();
    (paths, refused)
}

fn on_disk(site: &Site, path: &str) -> PathBuf {
    format!("/{}", site.place().location(path).unwrap()).into()
}

fn following(place: &Place) -> Place {
    place.clone().with_bounds(Bounds { follow_links: true, ..Bounds::default() })
}

pub async fn a_link_out_of_the_root_is_followed_only_on_request(site: Site) {
    put_all(&site.place(), &["in/a.csv", "in/b.txt", "out/secret"]).await;
    for (target, link) in [("../out/secret", "s.csv"), ("a.csv", "again.csv"), ("b.txt", "b.csv"), ("..", "up")] {
        symlink(target, on_disk(&site, &format!("in/{link}"))).unwrap();
    }
    symlink("in", on_disk(&site, "root")).unwrap();
    for place in site.places(["in", "root"]) {
        let (paths, refused) = walk(&place, including("**/*.csv")).await;
        assert_eq!(paths, ["a.csv", "b.csv"]);
        assert_eq!(refused, ["s.csv", "up"]);
        assert_eq!(bytes_at(&place, "b.csv").await, b"x");
        assert_eq!(place.refusal("s.csv").await, Ok(Some(Refusal::Outside)));
        for path in ["s.csv", "up/out/secret"] {
            assert_eq!(place.stat(path).await, Ok(None));
        }
        assert_eq!(walk(&following(&place), including("*.csv")).await.0, ["a.csv", "b.csv", "s.csv"]);
        assert_eq!(bytes_at(&following(&place), "s.csv").await, b"x");
    }
}

pub async fn a_link_that_takes_the_place_of_a_file_or_folder_is_neither_read_nor_tidied(site: Site) {
    let [place, out] = site.places(["in", "out"]);
    let versions = [put(&place, "a", "open").await, put(&place, "x/a", "open").await];
    put(&out, "a", "shut").await;
    fs::remove_file(on_disk(&site, "in/a")).unwrap();
    fs::remove_dir_all(on_disk(&site, "in/x")).unwrap();
    symlink("../out/a", on_disk(&site, "in/a")).unwrap();
    symlink("../out", on_disk(&site, "in/x")).unwrap();
    for version in &versions {
        File::open(on_disk(&site, "out/a")).unwrap().set_modified(version.modified.into()).unwrap();
        assert!(matches!(open(&place, version).await, Ok(Opened::Gone)), "{}", version.path);
    }
    assert_eq!(place.remove(&versions[0], None).await, Ok(Tidied::Gone));
    assert!(following(&place).remove(&versions[1], None).await.unwrap_err().to_string().contains("behind a link"));
    let plain = put(&place, "b", "b").await;
    assert!(place.relocate(&plain, None, &place, "x/b").await.unwrap_err().to_string().contains("behind a link"));
    assert_eq!(all_names(&out).await, ["a"]);
    assert_eq!(bytes_at(&out, "a").await, b"shut");
}

pub async fn a_link_that_is_named_outright_is_read_and_moved_without_its_target(site: Site) {
    put_all(&site.place(), &["in/other", "out/a"]).await;
    symlink("../out/a", on_disk(&site, "in/a.csv")).unwrap();
    let [place, done] = site.places(["in", "done"]);
    let place = place.with_bounds(Bounds { named: vec!["a.csv".into()], ..Bounds::default() });
    let version =
        listed(&place, Selection { only: Some("a.csv".into()), ..Selection::default() }).await.unwrap().remove(0);
    assert_eq!(bytes_at(&place, "a.csv").await, b"x");
    assert_eq!(place.relocate(&version, None, &done, "a.csv").await, Ok(Tidied::Done));
    assert_eq!(bytes_at(&done, "a.csv").await, b"x");
    assert_eq!(all_names(&place).await, ["other"]);
    assert!(on_disk(&site, "out/a").exists());
}

#[tokio::test]
async fn each_file_is_listed_once_however_folders_link_to_each_other() {
    let site = sites::local();
    let names: Vec<_> = (0..12).map(|number| format!("{number:02}")).collect();
    for top in ["in", "out"] {
        for name in &names {
            put(&site.place(), &format!("{top}/{name}/f"), "x").await;
            for other in &names {
                symlink(format!("../{other}"), on_disk(&site, &format!("{top}/{name}/to{other}"))).unwrap();
            }
        }
    }
    let [place, _] = site.places(["in", ""]);
    let own_paths: Vec<_> = names.iter().map(|name| format!("{name}/f")).collect();
    assert_eq!(paths(&place, Selection::default()).await, own_paths);
    for (target, link) in [("../out/03", "a"), ("../out", "b"), ("../out/05/f", "c"), ("..", "d")] {
        symlink(target, on_disk(&site, &format!("in/{link}"))).unwrap();
    }
    let all = paths(&following(&place), Selection::default()).await;
    let real: HashSet<_> =
        all.iter().map(|path| on_disk(&site, &format!("in/{path}")).canonicalize().unwrap()).collect();
    assert_eq!((all.len(), real.len()), (24, 24), "{all:?}");
}

#[tokio::test]
async fn a_pattern_may_take_a_folder_by_its_link_but_never_what_was_moved_away() {
    let site = sites::local();
    put_all(&site.place(), &["2024/a", "done/b"]).await;
    symlink("2024", on_disk(&site, "current")).unwrap();
    symlink("done", on_disk(&site, "again")).unwrap();
    assert_eq!(paths(&site.place(), including("**/current/*")).await, ["current/a"]);
    let hiding = Selection { hidden_folders: vec!["done".into()], ..Selection::default() };
    assert_eq!(paths(&site.place(), hiding).await, ["2024/a"]);
}
