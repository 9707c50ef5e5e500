//! Each function's role in `template.yaml`, held against the AWS calls that the function makes.

use std::collections::BTreeSet;

use kubefn_formats::{glob, yaml};
use kubefn_lab::Message;

use crate::account::*;
use crate::stacks::{CloudFormation, NEW};
use crate::support::*;
use crate::surroundings::*;

/// What Lambda itself does with a function's role.
const LAMBDAS_OWN: [&str; 5] = [
    "logs:*",
    "ec2:*",
    "sqs:ReceiveMessage",
    "sqs:DeleteMessage",
    "sqs:GetQueueAttributes",
];

/// The repository's `template.yaml`.
pub fn template() -> Value {
    let text = read_from_repository("template.yaml");
    yaml::parse(&text).unwrap()
}

/// Each action that the function's role allows where every option is on, with its resources as
/// JSON.
pub fn grants(function: &str) -> Vec<(String, String)> {
    let template = template();
    let role = &template["Resources"][format!("{function}Role")];
    let mut grants = Vec::new();
    let mut policies: Vec<&Value> = role["Properties"]["Policies"].list().iter().collect();
    if role["Properties"].get("ManagedPolicyArns").is_some() {
        policies.push(&template["Resources"]["SharedPolicy"]["Properties"]);
    }
    for policy in policies {
        for statement in policy["PolicyDocument"]["Statement"].list() {
            // An `Fn::If` has its condition, and then what holds if that is true.
            let statement = statement["Fn::If"].get(1).unwrap_or(statement);
            if statement["Effect"] != "Allow" {
                continue;
            }
            for action in one_or_many(&statement["Action"]) {
                grants.push((action.text().into(), statement["Resource"].to_string()));
            }
        }
    }
    grants
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(many) => many,
        one => std::slice::from_ref(one),
    }
}

/// The IAM action that a call needs.
fn action(call: &Message) -> String {
    let body = text(&call.body);
    let name = match (service(call), call.method()) {
        ("s3", "GET") => "GetObject",
        ("s3", "PUT") => "PutObject",
        ("eks", "GET") => "DescribeCluster",
        _ => match call.header("x-amz-target").split_once('.') {
            Some((_prefix, action)) => action,
            // A call in the query protocol starts with `Action=Name&`.
            None => body.split(['=', '&']).nth(1).unwrap(),
        },
    };
    // IAM has no actions of their own for batches.
    format!("{}:{}", service(call), name.trim_end_matches("Batch"))
}

/// The keys of the state's bucket that a grant's resources name, as globs.
fn granted_keys(resources: &str) -> Vec<&str> {
    let after_bucket = resources.split("${Bucket}/").skip(1);
    after_bucket
        .map(|rest| rest.split('"').next().unwrap())
        .collect()
}

/// The key of a call to the store, without its bucket.
fn key_of(call: &Message) -> &str {
    call.path().splitn(3, '/').nth(2).unwrap()
}

/// Asserts that the function's role allows the account's recorded calls, and no other actions.
///
/// `unseen` is granted for what a recording cannot show.
#[track_caller]
pub fn assert_role_fits(function: &str, account: &Account, unseen: &[&str]) {
    let grants = grants(function);
    let mut calls = account.take_calls();
    // An assumed role's calls are its own affair.
    calls.retain(|call| call.header("authorization").contains(kubefn_lab::AWS_KEY));
    // No policy can deny this one.
    calls.retain(|call| action(call) != "sts:GetCallerIdentity");

    let mut needed: BTreeSet<String> = calls.iter().map(action).collect();
    needed.extend(unseen.iter().map(ToString::to_string));
    let mut granted: BTreeSet<String> = grants.iter().map(|(action, _)| action.clone()).collect();
    granted.retain(|action| !LAMBDAS_OWN.iter().any(|own| glob::matches(own, action)));
    assert_eq!(granted, needed);

    calls.retain(|call| service(call) == "s3");
    for call in &calls {
        let is_allowed = grants.iter().any(|(granted, resources)| {
            let mut keys = granted_keys(resources).into_iter();
            *granted == action(call) && keys.any(|keys| glob::matches(keys, key_of(call)))
        });
        assert!(is_allowed, "{}", call.start);
    }
    assert_resources_are_narrow(function, &grants);
}

/// Only `schedule` keeps cursors and histories, and only Lambda's own actions may name any resource.
fn assert_resources_are_narrow(function: &str, grants: &[(String, String)]) {
    for (action, resources) in grants {
        assert!(
            resources != r#""*""# || action.starts_with("ec2:"),
            "{action} is granted on *"
        );
        for keys in granted_keys(resources) {
            let is_needed = function == "Schedule"
                || ["values/*", "once/*"].contains(&keys)
                || (function == "Events" && keys == "runs/*");
            assert!(is_needed, "{function} may {action} {keys}");
        }
    }
}

/// A command that uses every kind of cluster and the store, and a reference if it `may_refer`.
pub fn busy_command(may_refer: bool) -> Value {
    let eks = new_cluster(json!({}));
    let mut env = json!({});
    if may_refer {
        env["A"] = reference(&format!("ssm:{}", new_parameter("value"))).into();
    }
    json!({
        "clusters": [
            {"eks": eks},
            {"eks": eks, "roleArn": "arn:aws:iam::123456789012:role/other"},
            {"secret": new_secret(&LAB.kubeconfig().to_string())},
        ],
        "env": env,
        "rhai": r#"store::set("a", kube::get("ns", "default").kind)"#,
    })
}

#[test]
fn run_has_what_it_needs_and_no_more() {
    let account = Account::new();
    let deployment = account.deployment(json!({}));
    let mut command = busy_command(false);
    command["idempotencyKey"] = "key".into();
    deployment.start("run").invoke(&command).unwrap().result();

    assert_role_fits("Run", &account, &["s3:ListBucket", "sqs:SendMessage"]);
    let asynchronous = &template()["Resources"]["RunOnce"]["Properties"];
    assert_eq!(asynchronous["MaximumRetryAttempts"], 0);
}

#[test]
fn stack_has_what_it_needs_and_no_more() {
    let account = Account::new();
    let deployment = account.deployment(json!({}));
    let properties = json!({"OnCreate": busy_command(true)});
    CloudFormation::new(&deployment).succeeds("Create", "Custom::KubefnRun", &properties, NEW);

    assert_role_fits("Stack", &account, &["s3:ListBucket"]);
}

#[test]
fn schedule_has_what_it_needs_and_no_more() {
    let account = Account::new();
    let queue = block_on(new_queue(&moto()));
    let schedules = json!([{"name": "a", "every": "1m", "run": busy_command(true)}]);
    let deployment = account
        .deployment(json!({"schedules": schedules}))
        .with("KUBEFN_QUEUE", &queue);
    let function = deployment.start("schedule");
    tick(&function, "00:00");
    let wake_ups = json!({"Records": block_on(receive(&moto(), &queue))});
    let answer = function.invoke(&wake_ups).unwrap().result();
    assert_eq!(runs(&answer), ["a 00:00 succeeded"]);

    let unseen = ["s3:ListBucket", "sqs:ChangeMessageVisibility"];
    assert_role_fits("Schedule", &account, &unseen);
}
