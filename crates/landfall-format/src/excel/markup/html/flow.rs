//! Collects text as a browser lays it out, so that a run of white space is one space.

#[derive(Default)]
pub(super) struct Flow {
    text: String,
}

impl Flow {
    pub(super) fn push(&mut self, text: &str) {
        for (index, word) in text.split(|letter: char| letter.is_ascii_whitespace()).enumerate() {
            if index > 0 && !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
            self.text.push_str(word);
        }
    }

    /// Adds text whose white space counts, as within `<pre>`.
    pub(super) fn push_verbatim(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub(super) fn break_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// Ends the line at the edge of a block, unless it has just ended.
    pub(super) fn end_block(&mut self) {
        if !self.text.ends_with('\n') {
            self.break_line();
        }
    }

    /// Returns the text without surrounding space. Exports pad their cells with `&nbsp;`, so that goes too.
    pub(super) fn trimmed(&self) -> &str {
        self.text.trim()
    }
}
