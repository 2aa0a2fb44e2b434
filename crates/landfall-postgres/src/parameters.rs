//! The parameters of a URL, and the variables that stand in for them. None is ignored: one that is not known, or that
//! asks for a protection which is not offered, is refused.

use std::{collections::BTreeMap, time::Duration};

use landfall_core::{Error, Result, options::nearest};
use url::Url;

use crate::{malformed, tls::SslMode};

/// sqlx reads these parameters itself, and their environment variables too. It also takes `options[NAME]`.
const LEFT_TO_SQLX: [&str; 8] =
    ["application_name", "dbname", "host", "options", "password", "port", "statement-cache-capacity", "user"];

/// The values that a parameter may have.
enum Values {
    Any,
    OneOf(&'static [&'static str]),
    Unsupported,
}

/// Each parameter is listed by libpq's name, with its environment variable if it has one.
const READ_HERE: [(&str, Option<&str>, Values); 18] = [
    ("channel_binding", Some("PGCHANNELBINDING"), Values::OneOf(&["disable", "prefer"])),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Values::Any),
    ("gssencmode", Some("PGGSSENCMODE"), Values::OneOf(&["disable", "prefer"])),
    ("hostaddr", Some("PGHOSTADDR"), Values::Any),
    ("require_auth", Some("PGREQUIREAUTH"), Values::Unsupported),
    ("requirepeer", Some("PGREQUIREPEER"), Values::Unsupported),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), Values::OneOf(&["TLSv1.2", "TLSv1.3"])),
    ("sslcert", Some("PGSSLCERT"), Values::Any),
    ("sslcertmode", Some("PGSSLCERTMODE"), Values::OneOf(&["allow"])),
    ("sslcrl", Some("PGSSLCRL"), Values::Any),
    ("sslcrldir", Some("PGSSLCRLDIR"), Values::Unsupported),
    ("sslkey", Some("PGSSLKEY"), Values::Any),
    ("sslmode", Some("PGSSLMODE"), Values::Any),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), Values::OneOf(&["postgres"])),
    // libpq has no use for it either unless the key is encrypted, and such a key is refused when it is read.
    ("sslpassword", None, Values::Any),
    ("sslrootcert", Some("PGSSLROOTCERT"), Values::Any),
    ("sslsni", Some("PGSSLSNI"), Values::OneOf(&["1"])),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), Values::OneOf(&["any"])),
];

#[derive(Clone, Default)]
pub(crate) struct Parameters(BTreeMap<&'static str, String>);

impl Parameters {
    /// Takes our parameters out of `url`, and leaves only those that sqlx must see.
    pub fn take_from(url: &mut Url) -> Result<Self> {
        let pairs = Vec::from_iter(url.query_pairs().into_owned());
        let mut parameters = Self::default();
        let mut left = Vec::new();
        for (index, (key, value)) in pairs.iter().enumerate() {
            let is_setting = key.starts_with("options[") && key.ends_with(']');
            if let Some((name, _, values)) = READ_HERE.iter().find(|(name, ..)| name == key) {
                values.check(name, value)?;
                parameters.0.insert(name, value.clone());
                left.extend((key == "hostaddr").then_some((key, value)));
            } else if key == "ssl" && value == "true" {
                parameters.0.insert("sslmode", "require".to_owned());
            } else if is_setting || LEFT_TO_SQLX.contains(&key.as_str()) {
                left.push((key, value));
            } else {
                return Err(unknown(&pairs, index));
            }
        }
        parameters.connect_timeout()?;
        url.query_pairs_mut().clear().extend_pairs(left);
        Ok(parameters)
    }

    /// Adds the parameters that the URL lacks and the environment has.
    pub fn with_environment(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut all = self.clone();
        for (name, variable_name, values) in READ_HERE.iter().filter(|(name, ..)| !self.0.contains_key(name)) {
            let Some(variable_name) = variable_name else { continue };
            if let Some(value) = variable(variable_name).filter(|value| !value.is_empty()) {
                values.check(variable_name, &value)?;
                all.0.insert(name, value);
            }
        }
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            all.0.entry("sslmode").or_insert_with(|| "require".to_owned());
        }
        Ok(all)
    }

    /// An empty value stands for the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn trusts_system_roots(&self) -> bool {
        self.get("sslrootcert") == Some("system")
    }

    pub fn ssl_mode(&self) -> Result<SslMode> {
        match self.0.get("sslmode").map(|mode| mode.parse()).transpose()? {
            None | Some(SslMode::VerifyFull) if self.trusts_system_roots() => Ok(SslMode::VerifyFull),
            // Anybody can get a certificate from a public authority, so only the name in it proves anything.
            _ if self.trusts_system_roots() => Err(Error::setup("sslrootcert=system needs sslmode=verify-full")),
            mode => Ok(mode.unwrap_or(SslMode::Prefer)),
        }
    }

    pub fn connect_timeout(&self) -> Result<Option<Duration>> {
        let seconds = self.get("connect_timeout").map(str::parse::<u32>).transpose();
        let seconds = seconds.map_err(|_| Error::setup("connect_timeout must be a number of seconds"))?;
        Ok(seconds.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.into())))
    }
}

impl Values {
    fn check(&self, name: &str, value: &str) -> Result<()> {
        match self {
            Self::Any => Ok(()),
            Self::OneOf(values) if values.contains(&value) => Ok(()),
            Self::OneOf(values) => Err(Error::setup(format!("{name} is supported only as {}", values.join(" or ")))),
            Self::Unsupported => Err(Error::setup(format!("{name} is not supported"))),
        }
    }
}

/// The parameter at `index` is named unless it could be a piece of a password that has a `?` or a `&` in it.
fn unknown(pairs: &[(String, String)], index: usize) -> Error {
    if pairs[index..].iter().any(|(key, value)| key.contains('@') || value.contains('@')) {
        return malformed();
    }
    if pairs[..index].iter().any(|(key, _)| key.ends_with("password")) {
        return Error::setup("a parameter after the password is unknown; in a password, write & as %26");
    }
    let (key, _) = &pairs[index];
    let known = Vec::from_iter(LEFT_TO_SQLX.into_iter().chain(READ_HERE.iter().map(|(name, ..)| *name)));
    let hint = nearest(key, &known).map(|name| format!("; the nearest known one is `{name}`")).unwrap_or_default();
    Error::setup(format!("the parameter `{key}` is unknown{hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Connector;

    fn parse(query: &str) -> Result<Connector> {
        Connector::parse(&format!("postgres://user@127.0.0.1/db?{query}"))
    }

    #[test]
    fn a_parameter_that_would_not_be_honoured_is_refused_and_no_secret_is_shown() {
        for (query, expected) in [
            ("ssl_mode=verify-full", "the parameter `ssl_mode` is unknown; the nearest known one is `sslmode`"),
            ("SSLMODE=require", "`SSLMODE` is unknown"),
            ("pasword=hunter2", "`pasword` is unknown"),
            ("options[search_path=hunter2", "is unknown"),
            ("password=a&hunter2", "write & as %26"),
            ("sslmode=hunter2", "sslmode must be"),
            ("sslmode=", "sslmode must be"),
            ("sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
            ("channel_binding=require", "only as disable or prefer"),
            ("sslcrldir=hunter2", "sslcrldir is not supported"),
            ("connect_timeout=soon", "a number of seconds"),
        ] {
            let message = parse(query).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{query}: {message}");
        }
    }

    #[test]
    fn settings_of_the_session_reach_sqlx() {
        let connector = parse("options[search_path]=a&sslmode=require&connect_timeout=5").unwrap();
        assert!(connector.get_options().unwrap().ends_with("-c search_path=a"));
    }

    #[test]
    fn the_url_wins_over_the_environment() {
        let mode = |query, variable, value: &str| {
            let environment = |name: &str| (name == variable).then(|| value.to_owned());
            parse(query).unwrap().parameters.with_environment(environment).and_then(|all| all.ssl_mode()).ok()
        };
        assert_eq!(mode("", "PGSSLMODE", "verify-ca"), Some(SslMode::VerifyCa));
        assert_eq!(mode("ssl=true", "PGSSLMODE", "disable"), Some(SslMode::Require));
        assert_eq!(mode("", "PGREQUIRESSL", "1"), Some(SslMode::Require));
        assert_eq!(mode("", "PGSSLROOTCERT", "system"), Some(SslMode::VerifyFull));
        assert_eq!(mode("", "PGSSLMODE", "verify_full"), None);
        assert_eq!(mode("", "PGCHANNELBINDING", "require"), None);
    }
}
