//! `Custom::KubefnSync`, and the CDK provider's types.

use std::path::Path;

use crate::account::*;
use crate::helm_sources::chart_repository;
use crate::programs::WORKLOAD;
use crate::stacks::{CloudFormation, NEW};
use crate::support::*;
use crate::surroundings::*;
use crate::sync::*;
use crate::sync_sources::*;

const SYNC: &str = "Custom::KubefnSync";
const MANIFEST: &str = "Custom::AWSCDK-EKS-KubernetesResource";
const PATCH: &str = "Custom::AWSCDK-EKS-KubernetesPatch";
const OBJECT_VALUE: &str = "Custom::AWSCDK-EKS-KubernetesObjectValue";
const HELM_CHART: &str = "Custom::AWSCDK-EKS-HelmChart";

/// The properties of a manifest that prunes, with a ConfigMap for each letter of `names`.
fn manifest(bench: &Bench, names: &str) -> Value {
    let mut objects = maps(names);
    for object in objects.as_array_mut().unwrap() {
        object["metadata"]["namespace"] = bench.namespace.as_str().into();
    }
    json!({
        "ClusterName": "lab",
        "Manifest": objects.to_string(),
        "PruneLabel": "aws.cdk.eks/prune-c8",
    })
}

fn overwriting(bench: &Bench, names: &str) -> Value {
    with(manifest(bench, names), json!({"Overwrite": "True"}))
}

#[test]
fn a_sync_lives_as_long_as_its_resource() {
    let bench = Bench::new();
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let password = reference(&format!("ssm-secure:{}", new_parameter("s3cret")));
    let holding = |name: &str| {
        json!({
            "Namespace": bench.namespace,
            "Manifests": config_map(name, &password).to_string(),
            "Wait": "true",
        })
    };

    let created = stack.succeeds("Create", SYNC, &holding("a"), NEW);
    stack.succeeds("Update", SYNC, &holding("b"), &created);
    assert_eq!(bench.config_maps(), "b=s3cret");

    let not_text = json!({"Manifests": maps("a")});
    stack.fails("Update", SYNC, &not_text, &created, "YAML text");

    stack.succeeds("Delete", SYNC, &holding("b"), &created);
    assert_eq!(bench.config_maps(), "");
}

#[test]
fn a_manifests_delete_removes_only_what_is_still_its_own() {
    let bench = Bench::prepared();
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);

    // What was there before a failed Create stays, even if it was adopted. `X` is no valid name.
    for (properties, cause) in [
        (manifest(&bench, "ac"), "already exists"),
        (overwriting(&bench, "acX"), "invalid"),
    ] {
        let failed = stack.fails("Create", MANIFEST, &properties, NEW, cause);
        stack.succeeds("Delete", MANIFEST, &properties, &failed);
        assert_eq!(bench.config_maps(), "a=1 b=1");
    }

    // Without a prune label, `e` is let go and not deleted.
    let old = stack.succeeds("Create", MANIFEST, &manifest(&bench, "cde"), NEW);
    let not_pruning = with(manifest(&bench, "cd"), json!({"PruneLabel": null}));
    stack.succeeds("Update", MANIFEST, &not_pruning, &old);

    // A rename that is rolled back gives the objects back.
    let renamed = overwriting(&bench, "cd");
    let successor = stack.succeeds("Create", MANIFEST, &renamed, NEW);
    stack.succeeds("Delete", MANIFEST, &renamed, &successor);
    assert_eq!(bench.config_maps(), "a=1 b=1 c=1 d=1 e=1");

    // Once another resource has taken `d`, only `c` is the old one's to delete.
    stack.succeeds("Create", MANIFEST, &overwriting(&bench, "d"), NEW);
    stack.succeeds("Delete", MANIFEST, &manifest(&bench, "cd"), &old);
    assert_eq!(bench.config_maps(), "a=1 b=1 d=1 e=1");
}

#[test]
fn a_migration_that_is_tried_again_gives_nothing_back_to_its_first_attempt() {
    let bench = Bench::prepared();
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let migrating = with(overwriting(&bench, "a"), json!({"Migrating": true}));

    // The resource is retained, so the first attempt's rollback sends no Delete.
    stack.succeeds("Create", MANIFEST, &migrating, NEW);
    let second = stack.succeeds("Create", MANIFEST, &migrating, NEW);
    stack.succeeds("Delete", MANIFEST, &manifest(&bench, "a"), &second);
    assert_eq!(bench.config_maps(), "b=1");
}

#[test]
fn a_manifests_delete_succeeds_when_the_crd_is_gone() {
    let bench = Bench::new();
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let holding =
        |object: Value| json!({"ClusterName": "lab", "Manifest": json!([object]).to_string()});
    let group = format!("{}.example.com", bench.namespace);
    let crd = holding(definition(&group, &["v1"]));
    let custom_object = holding(thing(&format!("{group}/v1"), "a"));

    let crd_created = stack.succeeds("Create", MANIFEST, &crd, NEW);
    let object_created = stack.succeeds("Create", MANIFEST, &custom_object, NEW);
    bench.real(&format!("delete crd things.{group}"), "");
    stack.succeeds("Delete", MANIFEST, &crd, &crd_created);
    stack.succeeds("Delete", MANIFEST, &custom_object, &object_created);
}

#[test]
fn a_patch_is_restored_and_a_value_is_waited_for() {
    let bench = Bench::prepared();
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let patching = json!({
        "ClusterName": "lab",
        "ResourceName": "configmap/a",
        "ResourceNamespace": bench.namespace,
        "ApplyPatchJson": r#"{"data": {"v": "2"}}"#,
        "RestorePatchJson": r#"{"data": {"v": "1"}}"#,
    });
    let reading = json!({
        "ClusterName": "lab",
        "ObjectType": "cm",
        "ObjectName": "a",
        "ObjectNamespace": bench.namespace,
        "JsonPath": ".data.v",
        "TimeoutSeconds": "1",
    });

    let patched = stack.succeeds("Create", PATCH, &patching, NEW);
    let read = stack.succeeds("Create", OBJECT_VALUE, &reading, NEW);
    assert_eq!(read["Data"]["Value"], "2");
    stack.succeeds("Delete", PATCH, &patching, &patched);
    assert_eq!(bench.config_maps(), "a=1 b=1");

    bench.real("delete cm a", "");
    stack.succeeds("Delete", PATCH, &patching, &patched);
    stack.fails("Create", PATCH, &patching, NEW, "not found");
    stack.fails(
        "Create",
        OBJECT_VALUE,
        &reading,
        NEW,
        "still does not exist",
    );
}

#[test]
fn a_chart_is_installed_by_the_real_helm_on_eks() {
    let bench = Bench::new();
    let deployment = Account::new().deployment(json!({}));
    let properties = json!({
        "ClusterName": new_cluster(json!({})),
        "Release": "app",
        "Namespace": bench.namespace,
        "Values": r#"{"v": "$(x)"}"#,
        "ChartAssetURL": uploaded(packed(&CHART, "tar cz chart")),
        "CreateNamespace": "true",
        "Wait": "false",
        "Atomic": "true",
    });
    if !Path::new("/usr/bin/helm").exists() {
        let without_helm = CloudFormation::new(&deployment);
        without_helm.fails("Create", HELM_CHART, &properties, NEW, "ToolsLayer");
    }

    let deployment = with_tools(deployment);
    let stack = CloudFormation::new(&deployment);
    let created = stack.succeeds("Create", HELM_CHART, &properties, NEW);
    assert_eq!(bench.config_maps(), "chart=$(x)");

    // The second Delete finds no release, and succeeds too.
    stack.succeeds("Delete", HELM_CHART, &properties, &created);
    stack.succeeds("Delete", HELM_CHART, &properties, &created);
    assert_eq!(bench.config_maps(), "");
}

#[test]
fn a_manifest_may_have_hook_annotations_and_generated_names() {
    let bench = Bench::new();
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let metadata =
        json!({"metadata": {"name": null, "generateName": "run-", "namespace": bench.namespace}});
    let hook = annotated(
        with(config_map("", "1"), metadata),
        "helm.sh/hook",
        "pre-install",
    );
    let properties = with(
        manifest(&bench, ""),
        json!({"Manifest": json!([hook, hook]).to_string()}),
    );

    let created = stack.succeeds("Create", MANIFEST, &properties, NEW);
    let both = bench.config_maps();
    assert_eq!(both.matches("run-").count(), 2);
    stack.succeeds("Update", MANIFEST, &properties, &created);
    assert_eq!(bench.config_maps(), both);
    stack.succeeds("Delete", MANIFEST, &properties, &created);
    assert_eq!(bench.config_maps(), "");
}

#[test]
fn a_secret_in_values_is_resolved_before_rendering_and_stays_masked() {
    let bench = Bench::new();
    let deployment = with_tools(Deployment::new(json!({})));
    deployment.write(CHART[0].0, CHART[0].1);
    deployment.write(
        "chart/templates/a.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n\
         data: {v: {{ .Values.password | b64enc }} }\n\
         {{ if .Values.fail }}{{ fail .Values.password }}{{ end }}",
    );
    let password = reference(&format!("ssm-secure:{}", new_parameter("s3cret")));
    let stack = CloudFormation::new(&deployment);
    let properties = |fail: bool| {
        json!({
            "Namespace": bench.namespace,
            "Manifests": {"path": "chart"},
            "Values": json!({"password": password, "fail": fail}).to_string(),
        })
    };

    let created = stack.succeeds("Create", SYNC, &properties(false), NEW);
    assert_eq!(bench.config_maps(), "a=czNjcmV0");
    stack.fails("Update", SYNC, &properties(true), &created, "): ***");
}

#[test]
fn a_slow_chart_fails_in_time_and_does_not_wedge_the_rollback() {
    let bench = Bench::new();
    let deployment = with_tools(Account::new().deployment(json!({})));
    let stack = CloudFormation::new(&deployment);
    let chart = uploaded(packed(
        &[CHART[0], ("chart/templates/a.yaml", WORKLOAD)],
        "tar cz chart",
    ));
    let with_replicas = |replicas: u32| {
        json!({
            "ClusterName": "lab",
            "Release": "app",
            "Namespace": bench.namespace,
            "ChartAssetURL": chart,
            "Values": json!({"replicas": replicas}).to_string(),
            "Wait": "true",
            "Timeout": "900s",
            "ServiceTimeout": "25",
        })
    };
    let created = stack.succeeds("Create", HELM_CHART, &with_replicas(0), NEW);
    stack.fails(
        "Update",
        HELM_CHART,
        &with_replicas(1),
        &created,
        "update Deployment",
    );
    assert_eq!(bench.revisions(), "deployed failed");
    stack.succeeds("Update", HELM_CHART, &with_replicas(0), &created);
}

#[test]
fn a_stacks_command_may_be_a_release() {
    let bench = Bench::new();
    let deployment = with_tools(Deployment::new(json!({})));
    let stack = CloudFormation::new(&deployment);
    let chart = json!({"repo": chart_repository(), "name": "demo"});
    let properties = json!({
        "OnCreate": {"namespace": bench.namespace, "helm": {"release": "r", "chart": chart, "wait": "true"}},
        "OnDelete": {"namespace": bench.namespace, "helm": {"release": "r", "delete": "true"}},
    });
    let created = stack.succeeds("Create", "Custom::KubefnRun", &properties, NEW);
    assert_eq!(bench.config_maps(), "a=2.0.0");
    stack.succeeds("Delete", "Custom::KubefnRun", &properties, &created);
    assert_eq!(bench.config_maps(), "");
}
