//! Compares 64 bytes at a time, giving a bit for each. Bit 0 stands for the first byte.
//!
//! Callers enter through `dispatch!`, which picks the widest vectors that the processor has. Whatever runs under it
//! must be inlined, or it is compiled for the oldest processor.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64};

/// A mask covers this many bytes.
pub(crate) const STRIDE: usize = 64;

pub(crate) struct Stride<S: Simd>(u8x64<S>);

impl<S: Simd> Stride<S> {
    /// Loads the bytes from `at` on. Past the end of `text` stands a byte that equals no ASCII character.
    #[inline(always)]
    pub(crate) fn load(simd: S, text: &[u8], at: usize) -> Self {
        match text[at..].first_chunk() {
            Some(bytes) => Self(u8x64::load_array_ref(simd, bytes)),
            None => Self(u8x64::load_array_ref(simd, &padded(&text[at..]))),
        }
    }

    #[inline(always)]
    pub(crate) fn equal(&self, wanted: u8) -> u64 {
        self.0.simd_eq(wanted).to_bitmask()
    }

    #[inline(always)]
    pub(crate) fn equal_if_any(&self, wanted: Option<u8>) -> u64 {
        if let Some(wanted) = wanted { self.equal(wanted) } else { 0 }
    }

    #[inline(always)]
    pub(crate) fn at_most(&self, most: u8) -> u64 {
        self.0.simd_le(most).to_bitmask()
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; STRIDE] {
    let mut bytes = [0xFF; STRIDE];
    bytes[..rest.len()].copy_from_slice(rest);
    bytes
}

/// Returns a bit for each of 16 bytes that is `first`, `second` or a control character below the space.
///
/// This serves searches that usually end within a few bytes, where choosing vectors at run time would cost more than
/// it saves. It takes those that every processor of the target has, so the caller needs no `dispatch!`.
#[inline]
pub(crate) fn either_or_control(bytes: &[u8; 16], first: u8, second: u8) -> u32 {
    dispatch!(Level::baseline(), simd => {
        let bytes = u8x16::load_array_ref(simd, bytes);
        (bytes.simd_eq(first) | bytes.simd_eq(second) | (bytes & 0xE0).simd_eq(0)).to_bitmask() as u32
    })
}

/// Moves masks on by one byte, across strides.
#[derive(Default)]
pub(crate) struct Carry(u64);

impl Carry {
    /// Start with this carry if the byte before the text counts as having its bit set.
    pub(crate) const SET: Self = Self(1);

    /// Tells whether the last byte so far had its bit set.
    #[inline(always)]
    pub(crate) fn is_set(&self) -> bool {
        self.0 != 0
    }

    /// Returns the bytes that follow those of `mask`.
    #[inline(always)]
    pub(crate) fn after(&mut self, mask: u64) -> u64 {
        mask << 1 | std::mem::replace(&mut self.0, mask >> 63)
    }
}

/// Finds line ends in consecutive strides.
#[derive(Default)]
pub(crate) struct LineEnds(Carry);

impl LineEnds {
    /// Gives a mask of every CR and LF, and a mask of only those that begin a line end.
    #[inline(always)]
    pub(crate) fn next(&mut self, stride: &Stride<impl Simd>) -> (u64, u64) {
        let returns = stride.equal(b'\r');
        let feeds = stride.equal(b'\n');
        (returns | feeds, returns | (feeds & !self.0.after(returns)))
    }
}

/// Sets each bit that has an odd number of set bits at or before it.
#[inline(always)]
pub(crate) fn prefix_xor(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |mask, shift| mask ^ mask << shift)
}
