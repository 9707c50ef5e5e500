//! The `sync` command: an application, its manifests, and what may be done to make a cluster match them.

use kubefn_formats::json;
use kubefn_formats::text::is_dns_label;
use kubefn_k8s::selector::is_label_value;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::outcome::is_default;
use crate::source::Source;
use crate::values::{self, BadAssignment, Values};

/// The annotation that holds the hash of an object's manifest.
pub const HASH_MARK: &str = "kubefn.dev/hash";
const MAX_NAME_BYTES: usize = 128;
const MAX_REVISION_BYTES: usize = 1024;

/// Make the cluster match a set of manifests.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Sync")]
pub struct SyncSpec {
    /// The name under which the cluster remembers what was applied.
    pub application: String,
    /// The objects that it consists of. Only `delete` needs none.
    pub manifests: Option<Manifests>,
    /// Delete what an earlier sync applied and this one does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prune: bool,
    /// Remove the whole application. Takes no `manifests`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete: bool,
    /// Wait for each wave to be healthy, and for what is deleted to be gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait: bool,
    /// Create the namespaces that are missing. They are never pruned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create_namespace: bool,
    /// Go on although there is no manifest, which with `prune` deletes everything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_empty: bool,
    /// The kinds that may be deleted although data goes with them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_delete: Vec<Protected>,
    /// Take objects that belong to another application.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// Refuse every object that exists and is not yet this application's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_create: bool,
    /// Delete and create an object whose immutable field has changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recreate: bool,
    /// Leave out Helm's and Argo CD's hooks, which are otherwise refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_hooks: bool,
    /// Let the server drop fields that it does not know.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_validation: bool,
    /// Which objects a prune lets go of, and does not delete.
    pub release: Option<Release>,
    /// Marked on each object.
    pub revision: Option<String>,
    /// Replaces the namespace of every object that has one.
    pub namespace: Option<String>,
    /// Where the inventory and the lease are. kube-system by default.
    pub inventory_namespace: Option<String>,
    /// A label for each object, and for the selectors and pods of workloads.
    pub variant: Option<String>,
    /// With false, a changed ConfigMap or Secret does not roll its workloads.
    pub config_hash: Option<bool>,
    /// For a Helm chart.
    pub values: Option<Values>,
    /// For a Helm chart: what each of helm's `--set` flags would hold. They win over `values`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<String>,
    /// For a Helm chart. The application's name by default.
    pub release_name: Option<String>,
    /// Fields that are set at creation, and then left to others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<Ignore>,
    /// Of a directory, only the files that match one of these globs are read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Of a directory, the files and folders that match one of these globs are not read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Apply hooks like any other object, as kubectl does. Only the CDK's resource type asks for it.
    #[serde(skip)]
    pub applies_hooks: bool,
    /// An object that is taken from another application never goes back to it. Only a stack that
    /// moves from the CDK's provider asks for it.
    #[serde(skip)]
    pub adopts_for_good: bool,
    /// The names that the application had before, whose objects it takes without `adopt`. Only a
    /// Terraform resource has any.
    #[serde(skip)]
    pub former_names: Vec<String>,
}

/// Some fields of some objects, which a sync sets at creation and then leaves to others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    /// The objects' kind, such as `Deployment`.
    pub kind: String,
    /// One object's name. Without it, all of the kind are meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// JSON pointers into the manifest. `*` stands for every item of a list.
    pub paths: Vec<String>,
}

impl Ignore {
    /// Whether it is about the object of this kind and name.
    pub fn is_for(&self, kind: &str, name: &str) -> bool {
        self.kind.eq_ignore_ascii_case(kind) && self.name.as_ref().is_none_or(|only| only == name)
    }

    fn validate(&self) -> Result<(), SyncSpecError> {
        let is_fit = |path: &String| {
            let is_identity = match path.strip_prefix("/metadata") {
                Some(rest) => !rest.starts_with("/labels/") && !rest.starts_with("/annotations/"),
                None => ["/", "/apiVersion", "/kind"].contains(&path.as_str()),
            };
            path.starts_with('/') && !is_identity && !path.contains("/kubefn.dev~1")
        };
        if self.paths.is_empty() {
            return Err(SyncSpecError::IgnoreWithoutPaths);
        }
        match self.paths.iter().find(|path| !is_fit(path)) {
            Some(path) => Err(SyncSpecError::BadIgnoredPath(path.clone())),
            None => Ok(()),
        }
    }
}

/// A sync's manifests.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Manifests {
    /// YAML or JSON text.
    Text(String),
    /// The objects themselves.
    Objects(Vec<Value>),
    /// Where they are.
    Source(Source),
}

/// A kind whose deletion takes data or other objects with it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Protected {
    Namespace,
    CustomResourceDefinition,
    PersistentVolumeClaim,
    PersistentVolume,
}

/// Which objects a prune lets go of.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Release {
    /// Those that existed before the application took them.
    Adopted,
    /// All of them.
    All,
}

/// Fields of a sync that are wrong, or that do not go together.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SyncSpecError {
    #[error("`application` must be one line of 1 to {MAX_NAME_BYTES} bytes")]
    BadApplication,
    #[error("give one of `manifests` and `delete`")]
    ManifestsOrDelete,
    #[error("`namespace` and `inventoryNamespace` must be namespaces' names")]
    BadNamespace,
    #[error("`revision` is over 1,024 bytes")]
    RevisionTooLong,
    #[error("`variant` must be a label's value")]
    BadVariant,
    #[error("give `adopt` or `mustCreate`, not both")]
    AdoptAndMustCreate,
    #[error("`release` needs `prune` or `delete`")]
    ReleaseWithoutPrune,
    #[error("`values` is for a chart, and so is `set`")]
    ValuesWithoutChart,
    #[error("each rule of `ignore` needs `paths`")]
    IgnoreWithoutPaths,
    #[error(
        "{0:?} cannot be ignored. A path is a JSON pointer such as /spec/replicas. Of `metadata`, \
         only single labels and annotations can be ignored, and not kubefn's own"
    )]
    BadIgnoredPath(String),
    #[error("`include` and `exclude` are for a directory")]
    GlobsWithoutDirectory,
    #[error(transparent)]
    Set(#[from] BadAssignment),
}

impl Protected {
    /// Every such kind.
    pub const ALL: [Self; 4] = [
        Self::Namespace,
        Self::CustomResourceDefinition,
        Self::PersistentVolumeClaim,
        Self::PersistentVolume,
    ];

    /// Which of them a kind is, if any.
    pub fn of(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            ("", "Namespace") => Some(Self::Namespace),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                Some(Self::CustomResourceDefinition)
            }
            ("", "PersistentVolumeClaim") => Some(Self::PersistentVolumeClaim),
            ("", "PersistentVolume") => Some(Self::PersistentVolume),
            _ => None,
        }
    }
}

impl SyncSpec {
    /// Whether it removes what its manifests lack.
    pub fn prunes(&self) -> bool {
        self.prune || self.delete
    }

    /// Whether it has something that only a chart takes.
    pub fn has_values(&self) -> bool {
        self.values.is_some() || !self.set.is_empty()
    }

    /// Whether it chooses among a directory's files.
    pub fn has_globs(&self) -> bool {
        !self.include.is_empty() || !self.exclude.is_empty()
    }

    /// Where the inventory and the lease are.
    pub fn inventory_namespace(&self) -> &str {
        self.inventory_namespace.as_deref().unwrap_or("kube-system")
    }

    /// Whether objects of this kind may be deleted. A protected kind must be in `allowDelete`.
    pub fn may_delete(&self, group: &str, kind: &str) -> bool {
        Protected::of(group, kind).is_none_or(|kind| self.allow_delete.contains(&kind))
    }

    /// Checks the fields, and that they go together.
    pub fn validate(&self) -> Result<(), SyncSpecError> {
        let name = &self.application;
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(SyncSpecError::BadApplication);
        }
        if self.manifests.is_some() == self.delete {
            return Err(SyncSpecError::ManifestsOrDelete);
        }
        let mut namespaces = self.namespace.iter().chain(&self.inventory_namespace);
        if !namespaces.all(|namespace| is_dns_label(namespace)) {
            return Err(SyncSpecError::BadNamespace);
        }
        if let Some(revision) = &self.revision
            && revision.len() > MAX_REVISION_BYTES
        {
            return Err(SyncSpecError::RevisionTooLong);
        }
        if let Some(variant) = &self.variant
            && !is_label_value(variant)
        {
            return Err(SyncSpecError::BadVariant);
        }
        if self.adopt && self.must_create {
            return Err(SyncSpecError::AdoptAndMustCreate);
        }
        if self.release.is_some() && !self.prunes() {
            return Err(SyncSpecError::ReleaseWithoutPrune);
        }
        let could_be_directory = matches!(self.manifests, Some(Manifests::Source(_)));
        values::check_assignments(&self.set)?;
        if self.has_values() && !could_be_directory {
            return Err(SyncSpecError::ValuesWithoutChart);
        }
        if self.has_globs() && !could_be_directory {
            return Err(SyncSpecError::GlobsWithoutDirectory);
        }
        self.ignore.iter().try_for_each(Ignore::validate)
    }
}

/// By hand, because an untagged enum would not name a misspelt field.
impl<'de> Deserialize<'de> for Manifests {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self::Text(text)),
            Value::Array(objects) => Ok(Self::Objects(objects)),
            other => json::typed(other)
                .map(Self::Source)
                .map_err(serde::de::Error::custom),
        }
    }
}
