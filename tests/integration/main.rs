//! The built binaries, on the lab's real servers. `make test` starts those.

#![allow(clippy::unwrap_used, reason = "in a test, a panic is the report")]

mod accidents;
mod account;
mod admission;
mod cdk;
mod chaos;
mod cli;
mod connecting;
mod deploy;
mod differential;
mod docs;
mod eks;
mod events;
mod faults;
mod gate;
mod generated;
mod interpreter;
mod kubectl;
mod like_lambda;
mod limits;
mod module;
mod properties;
mod recipes;
mod roles;
mod rollback;
mod run;
mod sandbox;
mod schedules;
mod shell;
mod simulation;
mod stacks;
mod store;
mod support;
mod surroundings;
mod sync;
mod sync_sources;
mod watches;
mod webhooks;
