use axum::{
    Form,
    extract::{Query, State},
    http::{
        HeaderMap, StatusCode,
        header::{ORIGIN, SET_COOKIE},
    },
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use serde::Deserialize;

use super::frame::{brand, document};
use crate::{App, token::Token};

pub(crate) const SIGN_IN: &str = "/sign-in";

#[derive(Deserialize)]
pub(super) struct SignInForm {
    token: String,
    #[serde(default)]
    next: String,
}

#[derive(Deserialize)]
pub(super) struct Link {
    code: Option<String>,
}

/// Renders the sign-in form, which leads on to the page at `next`.
pub(crate) fn page(next: &str, complaint: Option<&str>) -> Response {
    let content = html! {
        main .alone {
            (brand())
            h1 { "Sign in" }
            form .stack method="post" action=(SIGN_IN) {
                @if let Some(complaint) = complaint { p .notice.bad role="alert" { (complaint) } }
                input type="hidden" name="next" value=(next);
                label { "Token" input type="password" name="token" autocomplete="current-password" required autofocus; }
                button .primary { "Sign in" }
            }
            p .faint {
                "On the daemon's machine, " code { "landfall console" } " prints a link that signs you in, and "
                code { "landfall console --token" } " prints the token."
            }
        }
    };
    (StatusCode::UNAUTHORIZED, document("Sign in", content)).into_response()
}

pub(super) async fn sign_in(State(app): State<App>, headers: HeaderMap, Form(attempt): Form<SignInForm>) -> Response {
    // Browsers take `//host` and `/\host` for another site, and drop tabs before they look.
    let is_ours = |next: &&str| {
        next.starts_with('/') && !next.starts_with("//") && next.bytes().all(|it| it.is_ascii_graphic() && it != b'\\')
    };
    let next = Some(attempt.next.as_str()).filter(is_ours).unwrap_or("/");
    match &app.token {
        None => Redirect::to(next).into_response(),
        Some(token) if token.is(attempt.token.as_bytes()) => {
            let is_https = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
            ([(SET_COOKIE, token.begin_session(is_https))], Redirect::to(next)).into_response()
        }
        Some(_) => {
            tracing::warn!("somebody tried to sign in to the console with a wrong token");
            page(next, Some("That is not the token."))
        }
    }
}

/// Signs a browser in by a link's code. The redirect takes the code out of the address bar.
pub(super) async fn follow_link(State(app): State<App>, Query(link): Query<Link>) -> Response {
    match (&app.token, link.code) {
        (None, _) => Redirect::to("/").into_response(),
        (Some(token), Some(code)) if token.is_link_code(&code) => {
            // A link leads straight to the daemon, which speaks no HTTPS.
            ([(SET_COOKIE, token.begin_session(false))], Redirect::to("/")).into_response()
        }
        (Some(_), Some(_)) => page("/", Some("That link has expired, or is for another daemon.")),
        (Some(_), None) => page("/", None),
    }
}

pub(super) async fn sign_out() -> impl IntoResponse {
    ([(SET_COOKIE, Token::end_session())], Redirect::to("/"))
}
