//! The calls of the DBFS REST API 2.0, with their retries and the meaning of their errors.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use landfall_core::{Backoff, Error, causes, root_cause, without_secrets};
use object_store::{ObjectMeta, Result, path::Path};
use reqwest::{Client, RequestBuilder, StatusCode, header::RETRY_AFTER};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::options::Workspace;
use crate::file_server::objects::{self, absolute, failed, found};

/// One call reads or writes at most this much.
pub const BLOCK_BYTES: usize = 1 << 20;
const ATTEMPTS_MAX: u32 = 7;
const BACKOFF: Backoff = Backoff::new(250, 5);
const PAUSE_MAX: Duration = Duration::from_secs(30);
const ANSWER_BYTES_MAX: usize = 256 << 20;

#[derive(Deserialize)]
pub struct FileInfo {
    pub path: String,
    #[serde(default)]
    pub is_dir: bool,
    #[serde(default)]
    file_size: u64,
    #[serde(default)]
    modification_time: i64,
}

impl FileInfo {
    pub fn meta(&self, location: Path) -> ObjectMeta {
        objects::meta(location, self.file_size, self.modification_time)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    /// The code is text, or a number when a gateway refuses the token.
    error_code: Value,
    message: String,
}

struct Answer {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

pub struct Api {
    pub workspace: Workspace,
    client: Client,
}

impl Api {
    pub fn new(workspace: Workspace) -> landfall_core::Result<Self> {
        Ok(Self { client: workspace.client()?, workspace })
    }

    /// `NotFound` for a folder.
    pub async fn file(&self, path: &Path) -> Result<ObjectMeta> {
        let info: FileInfo = self.get("get-status", path, &[]).await?;
        if info.is_dir { Err(objects::missing(path)) } else { Ok(info.meta(path.clone())) }
    }

    pub async fn list(&self, folder: &Path) -> Result<Vec<FileInfo>> {
        #[derive(Deserialize)]
        struct Listed {
            #[serde(default)]
            files: Vec<FileInfo>,
        }
        Ok(self.get::<Listed>("list", folder, &[]).await?.files)
    }

    pub async fn read(&self, path: &Path, offset: u64, length: u64) -> Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Read {
            #[serde(default)]
            data: String,
        }
        let read: Read = self.get("read", path, &[("offset", offset), ("length", length)]).await?;
        BASE64_STANDARD.decode(read.data).map_err(|_| self.failure("read", path, foreign()))
    }

    pub async fn put(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let body = json!({"path": absolute(path), "contents": BASE64_STANDARD.encode(contents), "overwrite": true});
        self.post("put", path, body).await
    }

    pub async fn create(&self, path: &Path) -> Result<i64> {
        #[derive(Deserialize)]
        struct Created {
            handle: i64,
        }
        let request = self.posting("create", &json!({"path": absolute(path), "overwrite": true}));
        Ok(self.send::<Created>("create", path, request, &mut false).await?.handle)
    }

    /// A retry may add the block twice, so the caller must check the file's size in the end.
    pub async fn add_block(&self, path: &Path, handle: i64, block: &[u8]) -> Result<()> {
        let added =
            self.post("add-block", path, json!({"handle": handle, "data": BASE64_STANDARD.encode(block)})).await;
        found(added)?.ok_or_else(|| self.failure("add-block", path, Error::transient("the upload lay idle too long")))
    }

    pub async fn close(&self, path: &Path, handle: i64) -> Result<()> {
        found(self.post("close", path, json!({"handle": handle})).await).map(drop)
    }

    pub async fn mkdirs(&self, folder: &Path) -> Result<()> {
        match self.post("mkdirs", folder, json!({"path": absolute(folder)})).await {
            Err(object_store::Error::AlreadyExists { .. }) => Err(self.failure(
                "mkdirs",
                folder,
                Error::setup("a file stands where a folder is needed; move it away"),
            )),
            other => other,
        }
    }

    pub async fn delete(&self, path: &Path, recursive: bool) -> Result<()> {
        found(self.post("delete", path, json!({"path": absolute(path), "recursive": recursive})).await).map(drop)
    }

    /// Moves a file, and never overwrites.
    pub async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let request = self.posting("move", &json!({"source_path": absolute(from), "destination_path": absolute(to)}));
        let mut may_have_happened = false;
        let error = match self.send::<IgnoredAny>("move", from, request, &mut may_have_happened).await {
            Ok(_) => return Ok(()),
            Err(object_store::Error::AlreadyExists { .. }) => objects::occupied(to),
            Err(error @ object_store::Error::NotFound { .. }) => error,
            Err(error) => return Err(error),
        };
        // An attempt whose answer was lost may be why the next was refused.
        if may_have_happened && found(self.file(from).await)?.is_none() && found(self.file(to).await)?.is_some() {
            return Ok(());
        }
        Err(error)
    }

    async fn get<T: DeserializeOwned>(&self, call: &str, path: &Path, numbers: &[(&str, u64)]) -> Result<T> {
        let request = self.client.get(self.workspace.endpoint(call)).query(&[("path", absolute(path))]).query(numbers);
        self.send(call, path, request, &mut false).await
    }

    async fn post(&self, call: &str, path: &Path, body: Value) -> Result<()> {
        self.send::<IgnoredAny>(call, path, self.posting(call, &body), &mut false).await.map(drop)
    }

    fn posting(&self, call: &str, body: &Value) -> RequestBuilder {
        self.client.post(self.workspace.endpoint(call)).json(body)
    }

    /// Sets `may_have_happened` when it repeats a request that was not plainly turned away.
    async fn send<T: DeserializeOwned>(
        &self,
        call: &str,
        path: &Path,
        request: RequestBuilder,
        may_have_happened: &mut bool,
    ) -> Result<T> {
        let mut attempt = 1;
        let answer = loop {
            let again = request.try_clone().ok_or_else(|| self.failure(call, path, foreign()))?;
            let outcome = exchange(again).await;
            let asked_pause = match &outcome {
                _ if attempt == ATTEMPTS_MAX => break outcome,
                Ok(answer) if answer.status == StatusCode::TOO_MANY_REQUESTS => answer.retry_after,
                Ok(answer) if !answer.status.is_server_error() => break outcome,
                Err(error) if error.is_connect() || error.is_timeout() => break outcome,
                _ => {
                    *may_have_happened = true;
                    outcome.ok().and_then(|answer| answer.retry_after)
                }
            };
            let pause = asked_pause.unwrap_or_else(|| BACKOFF.jittered(path).pause(attempt - 1));
            tokio::time::sleep(pause.min(PAUSE_MAX)).await;
            attempt += 1;
        };
        let answer = answer.map_err(|error| self.failure(call, path, unreached(&error)))?;
        if !answer.status.is_success() {
            return Err(self.refused(call, path, &answer));
        }
        serde_json::from_slice(&answer.body).map_err(|_| self.failure(call, path, foreign()))
    }

    fn refused(&self, call: &str, path: &Path, answer: &Answer) -> object_store::Error {
        let Refusal { error_code, message } = serde_json::from_slice(&answer.body).unwrap_or_default();
        let status = answer.status;
        let code = error_code.as_str().unwrap_or_default();
        let said = format!("{} {code} {}", status.as_u16(), without_secrets(&message, [self.workspace.token.expose()]));
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        // One file that cannot be read must not hold up the others.
        let refusal = |why: String| if call == "read" { Error::file(why) } else { Error::setup(why) };
        // A bad token gets 403 as often as 401, and at times under the code for a missing permission.
        let blames_token = code != "PERMISSION_DENIED" || message.to_lowercase().contains("access token");
        let problem = match (status.as_u16(), code) {
            (_, "RESOURCE_DOES_NOT_EXIST" | "NOT_FOUND") => return objects::missing(path),
            (_, "RESOURCE_ALREADY_EXISTS" | "ALREADY_EXISTS") => return objects::occupied(path),
            (429, _) => Error::transient(format!("the workspace is limiting requests ({said}); use fewer workers")),
            (500.., _) => {
                Error::transient(format!("the workspace is failing ({said}); if this goes on, see its status page"))
            }
            (401 | 403, _) if blames_token => {
                Error::setup(format!("the token was refused ({said}); set `token` to a live one for this workspace"))
            }
            (_, "PERMISSION_DENIED") => refusal(format!(
                "permission denied ({said}); ask an admin to give the token's owner access to this path"
            )),
            (_, "" | "ENDPOINT_NOT_FOUND") => foreign().context(said),
            _ => refusal(format!("the workspace refused ({said})")),
        };
        self.failure(call, path, problem)
    }

    fn failure(&self, call: &str, path: &Path, problem: Error) -> object_store::Error {
        failed(problem.context(format_args!("{call} of dbfs:/{path} at {}", self.workspace.origin)))
    }
}

async fn exchange(request: RequestBuilder) -> reqwest::Result<Answer> {
    let mut response = request.send().await?;
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let mut body = Vec::new();
    // An answer cut short here does not parse, and is reported for that.
    while body.len() < ANSWER_BYTES_MAX
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Answer { status: response.status(), retry_after: seconds.map(Duration::from_secs), body })
}

fn foreign() -> Error {
    Error::setup("the answer is not that of the DBFS API; check that `host` is the workspace's own address")
}

pub fn unreached(error: &reqwest::Error) -> Error {
    // The HTTP client tells these failures apart only in its words.
    let mentions = |words: &str| causes(error).any(|cause| cause.to_string().contains(words));
    let cause = root_cause(error);
    if mentions("dns error") {
        Error::transient(format!("the host name is unknown ({cause}); check `host` and this machine's DNS"))
    } else if error.is_timeout() {
        Error::transient(
            "the workspace did not answer in time; check that firewalls let this machine in, or raise `timeout`",
        )
    } else if mentions("refused") {
        Error::transient("the port refused the connection; check `host`")
    } else if mentions("certificate") {
        Error::setup(format!(
            "its certificate is not trusted ({cause}); check `host`, or trust the issuer on this machine"
        ))
    } else {
        Error::transient(format!("the connection failed ({cause}); check the network"))
    }
}
