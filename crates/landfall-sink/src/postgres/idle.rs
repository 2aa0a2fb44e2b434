//! The connections that wait between uses, which all the sinks on one server count together.
//!
//! A sink gets back only its own. But a connection that one keeps is one that another cannot make, so the process
//! keeps only so many for a server, closes those that have waited longest first, and keeps none for long.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use landfall_postgres::Peer;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

use super::session::PostgresSession;

pub const IDLE_TIME_MAX: Duration = Duration::from_secs(10);
const IDLE_PER_SINK_MAX: usize = 4;
/// In session mode each client holds one of a pooler's connections, of which it has 20 by default.
const IDLE_PER_POOLER_MAX: usize = 4;
const CONNECTING_MAX: usize = 8;

static HOSTS: Mutex<BTreeMap<String, Arc<Host>>> = Mutex::new(BTreeMap::new());
static NEXT_SINK: AtomicU64 = AtomicU64::new(0);

/// What the sinks at one address share.
struct Host {
    /// The one that has waited longest comes first.
    kept: Mutex<Vec<Kept>>,
    connecting: Semaphore,
}

struct Kept {
    sink: u64,
    session: PostgresSession,
    until: Instant,
    _expiry: AbortOnDropHandle<()>,
}

/// One sink's part in the idle connections to its server.
pub struct Idle {
    host: Arc<Host>,
    /// This number tells the sink from all others in the process.
    pub sink: u64,
}

impl Host {
    fn kept(&self) -> MutexGuard<'_, Vec<Kept>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn expire_at(self: Arc<Self>, time: Instant) {
        sleep_until(time).await;
        self.kept().extract_if(.., |kept| kept.until <= time).for_each(Kept::close);
    }
}

impl Kept {
    fn close(self) {
        tokio::spawn(self.session.close());
    }
}

impl Idle {
    pub fn at(address: String) -> Self {
        let new_host = || Arc::new(Host { kept: Mutex::default(), connecting: Semaphore::new(CONNECTING_MAX) });
        let mut hosts = HOSTS.lock().unwrap_or_else(PoisonError::into_inner);
        let host = Arc::clone(hosts.entry(address).or_insert_with(new_host));
        Self { host, sink: NEXT_SINK.fetch_add(1, Ordering::Relaxed) }
    }

    /// Sinks take turns to connect, so that many which start together do not fill the server.
    pub fn turns_to_connect(&self) -> &Semaphore {
        &self.host.connecting
    }

    /// Takes the connection that this sink used last.
    pub fn take(&self) -> Option<PostgresSession> {
        let mut all = self.host.kept();
        let position = all.iter().rposition(|kept| kept.sink == self.sink)?;
        Some(all.remove(position).session)
    }

    pub fn take_all(&self) -> Vec<PostgresSession> {
        self.host.kept().extract_if(.., |kept| kept.sink == self.sink).map(|kept| kept.session).collect()
    }

    pub fn put(&self, session: PostgresSession) {
        let idle_max = match session.peer {
            Peer::Server { max_connections } => max_connections / 2,
            Peer::Pooler { .. } => IDLE_PER_POOLER_MAX,
        };
        let until = Instant::now() + IDLE_TIME_MAX;
        let expiry = AbortOnDropHandle::new(tokio::spawn(Arc::clone(&self.host).expire_at(until)));
        let kept = Kept { sink: self.sink, session, until, _expiry: expiry };
        let mut all = self.host.kept();
        if all.iter().filter(|kept| kept.sink == self.sink).count() >= IDLE_PER_SINK_MAX {
            return kept.close();
        }
        all.push(kept);
        let excess = all.len().saturating_sub(idle_max);
        all.drain(..excess).for_each(Kept::close);
    }

    /// Closes the older half of all the sinks' connections, for a server that has refused a new one.
    pub fn make_room(&self) {
        let mut all = self.host.kept();
        let half = all.len().div_ceil(2);
        all.drain(..half).for_each(Kept::close);
    }
}

impl Drop for Idle {
    fn drop(&mut self) {
        self.take_all();
    }
}
