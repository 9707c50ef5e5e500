//! `stack`: the event is about one resource of CloudFormation's or of Terraform's.

use kubefn_api::Failure;
use kubefn_module::Module;
use serde_json::Value;

use crate::Context;
use crate::log::InvocationLine;

pub(crate) async fn handle(
    module: &Module,
    event: Value,
    context: &Context<'_>,
    line: &mut InvocationLine<'_>,
) -> Result<Value, Failure> {
    if kubefn_terraform::is_request(&event) {
        return kubefn_terraform::handle(&module.executor, event, context.deadline).await;
    }
    let handled = kubefn_stack::handle(&module.executor, event, context.deadline).await?;
    if let Some(error_type) = handled.error_type {
        line.note_failure(error_type);
    }
    Ok(handled.summary)
}
