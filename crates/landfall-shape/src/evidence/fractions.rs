//! Tracks how a column's fractions are written, in order to tell numbers from codes such as `1.1` and `1.10`.
//!
//! A program writes its numbers with a fixed count of places, or with no zero at the end. So it never writes both `1.9`
//! and `1.10`, and values that are written so could be codes, which a decimal would alter or merge.

/// No code has more digits after its point.
const PLACES_MAX: usize = 4;

/// A set of ways to write a plain number: by its count of places, whether it ends in zero, and its sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Forms(u32);

impl Forms {
    /// These forms have no point.
    pub const WHOLE: Self = Self(0xf);
    /// This is the form of `1.10`.
    pub const PADDED_PAIR: Self = Self(0x400);
    /// A column that may hold codes takes these forms, and may still hold codes afterwards.
    pub const OF_CODES: Self = Self(0x5_515f);
    const ONE_PLACE: Self = Self(0x50);
    /// This is the form of `7.0`, which is how some programs write a whole number.
    const POINT_ZERO: Self = Self(0x40);
    /// These forms end in zero and have two places or more.
    const PADDED: Self = Self(0x4_4400);
    /// These forms are negative fractions and long fractions, which no code is like.
    const OF_QUANTITIES: Self = Self(0xfa_aaa0);

    /// Returns the form of a plain number with this many digits after its point.
    #[inline(always)]
    pub fn of(text: &[u8], places: usize) -> Self {
        let ends_in_zero = usize::from(text.last() == Some(&b'0'));
        let is_negative = usize::from(text.first() == Some(&b'-'));
        Self(1 << (4 * places.min(PLACES_MAX + 1) + 2 * ends_in_zero + is_negative))
    }

    #[inline(always)]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fractions {
    forms: Forms,
    /// The whole parts seen are kept as bit sets, indexed by the number of places less one, and then by whether the
    /// value ends in zero. Large whole parts share bits, which keeps the size fixed and errs only towards text.
    wholes: [[u128; 2]; PLACES_MAX],
    /// Some number is spelled unlike any code, or is typed as a number by its format.
    has_other_number: bool,
}

impl Fractions {
    /// Notes a plain number that has a point.
    #[inline]
    pub(super) fn add(&mut self, text: &[u8], whole: u64, places: usize) -> Forms {
        let form = Forms::of(text, places);
        self.forms.0 |= form.0;
        if let Some(wholes) = self.wholes.get_mut(places - 1) {
            wholes[usize::from(text.last() == Some(&b'0'))] |= 1 << ((whole ^ whole >> 7) & 127);
        }
        form
    }

    #[inline]
    pub(super) fn add_other_number(&mut self, is_telling: bool) {
        self.has_other_number |= is_telling;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.forms.0 |= other.forms.0;
        for (ours, theirs) in self.wholes.as_flattened_mut().iter_mut().zip(other.wholes.as_flattened()) {
            *ours |= theirs;
        }
        self.has_other_number |= other.has_other_number;
    }

    /// Tells whether some value can only be a quantity.
    pub fn are_quantities(&self) -> bool {
        self.has_other_number || self.forms.meets(Forms::OF_QUANTITIES)
    }

    /// Tells whether some value has a point, not counting values like `7.0`.
    pub fn has_any(&self) -> bool {
        self.forms.0 & !Forms::POINT_ZERO.0 != 0
    }

    /// Tells whether a value ends in zero while another with the same whole part has fewer places, like `1.10` and
    /// `1.9`.
    pub fn clash(&self) -> bool {
        self.padded_beside_shorter().any(|(padded, shorter)| padded & shorter != 0)
    }

    /// Tells whether the values are like `1.1` and `1.12`, with none like `1.10` so far.
    pub fn are_short_and_unpadded(&self) -> bool {
        self.forms.meets(Forms::ONE_PLACE) && !self.forms.meets(Forms::PADDED) && self.forms.0 < 1 << 12
    }

    /// Returns the forms in which further values cannot cause a [clash](Self::clash) or add any other evidence.
    pub fn harmless_forms(&self) -> Forms {
        if self.are_mixed() { Forms::WHOLE } else { Forms(self.forms.0 | Forms::WHOLE.0) }
    }

    /// Tells whether `later`, a superset of these values, keeps to their way of writing fractions. Two sets that both
    /// pass this test cannot clash with each other.
    pub fn is_consistent_with(&self, later: &Self) -> bool {
        self == later
            || !later.are_mixed() && self.forms.shared_with(Forms::PADDED) == later.forms.shared_with(Forms::PADDED)
    }

    fn are_mixed(&self) -> bool {
        self.padded_beside_shorter().any(|(padded, shorter)| padded != 0 && shorter != 0)
    }

    /// Yields two sets of whole parts for each number of places: those of values that end in zero, and those of values
    /// with fewer places.
    fn padded_beside_shorter(&self) -> impl Iterator<Item = (u128, u128)> {
        self.wholes.iter().scan(0, |shorter, [unpadded, padded]| {
            let pair = (*padded, *shorter);
            *shorter |= unpadded | padded;
            Some(pair)
        })
    }
}
