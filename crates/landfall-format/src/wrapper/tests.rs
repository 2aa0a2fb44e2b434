use std::{
    io::{self, Cursor, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use async_compression::futures::bufread::{BzEncoder, GzipEncoder, XzEncoder, ZstdEncoder};
use futures::{AsyncRead, AsyncReadExt};
use landfall_core::{Error, ErrorClass, Limits};
use proptest::prelude::*;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{budget::Budget, compression, zip_archive};
use crate::{
    Reopen,
    content::Content,
    testing::{Case, format, seeded},
};

const CODECS: [&str; 4] = ["gzip", "bzip2", "zstd", "xz"];
const TABLE: &[u8] = b"a,b\n1,2\n";

type Members<'a> = &'a [(&'a str, &'a [u8])];
const PACKERS: [fn(Members<'_>) -> Vec<u8>; 2] = [zip, tar];

fn compress(codec: &str, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let bytes = bytes.as_ref();
    let level = async_compression::Level::Fastest;
    let mut encoder: Box<dyn AsyncRead + Unpin> = match codec {
        "gzip" => Box::new(GzipEncoder::with_quality(bytes, level)),
        "bzip2" => Box::new(BzEncoder::with_quality(bytes, level)),
        "zstd" => Box::new(ZstdEncoder::with_quality(bytes, level)),
        _ => Box::new(XzEncoder::with_quality(bytes, level)),
    };
    let mut compressed = Vec::new();
    futures::executor::block_on(encoder.read_to_end(&mut compressed)).unwrap();
    compressed
}

/// Its members are stored as they are.
fn zip(members: Members<'_>) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn tar(members: Members<'_>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

fn long_table() -> String {
    (0..400u32).map(|n| format!("{n},{}\n", n.wrapping_mul(2_654_435_761))).collect()
}

#[track_caller]
fn members_read(case: Case) -> Vec<String> {
    case.try_parts().unwrap().into_iter().filter_map(|outcome| outcome.part.member).collect()
}

#[track_caller]
fn assert_fails(case: Case, expected: &str) {
    let message = case.failure();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn every_member_of_joined_streams_is_read() {
    for codec in CODECS {
        let file = ["a,b\n1,", "", "2\n3,4\n"].map(|member| compress(codec, member)).concat();
        assert_eq!(Case::new(file).read().table(), ["2: 1|2", "3: 3|4"], "{codec}");
    }
}

#[test]
fn padding_may_end_a_file_but_not_hide_more() {
    for codec in CODECS {
        let member = compress(codec, TABLE);
        for padding in [&b"\r\n"[..], &[0; 3001]] {
            assert_eq!(Case::new([&member, padding].concat()).read().table(), ["2: 1|2"], "{codec}");
        }
        assert_fails(Case::new([&member[..], b"\n", &member].concat()), "damaged");
        assert_fails(Case::new([&member[..], b"3,4\n"].concat()), "cut short");
    }
}

#[test]
fn window_that_would_exhaust_memory_is_refused() {
    // A frame header that asks for 1 GiB, and an empty last block.
    assert_fails(Case::new(b"\x28\xB5\x2F\xFD\x00\xA0\x01\x00\x00"), "a window of over 128 MiB");
}

#[test]
fn wrappers_nest_up_to_the_limit() {
    let file = CODECS.iter().fold(TABLE.to_vec(), |bytes, codec| compress(codec, bytes));
    assert_eq!(Case::new(&file).read().table(), ["2: 1|2"]);
    assert_fails(Case::new(compress("gzip", &file)), "limits.archive_depth");
    assert_fails(Case::new(zip(&[("a", &file)])), "limits.archive_depth");
}

#[test]
fn file_cut_short_fails_even_after_stop_at() {
    for codec in CODECS {
        let file = compress(codec, long_table());
        for kept in [8, file.len() / 2, file.len() - 1] {
            let message = Case::new(&file[..kept]).with(json!({"stop_at": "^5,"})).failure();
            assert!(message.starts_with(&format!("the {codec} data is")) && message.contains("cut short"));
        }
    }
}

#[test]
fn archive_cut_short_anywhere_fails() {
    for (pack, name) in PACKERS.into_iter().zip(["a.zip", "a.tar"]) {
        let file = pack(&[("a.csv", TABLE), ("b", &zip(&[("c.csv", TABLE)])), ("d.csv", TABLE)]);
        // Among these are the ends of members, and the end of the inner ZIP's own directory.
        for kept in (128..file.len()).step_by(32).chain([file.len() - 1]) {
            assert_fails(Case::new(&file[..kept]).named(name), "cut short");
        }
    }
}

#[test]
fn transient_error_underneath_keeps_its_class() {
    let table = long_table();
    let archives = PACKERS.map(|pack| pack(&[("a.csv", table.as_bytes())]));
    for inner in CODECS.map(|codec| compress(codec, &table)).into_iter().chain(archives) {
        let file = compress("gzip", inner);
        for kept in [file.len() / 2, file.len()] {
            let error = Case::new(&file[..kept]).ending_in(Error::transient("timed out")).try_read().unwrap_err();
            assert_eq!(error.class, ErrorClass::Transient);
            assert!(error.to_string().ends_with("timed out"), "{error}");
        }
    }
}

#[test]
fn expansion_past_the_limit_fails() {
    let budget = Budget::new(40, Limits::default());
    budget.expand("ZIP", Limits::EXPANSION_FREE_BYTES - 4999).unwrap();
    let content = Content::new(Box::new(Cursor::new(compress("gzip", [b'a'; 5000])))).unwrap();
    let mut content = compression::recognise(content.head()).unwrap().decompress(content, 40, &budget.into()).unwrap();
    let error = io::copy(&mut content, &mut io::sink()).unwrap_err();
    assert!(Error::from_read(error).to_string().contains("limits.expansion"));
}

#[test]
fn a_bomb_is_refused_before_much_of_it_has_been_parsed() {
    // Gives the MiB that were parsed, whether the file was refused as a bomb, and how often it was opened again.
    let read = |name: &str, file: Vec<u8>| {
        let size = file.len() as u64;
        let input = Box::new(Cursor::new(file.clone()));
        let reopened = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&reopened);
        let reopen = Reopen(Arc::new(move || {
            counter.fetch_add(1, Relaxed);
            Ok(Box::new(Cursor::new(file.clone())))
        }));
        let format = format(json!({}), Limits::default()).unwrap().reopening_by(reopen);
        let mut decoder = format.open(name, size, input, 256 << 10).unwrap();
        let mut bytes = 0;
        let is_refused = loop {
            match decoder.next_piece() {
                Ok(Some(piece)) => bytes += piece.block.bytes(),
                Ok(None) => break false,
                Err(error) => break error.to_string().contains("limits.expansion"),
            }
        };
        (bytes >> 20, is_refused, reopened.load(Relaxed))
    };
    let noise = (0..40_000u64).map(|row| format!("{{\"a\":\"{:x}\"}}\n", xxh3_64(&row.to_le_bytes())));
    let honest = compress("zstd", noise.collect::<String>());
    assert!(honest.len() > 256 << 10);
    let mebibyte = compress("zstd", format!("{{\"a\":\"{}\"}}\n", "x".repeat((128 << 10) - 9)).repeat(8));
    let with = |mebibytes| [honest.clone(), mebibyte.repeat(mebibytes)].concat();
    assert_eq!(read("a.jsonl.zst", with(8)), (8, false, 0));
    assert_eq!(read("a.jsonl.zst", with(20)), (20, false, 1));
    assert!(matches!(read("a.jsonl.zst", with(1100)), (..=17, true, 1)));
    assert!(matches!(read("a.zip", zip(&[("a.jsonl.zst", &with(1100))])), (..=17, true, 1)));
}

#[test]
fn each_member_is_detected_for_itself() {
    let packed = compress("xz", "x;y\n3;4\n");
    for pack in PACKERS {
        let file = pack(&[("a.csv", TABLE), ("in/b", b"{\"k\":5}\n"), ("c.txt.xz", &packed), ("empty.csv", b"")]);
        let tables: Vec<_> = Case::new(file).try_parts().unwrap().iter().flat_map(|part| part.table()).collect();
        assert_eq!(tables, ["2: 1|2", "1: 5", "2: 3|4"]);
    }
}

#[test]
fn member_that_ends_with_a_chunk_is_read_whole() {
    for length in [(128 << 10) - 1, 128 << 10, (128 << 10) + 1] {
        let value = "x".repeat(length - 3);
        let file = tar(&[("a.csv", format!("a\n{value}\n").as_bytes()), ("b.csv", TABLE)]);
        let parts = Case::new(file).with(json!({"header": true})).try_parts().unwrap();
        assert_eq!([parts[0].table(), parts[1].table()], [[format!("2: {value}")], ["2: 1|2".into()]]);
    }
}

#[test]
fn patterns_choose_members_at_any_depth() {
    let inner = zip(&[("a.csv", TABLE), ("b.txt", TABLE), ("._a.csv", b"\0")]);
    let file = tar(&[("c.CSV", TABLE), ("d.png", b"\x89PNG"), ("old/e.zip", &inner), ("__MACOSX/c.csv", b"\0")]);
    let chosen = |members: &str| members_read(Case::new(&file).with(json!({"members": members})));
    assert_eq!(chosen("*.csv"), ["c.CSV", "old/e.zip!/a.csv"]);
    assert_eq!(chosen("old/"), ["old/e.zip!/a.csv", "old/e.zip!/b.txt"]);
    assert_eq!(chosen("old/e.zip!/b*"), ["old/e.zip!/b.txt"]);
    assert_fails(Case::new(&file), "d.png: this looks like a PNG image");
}

#[test]
fn name_that_is_stored_twice_is_told_apart() {
    let file = [tar(&[("a.csv", TABLE)]), tar(&[("a.csv", TABLE)])].concat();
    assert_eq!(members_read(Case::new(&file)), ["a.csv", "a.csv#2"]);
    assert!(Case::new(file).try_parts().unwrap()[0].has_notice("more than once"));
    assert_eq!(members_read(Case::new(zip(&[("in/a", TABLE), ("./in\\a", TABLE)]))), ["in/a", "in/a#2"]);
}

#[test]
fn joined_zips_fail_rather_than_lose_the_first() {
    assert_fails(Case::new([zip(&[("a.csv", TABLE)]), zip(&[("b.csv", TABLE)])].concat()), "does not list all");
}

#[test]
fn changed_byte_in_a_zip_member_fails_it() {
    let mut file = zip(&[("a.csv", TABLE)]);
    let value = memchr::memmem::find(&file, b"1,2").unwrap();
    file[value] = b'7';
    assert_fails(Case::new(file), "a.csv: the ZIP data is damaged");
}

#[test]
fn members_are_counted_across_archives() {
    for pack in PACKERS {
        let file = pack(&[("a.csv", TABLE), ("b", &pack(&[("c.csv", TABLE), ("d.csv", TABLE)]))]);
        let limited = |archive_members| Case::new(&file).limited(Limits { archive_members, ..Limits::default() });
        assert_eq!(members_read(limited(4)).len(), 3);
        assert_fails(limited(3), "limits.archive_members");
    }
}

#[test]
fn workbook_is_told_from_an_archive_by_its_members() {
    let examined = |members: Members<'_>| {
        let mut spool = Content::new(Box::new(Cursor::new(zip(members))))?.into_spool(&std::env::temp_dir())?;
        zip_archive::examine(&mut spool, &Budget::new(0, Limits::default()))
    };
    let types = ("[Content_Types].xml", &b""[..]);
    assert_eq!(examined(&[("docProps/app.xml", b""), ("xl/workbook.xml", b"")]), Ok(Some("xlsx")));
    assert_eq!(examined(&[types, ("xl\\workbook.bin", b"")]), Ok(Some("xlsb")));
    assert_eq!(examined(&[("mimetype", b"application/vnd.oasis.opendocument.spreadsheet")]), Ok(Some("ods")));
    assert_eq!(examined(&[("workbook.xml", b""), ("a.xlsx", b"")]), Ok(None));
    assert_eq!(examined(&[types, ("a.csv", TABLE)]), Ok(None));
    assert!(examined(&[types, ("word/document.xml", b"")]).unwrap_err().to_string().contains("a Word document"));
}

#[test]
fn text_is_not_taken_for_a_wrapper() {
    for text in ["é,b\n1,2\n", "PK,b\n1,2\n", "BZh9,b\n1,2\n", "a,b\n1,-----BEGIN PGP MESSAGE-----\n"] {
        for name in ["a.csv", "a.asc", "a.tar", "a.zip"] {
            assert_eq!(Case::new(text).named(name).with(json!({"header": true})).read().rows.len(), 1, "{text}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn damage_never_panics(kind in 0..3usize, changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let members: Members<'_> = &[("a.csv", TABLE), ("b.gz", &compress("gzip", TABLE))];
        let mut file = [zip(members), tar(members), compress("zstd", zip(members))][kind].clone();
        for (place, byte) in changes {
            *place.get_mut(&mut file) = byte;
        }
        if let Err(error) = Case::new(file).try_parts() {
            prop_assert!(error.class == ErrorClass::File && !error.to_string().contains("bug"), "{error}");
        }
    }

    #[test]
    fn arbitrary_openpgp_packets_fail_their_file(tag in prop::sample::select(&[1, 2, 3, 4, 8][..]), body: Vec<u8>) {
        let file = [&[0xC0 | tag, body.len() as u8 + 2, 3 + u8::from(tag == 3), 0][..], &body].concat();
        Case::new(file).decrypting(json!({"password": "x"})).failure();
    }
}
