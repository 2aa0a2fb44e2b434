//! This crate turns raw records into typed rows.
//!
//! A file is [observed](Shape::observe) into a [`Profile`]. Profiles and the table as it stands give the
//! [planned](Shape::plan) table, and a [`Binding`] converts one file's batches to it.
//!
//! # The result does not depend on the sample
//!
//! A large file is bound on its first block, under [`Coverage::Sample`], and streamed. If no batch answers
//! [`Applied::NeedsWiderSchema`], the schema, rows and rejects are those that profiling the whole file would give:
//!
//! - A column's verdict is its type, the convention that it learns (which mark is decimal, which part is the day)
//!   and whether that is sure enough to read `1.500` or `03/04/2026` by. It is a function of the column's evidence,
//!   which is a union over its values, so order and cuts do not matter.
//! - Values that each leave the verdict as it is also leave it so together, so batches can be judged apart. That is
//!   why a convention takes one value to prove and one to contradict, and never a count.
//! - The fast parsers take only values that cannot change the verdict. Every other value is added to a copy of the
//!   sample's evidence, and the verdict is reached again by the functions that `plan` uses.
//! - It takes two values, `1.1` and `1.10`, to make codes of a column. So a batch must also keep to the way in which
//!   the sample writes its fractions, and then no two batches can hold such a pair between them.
//! - Other columns bear on a verdict only through their conventions, so only by a change in their own verdicts.
//! - A nested column keeps its structure only while each value is known to have it, which every batch is checked for.
//! - A name that the sample lacked is taken only where it cannot alter how any other name is matched.

mod advice;
mod apply;
mod bind;
mod column_binding;
mod convention;
mod convert;
mod declared;
mod evidence;
mod hint;
mod lookup;
mod matching;
mod names;
mod notation;
mod notices;
mod numbering;
mod options;
mod outlines;
mod own_types;
mod parse;
mod plan;
mod profile;
pub mod recipe;
mod rules;
mod sample;
mod selection;
mod summand;
#[cfg(test)]
mod tests;
mod typing;

pub use apply::{Applied, FileStamp, Shaped};
pub use bind::{Binding, Coverage};
pub use options::Shape;
pub use profile::Profile;
pub use summand::Summand;
