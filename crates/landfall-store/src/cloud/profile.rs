//! The profiles in AWS's shared `credentials` and `config` files, which object_store does not read.

use std::{collections::HashMap, env, fs, io::ErrorKind, path::PathBuf};

use landfall_core::{Error, Result};
use object_store::aws::AmazonS3ConfigKey as S3Key;

/// Passing over one of these would sign in as somebody else than the profile means.
const UNSUPPORTED_SIGN_INS: [&str; 4] = ["credential_process", "sso_session", "sso_start_url", "login_session"];
const UNSUPPORTED_WITH_ROLE: [&str; 2] = ["external_id", "mfa_serial"];

/// Returns the profile that `AWS_PROFILE` names, unless the environment has credentials of its own.
pub(super) fn in_environment() -> Option<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let has_credentials = variable("AWS_ACCESS_KEY_ID").or_else(|| variable("AWS_WEB_IDENTITY_TOKEN_FILE")).is_some();
    if has_credentials { None } else { variable("AWS_PROFILE") }
}

/// Returns the config file and the credentials file.
pub(super) fn files() -> [PathBuf; 2] {
    let folder = env::home_dir().unwrap_or_else(|| "/".into()).join(".aws");
    [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")].map(|(variable, name)| {
        env::var_os(variable).filter(|path| !path.is_empty()).map_or_else(|| folder.join(name), PathBuf::from)
    })
}

/// Returns the settings of the profile `name`.
pub(super) fn read(name: &str) -> Result<Vec<(S3Key, String)>> {
    let [config, credentials] = files();
    let text = |file: &PathBuf| match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(|error| Error::setup(format!("cannot read {}: {error}", file.display()))),
    };
    let place = format!("in {} and {}", config.display(), credentials.display());
    Sections::parse(&text(&config)?, &text(&credentials)?).settings(name).map_err(|error| error.context(place))
}

/// A setting that is indented below another has both names, as `s3.endpoint_url`.
type Section = HashMap<String, String>;

/// The sections of both files, by the headings that the config file would give them.
#[derive(Default)]
struct Sections(HashMap<String, Section>);

impl Sections {
    fn parse(config: &str, credentials: &str) -> Self {
        let mut sections = Self::default();
        sections.add(config, "");
        sections.add(credentials, "profile ");
        sections
    }

    fn add(&mut self, text: &str, heading_prefix: &str) {
        let mut heading = String::new();
        let mut parent: Option<(String, usize)> = None;
        for line in text.trim_start_matches('\u{FEFF}').lines() {
            let indent = line.len() - line.trim_start().len();
            let line = line.trim();
            if let Some((words, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                heading = match words.split_whitespace().collect::<Vec<_>>().join(" ") {
                    words if words == "default" => "profile default".to_owned(),
                    words => format!("{heading_prefix}{words}"),
                };
                self.0.entry(heading.clone()).or_default();
                parent = None;
            } else if !line.starts_with(['#', ';'])
                && let Some((key, value)) = line.split_once('=')
            {
                let key = key.trim().to_lowercase();
                let value = value.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
                let value = value.collect::<Vec<_>>().join(" ");
                parent.take_if(|(_, parent_indent)| indent <= *parent_indent);
                if value.is_empty() {
                    parent.get_or_insert((key, indent));
                    continue;
                }
                let key = parent.as_ref().map_or(key.clone(), |(parent, _)| format!("{parent}.{key}"));
                self.0.entry(heading.clone()).or_default().insert(key, value);
            }
        }
    }

    fn section(&self, kind: &str, name: &str) -> Result<&Section> {
        self.0.get(&format!("{kind} {name}")).ok_or_else(|| Error::setup(format!("there is no {kind} `{name}`")))
    }

    fn settings(&self, name: &str) -> Result<Vec<(S3Key, String)>> {
        let profile = self.section("profile", name)?;
        let has_role = profile.contains_key("role_arn");
        let signer = match profile.get("source_profile") {
            Some(source) if has_role => self.section("profile", source)?,
            _ => profile,
        };
        let mut unsupported = Vec::new();
        if has_role {
            unsupported.extend(UNSUPPORTED_WITH_ROLE.into_iter().filter(|key| profile.contains_key(*key)));
        }
        if !signer.contains_key("aws_access_key_id") {
            unsupported.extend(UNSUPPORTED_SIGN_INS.into_iter().filter(|key| signer.contains_key(*key)));
            if has_role && profile.contains_key("source_profile") {
                unsupported.push("a source_profile that has no keys");
            }
        }
        if let Some(way) = unsupported.first() {
            let problem = format!("the profile `{name}` signs in with {way}, which is not supported");
            return Err(Error::setup(problem).hint("use a profile that has keys"));
        }
        let services = profile.get("services").map(|name| self.section("services", name)).transpose()?;
        let endpoint = |service: &str| {
            let key = format!("{service}.endpoint_url");
            services.unwrap_or(profile).get(&key).or_else(|| profile.get("endpoint_url"))
        };
        let settings = [
            (S3Key::AccessKeyId, signer.get("aws_access_key_id")),
            (S3Key::SecretAccessKey, signer.get("aws_secret_access_key")),
            (S3Key::Token, signer.get("aws_session_token")),
            (S3Key::Region, profile.get("region")),
            (S3Key::Endpoint, endpoint("s3")),
            (S3Key::StsEndpoint, services.and_then(|services| services.get("sts.endpoint_url"))),
            (S3Key::RoleArn, profile.get("role_arn")),
            (S3Key::RoleSessionName, profile.get("role_session_name")),
            (S3Key::WebIdentityTokenFile, profile.get("web_identity_token_file")),
        ];
        let settings: Vec<_> = settings.into_iter().filter_map(|(key, value)| Some((key, value?.clone()))).collect();
        // The client would panic on putting such a value into a header.
        match settings.iter().find(|(_, value)| value.contains(char::is_control)) {
            Some((key, _)) => Err(Error::setup(format!("{} has a control character", key.as_ref()))),
            None => Ok(settings),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "
[default]
region = eu-west-1 ; a remark
aws_access_key_id = outranked
[profile  reader]
role_arn = arn:reader
source_profile = default
s3 =
  region = nested
  endpoint_url = https://own
# region = a remark
[profile served]
services = own
endpoint_url = https://general
[services own]
s3 =
  endpoint_url = https://particular
[profile single]
sso_session = company
[profile chained]
role_arn = arn:chained
source_profile = reader
[profile guarded]
role_arn = arn:guarded
source_profile = default
mfa_serial = hunter2
";
    const CREDENTIALS: &str = "[default]\r\nAWS_ACCESS_KEY_ID=id\r\naws_secret_access_key = a#b=\r\n";

    fn settings(name: &str) -> Result<String> {
        let settings = Sections::parse(CONFIG, CREDENTIALS).settings(name)?;
        Ok(settings.iter().map(|(key, value)| format!("{}={value} ", key.as_ref())).collect())
    }

    #[test]
    fn a_profile_joins_both_files_and_takes_only_keys_from_its_source() {
        let keys = "aws_access_key_id=id aws_secret_access_key=a#b=";
        assert_eq!(settings("default"), Ok(format!("{keys} aws_region=eu-west-1 ")));
        assert_eq!(settings("reader"), Ok(format!("{keys} aws_endpoint=https://own aws_role_arn=arn:reader ")));
        assert_eq!(settings("served").unwrap(), "aws_endpoint=https://particular ");
    }

    #[test]
    fn a_profile_that_is_missing_or_signs_in_another_way_is_refused() {
        for (name, words) in [
            ("absent", "there is no profile `absent`"),
            ("single", "sso_session"),
            ("chained", "has no keys"),
            ("guarded", "mfa_serial"),
        ] {
            let message = settings(name).unwrap_err().to_string();
            assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
        }
    }
}
