//! The pages are rendered on the server, through templates that escape every value. They all work without a script,
//! except for the preview of a new source.

mod attention;
mod chart;
mod datasets;
mod file;
mod files;
mod frame;
mod left_out;
mod new_source;
mod outcome;
mod overview;
mod preview;
mod rejects;
mod sign_in;
mod source;
mod words;

use axum::{
    Router,
    http::header::CONTENT_TYPE,
    routing::{get, post},
};

pub(crate) use self::{
    frame::STYLE,
    sign_in::{SIGN_IN, page as sign_in_page},
};
use crate::{App, api, problem::Problem};

const SCRIPTS: [(&str, &str); 2] = [
    ("/assets/console.js", include_str!("../../assets/console.js")),
    ("/assets/new-source.js", include_str!("../../assets/new-source.js")),
];

pub(crate) fn router() -> Router<App> {
    let pages = Router::new()
        .route("/", get(overview::show))
        .route("/alerts", get(overview::show_alerts))
        .route("/sources/{name}", get(source::show_files).post(source::act))
        .route("/sources/{name}/datasets", get(source::show_datasets))
        .route("/sources/{name}/explain", get(source::explain))
        .route("/files/{id}", get(file::show).post(file::act))
        .route("/files/{id}/undo", get(file::confirm_undo))
        .route("/files/{id}/rejects.csv", get(rejects::download))
        .route("/new", get(new_source::choose))
        .route("/new/sample", get(new_source::shape))
        .route("/new/preview", post(preview::show).layer(api::preview::body_limit()))
        .route(SIGN_IN, get(sign_in::follow_link).post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .fallback(async || frame::ErrorPage::from(Problem::not_found("such page")));
    SCRIPTS.into_iter().fold(pages, |pages, (path, script)| {
        pages.route(path, get(async move || ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], script)))
    })
}
