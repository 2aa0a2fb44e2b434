//! Tests of the real binary on real files and sinks. They are one test binary because linking is slow.

#[macro_use]
mod harness;

mod actions;
mod alerts;
mod audit_prefix;
mod changes;
mod checkpoints;
mod commands;
mod compaction;
mod completeness;
mod config;
mod console;
mod corrections;
mod crashes;
mod daemon;
mod datasets;
mod expressions;
mod finding;
mod following;
mod formats;
mod growing;
mod lake_folders;
mod layouts;
mod listing;
mod model;
mod owned_tables;
mod partitions;
mod places;
mod postgres;
mod ranking;
mod reading;
mod remembering;
mod renaming;
mod replicas;
mod reprocessing;
mod series;
mod shaping;
mod sinks;
mod splitting;
mod stored_formats;
mod streams;
mod systemd;
mod tidying;
mod values;
mod writing;
