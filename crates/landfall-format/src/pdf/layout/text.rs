//! Classifies a piece of text as a figure, prose or a caption.

/// A phrase of this many words is a line of prose.
pub(super) const PROSE_WORDS: usize = 6;

/// Tells whether a text is digits, with any signs and punctuation but no letters.
pub(super) fn is_figure(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_digit()) && !text.contains(char::is_alphabetic)
}

/// Tells whether a text is a figure that would not be a heading, as a year or a range of years may be.
pub(super) fn is_amount(text: &str) -> bool {
    let digits = text.split_once(|letter: char| !letter.is_ascii_digit()).map_or(text, |(digits, _)| digits);
    let is_year = digits.len() == 4 && (digits.starts_with("19") || digits.starts_with("20"));
    is_figure(text)
        && !(is_year && text.len() <= 11 && !text.contains(['.', ',']) && text.matches(['-', '/']).count() < 2)
}

pub(super) fn is_prose(text: &str) -> bool {
    text.split(' ').filter(|word| word.contains(char::is_alphabetic)).nth(PROSE_WORDS - 1).is_some()
}

/// Tells whether a text reads as the middle of a sentence.
pub(super) fn runs_on(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_lowercase() || matches!(letter, '(' | '&'))
}

fn is_one_of(word: &str, known: &[&str]) -> bool {
    known.iter().any(|other| word.eq_ignore_ascii_case(other))
}

/// Tells whether a text is the numbered title of a table or a figure.
pub(in crate::pdf) fn is_title(text: &str) -> bool {
    const TITLES: [&str; 9] = ["table", "tableau", "tabelle", "tabla", "figure", "fig.", "exhibit", "chart", "graph"];
    let mut words = text.split(' ');
    words.next().is_some_and(|word| is_one_of(word.trim_end_matches(':'), &TITLES))
        && words.next().is_some_and(|word| word.contains(|letter: char| letter.is_ascii_digit()))
}

/// Tells whether a text is a title, or the start of the notes below a table.
pub(super) fn is_caption(text: &str) -> bool {
    const NOTES: [&str; 4] = ["source", "sources", "note", "notes"];
    is_title(text) || text.split_once(':').is_some_and(|(word, _)| is_one_of(word.trim_end(), &NOTES))
}

/// Tells whether a text is like `Page 2` or `Page 2 of 7`.
pub(super) fn is_page_number(text: &str) -> bool {
    let words: Vec<&str> = text.split(' ').take(5).collect();
    matches!(words.len(), 2 | 4) && is_one_of(words[0], &["page", "seite", "página", "pagina"]) && is_figure(words[1])
}

/// Tells whether a text is a bullet or a currency sign, which belongs to what follows however far off that stands.
pub(super) fn is_prefix(text: &str) -> bool {
    let mut letters = text.chars();
    let is_sign = |letter| "•◦▪■●○❖➢►‣·$£¥\u{FFFD}".contains(letter) || ('\u{E000}'..='\u{F8FF}').contains(&letter);
    letters.next().is_some_and(is_sign) && letters.next().is_none()
}

/// Tells whether a text marks an item of a list or a footnote, like `3.`, `(b)` or `*`.
pub(super) fn is_list_mark(text: &str) -> bool {
    let core = text.trim_matches(['(', ')', '[', ']', '.', ' ']);
    let is_amount = core.split_once('.').is_some_and(|(_, cents)| cents.len() == 2 && !cents.contains('.'));
    core.chars().count() <= 2
        || (core.len() < text.len() && core.len() <= 4)
        || (is_figure(core) && core.contains('.') && core.len() <= 6 && !is_amount)
}

/// Tells whether a letter is of Hebrew, Arabic or a neighbouring script, other than an Arabic digit.
pub(in crate::pdf) fn is_right_to_left(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}') && !letter.is_numeric()
}

/// Takes letters as they stand on the page, from left to right, and gives them as they are read.
pub(super) fn in_reading_order(text: String) -> String {
    if !text.contains(is_right_to_left) {
        return text;
    }
    let mut letters: Vec<char> = text.chars().collect();
    let is_forwards = |letter: &char| letter.is_alphanumeric() && !is_right_to_left(*letter);
    let backwards = letters.iter().filter(|letter| is_right_to_left(**letter)).count();
    let has_mostly_backwards = letters.iter().filter(|letter| letter.is_alphabetic()).count() < 2 * backwards;
    let first = letters.iter().position(|letter| has_mostly_backwards || is_right_to_left(*letter)).unwrap_or(0);
    let last = letters.iter().rposition(|letter| has_mostly_backwards || is_right_to_left(*letter)).unwrap_or(0);
    letters[first..=last].reverse();
    // Figures and Latin words within it still run from left to right.
    for between in letters[first..=last].split_mut(|letter| is_right_to_left(*letter)) {
        if let (Some(first), Some(last)) = (between.iter().position(is_forwards), between.iter().rposition(is_forwards))
        {
            between[first..=last].reverse();
        }
    }
    letters.into_iter().collect()
}
