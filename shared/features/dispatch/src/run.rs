//! The function `run`, whose event is a Command.

use kubefn_api::outcome::{Outcome, RunResult};
use kubefn_api::{Failure, event};
use kubefn_formats::text;
use kubefn_module::Module;
use kubefn_run::Invocation;
use serde_json::Value;

use crate::log::InvocationLine;
use crate::{Answer, Context};

/// A bare string has no `truncated`, so it must say so itself.
const CUT_NOTICE: &str = "\n[kubefn: the output was cut here]\n";

/// Runs the command. Its failure is the invocation's, unless `check` is false.
pub async fn handle(
    module: &Module,
    event: Value,
    context: &Context<'_>,
    line: &mut InvocationLine<'_>,
) -> Result<Answer, Failure> {
    if kubefn_terraform::is_request(&event) {
        let advice = "the key `tf` is Terraform's: have it invoke the function stack, not run";
        return Err(Failure::invalid(advice));
    }
    let event::Event { command, bootstrap } = event::decode(event)?;
    let is_three_part = bootstrap.is_some();
    let invocation = Invocation {
        origin: context.origin,
        deadline: context.deadline,
        bootstrap,
        // Its answer is stdout alone, which has no room for a token.
        can_resume: !is_three_part,
    };
    line.note_command(&command);
    let outcome = module.executor.run(&command, &invocation).await?;
    line.note_outcome(&outcome);
    if let Some(mut failure) = outcome.failure(command.checks_exit_code()) {
        if let Some(limit) = command.max_result_bytes {
            failure.error_message = text::abridged(&failure.error_message, limit / 2);
        }
        return Err(failure);
    }
    match outcome {
        Outcome::One(result) if is_three_part => Ok(stdout_alone(*result)),
        outcome => Ok(Answer::Outcome(outcome)),
    }
}

fn stdout_alone(result: RunResult) -> Answer {
    let mut stdout = result.stdout;
    if result.truncated {
        stdout += CUT_NOTICE;
    }
    Answer::Json(Value::String(stdout))
}
