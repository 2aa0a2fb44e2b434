//! A seeded simulation of the load protocol.
//!
//! Several replicas run the real scans, lanes, loads and recovery, on the real ledger. The ledger's database, its clock
//! and the sink lie in memory. A replica stops before each call of the ledger or the sink, and a scheduler decides from
//! the seed which one goes on, and what goes wrong. So one replica runs at a time, and a seed always gives the same run.
//!
//! | File | Job |
//! |---|---|
//! | `gate` | Stops a replica before a call, and lets it go on |
//! | `sink`, `store` | The sink as the engine sees it, and what it holds |
//! | `sender` | Writes the files, and knows what it meant by them |
//! | `replica` | One Landfall process, which works in turns |
//! | `faults` | The kinds of fault, and how likely each is in a run |
//! | `scheduler` | One run, from its seed to its check |
//! | `oracle` | Compares the sink with the sender, and the ledger with the sink |
//! | `tests` | Rounds of many seeds |
//! | `scenarios` | Orders of steps that are written out, since a seed means another run once the protocol changes |
//!
//! This folder may import every other.

mod faults;
mod gate;
mod oracle;
mod replica;
mod scenarios;
mod scheduler;
mod sender;
mod sink;
mod store;
mod tests;
