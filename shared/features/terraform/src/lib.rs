//! Terraform's `aws_lambda_invocation`, as a resource whose input is a Command.
//!
//! The provider adds the key `tf` to the input, with the action and the previous input. It sends no
//! identity, never invokes a resource while planning, stores the input of an update that failed,
//! and repeats an Invoke whose connection was lost. A [`Record`](record::Record) in the cluster
//! makes up for all four. It is not in the store, since the two halves of a replacement may go to
//! different functions.
//!
//! # Terms
//!
//! - The *target* is what a resource manages: an application, a release, or a command of its own.
//!   Each target has one record.
//! - The *id* names a resource for its whole life, through renames and replacements.
//! - An *instance* is one incarnation of it. With `create_before_destroy`, two exist for a while.
//! - A *plan token* is a part of the input that a plan chooses. While nothing is left to do, it is
//!   the one that was last applied. Otherwise it is new, and so Terraform sees a change.
//!
//! # Invariants
//!
//! - A plan writes nothing, and takes no Lease.
//! - A record is written, and its target changed, only under the Lease of the record's name.
//! - A record says `applied` only if the last attempt succeeded.
//! - A target is removed only by the instance that holds its record, or by its own resource once
//!   that has succeeded under another name.
//!
//! # Writes, and what a crash leaves
//!
//! 1. The record is written without `applied`. From here on, each plan asks for an update.
//! 2. The command runs. After a crash here, the next apply runs it again.
//! 3. The record gets `applied` and the instance. A repeated Invoke now gets the recorded result,
//!    and the Delete of the instance that was replaced finds nothing of its own.
//! 4. The targets that the resource had under earlier names are removed, each before its record.
//!    While such a record is left, each plan asks for an update.

mod apply;
mod error;
mod input;
mod plan;
mod record;
mod remove;
mod request;
mod site;
mod target;

use std::time::Duration;

use error::TerraformError;
use kubefn_api::Failure;
use kubefn_clock::{Deadline, Reserve};
use kubefn_executor::Executor;
use kubefn_run::Runner;
use plan::Plan;
pub use request::is_request;
use request::{Action, Request};
use serde_json::{Value, json};
use site::Worker;

/// For the record and the Lease, after a command has used up its time.
const RECORD_RESERVE: Reserve = Reserve {
    wanted: Duration::from_secs(6),
    at_most_one_in: 4,
};

/// Does what Terraform asks, and gives the result that it keeps in its state.
///
/// Its commands reach the executor through `runner`.
pub async fn handle(
    executor: &Executor,
    runner: &dyn Runner,
    event: Value,
    deadline: Deadline,
) -> Result<Value, Failure> {
    let request = Request::read(event)?;
    let now = executor.platform.clock.now();
    let worker = Worker {
        executor,
        runner,
        deadline: deadline.keeping(RECORD_RESERVE, now),
    };
    // Commands stop themselves at the worker's deadline. A wait for the Lease or for the cluster
    // is dropped halfway through the reserve.
    let time_limit = match deadline.remaining(now) {
        Some(left) => left - RECORD_RESERVE.out_of(left) / 2,
        None => Duration::MAX,
    };
    let answer = tokio::time::timeout(time_limit, perform(worker, &request)).await;
    match answer.unwrap_or(Err(TerraformError::OutOfTime)) {
        Ok(result) => Ok(result),
        // Terraform plans before a destroy too, and a data source that fails would prevent that.
        Err(error) if request.action == Action::Plan => Ok(json!(Plan::failed(error, now))),
        Err(error) => Err(error.into()),
    }
}

async fn perform(worker: Worker<'_>, request: &Request) -> Result<Value, TerraformError> {
    match request.action {
        Action::Plan => Ok(json!(plan::perform(worker, request).await?)),
        Action::Create | Action::Update => apply::perform(worker, request).await,
        Action::Delete => {
            remove::perform(worker, request).await?;
            Ok(json!({}))
        }
        Action::Show => Ok(json!({})),
    }
}
