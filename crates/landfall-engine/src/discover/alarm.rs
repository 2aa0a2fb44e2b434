//! Waking at a time on the wall clock.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use landfall_core::{Error, Result};
use tokio::sync::Notify;
use tokio_cron_scheduler::{Job, JobScheduler};

/// The scheduler follows the wall clock through steps and suspends, which a timer does not. Its own cron jobs fix
/// their UTC offset when they are made, so it is only ever given one-shot jobs.
#[derive(Clone)]
pub(crate) struct Alarm(JobScheduler);

impl Alarm {
    pub async fn start(sources: usize) -> Result<Self> {
        // Its channels drop messages when they overflow, and every source may be due in the same tick.
        let scheduler = JobScheduler::new_with_channel_size(256 + 4 * sources).await.map_err(Error::setup)?;
        scheduler.start().await.map_err(Error::setup)?;
        Ok(Self(scheduler))
    }

    pub async fn wait_until(&self, time: DateTime<Utc>) {
        // The scheduler counts whole seconds and looks twice a second, so a timer covers the last stretch.
        const LAST_STRETCH: Duration = Duration::from_secs(2);
        while let Ok(left) = (time - Utc::now()).to_std() {
            if left < 2 * LAST_STRETCH {
                tokio::time::sleep(left).await;
                continue;
            }
            let bell = Arc::new(Notify::new());
            let rung = bell.clone().notified_owned();
            let job = Job::new_one_shot(left - LAST_STRETCH, move |_, _| bell.notify_one());
            // A job that cannot be armed, or is lost, must not cost the scan; the time-out then stands in for it.
            if let Ok(job) = job {
                let _ = self.0.add(job).await;
            }
            let _ = tokio::time::timeout(left, rung).await;
        }
    }
}
