//! `stack`: the event is about one resource of CloudFormation's or of Terraform's.

use kubefn_api::Failure;
use kubefn_module::Module;
use serde_json::Value;

use crate::Context;
use crate::log::{InvocationLine, LoggedRunner};

pub(crate) async fn handle(
    module: &Module,
    event: Value,
    context: &Context<'_>,
    line: &mut InvocationLine<'_>,
) -> Result<Value, Failure> {
    let executor = &module.executor;
    let runner = LoggedRunner::new(executor, line);
    if kubefn_terraform::is_request(&event) {
        return kubefn_terraform::handle(executor, &runner, event, context.deadline).await;
    }
    // A Delete succeeds if its cluster is gone, although its command fails.
    let runner = runner.forgiving();
    let handled = kubefn_stack::handle(executor, &runner, event, context.deadline).await?;
    if let Some(error_type) = handled.error_type {
        runner.note_failure(error_type);
    }
    Ok(handled.summary)
}
