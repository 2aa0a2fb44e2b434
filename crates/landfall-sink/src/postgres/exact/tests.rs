use super::scalar::Currency;
use super::{Scalar, literal};

#[test]
fn money_is_read_by_the_servers_locale() {
    let keeps = |places, one, text| Scalar::Money(Currency::shown_by(places, one)).keeps(text);
    assert!(keeps(2, "1,00 €", "1.234,50") && !keeps(2, "1,00 €", "1,005") && !keeps(2, "1,00 €", "1.50"));
    assert!(keeps(0, "￥1", "1,200") && !keeps(0, "￥1", "1.5"));
    assert!(keeps(3, "د.ك. 1.000", "1.005"));
}

#[test]
fn literals_lose_their_quotes_and_only_bare_white_space() {
    assert_eq!(literal::elements(r#"[0:1][1:2]={{ a b ," c\" "},{NULL,\ }}"#), ["a b", " c\" ", " "]);
    assert_eq!(literal::fields(r#" (,"a,""b""", c ) "#), ["", "a,\"b\"", " c "]);
    assert_eq!(literal::bounds(r#"{[1,2), empty, ("3",)}"#), ["1", "2", "3"]);
}

proptest::proptest! {
    #[test]
    fn no_text_makes_a_check_panic(text in r#"[0-9]{0,45}[0-9.:eE+ "\\(){},ptmyhé-]{0,30}"#) {
        let types = ["numeric(5,-2)", "money", "real", "date", "time(0) with time zone", "interval", "interval year"];
        for name in types {
            let scalar = Scalar::named(name, Currency::default()).unwrap();
            let pieces = [literal::elements(&text), literal::bounds(&text), literal::fields(&text), vec![text.clone()]];
            for piece in pieces.concat() {
                proptest::prop_assert!(scalar.keeps(&piece) || piece.contains(|letter: char| letter.is_ascii_digit() || letter == ':'));
            }
        }
    }
}
