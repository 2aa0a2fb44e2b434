//! Collects the keys of a document and how they nest, so that its records can be found without `record_path`.
//!
//! It forgives every fault, because the walk that follows will report it with its place.

use landfall_core::{Error, ErrorClass, Result};

use super::{
    path::{Path, ROOT},
    scanner::Scanner,
};
use crate::envelope::{Notation, Outline};

/// At most this many objects may wrap the records.
const WRAPPERS_MAX: usize = 6;
/// Documents that follow one another are outlined up to here.
const DOCUMENTS_BYTES_MAX: u64 = 1 << 20;

/// Outlines a document, and reads only as far as it must.
pub(super) fn draw(scanner: Scanner<'_>) -> Result<Outline> {
    let outline = Outline::new(Notation::Json, |names| Path::to_list(names).to_string());
    let mut drawing = Drawing { scanner, outline };
    match drawing.documents() {
        Err(Halt::Failed(error)) if error.class != ErrorClass::File => Err(error),
        _ => Ok(drawing.outline),
    }
}

enum Halt {
    /// The outline is full or settled, or the text makes no sense.
    Enough,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

struct Drawing<'a> {
    scanner: Scanner<'a>,
    outline: Outline,
}

impl Drawing<'_> {
    fn documents(&mut self) -> Result<(), Halt> {
        while self.scanner.peek()?.is_some_and(|first| first != 0x1A) {
            let root = self.outline.meet(Outline::FILE, ROOT).ok_or(Halt::Enough)?;
            self.outline.nodes[root].count += 1;
            if self.outline.nodes[root].occurrences > 1 && self.scanner.place.offset > DOCUMENTS_BYTES_MAX {
                self.outline.nodes[root].occurrences -= 1;
                break;
            }
            self.object(root, 0)?;
        }
        Ok(())
    }

    fn object(&mut self, node: usize, depth: usize) -> Result<(), Halt> {
        self.outline.nodes[node].has_members = true;
        let mut has_next = self.enter(b'{', b'}')?;
        while has_next {
            self.scanner.due()?;
            let (length, key) = self.scanner.validate(0)?;
            let key = String::from_utf8_lossy(&key.string(self.scanner.ahead())).into_owned();
            let member = self.outline.meet(node, &key).ok_or(Halt::Enough)?;
            self.scanner.advance(length);
            self.expect(b':')?;
            match self.scanner.due()? {
                b'{' if depth < WRAPPERS_MAX => self.object(member, depth + 1)?,
                b'[' => self.array(member)?,
                _ => self.pass(member)?,
            }
            has_next = self.has_next(b'}')?;
        }
        Ok(())
    }

    fn array(&mut self, node: usize) -> Result<(), Halt> {
        self.outline.nodes[node].is_list = true;
        let mut has_next = self.enter(b'[', b']')?;
        while has_next {
            self.outline.nodes[node].count += 1;
            self.pass(node)?;
            if self.outline.is_settled_by(node) {
                return Err(Halt::Enough);
            }
            has_next = self.has_next(b']')?;
        }
        Ok(())
    }

    /// Moves past a value of the node without looking inside.
    fn pass(&mut self, node: usize) -> Result<(), Halt> {
        let first = self.scanner.due()?;
        let node = &mut self.outline.nodes[node];
        node.has_members |= first == b'{';
        node.has_text |= !matches!(first, b'{' | b'n');
        let length = self.scanner.measure()?;
        node.bytes += length as u64;
        self.scanner.advance(length);
        Ok(())
    }

    /// Enters a container. Returns false if it is empty.
    fn enter(&mut self, opener: u8, closer: u8) -> Result<bool, Halt> {
        self.expect(opener)?;
        Ok(!self.scanner.eat(closer)?)
    }

    fn has_next(&mut self, closer: u8) -> Result<bool, Halt> {
        if self.scanner.eat(b',')? { Ok(true) } else { self.expect(closer).map(|()| false) }
    }

    fn expect(&mut self, byte: u8) -> Result<(), Halt> {
        if self.scanner.eat(byte)? { Ok(()) } else { Err(Halt::Enough) }
    }
}
