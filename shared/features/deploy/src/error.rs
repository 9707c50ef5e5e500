//! How deploying, calling or destroying a stack fails.

use std::path::PathBuf;

use kubefn_admission::ConfigurationError;
use kubefn_api::Failure;
use kubefn_aws::cloudformation::StackEvent;
use kubefn_aws::lambda::FunctionError;
use kubefn_formats::{MIB, json, yaml};
use kubefn_module::{FileError, LoadError};

use crate::code::CodeError;
use crate::layer::MAX_MODULE_BYTES;
use crate::network::Obstacle;
use crate::target::MAX_STACK_NAME;
use crate::webhook::Webhook;

/// The result of deploying, calling or destroying a stack.
pub type Result<T> = std::result::Result<T, DeployError>;

/// Why a stack could not be deployed, called or destroyed.
#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error(transparent)]
    Aws(#[from] kubefn_aws::Error),
    #[error("{0:?} is not up to {MAX_STACK_NAME} letters, digits and dashes: give --stack")]
    BadStackName(String),

    #[error(
        "there is no Lambda zip: keep kubefn-lambda.zip beside kubefn, as in the download, or give --zip or KUBEFN_ZIP"
    )]
    NoCode,
    #[error("{} is not kubefn's Lambda zip: {source}", path.display())]
    BadCode { path: PathBuf, source: CodeError },
    #[error(
        "there is no tools layer: keep kubefn-tools.zip beside kubefn, as in the download, or give KUBEFN_TOOLS_ZIP"
    )]
    NoTools,
    #[error("{} is not kubefn's tools layer: {source}", path.display())]
    BadTools { path: PathBuf, source: CodeError },
    #[error("the tools layer {} is for another processor than the Lambda zip", path.display())]
    ToolsForOtherProcessor { path: PathBuf },
    #[error("{} could not be written: {source}", path.display())]
    NotWritten {
        path: PathBuf,
        source: std::io::Error,
    },

    #[error(transparent)]
    Module(#[from] LoadError),
    /// The observer has been told the faults.
    #[error("the module has faults, so nothing was deployed")]
    FaultyModule,
    #[error(transparent)]
    ModuleFile(#[from] FileError),
    #[error("the module is over {} MiB", MAX_MODULE_BYTES / MIB)]
    ModuleTooLarge,
    #[error(
        "{file} holds {credential}, which anyone who can read the layer would get. \
         Use `eks` or `secret` for a cluster, and {{{{kubefn:secretsmanager:...}}}} for a value. \
         If it is no secret, name the file in `allowCredentialsIn`"
    )]
    CredentialInModule {
        file: String,
        credential: &'static str,
    },
    /// The module's layer could not be packed, or read back.
    #[error(transparent)]
    Zip(#[from] zip::result::ZipError),
    #[error(transparent)]
    WebhookConfiguration(#[from] ConfigurationError),

    #[error(
        "EventBridge would not take the `source` and `detail-type` of the trigger {trigger}. \
         Give it plain values, in at most 2,048 characters"
    )]
    NoRuleFor { trigger: String },
    #[error(
        "the module names more secrets, roles and objects than a role's policies can list. \
         Split it between two stacks"
    )]
    TooManyGrants,

    #[error("the template cannot be read: {0}")]
    BadTemplate(#[source] yaml::Error),
    #[error("the template has no role for events")]
    NoEventsRole,
    /// `suggestion` is empty, or names a parameter that is spelled much the same.
    #[error("the template has no parameter {name}{suggestion}")]
    UnknownParameter { name: String, suggestion: String },
    #[error("{name} must be one of {}", allowed.join(", "))]
    ValueNotAllowed { name: String, allowed: Vec<String> },

    #[error(
        "the functions would have no way to the cluster or to AWS, since {0}. Mend that, or give \
         -p SubnetIds=... if you know of subnets that work"
    )]
    DeadNetwork(#[from] Obstacle),
    #[error("the stack has no EKS cluster, whose network could be chosen: give --eks")]
    NoCluster,
    #[error(
        "the cluster {cluster} was created anew, and the stack's access entries and network went \
         with the old one. Use `kubefn destroy --skip-cleanup`, and then deploy again"
    )]
    ClusterRecreated { cluster: String },
    #[error(
        "the stack is deployed, but its function cannot reach the cluster: {0}\nIf the network is \
         at fault, deploy with --choose-network, --no-vpc or -p SubnetIds=..."
    )]
    ClusterNotReached(#[source] Box<DeployError>),

    #[error("{stack} has a module, which this would remove: run it there, or give --module")]
    WouldRemoveModule { stack: String },
    #[error(
        "{stack} has the module {old}, which {new} would replace. Give another --stack, or --replace"
    )]
    WouldReplaceModule {
        stack: String,
        old: String,
        new: String,
    },
    #[error(
        "the stack's module cannot be read, so it may be another. To go on, give --replace: {0}"
    )]
    UnknownModule(#[source] Box<DeployError>),
    #[error("{stack} belongs to Terraform or the CDK: change or destroy it there")]
    Bundled { stack: String },
    #[error("{stack} is {status}: wait until that is over")]
    Busy { stack: String, status: String },
    #[error("the change of {stack} goes on, but can no longer be followed: {source}")]
    LostTrack {
        stack: String,
        source: kubefn_aws::Error,
    },
    #[error("this stack is for the cluster {cluster}: give another --stack")]
    OtherCluster { cluster: String },
    #[error("{stack} failed to be created, and cannot be updated: `kubefn destroy` it")]
    NeverCreated { stack: String },
    /// CloudFormation did not complete the change.
    #[error("{stack} is {status}{}", because_of(first_failure.as_deref()))]
    ChangeFailed {
        stack: String,
        status: String,
        first_failure: Option<Box<StackEvent>>,
    },
    #[error("{stack} is not deployed with -p {}=on", webhook.parameter())]
    WebhookIsOff { stack: String, webhook: Webhook },

    /// The deployed function ran, and failed.
    #[error(transparent)]
    Function(#[from] FunctionError),
    #[error("the function gave no result of kubefn's: {0}")]
    BadAnswer(#[source] json::TypeError),

    #[error(
        "nothing was deleted, since the stack {importer} has resources that {stack} answers for"
    )]
    InUse { stack: String, importer: String },
    #[error(
        "nothing was deleted, since the cluster could not be tidied first \
         (--skip-cleanup goes on anyway): {0}"
    )]
    CleanupFailed(#[source] Box<DeployError>),
}

impl DeployError {
    /// After [`run_remotely`](crate::run_remotely), whether there is no function to run it.
    pub fn is_not_deployed(&self) -> bool {
        matches!(self, Self::Aws(error) if error.is_not_found())
    }
}

fn because_of(failure: Option<&StackEvent>) -> String {
    match failure {
        Some(event) => format!(
            ", because of {}: {}",
            event.logical_resource_id, event.resource_status_reason
        ),
        None => String::new(),
    }
}

impl From<DeployError> for Failure {
    fn from(error: DeployError) -> Self {
        match error {
            DeployError::Module(error) => error.into(),
            other => Self::invalid(other),
        }
    }
}
