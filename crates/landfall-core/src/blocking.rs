//! Calling code that blocks from async code.

use crate::{Error, Result};

/// Runs file system calls, or a long computation, away from the async threads. A panic gives a transient error.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::transient)?
}
