use base64::{Engine, prelude::BASE64_STANDARD};

use super::answer;

#[test]
fn hmac_sha256_gives_the_answers_of_rfc_4231() {
    let long = "This is a test using a larger than block-size key and a larger than block-size data. The key needs to \
                be hashed before being used by the HMAC algorithm.";
    let cases: [(&[u8], &[u8], &str); 7] = [
        (&[0x0b; 20], b"Hi There", "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7"),
        (b"Jefe", b"what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"),
        (&[0xaa; 20], &[0xdd; 50], "773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe"),
        (&Vec::from_iter(1..=25), &[0xcd; 50], "82558a389a443c0ea4cc819899f2083a85f0faa3e578f8077a2e3ff46729665b"),
        // The RFC gives only the first half of this one.
        (&[0x0c; 20], b"Test With Truncation", "a3b6167473100ee06e0c796c2955552b"),
        (
            &[0xaa; 131],
            b"Test Using Larger Than Block-Size Key - Hash Key First",
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54",
        ),
        (&[0xaa; 131], long.as_bytes(), "9b09ffa71b942fcb27635fbcd5b0e944bfdc63644f0713938a7f51535c3a35e2"),
    ];
    for (key, data, expected) in cases {
        let [key, data] = [key, data].map(|bytes| BASE64_STANDARD.encode(bytes));
        let got = answer(&format!("hmac_sha256(unbase64('{data}'), unbase64('{key}'))"));
        assert!(got.starts_with(&format!("text {expected}")), "{got}");
    }
}

#[test]
fn hmac_sha256_takes_a_value_as_its_text_and_keeps_a_null() {
    assert_eq!(answer("hmac_sha256(n, 'k')"), answer("hmac_sha256('7', unbase64('aw=='))"));
    assert_eq!(answer("hmac_sha256(no_text, 'k')"), "text NULL");
}

#[test]
fn no_refusal_quotes_a_key() {
    for (sql, problem) in [
        ("hmac_sha256(s 'hunter2')", "not valid SQL"),
        ("hmac_sha256(s) 'hunter2'", "unexpected"),
        ("hamc_sha256(s r'hunter2')", "not valid SQL"),
        ("hmac_sha256(s, 'hunter2", "Unterminated"),
        ("(hmac_sha256(s, 'hunter2'), 1)", "is not supported"),
        ("hmac_sha256(s, x'hunter2')", "not shown"),
        ("hmac_sha256(s, hunter2)", "in single quotes"),
        ("hmac_sha256('hunter2', s)", "in single quotes"),
        ("hmac_sha256(s, CAST('hunter2' AS INT))", "in single quotes"),
        ("hmac_sha256(s, unbase64('hunter2!'))", "not base64"),
        ("hmac_sha256(s, '')", "is empty"),
        ("hmac_sha256(s, '${hunter2}')", "only a config file"),
    ] {
        let got = answer(sql);
        assert!(got.starts_with("refused") && got.contains(problem) && !got.contains("hunter2"), "{sql}: {got}");
    }
}
