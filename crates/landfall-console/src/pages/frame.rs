//! Renders the frame that every page has around it.

use axum::response::{Html, IntoResponse, Response};
use landfall_core::{Error, count};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::words::sentence;
use crate::{App, problem::Problem};

/// The style is inlined in each page, so that the sign-in page needs no other open route.
pub(crate) const STYLE: &str = include_str!("../../assets/console.css");
const MARK: &str = "M16 6v12m-5-5 5 5 5-5M8 25h16";

pub(super) type PageResult = Result<Html<String>, ErrorPage>;

/// A problem that is rendered as a page.
pub(super) struct ErrorPage(Problem);

impl From<Problem> for ErrorPage {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let title = self.0.status.canonical_reason().unwrap_or("Error");
        let content = html! {
            main .alone {
                (brand())
                h1 { (title) }
                p { (sentence(&self.0.error)) }
                a .button href="/" { "Go to the overview" }
            }
        };
        (self.0.status, document(title, content)).into_response()
    }
}

pub(super) fn brand() -> Markup {
    html! {
        a .brand href="/" {
            svg viewBox="0 0 32 32" aria-hidden="true" { rect width="32" height="32" rx="8" {} path d=(MARK) {} }
            span { "Landfall" }
        }
    }
}

pub(super) fn document(title: &str, body: Markup) -> Html<String> {
    let icon = format!(
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 32 32'><rect width='32' height='32' rx='8' \
         fill='%230b6e7c'/><path d='{MARK}' fill='none' stroke='white' stroke-width='3' stroke-linecap='round'/></svg>"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Landfall" }
                link rel="icon" href=(icon);
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

/// Renders a page in its frame. `address` is where the page can be fetched again, which differs from the request's
/// address after a button was pressed.
pub(super) async fn page(app: &App, title: &str, address: &str, content: Markup) -> PageResult {
    let warnings = app.live.warnings().await?;
    let section = ["/alerts", "/new"].into_iter().find(|section| address.starts_with(section)).unwrap_or("/");
    let body = html! {
        a .skip href="#content" { "Skip to the content" }
        header .top {
            (brand())
            nav aria-label="Main" {
                @for (href, label) in [("/", "Overview"), ("/alerts", "Alerts"), ("/new", "New source")] {
                    a href=(href) aria-current=[(href == section).then_some("page")] { (label) }
                }
            }
            @if app.token.is_some() {
                form method="post" action="/sign-out" { button .quiet { "Sign out" } }
            }
        }
        main #content tabindex="-1" data-address=(address) {
            p #offline .notice.bad role="status" hidden { "The daemon does not answer, so this page is out of date." }
            div #warnings data-live {
                @if let Some(error) = &warnings.config_error {
                    p .notice.bad { strong { "The edited config was refused, and the old one is in use. " } (error) }
                }
                @if let Some(error) = &warnings.alert_error {
                    p .notice.warn { strong { (count(warnings.unsent_alerts, "alert")) " could not be sent yet. " } (error) }
                }
            }
            (content)
        }
        script src="/assets/console.js" {}
    };
    Ok(document(title, body))
}
