//! From a store's error to one that says what to do.
//!
//! A cloud's answer may repeat the request's signature or token, so only its status and its error code are shown.

use std::{borrow::Cow, sync::LazyLock};

use landfall_core::{Error, Secret, causes, root_cause, without_secrets};
use object_store::{
    Error as StoreError,
    client::{HttpError, HttpErrorKind},
};
use regex::Regex;

use super::{Kind, Remote};

// object_store keeps the type of a failed request to itself, so its text is all that there is to go by.
static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"status code: (\d{3})"));
static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"<Code>([\w.]+)</Code>|\(code: (\w+)\)"));
static REQUEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"Error performing \w+ https?://([^/\s]+)(\S*)"));
static URL_SECRETS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(https?://)(?:[^/\s]*@)?([^?\s]*)\S*"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

pub(super) fn explain(remote: &Remote, error: &StoreError) -> Error {
    if let Some(ours) = causes(error).find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let explained = diagnose(remote, error);
    Error::new(explained.class, fit_to_show(&explained.to_string(), &remote.server.secrets)).context(remote.url())
}

/// Takes the connection's secrets, and the user and query of any URL, out of a client's message.
pub(crate) fn fit_to_show(text: &str, secrets: &[Secret]) -> String {
    // Anything shorter protects nothing, and striking it would garble ordinary words.
    const SECRET_BYTES_MIN: usize = 12;
    let secrets = secrets.iter().map(Secret::expose).filter(|secret| secret.len() >= SECRET_BYTES_MIN);
    URL_SECRETS.replace_all(&without_secrets(text, secrets), "$1$2").into()
}

fn diagnose(remote: &Remote, error: &StoreError) -> Error {
    let text = error.to_string();
    let request = REQUEST.captures(&text).map(|found| found.extract::<2>().1);
    let status = STATUS.captures(&text).and_then(|found| found[1].parse::<u16>().ok());
    let code = CODE.captures(&text).and_then(|found| found.get(1).or(found.get(2))).map(|code| code.as_str());
    let host = request.map_or("the server", |[host, _]| host.rsplit('@').next().unwrap_or(host));
    let (credentials, endpoint) = match remote.kind() {
        Kind::Gcs => ("`service_account_key`", "`base_url`"),
        Kind::Azure => ("`account_name`, and `access_key` or `sas_token`", "`account_name` and `endpoint`"),
        _ => ("`access_key_id` and `secret_access_key`, or `profile`", "`endpoint` and `region`"),
    };
    if request.is_some_and(|[host, path]| is_sign_in(host, path)) {
        let remedy = format!("could not get credentials from {host}; give {credentials} in a connection");
        return if matches!(status, Some(400..=404)) { Error::setup(remedy) } else { Error::transient(remedy) };
    }
    if let Some(failure) = causes(error).find_map(|cause| cause.downcast_ref::<HttpError>()) {
        let cause = root_cause(error);
        return Error::transient(match failure.kind() {
            HttpErrorKind::Connect => format!("cannot reach {host} ({cause}); check {endpoint}, and the network"),
            HttpErrorKind::Timeout => format!("{host} did not answer in time; check {endpoint}, and the network"),
            _ => format!("the connection to {host} failed ({cause})"),
        });
    }
    let said = code.map_or_else(|| format!("HTTP {}", status.unwrap_or_default()).into(), Cow::from);
    match (code.unwrap_or_default(), status) {
        ("NoSuchBucket" | "ContainerNotFound" | "FilesystemNotFound" | "InvalidBucketName", _) => {
            let what = if remote.kind() == Kind::Azure { "container" } else { "bucket" };
            Error::setup(format!("the {what} `{}` does not exist; check its name, or create it", remote.container()))
        }
        ("RequestTimeTooSkewed", _) => Error::setup("this machine's clock is too far from the server's; set it right"),
        ("InvalidObjectState" | "BlobArchived", _) => Error::transient("the file is archived; restore it first"),
        (code, _) if is_wrong_region(code) || text.contains("redirect without LOCATION") => {
            Error::setup("the bucket is in another region; set `region` to the bucket's own")
        }
        (code, status) if is_wrong_credentials(code) || status == Some(401) => {
            Error::setup(format!("the credentials were refused ({said}); check {credentials}"))
        }
        // The answer to a HEAD has no text, and Azurite gives this code for a wrong key too.
        ("" | "AuthorizationFailure", Some(403)) => Error::setup(format!(
            "access was refused ({said}); check the credentials ({credentials}), their permissions and any firewall"
        )),
        (code, status) if code == "AccessDenied" || status == Some(403) => Error::setup(format!(
            "permission denied ({said}); let these credentials list and read here, and write and delete for a sink \
             or for tidying"
        )),
        ("RequestTimeout", _) | (_, Some(408 | 429 | 500..)) => {
            Error::transient(format!("{host} is busy or failing ({said})"))
        }
        _ => match error {
            StoreError::NotFound { path, .. } => Error::transient(format!("{path} does not exist")),
            StoreError::AlreadyExists { path, .. } => Error::transient(format!("{path} exists, or is in use")),
            StoreError::Precondition { path, .. } => Error::transient(format!("{path} has changed")),
            _ if status.is_some() => Error::setup(format!("{host} refused the request ({said}); check {endpoint}")),
            _ if text.contains("invalid list response") => {
                Error::setup(format!("the answer is not an object store's; check {endpoint}"))
            }
            _ => Error::transient(text.split_once('<').map_or(&*text, |(before_xml, _)| before_xml)),
        },
    }
}

fn is_sign_in(host: &str, path: &str) -> bool {
    const PATHS: [&str; 4] = ["/latest/api/token", "/latest/meta-data/", "/computeMetadata/", "/metadata/identity/"];
    const HOSTS: [&str; 4] = ["169.254.", "sts.", "oauth2.", "login."];
    PATHS.iter().any(|start| path.starts_with(start)) || HOSTS.iter().any(|start| host.starts_with(start))
}

fn is_wrong_region(code: &str) -> bool {
    matches!(code, "PermanentRedirect" | "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException")
}

fn is_wrong_credentials(code: &str) -> bool {
    matches!(
        code,
        "InvalidAccessKeyId"
            | "SignatureDoesNotMatch"
            | "ExpiredToken"
            | "InvalidToken"
            | "InvalidTokenId"
            | "AuthenticationFailed"
            | "AuthenticationRequired"
            | "InvalidAuthenticationInfo"
    )
}
