//! Assuming an AWS role with other credentials, which object_store does only with a web identity token.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use landfall_core::{Error, Result};
use object_store::{
    CredentialProvider,
    aws::{AwsAuthorizer, AwsCredential, AwsCredentialProvider},
    client::{HttpClient, HttpRequest},
};
use quick_xml::{Reader, events::Event};
use reqwest::{
    Method,
    header::{CONTENT_TYPE, HeaderValue},
};
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

/// A session is renewed this long before it ends, so that no request or retry outlives it.
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);

pub(super) struct Role {
    pub arn: String,
    pub session_name: String,
    pub endpoint: Url,
    pub region: String,
    /// These are the credentials of whoever assumes the role.
    pub credentials: AwsCredentialProvider,
    pub client: HttpClient,
    pub session: Mutex<Option<Session>>,
}

pub(super) struct Session {
    credential: Arc<AwsCredential>,
    ends_at: SystemTime,
}

impl Session {
    fn lasts(&self, period: Duration) -> bool {
        SystemTime::now() + period < self.ends_at
    }
}

#[async_trait]
impl CredentialProvider for Role {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut session = self.session.lock().await;
        if let Some(session) = session.as_ref().filter(|session| session.lasts(RENEWAL_MARGIN)) {
            return Ok(session.credential.clone());
        }
        let own = self.credentials.get_credential().await?;
        match (self.assume(&own).await, &*session) {
            (Ok(new), _) => Ok(session.insert(new).credential.clone()),
            (Err(_), Some(old)) if old.lasts(RENEWAL_MARGIN / 5) => Ok(old.credential.clone()),
            (Err(error), _) => {
                let error = error.context(format_args!("cannot assume the role {}", self.arn));
                Err(object_store::Error::Generic { store: "S3", source: Box::new(error) })
            }
        }
    }
}

impl Role {
    async fn assume(&self, own: &AwsCredential) -> Result<Session> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", "AssumeRole"), ("Version", "2011-06-15")])
            .extend_pairs([("RoleArn", &self.arn), ("RoleSessionName", &self.session_name)])
            .finish();
        let mut request = HttpRequest::new(form.into());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.endpoint.as_str().parse().map_err(Error::setup)?;
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        AwsAuthorizer::new(own, "sts", &self.region).try_authorize(&mut request, None).map_err(Error::setup)?;

        let host = self.endpoint.authority();
        let unreachable =
            |_| Error::transient(format!("cannot reach {host}; check `endpoint_url_sts`, and the network"));
        let response = self.client.execute(request).await.map_err(unreachable)?;
        let status = response.status();
        let answer = response.into_body().bytes().await.map_err(unreachable)?;
        let answer = String::from_utf8_lossy(&answer);
        // The rest of a refusal may repeat the request's signature.
        let code = element(&answer, "Code").filter(|code| code.chars().all(char::is_alphanumeric));
        let said = code.unwrap_or_else(|| format!("HTTP {}", status.as_u16()));
        if status.is_server_error() || status.as_u16() == 429 || said == "Throttling" {
            return Err(Error::transient(format!("{host} is busy or failing ({said})")));
        }
        if !status.is_success() {
            return Err(Error::setup(format!(
                "{host} refused ({said}); check the credentials, `role_arn`, and that the role trusts them"
            )));
        }
        session_in(&answer)
            .ok_or_else(|| Error::setup(format!("{host} is not a token service; check `endpoint_url_sts`")))
    }
}

fn session_in(answer: &str) -> Option<Session> {
    // The signer would panic on putting anything else into a header.
    let field = |name| element(answer, name).filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic()));
    let credential = AwsCredential {
        key_id: field("AccessKeyId")?,
        secret_key: field("SecretAccessKey")?,
        token: Some(field("SessionToken")?),
    };
    let ends_at = field("Expiration")?.parse::<DateTime<Utc>>().ok()?.into();
    Some(Session { credential: Arc::new(credential), ends_at })
}

/// Returns the text of the first element of that name.
fn element(xml: &str, name: &str) -> Option<String> {
    let mut reader = Reader::from_str(xml);
    loop {
        match reader.read_event().ok()? {
            Event::Start(start) if AsRef::<[u8]>::as_ref(start.local_name().into_inner()) == name.as_bytes() => {
                let span = reader.read_to_end(start.name()).ok()?;
                let text = xml.get(usize::try_from(span.start).ok()?..usize::try_from(span.end).ok()?)?;
                return Some(quick_xml::escape::unescape(text).ok()?.trim().to_owned());
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

// The credentials would print their key's id.
impl fmt::Debug for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Role").field("arn", &self.arn).finish_non_exhaustive()
    }
}
