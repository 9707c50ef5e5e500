//! Server-side apply, stage by stage.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use kubefn_cluster::ops::delete::{DeleteOptions, delete, wait_until_gone};
use kubefn_cluster::ops::server_side::{is_client_side, take_over};
use kubefn_cluster::{Error, ObjectRef, Result, WriteOptions};
use kubefn_core::object::Fields;
use kubefn_core::patch::PatchType;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::inventory::{Entry, Inventory};
use crate::marks::{self, MANAGER_PREFIX};
use crate::plan::Desired;
use crate::report::{self, Action};
use crate::survey::Live;
use crate::{AT_ONCE, Survey, Syncing};

const WEBHOOK_PATIENCE: Duration = Duration::from_secs(90);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// Those who wrote a whole manifest before us. What `kubectl label` or a controller added is not ours to drop.
const EARLIER_MANAGERS: [&str; 6] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-replace",
    "kubectl-last-applied",
    "before-first-apply",
];
const IMMUTABLE_SIGNS: [&str; 5] =
    ["immutable", "may not change", "cannot change", "Forbidden: updates to", "updates may not"];

fn is_starting(error: &Error) -> bool {
    error.code() >= Some(500)
        && ["failed calling webhook", "conversion webhook"].iter().any(|sign| error.to_string().contains(sign))
}

fn is_immutable(error: &Error) -> bool {
    error.code() == Some(422) && IMMUTABLE_SIGNS.iter().any(|sign| error.to_string().contains(sign))
}

impl Syncing<'_> {
    pub(crate) async fn apply(&self, due: &[&Desired], survey: &Survey, inventory: &mut Inventory) -> Result<()> {
        if self.spec.create_namespace {
            self.create_namespaces(due, survey).await?;
        }
        for wave in self.desired.chunk_by(|a, b| a.stage.wave == b.stage.wave) {
            let due: Vec<_> = due.iter().copied().filter(|desired| desired.stage.wave == wave[0].stage.wave).collect();
            for stage in due.chunk_by(|a, b| a.stage == b.stage) {
                self.apply_stage(stage.to_vec(), survey, inventory).await?;
            }
            // Objects of a CRD cannot be applied until it is established.
            if self.spec.wait || wave[0].stage.wave.is_none() {
                self.wait_until_healthy(wave).await?;
            }
        }
        Ok(())
    }

    async fn create_namespaces(&self, due: &[&Desired], survey: &Survey) -> Result<()> {
        let new = due.iter().filter(|desired| !survey.contains_key(&desired.key));
        let mut needed: BTreeSet<_> = new.filter_map(|desired| desired.key.namespace()).collect();
        self.desired
            .iter()
            .filter(|it| it.key.is("", "Namespace"))
            .for_each(|it| _ = needed.remove(it.key.name.as_str()));
        let namespaces = self.cluster.collection_of("v1", "Namespace", None).await?;
        for name in needed {
            if namespaces.object(name).find().await?.is_none() {
                let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
                match namespaces.create(&namespace, &WriteOptions::default()).await {
                    Err(error) if error.code() != Some(409) => return Err(error),
                    _ => self.surroundings.say(&format!("Namespace {name} created")),
                }
            }
        }
        Ok(())
    }

    /// In rounds, since what a webhook needs in order to start may be in the same stage as what it turns away.
    async fn apply_stage<'d>(
        &self,
        mut pending: Vec<&'d Desired>,
        survey: &Survey,
        inventory: &mut Inventory,
    ) -> Result<()> {
        let (started, mut errors, is_hopeless) = (Instant::now(), Vec::new(), Cell::new(false));
        while !pending.is_empty() {
            let attempt = |desired: &'d Desired| {
                let Desired { key, at, .. } = desired;
                let is_new = inventory.get(key).is_none_or(|entry| entry.fields.is_none());
                let at = at.clone().in_turn();
                async move { (desired, self.apply_one(desired, &at, survey.get(key), is_new).await) }
            };
            let attempts =
                stream::iter(std::mem::take(&mut pending)).take_while(|_| std::future::ready(!is_hopeless.get()));
            let noting = |(desired, result): &(&Desired, Result<(Action, Live)>)| match result {
                Ok((action, live)) => self.report.applied(desired, *action, live, self.desired.len()),
                Err(error) => is_hopeless.set(is_hopeless.get() || report::stops_all(error)),
            };
            let results: Vec<_> = attempts.map(attempt).buffer_unordered(AT_ONCE).inspect(noting).collect().await;
            let mut obstacle = None;
            for (desired, result) in results {
                match (result, inventory.get(&desired.key).cloned()) {
                    (Ok((_, live)), Some(entry)) => {
                        inventory.put(Entry { uid: Some(live.uid), fields: live.fields, ..entry })
                    }
                    (Ok(_), None) => {}
                    (Err(error), _)
                        if is_starting(&error) && started.elapsed() < WEBHOOK_PATIENCE && !is_hopeless.get() =>
                    {
                        obstacle = Some(format!("a webhook to admit {}: {error}", desired.key));
                        pending.push(desired);
                    }
                    (Err(error), _) => {
                        errors.push(self.report.failed(&desired.key, &desired.at.resource().api_version, error))
                    }
                }
            }
            if let Some(obstacle) = obstacle.filter(|_| errors.is_empty()) {
                self.surroundings.progress(format_args!("waiting for {obstacle}"));
                let _waiting = self.cluster.gate().waiting_for(obstacle);
                tokio::time::sleep((started.elapsed() / 2).clamp(Duration::from_millis(200), LONGEST_PAUSE)).await;
            } else {
                break;
            }
        }
        report::all_of(errors)
    }

    async fn apply_one(
        &self,
        desired: &Desired,
        at: &ObjectRef,
        live: Option<&Live>,
        is_new: bool,
    ) -> Result<(Action, Live)> {
        let applied = match live {
            Some(live) if !live.is_terminating => self.update(desired, at, live, is_new).await,
            _ => self.create(desired, at, live.is_some()).await,
        };
        at.cluster()
            .take_warnings()
            .iter()
            .for_each(|warning| self.surroundings.warn(&format!("Warning: {}: {warning}", desired.key)));
        let (action, object) = applied?;
        Ok((action, self.live(&desired.key, &object).await))
    }

    async fn create(&self, desired: &Desired, at: &ObjectRef, is_leaving: bool) -> Result<(Action, Value)> {
        match is_leaving {
            true => wait_until_gone(at, at.find().await?.filter(kubefn_core::object::is_terminating), None).await?,
            false => at.note_absent()?,
        }
        match self.send(desired, at, false).await {
            // Someone has made it since we looked.
            Err(error) if error.is_conflict() => {
                let live = self.live(&desired.key, &at.get().await?).await;
                self.obstacle(&desired.key, &live).map_or(Ok(()), Err)?;
                self.update(desired, at, &live, true).await
            }
            sent => Ok((Action::Created, sent?)),
        }
    }

    async fn update(&self, desired: &Desired, at: &ObjectRef, live: &Live, is_new: bool) -> Result<(Action, Value)> {
        let (manager, is_dry) = (marks::manager(self.spec), self.cluster.gate().policy.dry_run);
        let is_earlier = |entry: &Value| {
            let name = entry["manager"].text();
            let wrote_all =
                EARLIER_MANAGERS.contains(&name) || name.starts_with(MANAGER_PREFIX) || is_client_side(entry);
            wrote_all && name != manager && entry["subresource"].is_null()
        };
        if is_new
            && !is_dry
            && let Some(object) = at.find().await?
        {
            take_over(at, object, &manager, &is_earlier).await?;
        }
        match self.send(desired, at, true).await {
            Ok(object) if object.resource_version() == live.version && !is_dry => Ok((Action::Unchanged, object)),
            Err(error) if is_immutable(&error) && desired.recreates => {
                Ok((Action::Recreated, self.recreate(desired, at, error).await?))
            }
            Err(error) if is_immutable(&error) => {
                Err(format!("{error}. To delete and create it, use `recreate`").into())
            }
            sent => Ok((Action::Updated, sent?)),
        }
    }

    async fn recreate(&self, desired: &Desired, at: &ObjectRef, cause: Error) -> Result<Value> {
        let old = at.get().await?;
        if !self.spec.may_delete(&desired.key.group, &desired.key.kind) || marks::keep_annotation(&old).is_some() {
            return Err(cause.during("it is not recreated, since it may not be deleted"));
        }
        // Nothing is deleted for the sake of a manifest that would then be turned down. The server validates first.
        let mut rehearsal = at.collection.clone();
        rehearsal.cluster = self.cluster.for_bookkeeping();
        let manifest = serde_json::from_str(&desired.body).unwrap_or_default();
        match rehearsal.create(&manifest, &WriteOptions { dry_run: true, ..self.write_options() }).await {
            Err(error) if error.code() != Some(409) => return Err(error),
            _ => {}
        }
        let lingering = delete(at, &DeleteOptions { uid: Some(old.uid().into()), ..DeleteOptions::default() }).await?;
        wait_until_gone(at, lingering, None).await?;
        self.send(desired, at, false).await
    }

    fn write_options(&self) -> WriteOptions {
        let validation = Some(if self.spec.skip_validation { "Ignore" } else { "Strict" });
        WriteOptions { dry_run: false, field_manager: Some(marks::manager(self.spec)), validation }
    }

    async fn send(&self, desired: &Desired, at: &ObjectRef, force: bool) -> Result<Value> {
        let mut request =
            at.patch_request(PatchType::Apply, &Value::Null, &self.write_options())?.param("force", force);
        request.body = desired.body.clone().into();
        at.cluster().send(request).await?.json()
    }
}
