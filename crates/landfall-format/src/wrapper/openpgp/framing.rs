//! Recognises an OpenPGP message, which has no signature of fixed bytes unless it is armoured.

use crate::wrapper::names::{OPENPGP_EXTENSIONS, is_named_as};

/// How a message is framed. `start` is the offset of the line with `BEGIN`.
pub(in crate::wrapper) enum Framing {
    Binary,
    Armoured {
        start: usize,
    },
    /// The message is readable text, with an armoured signature after it.
    Cleartext {
        start: usize,
    },
}

impl Framing {
    pub(in crate::wrapper) fn recognise(name: &str, head: &[u8]) -> Option<Self> {
        let is_named = is_named_as(OPENPGP_EXTENSIONS, name);
        if starts_with_packet(head, is_named) {
            return Some(Self::Binary);
        }
        let start = memchr::memmem::find(head, b"-----BEGIN PGP ")?;
        let (before, armour) = head.split_at(start);
        let before = before.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(before);
        // A table may hold a message in one of its values, and an archive may hold one as a member.
        let is_preface = is_named && before.ends_with(b"\n") && !before.contains(&0);
        match armour {
            _ if !before.trim_ascii().is_empty() && !is_preface => None,
            _ if armour.starts_with(b"-----BEGIN PGP MESSAGE-----") => Some(Self::Armoured { start }),
            _ if armour.starts_with(b"-----BEGIN PGP SIGNED MESSAGE-----") => Some(Self::Cleartext { start }),
            _ => None,
        }
    }
}

/// Tells whether `head` starts with a packet that a message can start with (RFC 9580, sections 4.2 and 10.3). Text can
/// pass for a packet's header, but not for the control characters that start its body.
fn starts_with_packet(head: &[u8], is_named: bool) -> bool {
    let (tag, header_bytes) = match *head {
        [first @ 0x80..=0xBF, ..] => ((first >> 2) & 0x0F, [2, 3, 5, 1][usize::from(first & 3)]),
        [first @ 0xC0..=0xFF, 192..=223, ..] => (first & 0x3F, 3),
        [first @ 0xC0..=0xFF, 255, ..] => (first & 0x3F, 6),
        [first @ 0xC0..=0xFF, ..] => (first & 0x3F, 2),
        _ => return false,
    };
    match (tag, head.get(header_bytes..).unwrap_or_default()) {
        // These are a session key for a recipient or for a password, a signature, and a one-pass signature, by their
        // versions.
        (1, [2 | 3 | 6, ..]) | (3, [4..=6, ..]) | (2, [3 | 4 | 6, ..]) | (4, [3 | 6, 0 | 1, ..]) => true,
        // These are compressed data by its algorithm, and a marker.
        (8, [1..=3, ..]) | (10, [b'P', b'G', b'P', ..]) => true,
        // Bare literal data, or data in a compression that compresses nothing, has too little to know it by.
        (11, [b'b' | b't' | b'u', ..]) | (8, [0, ..]) => is_named,
        _ => false,
    }
}
