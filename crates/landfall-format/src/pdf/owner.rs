//! Gets a document's user password from its owner password.
//!
//! With RC4 and AES-128 the library takes only the first. The document holds it, encrypted under the second
//! (ISO 32000, algorithm 7).

use hayro_interpret::hayro_syntax::object::{self, Dict, FromBytes};
use md5::{Digest, Md5};
use memchr::memmem;

/// These bytes fill a password up to 32 bytes.
const PADDING: &[u8; 32] = b"\x28\xBF\x4E\x5E\x4E\x75\x8A\x41\x64\x00\x4E\x56\xFF\xFA\x01\x08\
    \x2E\x2E\x00\xB6\xD0\x68\x3E\x80\x2F\x0C\xA9\xFE\x64\x53\x69\x7A";

/// Recovers the user password. A wrong owner password gives `None` or another wrong password.
pub(super) fn user_password(file: &[u8], owner_password: &str) -> Option<String> {
    let settings = encryption_settings(file)?;
    let key_bits = match settings.get::<u8>("V")? {
        1 => 40,
        2 => settings.get::<usize>("Length").unwrap_or(40),
        _ => 128,
    };
    let (hashes, passes) = if settings.get::<u8>("R")? < 3 { (0, 1) } else { (50, 20) };
    let padded: Vec<u8> = owner_password.bytes().chain(*PADDING).take(PADDING.len()).collect();
    let hash = (0..hashes).fold(Md5::digest(padded), |hash, _| Md5::digest(hash));
    let key = hash.get(..key_bits / 8).filter(|key| !key.is_empty())?;
    let mut padded = settings.get::<object::String<'_>>("O")?.get(..PADDING.len())?.to_vec();
    for pass in 0..passes {
        rc4(&key.iter().map(|byte| byte ^ pass).collect::<Vec<_>>(), &mut padded);
    }
    padded.truncate((0..=padded.len()).find(|&length| PADDING.starts_with(&padded[length..]))?);
    String::from_utf8(padded).ok()
}

/// The library shows no object of a document that it cannot open, but this one is never compressed or encrypted.
fn encryption_settings(file: &[u8]) -> Option<Dict<'_>> {
    let is_whole_name = |at: &usize| !file.get(at + "/Standard".len()).is_some_and(u8::is_ascii_alphanumeric);
    let before = &file[..memmem::rfind_iter(file, "/Standard").find(is_whole_name)?];
    let object = memmem::rfind(before, b"obj")?;
    let key =
        memmem::rfind(&before[object..], b"/Encrypt<<").or_else(|| memmem::rfind(&before[object..], b"/Encrypt "));
    let rest = &file[object + key.unwrap_or(0)..];
    Dict::from_bytes(&rest[memmem::find(rest, b"<<")?..])
}

fn rc4(key: &[u8], bytes: &mut [u8]) {
    let mut state: [u8; 256] = std::array::from_fn(|index| index as u8);
    let mut other = 0u8;
    for (index, byte) in key.iter().cycle().take(state.len()).enumerate() {
        other = other.wrapping_add(state[index]).wrapping_add(*byte);
        state.swap(index, other.into());
    }
    other = 0;
    for (index, byte) in (0..state.len()).cycle().skip(1).zip(bytes) {
        other = other.wrapping_add(state[index]);
        state.swap(index, other.into());
        *byte ^= state[usize::from(state[index].wrapping_add(state[usize::from(other)]))];
    }
}
