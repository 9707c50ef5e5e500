//! A resource's input: a Command, with Terraform's own settings under `resource`.

use kubefn_api::command::{Command, Program};
use kubefn_api::event;
use kubefn_formats::json::{self, Object};
use kubefn_formats::text;
use kubefn_k8s::object::Fields;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::error::TerraformError;
use crate::target::Target;

const SETTINGS: &str = "resource";
const PROGRAM_FIELDS: [&str; 3] = ["kubectl", "shell", "rhai"];
/// The fields that cannot be given, as JSON pointers, each with the reason.
const RESERVED: [(&str, &str); 7] = [
    ("/clusters", "a resource has one `cluster`: use for_each"),
    ("/rollout", "a resource has one `cluster`: use for_each"),
    ("/resume", "a resource's run must end in one invocation"),
    ("/dryRun", "a plan is the dry run"),
    (
        "/idempotencyKey",
        "a repeated Invoke is recognised as it is",
    ),
    ("/sync/delete", "a destroy deletes"),
    ("/helm/delete", "a destroy deletes"),
];

/// What a resource is to be.
pub struct Input {
    /// A digest of the resource's id. Without an id, the target stands for it.
    pub id: String,
    /// Tells apart two resources that have the same id, because they were made alike and together.
    pub serial: Option<String>,
    pub target: Target,
    pub command: Command,
    /// For a command: what runs in its place once the resource exists.
    pub on_update: Option<Command>,
    /// For a command: what a destroy runs.
    pub on_delete: Option<Command>,
    /// Whether to take the target from another resource.
    pub adopt: bool,
    pub plan_token: String,
    /// Of all of the input that a plan has, and so without the plan token and the serial.
    pub digest: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Settings {
    id: Option<String>,
    serial: Option<String>,
    plan: String,
    adopt: bool,
    on_update: Option<Object>,
    on_delete: Option<Object>,
    /// Its only use is to change, and so cause an update.
    #[serde(rename = "trigger")]
    _trigger: Option<IgnoredAny>,
}

impl Input {
    /// Reads and checks all of it, so that a wrong `onDelete` fails the create and not the destroy.
    pub fn read(mut fields: Value) -> Result<Self, TerraformError> {
        let mut settings = Settings::default();
        if let Some(given) = fields.get(SETTINGS) {
            settings = json::typed(given.clone()).map_err(TerraformError::Settings)?;
        }
        fields.remove(&[SETTINGS, "plan"]);
        fields.remove(&[SETTINGS, "serial"]);
        let digest = text::sha256(json::compact(&fields));
        fields.remove(&[SETTINGS]);

        fill_in_defaults(&mut fields);
        let command = read_command(fields.clone())?;
        let target = Target::of(&command, settings.id.as_deref().unwrap_or(&digest));
        let has_steps = settings.on_update.is_some() || settings.on_delete.is_some();
        if has_steps && !target.is_command() {
            return Err(TerraformError::StepsWithoutCommand);
        }
        Ok(Self {
            id: short_digest(&settings.id.unwrap_or_else(|| target.key())),
            on_update: read_step(settings.on_update, &fields, "onUpdate")?,
            on_delete: read_step(settings.on_delete, &fields, "onDelete")?,
            serial: settings.serial,
            target,
            command,
            adopt: settings.adopt,
            plan_token: settings.plan,
            digest,
        })
    }

    /// Whether a create or an update runs a bash script.
    pub fn applies_with_bash(&self) -> bool {
        let is_bash = |command: &Command| matches!(command.program, Program::Shell(_));
        is_bash(&self.command) || self.on_update.as_ref().is_some_and(is_bash)
    }
}

/// A digest that fits in a name or a label.
pub fn short_digest(text: &str) -> String {
    const DIGITS: usize = 32;
    text::sha256(text)[..DIGITS].into()
}

fn fill_in_defaults(fields: &mut Value) {
    if let Some(Value::Object(sync)) = fields.get_mut("sync") {
        sync.entry("prune").or_insert(true.into());
    }
    // A release's namespace is part of its name, and so must have one spelling.
    if fields["helm"].is_object() && fields["namespace"].is_null() {
        fields.set(&["namespace"], "default");
    }
}

fn read_command(fields: Value) -> Result<Command, TerraformError> {
    for (pointer, reason) in RESERVED {
        if fields
            .pointer(pointer)
            .is_some_and(|value| !value.is_null())
        {
            let field = pointer[1..].replace('/', ".");
            return Err(TerraformError::Reserved { field, reason });
        }
    }
    Ok(event::decode(fields)?.command)
}

/// A step has the main command's fields, except for its program and for those that it gives itself.
fn read_step(
    step: Option<Object>,
    main: &Value,
    name: &'static str,
) -> Result<Option<Command>, TerraformError> {
    let Some(step) = step else {
        return Ok(None);
    };
    if step.contains_key("cluster") {
        return Err(TerraformError::BadStep(name));
    }
    let mut fields = main.clone();
    for program in PROGRAM_FIELDS {
        fields.remove(&[program]);
    }
    fields.map_at(&[]).extend(step);
    let command = read_command(fields).map_err(|error| error.about(name))?;
    match command.program {
        Program::Kubectl(_) | Program::Shell(_) | Program::Rhai(_) => Ok(Some(command)),
        Program::Sync(_) | Program::Helm(_) => Err(TerraformError::BadStep(name)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(input: Value) -> String {
        Input::read(input).err().unwrap().to_string()
    }

    #[test]
    fn only_what_a_plan_lacks_is_outside_the_digest() {
        let digest = |settings: Value| {
            let input = json!({"kubectl": "get ns", "resource": settings});
            Input::read(input).unwrap().digest
        };
        let planned = digest(json!({"id": "a"}));
        assert_eq!(
            planned,
            digest(json!({"id": "a", "plan": "token", "serial": "s"}))
        );
        assert_ne!(planned, digest(json!({"id": "a", "trigger": 1})));
    }

    #[test]
    fn a_release_in_the_default_namespace_has_one_name() {
        let helm = json!({"release": "web", "chart": {"path": "chart"}});
        let implied = Input::read(json!({"helm": helm})).unwrap();
        let named = Input::read(json!({"helm": helm, "namespace": "default"})).unwrap();
        assert_eq!(implied.target.key(), named.target.key());
    }

    #[test]
    fn a_step_keeps_all_but_the_program() {
        let input = Input::read(json!({
            "shell": "true",
            "namespace": "shop",
            "env": {"A": "main"},
            "resource": {"onDelete": {"rhai": "1", "env": {"A": "own"}}},
        }));
        let step = input.unwrap().on_delete.unwrap();
        assert_eq!(step.program.kind(), "rhai");
        assert_eq!(step.namespace.unwrap(), "shop");
        assert_eq!(step.env["A"], "own");
    }

    #[test]
    fn what_a_resource_cannot_do_is_refused_by_name() {
        let sync = json!({"application": "a", "manifests": []});
        let cases = [
            (json!({"rhai": "1", "clusters": ["a"]}), "`clusters`"),
            (json!({"rhai": "1", "dryRun": true}), "`dryRun`"),
            (
                json!({"sync": {"application": "a", "delete": true}}),
                "`sync.delete`",
            ),
            (
                json!({"rhai": "1", "resource": {"onDestroy": {}}}),
                "onDestroy",
            ),
            (
                json!({"rhai": "1", "resource": {"onDelete": {}}}),
                "onDelete",
            ),
            (
                json!({"rhai": "1", "resource": {"onDelete": {"sync": sync}}}),
                "onDelete",
            ),
            (
                json!({"sync": sync, "resource": {"onUpdate": {"rhai": "1"}}}),
                "onUpdate",
            ),
        ];
        for (input, name) in cases {
            let message = refusal(input);
            assert!(message.contains(name), "{message}");
        }
    }
}
