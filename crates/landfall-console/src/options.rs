use std::{
    borrow::Cow,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use landfall_core::{
    Result, Secret,
    options::{Section, Text},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

const DEFAULT_PORT: u16 = 8470;

#[derive(Deserialize, JsonSchema)]
struct Keys {
    listen: Option<Text>,
    token: Option<TextOrFalse>,
}

#[derive(Deserialize)]
struct TextOrFalse(Text);

impl JsonSchema for TextOrFalse {
    fn schema_name() -> Cow<'static, str> {
        "TextOrFalse".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, { "const": false }] })
    }
}

/// What `console.token` says.
pub(crate) enum TokenOption {
    /// The daemon makes one, and keeps it in a file.
    Generated,
    Configured(Secret),
    Off,
}

/// The `[console]` section.
pub struct ConsoleOptions {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) is_default: bool,
    pub(crate) token: TokenOption,
}

impl ConsoleOptions {
    pub fn from_section(mut section: Section) -> Result<Self> {
        let keys: Keys = section.read()?;
        section.finish()?;
        let listen = match keys.listen.as_ref().map(|Text(text)| text.as_str()) {
            None | Some("true") => Some((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
            Some("false") => None,
            Some(text) => Some(text.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>().map_err(|_| {
                section.invalid("listen", format!("{text:?} is neither false nor an address like \"127.0.0.1:8470\""))
            })?),
        };
        if section.get("token") == Some(&Value::Bool(true)) {
            return Err(section.invalid("token", "give the token in quotes, or leave this key out to have one made"));
        }
        let token = match keys.token.as_ref().map(|TextOrFalse(Text(token))| token.trim()) {
            None => TokenOption::Generated,
            Some("") => return Err(section.invalid("token", "it is empty")),
            Some("false") => TokenOption::Off,
            Some(token) => TokenOption::Configured(Secret::new(token)),
        };
        match (&token, listen) {
            (TokenOption::Off, Some(address)) if !address.ip().is_loopback() => Err(section.invalid(
                "token",
                format!(
                    "it cannot be false, as other machines can reach {address}; leave this key out to have a token made"
                ),
            )),
            _ => Ok(Self { listen, is_default: keys.listen.is_none(), token }),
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
