//! A connection's keys, which are object_store's own.

use std::str::FromStr;

use landfall_core::{
    Error, Result, Secret,
    options::{Section, unknown_key},
};
use object_store::{aws::AmazonS3ConfigKey, azure::AzureConfigKey, gcp::GoogleConfigKey};
use serde_json::Value;
use url::Url;

use crate::remote::fit_to_show;

/// The names to suggest for a misspelt key. object_store decides which are valid, and knows more spellings.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    /// Those that say who signs in.
    credentials: &'static str,
    others: &'static str,
}

pub(super) const S3: Keys = Keys {
    credentials: "access_key_id secret_access_key session_token web_identity_token_file skip_signature",
    others: "endpoint region role_arn role_session_name endpoint_url_sts virtual_hosted_style_request s3_express \
             request_payer unsigned_payload checksum_algorithm conditional_put copy_if_not_exists disable_tagging \
             disable_bulk_delete server_side_encryption sse_kms_key_id sse_customer_key_base64 metadata_endpoint",
};
pub(super) const GCS: Keys = Keys {
    credentials: "service_account_key service_account application_credentials bearer_token skip_signature",
    others: "base_url",
};
pub(super) const AZURE: Keys = Keys {
    credentials: "access_key sas_token bearer_token client_secret federated_token_file use_azure_cli skip_signature",
    others: "account_name endpoint client_id tenant_id authority_host msi_endpoint msi_resource_id object_id \
             credential_type use_emulator use_fabric_endpoint disable_tagging encryption_key",
};
const CLIENT: &str = "allow_http allow_invalid_certificates connect_timeout read_timeout timeout proxy_url \
                      proxy_ca_certificate proxy_excludes user_agent";

impl Keys {
    fn names(self) -> impl Iterator<Item = &'static str> {
        [self.credentials, self.others, CLIENT].into_iter().flat_map(str::split_whitespace)
    }
}

pub(crate) fn is_key(key: &str) -> bool {
    key.parse::<AmazonS3ConfigKey>().is_ok()
        || key.parse::<GoogleConfigKey>().is_ok()
        || key.parse::<AzureConfigKey>().is_ok()
}

pub(crate) fn usual_keys() -> impl Iterator<Item = &'static str> {
    [S3, GCS, AZURE].into_iter().flat_map(Keys::names)
}

pub(super) struct Settings<'a, Key> {
    section: &'a Section,
    pub values: Vec<(Key, String)>,
    /// If so, the environment is left out: half of its credentials would spoil these.
    pub signs_in: bool,
    pub secrets: Vec<Secret>,
}

impl<'a, Key: FromStr + PartialEq> Settings<'a, Key> {
    pub fn read(section: &'a Section, keys: Keys) -> Result<Self> {
        let mut settings = Self { section, values: Vec::new(), signs_in: false, secrets: Vec::new() };
        for (name, value) in section.unread() {
            let unknown = |_| unknown_key(&section.key(name), name, &keys.names().collect::<Vec<_>>());
            let key: Key = name.parse().map_err(unknown)?;
            let text = match value {
                Value::String(text) => text.trim().to_owned(),
                Value::Number(number) if name.ends_with("timeout") => format!("{number}s"),
                Value::Number(_) | Value::Bool(_) => value.to_string(),
                _ => return Err(section.invalid(name, "expected text, a number, true or false")),
            };
            // The client would panic on putting such a value into a header.
            let is_document = name.ends_with("service_account_key") || name.ends_with("certificate");
            if !is_document && text.contains(char::is_control) {
                return Err(section.invalid(name, "it must be a single line"));
            }
            let is_this = |other: &str| other.parse().is_ok_and(|other: Key| other == key);
            settings.signs_in |= text != "false" && keys.credentials.split_whitespace().any(is_this);
            if ["key", "secret", "token", "proxy_url"].iter().any(|word| name.contains(word)) {
                settings.secrets.push(Secret::new(&text));
            }
            settings.values.push((key, text));
        }
        Ok(settings)
    }
}

impl<Key> Settings<'_, Key> {
    pub fn check_endpoint(&self, key: &str, endpoint: Option<String>, allow_http: Option<String>) -> Result<()> {
        let Some(endpoint) = endpoint else { return Ok(()) };
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let url = Url::parse(&endpoint).ok().filter(is_plain);
        let is_ascii = endpoint.contains("://") && endpoint.bytes().all(|byte| byte.is_ascii_graphic());
        match url.as_ref().filter(|_| is_ascii).map(Url::scheme) {
            Some("https") => Ok(()),
            Some("http") if allow_http.is_some_and(|flag| is_true(&flag)) => Ok(()),
            Some("http") => Err(self.section.invalid(key, "it is not encrypted; use https, or set allow_http = true")),
            _ => Err(self.section.invalid(key, "write it like \"https://host:9000\", with no credentials")),
        }
    }

    /// For a value that becomes part of a host's name.
    pub fn check_host_name(&self, key: &str, name: Option<String>) -> Result<()> {
        if name.unwrap_or_default().chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it)) {
            return Ok(());
        }
        Err(self.section.invalid(key, "it may hold only letters, digits and hyphens"))
    }

    pub fn refusal(&self, error: &object_store::Error) -> Error {
        let text = match error {
            object_store::Error::Generic { source, .. } => source.to_string(),
            other => other.to_string(),
        };
        // A JSON parser quotes what it did not expect.
        let text = text.split("invalid type:").next().unwrap_or_default().trim_end_matches([' ', ':']);
        Error::setup(fit_to_show(text, &self.secrets)).context(self.section.key("").trim_end_matches('.'))
    }
}

/// As object_store reads a flag.
pub(super) fn is_true(flag: &str) -> bool {
    matches!(flag.to_ascii_lowercase().as_str(), "1" | "true" | "on" | "yes" | "y")
}
