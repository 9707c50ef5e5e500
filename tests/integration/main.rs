//! The built binaries, on the lab's real servers. `make test` starts those.

#![allow(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod cli;
mod connecting;
mod differential;
mod docs;
mod faults;
mod gate;
mod generated;
mod kubectl;
mod module;
mod properties;
mod rollback;
mod run;
mod sandbox;
mod schedules;
mod shell;
mod simulation;
mod store;
mod support;
mod surroundings;
