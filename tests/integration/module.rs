//! Reading a module, and `kubefn check`.

use crate::support::*;
use crate::surroundings::*;

const FAULTY_MODULE: &str = r#"name: m
clusters:
  prod: {file: absent.kubeconfig}
schedules:
  - name: a
    cron: "61 * * * *"
    timezone: UTC
    run: {cluster: prd, kubectl: get pods --wide}
  - name: b
    cron: "@daily"
    timeZone: Europe/Berln
    run:
      shell: |
        tar xf a
        if true; then
  - {name: c, every: 1m, run: {rhai: {file: c.rhai}}}
  - {name: d, every: 5s, run: {kubectl: apply -f absent.yaml}}
"#;

#[test]
fn check_names_every_fault_with_its_file_and_line() {
    let deployment = Deployment::new(json!({}));
    deployment.write("kubefn.yaml", FAULTY_MODULE);
    deployment.write("c.rhai", "import \"common\" as common;\nlet a = ;");

    let (exit_code, printed) = deployment.cli("check");
    for (place, part) in [
        ("kubefn.yaml:3:", "absent.kubeconfig"),
        ("kubefn.yaml:6:", "61"),
        ("kubefn.yaml:7:", "did you mean `timeZone`"),
        ("kubefn.yaml:8:", "did you mean `prod`"),
        ("kubefn.yaml:8:", "--wide"),
        ("kubefn.yaml:11:", "did you mean `Europe/Berlin`"),
        ("kubefn.yaml:14: warning", "`tar`"),
        ("kubefn.yaml:16:", "unexpected end of file"),
        ("kubefn.yaml:16:", "common.rhai"),
        ("c.rhai:2:", "';'"),
        ("kubefn.yaml:17:", "10 s at least"),
        ("kubefn.yaml:17:", "absent.yaml"),
    ] {
        let is_reported = printed
            .lines()
            .any(|line| line.starts_with(place) && line.contains(part));
        assert!(is_reported, "{place} {part}\n{printed}");
    }
    assert_eq!(printed.lines().last(), Some("11 faults."));
    assert_eq!(exit_code, 1);

    let function = deployment.start("schedule");
    let refusal = function.invoke(&json!({"time": "2024-01-08T10:00:00Z"}));
    assert_contains(&refusal.unwrap().error("InvalidEvent"), "kubefn.yaml:6:");
}

#[test]
fn a_module_saved_on_windows_reads_like_a_clean_one() {
    let module = "\
---
name: m
schedules:
- name: s
  every: 1m
  run:
    shell: |
      true
      echo ran >> $LOG
---
";
    let windows_text = format!("\u{FEFF}{}", module.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows_text
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let deployment = Deployment::new(json!({}));
    std::fs::write(deployment.module.path().join("kubefn.yaml"), utf16).unwrap();

    let runs = tick(&deployment.start("schedule"), "00:00");
    assert_eq!(runs.len(), 1);
    assert_eq!(deployment.log(), ["ran"]);
}

#[test]
fn check_finds_a_file_name_for_a_script_and_calls_that_cannot_work() {
    let deployment = Deployment::new(json!({
        "schedules": [
            {"name": "a", "every": "1m", "run": {"rhai": "a.rhai"}},
            {"name": "b", "every": "1m", "run": {"rhai": "kube::lst(1)"}},
        ],
        "admission": {
            "rules": [{"name": "r", "match": {}, "validate": r#"kube::list("pods").len() > 0"#}],
        },
    }));
    let (_, printed) = deployment.cli("check");
    assert_contains(&printed, "{file: a.rhai}");
    assert_contains(&printed, "did you mean `kube::list`");
    assert_contains(&printed, "has no kube::list");
}

/// The exit code and the output of `kubefn check`, with the real programs at hand.
fn checked(sections: Value, files: &[(&str, &str)]) -> (i32, String) {
    let deployment = Deployment::new(sections).with("KUBEFN_TOOLS", LAB.programs.display());
    for (name, content) in files {
        deployment.write(name, content);
    }
    deployment.cli("check")
}

fn scheduled(run: Value) -> Value {
    json!({"clusters": {"prod": {"eks": "prod"}}, "schedules": [{"name": "a", "every": "1m", "run": run}]})
}

#[test]
fn a_fault_in_a_program_is_not_also_reported_as_its_absence() {
    let misshapen = json!({"helm": {"release": "a", "chart": 5}});
    for run in [misshapen, json!({"rhai": 5})] {
        let (exit_code, printed) = checked(scheduled(run), &[]);
        assert_eq!(exit_code, 1);
        assert_contains(&printed, "1 fault.");
    }
}

#[test]
fn a_fault_in_a_cluster_is_not_also_reported_as_its_absence() {
    let runs = [
        json!({"kubectl": "get ns", "cluster": {"ekss": "prod"}}),
        json!({"kubectl": "get ns", "clusters": 5, "rollout": {}}),
    ];
    for run in runs {
        let (exit_code, printed) = checked(scheduled(run), &[]);
        assert_eq!(exit_code, 1);
        assert_contains(&printed, "1 fault.");
    }
}

#[test]
fn a_call_that_would_fail_is_a_fault_and_one_that_only_looks_so_is_not() {
    for (script, fault) in [
        (
            "kube::drain(\"a\");\nnotify_team(1)",
            "there is no function notify_team",
        ),
        ("[1].map(|n| to_jsno(n))", "did you mean `to_json`"),
        (
            "fn later() { kube::cordon(1) }",
            "there is no function kube::cordon",
        ),
    ] {
        let (exit_code, printed) = checked(scheduled(json!({"rhai": script})), &[]);
        assert_eq!(exit_code, 1, "{printed}");
        assert_contains(&printed, fault);
    }
    let rule =
        json!({"name": "r", "match": {"namespaces": ["a"]}, "validate": r#"env("X") == "y""#});
    let (exit_code, printed) = checked(json!({"admission": {"rules": [rule]}}), &[]);
    assert_eq!(exit_code, 1);
    assert_contains(&printed, "a webhook's script has no env");

    let sound = r#"
        import "lib" as regex;
        fn own(n) { n }
        let map = #{run: || 1}; // kube::gone(1)
        print(`kube::gone(${own(map.run())})`);
        for n in range(0, len([1])) { type_of(n in [1]); is_def_var("n"); Fn("own").call(-n) }
        regex::mine(parse_int("1"), env("A"), timestamp())"#;
    let files = [("lib.rhai", "fn mine(a, b, c) { a }")];
    assert_eq!(
        checked(scheduled(json!({"rhai": sound})), &files),
        (0, "No faults.\n".into())
    );
}

#[test]
fn no_example_of_the_library_is_taken_for_a_call_that_would_fail() {
    let examples = kubefn_script::examples().enumerate();
    let schedules = examples.map(|(index, example)| {
        json!({"name": format!("e{index}"), "every": "1m", "run": {"rhai": example.script}})
    });
    let sections = json!({"clusters": {}, "schedules": Value::from_iter(schedules)});
    assert_eq!(checked(sections, &[]), (0, "No faults.\n".into()));
}

#[test]
fn a_chart_with_hooks_is_a_fault_in_a_sync_unless_they_are_skipped() {
    let mut hook = config_map("migrate", "1");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"});
    let files = [
        (
            "chart/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        ),
        ("chart/templates/hook.yaml", &hook.to_string()),
    ];
    let mut sync = json!({"application": "web", "manifests": {"path": "chart"}});
    let (exit_code, printed) = checked(scheduled(json!({"sync": sync})), &files);
    assert_eq!(exit_code, 1);
    assert_contains(&printed, "ConfigMap migrate: hooks (helm.sh/hook)");
    sync["skipHooks"] = true.into();
    assert_eq!(checked(scheduled(json!({"sync": sync})), &files).0, 0);
}

#[test]
fn what_a_module_may_do_but_will_regret_is_a_warning() {
    let rule = |filter: Value| json!([{"name": "r", "match": filter, "validate": "true"}]);
    let two_clusters = json!({"dev": {"eks": "dev"}, "staging": {"eks": "staging"}});
    for (mut sections, warning) in [
        (
            scheduled(json!({"rhai": "1", "timeout": "1h"})),
            "over Lambda's limit",
        ),
        (
            json!({"clusters": two_clusters}),
            "not on all of dev, staging",
        ),
        (
            json!({"admission": {"rules": rule(json!({"kinds": ["Pod"]}))}}),
            "requests in kube-system would",
        ),
        (
            json!({"admission": {"ignoreNamespaces": ["kube-system"], "rules": rule(json!({}))}}),
            "requests in kube-node-lease would",
        ),
        (
            json!({"admission": {"failurePolicy": "Ignore", "rules": rule(json!({}))}}),
            "",
        ),
        (
            json!({"admission": {"rules": rule(json!({"namespaces": ["shop"]}))}}),
            "",
        ),
    ] {
        sections.map_at(&[]).entry("clusters").or_insert(json!({}));
        let (exit_code, printed) = checked(sections, &[]);
        assert_eq!(exit_code, 0, "{printed}");
        assert_eq!(
            printed.contains("warning"),
            !warning.is_empty(),
            "{printed}"
        );
        assert_contains(&printed, warning);
    }
}
