//! What an apply would change. Nothing here writes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kubefn_api::Failure;
use kubefn_api::command::{Command, Program};
use kubefn_api::outcome::Change;
use serde::Serialize;
use serde_json::Value;

use crate::error::TerraformError;
use crate::input::Input;
use crate::request::Request;
use crate::site::{Standing, Worker};

/// A longer list ends with a count of the rest.
const MAX_LINES: usize = 1000;
/// What a sync's marks have in their paths. They change with the rest, and say nothing more.
const MARK: &str = "/kubefn.dev~1";

type Result<T> = std::result::Result<T, TerraformError>;

/// The answer to a data source, which Terraform keeps in its state.
#[derive(Serialize)]
pub struct Plan {
    /// The plan token, for the resource's input.
    plan: String,
    /// A line for each object that would change, or for each of its fields.
    changes: Vec<String>,
    /// Why an apply would fail, if the plan has found that it would.
    error: Option<String>,
    /// Whether that is because the target is another resource's, whose destroy may be in this plan.
    taken: bool,
}

impl Plan {
    /// A plan that could not be made.
    pub fn failed(error: TerraformError, now: Timestamp) -> Self {
        Self {
            taken: matches!(error, TerraformError::Taken(_)),
            error: Some(Failure::from(error).to_string()),
            ..Self::pending(Vec::new(), now)
        }
    }

    /// A plan whose token no input has had.
    fn pending(mut changes: Vec<String>, now: Timestamp) -> Self {
        if changes.len() > MAX_LINES {
            let rest = changes.split_off(MAX_LINES);
            changes.push(format!("and {} more", rest.len()));
        }
        Self {
            plan: now.to_string(),
            changes,
            error: None,
            taken: false,
        }
    }

    fn settled(token: &str) -> Self {
        Self {
            plan: token.into(),
            changes: Vec::new(),
            error: None,
            taken: false,
        }
    }
}

/// Finds out whether the resource needs an apply, and what that would change.
pub async fn perform(worker: Worker<'_>, request: &Request) -> Result<Plan> {
    let now = worker.executor.platform.clock.now();
    let input = request.input()?;
    let previews = request.previews(&input);
    let detects_drift = request.detects_drift(&input);
    if detects_drift && !previews {
        return Err(TerraformError::DriftWithoutPreview);
    }
    let looking = async {
        let site = worker.open(&input.command).await?;
        site.standing(&input, &[&input.id]).await
    };
    let standing = match looking.await {
        Ok(standing) => standing,
        Err(error) if error.is_cluster_gone() => {
            let note = "the cluster does not exist yet, so nothing could be tried";
            return Ok(Plan::pending(vec![note.into()], now));
        }
        Err(error) => return Err(error),
    };

    let applied_token = applied_token(&standing, &input);
    if let Some(token) = applied_token
        && !detects_drift
    {
        return Ok(Plan::settled(token));
    }
    if !previews {
        let note = format!("run {}, which is not tried in a plan", input.target);
        return Ok(Plan::pending(vec![note], now));
    }
    let changes = try_apply(worker, &input, &standing).await?;
    match applied_token {
        Some(token) if changes.is_empty() => Ok(Plan::settled(token)),
        _ => Ok(Plan::pending(lines(&changes), now)),
    }
}

/// The token with which this very input was applied, if it was and left nothing behind.
fn applied_token<'a>(standing: &'a Standing, input: &Input) -> Option<&'a str> {
    let applied = standing.current.as_ref()?.applied.as_ref()?;
    if applied.input != input.digest || !standing.former.is_empty() {
        return None;
    }
    Some(&applied.plan_token)
}

/// The changes of the command, and then those of removing the resource's former targets.
async fn try_apply(worker: Worker<'_>, input: &Input, standing: &Standing) -> Result<Vec<Change>> {
    let command = standing.command(input, standing.is_established());
    let mut changes = dry_run(worker, command).await?;
    // What a renamed application takes along is no longer the old one's when that is removed.
    let taken: BTreeSet<String> = changes.iter().map(object_of).collect();
    for record in &standing.former {
        if let Some(removal) = record.target.removal(&input.command) {
            let mut deletions = dry_run(worker, removal).await?;
            deletions.retain(|change| !taken.contains(&object_of(change)));
            changes.extend(deletions);
        }
    }
    Ok(changes)
}

async fn dry_run(worker: Worker<'_>, mut command: Command) -> Result<Vec<Change>> {
    command.dry_run = true;
    // A workload that is unwell must not hold up the plan that would mend it.
    match &mut command.program {
        Program::Sync(spec) => spec.wait = false,
        Program::Helm(spec) => {
            spec.wait = false;
            spec.atomic = false;
        }
        Program::Kubectl(_) | Program::Shell(_) | Program::Rhai(_) => {}
    }
    Ok(worker.run(&command).await?.changes)
}

fn object_of(change: &Change) -> String {
    let namespace = change.namespace.as_deref().unwrap_or("");
    format!("{} {namespace}/{}", change.kind, change.name)
}

/// A line for each field that changes, and one for each object that has no such line.
fn lines(changes: &[Change]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut listed = BTreeSet::new();
    for change in changes {
        // One object may be written several times, as when it is taken over.
        let is_first = listed.insert(format!("{} {}", change.action, object_of(change)));
        let fields = field_lines(change);
        if fields.is_empty() && is_first {
            lines.push(change.to_string());
        }
        lines.extend(fields);
    }
    lines
}

fn field_lines(change: &Change) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, path) in change.paths.iter().enumerate() {
        if path.contains(MARK) {
            continue;
        }
        match change.values.get(index) {
            Some((Some(old), Some(new))) if is_harmless(old) && is_harmless(new) => {
                lines.push(format!("{change}: {path} from {old} to {new}"));
            }
            _ => lines.push(format!("{change}: {path}")),
        }
    }
    lines
}

/// Any text could be a secret, such as a reference's value from before it was rotated.
fn is_harmless(value: &Value) -> bool {
    value.is_number() || value.is_boolean()
}
