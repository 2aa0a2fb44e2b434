//! Recognises kinds of file by their first bytes.

use landfall_core::Result;

use super::{is_for, looks_like};

/// Each entry has the first bytes of a kind of file, its description, and the `type` that reads it, if there is one.
const SIGNATURES: &[(&[u8], &str, Option<&str>)] = &[
    // Any other ZIP has been taken for an archive before a format sees it.
    (b"PK\x03\x04", "an Excel workbook", Some("excel")),
    (b"\xD0\xCF\x11\xE0", "an Excel 97-2003 workbook", Some("excel")),
    (b"PAR1\x15", "a Parquet file", Some("parquet")),
    (b"Obj\x01", "an Avro file", Some("avro")),
    (b"%PDF-", "a PDF document", Some("pdf")),
    (b"ARROW1\0", "an Arrow file", None),
    (b"ORC\x0A\x06", "an ORC file", None),
    (b"SQLite format 3\0", "a SQLite database", None),
    (b"PGDMP\x01", "a PostgreSQL dump in the custom format of pg_dump", None),
    (b"PGCOPY\n\xFF", "the binary output of PostgreSQL's COPY", None),
    (b"\0\x01\0\0Standard Jet DB", "an Access database", None),
    (b"\0\x01\0\0Standard ACE DB", "an Access database", None),
    (b"\x09\0\x04\0", "a sheet from before Excel 5", None),
    (b"\x09\x02\x06\0", "a sheet from before Excel 5", None),
    (b"\x09\x04\x06\0", "a sheet from before Excel 5", None),
    (b"\0\0\0\0\0\0\0\0\0\0\0\0\xC2\xEA\x81\x60", "a SAS data set", None),
    (b"HEADER RECORD*******LIB", "a SAS transport file", None),
    (b"$FL2@(#)", "an SPSS file", None),
    (b"$FL3@(#)", "an SPSS file", None),
    (b"<stata_dta>", "a Stata file", None),
    (b"\x89HDF\r\n", "an HDF5 file", None),
    (b"%!PS-Adobe", "a PostScript document", None),
    (b"7z\xBC\xAF", "a 7-Zip archive", None),
    (b"Rar!\x1A", "a RAR archive", None),
    (b"\x04\x22\x4D\x18", "an LZ4 file", None),
    (b"\xFF\x06\0\0sNaPpY", "a Snappy file", None),
    (b"\x1F\x9D", "a file packed by `compress`", None),
    (b"-----BEGIN PGP ", "an OpenPGP key or a detached signature", None),
    (b"age-encryption.org/", "a file encrypted with age", None),
    (b"Salted__", "a file encrypted with OpenSSL", None),
    (b"\x5D\0\0\x80\0", "an LZMA file", None),
    (b"{\\rtf1", "an RTF document", None),
    (b"GIF87a", "a GIF image", None),
    (b"GIF89a", "a GIF image", None),
    (b"II*\0", "a TIFF image", None),
    (b"MM\0*", "a TIFF image", None),
    (b"\x89PNG", "a PNG image", None),
    (b"\xFF\xD8\xFF", "a JPEG image", None),
    (b"\xFF\xFE\0\0", "UTF-32 text", None),
];

/// Looks at the first bytes of a file whose wrappers are off.
pub(crate) fn refuse_by_signature(head: &[u8]) -> Result<()> {
    match SIGNATURES.iter().find(|(mark, ..)| head.starts_with(mark)) {
        Some((_, what, Some(kind))) => Err(is_for(kind, what)),
        Some((_, what, None)) => Err(looks_like(what)),
        None if is_dbase(head) => Err(looks_like("a dBase table")),
        None => Ok(()),
    }
}

/// dBase and FoxPro have no signature. They begin with a version and a date, and from byte 32 describe each field.
fn is_dbase(head: &[u8]) -> bool {
    let [0x03 | 0x04 | 0x05 | 0x30..=0x32 | 0x83 | 0x8B | 0xF5, _, 1..=12, 1..=31, ..] = head else { return false };
    head.get(42..44).is_some_and(|field| field[0] == 0 && b"CNDLMFITYB".contains(&field[1]))
}
