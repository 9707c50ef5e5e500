//! What an object's health means for a wait, which judges only what the sync has just applied.

use std::time::Duration;

use kubefn_cluster::Resource;
use kubefn_k8s::health::{Health, Status};
use kubefn_k8s::object::{Fields, condition};
use serde_json::Value;

use crate::key::Key;
use crate::marks;

/// The server's default for a Deployment's `progressDeadlineSeconds`.
const DEFAULT_PROGRESS_DEADLINE: u64 = 600;
/// For a controller that has not yet said anything of the new spec.
const UNSEEN_PATIENCE: Duration = Duration::from_secs(60);
/// New pods have metrics after a minute or so, and an autoscaler looks every 15 seconds.
const METRICS_PATIENCE: Duration = Duration::from_secs(120);
/// Many controllers report a failure before their first attempt, or before what they need has come.
const FIRST_MISS_PATIENCE: Duration = Duration::from_secs(10);

/// What a wait makes of one state of an object.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    /// There is nothing more to wait for.
    Settled,
    Waiting,
    /// It has failed, unless that changes within this time.
    Failing(Duration),
}

/// Whether there is nothing more to wait for. What is paused on purpose will get no further.
pub fn is_settled(status: Status) -> bool {
    matches!(status, Status::Healthy | Status::Suspended)
}

/// A digest of the part of the status that a failure is told by.
pub fn verdict_digest(key: &Key, object: &Value) -> String {
    if key.is("apps", "Deployment") {
        // Its counters move at once, while the condition still tells of the last rollout.
        return marks::digest(condition(object, "Progressing").unwrap_or(&Value::Null));
    }
    marks::digest(&object["status"])
}

/// Judges an object. `earlier_verdict` is its [`verdict_digest`] from before its spec was changed.
pub fn progress(
    key: &Key,
    object: &Value,
    health: &Health,
    earlier_verdict: Option<&str>,
) -> Progress {
    if is_settled(health.status) || is_for_no_node(key, object) {
        return Progress::Settled;
    }
    if health.status != Status::Degraded {
        return Progress::Waiting;
    }
    // Its last run says nothing of this release, and its next may be a year away.
    if key.is("batch", "CronJob") {
        return Progress::Settled;
    }
    let is_old = earlier_verdict.is_some_and(|digest| digest == verdict_digest(key, object));
    if is_old && !key.is("batch", "Job") {
        return Progress::Failing(time_to_react(key, object));
    }
    Progress::Failing(patience(key, object, health))
}

/// Whether it is a Kruise DaemonSet whose nodes are yet to come, which no wait would bring about.
fn is_for_no_node(key: &Key, object: &Value) -> bool {
    let status = &object["status"];
    key.is("apps.kruise.io", "DaemonSet")
        && status["desiredNumberScheduled"] == 0
        && status["observedGeneration"] == object["metadata"]["generation"]
}

fn time_to_react(key: &Key, object: &Value) -> Duration {
    if !key.is("apps", "Deployment") {
        return UNSEEN_PATIENCE;
    }
    let deadline = object["spec"]["progressDeadlineSeconds"].as_u64();
    Duration::from_secs(deadline.unwrap_or(DEFAULT_PROGRESS_DEADLINE))
}

fn patience(key: &Key, object: &Value, health: &Health) -> Duration {
    if key.is("autoscaling", "HorizontalPodAutoscaler") {
        let lacks_metrics = health.message.contains("Metric") || health.message.contains("metric");
        if lacks_metrics && !health.message.contains("missing request") {
            return METRICS_PATIENCE;
        }
        return FIRST_MISS_PATIENCE * 2;
    }
    let is_built_in = Resource::builtin_of_group(&key.group, &key.kind).is_some();
    let has_given_up = condition(object, "Stalled").is_some_and(|found| found["status"] == "True");
    if is_built_in || has_given_up {
        return Duration::ZERO;
    }
    FIRST_MISS_PATIENCE
}

/// The class of a claim that is pending, and that no pod has been scheduled for.
pub fn class_of_unused_claim<'a>(key: &Key, object: &'a Value) -> Option<&'a str> {
    let is_unused = key.is("", "PersistentVolumeClaim")
        && object["status"]["phase"] == "Pending"
        && object["spec"]["volumeName"].is_null()
        && object
            .annotation("volume.kubernetes.io/selected-node")
            .is_none();
    if !is_unused {
        return None;
    }
    object["spec"]["storageClassName"]
        .as_str()
        .filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decide::fixtures::key;

    fn judged(stored_key: &str, object: &Value, message: &str, is_old: bool) -> Progress {
        let key = key(stored_key);
        let health = Health {
            status: Status::Degraded,
            message: message.into(),
        };
        let digest = verdict_digest(&key, object);
        progress(&key, object, &health, is_old.then_some(&digest))
    }

    #[test]
    fn only_a_fresh_and_final_failure_ends_a_wait_at_once() {
        let object = json!({"spec": {"progressDeadlineSeconds": 8}, "status": {}});
        let autoscaler = "autoscaling:HorizontalPodAutoscaler:n:a";
        for (stored_key, message, is_old, seconds) in [
            ("apps:Deployment:n:a", "", false, 0),
            ("apps:Deployment:n:a", "", true, 8),
            ("batch:Job:n:a", "", true, 0),
            (autoscaler, "FailedGetResourceMetric", false, 120),
            (
                autoscaler,
                "FailedGetResourceMetric: missing request for cpu",
                false,
                20,
            ),
            ("cert-manager.io:Certificate:n:a", "", false, 10),
            ("cert-manager.io:Certificate:n:a", "", true, 60),
        ] {
            let expected = Progress::Failing(Duration::from_secs(seconds));
            assert_eq!(
                judged(stored_key, &object, message, is_old),
                expected,
                "{stored_key} {message}"
            );
        }
        assert_eq!(
            judged("batch:CronJob:n:a", &object, "", false),
            Progress::Settled
        );
    }

    #[test]
    fn a_kruise_daemon_set_without_nodes_is_not_waited_for() {
        let key = key("apps.kruise.io:DaemonSet:n:a");
        let health = Status::Progressing.because("");
        for (observed, expected) in [(2, Progress::Settled), (1, Progress::Waiting)] {
            let status = json!({"observedGeneration": observed, "desiredNumberScheduled": 0});
            let object = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(progress(&key, &object, &health, None), expected);
        }
    }
}
