//! The CDK's `KubernetesResource`: a list of objects, kept as an application.

use kubefn_api::command::Program;
use kubefn_api::sync::{Manifests, Protected, Release, SyncSpec};
use kubefn_formats::{json, text};
use kubefn_k8s::object::Fields;
use serde::Deserialize;
use serde_json::Value;

use super::Destination;
use crate::error::ResourceError;
use crate::reply::Attributes;
use crate::request::{Request, RequestType};
use crate::resource::Resource;
use crate::{application, properties};

/// As the server does, this cuts a prefix so that the whole name fits in a label.
const MAX_PREFIX_BYTES: usize = 58;
const SUFFIX_DIGITS: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Properties {
    cluster_name: String,
    role_arn: Option<String>,
    /// A list of objects, as JSON text.
    manifest: String,
    /// The CDK prunes only where this is given. A sync has its inventory, and needs no label.
    prune_label: Option<String>,
    /// Take over objects that exist already.
    #[serde(default, deserialize_with = "properties::boolean")]
    overwrite: bool,
    /// kubefn's own, for a migration. An attempt that was rolled back has left an application that
    /// no resource stands for, and so no object may ever go back to it.
    #[serde(default, deserialize_with = "properties::boolean")]
    migrating: bool,
    #[serde(default, deserialize_with = "properties::boolean")]
    skip_validation: bool,
}

/// Syncs or deletes the objects.
pub async fn perform(resource: &Resource<'_>) -> Result<Attributes, ResourceError> {
    let given: Properties = properties::read(resource.request)?;
    let spec = given.sync_spec(resource.request)?;
    let destination = Destination {
        resource,
        cluster_name: &given.cluster_name,
        role_arn: given.role_arn.as_deref(),
        namespace: None,
    };
    let command = destination.command(Program::Sync(spec.into()));
    application::reconcile(resource, command).await?;
    Ok(Attributes::none())
}

impl Properties {
    /// A sync that acts as the CDK's provider would, and so without a sync's usual protections.
    fn sync_spec(&self, request: &Request) -> Result<SyncSpec, ResourceError> {
        let request_type = request.request_type;
        let mut spec = SyncSpec {
            prune: true,
            allow_empty: true,
            allow_delete: Protected::ALL.into(),
            adopt: self.overwrite,
            adopts_for_good: self.migrating,
            must_create: request_type == RequestType::Create && !self.overwrite,
            skip_validation: self.skip_validation,
            config_hash: Some(false),
            applies_hooks: true,
            ..SyncSpec::default()
        };
        if request_type == RequestType::Delete {
            return Ok(spec);
        }
        let mut objects: Vec<Value> =
            serde_json::from_str(&self.manifest).map_err(ResourceError::NotAManifest)?;
        generate_names(&mut objects, &application::name(request));
        spec.manifests = Some(Manifests::Objects(objects));
        if self.prune_label.is_none() {
            // An object that leaves the manifest stays in the cluster, and is no longer ours.
            spec.release = Some(Release::All);
        }
        Ok(spec)
    }
}

/// Names each object that has only a `generateName`.
///
/// The name follows from the resource and the object, so a repeat finds the same one again, and a
/// changed object is made anew.
fn generate_names(objects: &mut [Value], application: &str) {
    let mut named = Vec::new();
    for object in objects.iter_mut().filter(|object| object.name().is_empty()) {
        let Some(prefix) = object["metadata"]["generateName"].as_str() else {
            continue;
        };
        let manifest = json::compact(object);
        let earlier_copies = named.iter().filter(|earlier| **earlier == manifest).count();
        let digest = text::sha256(format!("{application} {earlier_copies} {manifest}"));
        let name = format!(
            "{}{}",
            text::head(prefix, MAX_PREFIX_BYTES),
            &digest[..SUFFIX_DIGITS]
        );
        object.set(&["metadata", "name"], name);
        named.push(manifest);
    }
}
