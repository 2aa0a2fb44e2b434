use chrono::TimeDelta;

/// The text that is still to be read.
pub struct Scanner<'a>(pub &'a str);

impl Scanner<'_> {
    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    /// Passes over `word`, in any case, if it comes next.
    pub fn take(&mut self, word: &str) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    pub fn digits_ahead(&self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    pub fn number(&mut self, digits_min: usize, digits_max: usize) -> Option<u32> {
        let (digits, rest) = self.0.split_at(self.digits_ahead().min(digits_max));
        if digits.len() < digits_min {
            return None;
        }
        let number = digits.parse().ok()?;
        self.0 = rest;
        Some(number)
    }

    /// Reads a fraction of a second of up to nine digits, as microseconds.
    pub fn fraction(&mut self, digits_max: usize) -> Option<u32> {
        let digits = self.digits_ahead().min(digits_max);
        Some(self.number(1, digits)? * 10_u32.pow(9 - digits as u32) / 1000)
    }

    /// Reads `Z`, or a sign, hours and perhaps minutes. `colon` says whether a colon must or must not come before the
    /// minutes.
    pub fn offset(&mut self, colon: Option<bool>) -> Option<TimeDelta> {
        if self.take("Z") {
            return Some(TimeDelta::zero());
        }
        let sign = if self.take("-") { -1 } else { self.take("+").then_some(1)? };
        let hours = self.number(1, 2)?;
        let has_minutes = (colon != Some(false) && self.take(":")) || (colon != Some(true) && self.digits_ahead() > 0);
        let minutes = if has_minutes { self.number(2, 2)? } else { 0 };
        (hours <= 18 && minutes < 60).then(|| TimeDelta::minutes(sign * i64::from(hours * 60 + minutes)))
    }
}
