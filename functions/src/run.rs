//! `run`: the event is a Command.

use kubefn_core::outcome::Outcome;
use kubefn_core::{Failure, MIB, event};
use kubefn_executor::{Executor, Invocation};

use crate::log::Line;
use crate::{Answer, Context, MAX_EVENT_BYTES};

pub async fn handle(
    executor: &Executor,
    event: &str,
    context: &Context<'_>,
    line: &mut Line<'_>,
) -> Result<Answer, Failure> {
    if event.len() > MAX_EVENT_BYTES {
        return Err(Failure::invalid(format!("the event is over {} MiB", MAX_EVENT_BYTES / MIB)));
    }
    let event = event::decode(
        serde_json::from_str(event)
            .map_err(|error| Failure::invalid(format!("the event is not valid JSON: {error}")))?,
    )?;
    let invocation = Invocation { origin: context.origin, deadline: context.deadline, bootstrap: event.bootstrap };
    line.note_command(&event.command);
    let outcome = executor.run(&event.command, &invocation).await?;
    line.note_outcome(&outcome);
    match (outcome.failure(event.command.check.unwrap_or(true)), outcome) {
        (Some(failure), _) => Err(failure),
        // A bare string has no `truncated`, so it says so itself.
        (None, Outcome::One(result)) if invocation.bootstrap.is_some() => Ok(Answer::Text(
            result.stdout + (if result.truncated { "\n[kubefn: the output was cut here]\n" } else { "" }),
        )),
        (None, outcome) => Ok(Answer::Outcome(outcome)),
    }
}
