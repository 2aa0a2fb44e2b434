//! Implements digests, and the encodings of bytes as text.

use arrow_array::cast::AsArray;
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use hmac::{Hmac, KeyInit, Mac};
use landfall_core::{
    ColumnType::{Bytes, Decimal, Float, Integer, Text},
    excerpt,
};
use md5::Md5;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::{Function, function, strings::of_bytes};
use crate::{
    call::{Call, Lowered},
    kernel::{Value, text},
};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) const FUNCTIONS: &[Function] = &[
    function("md5", 1..=1, digest::<Md5>),
    function("sha2", 2..=2, |mut call| match call.pop_integer("number of bits")? {
        224 => digest::<Sha224>(call),
        0 | 256 => digest::<Sha256>(call),
        384 => digest::<Sha384>(call),
        512 => digest::<Sha512>(call),
        _ => Err("the number of bits must be 224, 256, 384 or 512".into()),
    }),
    function("hmac_sha256", 2..=2, hmac_sha256),
    function("base64", 1..=1, |call| of_bytes(call)?.rows(Text, |row| text(BASE64.encode(row.bytes(0))))),
    function("unbase64", 1..=1, |call| {
        call.of(&[Text])?.rows(Bytes, |row| match BASE64.decode(row.text(0).replace(['\r', '\n', ' '], "")) {
            Ok(bytes) => Ok(Value::Bytes(bytes.into())),
            Err(_) => Err(format!("{} is not base64", excerpt(row.bytes(0)))),
        })
    }),
    function("hex", 1..=1, |call| match call.kind(0) {
        Some(Integer | Decimal { .. } | Float) => {
            call.of(&[Integer])?.rows(Text, |row| text(format!("{:X}", row.integer(0))))
        }
        _ => of_bytes(call)?.rows(Text, |row| text(hex(row.bytes(0), b"0123456789ABCDEF"))),
    }),
];

fn digest<D: Digest>(call: Call) -> Lowered {
    of_bytes(call)?.rows(Text, |row| text(hex(&D::digest(row.bytes(0)), b"0123456789abcdef")))
}

/// The key leaves the call here, so no step has it as a value to quote.
fn hmac_sha256(mut call: Call) -> Lowered {
    let key = call.arguments.pop();
    let key = key.as_ref().and_then(|key| match key.as_text() {
        Some(text) => Some(text.as_bytes()),
        None => key.value()?.as_binary_opt::<i32>()?.iter().next()?,
    });
    let key = key.ok_or("the key is not base64")?;
    if key.is_empty() {
        return Err("the key is empty".into());
    }
    let keyed = Hmac::<Sha256>::new_from_slice(key).map_err(|error| error.to_string())?;
    of_bytes(call)?.rows(Text, move |row| {
        text(hex(&keyed.clone().chain_update(row.bytes(0)).finalize().into_bytes(), b"0123456789abcdef"))
    })
}

fn hex(bytes: &[u8], digits: &[u8; 16]) -> String {
    let pair = |byte: &u8| [byte >> 4, byte & 15].map(|half| digits[usize::from(half)]);
    String::from_utf8(Vec::from_iter(bytes.iter().map(pair)).into_flattened()).unwrap_or_default()
}
