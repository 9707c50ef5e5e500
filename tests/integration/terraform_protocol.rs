//! The `stack` function, given the events of Terraform's `aws_lambda_invocation`.

use kubefn_control_plane::ControlPlane;
use kubefn_lab::{Answer, Function, until};

use crate::account::*;
use crate::programs::{SETTINGS, chart, tool_folders};
use crate::support::*;
use crate::surroundings::*;
use crate::sync::{maps, with};

/// A `stack` function and a namespace, with what the provider would send to them.
struct Provider {
    bench: Bench,
    deployment: Deployment,
    function: Function,
}

impl Provider {
    fn new() -> Self {
        let deployment = Deployment::new(json!({})).with("KUBEFN_TOOLS", &tool_folders()[1]);
        Self {
            bench: Bench::new(),
            function: deployment.start("stack"),
            deployment,
        }
    }

    /// A resource's input. Its id is of this test alone.
    fn input(&self, id: &str, command: Value) -> Value {
        let namespace = &self.bench.namespace;
        let resource = json!({"id": format!("{namespace} {id}")});
        with(
            json!({"namespace": namespace, "resource": resource}),
            command,
        )
    }

    /// The input of an application with a ConfigMap for each letter of `names`.
    fn application(&self, id: &str, name: &str, names: &str) -> Value {
        let application = format!("{}-{name}", self.bench.namespace);
        let sync = json!({"application": application, "manifests": maps(names)});
        self.input(id, json!({"sync": sync}))
    }

    fn send(&self, key: &str, action: &str, input: &Value, previous: &Value) -> Answer {
        let event = event(key, action, input, previous);
        self.function.invoke(&event).unwrap()
    }

    fn create(&self, key: &str, input: &Value) -> Answer {
        self.send(key, "create", input, &Value::Null)
    }

    #[track_caller]
    fn delete(&self, key: &str, input: &Value) {
        self.send(key, "delete", input, input).result();
    }

    #[track_caller]
    fn plan(&self, input: &Value) -> Value {
        self.send("tf", "plan", input, &Value::Null).result()
    }

    /// The plan's lines, without the namespace.
    #[track_caller]
    fn changes(&self, input: &Value) -> Vec<String> {
        let plan = self.plan(input);
        assert_eq!(plan["error"], Value::Null);
        let prefix = format!("{}/", self.bench.namespace);
        let lines = plan["changes"].list().iter();
        lines.map(|line| line.text().replace(&prefix, "")).collect()
    }

    /// The input with the token of a new plan, as the modules send it.
    fn planned(&self, input: &Value) -> Value {
        let token = &self.plan(input)["plan"];
        with(input.clone(), json!({"resource": {"plan": token}}))
    }

    /// How many records and inventories in `kube-system` tell of this test.
    fn traces(&self) -> usize {
        let path = "/api/v1/namespaces/kube-system/configmaps";
        let list = LAB.api().unwrap().get(path).unwrap();
        let is_ours = |item: &&Value| item.to_string().contains(&self.bench.namespace);
        list["items"].list().iter().filter(is_ours).count()
    }
}

fn event(key: &str, action: &str, input: &Value, previous: &Value) -> Value {
    let mut event = input.clone();
    event[key] = json!({"action": action, "prev_input": previous});
    event
}

#[test]
fn a_plain_command_with_tf_is_applied_renamed_and_removed() {
    let provider = Provider::new();
    let plain = |name, names| {
        with(
            provider.application("", name, names),
            json!({"resource": null}),
        )
    };
    let [first, second, renamed] = [plain("x", "ab"), plain("x", "bc"), plain("y", "cd")];

    provider.create("tf", &first).result();
    let logged = logged_ending(&provider.function);
    assert_eq!(logged, json!(["INFO", "sync", 0, null, 2]));
    provider.send("tf", "update", &second, &first).result();
    assert_eq!(provider.bench.config_maps(), "b=1 c=1");
    provider.send("tf", "update", &renamed, &second).result();
    assert_eq!(provider.bench.config_maps(), "c=1 d=1");

    // This is `create_before_destroy`, where the old resource's Delete comes last.
    let replacement = plain("y", "de");
    provider.create("tf", &replacement).result();
    provider.delete("tf", &renamed);
    assert_eq!(provider.bench.config_maps(), "d=1 e=1");

    provider.delete("tf", &replacement);
    provider.delete("tf", &replacement);
    assert_eq!(provider.bench.config_maps(), "");
    assert_eq!(provider.traces(), 0);
}

#[test]
fn a_plan_writes_nothing_and_keeps_its_token_until_something_is_left_to_do() {
    let provider = Provider::new();
    let input = provider.application("a", "x", "ab");
    assert_eq!(
        provider.changes(&input),
        ["create ConfigMap a", "create ConfigMap b"]
    );
    assert_eq!(provider.bench.config_maps(), "");
    assert_eq!(provider.traces(), 0);

    let applied = provider.planned(&input);
    provider.create("tf:1", &applied).result();
    assert_eq!(provider.planned(&input), applied);

    provider
        .bench
        .real(r#"patch cm a -p {"data":{"v":"drifted"}}"#, "");
    assert_eq!(provider.changes(&input), ["update ConfigMap a: /data/v"]);
    let healing = provider.planned(&input);
    assert_ne!(healing, applied);
    provider.send("tf:1", "update", &healing, &applied).result();
    assert_eq!(provider.bench.config_maps(), "a=1 b=1");
    assert_eq!(provider.planned(&input), healing);

    // `X` is no valid name. The plan itself succeeds, since its failure would stop a destroy.
    let invalid = provider.plan(&provider.application("a", "x", "X"));
    assert_contains(invalid["error"].text(), "invalid");
    assert_eq!(invalid["taken"], false);
}

#[test]
fn a_plan_runs_bash_only_if_asked_to() {
    let provider = Provider::new();
    let script = json!({"shell": "echo ran >> $LOG"});
    let in_bash = provider.input("a", script.clone());
    let mut updated_in_bash = provider.input("b", json!({"rhai": "true"}));
    updated_in_bash["resource"]["onUpdate"] = script;
    for input in [&in_bash, &updated_in_bash] {
        assert_contains(&provider.changes(input)[0], "not tried");
    }
    assert!(provider.deployment.log().is_empty());

    let asked = with(in_bash, json!({"tf": {"action": "plan", "preview": true}}));
    provider.function.invoke(&asked).unwrap().result();
    assert_eq!(provider.deployment.log(), ["ran"]);
}

#[test]
fn a_rename_is_planned_whole_and_one_that_fails_is_finished_later() {
    let provider = Provider::new();
    let old = provider.application("a", "old", "ab");
    provider.create("tf:1", &old).result();

    let renamed = provider.application("a", "new", "bc");
    let expected = [
        "create ConfigMap c",
        "delete ConfigMap a",
        "update ConfigMap b",
    ];
    let mut changes = provider.changes(&renamed);
    changes.sort();
    assert_eq!(changes, expected);

    // Terraform stores the input that failed, so no later event has the old name.
    let broken = provider.application("a", "new", "bX");
    provider
        .send("tf:1", "update", &broken, &old)
        .error("CommandFailed");
    provider.send("tf:1", "update", &renamed, &broken).result();
    assert_eq!(provider.bench.config_maps(), "b=1 c=1");
    provider.delete("tf:1", &renamed);
    assert_eq!(provider.traces(), 0);
}

#[test]
fn only_the_instance_that_holds_a_target_removes_it() {
    let provider = Provider::new();
    let input = provider.application("a", "x", "a");
    provider.create("tf:old", &input).result();
    provider.create("tf:new", &input).result();
    provider.delete("tf:old", &input);
    assert_eq!(provider.bench.config_maps(), "a=1");

    // A replacement that fails leaves the objects, and the instance that Terraform still has.
    let broken = provider.application("a", "x", "abX");
    provider.create("tf:failed", &broken).error("CommandFailed");
    assert_eq!(provider.bench.config_maps(), "a=1");

    let rival = provider.application("another", "x", "z");
    let plan = provider.plan(&rival);
    assert_contains(plan["error"].text(), "`moved`");
    assert_eq!(plan["taken"], true);
    provider.create("tf:rival", &rival).error("Refused");
    provider.delete("tf:rival", &rival);
    assert_eq!(provider.bench.config_maps(), "a=1");

    let adopting = with(rival, json!({"resource": {"adopt": true}}));
    provider.create("tf:rival", &adopting).result();
    provider.delete("tf:new", &input);
    assert_eq!(provider.bench.config_maps(), "z=1");
    provider.delete("tf:rival", &adopting);
    assert_eq!(provider.bench.config_maps(), "");
}

#[test]
fn a_command_runs_once_for_each_invoke_and_again_after_a_failure() {
    let provider = Provider::new();
    let script = "sleep 1; echo $STEP >> $LOG; [ ! -e $LOG.fail ] && echo done";
    let step = |name| json!({"shell": script, "env": {"STEP": name}});
    let mut input = provider.input("a", step("create"));
    input["resource"]["onUpdate"] = step("update");
    input["resource"]["onDelete"] = step("delete");

    // The provider sends an Invoke again while the first is still at work.
    let create = event("tf:1", "create", &input, &Value::Null);
    let deployment = &provider.deployment;
    std::thread::scope(|threads| {
        let repeat = threads.spawn(|| deployment.start("stack").invoke(&create).unwrap().result());
        assert_eq!(provider.create("tf:1", &input).result()["stdout"], "done\n");
        assert_eq!(repeat.join().unwrap()["stdout"], "done\n");
    });

    let untried = |input: &Value| {
        let event = with(
            input.clone(),
            json!({"tf": {"action": "plan", "preview": false}}),
        );
        provider.function.invoke(&event).unwrap().result()["plan"].clone()
    };
    assert_eq!(untried(&input), "");
    let changed = with(input.clone(), json!({"resource": {"trigger": 2}}));
    provider.deployment.write("log.fail", "");
    provider
        .send("tf:1", "update", &changed, &input)
        .error("CommandFailed");
    assert_ne!(untried(&changed), "");
    assert_ne!(untried(&input), "");

    provider.deployment.remove("log.fail");
    provider.send("tf:1", "update", &changed, &changed).result();
    assert_eq!(untried(&changed), "");
    provider.delete("tf:1", &changed);
    provider.delete("tf:1", &changed);
    assert_eq!(
        provider.deployment.log(),
        ["create", "update", "update", "delete"]
    );
}

#[test]
fn a_twin_is_refused_and_an_update_without_a_record_is_a_create() {
    let provider = Provider::new();
    let mut input = provider.input("a", json!({"kubectl": "create cm created"}));
    input["resource"]["onUpdate"] = json!({"kubectl": "create cm updated"});
    let with_serial = |serial: &str| with(input.clone(), json!({"resource": {"serial": serial}}));

    assert_eq!(provider.changes(&input), ["create ConfigMap created"]);
    provider
        .send("tf:1", "update", &with_serial("one"), &input)
        .result();
    assert_eq!(provider.bench.config_maps(), "created=");
    let refusal = provider
        .create("tf:2", &with_serial("two"))
        .error("Refused");
    assert_contains(&refusal, "the very same arguments");
}

#[test]
fn no_answer_and_no_record_holds_a_secret() {
    let provider = Provider::new();
    let password = reference(&format!("ssm-secure:{}", new_parameter("first-s3cret")));
    let rotated = reference(&format!("ssm-secure:{}", new_parameter("second-s3cret")));
    let release = |value: &str| {
        let helm = json!({"release": "demo", "chart": {"path": "chart"}, "values": {"v": value}});
        provider.input("a", json!({"helm": helm, "files": chart(&[SETTINGS])}))
    };
    let created = provider.create("tf:1", &release(&password)).result();
    assert_eq!(created["revision"], 1);
    assert_eq!(provider.bench.config_maps(), "a=first-s3cret");
    assert_eq!(
        provider.changes(&release(&rotated)),
        ["update ConfigMap a: /data/v"]
    );

    provider
        .bench
        .real("create secret generic s --from-literal=k=third-s3cret", "");
    let script = "echo $P; kubectl get secret s -o jsonpath={.data.k} | base64 -d";
    let printing = provider.input("b", json!({"shell": script, "env": {"P": password}}));
    for _delivery in 0..2 {
        let result = provider.create("tf:2", &printing).result();
        assert_eq!(result["stdout"], "***\n***");
    }

    let through_run = provider
        .bench
        .run(event("tf", "create", &printing, &Value::Null));
    assert_contains(&through_run.error("InvalidEvent"), "the function stack");
    provider.delete("tf:1", &release(&password));
    assert_eq!(provider.bench.config_maps(), "");
}

#[test]
fn a_cluster_that_does_not_exist_fails_neither_a_plan_nor_a_delete() {
    let provider = Provider::new();
    let input = with(
        provider.application("a", "x", "a"),
        json!({"cluster": {"eks": "absent"}}),
    );
    assert_contains(&provider.changes(&input)[0], "does not exist yet");
    provider.create("tf:1", &input).error("ClusterUnreachable");
    provider.delete("tf:1", &input);
}

#[test]
fn a_resource_that_moves_leaves_nothing_in_its_previous_cluster() {
    let provider = Provider::new();
    let other = block_on(async { ControlPlane::start() }).unwrap();
    let here = provider.application("a", "x", "a");
    let mut there = with(here.clone(), json!({"sync": {"createNamespace": true}}));
    there["cluster"] = json!({"kubeconfig": other.kubeconfig});
    until("the second cluster", || {
        provider.plan(&there)["error"].is_null()
    })
    .unwrap();
    provider.create("tf:1", &here).result();
    provider.send("tf:1", "update", &there, &here).result();
    assert_eq!(provider.bench.config_maps(), "");
    assert_eq!(provider.traces(), 0);
    assert_eq!(provider.changes(&there), Vec::<String>::new());
}

#[test]
fn another_spelling_of_the_cluster_removes_nothing() {
    let provider = Provider::new();
    let named = with(
        provider.application("a", "x", "a"),
        json!({"cluster": "lab"}),
    );
    let mut inline = named.clone();
    inline["cluster"] = cluster(&LAB.kubeconfig());
    provider.create("tf:1", &named).result();
    provider.send("tf:1", "update", &inline, &named).result();
    assert_eq!(provider.bench.config_maps(), "a=1");
}
