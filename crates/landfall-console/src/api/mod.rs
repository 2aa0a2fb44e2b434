//! Defines the routes of the JSON API.

mod actions;
mod lists;
pub(crate) mod preview;
mod routes;

use axum::{
    Router,
    http::Method,
    routing::{any, post},
};
use landfall_engine::{Trial, Verb};

use self::routes::Routes;
use crate::{App, problem::Problem};

pub(crate) fn router() -> Router<App> {
    let mut api = Routes::new();
    api.add(Method::GET, "/sources", "How each source stands", lists::sources);
    api.add(Method::GET, "/files", "Versions of files, the last to change first", lists::files);
    api.add(Method::GET, "/rejects", "The rejects that the ledger keeps, by file as in /files", lists::rejects);
    api.add(Method::GET, "/datasets", "Tables, with their schemas and how those have changed", lists::datasets);

    api.add(Method::POST, "/sources/{name}/scan", "Ask for a scan now, without waiting for it", actions::scan);
    api.add(Method::POST, "/sources/{name}/check", "Test the source and its sinks", actions::check);
    for (word, summary, is_paused) in
        [("pause", "Stop scanning and loading", true), ("resume", "Go on after a pause", false)]
    {
        let handler = move |app, name, actions::Nothing {}| actions::set_paused(app, name, is_paused);
        api.add(Method::POST, &format!("/sources/{{name}}/{word}"), summary, handler);
    }
    for (word, summary, verb) in [
        ("reprocess", "Read a version again under today's config, and swap its rows", Verb::Reprocess),
        ("undo", "Take a version's rows out of the sinks", Verb::Undo),
        ("skip", "Set a failed or queued version aside", Verb::Skip),
    ] {
        let handler = move |app, id, query| actions::act(app, verb, id, query);
        api.add(Method::POST, &format!("/files/{{id}}/{word}"), summary, handler);
    }
    let route = post(async |preview::PreviewOutcome(_, trial)| trial.map(axum::Json)).layer(preview::body_limit());
    api.add_with_body::<preview::Body, Trial>(
        "/preview",
        "What a load would make of a sample; nothing is written",
        route,
    );
    api.finish().route("/api/{*rest}", any(async || Problem::not_found("such route; /api/v1/openapi.json lists them")))
}
