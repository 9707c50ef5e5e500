//! A resource's cluster: its records, their Leases, and the commands that run there.

use std::mem::discriminant;
use std::time::Duration;

use kubefn_api::command::{Command, Program};
use kubefn_api::outcome::RunResult;
use kubefn_clock::{Backoff, Deadline, Retries};
use kubefn_cluster::ops::delete::{DeleteOptions, delete};
use kubefn_cluster::{Cluster, Collection, Filter, WriteOptions, optional};
use kubefn_executor::Executor;
use kubefn_k8s::object::Fields;
use kubefn_run::{Invocation, Origin, Runner};
use kubefn_work::cluster_lease::{HeldLease, Subject};
use serde_json::Value;

use crate::error::TerraformError;
use crate::input::Input;
use crate::record::{self, ID_LABEL, Record};
use crate::target::Target;

const NAMESPACE: &str = "kube-system";
/// A command's result must fit in its record.
const MAX_RESULT_BYTES: usize = 256 * 1024;
/// An access entry that the same apply has made takes some seconds to work.
const UNTIL_LET_IN: Retries = Retries {
    attempts: 8,
    backoff: Backoff::constant(Duration::from_secs(3)),
};

type Result<T> = std::result::Result<T, TerraformError>;

/// Runs one invocation's commands.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub executor: &'a Executor,
    /// Takes each of them to the executor.
    pub runner: &'a dyn Runner,
    /// When they must be over.
    pub deadline: Deadline,
}

/// A cluster's records.
pub struct Site {
    /// Records are no changes, so the cluster's guard does not bound them.
    cluster: Cluster,
    config_maps: Collection,
}

/// What a cluster has on record that concerns one resource.
pub struct Standing {
    /// The record of its target.
    pub current: Option<Record>,
    /// The records of the targets that it had under other names.
    pub former: Vec<Record>,
}

impl Worker<'_> {
    /// Runs a command that must succeed. What it has read of Secrets is masked, since the result
    /// goes to Terraform's state.
    pub async fn run(self, command: &Command) -> Result<RunResult> {
        let invocation = Invocation::new(Origin::Terraform, self.deadline);
        let outcome = self.runner.run(command, &invocation).await?;
        let outcome = outcome.masked(MAX_RESULT_BYTES).unwrap_or(outcome);
        match outcome.failure(command.checks_exit_code()) {
            Some(failure) => Err(failure.into()),
            None => Ok(outcome.results().first().cloned().unwrap_or_default()),
        }
    }

    /// The records of the command's cluster.
    pub async fn open(self, command: &Command) -> Result<Site> {
        let reference = command.target.clusters().first();
        let cluster = self.executor.open(reference, Origin::Terraform).await?;
        let cluster = cluster.unguarded();
        let config_maps = cluster
            .collection_of("v1", "ConfigMap", Some(NAMESPACE))
            .await?;
        Ok(Site {
            cluster,
            config_maps,
        })
    }
}

impl Site {
    /// The records of the resources with these ids.
    pub async fn records_of(&self, ids: &[&str]) -> Result<Vec<Record>> {
        let filter = Filter::labels(format!("{ID_LABEL} in ({})", ids.join(",")));
        let is_turned_away =
            |error: &kubefn_cluster::Error| matches!(error.code(), Some(401 | 403));
        let list = async || self.config_maps.list(&filter).await;
        let listed = UNTIL_LET_IN.run("access entry", is_turned_away, list).await;
        let config_maps = listed.map_err(|error| error.during("reading Terraform's records"))?;
        config_maps.iter().map(decode).collect()
    }

    /// The target's record, whoever's it is.
    pub async fn find(&self, target: &Target) -> Result<Option<Record>> {
        let found = self
            .config_maps
            .object(&record::name(target))
            .find()
            .await?;
        found.as_ref().map(decode).transpose()
    }

    /// What is on record about a resource that has had these ids. It fails if the input may not be
    /// applied.
    pub async fn standing(&self, input: &Input, ids: &[&str]) -> Result<Standing> {
        let mut former = self.records_of(ids).await?;
        former.retain(|record| record.target.key() != input.target.key());
        // The old target's removal could not tell its own objects from the new one's.
        let kind = discriminant(&input.target);
        if let Some(old) = former.iter().find(|old| discriminant(&old.target) != kind) {
            return Err(TerraformError::OtherKind(old.target.clone()));
        }
        let current = self.find(&input.target).await?;
        if let Some(found) = &current {
            if found.is_of_another(ids) && !input.adopt {
                return Err(TerraformError::Taken(input.target.clone()));
            }
            if found.is_of_twin(input) {
                return Err(TerraformError::Twin(input.target.clone()));
            }
        }
        Ok(Standing { current, former })
    }

    /// Creates or replaces a record. The caller holds its Lease.
    pub async fn save(&self, record: &Record) -> Result<()> {
        let config_map = record.to_config_map();
        let options = WriteOptions::default();
        let at = self.config_maps.object(config_map.name());
        if optional(at.replace(&config_map, &options).await)?.is_none() {
            self.config_maps.create(&config_map, &options).await?;
        }
        Ok(())
    }

    /// Deletes a target's record. The caller holds its Lease.
    pub async fn forget(&self, target: &Target) -> Result<()> {
        let at = self.config_maps.object(&record::name(target));
        optional(delete(&at, &DeleteOptions::default()).await)?;
        Ok(())
    }

    /// Does some work under the target's Lease.
    pub async fn exclusively<T>(
        &self,
        target: &Target,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let subject = Subject {
            namespace: NAMESPACE.into(),
            name: record::name(target),
            operation: "terraform",
            rival: format!("another apply of {target}"),
            has_witness: false,
        };
        let lease = HeldLease::default();
        let result = lease.hold_during(&self.cluster, &subject, work).await;
        lease.release(None).await;
        result?
    }
}

impl Standing {
    /// Whether Terraform's state has had this resource in this cluster.
    pub fn is_established(&self) -> bool {
        let mut records = self.current.iter().chain(&self.former);
        records.any(|record| record.instance.is_some())
    }

    /// The command that brings the resource about.
    pub fn command(&self, input: &Input, is_update: bool) -> Command {
        let mut command = match &input.on_update {
            Some(on_update) if is_update => on_update.clone(),
            _ => input.command.clone(),
        };
        if let Program::Sync(spec) = &mut command.program {
            for record in &self.former {
                if let Target::Application { name, .. } = &record.target {
                    spec.former_names.push(name.clone());
                }
            }
        }
        if input.target.is_command() {
            command.max_result_bytes = Some(command.result_limit().min(MAX_RESULT_BYTES));
        }
        command
    }
}

fn decode(config_map: &Value) -> Result<Record> {
    Record::from_config_map(config_map).map_err(|source| TerraformError::UnreadableRecord {
        name: format!("{NAMESPACE}/{}", config_map.name()),
        source,
    })
}
