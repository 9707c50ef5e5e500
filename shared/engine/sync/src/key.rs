//! An object's identity.

use std::fmt;
use std::sync::Arc;

use kubefn_cluster::{Cluster, ObjectRef, Resource};
use serde::{Deserialize, Serialize};

/// Names an object without its API version, since one object may be served in several.
///
/// It is stored as `group:Kind:namespace:name`, and shown as `Kind namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

/// Stored text that is not a key.
#[derive(Debug, thiserror::Error)]
#[error("expected group:Kind:namespace:name")]
pub struct MalformedKey;

impl Key {
    /// The key of an object of this type.
    pub fn new(resource: &Resource, namespace: Option<&str>, name: &str) -> Self {
        Self {
            group: resource.group().into(),
            kind: resource.kind.clone(),
            namespace: namespace.unwrap_or("").into(),
            name: name.into(),
        }
    }

    /// The namespace, or `None` for a cluster-scoped object.
    pub fn namespace(&self) -> Option<&str> {
        if self.namespace.is_empty() {
            return None;
        }
        Some(&self.namespace)
    }

    /// Whether the object is of this kind. The core group is the empty text.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// Whether it is a ConfigMap or a Secret.
    pub fn is_config(&self) -> bool {
        self.is("", "ConfigMap") || self.is("", "Secret")
    }

    /// The object in a cluster, as this type serves it.
    pub fn locate(&self, cluster: &Cluster, resource: Arc<Resource>) -> ObjectRef {
        let collection = cluster.collection(resource, self.namespace());
        collection.object(&self.name)
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        [key.group, key.kind, key.namespace, key.name].join(":")
    }
}

impl TryFrom<String> for Key {
    type Error = MalformedKey;

    fn try_from(text: String) -> Result<Self, MalformedKey> {
        // Only the name may hold a colon, as those of RBAC's objects do.
        let parts: Vec<String> = text.splitn(4, ':').map(String::from).collect();
        let [group, kind, namespace, name] = parts.try_into().map_err(|_| MalformedKey)?;
        Ok(Self {
            group,
            kind,
            namespace,
            name,
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(formatter, "{} {namespace}/{}", self.kind, self.name),
            None => write!(formatter, "{} {}", self.kind, self.name),
        }
    }
}
