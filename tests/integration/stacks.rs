//! The `stack` function, answering a stand-in for CloudFormation's presigned URL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use kubefn_formats::text::from_base64;
use kubefn_formats::yaml;
use kubefn_lab::{Function, Message};

use crate::account::*;
use crate::support::*;
use crate::surroundings::*;

/// Its escapes must reach the bucket as they are, or the signature would not match.
const PRESIGNED_TARGET: &str = "/a%7Cb?X-Amz-Signature=c%2Bd";
const RUN: &str = "Custom::KubefnRun";
/// Stands for the last reply about a resource that has had none.
pub const NEW: &Value = &Value::Null;

/// Sends requests to a `stack` function, and takes its replies as CloudFormation's bucket does.
pub struct CloudFormation {
    pub function: Function,
    url: String,
    replies: Receiver<Message>,
}

impl CloudFormation {
    /// Its bucket turns each first attempt down, so every reply needs a retry.
    pub fn new(deployment: &Deployment) -> Self {
        let (sender, replies) = channel();
        let is_retry = AtomicBool::new(false);
        let bucket = kubefn_lab::serve(move |request| {
            let is_taken = is_retry.fetch_not(Ordering::Relaxed) && sender.send(request).is_ok();
            let status = if is_taken { 200 } else { 503 };
            Some(Message::response(status, ""))
        });
        Self {
            function: deployment.start("stack"),
            url: bucket.unwrap() + PRESIGNED_TARGET,
            replies,
        }
    }

    /// A new request. `after` is the last reply about this resource, or [`NEW`].
    pub fn request(&self, verb: &str, kind: &str, properties: &Value, after: &Value) -> Value {
        let mut properties = as_text(properties);
        properties["ServiceToken"] = "arn".into();
        json!({
            "RequestType": verb,
            "ResponseURL": self.url,
            "StackId": "stack",
            "RequestId": unique("r"),
            "ResourceType": kind,
            "LogicalResourceId": "Thing",
            "PhysicalResourceId": after["PhysicalResourceId"],
            "ResourceProperties": properties,
        })
    }

    /// Invokes the function, and gives the reply that reached the bucket.
    pub fn deliver(&self, request: &Value) -> Value {
        self.function.invoke(request).unwrap().result();
        let reply = self.replies.try_recv().unwrap();
        assert_eq!(reply.method(), "PUT");
        assert_eq!(reply.target(), PRESIGNED_TARGET);
        assert_eq!(reply.header("content-type"), "");
        assert!(reply.body.len() <= 4096);
        assert!(!self.function.log().contains("Signature"));
        serde_json::from_slice(&reply.body).unwrap()
    }

    /// Delivers a new request, whose reply must be `SUCCESS`.
    #[track_caller]
    pub fn succeeds(&self, verb: &str, kind: &str, properties: &Value, after: &Value) -> Value {
        let reply = self.deliver(&self.request(verb, kind, properties, after));
        assert_eq!(reply["Status"], "SUCCESS", "{}", reply["Reason"].text());
        reply
    }

    /// Delivers a new request, whose reply must be `FAILED` and name the cause.
    #[track_caller]
    pub fn fails(
        &self,
        verb: &str,
        kind: &str,
        properties: &Value,
        after: &Value,
        cause: &str,
    ) -> Value {
        let reply = self.deliver(&self.request(verb, kind, properties, after));
        assert_eq!(reply["Status"], "FAILED");
        assert_contains(reply["Reason"].text(), cause);
        reply
    }
}

/// CloudFormation sends each boolean and each number as a string.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name, as_text(field)))
            .collect(),
        Value::Null | Value::String(_) => value.clone(),
    }
}

#[test]
fn each_step_runs_its_command_once() {
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let says = |word: &str| json!({"shell": format!("echo {word} | tee -a $LOG"), "check": "true"});
    let properties = json!({
        "OnCreate": says("create"),
        "OnDelete": says("delete"),
        "NoEcho": "true",
        "Trigger": "1",
    });

    let request = stack.request("Create", RUN, &properties, NEW);
    let created = stack.deliver(&request);
    assert_eq!(created["Data"]["Result"], "create");
    assert_eq!(created["NoEcho"], true);
    let repeated = stack.deliver(&request);
    assert_eq!(repeated, created);

    let updated = stack.succeeds("Update", RUN, &properties, &created);
    assert_eq!(updated["PhysicalResourceId"], created["PhysicalResourceId"]);

    let cancelled = json!({"PhysicalResourceId": "stack-Thing-MADEUP"});
    stack.succeeds("Delete", RUN, &properties, &cancelled);
    stack.succeeds("Delete", RUN, &properties, &created);
    assert_eq!(deployment.log(), ["create", "create", "delete"]);
}

#[test]
fn every_failure_is_answered_in_time_with_its_cause() {
    let deployment = Deployment::new(json!({}));
    let mut stack = CloudFormation::new(&deployment);
    let on_create = |script: &str| {
        json!({
            "OnCreate": {"shell": script},
            "OnDelete": {"shell": "echo deleted >> $LOG"},
        })
    };

    let noisy = on_create(r#"yes 'é"' | head -c 20000 >&2; echo the cause >&2; exit 1"#);
    let failed = stack.fails("Create", RUN, &noisy, NEW, "the cause");
    stack.succeeds("Delete", RUN, &noisy, &failed);
    assert!(deployment.log().is_empty());

    let long = stack.succeeds("Create", RUN, &on_create("yes | head -c 20000"), NEW);
    assert_contains(long["Data"]["Result"].text(), "was cut");

    let misspelt = json!({"OnDelete": {"kubectll": "x"}});
    stack.fails("Create", RUN, &misspelt, NEW, "kubectll");
    stack.fails("Create", "Custom::Other", &json!({}), NEW, "not supported");

    stack.function.timeout = Duration::from_secs(6);
    let slow = on_create("echo so far >&2; sleep 600");
    stack.fails("Create", RUN, &slow, NEW, "so far");
}

#[test]
fn delete_succeeds_only_when_the_cluster_is_known_to_be_gone() {
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let on_delete =
        |cluster: Value| json!({"OnDelete": {"cluster": cluster, "kubectl": "delete cm a"}});
    let created = stack.succeeds("Create", RUN, &json!({}), NEW);

    let unknown_to_aws = json!({"eks": "absent"});
    stack.succeeds("Delete", RUN, &on_delete(unknown_to_aws), &created);
    let not_listening = cluster(&LAB.kubeconfig_via("https://127.0.0.1:9"));
    stack.fails(
        "Delete",
        RUN,
        &on_delete(not_listening),
        &created,
        "refused",
    );
    let no_secret = json!({"secret": "absent"});
    stack.fails(
        "Delete",
        RUN,
        &on_delete(no_secret),
        &created,
        "ClusterUnreachable",
    );

    let as_nobody = cluster(&kubeconfig_with(json!({}), json!({"as": "nobody"})));
    stack.fails("Delete", RUN, &on_delete(as_nobody), &created, "Forbidden");
}

#[test]
fn the_log_counts_a_resources_changes_and_is_an_error_only_if_the_reply_is() {
    let bench = Bench::new();
    let deployment = Deployment::new(json!({}));
    let stack = CloudFormation::new(&deployment);
    let properties = json!({
        "OnCreate": {"namespace": bench.namespace, "kubectl": "create cm a"},
        "OnDelete": {"cluster": {"eks": "absent"}, "kubectl": "delete cm a"},
    });

    let created = stack.succeeds("Create", RUN, &properties, NEW);
    let logged = logged_ending(&stack.function);
    assert_eq!(logged, json!(["INFO", "kubectl", 0, null, 1]));

    stack.fails("Update", RUN, &properties, &created, "already exists");
    let logged = logged_ending(&stack.function);
    assert_eq!(logged, json!(["ERROR", "kubectl", 1, "CommandFailed", 0]));

    stack.succeeds("Delete", RUN, &properties, &created);
    assert_eq!(logged_ending(&stack.function)[0], "INFO");
}

#[test]
fn the_example_stack_and_rbac_work() {
    the_example_stack_makes_its_namespace();
    the_example_rbac_gives_a_working_token();
}

fn the_example_stack_makes_its_namespace() {
    let account = Account::new();
    let deployment = account.deployment(json!({}));
    let stack = CloudFormation::new(&deployment);
    let namespace = unique("t");
    let template = read_from_repository("infra/stacks/namespace.yaml")
        .replace("{Ref: Cluster}", &new_cluster(json!({})))
        .replace("{Ref: Namespace}", &namespace);
    let mut properties = yaml::parse(&template).unwrap()["Resources"]["Team"]["Properties"].take();
    properties["ServiceTimeout"] = "300".into();

    let created = stack.succeeds("Create", RUN, &properties, NEW);
    let path = format!("/api/v1/namespaces/{namespace}");
    let in_cluster = LAB.api().unwrap().get(&path).unwrap();
    assert_eq!(created["Data"]["Result"], in_cluster.uid());
    stack.succeeds("Delete", RUN, &properties, &created);
}

fn the_example_rbac_gives_a_working_token() {
    let bench = Bench::new();
    let rbac = read_from_repository("infra/rbac.yaml").replace("kube-system", &bench.namespace);
    bench.real("apply -f -", &rbac);
    bench.real("wait secret/kubefn-token --for=jsonpath={.data.token}", "");
    let encoded = bench.real("get secret kubefn-token -o jsonpath={.data.token}", "");
    let token = text(&from_base64(&encoded).unwrap());

    let kubeconfig = kubeconfig_with(json!({}), json!({"token": token}));
    let command = json!({"cluster": cluster(&kubeconfig), "kubectl": "get nodes"});
    bench.run(command).result();
}
