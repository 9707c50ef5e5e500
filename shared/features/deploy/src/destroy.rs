//! Deleting the stack. The bucket with its state is kept.

use kubefn_aws::S3Url;

use crate::stack::service_token_export;
use crate::{DeployError, Observer, Progress, Result, Stack, in_cluster};

/// What to do about the webhooks and finalizers that a stack has in its cluster.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cleanup {
    /// Remove them first, and delete nothing if that fails.
    Required,
    /// Leave them, as one must if the cluster cannot be reached.
    Skipped,
}

/// Deletes a stack that exists, and waits until it is gone.
pub async fn destroy(
    mut stack: Stack<'_>,
    cleanup: Cleanup,
    observer: &dyn Observer,
) -> Result<()> {
    stack.check_not_bundled()?;
    check_unused(&stack).await?;
    let store = stack
        .outputs()
        .get("Store")
        .and_then(|url| S3Url::parse(url));
    if cleanup == Cleanup::Required {
        let cleaned = in_cluster::clean_up(&stack, observer).await;
        cleaned.map_err(|error| DeployError::CleanupFailed(Box::new(error)))?;
    }
    stack.delete(observer).await?;
    if let Some(store) = store {
        observer.progress(Progress::StateKept {
            bucket: &store.bucket,
        });
    }
    Ok(())
}

/// CloudFormation would refuse to delete a stack whose function serves another stack's custom
/// resources, but only after its cluster had been cleaned up.
async fn check_unused(stack: &Stack<'_>) -> Result<()> {
    let export = service_token_export(stack.name());
    // The call fails where no stack imports it.
    let Ok(importers) = stack.client().stacks_importing(&export).await else {
        return Ok(());
    };
    match importers.into_iter().next() {
        Some(importer) => Err(DeployError::InUse {
            stack: stack.name().into(),
            importer,
        }),
        None => Ok(()),
    }
}
