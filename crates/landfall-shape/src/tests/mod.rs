//! Tests of the crate through its public API.

mod advice;
mod amounts;
mod codes;
mod config;
mod declared;
mod evolution;
mod inference;
mod mismatch;
mod names;
mod notation;
mod properties;
mod sample;
mod siblings;
pub(crate) mod support;
