//! OpenKruise's workloads and jobs.

use serde_json::Value;

use super::Health;
use super::Status::*;
use super::conditions::Conditions;
use super::workloads::{
    self, if_below, if_paused, if_unobserved, rolled_out, updates_on_delete, wanted_replicas,
};
use crate::object::Fields;

/// The types of condition by which a workload reports that it cannot make or update pods.
const FAILURES: [&str; 4] = [
    "FailedScale",
    "FailedUpdate",
    "FailedCreatePod",
    "FailedUpdatePod",
];

/// The rule for CloneSets and Advanced StatefulSets.
pub fn replicated(object: &Value) -> Health {
    if_paused(update_setting(object, "paused"))
        .or_else(|| if_unobserved(object))
        .unwrap_or_else(|| by_replica_counts(object))
}

fn by_replica_counts(object: &Value) -> Health {
    let wanted = wanted_replicas(object);
    let target = wanted.max(object["status"]["replicas"].int());
    let Some(lacking) = if_below(object, finished_pods_counter(object), target) else {
        return rolled_out();
    };
    // A failure condition can outlive its cause, so it counts only while pods are lacking.
    Conditions::of(object)
        .if_true(&FAILURES, Degraded)
        .or_else(|| if_held_by_partition(object, "updatedReplicas", wanted))
        .unwrap_or(lacking)
}

/// The counter in the status that says how many pods are as they should be.
fn finished_pods_counter(object: &Value) -> &'static str {
    if updates_on_delete(object) {
        // Nothing will update the pods, so old ones count.
        "readyReplicas"
    } else if object["status"]["updatedAvailableReplicas"].is_null() {
        // Older controllers count ready pods, but not available ones.
        "updatedReadyReplicas"
    } else {
        "updatedAvailableReplicas"
    }
}

/// The rule for Advanced DaemonSets, which add pausing and a partition to the built-in kind.
pub fn daemon_set(object: &Value) -> Health {
    let desired = object["status"]["desiredNumberScheduled"].int();
    if_paused(update_setting(object, "paused"))
        .or_else(|| if_unobserved(object))
        .or_else(|| if_held_by_partition(object, "updatedNumberScheduled", desired))
        .or_else(|| if_without_nodes(desired))
        .unwrap_or_else(|| workloads::daemon_set(object))
}

/// Unlike the built-in kind, this one is not healthy to Argo CD until it has a pod.
fn if_without_nodes(desired: i64) -> Option<Health> {
    if desired > 0 {
        return None;
    }
    Some(Progressing.because("no node is to run it"))
}

/// A setting of the update strategy, which some kinds and versions nest under `rollingUpdate`.
fn update_setting<'a>(object: &'a Value, key: &str) -> &'a Value {
    let strategy = &object["spec"]["updateStrategy"];
    strategy.get(key).unwrap_or(&strategy["rollingUpdate"][key])
}

/// How many of `total` pods keep the old revision: a count, or a percentage that is rounded up.
fn partition(object: &Value, total: i64) -> i64 {
    let partition = update_setting(object, "partition");
    if let Some(digits) = partition.text().strip_suffix('%')
        && let Ok(percent) = digits.parse::<i64>()
    {
        return total.saturating_mul(percent).saturating_add(99) / 100;
    }
    partition.int()
}

/// Suspended once an update has gone as far as its partition allows, and no further.
fn if_held_by_partition(object: &Value, updated_counter: &str, total: i64) -> Option<Health> {
    let held = partition(object, total);
    let allowed = total.saturating_sub(held);
    let updated = object["status"][updated_counter].int();
    if held <= 0 || updated < allowed || updated >= total {
        return None;
    }
    let message = format!("held by the partition with {updated} of {total} pods updated");
    Some(Suspended.because(message))
}

/// The rule for BroadcastJobs, which run one pod on each node.
pub fn broadcast_job(object: &Value) -> Health {
    let status = &object["status"];
    let desired = status["desired"].int();
    let succeeded = status["succeeded"].int();
    let failed = status["failed"].int();
    let is_paused = object["spec"]["paused"] == true;
    // With this policy the phase stays `running`, to serve nodes that join later.
    let never_completes = object["spec"]["completionPolicy"]["type"] == "Never";

    let verdict = match status["phase"].text() {
        "failed" => Degraded,
        "completed" if failed > 0 => Degraded,
        "completed" => Healthy,
        phase if phase == "paused" || is_paused => Suspended,
        "running" if never_completes && succeeded >= desired => Healthy,
        _ => Progressing,
    };
    verdict.because(format!(
        "of {desired} pods, {succeeded} succeeded and {failed} failed"
    ))
}

/// The rule for AdvancedCronJobs.
pub fn cron_job(object: &Value) -> Health {
    if let Some(paused) = if_paused(&object["spec"]["paused"]) {
        return paused;
    }
    let status = &object["status"];
    if status.is_null() {
        Progressing.because("no status yet")
    } else if status["active"].list().is_empty() {
        Healthy.because("waiting for the next run")
    } else {
        Progressing.because("a job is running")
    }
}

#[cfg(test)]
mod tests {
    use crate::health::Status::*;
    use crate::health::tests::check;

    #[test]
    fn an_update_stops_at_its_partition() {
        let with = |strategy, status| {
            format!(
                "spec: {{replicas: 4, updateStrategy: {{{strategy}}}}}, \
                 status: {{observedGeneration: 1, {status}}}"
            )
        };
        check(
            "apps.kruise.io/v1alpha1",
            "CloneSet",
            &[
                ("", Progressing),
                (
                    &with(
                        "partition: 2",
                        "updatedReplicas: 4, updatedAvailableReplicas: 4",
                    ),
                    Healthy,
                ),
                (&with("partition: 2", "updatedReplicas: 1"), Progressing),
                (&with("partition: 60%", "updatedReplicas: 1"), Suspended),
                (&with("rollingUpdate: {paused: true}", ""), Suspended),
                (&with("type: OnDelete", "readyReplicas: 4"), Healthy),
                (&with("", "conditions: [FailedScale=True]"), Degraded),
            ],
        );
        let starting = "desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberUnavailable: 3";
        check(
            "apps.kruise.io/v1alpha1",
            "DaemonSet",
            &[
                (&with("", starting), Progressing),
                (&with("", "desiredNumberScheduled: 0"), Progressing),
                (
                    &with("rollingUpdate: {partition: 3}", "desiredNumberScheduled: 3"),
                    Suspended,
                ),
            ],
        );
    }

    #[test]
    fn jobs_follow_their_phase() {
        check(
            "apps.kruise.io/v1alpha1",
            "BroadcastJob",
            &[
                (
                    "status: {phase: running, desired: 2, succeeded: 1}",
                    Progressing,
                ),
                (
                    "status: {phase: completed, desired: 2, succeeded: 2}",
                    Healthy,
                ),
                (
                    "status: {phase: completed, desired: 2, succeeded: 1, failed: 1}",
                    Degraded,
                ),
                (
                    "spec: {completionPolicy: {type: Never}}, \
                     status: {phase: running, desired: 2, succeeded: 2}",
                    Healthy,
                ),
            ],
        );
        check(
            "apps.kruise.io/v1alpha1",
            "AdvancedCronJob",
            &[
                ("status: {type: Job}", Healthy),
                ("status: {active: [{}]}", Progressing),
                ("spec: {paused: true}", Suspended),
            ],
        );
    }
}
