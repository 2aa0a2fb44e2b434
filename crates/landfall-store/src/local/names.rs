//! Spelling a local name as text, and finding the file again.
//!
//! A name that is UTF-8 is its own text. In any other, each stray byte is spelt as U+FFFD, `x` and two hex digits. A real
//! name can look like that too, so a file that has the very text as its name always comes first.

use std::{
    borrow::Cow,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

const ESCAPE: &str = "\u{FFFD}x";

/// Returns the text of a name or a path.
pub(crate) fn spelt(name: &(impl AsRef<OsStr> + ?Sized)) -> Cow<'_, str> {
    let name = name.as_ref();
    if let Some(text) = name.to_str() {
        return text.into();
    }
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("{ESCAPE}{byte:02X}")));
    }
    text.into()
}

/// Returns the path below `root` that the text `path` stands for. This call may block.
pub(super) fn on_disk<'a>(root: &Path, path: &'a str) -> Cow<'a, Path> {
    if !path.contains(ESCAPE) {
        return Path::new(path).into();
    }
    let mut found = PathBuf::new();
    for name in path.split('/') {
        match unescaped(name) {
            Some(bytes) if !exists(&root.join(&found).join(name)) => found.push(bytes),
            _ => found.push(name),
        }
    }
    found.into()
}

/// Whether the name of `file` is not UTF-8, and another in its folder has its text as a real name. This call may block.
pub(super) fn is_shadowed(file: &Path) -> bool {
    match file.file_name().map(spelt) {
        Some(Cow::Owned(text)) => exists(&file.with_file_name(text)),
        _ => false,
    }
}

fn exists(file: &Path) -> bool {
    file.symlink_metadata().is_ok()
}

/// Returns the name that is spelt as `text`, if there is one.
fn unescaped(text: &str) -> Option<OsString> {
    let mut pieces = text.split(ESCAPE);
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let escaped = piece.split_at_checked(2).filter(|(digits, _)| *digits == digits.to_uppercase());
        match escaped.map(|(digits, rest)| (u8::from_str_radix(digits, 16), rest)) {
            Some((Ok(byte @ 0x80..), rest)) => {
                bytes.push(byte);
                bytes.extend(rest.bytes());
            }
            _ => bytes.extend(ESCAPE.bytes().chain(piece.bytes())),
        }
    }
    let name = OsString::from_vec(bytes);
    // Escapes that join to a character must not lead to the file that has that character in its name.
    (spelt(&name) == text).then_some(name)
}
