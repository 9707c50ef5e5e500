//! HorizontalPodAutoscalers, KEDA and Karpenter.

use serde_json::Value;

use super::Health;
use super::Status::*;
use super::conditions::{Conditions, explained, if_stale, readiness};
use crate::object::Fields;

/// `autoscaling/v1` has no field for conditions, so they are kept in this annotation as JSON.
const V1_CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

/// The rule for HorizontalPodAutoscalers.
pub fn horizontal(object: &Value) -> Health {
    let Some(annotation) = object.annotation(V1_CONDITIONS) else {
        return by_ability_to_scale(Conditions::of(object));
    };
    match serde_json::from_str::<Vec<Value>>(annotation) {
        Ok(conditions) => by_ability_to_scale(Conditions { all: &conditions }),
        Err(error) => Unknown.because(format!("cannot read {V1_CONDITIONS}: {error}")),
    }
}

fn by_ability_to_scale(conditions: Conditions) -> Health {
    if let Some(failure) = conditions.all.iter().find(|found| stops_scaling(found)) {
        return explained(Degraded, failure);
    }
    conditions
        .if_true(&["AbleToScale", "ScalingLimited"], Healthy)
        .unwrap_or_else(|| Progressing.because("not yet able to scale"))
}

/// Whether the condition says that the autoscaler cannot reach its target or its metrics.
fn stops_scaling(condition: &Value) -> bool {
    match (condition["type"].text(), condition["reason"].text()) {
        ("AbleToScale", "FailedGetScale" | "FailedUpdateScale") => true,
        ("ScalingActive", "FailedComputeMetricsReplicas" | "InvalidSelector") => true,
        ("ScalingActive", reason) => reason.starts_with("FailedGet") && reason.ends_with("Metric"),
        _ => false,
    }
}

/// The rule for KEDA's ScaledObjects and ScaledJobs.
pub fn keda(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    conditions
        .if_false(&["Ready"], Degraded)
        // With only some of its triggers failing, Ready is Unknown.
        .or_else(|| conditions.if_reason("Ready", &["PartialTriggerError"], Degraded))
        // Fallback means that a trigger is failing, and a fixed replica count stands in for it.
        .or_else(|| conditions.if_true(&["Fallback"], Degraded))
        .or_else(|| conditions.if_true(&["Paused"], Suspended))
        .unwrap_or_else(|| readiness(object))
}

/// The rule for Karpenter's NodeClaims.
pub fn node_claim(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    if_stale(object, "Ready")
        .or_else(|| conditions.if_true(&["Disrupting"], Suspended))
        .or_else(|| conditions.if_false(&["Launched", "Registered", "Initialized"], Degraded))
        .unwrap_or_else(|| conditions.verdict("Ready"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::tests::check;

    #[test]
    fn an_autoscaler_needs_its_target_and_its_metrics() {
        check(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            &[
                ("", Progressing),
                (
                    "status: {conditions: [AbleToScale=True, ScalingActive=False/ScalingDisabled]}",
                    Healthy,
                ),
                (
                    "status: {conditions: [AbleToScale=True, \
                     ScalingActive=False/FailedGetPodsMetric]}",
                    Degraded,
                ),
            ],
        );
        let annotated = |json| format!("metadata: {{annotations: {{{V1_CONDITIONS}: '{json}'}}}}");
        check(
            "autoscaling/v1",
            "HorizontalPodAutoscaler",
            &[
                (
                    &annotated(r#"[{"type": "AbleToScale", "status": "True"}]"#),
                    Healthy,
                ),
                (&annotated("["), Unknown),
            ],
        );
    }

    #[test]
    fn keda_and_karpenter_qualify_readiness() {
        check(
            "keda.sh/v1alpha1",
            "ScaledObject",
            &[
                ("status: {conditions: [Ready=True, Active=False]}", Healthy),
                (
                    "status: {conditions: [Ready=True, Fallback=True]}",
                    Degraded,
                ),
                ("status: {conditions: [Ready=True, Paused=True]}", Suspended),
                ("status: {conditions: [Ready=Unknown]}", Progressing),
                (
                    "status: {conditions: [Ready=Unknown/PartialTriggerError]}",
                    Degraded,
                ),
            ],
        );
        check(
            "karpenter.sh/v1",
            "NodeClaim",
            &[
                ("status: {conditions: [Launched=True]}", Progressing),
                ("status: {conditions: [Launched=False]}", Degraded),
                (
                    "status: {conditions: [Ready=True, Disrupting=True]}",
                    Suspended,
                ),
            ],
        );
    }
}
