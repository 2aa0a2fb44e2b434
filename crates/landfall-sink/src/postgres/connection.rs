//! Connections, and the few that are kept between uses.
//!
//! This is not sqlx's pool, which retries a refused connection until a time-out that hides the cause, and takes a
//! connection back whatever state it was dropped in. Here one comes back only through [`Server::keep`].

use std::{
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use landfall_core::{Error, Result};
use sqlx::{Connection as _, Executor, PgConnection, Row};
use tokio::time::timeout;

use super::{errors::classify, names::Schemas, options::Options};
use crate::sql::Deadlines;

pub const DEADLINES: Deadlines = Deadlines::Server("PostgreSQL");
const CONNECT_DEADLINE: Duration = Duration::from_secs(15);
const PING_DEADLINE: Duration = Duration::from_secs(5);
const IDLE_MAX: usize = 4;
const NO_SCHEMA: &str = "this role's search path has no schema that it may use; set the sink's `schema`, \
                         or grant what `landfall ddl SOURCE` prints";

pub struct Server {
    pub settings: Options,
    idle: Mutex<Vec<PostgresSession>>,
}

pub struct PostgresSession {
    pub raw: PgConnection,
    /// Without the `schema` key, the data is in the first schema on the role's search path.
    pub schemas: Schemas,
    /// Whether the sink may make and alter things in the database.
    pub ddl: bool,
    /// Whether the open transaction still has the savepoint of its last rows.
    pub has_savepoint: bool,
    /// Whether the bookkeeping was there when this session last looked, outside a transaction.
    pub has_seen_bookkeeping: bool,
    kept_at: Instant,
    /// The shortest time that a ping has taken.
    round_trip: Option<Duration>,
}

impl PostgresSession {
    /// A server that answered less than half a round trip ago is not asked, since a ping's answer is as old as that.
    async fn is_alive(&mut self) -> bool {
        if self.round_trip.is_some_and(|round_trip| self.kept_at.elapsed() < round_trip / 2) {
            return true;
        }
        let started = Instant::now();
        let answer = timeout(PING_DEADLINE, self.raw.ping()).await;
        self.round_trip = Some(started.elapsed().min(self.round_trip.unwrap_or(Duration::MAX)));
        matches!(answer, Ok(Ok(())))
    }
}

impl Server {
    pub fn new(settings: Options) -> Self {
        Self { settings, idle: Mutex::default() }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<PostgresSession>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn connect(&self) -> Result<PostgresSession> {
        let kept = self.idle().pop();
        if let Some(mut connection) = kept {
            if connection.is_alive().await {
                return Ok(connection);
            }
            // Whatever ended this one has ended those that waited even longer.
            self.idle().clear();
        }
        DEADLINES.within(CONNECT_DEADLINE, self.establish()).await
    }

    async fn establish(&self) -> Result<PostgresSession> {
        let mut raw = self.settings.connect.connect().await.map_err(classify)?;
        let schemas = match self.settings.named_schemas() {
            Some(schemas) => schemas,
            None => {
                let first = raw.fetch_one("SELECT current_schema()::text").await;
                let first: Option<String> = first.and_then(|row| row.try_get(0)).map_err(classify)?;
                self.settings.schemas_around(first.ok_or_else(|| Error::setup(NO_SCHEMA))?)
            }
        };
        Ok(PostgresSession {
            raw,
            schemas,
            ddl: self.settings.ddl,
            has_savepoint: false,
            has_seen_bookkeeping: false,
            kept_at: Instant::now(),
            round_trip: None,
        })
    }

    /// Takes back a connection that has no transaction or COPY open.
    pub fn keep(&self, mut connection: PostgresSession) {
        connection.raw.shrink_buffers();
        connection.has_savepoint = false;
        connection.kept_at = Instant::now();
        let mut idle = self.idle();
        if idle.len() < IDLE_MAX {
            idle.push(connection);
        }
    }

    pub async fn close(&self) {
        let idle = mem::take(&mut *self.idle());
        for connection in idle {
            // The goodbye only spares the server's log a line.
            let _ = timeout(PING_DEADLINE, connection.raw.close()).await;
        }
    }
}
