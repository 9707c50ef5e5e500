//! The pure part of kubefn: types and decisions, with no runtime, network or files.

pub mod admission;
pub mod command;
pub mod duration;
pub mod eks;
pub mod envelope;
pub mod event;
pub mod failure;
pub mod frame;
pub mod glob;
pub mod guard;
pub mod health;
pub mod interpreter;
pub mod json;
pub mod jsonpath;
pub mod kubeconfig;
pub mod manifest;
pub mod matching;
pub mod module;
pub mod object;
pub mod outcome;
pub mod patch;
pub mod pattern;
pub mod pod;
pub mod quantity;
pub mod recent;
pub mod reference;
pub mod schedule;
pub mod selector;
pub mod sidecar;
pub mod sync;
pub mod text;
pub mod trigger;
pub mod yaml;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use failure::{ErrorType, Failure};

pub const MIB: usize = 1024 * 1024;

/// Locks even after a panic elsewhere: one bad invocation must not break a warm function.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells one holder or writer from all others. It is seeded by the system, since functions that start together can
/// read the same clock, which is all that `fastrand` goes by.
pub fn unique_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
