//! The words by which totals, notes and units are known. Each list has `|` between its entries, in lower case.

const TOTALS: &str = "total|totals|grand total|subtotal|sub total|sum|overall total|summe|gesamt|gesamtsumme|\
    zwischensumme|insgesamt|gesamtergebnis|total général|sous total|totaux|somme|total general|total geral|totales|\
    suma|soma|totale|totale complessivo|totaal|eindtotaal|totalt|summa|i alt|yhteensä|razem|celkem|összesen|toplam|\
    итого|всего|合计|总计|合計|総計|합계";
const FIGURES: &str = "average|avg|mean|median|count|min|max|minimum|maximum|durchschnitt|mittelwert|anzahl|moyenne";
/// These begin a note if one of [`LINKS`] or a date follows.
const DEEDS: &str = "generated|exported|printed|created|produced|prepared|downloaded|extracted|retrieved|updated|run|\
    erstellt|exportiert|gedruckt|généré|exporté|generado";
const LINKS: &str = "on|at|by|from|with|am|von|le|par|el|por";
const DEED_SUBJECTS: &str = "report|file|data|last";
const OPENINGS: &str = "end of report|end of file|end of data|end of export|end of list|end of statement|eof|\
    copyright|confidential|no data|no records|no rows|no results";
/// These begin a note if a colon follows.
const TOPICS: &str = "source|sources|note|notes|quelle|hinweis|stand|disclaimer|completion time";
const COUNTED: &str =
    "row|rows|record|records|line|lines|entries|results|zeilen|datensätze|lignes|filas|registros|row count|page";
const DETAILS: &str = "report|title|date|period|from|to|year|month|account|user|author|source|version|currency|filter|\
    export|created|generated|exported|printed|run|rows|records|count|datum|zeitraum|konto";
const HEADINGS: &str = "id|no|number|key|code|name|date|day|time|timestamp|year|amount|price|cost|qty|quantity|count|\
    units|value|score|age|balance|email";
const PLACEHOLDERS: &str = "unknown|missing|pending|tbd|tba|tbc|nil|absent|error|x";
const UNITS: &str = "%|$|€|£|¥|eur|usd|gbp|chf|jpy|kg|g|mg|t|lb|km|m|cm|mm|ft|m2|m²|m3|m³|l|ml|h|min|s|sec|ms|hz|v|mv|\
    a|ma|w|kw|kwh|bar|pa|kpa|hpa|°c|°f|k|mb|gb|pcs|m/s|km/h|ppm";

/// Labels and the openings of notes are shorter than this.
const BYTES_READ: usize = 80;

/// What the first value of a row says of its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Total,
    /// `Total sales` or `North total`; but also `Total Energies`.
    Qualified,
    /// An average, a count or the like.
    Figure,
}

fn lists(list: &str, word: &str) -> bool {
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

pub(super) fn label(value: &[u8]) -> Option<Label> {
    if value.first().is_none_or(u8::is_ascii_digit) {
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

/// Whether a value reads as the notes below a table do: `Generated on 4 May`, `(3 rows)`, `Source: ONS`, `Total: 12`.
pub(super) fn is_phrase(value: &[u8]) -> bool {
    let text = lower(value);
    let is_rule = text.len() > 2 && text.chars().all(|c| "-=_*`~".contains(c));
    if is_rule || ["# ", "* ", "// ", "©"].iter().any(|mark| text.starts_with(mark)) {
        return true;
    }
    let is_count = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let words = words_of(&text);
    let (before_count, from_count) = words.split_at(words.iter().position(|word| is_count(word)).unwrap_or(0));
    let after_count = from_count.iter().find(|word| !is_count(word));
    let topic = text.split_once(':').map(|(topic, _)| topic.trim());
    let deed = &words[usize::from(words.first().is_some_and(|word| lists(DEED_SUBJECTS, word)))..];
    begins_with(OPENINGS, &words)
        || topic.is_some_and(|topic| lists(TOPICS, topic) || lists(DEEDS, topic))
        || matches!(deed, [deed, next, ..] if lists(DEEDS, deed) && (lists(LINKS, next) || is_count(next)))
        || words.first().is_some_and(|word| is_count(word)) && after_count.is_some_and(|word| lists(COUNTED, word))
        || before_count.iter().any(|word| lists(COUNTED, word))
        || topic.is_some() && begins_with(TOTALS, before_count)
}

/// Whether a value names a detail of the export, whose value stands beside it.
pub(crate) fn is_detail(value: &[u8]) -> bool {
    value.ends_with(b":") || begins_with(DETAILS, &words_of(&lower(value)))
}

/// Whether a word stands in for a missing number or date.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    value.starts_with(b"#") && value.len() > 1 || lists(PLACEHOLDERS, &lower(value))
}

/// Whether a value ends in a word that headings often have, as `Order date` does.
pub(crate) fn is_usual_heading(value: &[u8]) -> bool {
    words_of(&lower(value)).last().is_some_and(|word| lists(HEADINGS, word))
}

pub(super) fn is_unit(value: &[u8]) -> bool {
    matches!(value, [b'(', .., b')'] | [b'[', .., b']']) || lists(UNITS, &lower(value))
}
