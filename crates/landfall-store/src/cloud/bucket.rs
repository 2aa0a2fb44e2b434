//! Pages of a bucket's keys, exactly as they are spelt.
//!
//! object_store fails a whole page, and loses the token of the next, for one key that it cannot represent. It also
//! drops the closing `/` that tells a folder marker from an empty file. So keys are encoded before it parses the
//! answer, and decoded afterwards.

use std::sync::{Arc, LazyLock};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use object_store::{
    ObjectMeta, Result,
    list::{PaginatedListOptions, PaginatedListStore},
    path::Path,
};
use regex::bytes::{Captures, Regex};

use super::delete::Deleter;
use crate::remote::{Kind, Page};

/// Every encoded key starts with this mark.
const MARK: &str = "~";

static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?-u)(<(?:Key|Name|Prefix)>)([^<]+)").expect("the pattern is a constant"));

/// Marks a request whose answer is to go through [`encode_keys`].
#[derive(Clone)]
pub(super) struct EncodeKeys;

pub(crate) struct Bucket {
    store: Arc<dyn PaginatedListStore>,
    pub deleter: Deleter,
    takes_offset: bool,
    pub is_in_byte_order: bool,
}

impl Bucket {
    pub(super) fn new(
        store: Arc<dyn PaginatedListStore>,
        deleter: Deleter,
        kind: Kind,
        is_in_byte_order: bool,
    ) -> Self {
        Self { store, deleter, takes_offset: is_in_byte_order || kind == Kind::Azure, is_in_byte_order }
    }

    /// Fetches one page. The offset is only a hint, which Azurite ignores.
    pub async fn page(&self, prefix: &str, mut options: PaginatedListOptions) -> Result<Page> {
        if !self.takes_offset || options.page_token.is_some() {
            options.offset = None;
        }
        options.extensions.insert(EncodeKeys);
        let listed = self.store.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options).await?;
        let folders: Vec<_> = listed.result.common_prefixes.iter().map(decode_key).collect();
        let mut files: Vec<_> = listed.result.objects.into_iter().map(|it| (decode_key(&it.location), it)).collect();
        drop_namesakes_of_folders(&mut files, &folders);
        Ok(Page { files, folders, next_token: listed.page_token.filter(|token| !token.is_empty()) })
    }

    pub async fn has_keys(&self, prefix: &str) -> Result<bool> {
        let page = self.page(prefix, PaginatedListOptions { max_keys: Some(1), ..Default::default() }).await?;
        Ok(!page.files.is_empty() || page.next_token.is_some())
    }

    /// Tells whether a key only marks a folder, as those do that web consoles and Hadoop write.
    pub fn is_folder_marker(key: &str, meta: &ObjectMeta) -> bool {
        key.ends_with('/') || (meta.size == 0 && key.ends_with("_$folder$"))
    }
}

/// Hadoop's Azure driver marks a folder with an empty blob of the same name.
fn drop_namesakes_of_folders(files: &mut Vec<(String, ObjectMeta)>, folders: &[String]) {
    if files.iter().all(|(_, meta)| meta.size > 0) {
        return;
    }
    let mut keys: Vec<String> = files.iter().map(|(key, _)| key).chain(folders).cloned().collect();
    keys.sort_unstable();
    files.retain(|(key, meta)| {
        let folder = format!("{key}/");
        meta.size > 0 || !keys.get(keys.partition_point(|it| *it < folder)).is_some_and(|it| it.starts_with(&folder))
    });
}

pub(super) fn encode_keys(xml: &[u8]) -> Vec<u8> {
    let encode = |found: &Captures<'_>| {
        [&found[1], MARK.as_bytes(), BASE64_URL_SAFE_NO_PAD.encode(&found[2]).as_bytes()].concat()
    };
    KEY.replace_all(xml, encode).into_owned()
}

fn decode_key(location: &Path) -> String {
    let encoded = location.as_ref().strip_prefix(MARK);
    let Some(xml) = encoded.and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok()) else {
        return location.to_string();
    };
    let xml = String::from_utf8_lossy(&xml);
    quick_xml::escape::unescape(&xml).as_deref().unwrap_or(&xml).to_owned()
}
