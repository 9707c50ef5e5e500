//! Create and update.

use kubefn_api::command::OnFailure;
use kubefn_api::outcome::RunResult;
use serde_json::{Value, json};

use crate::error::TerraformError;
use crate::input::Input;
use crate::record::{Applied, Record};
use crate::remove;
use crate::request::{Action, Request};
use crate::site::{Site, Standing, Worker};
use crate::target::Target;

type Result<T> = std::result::Result<T, TerraformError>;

/// Applies the input, and then removes what the resource was before.
pub async fn perform(worker: Worker<'_>, request: &Request) -> Result<Value> {
    let input = request.input()?;
    let previous = request.previous_input();
    let mut ids = vec![input.id.as_str()];
    ids.extend(previous.iter().map(|previous| previous.id.as_str()));

    let site = worker.open(&input.command).await?;
    // A first look spares a refused request the wait for the Lease.
    let is_new_here = !site.standing(&input, &ids).await?.is_established();
    let applying = async {
        let standing = site.standing(&input, &ids).await?;
        let result = apply_once(worker, &site, request, &input, &standing).await?;
        Ok((result, standing.former))
    };
    let (result, former) = site.exclusively(&input.target, applying).await?;

    for record in &former {
        let removal = record.target.removal(&input.command);
        remove::remove(worker, &site, record, removal).await?;
    }
    // Two spellings of one cluster share their records, so only a resource that is new here can
    // have come from another.
    if let Some(previous) = &previous
        && is_new_here
        && previous.command.target.clusters() != input.command.target.clusters()
    {
        remove::left_behind(worker, previous, &site, &input).await?;
    }
    Ok(result)
}

/// Runs the command between two writes of its record, unless this very request has succeeded.
async fn apply_once(
    worker: Worker<'_>,
    site: &Site,
    request: &Request,
    input: &Input,
    standing: &Standing,
) -> Result<Value> {
    let last = standing
        .current
        .as_ref()
        .and_then(|record| record.applied.as_ref());
    if let Some(last) = last
        && last.request == request.fingerprint
    {
        return Ok(last.result.clone());
    }
    // To a cluster that has been made anew, an update is a create.
    let is_update = request.action == Action::Update && standing.is_established();
    let mut command = standing.command(input, is_update);
    // Terraform keeps nothing of a failed create, so no Delete would come for what it left.
    if !is_update && !input.target.is_command() {
        command.on_failure = Some(OnFailure::Rollback);
    }

    let mut ours = Record {
        target: input.target.clone(),
        id: input.id.clone(),
        serial: input.serial.clone(),
        instance: Some(request.instance(input).into()),
        applied: None,
    };
    let meanwhile = record_during_attempt(&ours, standing.current.as_ref(), is_update);
    site.save(&meanwhile).await?;
    let run = match worker.run(&command).await {
        Ok(run) => run,
        Err(error) => {
            if meanwhile.instance.is_none() {
                // The run's failure is the one to tell, and a record without an instance binds nobody.
                let _ = site.forget(&input.target).await;
            }
            return Err(error);
        }
    };
    let result = result_of(&input.target, run);
    ours.applied = Some(Applied {
        input: input.digest.clone(),
        plan_token: input.plan_token.clone(),
        request: request.fingerprint.clone(),
        result: result.clone(),
    });
    site.save(&ours).await?;
    Ok(result)
}

/// The record names the instance that Terraform's state will have if the attempt fails.
fn record_during_attempt(ours: &Record, found: Option<&Record>, is_update: bool) -> Record {
    match found {
        _ if is_update => ours.clone(),
        Some(found) if found.instance.is_some() => Record {
            applied: None,
            ..found.clone()
        },
        _ => Record {
            instance: None,
            ..ours.clone()
        },
    }
}

/// Terraform prints the old result in each plan that changes it, so it is kept short.
fn result_of(target: &Target, run: RunResult) -> Value {
    match target {
        Target::Application { .. } => json!({"health": run.value["health"]}),
        Target::Release { .. } => run.value,
        Target::Command { .. } => json!({
            "exitCode": run.exit_code,
            "stdout": run.stdout,
            "value": run.value,
            "truncated": run.truncated,
        }),
    }
}
