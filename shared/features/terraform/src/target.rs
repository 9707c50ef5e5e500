//! What a resource manages.

use std::fmt;

use kubefn_api::command::{Command, Program};
use kubefn_api::helm::HelmSpec;
use kubefn_api::sync::SyncSpec;
use serde::{Deserialize, Serialize};

/// What a resource manages, with all that is needed to find it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Target {
    Application {
        name: String,
        inventory_namespace: Option<String>,
    },
    Release {
        name: String,
        namespace: Option<String>,
    },
    /// A kubectl, rhai or bash command, which has no name but its resource's id.
    Command { id: String },
}

impl Target {
    /// The target of the resource with this command and this id.
    pub fn of(command: &Command, id: &str) -> Self {
        match &command.program {
            Program::Sync(spec) => Self::Application {
                name: spec.application.clone(),
                inventory_namespace: spec.inventory_namespace.clone(),
            },
            Program::Helm(spec) => Self::Release {
                name: spec.release.clone(),
                namespace: command.namespace.clone(),
            },
            Program::Kubectl(_) | Program::Shell(_) | Program::Rhai(_) => {
                Self::Command { id: id.into() }
            }
        }
    }

    /// Whether it is neither an application nor a release.
    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command { .. })
    }

    /// What tells it from the cluster's other targets. Its record is named after this, so it must
    /// stay the same from release to release.
    pub fn key(&self) -> String {
        match self {
            Self::Application { name, .. } => format!("application {name}"),
            Self::Release { name, namespace } => {
                format!("release {}/{name}", namespace.as_deref().unwrap_or(""))
            }
            Self::Command { id } => format!("command {id}"),
        }
    }

    /// The command that removes it, within the bounds of the resource's present command.
    ///
    /// There is none for a command, since only its resource knows what undoes it.
    pub fn removal(&self, present: &Command) -> Option<Command> {
        let mut removal = present.clone();
        // A rollback would bring back what Terraform is done with.
        removal.on_failure = None;
        removal.check = None;
        match self {
            Self::Application {
                name,
                inventory_namespace,
            } => {
                let mut spec = SyncSpec {
                    application: name.clone(),
                    inventory_namespace: inventory_namespace.clone(),
                    delete: true,
                    wait: true,
                    ..SyncSpec::default()
                };
                if let Program::Sync(present) = &present.program {
                    spec.allow_delete.clone_from(&present.allow_delete);
                    spec.release = present.release;
                }
                removal.program = Program::Sync(spec.into());
            }
            Self::Release { name, namespace } => {
                let spec = HelmSpec {
                    release: name.clone(),
                    delete: true,
                    wait: matches!(&present.program, Program::Helm(spec) if spec.wait),
                    ..HelmSpec::default()
                };
                removal.program = Program::Helm(spec.into());
                removal.namespace.clone_from(namespace);
            }
            Self::Command { .. } => return None,
        }
        Some(removal)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Application { .. } | Self::Release { .. } => write!(out, "the {}", self.key()),
            Self::Command { .. } => out.write_str("the command"),
        }
    }
}
