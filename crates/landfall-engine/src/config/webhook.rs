//! The address that alerts go to, and posting one there.

use std::time::Duration;

use landfall_core::{Error, Result, root_cause};
use landfall_ledger::Alert;
use reqwest::{Client, Url, redirect::Policy};
use tokio::sync::OnceCell;

pub(crate) struct Webhook {
    /// The URL's path is its secret, so messages give only the origin.
    url: Url,
    client: OnceCell<Client>,
}

impl Webhook {
    pub const TIMEOUT: Duration = Duration::from_secs(10);

    pub fn new(url: Url) -> Self {
        Self { url, client: OnceCell::new() }
    }

    pub async fn post(&self, alert: &Alert) -> Result<()> {
        // Slack takes `<!channel>` and `<URL|words>` for markup, and a partner chooses a file's name.
        let text = alert.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let sent = async {
            // A redirect would turn the POST into a GET, whose success says nothing.
            let build = async || Client::builder().redirect(Policy::none()).timeout(Self::TIMEOUT).build();
            let request = self.client.get_or_try_init(build).await?.post(self.url.clone());
            request.header("Idempotency-Key", &alert.id).json(&Alert { text, ..alert.clone() }).send().await
        };
        let problem = match sent.await.map_err(reqwest::Error::without_url) {
            Ok(answer) if answer.status().is_success() => return Ok(()),
            Ok(answer) => format!("it answered {}", answer.status()),
            Err(error) => root_cause(&error).to_string(),
        };
        Err(Error::transient(format!("alerts.webhook at {}: {problem}", self.url.origin().ascii_serialization())))
    }
}
