//! One suite for every kind of place. A back end joins it with one line at the end of this file.

mod clouds;
mod config;
mod downloads;
mod links;
mod listing;
mod network;
mod proxy;
mod reading;
mod sites;
mod tidying;

use std::{io::Read, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use landfall_core::{Error, FileVersion, Result, blocking};
use object_store::ObjectStoreExt;

use crate::{OpenFile, Opened, PathPatterns, Place, Selection, Wanted};

async fn put(place: &Place, path: &str, bytes: impl Into<Vec<u8>>) -> FileVersion {
    place.store().put(&place.location(path).unwrap(), bytes.into().into()).await.unwrap();
    place.stat(path).await.unwrap().unwrap()
}

async fn put_all(place: &Place, paths: &[impl AsRef<str>]) {
    let puts = paths.iter().map(|path| place.location(path.as_ref()).unwrap());
    let put = async |location| drop(place.store().put(&location, "x".into()).await.unwrap());
    futures::stream::iter(puts).for_each_concurrent(8, put).await;
}

async fn listed(place: &Place, selection: Selection) -> Result<Vec<FileVersion>> {
    let mut files = place.list(Arc::new(selection)).try_concat().await?;
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

async fn paths(place: &Place, selection: Selection) -> Vec<String> {
    listed(place, selection).await.unwrap().into_iter().map(|file| file.path).collect()
}

/// Lists all files, with the working files that a place's listing leaves out.
async fn all_names(place: &Place) -> Vec<String> {
    let objects = place.store().list(Some(&place.location("").unwrap()));
    let mut names: Vec<String> = objects.map(|it| it.unwrap().location.filename().unwrap().into()).collect().await;
    names.sort();
    names
}

fn patterns(pattern: &str) -> PathPatterns {
    PathPatterns::new(&[pattern.to_owned()]).unwrap()
}

fn including(pattern: &str) -> Selection {
    Selection { include: vec![patterns(pattern)], ..Selection::default() }
}

async fn open(place: &Place, version: &FileVersion) -> Result<Opened> {
    let place = place.clone();
    let version = version.clone();
    blocking(move || place.open(&version)).await
}

fn file(opened: Result<Opened>) -> OpenFile {
    let Opened::File(file) = opened.unwrap() else { panic!("the file did not open") };
    file
}

async fn read_rest(mut file: OpenFile) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    blocking(move || file.read_to_end(&mut bytes).map(|_| bytes).map_err(Error::from_read)).await
}

async fn bytes_at(place: &Place, path: &str) -> Vec<u8> {
    read_rest(file(open(place, &place.stat(path).await.unwrap().unwrap()).await)).await.unwrap()
}

/// Returns what a prefetch of `versions` gives for the first `count` of them.
async fn prefetched(place: &Place, versions: &[FileVersion], ahead_bytes: usize, count: usize) -> Vec<Option<Vec<u8>>> {
    let wanted =
        versions.iter().map(|version| Some(Wanted { version: version.clone(), sidecars: Vec::new(), sharing: None }));
    let mut prefetch = place.prefetch(wanted, ahead_bytes);
    let mut all = Vec::new();
    for version in &versions[..count] {
        let fetching = prefetch.advance();
        let fetched = blocking(move || Ok(fetching.wait())).await.unwrap();
        all.push(match fetched.and_then(|fetched| fetched.open(&version.path)) {
            Some(file) => Some(read_rest(file).await.unwrap()),
            None => None,
        });
    }
    all
}

/// Returns bytes in which any slip of an offset shows.
fn numbered(length: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

macro_rules! cases {
    ($site:path, $needs:meta: $($module:ident::$case:ident),* $(,)?) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        #[$needs]
        async fn $case() {
            $module::$case($site()).await;
        }
    )*};
}

macro_rules! suite {
    ($name:ident, $needs:meta $(, $more:ident)*) => {
        mod $name {
            use super::*;

            cases!(sites::$name, $needs:
                listing::a_long_listing_comes_in_batches,
                listing::odd_names_work_in_addresses_and_listings,
                listing::an_address_names_a_folder_a_file_or_a_pattern,
                listing::a_horizon_shortens_the_listing,
                listing::a_missing_root_is_an_error,
                listing::a_folder_is_removed_with_all_in_it,
                listing::of_two_folders_only_the_empty_one_is_removed,
                reading::only_the_listed_version_opens,
                reading::a_change_during_a_read_never_mixes_versions,
                reading::the_start_of_a_grown_file_is_read,
                tidying::only_the_version_is_removed,
                tidying::a_move_makes_folders_and_never_overwrites,
                tidying::files_move_to_and_from_another_place,
                tidying::a_move_onto_itself_loses_nothing,
            );
            $($more!($name, $needs);)*
        }
    };
}

macro_rules! networked {
    ($name:ident, $needs:meta) => {
        cases!(sites::$name, $needs:
            network::a_download_resumes_after_each_cut,
            network::a_download_resumes_after_a_stall,
            network::a_resumed_download_refuses_another_version,
            network::a_prefetch_gives_only_listed_versions_and_stays_within_its_bytes,
            network::a_silent_server_is_a_transient_error,
        );
    };
}

macro_rules! hiding {
    ($name:ident, $needs:meta) => {
        cases!(sites::$name, $needs:
            tidying::a_file_left_in_hiding_is_finished,
            tidying::another_version_left_in_hiding_is_never_lost,
        );
    };
}

macro_rules! linking {
    ($name:ident, $needs:meta) => {
        cases!(sites::$name, $needs:
            links::a_link_out_of_the_root_is_followed_only_on_request,
            links::a_link_that_takes_the_place_of_a_file_or_folder_is_neither_read_nor_tidied,
            links::a_link_that_is_named_outright_is_read_and_moved_without_its_target,
        );
    };
}

suite!(local, cfg(test), hiding, linking);
suite!(s3, ignore = "needs MinIO: run tests/with-servers", networked);
suite!(gcs, ignore = "needs MinIO: run tests/with-servers", networked);
suite!(azure, ignore = "needs Azurite: run tests/with-servers", networked);
suite!(sftp, ignore = "needs OpenSSH: run tests/with-servers", networked, hiding, linking);
suite!(dbfs, cfg(test), networked);
