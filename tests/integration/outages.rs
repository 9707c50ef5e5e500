//! A failure is never silent, and an outage of the store loses no record.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use kubefn_lab::Message;

use crate::events::bus;
use crate::stacks::{CloudFormation, NEW};
use crate::support::*;
use crate::surroundings::*;

/// Several times as long as a request to the store is retried.
const OUTAGE: Duration = Duration::from_secs(5);

/// A deployment whose store fails for a while, from the first line in its `$LOG` on.
fn with_outage(sections: Value) -> Deployment {
    let deployment = Deployment::new(sections);
    let log = deployment.module.path().join("log");
    let began = Mutex::new(None);
    let store = kubefn_lab::serve(move |request| {
        let has_run = log.metadata().is_ok_and(|log| log.len() > 0);
        if has_run
            && began
                .lock()
                .unwrap()
                .get_or_insert_with(Instant::now)
                .elapsed()
                < OUTAGE
        {
            return Some(Message::response(503, ""));
        }
        request.send(LAB.minio_port).ok()
    });
    deployment.with("AWS_ENDPOINT_URL_S3", store.unwrap())
}

fn logging() -> Value {
    json!({"shell": "echo ran >> $LOG"})
}

#[test]
fn a_schedules_run_is_recorded_through_an_outage() {
    let schedules = json!([{"name": "s", "every": "1m", "retries": 1, "run": logging()}]);
    let deployment = with_outage(json!({"schedules": schedules}));
    assert_eq!(
        tick(&deployment.start("schedule"), "00:00"),
        ["s 00:00 succeeded"]
    );
    assert_eq!(deployment.log(), ["ran"]);
}

#[test]
fn a_triggers_run_is_recorded_through_an_outage() {
    let triggers = json!([{"name": "t", "match": {"source": ["shop"]}, "run": logging()}]);
    let deployment = with_outage(json!({"triggers": triggers}));
    let function = deployment.start("events");
    let message = bus("shop", "Order", json!({}));
    for status in ["succeeded", "repeated"] {
        let answer = function.invoke(&message).unwrap().result();
        assert_eq!(answer["runs"][0]["status"], status);
    }
}

#[test]
fn a_stacks_reply_is_recorded_through_an_outage() {
    let deployment = with_outage(json!({}));
    let stack = CloudFormation::new(&deployment);
    let request = stack.request(
        "Create",
        "Custom::KubefnRun",
        &json!({"OnCreate": logging()}),
        NEW,
    );
    for _ in 0..2 {
        assert_eq!(stack.deliver(&request)["Status"], "SUCCESS");
    }
    assert_eq!(deployment.log(), ["ran"]);
}

#[test]
fn a_failed_run_is_logged_as_an_error_whatever_started_it() {
    let bench = Bench::prepared();
    let failing = |name: &str| json!({"namespace": bench.namespace, "shell": format!("kubectl create cm {name}; exit 3")});
    let watch = json!({"kind": "cm", "namespace": bench.namespace, "names": ["a"]});
    let record = json!({"eventSource": "aws:sqs", "messageId": "m", "body": bus("shop", "Order", json!({})).to_string()});
    for (handler, sections, event) in [
        (
            "schedule",
            json!({"schedules": [{"name": "s", "every": "1m", "run": failing("s")}]}),
            tick_event("00:00"),
        ),
        (
            "schedule",
            json!({"triggers": [{"name": "w", "watch": watch, "run": failing("w")}]}),
            tick_event("00:00"),
        ),
        (
            "events",
            json!({"triggers": [{"name": "t", "match": {"source": ["shop"]}, "run": failing("t")}]}),
            json!({"Records": [record]}),
        ),
    ] {
        let deployment = Deployment::new(sections);
        let function = deployment.start(handler);
        function.invoke(&event).unwrap().result();
        assert_eq!(
            logged_ending(&function),
            json!(["ERROR", "shell", 3, "CommandFailed", 1])
        );
    }
}

#[test]
fn the_cli_says_that_the_server_is_down_whatever_the_command() {
    let unreachable = cluster(&LAB.kubeconfig_via("https://127.0.0.1:9"));
    let deployment = Deployment::new(json!({"clusters": {"lab": unreachable}}));
    deployment.write("a.json", &config_map("a", "1").to_string());
    deployment.write("quiet.sh", "kubectl get cm 2> /dev/null");
    for arguments in [
        "sync a.json -a shop --cluster lab",
        "run --cluster lab --script quiet.sh",
    ] {
        let (code, output) = deployment.cli(arguments);
        assert_contains(&output, "was refused");
        assert_eq!(code, 1);
    }
}
