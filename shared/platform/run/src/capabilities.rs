//! What a command may touch, decided once by who sent it.
//!
//! No other code tests an [`Origin`]. It asks for the one capability that it needs.

/// Who sent a command.
#[derive(Debug, Clone, Copy)]
pub enum Origin {
    /// Whoever may invoke the function, which need not be its operator.
    Event,
    /// The module itself, as for a schedule or a trigger.
    Module,
    /// A CloudFormation template.
    Stack,
    /// A Terraform configuration, which keeps each result in its state.
    Terraform,
    /// An event that was given to `kubefn invoke`.
    Operator,
    /// `kubefn run` or `kubefn sync`.
    Terminal {
        /// Output goes to the terminal as it comes, and is not kept for the result.
        live: bool,
    },
}

/// What a command may do beyond talking to its cluster, which is the gate's business.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Capabilities {
    /// References to secrets work. An event's sender must not get at what only the role may read.
    pub secrets: bool,
    /// Secrets stay in the stdout of a run that succeeds. For a stack that is the resource's
    /// result, which CloudFormation's NoEcho protects.
    pub secrets_in_stdout: bool,
    /// A cluster that the command gives in place counts as one of the module's: its kubeconfig may
    /// start a credential plugin, and its `file` is a path in the module.
    pub module_clusters: bool,
    /// A cluster's `file` may be any kubeconfig on this machine.
    pub kubeconfig_files: bool,
    /// kubectl and a sync read and write this machine's files, not only the run's and the module's.
    pub local_files: bool,
    /// A sync or a release may start helm and kustomize. They can reach any URL, so an event may start them
    /// only where it could run bash anyway.
    pub programs: bool,
    /// A kubectl command may go to the real kubectl with any verb or flag, as in a bash script.
    pub real_kubectl: bool,
    /// URLs may lead to any host, not only to the module's `hosts`.
    pub any_host: bool,
    /// A command without `stdin` reads this process's.
    pub stdin: bool,
    /// Output goes straight to this process's stdout and stderr.
    pub live_output: bool,
    /// SIGINT and SIGTERM stop the command, which then still gets its rollback.
    pub signals: bool,
    /// Its `resume` is one that kubefn has kept for it, and so holds even if the command has been
    /// mended since.
    pub kept_token: bool,
}

impl Capabilities {
    const NONE: Self = Self {
        secrets: false,
        secrets_in_stdout: false,
        module_clusters: false,
        kubeconfig_files: false,
        local_files: false,
        programs: false,
        real_kubectl: false,
        any_host: false,
        stdin: false,
        live_output: false,
        signals: false,
        kept_token: false,
    };

    /// The table. `shell_is_on` is the setting `KUBEFN_SHELL`.
    pub fn of(origin: Origin, shell_is_on: bool) -> Self {
        match origin {
            Origin::Event => Self {
                programs: shell_is_on,
                ..Self::NONE
            },
            Origin::Module => Self {
                secrets: true,
                module_clusters: true,
                kept_token: true,
                programs: true,
                ..Self::NONE
            },
            Origin::Stack => Self {
                secrets: true,
                secrets_in_stdout: true,
                programs: true,
                ..Self::NONE
            },
            Origin::Terraform => Self {
                secrets: true,
                programs: true,
                ..Self::NONE
            },
            Origin::Operator => Self {
                kubeconfig_files: true,
                programs: true,
                signals: true,
                ..Self::NONE
            },
            Origin::Terminal { live } => Self {
                kubeconfig_files: true,
                local_files: true,
                programs: true,
                real_kubectl: shell_is_on,
                any_host: true,
                stdin: true,
                live_output: live,
                signals: true,
                ..Self::NONE
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_may_do_nothing_more_while_the_shell_is_off() {
        assert_eq!(Capabilities::of(Origin::Event, false), Capabilities::NONE);
    }
}
