//! Translates the usual names in documents that are written in German, French, Spanish, Portuguese, Italian or Dutch.
//!
//! Each stands for an English word, so that the rules are written once. A word that is also English with another
//! meaning, as the Italian `data` is, cannot be listed.

use std::{collections::HashMap, sync::LazyLock};

/// Each English word is listed with the words that mean it, without their accents.
const MEANINGS: &[(&str, &str)] = &[
    ("record", "satz datensatz eintrag enregistrement registro"),
    ("records", "satze saetze datensatze datensaetze eintrage eintraege enregistrements registros registri"),
    ("transaction", "buchung umsatz transaktion ecriture mouvement movimiento transaccion movimento transacao"),
    ("transaction", "lancamento transazione transactie boeking mutatie"),
    ("transactions", "buchungen umsatze umsaetze transaktionen ecritures mouvements movimientos transacciones"),
    ("transactions", "movimentos transacoes lancamentos movimenti transazioni transacties boekingen mutaties"),
    ("line", "zeile ligne linea linha riga regel"),
    ("lines", "zeilen positionen lignes lineas linhas itens linee righe regels"),
    ("data", "daten donnees datos dados dati gegevens"),
    ("result", "ergebnis resultat resultado risultato resultaat"),
    ("results", "ergebnisse resultats resultados risultati resultaten"),
    ("list", "liste lista listado elenco lijst"),
    ("order", "auftrag bestellung commande pedido ordine bestelling"),
    ("orders", "auftrage auftraege bestellungen commandes pedidos ordini bestellingen"),
    ("invoice", "rechnung facture factura fatura fattura factuur"),
    ("invoices", "rechnungen factures facturas faturas fatture facturen"),
    ("customer", "kunde cliente klant"),
    ("customers", "kunden clientes clienti klanten"),
    ("product", "produkt produit producto produto prodotto articulo articolo"),
    ("products", "produkte produits productos produtos prodotti producten articulos articoli artikelen"),
    ("payment", "zahlung paiement pago pagamento betaling"),
    ("payments", "zahlungen paiements pagos pagamentos pagamenti betalingen"),
    ("statement", "auszug kontoauszug releve extracto extrato estratto afschrift"),
    ("response", "antwort reponse respuesta resposta risposta antwoord"),
    ("export", "exportacion exportacao esportazione"),
    ("file", "datei fichier fichero archivo arquivo"),
    ("header", "kopf kopfdaten kopfsatz kopfzeile entete cabecera encabezado cabecalho intestazione testata kop"),
    ("address", "adresse anschrift direccion endereco indirizzo adres"),
    ("addresses", "adressen adresses direcciones enderecos indirizzi"),
    ("balance", "saldo solde"),
    ("balances", "salden soldes saldos saldi"),
    ("errors", "fehler erreurs errores erros errori fouten"),
    ("count", "anzahl aantal"),
    ("page", "seite pagina"),
    ("date", "datum fecha"),
    ("created", "erstellt erzeugt genere generado gerado generato aangemaakt"),
    ("message", "meldung mensaje mensagem messaggio"),
    ("number", "nummer numero"),
];

static ENGLISH: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    MEANINGS.iter().flat_map(|(english, words)| words.split(' ').map(move |word| (word, *english))).collect()
});

/// Translates a lower-case word into English, or returns it unchanged.
pub(super) fn in_english(word: String) -> String {
    ENGLISH.get(unaccented(&word).as_str()).map_or(word, |english| (*english).to_owned())
}

/// Tells whether one word in lower case is formed from another as these languages form their plurals.
pub(super) fn is_plural_of(plural: &str, singular: &str) -> bool {
    let stem = |word: &str| unaccented(word).replace("ae", "a").replace("oe", "o").replace("ue", "u");
    let plural = stem(plural);
    let singular = stem(singular);
    let changes_vowel = |from: &[char], to: char| {
        singular.strip_suffix(from).is_some_and(|start| plural.strip_suffix(to) == Some(start))
    };
    matches!(plural.strip_prefix(&singular), Some("e" | "n" | "en" | "x" | "liste"))
        || changes_vowel(&['o', 'e'], 'i')
        || changes_vowel(&['a'], 'e')
}

fn unaccented(word: &str) -> String {
    let plain = |letter| match letter {
        'à'..='å' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        _ => letter,
    };
    word.chars().map(plain).collect()
}
