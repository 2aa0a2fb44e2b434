//! Adding a route serves it and describes it, from the same types, so the OpenAPI document cannot drift from the API.

use axum::{
    Json, Router,
    extract::{Query, RawPathParams, Request, State},
    http::Method,
    routing::{MethodFilter, get, on},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{App, problem::Problem};

pub(super) const PREFIX: &str = "/api/v1";

pub(super) struct Routes {
    router: Router<App>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Routes {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// Adds a route. `handler` is given the value of the `{…}` in `path`, if there is one, and the query.
    pub fn add<Q, R, F>(
        &mut self,
        method: Method,
        path: &str,
        summary: &str,
        handler: impl Fn(App, String, Q) -> F + Clone + Send + Sync + 'static,
    ) where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize + JsonSchema,
        F: Future<Output = Result<R, Problem>> + Send + 'static,
    {
        let in_path = path.split(['{', '}']).nth(1).map(|name| {
            let schema = if name == "id" {
                json!({ "type": "integer", "format": "int64" })
            } else {
                json!({ "type": "string" })
            };
            json!({ "name": name, "in": "path", "required": true, "schema": schema })
        });
        let query = Q::json_schema(&mut self.schemas);
        let in_query = query.get("properties").and_then(Value::as_object).into_iter().flatten().map(|(name, schema)| {
            json!({ "name": name, "in": "query", "description": schema["description"], "schema": schema })
        });
        self.describe::<R>(&method, path, summary)["parameters"] = in_path.into_iter().chain(in_query).collect();

        let serve = move |State(app): State<App>, names: RawPathParams, request: Request| {
            let name = names.iter().next().map(|(_, value)| value.to_owned()).unwrap_or_default();
            let answer = Query::try_from_uri(request.uri()).map(|Query(query)| handler(app, name, query));
            async { answer.map_err(|why| Problem::bad_request(why.body_text()))?.await.map(Json) }
        };
        let filter = if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        self.router = std::mem::take(&mut self.router).route(&format!("{PREFIX}{path}"), on(filter, serve));
    }

    /// Adds a `POST` route whose handler reads a body of the type `B` itself.
    pub fn add_with_body<B: JsonSchema, R: JsonSchema>(
        &mut self,
        path: &str,
        summary: &str,
        route: axum::routing::MethodRouter<App>,
    ) {
        let body = json!({ "required": true, "content": self.content::<B>() });
        self.describe::<R>(&Method::POST, path, summary)["requestBody"] = body;
        self.router = std::mem::take(&mut self.router).route(&format!("{PREFIX}{path}"), route);
    }

    fn describe<R: JsonSchema>(&mut self, method: &Method, path: &str, summary: &str) -> &mut Value {
        let names: Vec<_> = path.split('/').filter(|name| !name.is_empty() && !name.starts_with('{')).collect();
        let responses = json!({
            "200": { "description": "Done", "content": self.content::<R>() },
            "default": {
                "description": "400 a bad request, 401 no token, 403 from another site, 404 no such thing, 409 refused, \
                                413 too large, 503 try again",
                "content": self.content::<Problem>(),
            },
        });
        let operation = &mut self.paths[format!("{PREFIX}{path}")][method.as_str().to_lowercase()];
        *operation = json!({ "operationId": names.join("_"), "summary": summary, "responses": responses });
        operation
    }

    fn content<T: JsonSchema>(&mut self) -> Value {
        json!({ "application/json": { "schema": self.schemas.subschema_for::<T>() } })
    }

    pub fn finish(mut self) -> Router<App> {
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "Landfall", "version": env!("CARGO_PKG_VERSION") },
            "security": [{ "token": [] }, {}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        });
        self.router.route(&format!("{PREFIX}/openapi.json"), get(async move || Json(document)))
    }
}
