//! A few sessions to one server. Requests share them, so that none waits for another's file to close.
//!
//! Signing in takes a dozen round trips, and one session answers many small requests at once. So another is opened only
//! if all are busy with large files, or have no handles left.

use std::{sync::Arc, time::Instant};

use futures::{FutureExt, future::BoxFuture};
use landfall_core::Error;
use object_store::Result;
use tokio::sync::Mutex;

use super::{
    options::Server,
    session::{Ending, Session},
};
use crate::file_server::objects::failed;

const USUAL_SESSIONS: usize = 4;
const SESSIONS_MAX: usize = 16;

pub struct Pool {
    pub server: Arc<Server>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sessions: Vec<Arc<Session>>,
    /// The server refused one more, as those that limit each user's connections do.
    is_full: bool,
    last_failure: Option<(Instant, Error)>,
}

impl Pool {
    pub fn new(server: Server) -> Self {
        Self { server: Arc::new(server), state: Mutex::default() }
    }

    /// Runs `work`, and once more if its session turns out to have been closed. It must be safe to repeat.
    pub async fn run<T, Work>(&self, work: impl Fn(Arc<Session>) -> Work) -> Result<T>
    where
        Work: Future<Output = Result<T>>,
    {
        let session = self.session().await?;
        let _own_hold = session.handleless.clone();
        let result = work(session.clone()).await;
        if result.is_ok() {
            return result;
        }
        let Some(ending) = session.ending() else { return result };
        // What ended one has most likely ended the others too.
        self.state.lock().await.sessions.clear();
        if ending == Ending::Closed { work(self.session().await?).await } else { result }
    }

    /// Like [`Pool::run`], for work that opens nothing, and so does not count against the session's handles.
    pub async fn look_up<T, Work>(&self, work: impl Fn(Arc<Session>) -> Work) -> Result<T>
    where
        Work: Future<Output = Result<T>>,
    {
        self.run(|session| {
            let hold = session.handleless.clone();
            work(session).inspect(move |_| drop(hold))
        })
        .await
    }

    fn session(&self) -> BoxFuture<'_, Result<Arc<Session>>> {
        Box::pin(async move { self.least_busy().await.map_err(|error| failed(error.context(&self.server))) })
    }

    async fn least_busy(&self) -> Result<Arc<Session>, Error> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        state.sessions.retain(|session| session.ending().is_none());
        // The pool's own hold on a session and the session's own on its counter cancel out.
        let users =
            |session: &Arc<Session>| Arc::strong_count(session).saturating_sub(Arc::strong_count(&session.handleless));
        let transfers = |session: &Arc<Session>| Arc::strong_count(&session.transfers) - 1;
        let with_room = state.sessions.iter().filter(|session| users(session) < session.handles_max);
        let best = with_room.min_by_key(|session| (transfers(session), users(session))).cloned();
        let is_idle = best.as_ref().is_some_and(|session| transfers(session) == 0);
        match (&best, &state.last_failure) {
            (Some(best), _) if is_idle || state.is_full || state.sessions.len() >= USUAL_SESSIONS => {
                return Ok(best.clone());
            }
            // Those who waited on an attempt share its failure: many tries of a wrong password lock an account.
            (None, Some((when, error))) if *when > asked => return Err(error.clone()),
            _ if state.sessions.len() >= SESSIONS_MAX => {
                return Err(Error::transient("too many files are open at once; use fewer workers or partitions"));
            }
            _ => {}
        }
        let connected = Session::connect(self.server.clone()).await.map(Arc::new);
        state.is_full = connected.is_err();
        match connected {
            Ok(session) => {
                state.sessions.push(session.clone());
                Ok(session)
            }
            Err(error) => {
                state.last_failure = Some((Instant::now(), error.clone()));
                best.ok_or(error)
            }
        }
    }
}
