//! The values that the shared queries send and get back, in any of sqlx's drivers.

use sqlx::FromRow;

/// A value that is bound to a placeholder.
pub enum Parameter {
    Integer(i64),
    Text(String),
}

/// A driver's row can be decoded as the tuple `T`. As a bound, this spares generic code a clause for each column.
pub trait DecodeAs<T> {
    fn decode(&self) -> sqlx::Result<T>;
}

impl<R: sqlx::Row, T: for<'r> FromRow<'r, R>> DecodeAs<T> for R {
    fn decode(&self) -> sqlx::Result<T> {
        T::from_row(self)
    }
}
