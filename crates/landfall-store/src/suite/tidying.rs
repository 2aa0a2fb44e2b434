use super::{sites::Site, *};
use crate::{Tidied, tidy::working_path};

pub async fn only_the_version_is_removed(site: Site) {
    let place = site.place();
    let old = put(&place, "in/a.csv", "old").await;
    let new = put(&place, "in/a.csv", "newer").await;
    assert_eq!(place.remove(&old, None).await, Ok(Tidied::Changed));
    assert_eq!(place.relocate(&old, None, &place, "done/a.csv").await, Ok(Tidied::Changed));
    assert_eq!(listed(&place, Selection::default()).await.unwrap(), std::slice::from_ref(&new));
    assert_eq!(place.remove(&new, None).await, Ok(Tidied::Done));
    assert_eq!(place.remove(&new, None).await, Ok(Tidied::Gone));
    assert_eq!(all_names(&place).await, [""; 0]);
}

async fn check_moves(from: &Place, to: &Place) {
    // The last takes more than one part.
    for bytes in [Vec::new(), numbered(100), numbered(9 << 20)] {
        let path = format!("x/y/{}", bytes.len());
        let version = put(from, "a", bytes.clone()).await;
        assert_eq!(from.relocate(&version, None, to, &path).await, Ok(Tidied::Done));
        assert_eq!(from.relocate(&version, None, to, &path).await, Ok(Tidied::Gone));
        assert!(bytes_at(to, &path).await == bytes);
    }
    // As after a crash between the copy and the delete.
    let version = put(from, "a", numbered(100)).await;
    assert_eq!(from.relocate(&version, None, to, "x/y/100").await, Ok(Tidied::Done));

    let version = put(from, "b", vec![7; 100]).await;
    for taken in ["x/y/0", "x/y/100"] {
        assert_eq!(from.relocate(&version, None, to, taken).await, Ok(Tidied::Occupied));
    }
    assert_eq!(from.stat("b").await, Ok(Some(version)));
    assert_eq!(bytes_at(to, "x/y/100").await, numbered(100));
    assert_eq!(all_names(from).await, ["b"]);
    assert_eq!(all_names(to).await, ["0", "100", "9437184"]);
}

pub async fn a_move_makes_folders_and_never_overwrites(site: Site) {
    let [from, to] = site.places(["in", "done"]);
    check_moves(&from, &to).await;
}

pub async fn files_move_to_and_from_another_place(site: Site) {
    // On Linux this is a file system of its own.
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let [from, to] = site.places(["in", "done"]);
    check_moves(&from, &Place::local(folder.path().join("done"))).await;
    check_moves(&Place::local(folder.path().join("in")), &to).await;
}

pub async fn a_move_onto_itself_loses_nothing(site: Site) {
    let version = put(&site.place(), "a", "one").await;
    if let Err(error) = site.place().relocate(&version, None, &site.place(), "a").await {
        assert!(error.to_string().contains("onto itself"), "{error}");
    }
    assert_eq!(bytes_at(&site.place(), "a").await, b"one");
}

/// Leaves what is at the path of `version` as a crash at `tidy-hidden` would.
async fn hide(place: &Place, version: &FileVersion) {
    let hidden = place.location(&working_path(&version.path, version, "tidy")).unwrap();
    place.store().rename(&place.location(&version.path).unwrap(), &hidden).await.unwrap();
}

pub async fn a_file_left_in_hiding_is_finished(site: Site) {
    let place = site.place();
    let old = put(&place, "in/a", "old").await;
    hide(&place, &old).await;
    let new = put(&place, "in/a", "newer").await;
    assert_eq!(paths(&place, Selection::default()).await, ["in/a"]);
    assert_eq!(place.relocate(&old, None, &place, "done/b").await, Ok(Tidied::Done));
    assert_eq!((bytes_at(&place, "done/b").await, bytes_at(&place, "in/a").await), ("old".into(), "newer".into()));
    hide(&place, &new).await;
    assert_eq!(place.remove(&new, None).await, Ok(Tidied::Done));
    assert_eq!(all_names(&place).await, ["b"]);
}

pub async fn another_version_left_in_hiding_is_never_lost(site: Site) {
    let place = site.place();
    let loaded = put(&place, "a", "1").await;
    put(&place, "a", "22").await;
    hide(&place, &loaded).await;
    let third = put(&place, "a", "333").await;
    assert!(place.remove(&loaded, None).await.unwrap_err().to_string().contains("overwritten before it could be read"));
    assert_eq!(place.remove(&third, None).await, Ok(Tidied::Done));
    assert_eq!(place.remove(&loaded, None).await, Ok(Tidied::Changed));
    assert_eq!((all_names(&place).await, bytes_at(&place, "a").await), (vec!["a".to_owned()], "22".into()));
}
