//! The event: a resource's input, and the key that the provider adds to it.

use kubefn_formats::{json, text};
use kubefn_k8s::object::Fields;
use serde::Deserialize;
use serde_json::Value;

use crate::error::TerraformError;
use crate::input::Input;

/// The provider's default `terraform_key`.
const KEY: &str = "tf";
/// A `terraform_key` may name the instance after this. No other argument of the resource both
/// reaches the function and can stay as it was when the instance was created.
const INSTANCE_PREFIX: &str = "tf:";

/// One invocation by Terraform.
pub struct Request {
    pub action: Action,
    /// The same for each delivery of one Invoke.
    pub fingerprint: String,
    preview: Option<bool>,
    drift: Option<bool>,
    instance: Option<String>,
    input: Value,
    previous_input: Value,
}

/// What is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
    /// From a data source: what would an apply change?
    Plan,
    /// From a data source whose only job is to have Terraform print its input. Nothing is done.
    Show,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lifecycle {
    action: Action,
    #[serde(default)]
    prev_input: Value,
    preview: Option<bool>,
    drift: Option<bool>,
}

/// Whether an event is Terraform's.
pub fn is_request(event: &Value) -> bool {
    lifecycle_key(event).is_some()
}

fn lifecycle_key(event: &Value) -> Option<String> {
    let mut keys = event.entries().map(|(key, _)| key);
    keys.find(|key| *key == KEY || key.starts_with(INSTANCE_PREFIX))
        .cloned()
}

impl Request {
    /// Reads the provider's key. The input is read later, since a plan reports its faults otherwise.
    pub fn read(mut event: Value) -> Result<Self, TerraformError> {
        let fingerprint = text::sha256(json::compact(&event));
        let key = lifecycle_key(&event).unwrap_or(KEY.into());
        let lifecycle = event.remove(&[&key]).unwrap_or_default();
        let lifecycle: Lifecycle = json::typed(lifecycle).map_err(TerraformError::Lifecycle)?;
        Ok(Self {
            action: lifecycle.action,
            fingerprint,
            preview: lifecycle.preview,
            drift: lifecycle.drift,
            instance: key.strip_prefix(INSTANCE_PREFIX).map(String::from),
            input: event,
            previous_input: lifecycle.prev_input,
        })
    }

    /// What the resource is to be.
    pub fn input(&self) -> Result<Input, TerraformError> {
        Input::read(self.input.clone())
    }

    /// What it was before an update. An input that cannot be read was never applied.
    pub fn previous_input(&self) -> Option<Input> {
        Input::read(self.previous_input.clone()).ok()
    }

    /// Whether a plan tries the command as a dry run. Bash must be asked for, since a dry run does
    /// not stop what a script writes outside the cluster.
    pub fn previews(&self, input: &Input) -> bool {
        self.preview.unwrap_or(!input.applies_with_bash())
    }

    /// Whether a plan asks for an update where only the cluster has changed.
    pub fn detects_drift(&self, input: &Input) -> bool {
        self.drift.unwrap_or(self.previews(input))
    }

    /// The instance. Where the key names none, instances are told apart by their inputs.
    pub fn instance<'a>(&'a self, input: &'a Input) -> &'a str {
        self.instance.as_deref().unwrap_or(&input.digest)
    }
}
