//! Lists the words by which totals, notes and units are recognised. Each list has `|` between its entries, in lower
//! case.

use std::sync::LazyLock;

use super::{
    Lexicon,
    value::{is_typed, year},
};

const TOTALS: &str = "total|totals|grand total|subtotal|sub total|sum|overall total|summe|gesamt|gesamtsumme|\
    zwischensumme|insgesamt|gesamtergebnis|total général|sous total|totaux|somme|total general|total geral|totales|\
    suma|soma|totale|totale complessivo|totaal|eindtotaal|totalt|summa|i alt|yhteensä|razem|celkem|összesen|toplam|\
    итого|всего|合计|总计|合計|総計|합계|summen|gesamtbetrag|endsumme|endbetrag|subtotaal|subtotale|delsumma|součet|spolu|\
    ukupno|ogółem|jumlah|σύνολο|общий итог|разом|المجموع|الإجمالي|總計|小计|小計|총계|소계";
/// These words of [`TOTALS`] are never a category, as `Total` is beside `Male` and `Female`.
const SUBTOTALS: &str = "subtotal|sub total|zwischensumme|sous total|subtotaal|subtotale|delsumma|小计|小計|소계";
const FIGURES: &str = "average|avg|mean|median|count|min|max|minimum|maximum|durchschnitt|mittelwert|anzahl|moyenne|\
    record count|row count";
/// With one of these beside it, `Total` is no part of a name.
const MEASURES: &str = "for|of|all|amount|amounts|sales|revenue|income|cost|costs|expenses|due|paid|net|gross|value|\
    balance|quantity|hours|general|incl|excl|per|by|to";
/// These begin a note if one of [`LINKS`] or a date follows.
const NOTE_VERBS: &str = "generated|exported|printed|created|produced|prepared|downloaded|extracted|retrieved|updated|run|\
    erstellt|exportiert|gedruckt|généré|exporté|generado";
const LINKS: &str = "on|at|by|from|with|am|von|le|par|el|por";
const DEED_SUBJECTS: &str = "report|file|data|last";
const OPENINGS: &str = "end of report|end of file|end of data|end of export|end of list|end of statement|eof|\
    copyright|confidential";
const ABSENCES: &str = "no data|no records|no rows|no results|no transactions|no entries|\
    keine daten|keine umsätze|keine buchungen|aucune donnée|aucune opération|sin datos|sin movimientos|nessun dato|\
    geen gegevens";
/// These begin a note if a colon follows.
const TOPICS: &str = "source|sources|note|notes|quelle|hinweis|stand|disclaimer|completion time|file creation time";
const COUNTED: &str =
    "row|rows|record|records|line|lines|entries|results|zeilen|datensätze|lignes|filas|registros|page";
/// These begin a note if a count follows. `Line 3` and `Record 7` are as likely to be values.
const COUNTS: &str =
    "rows|records|lines|entries|results|count|zeilen|datensätze|lignes|filas|registros|page|seite|página|pagina";
const DETAILS: &str = "report|title|date|period|from|to|year|month|account|user|author|source|version|currency|filter|\
    export|created|generated|exported|printed|run|rows|records|count|datum|zeitraum|konto";
const TITLE_WORDS: &str = "report|export|statement|summary|overview|listing|bericht|rapport|informe";
const HEADINGS: &str = "id|no|number|key|code|name|date|day|time|timestamp|year|amount|price|cost|qty|quantity|count|\
    units|value|score|age|balance|email";
/// These head columns of text.
const TEXT_HEADINGS: &str = "title|type|kind|category|class|group|status|state|description|comment|comments|note|notes|\
    label|tag|text|message|subject|reason|city|town|country|region|county|address|street|location|site|store|customer|\
    client|supplier|vendor|company|user|username|owner|author|manager|employee|person|contact|surname|first|last|role|\
    team|department|product|item|sku|brand|model|colour|color|size|language|currency|source|target|from|to|term|word|\
    question|answer|field|column|parent|phone|url|path|file";
const PLACEHOLDERS: &str = "unknown|missing|pending|tbd|tba|tbc|nil|absent|error|x";
const UNITS: &str = "%|$|€|£|¥|eur|usd|gbp|chf|jpy|kg|g|mg|t|lb|km|m|cm|mm|ft|m2|m²|m3|m³|l|ml|h|min|s|sec|ms|hz|v|mv|\
    a|ma|w|kw|kwh|bar|pa|kpa|hpa|°c|°f|k|mb|gb|pcs|m/s|km/h|ppm";

/// Labels and the openings of notes are shorter than this.
const BYTES_READ: usize = 80;

static LABEL_WORDS: LazyLock<[Lexicon; 2]> = LazyLock::new(|| {
    // Folding by bytes does not reach the capitals of every script.
    let spellings = |lists: &[&str]| {
        let entries = lists.iter().flat_map(|list| list.split('|'));
        entries.flat_map(|entry| [entry.to_owned(), entry.to_uppercase(), capitalized(entry)]).collect::<Vec<_>>()
    };
    let [openings, endings] = [spellings(&[TOTALS, FIGURES]), spellings(&[TOTALS])];
    let [openings, endings] = [&openings, &endings].map(|words| words.iter().map(String::as_bytes).collect::<Vec<_>>());
    [Lexicon::new().with_openings(&openings), Lexicon::new().with_endings(&endings)]
});

fn capitalized(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

/// Returns the words with which labels begin, and those in which they end.
pub(crate) fn label_words() -> &'static [Lexicon; 2] {
    &LABEL_WORDS
}

/// What the first word of a row says of its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Label {
    Total,
    /// The label is like `Total sales` or `North total`, but may also be a name like `Total Energies`.
    Qualified,
    /// The label names an average, a count or the like.
    Figure,
}

pub(super) fn lists(list: &str, word: &str) -> bool {
    list.split('|').any(|entry| entry == word)
}

fn lower(value: &[u8]) -> String {
    String::from_utf8_lossy(&value[..value.len().min(BYTES_READ)]).to_lowercase()
}

fn words_of(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn begins_with(list: &str, words: &[&str]) -> bool {
    (1..=words.len().min(3)).any(|count| lists(list, &words[..count].join(" ")))
}

/// Tests quickly whether a value may be a label. Every label passes, and few other values do.
pub(crate) fn may_be_label(value: &[u8]) -> bool {
    let [openings, endings] = label_words();
    let first_letter = value.iter().position(|byte| *byte > b'@');
    first_letter.is_some_and(|at| openings.begins(&value[at..]) || endings.ends(value))
}

pub(super) fn label(value: &[u8]) -> Option<Label> {
    if !may_be_label(value) || is_typed(value) {
        return None;
    }
    let text = lower(value);
    let words = words_of(&text);
    let whole = words.join(" ");
    if lists(TOTALS, &whole) {
        Some(Label::Total)
    } else if lists(FIGURES, &whole) {
        Some(Label::Figure)
    } else {
        (begins_with(TOTALS, &words) || lists(TOTALS, words.last()?)).then_some(Label::Qualified)
    }
}

/// Tells whether a heading may be that of a column which adds up others: `Total`, `Total 2026` or `Q1 total`.
pub(crate) fn is_total_heading(heading: &[u8]) -> bool {
    matches!(label(heading), Some(Label::Total | Label::Qualified))
}

/// Tells whether a value is a label even where the name of its group stands to its left.
pub(crate) fn is_subtotal(value: &[u8]) -> bool {
    may_be_label(value) && lists(SUBTOTALS, &spelling(value))
}

/// Returns a label in lower case and without its punctuation.
pub(super) fn spelling(label: &[u8]) -> String {
    words_of(&lower(label)).join(" ")
}

/// Tells whether a qualified label is put as no company's name is: `Total sales`, `Total due:` or `North total`.
pub(super) fn is_named_total(label: &[u8]) -> bool {
    let text = lower(label);
    let words = words_of(&text);
    label.contains(&b':') || !begins_with(TOTALS, &words) || words.iter().any(|word| lists(MEASURES, word))
}

/// Tells whether a label such as `North Total` or `Total for North` names a value of the record whose text is `record`.
pub(super) fn names_group_of(label: &[u8], record: &[u8]) -> bool {
    let text = lower(label);
    let mut group = words_of(&text);
    group.retain(|word| !lists(TOTALS, word) && !lists(MEASURES, word));
    let record = String::from_utf8_lossy(record).to_lowercase();
    let words = words_of(&record);
    // A customer with such a name may have several records in a row.
    let is_labelled = words.iter().any(|word| lists(TOTALS, word));
    !group.is_empty() && !is_labelled && words.windows(group.len()).any(|run| run == group)
}

/// Tells whether a value says that the table has no records.
pub(super) fn says_empty(value: &[u8]) -> bool {
    begins_with(ABSENCES, &words_of(&lower(value)))
}

/// Tells whether a value reads as the notes below a table do: `Generated on 4 May`, `(3 rows)`, `Source: ONS`,
/// `Total: 12`.
pub(super) fn is_phrase(value: &[u8]) -> bool {
    let text = lower(value);
    let is_rule = text.len() > 2 && text.chars().all(|c| "-=_*`~".contains(c));
    if is_rule || ["# ", "* ", "// ", "©", "```"].iter().any(|mark| text.starts_with(mark)) {
        return true;
    }
    let is_count = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let words = words_of(&text);
    let (before_count, from_count) = words.split_at(words.iter().position(|word| is_count(word)).unwrap_or(0));
    let after_count = from_count.iter().find(|word| !is_count(word));
    let topic = text.split_once(':').map(|(topic, _)| topic.trim());
    let deed = &words[usize::from(words.first().is_some_and(|word| lists(DEED_SUBJECTS, word)))..];
    begins_with(OPENINGS, &words)
        || begins_with(ABSENCES, &words)
        || topic.is_some_and(|topic| lists(TOPICS, topic) || lists(NOTE_VERBS, topic))
        || matches!(deed, [deed, next, ..] if lists(NOTE_VERBS, deed) && (lists(LINKS, next) || is_count(next)))
        || words.first().is_some_and(|word| is_count(word)) && after_count.is_some_and(|word| lists(COUNTED, word))
        || before_count.iter().any(|word| lists(COUNTS, word))
        || topic.is_some() && begins_with(TOTALS, before_count)
}

/// Tells whether a value names a detail of the export, whose value stands beside it.
pub(crate) fn is_detail(value: &[u8]) -> bool {
    value.ends_with(b":") || begins_with(DETAILS, &words_of(&lower(value)))
}

/// Tells whether a value reads as a title does, and no heading: `Sales report`, or `Stock as of 2026-03-14`.
pub(crate) fn is_title(value: &[u8]) -> bool {
    let text = lower(value);
    let words = words_of(&text);
    let has_date = words.len() > 2 && words.iter().any(|word| year(word.as_bytes()).is_some());
    has_date || words.len() > 1 && words.last().is_some_and(|word| lists(TITLE_WORDS, word)) || is_phrase(value)
}

/// Tells whether a word stands in for a missing number or date.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    value.starts_with(b"#") && value.len() > 1 || lists(PLACEHOLDERS, &lower(value))
}

/// Tells whether a value ends in a word that headings often have, as `Order date` does.
pub(crate) fn is_usual_heading(value: &[u8]) -> bool {
    words_of(&lower(value)).last().is_some_and(|word| lists(HEADINGS, word))
}

/// Tells whether a value has a word that the headings of any kind of column often have.
pub(crate) fn has_heading_word(value: &[u8]) -> bool {
    words_of(&lower(value)).iter().any(|word| lists(HEADINGS, word) || lists(TEXT_HEADINGS, word))
}

pub(super) fn is_unit(value: &[u8]) -> bool {
    matches!(value, [b'(', .., b')'] | [b'[', .., b']']) || lists(UNITS, &lower(value))
}
