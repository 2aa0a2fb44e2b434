//! The point at which a replica waits for the scheduler, before each call of the ledger or the sink.

use std::{fmt, future::poll_fn, panic::Location, sync::Mutex, task::Poll};

use futures::future::{BoxFuture, LocalBoxFuture};
use landfall_core::{Error, Result};
use landfall_ledger::simulation::{Answer, Interceptor};

/// What a replica is about to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    /// It calls the database from this place in the ledger's code.
    Ledger(&'static Location<'static>),
    /// It calls this method of the sink, which changes nothing that another replica can see.
    Sink(&'static str),
    /// It commits a receipt.
    Commit,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ledger(caller) => write!(f, "{}:{}", caller.file(), caller.line()),
            Self::Sink(method) => write!(f, "the sink's {method}"),
            Self::Commit => f.write_str("the commit"),
        }
    }
}

/// What happens to a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Succeed,
    /// The call fails, and has no effect.
    FailBefore,
    /// The call takes effect, and then fails.
    FailAfter,
    /// The call fails, and may take effect later. Only a commit is given this ruling.
    Delay,
}

/// Where a task has stopped.
pub enum Stop<T> {
    Before(Call),
    Finished(T),
}

/// All replicas share one gate, since only the one that [`Gate::run`] polls can be at it.
#[derive(Debug, Default)]
pub struct Gate {
    ruling: Mutex<Option<Ruling>>,
    reached: Mutex<Option<Call>>,
}

impl Gate {
    /// Waits for the ruling on `call`.
    pub async fn ruling_on(&self, call: Call) -> Ruling {
        // No waker is kept, because the scheduler polls the task again when it has chosen to.
        poll_fn(|_| match self.ruling.lock().unwrap().take() {
            Some(ruling) => Poll::Ready(ruling),
            None => {
                *self.reached.lock().unwrap() = Some(call);
                Poll::Pending
            }
        })
        .await
    }

    /// Waits for the ruling on a call that cannot be delayed. After an error the call must not be made.
    pub async fn pass(&self, call: Call) -> Result<Answer> {
        match self.ruling_on(call).await {
            Ruling::Succeed => Ok(Answer::Arrives),
            Ruling::FailAfter => Ok(Answer::Lost),
            Ruling::FailBefore => Err(refused()),
            Ruling::Delay => panic!("{call} cannot be delayed"),
        }
    }

    /// Gives `ruling` to the call at which `task` waits, and runs the task as far as its next call or its end. Whatever
    /// the task has other threads do on the way is awaited, so their timing has no bearing on the run.
    pub async fn run<T>(&self, task: &mut LocalBoxFuture<'_, T>, ruling: Option<Ruling>) -> Stop<T> {
        *self.ruling.lock().unwrap() = ruling;
        poll_fn(|context| {
            let polled = task.as_mut().poll(context);
            let reached = self.reached.lock().unwrap().take();
            match (polled, reached) {
                (Poll::Ready(output), _) => Poll::Ready(Stop::Finished(output)),
                (Poll::Pending, Some(call)) => Poll::Ready(Stop::Before(call)),
                (Poll::Pending, None) => Poll::Pending,
            }
        })
        .await
    }

    /// Runs `task` to its end, with every call succeeding.
    pub async fn run_freely<T>(&self, task: impl Future<Output = T>) -> T {
        let mut task: LocalBoxFuture<'_, T> = Box::pin(task);
        loop {
            if let Stop::Finished(output) = self.run(&mut task, Some(Ruling::Succeed)).await {
                return output;
            }
        }
    }
}

impl Interceptor for Gate {
    fn before_call(&self, caller: &'static Location<'static>) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(self.pass(Call::Ledger(caller)))
    }
}

/// Makes the error of a call that has had no effect.
pub fn refused() -> Error {
    Error::transient("the connection was refused")
}
