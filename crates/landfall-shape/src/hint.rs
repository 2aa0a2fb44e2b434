//! A column's name can tell whether its values are numbers or codes, where the values cannot: `1.5` and `1.50` are the
//! same price but different versions.

/// A column whose name ends in one of these words holds codes.
const OF_CODES: &str = "version ver release revision build firmware code codes id sku section chapter clause paragraph \
    wbs icd diagnosis dx kapitel abschnitt ziffer codigo código versión versao versão versione versie";

/// A column whose name has one of these words holds quantities. A word of five letters or more also matches inside a
/// longer word.
const OF_QUANTITIES: &str = "amount amt price cost total sum subtotal balance fee tax vat net gross discount charge \
    payment paid salary wage pay revenue sales income profit margin budget spend credit debit cash tip fare rent value \
    rate ratio percent pct share score rating average avg mean median min max quantity qty units hours minutes seconds \
    duration weight mass height width length depth size area volume distance speed temperature temp pressure humidity \
    reading measure voltage power energy latitude longitude lat lon lng x y z per cross usd eur gbp chf kg km cm mm ms \
    betrag preis summe saldo kosten umsatz rabatt steuer netto brutto menge wert gewicht montant prix solde quantité \
    poids valeur importe precio monto cantidad valor peso preço preco importo prezzo bedrag prijs belopp pris kwota \
    cena";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Codes,
    Quantities,
}

impl Hint {
    pub fn of(name: &str) -> Option<Self> {
        let words = words(name);
        let is_per_something = words.iter().any(|word| word == "per" || word == "cross");
        if !is_per_something && words.last().is_some_and(|last| OF_CODES.split(' ').any(|known| known == last)) {
            return Some(Self::Codes);
        }
        let is_quantity = |word: &String| {
            let is_it = |known: &str| word == known || word.strip_suffix('s') == Some(known);
            OF_QUANTITIES.split(' ').any(|known| is_it(known) || known.len() >= 5 && word.contains(known))
        };
        (name.contains(['%', '$', '€', '£']) || words.iter().any(is_quantity)).then_some(Self::Quantities)
    }
}

/// Splits a name into lower-case words. `unitPrice` is two words.
fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let stay_together =
        |a: &char, b: &char| a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase());
    let runs = letters.chunk_by(stay_together).filter(|run| run[0].is_alphabetic());
    runs.map(|run| run.iter().flat_map(|letter| letter.to_lowercase()).collect()).collect()
}
