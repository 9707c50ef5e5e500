//! Notes the commands that a feature runs in their invocation's line.

use std::cell::RefCell;

use async_trait::async_trait;
use kubefn_api::command::Command;
use kubefn_api::outcome::Outcome;
use kubefn_api::{ErrorType, Failure};
use kubefn_run::{Invocation, Runner};

use super::InvocationLine;

/// Hands each command to another runner, and notes how it ended.
pub struct LoggedRunner<'a, 'line> {
    runner: &'a dyn Runner,
    line: RefCell<&'a mut InvocationLine<'line>>,
    /// Whether a command's failure is the invocation's.
    notes_failures: bool,
}

impl<'a, 'line> LoggedRunner<'a, 'line> {
    pub fn new(runner: &'a dyn Runner, line: &'a mut InvocationLine<'line>) -> Self {
        Self {
            runner,
            line: RefCell::new(line),
            notes_failures: true,
        }
    }

    /// For a feature that may forgive a command's failure, and so says itself what has failed.
    pub fn forgiving(self) -> Self {
        Self {
            notes_failures: false,
            ..self
        }
    }

    /// Notes a failure that is not a command's, such as one of the store.
    pub fn note_failure(&self, error_type: ErrorType) {
        self.line.borrow_mut().note_failure(error_type);
    }
}

#[async_trait(?Send)]
impl Runner for LoggedRunner<'_, '_> {
    async fn run(&self, command: &Command, invocation: &Invocation) -> Result<Outcome, Failure> {
        let result = self.runner.run(command, invocation).await;
        let mut line = self.line.borrow_mut();
        line.note_command(command);
        let error_type = match &result {
            Ok(outcome) => {
                line.note_outcome(outcome);
                let failure = outcome.failure(command.checks_exit_code());
                failure.map(|failure| failure.error_type)
            }
            Err(failure) => Some(failure.error_type),
        };
        if self.notes_failures
            && let Some(error_type) = error_type
        {
            line.note_failure(error_type);
        }
        result
    }
}
