//! The work on one request: what all types of resource have in common.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use kubefn_api::Failure;
use kubefn_api::command::{Command, PositiveDuration};
use kubefn_api::event::Bootstrap;
use kubefn_api::outcome::{Outcome, RunResult};
use kubefn_clock::{Clock, Deadline};
use kubefn_executor::Executor;
use kubefn_run::{Invocation, Origin, Runner};

use crate::error::ResourceError;
use crate::reply::{Attributes, Reply};
use crate::request::{Request, ResourceType};
use crate::{cdk, run, sync};

/// A resource that is being created, updated or deleted.
pub struct Resource<'a> {
    pub executor: &'a Executor,
    /// Takes each command to the executor.
    pub runner: &'a dyn Runner,
    pub request: &'a Request,
    /// When the work must be over, so that there is time to reply.
    pub deadline: Deadline,
}

impl Resource<'_> {
    /// Does the work, and says how it ended.
    pub async fn reply(&self) -> Reply {
        let request = self.request;
        // CloudFormation makes up an id when a Create is cancelled.
        if request.is_delete() && request.resource_digest().is_none() {
            return Reply::succeeded(request, Attributes::none());
        }
        let result = match AssertUnwindSafe(self.perform()).catch_unwind().await {
            Ok(result) => result,
            Err(_panic) => Err(ResourceError::Panicked),
        };
        match result {
            Ok(attributes) => Reply::succeeded(request, attributes),
            Err(error) if self.may_ignore(&error) => Reply::succeeded(request, Attributes::none()),
            Err(error) => Reply::failed(request, error),
        }
    }

    /// A Delete that could never succeed would leave its stack stuck.
    fn may_ignore(&self, error: &ResourceError) -> bool {
        self.request.is_delete()
            && (self.request.follows_failed_create() || error.is_cluster_gone())
    }

    async fn perform(&self) -> Result<Attributes, ResourceError> {
        match &self.request.resource_type {
            ResourceType::Run => run::perform(self).await,
            ResourceType::Sync => sync::perform(self).await,
            ResourceType::CdkManifest => cdk::manifest::perform(self).await,
            ResourceType::CdkPatch => cdk::patch::perform(self).await,
            ResourceType::CdkObjectValue => cdk::object_value::perform(self).await,
            ResourceType::CdkHelmChart => cdk::helm::perform(self).await,
            ResourceType::Unsupported(name) => Err(ResourceError::UnsupportedType(name.clone())),
        }
    }

    /// Runs a command. For a Delete, a cluster that is gone counts as one on which it succeeded.
    pub async fn run(
        &self,
        command: &Command,
        bootstrap: Option<Bootstrap>,
    ) -> Result<Outcome, ResourceError> {
        let invocation = Invocation {
            bootstrap,
            ..Invocation::new(Origin::Stack, self.deadline)
        };
        let outcome = self.runner.run(command, &invocation).await?;
        let Some(failure) = outcome.failure(command.checks_exit_code()) else {
            return Ok(outcome);
        };
        if self.request.is_delete() && outcome.results().iter().all(has_nothing_left_to_delete) {
            return Ok(outcome);
        }
        Err(command_error(failure, &outcome))
    }

    /// The time until the deadline, as a command's timeout. It is `None` once that has passed.
    pub fn time_left(&self) -> Option<PositiveDuration> {
        let remaining = self.deadline.remaining(self.clock().now())?;
        (!remaining.is_zero()).then_some(PositiveDuration(remaining))
    }

    /// The process's clock.
    pub fn clock(&self) -> &Clock {
        &self.executor.platform.clock
    }
}

/// The error for an outcome with this failure.
pub fn command_error(failure: Failure, outcome: &Outcome) -> ResourceError {
    ResourceError::Command {
        failure,
        report: Box::new(outcome.failure_report()),
    }
}

fn has_nothing_left_to_delete(result: &RunResult) -> bool {
    result.exit_code == 0 || result.error.as_ref().is_some_and(Failure::is_cluster_gone)
}
