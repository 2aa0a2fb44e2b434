//! Checks the token, and issues the code in a sign-in link and the cookie that a browser gets for either.
//!
//! The cookie is an expiry time signed with the token. So every replica takes it, a new token ends all sessions, and
//! another server on the same host, to which browsers send it too, does not learn the token. A link's code is
//! made in the same way, so one that stays in a terminal or in a browser's history soon stops working.

use aws_lc_rs::hmac::{self, HMAC_SHA256, Key, Tag};
use axum::http::{
    HeaderMap,
    header::{AUTHORIZATION, COOKIE},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::Utc;
use landfall_core::Secret;

const COOKIE_NAME: &str = "landfall_session=";
const COOKIE_RULES: &str = "Path=/; HttpOnly; SameSite=Lax";
const SESSION: Grant = Grant { purpose: "", seconds: 12 * 3600 };
const LINK: Grant = Grant { purpose: "link ", seconds: 3600 };

/// A kind of signed expiry time. Its purpose is signed too, so that a session cannot be used as a link to renew itself.
struct Grant {
    purpose: &'static str,
    seconds: i64,
}

pub(crate) struct Token {
    key: Key,
    /// The token's own signature. Comparing signatures takes the same time whatever is offered, even of another length.
    signature: Tag,
}

impl Token {
    pub fn new(token: &Secret) -> Self {
        let key = Key::new(HMAC_SHA256, token.expose().as_bytes());
        Self { signature: hmac::sign(&key, token.expose().as_bytes()), key }
    }

    pub fn is(&self, offered: &[u8]) -> bool {
        hmac::verify(&self.key, offered.trim_ascii(), self.signature.as_ref()).is_ok()
    }

    pub fn admits(&self, headers: &HeaderMap) -> bool {
        let bearer = headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
        let cookies = headers.get_all(COOKIE).iter().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
        let mut sessions =
            cookies.flat_map(|all| all.split(';')).filter_map(|one| one.trim().strip_prefix(COOKIE_NAME));
        bearer.is_some_and(|(scheme, offered)| scheme.eq_ignore_ascii_case(b"Bearer ") && self.is(offered))
            || sessions.any(|session| self.check(&SESSION, session).is_some())
    }

    pub fn link_code(&self) -> String {
        self.issue(&LINK)
    }

    pub fn is_link_code(&self, offered: &str) -> bool {
        self.check(&LINK, offered).is_some()
    }

    fn issue(&self, grant: &Grant) -> String {
        let expiry = Utc::now().timestamp() + grant.seconds;
        let signature = hmac::sign(&self.key, format!("{}{expiry}", grant.purpose).as_bytes());
        format!("{expiry}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    fn check(&self, grant: &Grant, offered: &str) -> Option<()> {
        let (expiry, signature) = offered.split_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        hmac::verify(&self.key, format!("{}{expiry}", grant.purpose).as_bytes(), &signature).ok()?;
        (expiry.parse::<i64>().ok()? > Utc::now().timestamp()).then_some(())
    }

    /// Returns the `Set-Cookie` value that starts a session.
    pub fn begin_session(&self, is_https: bool) -> String {
        let secure = if is_https { "; Secure" } else { "" };
        format!("{COOKIE_NAME}{}; Max-Age={}; {COOKIE_RULES}{secure}", self.issue(&SESSION), SESSION.seconds)
    }

    pub fn end_session() -> String {
        format!("{COOKIE_NAME}; Max-Age=0; {COOKIE_RULES}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_works_only_until_its_expiry_and_under_its_own_token() {
        let token = Token::new(&Secret::new("one"));
        assert!(token.is_link_code(&token.link_code()));
        assert!(!token.is_link_code(&token.issue(&Grant { seconds: -1, ..LINK })));
        assert!(!token.is_link_code(&token.issue(&SESSION)));
        assert!(!Token::new(&Secret::new("another")).is_link_code(&token.link_code()));
    }
}
