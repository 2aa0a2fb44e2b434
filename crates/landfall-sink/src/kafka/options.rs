//! The keys of `type = "kafka"`. Any of its `properties` may be secret, so no message shows their values.

use landfall_core::{
    Result, Secret,
    options::{ConfigResult, Named, SecretText, Text, UnderKey, invalid},
};
use rdkafka::{ClientConfig, config::RDKafkaLogLevel, error::KafkaError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::table::bad_name;

const TOPIC_BYTES_MAX: usize = 249;
const DEFAULTS: [(&str, &str); 5] = [
    ("client.id", "landfall"),
    ("enable.idempotence", "true"),
    ("message.timeout.ms", "30000"),
    // As in Kafka's own client, so that other producers put a key in the same partition.
    ("partitioner", "murmur2_random"),
    ("compression.type", "lz4"),
];

/// The keys of `type = "kafka"`.
#[derive(Deserialize, JsonSchema)]
pub struct KafkaSettings {
    url: Secret,
    topic: Option<Text>,
    key: Option<Text>,
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    properties: Named<Property>,
}

/// TOML takes `sasl.username` for a table inside another, unless it is in quotes.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text in quotes")]
enum Property {
    Value(SecretText),
    Table(Named<Property>),
}

pub struct Options {
    pub brokers: String,
    topic: String,
    pub key: Option<String>,
    pub client: ClientConfig,
}

impl Options {
    pub fn resolve(settings: KafkaSettings) -> ConfigResult<Self> {
        let KafkaSettings { url, topic, key, properties } = settings;
        let brokers = url.expose().strip_prefix("kafka://").map(|list| list.trim_end_matches('/'));
        let brokers = brokers.filter(|list| !list.is_empty() && !list.contains(['@', '/', '?'])).ok_or_else(|| {
            invalid("url", "write it like kafka://HOST:9092,HOST:9092, and put any credentials in `properties`")
        })?;
        let mut client = ClientConfig::new();
        client.set_log_level(RDKafkaLogLevel::Warning).set("bootstrap.servers", brokers);
        client.extend(DEFAULTS.map(|(name, value)| (name.to_owned(), value.to_owned())));
        properties.0.iter().try_for_each(|(name, value)| set(&mut client, name, value)).under("properties")?;
        if let Err(KafkaError::ClientConfig(_, problem, name, _)) = client.create_native_config() {
            let is_unknown = problem.starts_with("No such configuration property");
            let problem = if is_unknown {
                "librdkafka has no such property"
            } else {
                "this build of librdkafka does not take its value"
            };
            return Err(invalid(&name, problem).under("properties"));
        }
        let topic = topic.map_or_else(|| "{table}".to_owned(), |Text(text)| text);
        let options = Self { brokers: brokers.to_owned(), topic, key: key.map(|Text(key)| key), client };
        let unfit = |_| invalid("topic", "it can have only ASCII letters, digits, ., _, - and {table}");
        options.topic("t").map_err(unfit).map(|_| options)
    }

    pub fn topic(&self, table: &str) -> Result<String> {
        let topic = self.topic.replace("{table}", table);
        let is_plain = topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if is_plain && topic.len() <= TOPIC_BYTES_MAX && !["", ".", ".."].contains(&topic.as_str()) {
            return Ok(topic);
        }
        Err(bad_name(table, "a topic's name has up to 249 ASCII letters, digits, dots, _ and -"))
    }
}

fn set(client: &mut ClientConfig, name: &str, property: &Property) -> ConfigResult<()> {
    let text = match property {
        Property::Value(SecretText(value)) => value.expose(),
        Property::Table(Named(inner)) => {
            return inner.iter().try_for_each(|(rest, property)| set(client, &format!("{name}.{rest}"), property));
        }
    };
    let is_unheard = ["acks", "request.required.acks"].contains(&name) && text == "0";
    if is_unheard || ["transactional.id", "delivery.report.only.error"].contains(&name) {
        return Err(invalid(name, "a file counts as sent once each record is acknowledged, which this would prevent"));
    }
    client.set(name, text);
    Ok(())
}
