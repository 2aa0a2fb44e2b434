//! Keeping a lease alive while work goes on.

use landfall_core::{Error, Result};
use landfall_ledger::Ledger;

/// Runs `work`, calling `renew` often enough to keep a lease alive meanwhile. If the lease turns out to be lost,
/// somebody else has taken the work over, so it is dropped where it stands.
pub(crate) async fn under_lease<T, R>(
    ledger: &Ledger,
    renew: impl Fn() -> R,
    work: impl Future<Output = Result<T>>,
) -> Result<T>
where
    R: Future<Output = Result<bool>>,
{
    let keep_alive = async {
        loop {
            tokio::time::sleep(ledger.lease() / 3).await;
            match renew().await {
                Ok(true) => {}
                Ok(false) => return Err(Error::transient("its lease was lost, so the work was given up")),
                Err(error) => tracing::warn!(%error, "could not renew a lease"),
            }
        }
    };
    tokio::select! {
        biased;
        done = work => done,
        lost = keep_alive => lost,
    }
}
