//! Runs that resume: from a plain invocation, the CLI, a schedule, a trigger and Step Functions.

use kubefn_lab::{Answer, Function};

use crate::account::{Account, new_secret, reference};
use crate::cli::shell;
use crate::events::bus;
use crate::ministack::{Team, aws, put_event, settled};
use crate::support::*;
use crate::surroundings::*;

/// Creates the ConfigMaps `leg1` to `leg3`, one in each leg.
fn three_legs(wait: &str) -> String {
    format!(
        r#"let n = (run::state() ?? 0) + 1;
        kubectl(`create cm leg${{n}} --from-literal=v=${{input?.detail?.v ?? n}}`);
        if n < 3 {{ run::resume("{wait}", n) }}
        n"#
    )
}

/// Sends each leg at once, and gives all the answers.
pub fn all_legs(function: &Function, mut event: Value) -> Vec<Answer> {
    let mut answers = Vec::new();
    loop {
        let answer = function.invoke(&event).unwrap();
        event["resume"] = answer.body["resume"]["token"].clone();
        answers.push(answer);
        if event["resume"].is_null() {
            return answers;
        }
    }
}

fn event_on(bench: &Bench, mut fields: Value) -> Value {
    fields["cluster"] = cluster(&bench.kubeconfig);
    fields["namespace"] = bench.namespace.as_str().into();
    fields
}

#[test]
fn a_guard_counts_across_legs_and_a_rollback_covers_one() {
    let bench = Bench::new();
    let script = three_legs("90s").replace(
        "if n < 3",
        r#"if n == 2 { kubectl("create cm extra") } if n < 3"#,
    );
    let event = json!({"rhai": script, "guard": {"maxChanges": 2}, "onFailure": "rollback"});
    let mut answers = all_legs(&bench.function, event_on(&bench, event));
    assert_eq!(answers[0].body["resume"]["afterSeconds"], 90);
    assert_contains(&answers.remove(1).error("Refused"), "maxChanges: 2");
    assert_eq!(bench.config_maps(), "leg1=1");
}

#[test]
fn a_token_fits_only_its_own_command_and_holds_no_credential() {
    let bench = Bench::new();
    let event = json!({"rhai": three_legs("1s")});
    let with = |fields: Value| {
        let mut event = event.clone();
        event
            .map_at(&[])
            .extend(fields.as_object().unwrap().clone());
        bench.run(event)
    };
    let token_of = |answer: Answer| answer.result()["resume"]["token"].text().to_owned();
    let pretended = token_of(with(json!({"dryRun": true})));
    let token = token_of(with(json!({})));
    for (fields, cause) in [
        (json!({"resume": pretended}), "dry run"),
        (json!({"resume": &token[1..]}), "damaged"),
        (json!({"resume": token, "input": 1}), "another command"),
        (
            json!({"resume": token, "namespace": "default"}),
            "another command",
        ),
    ] {
        assert_contains(&with(fields).error("InvalidEvent"), cause);
    }
    assert_eq!(bench.config_maps(), "leg1=1");
    assert_eq!(
        with(json!({"resume": token, "dryRun": true})).changes(),
        ["create leg2"]
    );
    let decoded = kubefn_formats::text::from_base64(token.split('.').next().unwrap());
    assert!(!text(&decoded.unwrap()).contains(kubefn_lab::ADMIN_TOKEN));
}

#[test]
fn bash_resumes_only_after_a_success_and_fails_if_it_asks_in_vain() {
    let bench = Bench::new();
    let counting =
        r#"n=$(jq '. // 0' "$KUBEFN_STATE"); echo $n; [ $n = 2 ] || kubefn-resume 0 $((n + 1))"#;
    let answers = all_legs(&bench.function, json!({"shell": counting}));
    let printed: String = answers
        .iter()
        .map(|answer| answer.body["stdout"].text())
        .collect();
    assert_eq!(printed, "0\n1\n2\n");

    let failed = bench.run(json!({"shell": "kubefn-resume 1s; false", "check": false}));
    assert_eq!(failed.result()["resume"], Value::Null);
    for (arguments, cause) in [
        ("soon", "the wait"),
        ("1s {", "not JSON"),
        ("15d", "14 days"),
        ("", "usage"),
    ] {
        let answer = bench.run(json!({"shell": format!("kubefn-resume {arguments}; true")}));
        assert_contains(&answer.error("CommandFailed"), cause);
    }
}

#[test]
fn a_repeat_with_a_key_replays_each_leg() {
    let store = directory(&[]);
    let bench = Bench::with(&[("KUBEFN_STORE", store.path().to_str().unwrap())]);
    let event = event_on(
        &bench,
        json!({"rhai": three_legs("1s"), "idempotencyKey": "k"}),
    );
    for replayed in [Value::Null, json!(true)] {
        let answers = all_legs(&bench.function, event.clone());
        let seen = answers
            .iter()
            .map(|answer| json!([answer.body["value"], answer.body["replayed"]]));
        assert_eq!(
            Value::from_iter(seen),
            json!([[1, replayed], [2, replayed], [3, replayed]])
        );
    }
}

#[test]
fn the_cli_follows_the_legs_and_a_dry_run_does_not_wait() {
    let bench = Bench::new();
    let files = [
        ("slow.rhai", &three_legs("1h")[..]),
        ("quick.rhai", &three_legs("0s")[..]),
    ];
    let (_, _, stderr) = shell(
        "kubefn run --dry-run --script slow.rhai",
        &bench.namespace,
        &files,
    );
    assert_contains(&stderr, "a real run would go on in 1h");
    assert_contains(&stderr, "/leg3");
    let (_, stdout, _) = shell(
        "kubefn run --json --script quick.rhai",
        &bench.namespace,
        &files,
    );
    let whole: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(
        (&whole["value"], whole["changes"].list().len()),
        (&json!(3), 3)
    );
}

fn history(deployment: &Deployment) -> Vec<String> {
    let (_, printed) = deployment.cli("schedules history s --json");
    let mut documents = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    let records = documents.next().unwrap().unwrap();
    let describe = |record: &Value| {
        format!(
            "{} {}",
            record["status"].text(),
            record["changeCount"].as_u64().unwrap_or(0)
        )
    };
    records.list().iter().map(describe).collect()
}

fn scheduled(bench: &Bench, wait: &str) -> Deployment {
    let run = json!({"namespace": bench.namespace, "rhai": three_legs(wait)});
    Deployment::new(json!({"schedules": [{"name": "s", "every": "1m", "run": run}]}))
}

#[test]
fn a_scheduled_run_is_one_run_with_all_its_changes() {
    let bench = Bench::new();
    let deployment = scheduled(&bench, "1s");
    assert_eq!(
        tick(&deployment.start("schedule"), "00:00"),
        ["s 00:00 succeeded"]
    );
    assert_eq!(history(&deployment), ["succeeded 3"]);
}

#[test]
fn a_waiting_run_holds_its_schedule_until_it_is_cancelled() {
    let bench = Bench::new();
    let deployment = scheduled(&bench, "1h");
    let (exit_code, printed) = deployment.cli("schedules trigger s --dry-run");
    assert_eq!((exit_code, bench.config_maps()), (0, String::new()));
    assert_contains(&printed, "Changes that would be made: 3");

    let function = deployment.start("schedule");
    assert_eq!(tick(&function, "00:00"), ["s 00:00 waiting"]);
    assert_eq!(tick(&function, "01:00"), ["s 01:00 skipped"]);
    assert_eq!(history(&deployment), ["skipped 0", "waiting 1"]);
    assert_eq!(deployment.cli("cancel s --run 2030").0, 1);
    assert_eq!(deployment.cli("cancel s").0, 0);
    assert_eq!(history(&deployment), ["skipped 0", "cancelled 1"]);
    assert_eq!(
        tick(&function, "02:00"),
        ["s 02:00 failed"],
        "it starts anew, and finds leg1"
    );
}

#[test]
fn a_state_may_not_hold_a_secret_and_notify_cannot_resume() {
    let secret = reference(&format!("secretsmanager:{}", new_secret("open-sesame")));
    let run = json!({"env": {"S": secret}, "rhai": r#"run::resume("1s", [env("S")])"#});
    let deployment = Account::new().deployment(json!({
        "schedules": [{"name": "s", "every": "1m", "run": run}],
        "notify": {"rhai": r#"run::resume("1s")"#},
    }));
    tick(&deployment.start("schedule"), "00:00");
    assert_contains(&deployment.cli("runs s").1, "holds a secret");
    assert_contains(&deployment.cli("runs notify --json").1, "cannot be resumed");
}

#[test]
fn a_triggers_run_is_woken_through_its_queue_until_it_is_cancelled() {
    let bench = Bench::new();
    let queue = block_on(new_queue(&moto()));
    let run = json!({"namespace": bench.namespace, "rhai": three_legs("1h")});
    let deployment = Deployment::new(
        json!({"triggers": [{"name": "t", "match": {"source": ["shop"]}, "run": run}]}),
    )
    .with("KUBEFN_QUEUE", &queue);
    let function = deployment.start("events");
    let event = bus("shop", "Order", json!({}));
    let status = || function.invoke(&event).unwrap().result()["runs"][0]["status"].clone();
    assert_eq!([status(), status()], ["waiting", "waiting"]);
    assert_eq!(deployment.cli("runs t").1.matches("waiting").count(), 1);

    assert_eq!(deployment.cli("cancel t").0, 0);
    assert_eq!(status(), "repeated");
    let (_, runs) = deployment.cli("runs t");
    assert!(
        runs.contains("cancelled") && !runs.contains("waiting"),
        "{runs}"
    );
    assert_eq!(bench.config_maps(), "leg1=1");
}

#[test]
fn a_deployed_trigger_and_the_state_machine_go_through_their_legs() {
    let (of_trigger, of_machine) = (Bench::new(), Bench::new());
    let source = unique("shop");
    // Only the second wait is too long to be sat out.
    let script = three_legs("11s").replace(r#""11s""#, r#"if n == 1 { "1s" } else { "11s" }"#);
    let run = json!({"namespace": of_trigger.namespace, "rhai": script});
    let team = Team::new(json!({
        "triggers": [{"name": "t", "match": {"source": [source]}, "run": run}],
        "schedules": [{"name": "s", "cron": "0 0 1 1 *", "run": run}],
    }));
    team.kubefn("deploy");
    assert_contains(
        &team.kubefn("schedules trigger s --dry-run"),
        "would be made: 3",
    );
    put_event(&source, json!({"v": "kept"}));

    let template = read_from_repository("infra/stacks/long-run.yaml");
    let stack = json!({
        "StackName": unique("machine"),
        "TemplateBody": template,
        "Parameters": [{"ParameterKey": "KubefnStack", "ParameterValue": team.stack}],
        "Capabilities": ["CAPABILITY_IAM"],
    });
    let id = aws("cloudformation", "create_stack", stack)["StackId"].take();
    assert_eq!(settled(id.text()), "CREATE_COMPLETE");
    let described = aws(
        "cloudformation",
        "describe_stacks",
        json!({"StackName": id}),
    );
    let machine = &described["Stacks"][0]["Outputs"][0]["OutputValue"];
    let input = json!({"namespace": of_machine.namespace, "rhai": three_legs("1s")});
    let started = aws(
        "stepfunctions",
        "start_execution",
        json!({"stateMachineArn": machine, "input": input.to_string()}),
    );
    let describe = || {
        aws(
            "stepfunctions",
            "describe_execution",
            json!({"executionArn": started["executionArn"]}),
        )
    };
    team.eventually("the execution", || describe()["status"] != "RUNNING");
    let execution = describe();
    assert_eq!(execution["status"], "SUCCEEDED", "{execution}");
    assert_eq!(
        serde_json::from_str::<Value>(execution["output"].text()).unwrap()["value"],
        3
    );
    assert_eq!(of_machine.config_maps(), "leg1=1 leg2=2 leg3=3");

    team.eventually("the last leg", || {
        team.json("runs t")[0]["status"] == "succeeded"
    });
    assert_eq!(team.json("runs t").list().len(), 1);
    assert_eq!(team.json("runs t")[0]["changeCount"], 3);
    assert_eq!(of_trigger.config_maps(), "leg1=kept leg2=kept leg3=kept");
    team.kubefn("destroy --yes");
}

#[test]
fn a_result_is_cut_to_its_cap_and_keeps_its_token() {
    let bench = Bench::new();
    let script = "yes | head -c 900000; kubefn-resume 1s 1";
    let result = bench
        .run(json!({"shell": script, "maxResultBytes": 2000}))
        .result();
    assert!(result.to_string().len() <= 2000);
    assert_eq!(
        (&result["truncated"], &result["resume"]["afterSeconds"]),
        (&json!(true), &json!(1))
    );
}
