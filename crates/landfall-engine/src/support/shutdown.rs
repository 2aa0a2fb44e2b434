//! Stopping in two steps: first no new work, and then none at all.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// Asks a running engine to stop.
#[derive(Clone, Debug, Default)]
pub struct Shutdown {
    pub(crate) stopping: CancellationToken,
    pub(crate) abandoning: CancellationToken,
}

impl Shutdown {
    /// The first request lets running loads finish within the grace time. A second gives them up at once.
    pub fn request(&self) {
        if self.stopping.is_cancelled() {
            self.abandoning.cancel();
        }
        self.stopping.cancel();
    }

    /// Ends once a stop has been asked for.
    pub async fn requested(&self) {
        self.stopping.cancelled().await;
    }

    /// Makes a shutdown that stops with this one, and can also be stopped alone.
    pub(crate) fn child(&self) -> Self {
        Self { stopping: self.stopping.child_token(), abandoning: self.abandoning.clone() }
    }

    /// Runs `work` to its end or, once a stop has been asked for, until the grace time is up.
    pub(crate) async fn limit<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Option<T> {
        // Giving a load up takes a moment too, and a supervisor kills at the end of the grace time.
        let margin = (grace / 4).min(Duration::from_secs(5));
        let countdown = async {
            self.stopping.cancelled().await;
            let _ = tokio::time::timeout(grace - margin, self.abandoning.cancelled()).await;
            self.abandoning.cancel();
            tokio::time::sleep(margin * 3 / 4).await;
        };
        tokio::select! {
            done = work => Some(done),
            () = countdown => None,
        }
    }
}
