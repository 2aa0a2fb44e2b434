//! Decides which requests are admitted.
//!
//! Another site in the user's browser has two ways in. It can send a request here, which the browser marks with that
//! site's origin. Or it can point a name of its own at this machine (DNS rebinding), which shows in `Host`. With a
//! token that gains it nothing, since the browser has no cookie for that name, so `Host` is checked only without one.

use std::{net::IpAddr, sync::LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{App, pages, problem::Problem};

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(digest(&SHA256, pages::STYLE.as_bytes()));
    format!(
        "default-src 'none'; script-src 'self'; style-src 'sha256-{style}'; img-src data:; connect-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    )
});

pub(crate) async fn admit(State(app): State<App>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let path = request.uri().path();
    let refuse = |status, message| Problem::new(status, message).into_response();
    let is_for_loopback = text(headers, "host").is_some_and(is_loopback);
    if app.token.is_none() && !is_for_loopback {
        return refuse(
            StatusCode::FORBIDDEN,
            "as console.token is false, only localhost or a loopback address is answered",
        );
    }
    if is_foreign(headers) && !(request.method().is_safe() && is_followed_link(headers)) {
        return refuse(StatusCode::FORBIDDEN, "this request comes from another site");
    }
    let is_open = path == pages::SIGN_IN || path == "/metrics" && app.has_open_metrics && is_for_loopback;
    if is_open || app.token.as_ref().is_none_or(|token| token.admits(headers)) {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    if path.starts_with("/api/") || path == "/metrics" {
        return (
            challenge,
            refuse(
                StatusCode::UNAUTHORIZED,
                "send `Authorization: Bearer` with the token, which `landfall console --token` prints",
            ),
        )
            .into_response();
    }
    let wanted = if request.method().is_safe() { request.uri().path_and_query() } else { None };
    (challenge, pages::sign_in_page(wanted.map_or("/", |it| it.as_str()), None)).into_response()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        address.map_or(authority.host().eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
    })
}

/// Tells whether a request comes from another site. `Sec-Fetch-Site` is preferred, because it holds behind a proxy that
/// changes `Host`, but browsers send it only over HTTPS and to localhost.
fn is_foreign(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != text(headers, "host"),
        (None, None) => false,
    }
}

fn is_followed_link(headers: &HeaderMap) -> bool {
    text(headers, "sec-fetch-mode") == Some("navigate") && text(headers, "sec-fetch-dest") == Some("document")
}

pub(crate) async fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY.as_str()),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
