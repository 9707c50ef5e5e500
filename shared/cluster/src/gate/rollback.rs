//! Undoing a failed run's changes, newest first, without overwriting anyone else's.

use std::collections::HashMap;
use std::time::Duration;

use http::Method;
use kubefn_core::object::{Fields, controller, is_terminating};
use kubefn_core::outcome::{Action, Change, Rollback};
use kubefn_core::patch::{self, PatchType};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::Gate;
use super::judge::written_part;
use super::ledger::Trail;
use crate::error::optional;
use crate::{Error, Request, Result};

/// These would run again, or come back without what they held.
const NEVER_RECREATED: [&str; 6] =
    ["Pod", "Job", "PersistentVolume", "PersistentVolumeClaim", "Namespace", "CustomResourceDefinition"];
/// What the control plane fills in by itself on a new object.
const FILLED_IN: [&str; 5] =
    ["/metadata/finalizers", "/spec/finalizers", "/spec/nodeName", "/spec/volumeName", "/secrets"];
const CONFLICT_ATTEMPTS: usize = 5;
/// Lets a write that was cut off land or fail before it is looked at.
const SETTLING: Duration = Duration::from_millis(200);

impl Gate {
    /// Ends the run's use of the gate. With a deadline, first undoes its changes.
    pub async fn close(&self, roll_back_by: Option<Instant>) -> Option<Rollback> {
        let trails = self.state().ledger.take_trails();
        let deadline = roll_back_by?;
        if trails.iter().any(|(change, _)| change.uncertain) {
            sleep(SETTLING).await;
        }
        let mut undoing = Undoing { own: own_objects(&trails), successors: HashMap::new() };
        let mut report = Rollback::default();
        for (change, trail) in trails.iter().rev() {
            let in_time = if Instant::now() < deadline {
                timeout_at(deadline, undoing.undo(change, trail)).await.ok()
            } else {
                None
            };
            match in_time.unwrap_or_else(|| Err("time ran out".into())) {
                Ok(()) => report.undone += 1,
                Err(why) => report.not_undone.push(format!("{change}: {why}")),
            }
        }
        Some(report)
    }
}

/// The objects that the run created, by UID, each as the run last left it.
fn own_objects(trails: &[(Change, Trail)]) -> HashMap<String, Value> {
    let mut own = HashMap::new();
    for (change, trail) in trails {
        let Some(after) = &trail.after else { continue };
        match (change.action, own.get_mut(after.uid())) {
            (Action::Create, _) => drop(own.insert(after.uid().to_owned(), after.clone())),
            (Action::Update, Some(last)) if after.kind() == "Scale" => {
                last.set(&["spec", "replicas"], after["spec"]["replicas"].int())
            }
            (Action::Update, Some(last)) => last.clone_from(after),
            _ => {}
        }
    }
    own
}

struct Undoing {
    own: HashMap<String, Value>,
    /// The UID of each object that we brought back, by its old one.
    successors: HashMap<String, String>,
}

impl Undoing {
    async fn undo(&mut self, change: &Change, trail: &Trail) -> Result<()> {
        match (change.action, &trail.before) {
            (Action::Create, _) => self.remove(change, trail).await,
            // Undoing its creation undoes this too.
            (_, Some(before)) if self.own.contains_key(before.uid()) => Ok(()),
            (Action::Update, Some(before)) => self.restore(change, trail, before).await,
            (Action::Delete, Some(before)) => self.recreate(change, trail, before).await,
            (_, None) => Err("it could not be read beforehand".into()),
        }
    }

    async fn remove(&self, change: &Change, trail: &Trail) -> Result<()> {
        const UNSEEN: &str = "no reply showed that this run created it";
        if trail.after.is_none() && change.name.ends_with('*') {
            return Err(UNSEEN.into());
        }
        let path = trail.target.object_path(&change.name, None);
        let Some(now) = current(trail, &path).await? else { return Ok(()) };
        let created = trail.after.as_ref().ok_or(UNSEEN)?;
        if now.uid() != created.uid() || is_terminating(&now) {
            return Ok(());
        }
        let [left, found] =
            [self.own.get(now.uid()).unwrap_or(created), &now].map(|object| written_part(object, None, false));
        let is_system = |path: &String| {
            FILLED_IN.contains(&path.as_str())
                || (path.starts_with("/metadata/annotations") && path.contains(".kubernetes.io~1"))
        };
        if let Some(path) =
            patch::differences(&left, &found).iter().map(patch::Difference::pointer).find(|path| !is_system(path))
        {
            return Err(changed_since(&path));
        }
        if let others @ 1.. = trail.cluster.count_contents(&trail.target, &change.name).await? {
            return Err(format!("it still holds {others} objects").into());
        }
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": now.uid()}});
        optional(send(trail, Request::new(Method::DELETE, path).json(&options)).await).map(drop)
    }

    async fn restore(&self, change: &Change, trail: &Trail, before: &Value) -> Result<()> {
        let subresource = trail.target.subresource.as_deref();
        let path = trail.target.object_path(&change.name, subresource);
        let part = |object: &Value| written_part(object, subresource, trail.wrote_status);
        let uid = self.successors.get(before.uid()).map_or(before.uid(), String::as_str);
        for _ in 0..CONFLICT_ATTEMPTS {
            let now = current(trail, &path).await?.filter(|now| now.uid() == uid).ok_or("it has since been deleted")?;
            let restored = match &trail.after {
                Some(after) => {
                    patch::revert(&part(before), &part(after), &part(&now)).map_err(|path| changed_since(&path))?
                }
                None if part(before) == part(&now) => return Ok(()),
                None => return Err("no reply showed what this run changed".into()),
            };
            let mut undo = patch::merge_patch(&part(&now), &restored);
            undo.set(&["metadata", "resourceVersion"], now.resource_version());
            let request = Request {
                content_type: PatchType::Merge.content_type(),
                ..Request::new(Method::PATCH, &path).json(&undo)
            };
            match send(trail, request).await {
                Err(error) if error.is_conflict() => {}
                result => return result.map(drop),
            }
        }
        Err("someone else keeps changing it".into())
    }

    async fn recreate(&mut self, change: &Change, trail: &Trail, before: &Value) -> Result<()> {
        match current(trail, &trail.target.object_path(&change.name, None)).await? {
            Some(now) if is_terminating(&now) => return Err("it is still being deleted".into()),
            Some(now) if now.uid() == before.uid() => return Ok(()),
            _ if NEVER_RECREATED.contains(&change.kind.as_str()) => {
                return Err(format!("a deleted {} is never recreated", change.kind).into());
            }
            _ if controller(before).is_some() => return Err("its controller owns it".into()),
            _ if is_terminating(before) => return Err("it was already being deleted".into()),
            Some(_) => return Err("another object has taken its name".into()),
            None => {}
        }
        let mut object = written_part(before, None, false);
        object.set(&["apiVersion"], change.api_version.as_str());
        object.set(&["kind"], change.kind.as_str());
        let created = send(trail, Request::new(Method::POST, trail.target.collection_path()).json(&object)).await?;
        self.successors.insert(before.uid().into(), created.uid().into());
        Ok(())
    }
}

fn changed_since(path: &str) -> Error {
    format!("someone else has since changed {path}").into()
}

async fn current(trail: &Trail, path: &str) -> Result<Option<Value>> {
    optional(send(trail, Request::get(path)).await)
}

/// Goes around the guards, which bound the run and not its undoing.
async fn send(trail: &Trail, request: Request) -> Result<Value> {
    let repeatable = request.method != Method::POST;
    trail.cluster.deliver(&request, repeatable).await.result?.json()
}
