//! What is told of a deployment while it is under way.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use kubefn_api::faults::Fault;
use kubefn_aws::cloudformation::StackEvent;
use kubefn_run::Tool;

use crate::DeployError;
use crate::network::Caveat;

/// Where `12:34:56` is in `2026-01-02T12:34:56.000Z`.
const TIME_OF_DAY: Range<usize> = 11..19;
const MAX_SHOWN_PATHS: usize = 30;

/// Is told what happens, as it happens. Each argument displays as text for a person.
pub trait Observer {
    /// A step has been taken.
    fn progress(&self, progress: Progress<'_>);
    /// Something needs attention, but the work goes on.
    fn warning(&self, warning: Warning<'_>);
    /// The module's check has found a fault, or has a warning.
    fn fault(&self, fault: &Fault);
}

/// A step of a deployment or of its destruction.
#[derive(Debug)]
pub enum Progress<'a> {
    /// These of the module's files and folders are not in its layer.
    LeftOut(&'a [String]),
    /// The deployed function has called the cluster, which is of this version.
    Reached { version: &'a str },
    /// CloudFormation has taken a step.
    StackEvent(&'a StackEvent),
    /// CloudFormation found nothing to change.
    UpToDate { stack: &'a str },
    /// One of the deployed stack's outputs.
    Output { name: &'a str, value: &'a str },
    /// What a command printed that the stack's function ran in its cluster.
    CommandOutput(&'a str),
    /// The watches' finalizers were taken off this many objects.
    FinalizersReleased(u64),
    /// The stack is deleted, and this bucket with its state is left.
    StateKept { bucket: &'a str },
}

/// Something that the stack's owner may have to see to.
#[derive(Debug)]
pub enum Warning<'a> {
    /// The webhooks are deployed without reserved concurrency.
    LowLambdaQuota,
    /// The module drops a watch that has `finalize`.
    FinalizersLeft { watch: &'a str },
    /// The module has bash commands, which the stack will refuse.
    ShellIsOff,
    /// A role gets more managed policies than IAM allows by default.
    ManyPolicies,
    /// The functions' roles must be let into the cluster by hand.
    NoAccessEntries { cluster: &'a str },
    /// The functions' network is not the best, or may not work.
    Network(&'a Caveat),
    /// The module names these EKS clusters, which are not the stack's own.
    NoEntriesOn { clusters: &'a BTreeSet<&'a str> },
    /// The call to the cluster failed, for a reason that is not the stack's.
    NotVerified(&'a DeployError),
    /// The module needs these programs, and the stack has no layer that could hold them.
    ToolsMissing { tools: &'a BTreeSet<Tool> },
    /// The module has admission rules, but its cluster was not told of them.
    WebhooksNotInstalled,
    /// Only the stack's own cluster was cleaned up.
    OtherClustersKeepWebhooks,
}

impl fmt::Display for Progress<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::LeftOut(paths) => {
                let shown = &paths[..paths.len().min(MAX_SHOWN_PATHS)];
                write!(out, "Left out of the layer: {}", shown.join(", "))?;
                match paths.len() - shown.len() {
                    0 => Ok(()),
                    more => write!(out, ", and {more} more"),
                }
            }
            Self::Reached { version } => write!(
                out,
                "The function reached the cluster: Kubernetes {version}."
            ),
            Self::StackEvent(event) => {
                let time = event.timestamp.get(TIME_OF_DAY).unwrap_or(&event.timestamp);
                let line = format!(
                    "{time} {:<20} {:<20} {}",
                    event.logical_resource_id, event.resource_status, event.resource_status_reason
                );
                out.write_str(line.trim_end())
            }
            Self::UpToDate { stack } => write!(out, "{stack} is up to date."),
            Self::Output { name, value } => write!(out, "{name}: {value}"),
            Self::CommandOutput(stdout) => out.write_str(stdout.trim_end()),
            Self::FinalizersReleased(count) => write!(out, "Finalizers released: {count}"),
            Self::StateKept { bucket } => write!(
                out,
                "The state is kept. To go on from it, deploy with -p StateBucket={bucket}"
            ),
        }
    }
}

impl fmt::Display for Warning<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::LowLambdaQuota => out.write_str(
                "the account's Lambda quota is too low to reserve concurrency for the webhooks, \
                 so none is",
            ),
            Self::FinalizersLeft { watch } => write!(
                out,
                "the watch {watch} goes. Unless `kubefn watches --release {watch}` has run first, \
                 its objects keep their finalizer, and can never be deleted"
            ),
            Self::ShellIsOff => {
                out.write_str("with Shell=off, the module's bash commands are refused")
            }
            Self::ManyPolicies => out.write_str(
                "with `CommandPolicyArns` a role gets over ten managed policies. Merge some, or \
                 raise IAM's quota, or the deployment will be rolled back",
            ),
            Self::NoAccessEntries { cluster } => write!(
                out,
                "{cluster} takes no access entries. Map the roles below in aws-auth, or set its \
                 authentication mode to API_AND_CONFIG_MAP and deploy with -p AccessEntries=on"
            ),
            Self::Network(caveat) => write!(out, "{caveat}"),
            Self::NoEntriesOn { clusters } => write!(
                out,
                "the stack makes no access entries on {}. Make them for its roles, or give each \
                 such cluster a `roleArn`",
                Vec::from_iter(clusters.iter().copied()).join(", ")
            ),
            Self::NotVerified(error) => {
                write!(out, "the function has not reached its cluster yet: {error}")
            }
            Self::ToolsMissing { tools } => {
                let names: Vec<&str> = tools.iter().map(|tool| tool.name()).collect();
                write!(
                    out,
                    "the module needs {}, which the stack lacks. Put kubefn-tools.zip beside kubefn \
                     and deploy again, or give -p ToolsLayer=ARN",
                    names.join(" and ")
                )
            }
            Self::WebhooksNotInstalled => out.write_str(
                "the webhooks' configurations were left as they are. Use --install-webhooks, or \
                 apply `kubefn manifests`",
            ),
            Self::OtherClustersKeepWebhooks => out.write_str(
                "if you applied `kubefn manifests` to any other cluster, delete its \
                 configurations there",
            ),
        }
    }
}
