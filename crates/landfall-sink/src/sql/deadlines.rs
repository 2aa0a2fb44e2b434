//! How long the sink waits for a database server that has stopped answering.

use std::time::Duration;

use landfall_core::{Error, Result};

const READ_DEADLINE: Duration = Duration::from_secs(60);
/// Users' triggers may be slow, so this deadline only catches a server that has vanished.
const WRITE_DEADLINE: Duration = Duration::from_secs(1800);

/// Whether work on a connection has a deadline. A connection must not be used after it has missed one.
#[derive(Clone, Copy)]
pub enum Deadlines {
    /// The database runs in this process, so it cannot vanish.
    None,
    /// The database is a server, which messages call by this name.
    Server(&'static str),
}

impl Deadlines {
    /// Waits for work whose cost does not depend on the size of a table.
    pub async fn read<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.within(READ_DEADLINE, work).await
    }

    /// Waits for one chunk, one commit or one pass over a table.
    pub async fn write<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.within(WRITE_DEADLINE, work).await
    }

    pub async fn within<T>(self, deadline: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Self::Server(name) = self else { return work.await };
        let silent = || Error::transient(format!("{name} did not answer within {} s", deadline.as_secs()));
        tokio::time::timeout(deadline, work).await.unwrap_or_else(|_| Err(silent()))
    }
}
