//! The Lambda functions. Each only turns its event into a Command, and the outcome into its answer.

mod log;
mod run;

use std::panic::AssertUnwindSafe;
use std::time::SystemTime;

use futures::FutureExt;
use kubefn_core::outcome::Outcome;
use kubefn_core::{ErrorType, Failure};
use kubefn_executor::{Executor, Origin};
use serde::Serialize;

pub use log::Level;

pub const NAMES: [&str; 1] = ["run"];
/// Lambda's own limit, held locally too.
pub const MAX_EVENT_BYTES: usize = 6 * kubefn_core::MIB;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    Outcome(Outcome),
    Text(String),
}

pub struct Context<'a> {
    pub origin: Origin,
    pub request_id: &'a str,
    pub deadline: Option<SystemTime>,
}

pub struct Function {
    executor: Executor,
    log_level: Level,
}

impl Function {
    pub fn new(name: &str, default_log_level: Level) -> Result<Self, Failure> {
        if !NAMES.contains(&name) {
            return Err(Failure::invalid(format!("there is no function {name:?}; there is: {}", NAMES.join(", "))));
        }
        Ok(Self { executor: Executor::from_environment()?, log_level: Level::from_environment(default_log_level)? })
    }

    /// No event ends the process, not even one that meets a bug.
    pub async fn handle(&self, event: &str, context: &Context<'_>) -> Result<Answer, Failure> {
        let mut line = log::Line::start("run", context.request_id);
        let answer = AssertUnwindSafe(run::handle(&self.executor, event, context, &mut line)).catch_unwind().await;
        let bug = "kubefn met a bug of its own, and the command may be partly done. Please report the place that the log names";
        let answer = answer.unwrap_or_else(|_| Err(ErrorType::CommandFailed.because(bug)));
        line.write(self.log_level, answer.as_ref().err().map(|failure| failure.error_type));
        answer
    }
}

/// One thread serves everything, which saves each request a hand-over between threads.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // A panic's message may quote the text that it met, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| {
        panic.location().into_iter().for_each(|place| eprintln!("kubefn: panicked at {place}"))
    }));
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
