//! Tells from the name of an element or key whether it is likely to hold records, or only details about them.
//!
//! Structure alone cannot tell one entry from a header, or an order from an envelope, and it changes with the number
//! of records. Names are the same on every day.

use super::languages;

/// These words name a record of any kind.
const RECORDS: &str = "record row entry transaction txn event hit feature reading observation";
/// These words name a record that is often a part of a larger one.
const PARTS: &str = "item line position detail";
/// These words name a list of records, or the element around one.
const COLLECTIONS: &str =
    "data dataset result value list content payload collection resource element object doc document";
/// These words name things that a feed may bring one of, or many.
const THINGS: &str = "order invoice customer client product user payment shipment employee person people contact \
                      member book article ticket sale reading measurement claim policy patient student trade booking \
                      operation bill vendor supplier";
/// These words name something that holds records, though it may repeat itself.
const GROUPS: &str = "statement stmt batch";
/// These words name the root of a document that only carries records.
const ENVELOPES: &str = "export extract dump feed root envelope body response file report catalog batch table";
/// These words name something that describes a document as a whole.
const HEADINGS: &str = "header head hdr meta metadata summary trailer footer pagination paging";
/// These words name something that a record or a document may have several of, without being about them.
const ASIDES: &str = "link error warning alert tag label category keyword address phone email note comment attachment \
                      image photo author property attribute parameter param option setting column field schema \
                      balance bal total tax fee discount charge included facet filter sender receiver recipient \
                      signature role permission";
/// These words occur in the names of values that describe a delivery, rather than a thing in it.
const DELIVERY: &str = "count total page next previous prev cursor offset limit more size status success ok code \
                        message version generated created updated exported date day time timestamp at source batch \
                        request export file run job trace correlation type kind object took etag url context schema \
                        sequence seq period from to start end format encoding lang";
/// These words say no more than when and by what a delivery was made.
const STAMPS: &str = "generated created exported version source batch export file date day time timestamp";
/// Only an envelope has these whole names.
const COUNTERS: &str = "count totalcount recordcount rowcount resultcount totalresults totalrecords totalrows totalsize \
                        totalpages numfound page pagesize perpage hasmore next nextpage nextcursor nextpagetoken \
                        skip startat maxresults pageinfo pagenum pagenumber currentpage totalitems totalelements \
                        nextlink odatanextlink";
const IDENTIFIERS: &str = "id uuid guid number no nr ref reference sku name email";
/// Records so often have these names that a common value cannot take them.
const USUAL_FIELDS: &str = "id uuid guid key number no nr ref reference code name title type kind status date time \
                            timestamp value text amount total count description currency";

/// Returns the words of a name, in English as far as they are known.
fn words(name: &str) -> Vec<String> {
    written_words(name).into_iter().map(languages::in_english).collect()
}

/// Returns the words of `orderLines`, `ORDER_LINES` or `order-lines`, in lower case.
fn written_words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_alphanumeric() {
            if !previous.is_alphanumeric() || previous.is_lowercase() && letter.is_uppercase() {
                words.push(String::new());
            }
            words.last_mut().into_iter().for_each(|word: &mut String| word.extend(letter.to_lowercase()));
        }
        previous = letter;
    }
    words
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_plural_of(plural: &str, singular: &str) -> bool {
    matches!(plural.strip_prefix(singular), Some("s" | "es"))
        || singular.strip_suffix('y').is_some_and(|stem| plural.strip_prefix(stem) == Some("ies"))
        || (plural, singular) == ("people", "person")
}

fn ends_in_singular(name: &str, lists: &[&str]) -> bool {
    words(name).last().is_some_and(|last| lists.iter().any(|list| has(list, last)))
}

fn ends_in_plural(name: &str, lists: &[&str]) -> bool {
    let mut listed = lists.iter().flat_map(|list| list.split(' '));
    words(name).last().is_some_and(|last| listed.any(|word| is_plural_of(last, word)))
}

fn ends_in(name: &str, lists: &[&str]) -> bool {
    ends_in_singular(name, lists) || ends_in_plural(name, lists)
}

/// Tells whether an element of this name is a record even where it stands alone.
pub(super) fn is_record(name: &str) -> bool {
    ends_in_singular(name, &[RECORDS, PARTS])
}

/// Tells whether a list of this name holds records, whatever stands beside it.
pub(super) fn is_collection(name: &str) -> bool {
    ends_in(name, &[RECORDS, COLLECTIONS])
}

pub(super) fn is_part(name: &str) -> bool {
    ends_in(name, &[PARTS])
}

/// Tells whether a list of this name is a part of one thing, whereas `items` is also what many envelopes hold.
pub(super) fn is_only_part(name: &str) -> bool {
    is_part(name) && words(name) != ["items"]
}

pub(super) fn is_thing(name: &str) -> bool {
    ends_in_singular(name, &[THINGS])
}

/// Tells whether a name is the plural of a usual name for records.
pub(super) fn is_many(name: &str) -> bool {
    ends_in_plural(name, &[RECORDS, PARTS, THINGS]) || ends_in_singular(name, &["people rowset list"])
}

/// Tells whether a name ends as most plurals do, and as `status`, `address` and `analysis` do not.
pub(crate) fn looks_plural(name: &str) -> bool {
    let name = name.to_lowercase();
    name.ends_with('s') && !["ss", "us", "is"].iter().any(|ending| name.ends_with(ending))
}

pub(super) fn is_response(name: &str) -> bool {
    ends_in_singular(name, &["response"])
}

pub(super) fn is_group(name: &str) -> bool {
    ends_in_singular(name, &[GROUPS])
}

pub(super) fn is_envelope(name: &str) -> bool {
    ends_in(name, &[ENVELOPES, COLLECTIONS]) || is_many(name)
}

/// Tells whether a name describes the document, as `FileHeader` does and `OrderHeader` does not.
pub(crate) fn is_heading(name: &str) -> bool {
    ends_in_singular(name, &[HEADINGS]) && !words(name).iter().any(|word| has(THINGS, word))
}

pub(super) fn is_aside(name: &str) -> bool {
    ends_in(name, &[ASIDES]) || is_heading(name)
}

pub(super) fn is_counter(name: &str) -> bool {
    has(COUNTERS, &words(name).concat())
}

pub(super) fn is_about_delivery(name: &str) -> bool {
    words(name).iter().any(|word| has(DELIVERY, word)) || is_counter(name) || is_heading(name)
}

pub(super) fn is_stamp(name: &str) -> bool {
    words(name).iter().any(|word| has(STAMPS, word)) || is_heading(name)
}

pub(super) fn is_identifier(name: &str) -> bool {
    ends_in_singular(name, &[IDENTIFIERS]) && !is_about_delivery(name)
}

pub(super) fn is_usual_field(name: &str) -> bool {
    has(USUAL_FIELDS, &written_words(name).concat())
}

/// Tells whether the parent is named as a list of the child: `orders`, `OrderList` or `ArrayOfOrder` for `order`.
pub(crate) fn lists(parent: &str, child: &str) -> bool {
    let outer = written_words(parent);
    let inner = written_words(child);
    let whole = inner.concat();
    outer.last().zip(inner.last()).is_some_and(|(plural, singular)| is_plural_of(plural, singular))
        || languages::is_plural_of(&outer.concat(), &whole)
        || matches!(outer.concat().strip_prefix(&whole), Some("s" | "list" | "set" | "collection" | "array"))
        || matches!(outer.concat().strip_suffix(&whole), Some("arrayof" | "listof" | "liste" | "lista"))
}
