//! What two paths say of whether they name one file. Only files with the same text or the same first record are asked
//! about.

use std::sync::LazyLock;

use landfall_format::{stem, without_wrappers};
use regex::Regex;

use crate::support::split_path;

/// Names of folders, and last words of names, that tell what was done with a file and not whose it is or of when.
const HANDLING_WORDS: &[&str] = &[
    "archive",
    "archived",
    "backup",
    "bak",
    "copy",
    "done",
    "inbox",
    "incoming",
    "loaded",
    "orig",
    "processed",
    "resend",
    "resent",
    "tmp",
];

/// What browsers, file managers and upload programs add to a name.
static COPY_MARKS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let before_extension =
        r" ?\(\d{1,2}\)| ?\((?:another )?copy(?: \d+)?\)|(?: - | )(?:copy|kopie|copie|copia)(?: \d{1,2})?";
    let at_end = r"\.(?:bak|orig|partial|crdownload|uploading|inprogress)|~";
    Regex::new(&format!(r"(?i)^copy of |(?:{before_extension})+(?<extension>\.[^.]+)?$|(?:{at_end})$")).ok()
});

/// The path less its wrappers' extensions and the marks of a copy. Receipts depend on this, so it may only grow.
pub(super) fn plain_path(path: &str) -> String {
    let (folder, name) = split_path(path);
    let mut name = without_wrappers(name).to_owned();
    while let Some(marks) = COPY_MARKS.as_ref().filter(|marks| marks.is_match(&name)) {
        let unmarked = marks.replace(&name, "$extension");
        if unmarked.is_empty() || unmarked.starts_with('.') {
            break;
        }
        name = without_wrappers(&unmarked).to_owned();
    }
    format!("{folder}{name}")
}

/// The paths that a file may have been copied or wrapped from: its own, that without the marks of a copy, and its plain
/// one.
pub(super) fn earlier_names(path: &str) -> [String; 3] {
    let plain = plain_path(path);
    let wrappers = &path[without_wrappers(path).len()..];
    [path.to_owned(), format!("{plain}{wrappers}"), plain]
}

/// How two paths differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Difference {
    /// They differ only in their wrappers, their letter case, or words such as `copy` and `archive`.
    Handling,
    /// One has all the words of the other, and no other number.
    AddedWords,
    /// One has all the words of the other, and another number.
    AddedNumbers,
    /// Each has a word that the other lacks, as those of two shops do.
    Words,
    /// Each has a number that the other lacks, as those of two days do.
    Numbers,
}

/// What in a path tells one delivery from another.
pub(super) struct Words {
    text: String,
    words: Vec<String>,
}

impl Words {
    pub fn of(path: &str) -> Self {
        let path = plain_path(path).to_lowercase();
        let (folder, name) = split_path(&path);
        // An extension with a digit in it, as in `pay.csv.1` and `pay.001`, is a counter.
        let has_counter = name[stem(name).len()..].contains(|letter: char| letter.is_ascii_digit());
        let name = if has_counter { name } else { stem(name) };
        let unhandled = name.rsplit_once([' ', '_', '-', '.']).filter(|(_, word)| HANDLING_WORDS.contains(word));
        let folders = folder.split_terminator('/').filter(|folder| !HANDLING_WORDS.contains(folder));
        let text = Vec::from_iter(folders.chain([unhandled.map_or(name, |(name, _)| name)])).join("/");
        let letters: Vec<char> = text.chars().collect();
        let kind = |letter: &char| (letter.is_alphabetic(), letter.is_numeric());
        let runs = letters.chunk_by(|a, b| kind(a) == kind(b)).filter(|run| run[0].is_alphanumeric());
        Self { words: runs.map(String::from_iter).collect(), text }
    }

    pub fn difference(&self, other: &Self) -> Difference {
        let is_number = |word: &&String| word.starts_with(char::is_numeric);
        let numbers = [self, other].map(|path| path.words.iter().filter(is_number).collect::<Vec<_>>());
        let is_extended = self.words.len() != other.words.len() && one_extends_the_other(&self.words, &other.words);
        if self.text == other.text {
            Difference::Handling
        } else if is_extended && numbers[0] == numbers[1] {
            Difference::AddedWords
        } else if is_extended {
            Difference::AddedNumbers
        } else if one_extends_the_other(&numbers[0], &numbers[1]) {
            Difference::Words
        } else {
            Difference::Numbers
        }
    }
}

fn one_extends_the_other<T: PartialEq>(a: &[T], b: &[T]) -> bool {
    let (shorter, longer) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let mut longer = longer.iter();
    shorter.iter().all(|word| longer.any(|other| other == word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_path_has_no_wrapper_and_no_mark_of_a_copy() {
        for path in [
            "a/pay.csv",
            "a/pay.csv.gz.PGP",
            "a/pay (1).csv",
            "a/pay(12).csv.gz",
            "a/pay.csv (1).gz",
            "a/pay - Copy (2).csv",
            "a/pay copy 2.csv",
            "a/pay (copy).csv",
            "a/Copy of pay.csv",
            "a/pay.csv.gz.bak",
            "a/pay.csv.partial",
            "a/pay.csv~",
        ] {
            assert_eq!(plain_path(path), "a/pay.csv", "{path}");
        }
        for path in ["pay (2026).csv", "a (1)/pay.csv", "(1).csv", "photocopy.csv", "pay_1.csv", "~", ".bak"] {
            assert_eq!(plain_path(path), path);
        }
    }

    #[test]
    fn days_and_shops_are_told_from_handling() {
        for (a, b, expected) in [
            ("pay.csv", "archive/PAY_backup.zip", Difference::Handling),
            ("inbox/pay.csv", "done/pay (1).csv", Difference::Handling),
            ("york/pay.csv", "new_york/pay.csv", Difference::AddedWords),
            ("pay.csv", "2026/pay_0105.csv", Difference::AddedNumbers),
            ("pay.csv", "pay.csv.1", Difference::AddedNumbers),
            ("pay_new.csv", "pay_old.csv", Difference::Words),
            ("a+.csv", "a-.csv", Difference::Words),
            ("north/pay_0105.csv", "south/pay_0105.csv", Difference::Words),
            ("shop1/pay.csv", "shop2/pay.csv", Difference::Numbers),
            ("pay_2026-01-02.csv", "pay_2026-02-01.csv", Difference::Numbers),
            ("pay.001", "pay.002", Difference::Numbers),
        ] {
            assert_eq!(Words::of(a).difference(&Words::of(b)), expected, "{a} {b}");
            assert_eq!(Words::of(b).difference(&Words::of(a)), expected, "{b} {a}");
        }
    }
}
