//! The Kafka sink: a record for each row, through an idempotent producer.

mod options;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use landfall_core::{Error, Result, blocking, options::ConfigResult};
use landfall_store::Locator;
use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Header, OwnedHeaders},
    producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer},
};

pub use self::options::KafkaSettings;
use self::options::Options;
use crate::stream::{Message, MessageOptions, StreamSink, TableNames, TakenBatches, Transport};

const BATCH_ROWS: usize = 10_000;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const QUEUE_PAUSE: Duration = Duration::from_millis(20);

pub fn sink(settings: KafkaSettings, locator: &Locator) -> ConfigResult<StreamSink> {
    let options = Options::resolve(settings)?;
    Ok(StreamSink::new(Kafka { options, producer: Mutex::default(), trouble: Trouble::default() }, locator))
}

struct Kafka {
    options: Options,
    /// The producer is made on first use, and again after an error, which may have been fatal to it.
    producer: Mutex<Option<FutureProducer<Trouble>>>,
    trouble: Trouble,
}

/// What last went wrong with a broker. A record that fails says only that it timed out.
#[derive(Clone, Default)]
struct Trouble(Arc<Mutex<Option<(Code, String)>>>);

impl ClientContext for Trouble {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message, "librdkafka");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if let Some(code) = error.rdkafka_error_code().filter(|code| *code != Code::AllBrokersDown) {
            // It goes on with times and counts, which would make each report of one outage look new.
            let reason = reason.split(" (after ").next().unwrap_or(reason);
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((code, reason.to_owned()));
        }
    }
}

impl Kafka {
    fn producer(&self) -> Result<FutureProducer<Trouble>> {
        let mut held = self.producer.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(producer) = &*held {
            return Ok(producer.clone());
        }
        let made = self.options.client.create_with_context(self.trouble.clone()).map_err(|error| match error {
            KafkaError::ClientCreation(problem) => Error::setup(format!("{problem}; check the sink's `properties`")),
            _ => Error::setup("no producer can be made; check the sink's `properties`"),
        });
        Ok(held.insert(made?).clone())
    }

    /// A producer that is not connected would keep each batch for the whole of `message.timeout.ms`.
    async fn connected(&self) -> Result<FutureProducer<Trouble>> {
        let is_new = self.producer.lock().unwrap_or_else(PoisonError::into_inner).is_none();
        let producer = self.producer()?;
        if is_new {
            let asking = producer.clone();
            let answer = blocking(move || Ok(asking.client().fetch_metadata(None, PROBE_TIMEOUT).map(drop))).await?;
            answer.map_err(|error| self.explain(&error, None))?;
        }
        Ok(producer)
    }

    fn explain(&self, error: &KafkaError, topic: Option<&str>) -> Error {
        self.producer.lock().unwrap_or_else(PoisonError::into_inner).take();
        let trouble = self.trouble.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        let place = format!("{}{}", self.location(), topic.map(|topic| format!(", topic {topic}")).unwrap_or_default());
        match (code, trouble) {
            (Code::UnknownTopic | Code::UnknownTopicOrPartition, _) => {
                Error::setup(format!("{place}: there is no such topic; create it, or set `topic`"))
            }
            (Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed, _) => {
                Error::setup(format!("{place}: {code}; let this user write to the topic"))
            }
            (_, Some((Code::Authentication | Code::SSL, reason))) => {
                Error::setup(format!("{place}: {reason}; check the sink's `properties`"))
            }
            (_, Some((_, reason))) => Error::transient(format!("{place}: {reason}")),
            (_, None) => Error::transient(format!("{place}: {code}")),
        }
    }

    /// Produces the messages in order, and returns those that were turned down for their size or content.
    async fn produce(&self, topic: &str, batch: &[Message]) -> Result<Vec<(usize, Code)>> {
        let producer = self.connected().await?;
        let mut deliveries = Vec::new();
        let mut refusals = Vec::new();
        for message in batch {
            deliveries.push(enqueue(&producer, topic, message).await);
        }
        for (index, delivery) in deliveries.into_iter().enumerate() {
            let outcome = match delivery {
                Ok(delivery) => {
                    delivery.await.map_or(Err(KafkaError::Canceled), |it| it.map(drop).map_err(|(error, _)| error))
                }
                Err(error) => Err(error),
            };
            let Err(error) = outcome else { continue };
            match error.rdkafka_error_code() {
                Some(code @ (Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidRecord)) => {
                    refusals.push((index, code));
                }
                _ => return Err(self.explain(&error, Some(topic))),
            }
        }
        Ok(refusals)
    }
}

async fn enqueue(
    producer: &FutureProducer<Trouble>,
    topic: &str,
    message: &Message,
) -> Result<DeliveryFuture, KafkaError> {
    let Message { id, key, value, .. } = message;
    let headers = OwnedHeaders::new_with_capacity(1).insert(Header { key: "landfall-id", value: Some(id) });
    let key = key.as_deref().unwrap_or(id.as_bytes());
    let mut record = FutureRecord::to(topic).key(key).payload(&value[..]).headers(headers);
    loop {
        match producer.send_result(record) {
            Ok(delivery) => return Ok(delivery),
            Err((KafkaError::MessageProduction(Code::QueueFull), returned)) => record = returned,
            Err((error, _)) => return Err(error),
        }
        tokio::time::sleep(QUEUE_PAUSE).await;
    }
}

impl TableNames for Kafka {
    fn check(&self, table: &str) -> Result<()> {
        self.options.topic(table).map(drop)
    }
}

#[async_trait]
impl Transport for Kafka {
    fn location(&self) -> String {
        format!("kafka://{}", self.options.brokers)
    }

    fn options(&self) -> MessageOptions<'_> {
        MessageOptions { batch_rows: BATCH_ROWS, key_column: self.options.key.as_deref(), table_names: Some(self) }
    }

    async fn probe(&self) -> Result<()> {
        self.connected().await.map(drop)
    }

    /// A broker turns down all the records that travelled together, so each of those gets a try by itself.
    async fn send(&self, batch: &[Message], _taken: &TakenBatches) -> Result<Vec<(usize, String)>> {
        let Some(first) = batch.first() else { return Ok(Vec::new()) };
        let topic = self.options.topic(&first.subject.table)?;
        let mut refusals = Vec::new();
        for (index, _) in self.produce(&topic, batch).await? {
            let bytes = batch[index].value.len();
            refusals.extend(self.produce(&topic, &batch[index..=index]).await?.pop().map(|(_, code)| match code {
                Code::InvalidRecord => (index, "the broker refused it as invalid".to_owned()),
                _ => (index, format!("at {bytes} bytes it is too large for Kafka; raise message.max.bytes in `properties`, and the topic's limit")),
            }));
        }
        Ok(refusals)
    }
}
