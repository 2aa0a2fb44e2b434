//! Tracks a column's dates that have two-digit years, so that advice can name a `format` that reads them all.

use landfall_core::ColumnType;

use crate::parse::spelling::{self, ANY_ORDER, Orders};

const EXAMPLE_BYTES_MAX: usize = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ShortDates {
    /// Any one value serves as the example, since either all are alike or every order has been ruled out.
    example: [u8; EXAMPLE_BYTES_MAX],
    example_len: u8,
    /// Some value is not a date in these orders.
    ruled_out: Orders,
}

impl ShortDates {
    /// Notes a value that is a date in these orders.
    pub(super) fn add(&mut self, text: &[u8], orders: Orders) {
        self.ruled_out |= ANY_ORDER & !orders;
        if self.example_len == 0 && text.len() <= EXAMPLE_BYTES_MAX {
            self.example[..text.len()].copy_from_slice(text);
            self.example_len = text.len() as u8;
        } else if !spelling::are_alike(self.example(), text) {
            self.add_unlike();
        }
    }

    /// Notes a date that no format of the others reads.
    #[inline]
    pub(super) fn add_unlike(&mut self) {
        self.ruled_out = ANY_ORDER;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.ruled_out |= other.ruled_out;
        if other.example_len > 0 {
            self.add(other.example(), ANY_ORDER);
        }
    }

    /// Returns the type of the values, and each format that reads them all.
    pub fn formats(&self) -> (ColumnType, Vec<String>) {
        let column_type = if self.example().contains(&b':') { ColumnType::Timestamp } else { ColumnType::Date };
        (column_type, spelling::formats(self.example(), column_type, ANY_ORDER & !self.ruled_out))
    }

    fn example(&self) -> &[u8] {
        &self.example[..self.example_len.into()]
    }
}
