//! A connection's keys, which are object_store's own.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use landfall_core::{
    Error, Result, Secret,
    options::{Named, unknown_key},
};
use object_store::{aws::AmazonS3ConfigKey, azure::AzureConfigKey, gcp::GoogleConfigKey};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::profile;
use crate::{
    connection::{BROWSE, Connection},
    remote::fit_to_show,
};

/// This key of S3 is the only one that object_store does not know.
pub(super) const PROFILE: &str = "profile";

/// Every entry of a connection, for a cloud to read. object_store knows the keys, and so no struct lists them.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct CloudSettings(Named<CloudValue>);

/// Any value may be a credential, so each is held as a secret.
#[derive(Clone, Deserialize)]
#[serde(from = "Value")]
enum CloudValue {
    Text(Secret),
    Number(Secret),
    /// A list or a table, which only another kind of place takes.
    Compound,
}

impl From<Value> for CloudValue {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Text(Secret::new(text)),
            Value::Bool(flag) => Self::Text(Secret::new(flag.to_string())),
            Value::Number(number) => Self::Number(Secret::new(number.to_string())),
            _ => Self::Compound,
        }
    }
}

impl CloudSettings {
    /// Lists the files of credentials that the keys name, by their paths or through a profile.
    pub fn files(&self, base: &Path) -> Vec<PathBuf> {
        const ENDINGS: [&str; 4] = ["service_account", "service_account_path", "application_credentials", "token_file"];
        let file = |(key, value): &(String, CloudValue)| match value {
            CloudValue::Text(path) if ENDINGS.iter().any(|ending| key.ends_with(ending)) => {
                Some(base.join(path.expose()))
            }
            _ => None,
        };
        let mut files: Vec<_> = self.0.0.iter().filter_map(file).collect();
        if self.0.0.iter().any(|(key, _)| key == PROFILE) {
            files.extend(profile::files());
        }
        files
    }
}

/// The names to suggest for a misspelt key. object_store decides which are valid, and knows more spellings.
#[derive(Clone, Copy)]
pub(super) struct KeyNames {
    /// These keys say who signs in.
    credentials: &'static str,
    others: &'static str,
}

pub(super) const S3: KeyNames = KeyNames {
    credentials: "access_key_id secret_access_key session_token web_identity_token_file skip_signature",
    others: "profile endpoint region role_arn role_session_name endpoint_url_sts virtual_hosted_style_request s3_express \
             request_payer unsigned_payload checksum_algorithm conditional_put copy_if_not_exists disable_tagging \
             disable_bulk_delete server_side_encryption sse_kms_key_id sse_customer_key_base64 metadata_endpoint",
};
pub(super) const GCS: KeyNames = KeyNames {
    credentials: "service_account_key service_account application_credentials bearer_token skip_signature",
    others: "base_url",
};
pub(super) const AZURE: KeyNames = KeyNames {
    credentials: "access_key sas_token bearer_token client_secret federated_token_file use_azure_cli skip_signature",
    others: "account_name endpoint client_id tenant_id authority_host msi_endpoint msi_resource_id object_id \
             credential_type use_emulator use_fabric_endpoint disable_tagging encryption_key",
};
const CLIENT: &str = "allow_http allow_invalid_certificates connect_timeout read_timeout timeout proxy_url \
                      proxy_ca_certificate proxy_excludes user_agent";

impl KeyNames {
    fn names(self) -> impl Iterator<Item = &'static str> {
        [self.credentials, self.others, CLIENT].into_iter().flat_map(str::split_whitespace)
    }
}

pub(crate) fn is_key(key: &str) -> bool {
    key == PROFILE
        || key.parse::<AmazonS3ConfigKey>().is_ok()
        || key.parse::<GoogleConfigKey>().is_ok()
        || key.parse::<AzureConfigKey>().is_ok()
}

pub(crate) fn usual_keys() -> impl Iterator<Item = &'static str> {
    [S3, GCS, AZURE].into_iter().flat_map(KeyNames::names)
}

pub(super) struct Options<'a, Key> {
    connection: &'a Connection,
    pub values: Vec<(Key, String)>,
    /// Whether the keys give credentials. The environment is then left out, as half of its own would spoil them.
    pub signs_in: bool,
    pub secrets: Vec<Secret>,
    pub profile: Option<String>,
}

impl<'a, Key: FromStr + PartialEq> Options<'a, Key> {
    pub fn resolve(connection: &'a Connection, keys: KeyNames) -> Result<Self> {
        let mut options = Self { connection, values: Vec::new(), signs_in: false, secrets: Vec::new(), profile: None };
        let CloudSettings(Named(entries)) = &connection.settings.cloud;
        for (name, value) in entries.iter().filter(|(name, _)| name != BROWSE) {
            let text = match value {
                CloudValue::Number(number) if name.ends_with("timeout") => format!("{}s", number.expose()),
                CloudValue::Text(text) | CloudValue::Number(text) => text.expose().trim().to_owned(),
                CloudValue::Compound => return Err(connection.invalid(name, "expected text, a number, true or false")),
            };
            // The client would panic on putting such a value into a header.
            let is_document = name.ends_with("service_account_key") || name.ends_with("certificate");
            if !is_document && text.contains(char::is_control) {
                return Err(connection.invalid(name, "it must be a single line"));
            }
            if name == PROFILE && keys.names().any(|known| known == PROFILE) {
                options.profile = Some(text);
                continue;
            }
            let unknown = |_| connection.blame(unknown_key(name, &keys.names().collect::<Vec<_>>()));
            let key: Key = name.parse().map_err(unknown)?;
            let is_this = |other: &str| other.parse().is_ok_and(|other: Key| other == key);
            options.signs_in |= text != "false" && keys.credentials.split_whitespace().any(is_this);
            if ["key", "secret", "token", "proxy_url"].iter().any(|word| name.contains(word)) {
                options.secrets.push(Secret::new(&text));
            }
            options.values.push((key, text));
        }
        Ok(options)
    }
}

impl<Key> Options<'_, Key> {
    pub fn check_endpoint(&self, key: &str, endpoint: Option<String>, allow_http: Option<String>) -> Result<()> {
        let Some(endpoint) = endpoint else { return Ok(()) };
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let url = Url::parse(&endpoint).ok().filter(is_plain);
        let is_ascii = endpoint.contains("://") && endpoint.bytes().all(|byte| byte.is_ascii_graphic());
        let scheme = if is_ascii { url.as_ref().map(Url::scheme) } else { None };
        match scheme {
            Some("https") => Ok(()),
            Some("http") if allow_http.is_some_and(|flag| is_true(&flag)) => Ok(()),
            Some("http") => {
                Err(self.connection.invalid(key, "it is not encrypted; use https, or set allow_http = true"))
            }
            _ => Err(self.connection.invalid(key, "write it like \"https://host:9000\", with no credentials")),
        }
    }

    /// Checks a value that becomes part of a host's name.
    pub fn check_host_name(&self, key: &str, name: Option<String>) -> Result<()> {
        if name.unwrap_or_default().chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it)) {
            return Ok(());
        }
        Err(self.connection.invalid(key, "it may hold only letters, digits and hyphens"))
    }

    pub fn refusal(&self, error: &object_store::Error) -> Error {
        let text = match error {
            object_store::Error::Generic { source, .. } => source.to_string(),
            other => other.to_string(),
        };
        // A JSON parser quotes what it did not expect.
        let text = text.split("invalid type:").next().unwrap_or_default().trim_end_matches([' ', ':']);
        self.connection.invalid("", fit_to_show(text, &self.secrets))
    }
}

/// Reads a flag as object_store does.
pub(super) fn is_true(flag: &str) -> bool {
    matches!(flag.to_ascii_lowercase().as_str(), "1" | "true" | "on" | "yes" | "y")
}
