//! Dry runs. The server tries each write and stores nothing, so what the run created or deleted is
//! remembered here for the steps that build on it.

use std::collections::HashMap;
use std::sync::Arc;

use http::Method;
use kubefn_core::object::Fields;
use kubefn_core::outcome::{Action, Change};
use kubefn_core::patch::PatchType;
use serde_json::{Value, json};

use super::write::Reply;
use crate::cluster::Delivery;
use crate::request::JSON;
use crate::target::Target;
use crate::{Cluster, Error, Request, Resource, Response, Result, Status};

#[derive(Default)]
pub struct Pretence {
    /// By connection and path. `None` is an object that the run deleted.
    objects: HashMap<(u64, String), Option<Value>>,
    /// The types of the CRDs that the run created or changed.
    pub resources: Vec<Arc<Resource>>,
}

impl Pretence {
    fn object(&self, connection: u64, target: &Target, name: &str) -> Option<&Option<Value>> {
        self.objects.get(&(connection, target.object_path(name, None)))
    }

    fn defines(&self, target: &Target) -> bool {
        self.resources
            .iter()
            .any(|resource| resource.api_version == target.api_version && resource.plural == target.plural)
    }

    pub fn record(&mut self, connection: u64, target: &Target, change: &Change, after: &Value) {
        if target.is_definition() && change.action != Action::Delete {
            self.resources.extend(Resource::defined_by(after));
        }
        let key = (connection, target.object_path(&change.name, None));
        match (change.action, self.objects.get_mut(&key)) {
            (Action::Create, _) => drop(self.objects.insert(key, Some(after.clone()))),
            (Action::Delete, _) => drop(self.objects.insert(key, None)),
            (Action::Update, Some(Some(object))) if after.kind() == "Scale" => {
                object.set(&["spec", "replicas"], after["spec"]["replicas"].int())
            }
            (Action::Update, Some(object)) => *object = Some(after.clone()),
            (Action::Update, None) => {}
        }
    }

    /// The reply to a read of an object that only this run believes created or deleted.
    pub fn read(&self, connection: u64, target: &Target) -> Option<Result<Response>> {
        let object = self.object(connection, target, target.name.as_ref()?)?;
        Some(object.as_ref().map(|object| Response::of(200, &view(object, target))).ok_or_else(|| not_found(target)))
    }

    /// The reply to a write on such an object, of which the server has another idea.
    fn write(&self, connection: u64, request: &Request, target: &Target) -> Option<Result<Response>> {
        let body = request.body_value();
        let name = target.name.as_deref().unwrap_or(body.name());
        let creates = target.name.is_none() && request.method == Method::POST;
        let patch_type = PatchType::from_content_type(request.content_type);
        Some(match self.object(connection, target, name)? {
            None if creates || patch_type == Some(PatchType::Apply) => Ok(Response::of(201, &body)),
            None => Err(not_found(target)),
            Some(_) if creates => {
                Err(Error::api(409, "AlreadyExists", format!("{} {name:?} already exists", target.plural)))
            }
            Some(object) => match (&request.method, patch_type) {
                (&Method::PUT, _) => Ok(Response::of(200, &body)),
                (&Method::PATCH, Some(patch_type)) => {
                    let patched = patch_type.apply(&view(object, target), &body);
                    patched.map(|patched| Response::of(200, &patched)).map_err(|why| Error::api(422, "Invalid", why))
                }
                _ => Ok(Response::of(200, &json!({"apiVersion": "v1", "kind": "Status", "status": "Success"}))),
            },
        })
    }

    /// Whether the server turned a write down only for lack of something that the run believes it created.
    fn explains(&self, status: &Status, target: &Target) -> bool {
        let words = || status.message.split(|c: char| c.is_whitespace() || "\"/:,".contains(c));
        let is_lack = ["not found", "was found"].iter().any(|sign| status.message.contains(sign));
        let is_named = |object: &Value| {
            let kind = object.kind().to_lowercase();
            words().any(|word| word == object.name()) && words().any(|word| word.to_lowercase().contains(&kind))
        };
        match status.code {
            404 if self.defines(target) => true,
            403 | 404 => is_lack && self.objects.values().flatten().any(is_named),
            _ => false,
        }
    }
}

fn view(object: &Value, target: &Target) -> Value {
    match target.subresource.as_deref() {
        Some("scale") => {
            let spec = json!({"replicas": object["spec"]["replicas"].int()});
            json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": object["metadata"], "spec": spec})
        }
        _ => object.clone(),
    }
}

fn not_found(target: &Target) -> Error {
    let name = target.name.as_deref().unwrap_or_default();
    let message = format!("{} {name:?} not found", target.plural);
    Status { code: 404, reason: "NotFound".into(), message, details: json!({"name": name, "kind": target.plural}) }
        .into()
}

fn as_dry_run(request: &Request) -> Result<Request> {
    let mut request = request.clone();
    request.query.retain(|(key, _)| key != "dryRun");
    if request.method != Method::DELETE || request.body.is_empty() {
        return Ok(request.param("dryRun", "All"));
    }
    // The server ignores the query of a DELETE that has a body.
    let mut options =
        Some(request.body_value()).filter(Value::is_object).ok_or("the body of a DELETE must be an object")?;
    options.set(&["dryRun"], json!(["All"]));
    Ok(Request { content_type: JSON, ..request.json(&options) })
}

impl Cluster {
    /// Tries a write without storing it.
    pub(super) async fn rehearse(&self, request: &Request, target: &Target) -> Delivery<Reply> {
        let made_up = self.gate.state().pretence.write(self.connection.id, request, target);
        let result = match (made_up, as_dry_run(request)) {
            (Some(reply), _) => reply.map(|response| (response, true)),
            (None, Err(error)) => Err(error),
            (None, Ok(dry)) => match self.deliver(&dry, true).await.result {
                Err(Error::Api(status)) if creates(request) && self.gate.state().pretence.explains(&status, target) => {
                    Ok((Response::of(201, &request.body_value()), true))
                }
                result => result.map(|response| (response, false)),
            },
        };
        Delivery { result, in_doubt: false, lost_reply: false }
    }
}

fn creates(request: &Request) -> bool {
    request.method == Method::POST || request.content_type == PatchType::Apply.content_type()
}
