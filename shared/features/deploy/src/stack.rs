//! A CloudFormation stack, and following a change of it to its end.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use kubefn_aws::cloudformation::{StackDefinition, StackDescription, StackEvent, StackRequest};
use kubefn_aws::{Aws, Client};
use kubefn_clock::{Backoff, Retries};

use crate::layer::Contents;
use crate::parameters::{EKS_CLUSTER, value_of};
use crate::{DeployError, Observer, Parameters, Progress, Result};

/// How often a change that is under way is looked at.
const POLL: Duration = Duration::from_secs(2);
/// So many looks in a row may fail before the wait is given up. The change goes on regardless.
const MAX_FAILED_POLLS: u32 = 30;

/// The output with the release that deployed the stack, and its zip's digest. The first had none.
pub const VERSION: &str = "Version";
/// The output that tells the stack's EKS cluster from a later one of the same name.
pub const CLUSTER_CREATED: &str = "EksClusterCreated";
/// The output of a stack that Terraform or the CDK has made from a bundle.
pub const BUNDLED: &str = "Bundled";

/// A stack as it was last seen, which may be that it does not exist.
pub struct Stack<'a> {
    client: &'a Client<'a>,
    name: &'a str,
    description: Option<StackDescription>,
}

/// The name under which a stack exports its function for custom resources.
pub fn service_token_export(stack: &str) -> String {
    format!("{stack}-ServiceToken")
}

/// A change that CloudFormation has started.
struct Change {
    /// A deleted stack is known only by its id.
    stack_id: String,
    /// The newest event that has been told, or that is from before the change.
    last_event_id: Option<String>,
    /// The stack's status if the change succeeds.
    goal: &'static str,
}

impl<'a> Stack<'a> {
    /// Looks for the stack of this name in the client's account and region.
    ///
    /// The CDK's is a nested stack, and has this name only in its functions and its export.
    pub async fn find(client: &'a Client<'a>, name: &'a str) -> Result<Self> {
        let mut description = client.find_stack(name).await?;
        // One who has no such stack need not have the right to list exports.
        if description.is_none()
            && let Ok(Some(id)) = client.stack_exporting(&service_token_export(name)).await
        {
            description = client.find_stack(&id).await?;
        }
        Ok(Self {
            client,
            name,
            description,
        })
    }

    /// Whether there is such a stack.
    pub fn exists(&self) -> bool {
        self.existing().is_some()
    }

    fn existing(&self) -> Option<&StackDescription> {
        let description = self.description.as_ref();
        description.filter(|stack| stack.stack_status != "DELETE_COMPLETE")
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The client of its account and region.
    pub fn client(&self) -> &'a Client<'a> {
        self.client
    }

    /// Its status, such as `UPDATE_COMPLETE`, and when it was last changed.
    pub fn state(&self) -> Option<(&str, Timestamp)> {
        let stack = self.existing()?;
        Some((&stack.stack_status, stack.changed()))
    }

    /// Its parameters' values. A stack that does not exist has none, nor outputs or tags.
    pub fn parameters(&self) -> Parameters {
        self.description
            .as_ref()
            .map(StackDescription::parameters)
            .unwrap_or_default()
    }

    /// Its outputs' values, by name.
    pub fn outputs(&self) -> BTreeMap<String, String> {
        self.description
            .as_ref()
            .map(StackDescription::outputs)
            .unwrap_or_default()
    }

    /// The name of its EKS cluster, if it has one.
    pub fn eks_cluster(&self) -> Option<String> {
        value_of(&self.parameters(), EKS_CLUSTER).map(String::from)
    }

    pub(crate) fn tags(&self) -> BTreeMap<String, String> {
        self.description
            .as_ref()
            .map(StackDescription::tags)
            .unwrap_or_default()
    }

    /// The text of its module's `kubefn.yaml`, if it has a module.
    pub async fn declaration(&self, aws: &Aws) -> Result<Option<String>> {
        let contents = Contents::deployed(&self.parameters(), aws).await?;
        Ok(contents.map(|contents| contents.declaration))
    }

    /// Fails if CloudFormation would refuse any update.
    pub(crate) fn check_updatable(&self) -> Result<()> {
        self.check_not_bundled()?;
        let stack = self.name.into();
        match self.state() {
            Some(("ROLLBACK_COMPLETE", _)) => Err(DeployError::NeverCreated { stack }),
            Some((status, _)) if status.ends_with("_IN_PROGRESS") => Err(DeployError::Busy {
                stack,
                status: status.into(),
            }),
            _ => Ok(()),
        }
    }

    /// Fails if another tool has the stack in its state.
    pub(crate) fn check_not_bundled(&self) -> Result<()> {
        if self.outputs().contains_key(BUNDLED) {
            let stack = self.name.into();
            return Err(DeployError::Bundled { stack });
        }
        Ok(())
    }

    /// Makes the stack match the definition, and waits until it does.
    pub(crate) async fn create_or_update(
        &mut self,
        definition: StackDefinition<'_>,
        observer: &dyn Observer,
    ) -> Result<()> {
        let token = request_token();
        let request = StackRequest {
            name: self.name,
            token: &token,
        };
        let Some(existing) = self.existing() else {
            let change = Change {
                stack_id: self.client.create_stack(request, definition).await?,
                last_event_id: None,
                goal: "CREATE_COMPLETE",
            };
            return self.follow(change, observer).await;
        };
        let change = self.next_change(existing, "UPDATE_COMPLETE").await?;
        if !self.client.update_stack(request, definition).await? {
            observer.progress(Progress::UpToDate { stack: self.name });
            return Ok(());
        }
        self.follow(change, observer).await
    }

    /// Deletes the stack if it exists, and waits until it is gone.
    pub(crate) async fn delete(&mut self, observer: &dyn Observer) -> Result<()> {
        let Some(existing) = self.existing() else {
            return Ok(());
        };
        let change = self.next_change(existing, "DELETE_COMPLETE").await?;
        let request = StackRequest {
            name: self.name,
            token: &request_token(),
        };
        self.client.delete_stack(request).await?;
        self.follow(change, observer).await
    }

    /// Notes where the stack's events stand. Call this before the change is asked for.
    async fn next_change(&self, stack: &StackDescription, goal: &'static str) -> Result<Change> {
        let events = self.client.stack_events(&stack.stack_id).await?;
        Ok(Change {
            stack_id: stack.stack_id.clone(),
            last_event_id: events.into_iter().next().map(|newest| newest.event_id),
            goal,
        })
    }

    /// Tells the change's events as they come, until the stack is at rest.
    async fn follow(&mut self, mut change: Change, observer: &dyn Observer) -> Result<()> {
        // The first failure is the cause. The later ones follow from it.
        let mut first_failure = None;
        let status = loop {
            let (description, events) = self.look_patiently(&change).await?;
            let status = description.stack_status.clone();
            self.description = Some(description);
            for event in events {
                observer.progress(Progress::StackEvent(&event));
                change.last_event_id = Some(event.event_id.clone());
                if first_failure.is_none() && event.resource_status.ends_with("_FAILED") {
                    first_failure = Some(Box::new(event));
                }
            }
            if !status.ends_with("_IN_PROGRESS") {
                break status;
            }
            tokio::time::sleep(POLL).await;
        };
        if status != change.goal {
            return Err(DeployError::ChangeFailed {
                stack: self.name.into(),
                status,
                first_failure,
            });
        }
        Ok(())
    }

    /// The stack and its new events. An outage of CloudFormation's API does not end its work.
    async fn look_patiently(&self, change: &Change) -> Result<(StackDescription, Vec<StackEvent>)> {
        let look = async || {
            // The status is read before the events, so that none is missed at the end.
            let description = self.client.describe_stack(&change.stack_id).await?;
            Ok((description, self.new_events(change).await?))
        };
        let retries = Retries {
            attempts: MAX_FAILED_POLLS,
            backoff: Backoff::constant(POLL),
        };
        let looked = retries
            .run("stack poll", kubefn_aws::Error::is_transient, look)
            .await;
        looked.map_err(|source| DeployError::LostTrack {
            stack: self.name.into(),
            source,
        })
    }

    /// The events that have not been told yet, oldest first. Only the newest page is read.
    async fn new_events(&self, change: &Change) -> kubefn_aws::Result<Vec<StackEvent>> {
        let newest_first = self.client.stack_events(&change.stack_id).await?;
        let mut events: Vec<StackEvent> = newest_first
            .into_iter()
            .take_while(|event| Some(&event.event_id) != change.last_event_id.as_ref())
            .collect();
        events.reverse();
        Ok(events)
    }
}

fn request_token() -> String {
    format!("kubefn-{}", kubefn_store::unique_id())
}
