//! The real template with the real binary in it, from the first deploy to the last day.

use kubefn_formats::yaml;

use crate::ministack::*;
use crate::support::*;
use crate::surroundings::*;

/// A rhai command in the bench's namespace.
fn script(bench: &Bench, text: &str) -> Value {
    json!({"namespace": bench.namespace, "rhai": text})
}

fn runs_of(team: &Team, name: &str) -> Vec<Value> {
    team.json(&format!("runs {name}")).list().to_vec()
}

#[test]
fn a_module_is_deployed_runs_is_updated_and_is_destroyed() {
    let bench = Bench::new();
    let namespace = &bench.namespace;
    let secret = unique("secret");
    aws(
        "secretsmanager",
        "create_secret",
        json!({"Name": secret, "SecretString": "open-sesame"}),
    );
    let copy_secret = json!({
        "namespace": namespace,
        "env": {"V": format!("{{{{kubefn:secretsmanager:{secret}}}}}")},
        "rhai": {"file": "copy.rhai"},
    });
    let sections = json!({
        "name": namespace,
        "schedules": [{"name": "copy", "every": "1m", "run": copy_secret}],
        "triggers": [{
            "name": "guard",
            "watch": {"kind": "ServiceAccount", "namespace": namespace},
            "run": script(&bench, "input.object.metadata.name"),
            "finalize": script(&bench, "true"),
        }],
        "admission": {"rules": [{
            "name": "no-x",
            "match": {"kinds": ["ConfigMap"], "namespaces": [namespace], "names": ["x"]},
            "validate": r#"deny("not that one")"#,
        }]},
    });
    let team = Team::new(sections);
    let copy = |name: &str| {
        let apply = format!(
            r#"kube::apply(#{{apiVersion: "v1", kind: "ConfigMap", metadata: #{{name: "{name}"}}, data: #{{v: env("V")}}}}); env("V")"#
        );
        team.module.write("copy.rhai", &apply);
    };
    copy("first");
    assert_contains(
        &team.kubefn("deploy --install-webhooks"),
        "reached the cluster: Kubernetes v1.34",
    );

    // A remote run takes its files along, and its failure is its own.
    team.module
        .write("k8s/a.json", &config_map("a", "1").to_string());
    let remote = format!("run --remote -n {namespace}");
    assert_eq!(
        team.kubefn(&format!("{remote} apply -f k8s")),
        "configmap/a created\n"
    );
    assert_contains(
        &team.refused(&format!("{remote} create configmap x")),
        "no-x: not that one",
    );
    let review = &team.json("logs --name no-x")["line"];
    let logged = ["verdict", "kind", "namespace", "name"].map(|field| review[field].text());
    assert_eq!(logged, ["denied", "ConfigMap", namespace, "x"]);

    team.eventually("the schedule", || {
        bench.config_maps() == "a=1 first=open-sesame"
    });
    team.eventually("the records", || {
        !runs_of(&team, "guard").is_empty() && !runs_of(&team, "copy").is_empty()
    });
    assert_eq!(runs_of(&team, "guard")[0]["value"], "default");
    assert_eq!(runs_of(&team, "copy")[0]["value"], "***");
    assert_contains(&team.kubefn("status"), "Nothing needs attention");
    assert_eq!(team.json("watches")["watches"][0]["objects"], 1);

    // The pause is in the deployed store, and outlasts an update of the module.
    assert_contains(&team.kubefn("schedules pause copy"), "s3://");
    assert!(!team.module.module.path().join(".kubefn").exists());
    copy("second");
    assert_contains(&team.kubefn("deploy"), "UPDATE_COMPLETE");
    assert_eq!(team.json("schedules")["schedules"][0]["paused"], true);
    team.kubefn("schedules trigger copy");
    team.eventually("the new layer", || bench.config_maps().contains("second"));

    let finalizers = || bench.field("serviceaccount default", ".metadata.finalizers");
    assert_contains(&finalizers(), "kubefn.dev/");
    assert_contains(&team.refused("destroy"), "--yes");
    assert_contains(&team.kubefn("destroy --yes"), "-p StateBucket=");
    assert_eq!(finalizers(), "");
    bench.real("create configmap x", "");
    assert_contains(&team.refused("status"), "there is no stack");
}

#[test]
fn a_broken_trigger_is_found_mended_and_replayed_with_kubefn_alone() {
    let bench = Bench::new();
    let source = unique("shop");
    let sections = |ending: &str| {
        let order = format!(
            r#"kubectl("create configmap order-" + input.detail.id + " --dry-run=server"); {ending}"#
        );
        json!({
            "triggers": [
                {"name": "ship", "match": {"source": [source]}, "run": script(&bench, &order)},
                {"name": "count", "match": {"source": [source], "detail": {"id": [7]}}, "run": script(&bench, r#"store::update("n", |n| (n ?? 0) + 1)"#)},
            ],
            "notify": script(&bench, r#"kubectl(["create", "configmap", input.name, "--from-literal=v=" + input.cause])"#),
        })
    };
    let team = Team::new(sections(r#"throw "no courier""#));
    team.kubefn("deploy");
    put_event(&source, json!({"id": 7}));

    team.eventually("a dead letter", || team.json("status")["deadLetters"] == 1);
    let status = team.refused("status");
    assert_contains(&status, "The last run of the trigger ship failed");
    assert_contains(&status, "no courier");
    assert_contains(&bench.config_maps(), "no courier");
    assert_eq!(runs_of(&team, "notify").len(), 1);
    let runs = runs_of(&team, "ship");
    assert_eq!(runs.len(), kubefn_work::MAX_DELIVERIES as usize);
    let lines = team.kubefn(&format!("logs --run {}", runs[0]["requestId"].text()));
    assert_contains(&lines, "trigger=ship");
    assert_eq!(lines.matches("level=ERROR").count(), 1, "{lines}");

    let letter = &team.json("dead-letters")[0];
    let id = letter["id"].text();
    assert_eq!(letter["triggers"], json!(["ship"]));
    assert_contains(letter["cause"].text(), "no courier");
    assert_contains(&team.kubefn(&format!("dead-letters show {id}")), "id: 7");

    let mut without_triggers = sections("");
    without_triggers["triggers"] =
        json!([{"name": "other", "match": {"source": ["none"]}, "run": {"rhai": "1"}}]);
    team.declare(without_triggers);
    team.kubefn("deploy");
    assert_contains(&team.refused("dead-letters replay --all"), "It is kept");

    team.declare(sections(r#""shipped""#));
    team.kubefn("deploy");
    assert_contains(
        &team.refused(&format!("dead-letters replay {id} other")),
        "no dead letter other",
    );
    team.kubefn(&format!("dead-letters replay {id}"));
    team.eventually("the replay", || {
        runs_of(&team, "ship")[0]["value"] == "shipped"
    });
    assert_eq!(runs_of(&team, "count").len(), 1);
    assert_contains(&team.kubefn("status"), "Nothing needs attention");
    team.kubefn("destroy --yes");
}

#[test]
fn a_failed_asynchronous_run_is_a_dead_letter_and_its_role_is_bounded() {
    let bench = Bench::new();
    let team = Team::new(json!({}));
    team.kubefn("deploy");
    let function = format!("{}-run", team.stack);
    for name in ["a", "b"] {
        let event = json!({
            "cluster": cluster(&LAB.kubeconfig()),
            "namespace": bench.namespace,
            "kubectl": format!("label configmap {name} seen=yes"),
        });
        let call = json!({"FunctionName": function, "InvocationType": "Event", "Payload": event.to_string()});
        aws("lambda", "invoke", call);
    }
    team.eventually("the dead letters", || {
        team.json("status")["deadLetters"] == 2
    });
    let letters = team.json("dead-letters");
    assert!(!letters.to_string().contains(kubefn_lab::ADMIN_TOKEN));
    let of_a = letters
        .list()
        .iter()
        .find(|letter| letter["cause"].text().contains("\"a\" not found"));

    bench.real("create configmap a", "");
    team.kubefn(&format!(
        "dead-letters replay {}",
        of_a.unwrap()["id"].text()
    ));
    team.eventually("the replay", || {
        bench.field("configmap a", ".metadata.labels.seen") == "yes"
    });
    assert_contains(&team.refused("dead-letters drop --all"), "--yes");
    assert_contains(&team.kubefn("dead-letters drop --all --yes"), "dropped: 1");
    assert_contains(&team.kubefn("dead-letters"), "No dead letter");

    // `run` keeps values in the store, and may write nowhere else in its bucket.
    let store = team.described("Outputs", "Store");
    let upload = |folder: &str| {
        team.module.write(
            "upload.sh",
            &format!("echo | aws s3 cp - {store}/{folder}/a"),
        );
        team.attempt("run --remote --script upload.sh")
    };
    assert_eq!(upload("values").0, 0);
    assert_contains(&upload("schedules").1, "AccessDenied");

    team.module
        .write("app/a.json", &config_map("synced", "1").to_string());
    team.kubefn(&format!("sync app --remote -a {0} -n {0}", bench.namespace));
    let own = || {
        let applications = team.json("apps");
        let own = applications
            .list()
            .iter()
            .find(|found| found["name"] == bench.namespace.as_str());
        own.unwrap()["health"].clone()
    };
    assert_eq!(own(), "Healthy");
    bench.real("delete configmap synced", "");
    assert_eq!(own(), "Missing");
    team.kubefn("destroy --yes");
}

#[test]
fn a_custom_resource_is_created_rolled_back_and_deleted() {
    let bench = Bench::new();
    let team = Team::new(json!({}));
    team.kubefn("deploy");
    let with_value = |value: Value| {
        let mut manifest = config_map("a", "");
        manifest["data"]["v"] = value;
        let template = json!({"Resources": {"Application": {
            "Type": "Custom::KubefnSync",
            "Properties": {
                "ServiceToken": {"Fn::ImportValue": format!("{}-ServiceToken", team.stack)},
                "ServiceTimeout": 120,
                "Namespace": bench.namespace,
                "Prune": true,
                "Manifests": manifest.to_string(),
            },
        }}});
        json!({"StackName": bench.namespace, "TemplateBody": template.to_string()})
    };

    let created = aws("cloudformation", "create_stack", with_value(json!("1")));
    let stack_id = created["StackId"].text();
    assert_eq!(settled(stack_id), "CREATE_COMPLETE");
    assert_eq!(bench.config_maps(), "a=1");
    assert_contains(&team.refused("destroy --yes"), &bench.namespace);

    aws(
        "cloudformation",
        "update_stack",
        with_value(json!({"not": "text"})),
    );
    assert_eq!(settled(stack_id), "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(bench.config_maps(), "a=1");

    aws(
        "cloudformation",
        "delete_stack",
        json!({"StackName": stack_id}),
    );
    assert_eq!(settled(stack_id), "DELETE_COMPLETE");
    assert_eq!(bench.config_maps(), "");
    team.kubefn("destroy --yes");
}

/// Creates the team's stack from the first release's template, with that release's parameters.
fn create_as_released(team: &Team, reference_arns: &str) {
    // A stack of today's has uploaded the same zip and module, and serves for nothing else.
    let donor = unique("donor");
    let (exit_code, output) = team.module.cli(&format!("deploy --stack {donor}"));
    assert_eq!(exit_code, 0, "{output}");
    let reply = aws(
        "cloudformation",
        "get_template",
        json!({"StackName": donor}),
    );
    let code = &reply["TemplateBody"]["Resources"]["Run"]["Properties"]["Code"];
    let described = aws(
        "cloudformation",
        "describe_stacks",
        json!({"StackName": donor}),
    );
    assert_eq!(
        team.module
            .cli(&format!("destroy --stack {donor} --yes --skip-cleanup"))
            .0,
        0
    );

    let released = read_from_repository("tests/formats/template-1.yaml");
    let mut template = yaml::parse(&released).unwrap();
    for resource in template.map_at(&["Resources"]).values_mut() {
        if let Some(placeholder) = resource.pointer_mut("/Properties/Code") {
            *placeholder = code.clone();
        }
    }
    let mut parameters = described["Stacks"][0]["Parameters"].list().to_vec();
    parameters.retain(|pair| {
        template["Parameters"]
            .get(pair["ParameterKey"].text())
            .is_some()
    });
    for pair in &mut parameters {
        match pair["ParameterKey"].text() {
            "EksCluster" => pair["ParameterValue"] = team.eks.as_str().into(),
            "ReferenceArns" => pair["ParameterValue"] = reference_arns.into(),
            _ => {}
        }
    }
    let request = json!({
        "StackName": team.stack,
        "TemplateBody": template.to_string(),
        "Parameters": parameters,
        "Capabilities": ["CAPABILITY_IAM"],
    });
    aws("cloudformation", "create_stack", request);
    assert_eq!(settled(&team.stack), "CREATE_COMPLETE");
}

#[test]
fn a_stack_of_the_first_release_is_updated_in_place() {
    let uses_secret = json!({"rhai": "1", "env": {"A": "{{resolve:ssm:/team/a}}"}});
    let team = Team::new(json!({
        "schedules": [{"name": "yearly", "cron": "0 0 1 1 *", "run": uses_secret}],
        "triggers": [{"name": "t", "match": {"source": [unique("s")]}, "run": {"rhai": "1"}}],
    }));
    let arn = |name: &str| format!("arn:aws:ssm:us-east-1:000000000000:parameter/{name}");
    create_as_released(&team, &format!("{},{}", arn("by-hand"), arn("team/a")));
    team.kubefn("schedules pause yearly");
    let dead_letters = team.described("Outputs", "DeadLetterQueue");
    aws(
        "sqs",
        "send_message",
        json!({"QueueUrl": dead_letters, "MessageBody": "kept"}),
    );
    let stateful = || {
        let reply = aws(
            "cloudformation",
            "describe_stack_resources",
            json!({"StackName": team.stack}),
        );
        let mut ids = Vec::new();
        for resource in reply["StackResources"].list() {
            if matches!(
                resource["ResourceType"].text(),
                "AWS::S3::Bucket" | "AWS::SQS::Queue" | "AWS::IAM::Role"
            ) {
                ids.push(resource["PhysicalResourceId"].text().to_owned());
            }
        }
        ids.sort();
        ids
    };
    let before = stateful();
    assert_eq!(before.len(), 8);

    let plan = team.json("deploy --dry-run");
    assert!(
        plan["resources"]
            .list()
            .iter()
            .all(|change| change["action"] != "remove"),
        "{plan:#}"
    );
    assert_contains(&team.kubefn("deploy"), "reached the cluster");
    assert_eq!(stateful(), before);
    // The module's right stays in the role until its policy is there.
    let listed = team.described("Parameters", "ReferenceArns");
    assert_contains(&listed, "team/a");
    team.kubefn("deploy");
    assert_eq!(
        team.described("Parameters", "ReferenceArns"),
        arn("by-hand")
    );
    assert_eq!(team.json("schedules")["schedules"][0]["paused"], true);
    assert_eq!(
        team.json("dead-letters")[0]["content"],
        "(hidden, since it may hold a credential)"
    );
    team.kubefn("destroy --yes");
}
