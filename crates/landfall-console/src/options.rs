//! The `[console]` section.

use std::{
    borrow::Cow,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use landfall_core::{
    Secret,
    options::{ConfigError, ConfigResult, Text, from_value, invalid},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

const DEFAULT_PORT: u16 = 8470;

/// The `[console]` section.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ConsoleSettings {
    listen: Option<Text>,
    #[serde(default)]
    token: TokenOption,
}

/// What `console.token` says.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum TokenOption {
    /// The daemon makes a token, and keeps it in a file.
    #[default]
    Generated,
    Configured(Secret),
    Off,
}

impl TryFrom<Value> for TokenOption {
    type Error = ConfigError;

    fn try_from(value: Value) -> ConfigResult<Self> {
        if value == true {
            return Err(invalid("", "give the token in quotes, or leave this key out to have one made"));
        }
        match from_value::<Text>(&value)?.0.trim() {
            "" => Err(invalid("", "it is empty")),
            "false" => Ok(Self::Off),
            token => Ok(Self::Configured(Secret::new(token))),
        }
    }
}

impl JsonSchema for TokenOption {
    fn schema_name() -> Cow<'static, str> {
        "TokenOption".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, { "const": false }] })
    }
}

/// Where the console listens, and whom it lets in.
pub struct ConsoleOptions {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) is_default: bool,
    pub(crate) token: TokenOption,
}

impl ConsoleOptions {
    pub fn resolve(settings: ConsoleSettings) -> ConfigResult<Self> {
        let listen = match settings.listen.as_ref().map(|Text(text)| text.as_str()) {
            None | Some("true") => Some((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
            Some("false") => None,
            Some(text) => Some(text.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>().map_err(|_| {
                invalid("listen", format!("{text:?} is neither false nor an address like \"127.0.0.1:8470\""))
            })?),
        };
        let token = settings.token;
        match (&token, listen) {
            (TokenOption::Off, Some(address)) if !address.ip().is_loopback() => Err(invalid(
                "token",
                format!(
                    "it cannot be false, as other machines can reach {address}; leave this key out to have a token made"
                ),
            )),
            _ => Ok(Self { listen, is_default: settings.listen.is_none(), token }),
        }
    }
}

/// Gives the address at which this machine reaches a server that listens on `address`.
pub(crate) fn from_this_machine(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
