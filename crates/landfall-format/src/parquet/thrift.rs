//! Makes a first pass over a footer, in Thrift's compact protocol, and keeps only the fields that reading needs.
//!
//! The library reads each field that it knows as the type that it expects, so one that a writer has put to a use of
//! its own derails it. It also recurses through a schema of any depth.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// Structs and lists may nest this deep. No real footer comes near it.
const DEPTH_MAX: usize = 32;

/// The ids of the fields to keep in a struct.
struct Wanted {
    whole: &'static [u64],
    /// This field is a struct, or a list of them, of which again only some fields are wanted.
    in_part: Option<(u64, &'static Wanted)>,
}

const FILE: Wanted = Wanted { whole: &[1, FILE_SCHEMA, 3, 5], in_part: Some((4, &ROW_GROUP)) };
const ROW_GROUP: Wanted = Wanted { whole: &[2, 3], in_part: Some((1, &COLUMN_CHUNK)) };
const COLUMN_CHUNK: Wanted = Wanted { whole: &[1, 2], in_part: Some((3, &COLUMN_METADATA)) };
const COLUMN_METADATA: Wanted = Wanted { whole: &[1, 2, 4, 5, 6, 7, 9, 11], in_part: None };
const FILE_SCHEMA: u64 = 2;
const FILE_ENCRYPTION: u64 = 8;
const ELEMENT_CHILDREN: u64 = 5;

#[derive(Default)]
pub(super) struct Essentials {
    pub(super) footer: Vec<u8>,
    /// A leaf has at most this many groups around it, counting the root.
    pub(super) schema_depth: usize,
    pub(super) is_encrypted: bool,
}

impl Essentials {
    /// Rewrites a footer. Returns `None` if it is not Thrift.
    pub(super) fn of(footer: &[u8]) -> Option<Self> {
        let mut found = Self::default();
        Reader(footer).fields(|reader, id, kind| {
            found.is_encrypted |= (id, kind) == (FILE_ENCRYPTION, STRUCT);
            if id == FILE_SCHEMA {
                found.schema_depth = found.schema_depth.max(Reader(reader.0).schema_depth(kind)?);
            }
            reader.copy_field(id, kind, &FILE, &mut found.footer)
        })?;
        found.footer.push(0);
        Some(found)
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take(&mut self, count: u64) -> Option<&[u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn varint(&mut self) -> Option<u64> {
        let length = self.0.iter().take(10).position(|byte| *byte < 0x80)? + 1;
        Some(self.take(length as u64)?.iter().rfold(0, |high, byte| high << 7 | u64::from(byte & 0x7F)))
    }

    /// Reads a list's header: the number of its elements, and their kind.
    fn list(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        Some((if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() }, header & 15))
    }

    /// Gives `read` the id and the kind of each field of a struct, whose value it must pass.
    fn fields(&mut self, mut read: impl FnMut(&mut Self, u64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0;
        while let header @ 1.. = self.byte()? {
            id = if header >> 4 == 0 { self.varint()? >> 1 } else { id + u64::from(header >> 4) };
            read(self, id, header & 15)?;
        }
        Some(())
    }

    fn skip_field(&mut self, kind: u8, depth: usize) -> Option<()> {
        // A boolean's value is in the field's header.
        if matches!(kind, TRUE | FALSE) { Some(()) } else { self.skip(kind, depth) }
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > DEPTH_MAX => None,
            TRUE | FALSE | BYTE => self.byte().map(drop),
            I16 | I32 | I64 => self.varint().map(drop),
            DOUBLE => self.take(8).map(drop),
            UUID => self.take(16).map(drop),
            BINARY => self.varint().and_then(|length| self.take(length).map(drop)),
            LIST | SET => self.list().and_then(|(count, kind)| (0..count).try_for_each(|_| self.skip(kind, depth + 1))),
            MAP => {
                let count = self.varint()?;
                let kinds = if count == 0 { 0 } else { self.byte()? };
                (0..count).try_for_each(|_| self.skip(kinds >> 4, depth + 1).and(self.skip(kinds & 15, depth + 1)))
            }
            STRUCT => self.fields(|reader, _, kind| reader.skip_field(kind, depth + 1)),
            _ => None,
        }
    }

    fn copy_field(&mut self, id: u64, kind: u8, wanted: &Wanted, out: &mut Vec<u8>) -> Option<()> {
        // The header is written in its long form, since the short one counts from a field that may have been left out.
        let start = self.0;
        let header = [kind, (id << 1) as u8];
        let Some((_, inner)) = wanted.in_part.filter(|(inner_id, _)| id == *inner_id && matches!(kind, LIST | STRUCT))
        else {
            self.skip_field(kind, 0)?;
            if wanted.whole.contains(&id) {
                out.extend(header.iter().chain(&start[..start.len() - self.0.len()]));
            }
            return Some(());
        };
        let count = if kind == LIST { self.list()?.0 } else { 1 };
        out.extend(header.iter().chain(&start[..start.len() - self.0.len()]));
        (0..count).try_for_each(|_| {
            self.fields(|reader, id, kind| reader.copy_field(id, kind, inner, out)).map(|()| out.push(0))
        })
    }

    /// A schema lists its tree from the root down, and each group says how many children follow it.
    fn schema_depth(&mut self, kind: u8) -> Option<usize> {
        let (LIST, (count, STRUCT)) = (kind, self.list()?) else { return None };
        let mut children_left = Vec::<u64>::new();
        let mut deepest = 0;
        for _ in 0..count {
            while children_left.pop_if(|left| *left == 0).is_some() {}
            deepest = deepest.max(children_left.len());
            children_left.last_mut().into_iter().for_each(|left| *left -= 1);
            self.fields(|reader, id, kind| match (id, kind) {
                (ELEMENT_CHILDREN, I32) => reader.varint().map(|zigzag| children_left.push(zigzag >> 1)),
                _ => reader.skip_field(kind, 0),
            })?;
        }
        Some(deepest)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_field_of_a_writers_own_is_left_out() {
        // One row group, whose column has the codec 1, and then a list of structs as its field 15.
        let footer = [0x49, 0x1C, 0x19, 0x1C, 0x3C, 0x45, 2, 0xB9, 0x1C, 0x11, 0, 0, 0, 0, 0];
        let kept = [LIST, 8, 0x1C, LIST, 2, 0x1C, STRUCT, 6, I32, 8, 2, 0, 0, 0, 0];
        assert_eq!(Essentials::of(&footer).unwrap().footer, kept);
    }

    #[test]
    fn a_schema_of_any_depth_is_measured() {
        let footer = [&[0x29, 0xFC, 0x80, 0x80, 0x04][..], &[0x55, 2, 0].repeat(1 << 16), &[0]].concat();
        assert_eq!(Essentials::of(&footer).unwrap().schema_depth, (1 << 16) - 1);
    }

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn what_is_kept_of_any_bytes_is_kept_again(bytes in vec(prop_oneof![Just(0), 0x11..0x4Du8, any::<u8>()], 0..40)) {
            if let Some(Essentials { footer, .. }) = Essentials::of(&bytes) {
                prop_assert_eq!(&Essentials::of(&footer).unwrap().footer, &footer);
            }
        }
    }
}
