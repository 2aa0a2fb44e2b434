//! Does Gregorian arithmetic for the years 1 to 9999, which every sink can hold.

use std::ops::Range;

use landfall_core::values::MICROS_PER_DAY;

pub(super) const MICROS_PER_SECOND: i64 = 1_000_000;

const DAYS_FROM_YEAR_1_TO_1970: i32 = 719_162;
const DAYS_FROM_1970_TO_10000: i64 = 2_932_897;

/// This range holds every instant of those years, in microseconds since 1970.
pub(super) const INSTANTS: Range<i64> =
    -(DAYS_FROM_YEAR_1_TO_1970 as i64) * MICROS_PER_DAY..DAYS_FROM_1970_TO_10000 * MICROS_PER_DAY;

/// Counts the days from 1970 to a date. Returns `None` if there is no such date.
#[inline(always)]
pub(super) fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    const DAYS_BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    if !(1..=9999).contains(&year) || !(1..=12).contains(&month) {
        return None;
    }
    // The operators `&` and `|` avoid branches, which the years and months of real data make unpredictable.
    let is_leap = year.is_multiple_of(4) & (!year.is_multiple_of(100) | year.is_multiple_of(400));
    let start_of = |month: u32| DAYS_BEFORE_MONTH[month as usize - 1] + u32::from(is_leap & (month > 2));
    if day == 0 || day > start_of(month + 1) - start_of(month) {
        return None;
    }
    let past = year - 1;
    let days = past * 365 + past / 4 - past / 100 + past / 400 + start_of(month) + day - 1;
    Some(days as i32 - DAYS_FROM_YEAR_1_TO_1970)
}

/// Tells whether a day is in the years that ordinary records have.
#[inline]
pub(super) fn is_usual(day: i32) -> bool {
    (days(1600, 1, 1)..days(2300, 1, 1)).contains(&Some(day))
}

/// Counts the microseconds from midnight to a time. Returns `None` for an invalid time or a leap second, which no sink
/// can hold.
#[inline(always)]
pub(super) fn micros(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND)
}
