//! Prometheus metrics. Counters are of this process, and gauges are read from the ledger, so all replicas agree on them.
//!
//! Every label is a name from the config or a word from a fixed list, so no file can add a series.

use std::{sync::atomic::AtomicU64, time::Duration};

use chrono::{DateTime, Utc};
use landfall_core::LandedFile;
use landfall_ledger::FileState;
use prometheus_client::{
    encoding::prometheus_text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::health::{LaneHealth, SourceHealth, Warnings};
use crate::config::Source;

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Timings = Family<Labels, Histogram, fn() -> Histogram>;

/// A stage labels the count of retried errors with the kind of work that failed.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Scan,
    Read,
    Load,
    Tidy,
}

const STAGES: [&str; 4] = ["scan", "read", "load", "tidy"];

pub(crate) struct Metrics {
    files: Counters,
    rows: Counters,
    bytes: Counters,
    rejects: Counters,
    errors: Counters,
    scan_seconds: Timings,
    load_seconds: Timings,
}

impl Default for Metrics {
    fn default() -> Self {
        // The buckets run from 10 ms to three quarters of an hour.
        let timings = || Timings::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 4.0, 10)));
        Self {
            files: Counters::default(),
            rows: Counters::default(),
            bytes: Counters::default(),
            rejects: Counters::default(),
            errors: Counters::default(),
            scan_seconds: timings(),
            load_seconds: timings(),
        }
    }
}

fn of_source(source: &str) -> Labels {
    vec![("source", source.to_owned())]
}

fn of_lane(source: &str, sink: &str) -> Labels {
    with(of_source(source), "sink", sink)
}

fn with(mut labels: Labels, name: &'static str, value: &str) -> Labels {
    labels.push((name, value.to_owned()));
    labels
}

impl Metrics {
    /// Starts a source's counters at zero, since `increase()` misses the first count of a series that appears with it.
    pub fn introduce(&self, source: &Source) {
        for sink in &source.sinks {
            self.count_landed(source, sink, &[]);
            self.count_files(source, sink, FileState::Failed, 0);
            self.count_files(source, sink, FileState::Skipped, 0);
        }
        for stage in STAGES {
            self.errors.get_or_create(&with(of_source(&source.name), "stage", stage)).inc_by(0);
        }
    }

    pub fn count_landed(&self, source: &Source, sink: &str, files: &[LandedFile]) {
        let lane = of_lane(&source.name, sink);
        let sum = |of: fn(&LandedFile) -> u64| files.iter().map(of).sum();
        self.count_files(source, sink, FileState::Loaded, files.len() as u64);
        self.rows.get_or_create(&lane).inc_by(sum(|file| file.counts.loaded));
        self.rejects.get_or_create(&lane).inc_by(sum(|file| file.counts.rejected));
        self.bytes.get_or_create(&lane).inc_by(sum(|file| file.version.size));
    }

    pub fn count_files(&self, source: &Source, sink: &str, state: FileState, files: u64) {
        self.files.get_or_create(&with(of_lane(&source.name, sink), "state", state.as_str())).inc_by(files);
    }

    pub fn count_error(&self, source: &Source, stage: Stage) {
        self.errors.get_or_create(&with(of_source(&source.name), "stage", STAGES[stage as usize])).inc();
    }

    pub fn time_scan(&self, source: &Source, took: Duration) {
        self.scan_seconds.get_or_create(&of_source(&source.name)).observe(took.as_secs_f64());
    }

    pub fn time_load(&self, source: &Source, sink: &str, took: Duration) {
        self.load_seconds.get_or_create(&of_lane(&source.name, sink)).observe(took.as_secs_f64());
    }

    /// Returns the metrics in Prometheus's text format. `health` is absent if the state database does not answer.
    pub fn render(&self, health: Option<(Vec<SourceHealth>, Warnings)>) -> String {
        let mut registry = Registry::with_prefix("landfall");
        registry.register("files", "Files that have been loaded, failed or skipped", self.files.clone());
        registry.register("rows", "Rows that have landed", self.rows.clone());
        registry.register("bytes", "Stored size of the files that have landed", self.bytes.clone());
        registry.register("rejects", "Rejected rows of the files that have landed", self.rejects.clone());
        registry.register("errors", "Errors after which the work is tried again", self.errors.clone());
        registry.register("scan_duration_seconds", "Time that scans took", self.scan_seconds.clone());
        registry.register("load_duration_seconds", "Time that loads took", self.load_seconds.clone());
        let mut gauges = Gauges(&mut registry);
        gauges.add(
            "build_info",
            "The version, as a label",
            [(vec![("version", env!("CARGO_PKG_VERSION").into())], Some(1.0))],
        );
        gauges.add("state_up", "Whether the state database answers", [(Vec::new(), flag(health.is_some()))]);
        if let Some((sources, warnings)) = &health {
            gauges.add_health(sources, warnings);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &registry);
        text
    }
}

struct Gauges<'a>(&'a mut Registry);

impl Gauges<'_> {
    fn add(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Labels, Option<f64>)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in values.into_iter().filter_map(|(labels, value)| Some((labels, value?))) {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }

    fn add_health(&mut self, sources: &[SourceHealth], warnings: &Warnings) {
        self.add(
            "config_ok",
            "Whether the config on disk is the one in use",
            [(Vec::new(), flag(warnings.config_error.is_none()))],
        );
        self.add(
            "unsent_alerts",
            "Alerts that the webhook has yet to take",
            [(Vec::new(), Some(warnings.unsent_alerts as f64))],
        );

        let mut by_source = |name, help, value: fn(&SourceHealth) -> Option<f64>| {
            self.add(name, help, sources.iter().map(|source| (of_source(&source.name), value(source))));
        };
        by_source("source_up", "Whether the last scan worked", |source| flag(source.error.is_none()));
        by_source("source_paused", "Whether the source is paused", |source| flag(source.paused));
        by_source("source_overdue", "Whether files of the last `expect` deadline are missing", |source| {
            flag(source.expect.as_ref()?.overdue)
        });
        by_source("last_scan_success_timestamp_seconds", "End of the last scan that worked", |source| {
            source.last_good_scan.map(seconds)
        });

        let mut by_lane = |name, help, value: fn(&LaneHealth) -> Option<f64>| {
            let lanes = sources.iter().flat_map(|source| source.sinks.iter().map(move |lane| (&source.name, lane)));
            self.add(name, help, lanes.map(|(source, lane)| (of_lane(source, &lane.sink), value(lane))));
        };
        by_lane("sink_up", "Whether loading into the sink works", |lane| flag(lane.error.is_none()));
        by_lane("on_load_up", "Whether the last calls of the hooks worked", |lane| {
            flag(lane.on_load.as_ref()?.error.is_none())
        });
        by_lane("on_load_waiting", "Commits that a hook has yet to be told of", |lane| {
            Some(lane.on_load.as_ref()?.waiting as f64)
        });
        by_lane("backlog_files", "Files that are waiting, queued or loading", |lane| Some(lane.backlog as f64));
        by_lane("failed_files", "Files that are failed at present", |lane| Some(lane.failed as f64));
        by_lane("oldest_waiting_age_seconds", "Time since the oldest file of the backlog was seen", |lane| {
            Some(lane.waiting_since.map_or(0.0, |since| (Utc::now() - since).as_seconds_f64().max(0.0)))
        });
        by_lane("last_load_success_timestamp_seconds", "When a file last landed", |lane| lane.last_load.map(seconds));
    }
}

fn flag(holds: bool) -> Option<f64> {
    Some(holds.into())
}

fn seconds(time: DateTime<Utc>) -> f64 {
    time.timestamp_millis() as f64 / 1000.0
}
