//! Why an invocation by Terraform fails.

use std::fmt;

use kubefn_api::{ErrorType, Failure};
use kubefn_formats::json;
use kubefn_work::cluster_lease::LeaseError;

use crate::record::FormatError;
use crate::target::Target;

/// Why an invocation by Terraform fails.
#[derive(Debug, thiserror::Error)]
pub enum TerraformError {
    #[error("`tf`: {0}")]
    Lifecycle(#[source] json::TypeError),
    #[error("`resource`: {0}")]
    Settings(#[source] json::TypeError),
    #[error("`{field}` cannot be given, since {reason}")]
    Reserved { field: String, reason: &'static str },
    #[error("`onUpdate` and `onDelete` are not for a sync or a release, which know both already")]
    StepsWithoutCommand,
    #[error("`{0}` must be a kubectl, rhai or shell command, with no `cluster` of its own")]
    BadStep(&'static str),
    #[error("drift is found by a dry run, and so needs `preview`")]
    DriftWithoutPreview,

    #[error(
        "{0} belongs to another Terraform resource. If this one has moved, add a `moved` block. \
         Set `adopt` only if the other is in no state any more, since its destroy may come first"
    )]
    Taken(Target),
    #[error(
        "{0} belongs to another Terraform resource with the very same arguments. Remove one, or \
         give each command a `trigger` of its own"
    )]
    Twin(Target),
    #[error("this resource has {0}, and cannot become another kind: destroy it first")]
    OtherKind(Target),
    #[error("the record {name} was left as it is, since {source}")]
    UnreadableRecord { name: String, source: FormatError },
    #[error("the time ran out, while waiting for the cluster or for another apply")]
    OutOfTime,
    /// A command is wrong or has failed, or the cluster has not answered.
    #[error("{}", .0.error_message)]
    Failed(#[from] Failure),
}

impl TerraformError {
    /// Whether the cluster does not exist, either no longer or not yet.
    pub fn is_cluster_gone(&self) -> bool {
        matches!(self, Self::Failed(failure) if failure.is_cluster_gone())
    }

    /// The same error, with its message led by what it is about.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Failure::from(self).about(subject).into()
    }
}

impl From<kubefn_cluster::Error> for TerraformError {
    fn from(error: kubefn_cluster::Error) -> Self {
        Failure::from(error).into()
    }
}

impl From<LeaseError> for TerraformError {
    fn from(error: LeaseError) -> Self {
        match error {
            LeaseError::Request(error) => error.into(),
            LeaseError::Lapsed => ErrorType::ClusterUnreachable.because(error).into(),
        }
    }
}

impl From<TerraformError> for Failure {
    fn from(error: TerraformError) -> Self {
        let error_type = match error {
            TerraformError::Failed(failure) => return failure,
            TerraformError::Lifecycle(_)
            | TerraformError::Settings(_)
            | TerraformError::Reserved { .. }
            | TerraformError::StepsWithoutCommand
            | TerraformError::DriftWithoutPreview
            | TerraformError::BadStep(_) => ErrorType::InvalidEvent,
            TerraformError::Taken(_)
            | TerraformError::Twin(_)
            | TerraformError::OtherKind(_)
            | TerraformError::UnreadableRecord { .. } => ErrorType::Refused,
            TerraformError::OutOfTime => ErrorType::Timeout,
        };
        error_type.because(error)
    }
}
