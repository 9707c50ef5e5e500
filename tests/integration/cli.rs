//! The `kubefn` binary, as a user's shell runs it.

use std::path::Path;
use std::process::Command;

use crate::support::*;

/// Runs a bash script that has `kubefn` on its PATH, in a new directory with these files.
///
/// Gives the exit code, stdout and stderr. The kubeconfig's default namespace is `namespace`.
pub fn shell(script: &str, namespace: &str, files: &[(&str, &str)]) -> (i32, String, String) {
    shell_in(directory(files).path(), script, namespace)
}

/// The same, in a directory that exists.
pub fn shell_in(working_directory: &Path, script: &str, namespace: &str) -> (i32, String, String) {
    let mut kubeconfig = LAB.kubeconfig();
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
    let settings = directory(&[("kubeconfig", &kubeconfig.to_string())]);
    let mut bash = Command::new("bash");
    bash.args(["-ec", script])
        .current_dir(working_directory)
        .env_clear()
        .envs(kubefn_lab::AWS_VARIABLES)
        .env("TZ", "UTC")
        .env("KUBECONFIG", settings.path().join("kubeconfig"))
        .env("PATH", format!("{}:/usr/bin:/bin", binary("").display()));
    let output = output_of(&mut bash, "");
    let exit_code = output.status.code().unwrap();
    (exit_code, text(&output.stdout), text(&output.stderr))
}

#[test]
fn run_reads_local_files_and_stdin() {
    let manifest = config_map("a", "1").to_string();
    let script = "kubefn run apply -f a.yaml; kubefn run kubectl delete -f - -o name < a.yaml";
    let (_, stdout, _) = shell(script, &LAB.namespace().unwrap(), &[("a.yaml", &manifest)]);
    assert_eq!(stdout, "configmap/a created\nconfigmap/a\n");
}

#[test]
fn run_has_the_commands_streams_and_exit_code() {
    let script = "echo in | kubefn run --shell 'cat; echo err >&2; exit 7'";
    let (exit_code, stdout, stderr) = shell(script, "default", &[]);
    assert_eq!(exit_code, 7);
    assert_eq!(stdout, "in\n");
    assert_eq!(stderr, "err\n");
}

#[test]
fn a_closed_pipe_ends_run_as_sigpipe_would() {
    let script = "kubefn run --shell yes | head -1; echo ${PIPESTATUS[0]}";
    let (_, stdout, _) = shell(script, "default", &[]);
    assert_eq!(stdout, "y\n141\n");
}

#[test]
fn run_prints_a_scripts_output_and_then_its_value() {
    let files = [("s.rhai", "print(input); #{n: 1}")];
    let (_, stdout, _) = shell("kubefn run --script s.rhai --input 5", "default", &files);
    assert_eq!(stdout, "5\n{\n  \"n\": 1\n}\n");
}

#[test]
fn run_gives_each_contexts_result_as_json() {
    let script = "kubefn run --json --context lab --context lab get cm absent";
    let (exit_code, stdout, _) = shell(script, "default", &[]);
    let result: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(exit_code, 1);
    assert_eq!(result["clusters"][1]["exitCode"], 1);
}

#[test]
fn a_dry_run_shows_a_diff_without_a_secrets_values() {
    let bench = Bench::prepared();
    bench.real("create secret generic s --from-literal=v=1", "");
    let script = r#"
        CLICOLOR_FORCE=1 kubefn run --dry-run \
            --shell 'kubectl patch cm/a secret/s -p "{\"data\":{\"v\":\"aGk=\"}}"'
    "#;
    let (_, _, stderr) = shell(script, &bench.namespace, &[]);
    let red_then_green = "\x1B[31m    - \"1\"\x1B[0m\n\x1B[32m    + aGk=\x1B[0m";
    assert_contains(&stderr, red_then_green);
    assert_contains(&stderr, "/data/v (value hidden)");
    assert_eq!(stderr.matches("aGk=").count(), 1);
    assert_eq!(bench.config_maps(), "a=1 b=1");
}

#[test]
fn an_event_can_be_printed_and_invoked() {
    let script = "
        kubefn event get sa default -o name | kubefn invoke run | grep stdout
        echo '{}' | kubefn invoke run -
    ";
    let (exit_code, stdout, _) = shell(script, "default", &[]);
    assert_eq!(exit_code, 1);
    assert_contains(&stdout, r#""stdout": "serviceaccount/default\n""#);
    assert_contains(&stdout, r#""errorType": "InvalidEvent""#);
}

#[test]
fn an_interrupt_rolls_back() {
    let bench = Bench::prepared();
    // Without job control (`set -m`), bash has a background job ignore SIGINT.
    let script = r#"
        set -m
        kubefn run --rollback --env "MARK=$PWD/mark" \
            --shell 'kubectl delete cm a; touch "$MARK"; sleep 600' &
        until [ -e mark ]; do sleep 0.05; done
        kill -INT $!
        wait $!
    "#;
    let (exit_code, _, _) = shell(script, &bench.namespace, &[]);
    assert_eq!(exit_code, 130);
    assert_eq!(bench.config_maps(), "a=1 b=1");
}

#[test]
fn the_home_kubeconfig_is_never_a_default() {
    let script = r#"
        mkdir .kube
        cp "$KUBECONFIG" .kube/config
        unset KUBECONFIG
        HOME=$PWD kubefn run get ns
    "#;
    let (exit_code, _, stderr) = shell(script, "default", &[]);
    assert_eq!(exit_code, 1);
    assert_contains(&stderr, "--kubeconfig");
}

#[test]
fn completions_know_the_flags() {
    let (_, stdout, _) = shell("kubefn completions bash", "default", &[]);
    assert_contains(&stdout, "--max-deletes");
}

#[test]
fn a_sync_travels_in_an_event_with_its_files_and_can_be_summed_up() {
    let bench = Bench::new();
    let first = config_map("a", "1").to_string();
    let second = config_map("b", "1").to_string();
    let files = [("k8s/a.yaml", first.as_str()), ("k8s/deep/b.yaml", &second)];
    let script = format!(
        "kubefn sync k8s -a {0} --dry-run --summary
         kubefn event sync k8s -a {0} > event.json
         rm -r k8s
         kubefn invoke run event.json",
        bench.namespace
    );
    let (exit_code, _, stderr) = shell(&script, &bench.namespace, &files);
    assert_eq!(exit_code, 0, "{stderr}");
    assert!(
        stderr.ends_with("would be made: 2\ncreate ConfigMap: 2\n"),
        "{stderr}"
    );
    assert_eq!(bench.config_maps(), "a=1 b=1");
}

#[test]
fn init_names_a_module_after_its_directory() {
    let script = "
        kubefn init shop
        mkdir no && (cd no && kubefn init && kubefn check)
        grep -h ^name: shop/kubefn.yaml no/kubefn.yaml";
    let (_, stdout, _) = shell(script, "default", &[]);
    assert_contains(&stdout, "No faults.\nname: shop\nname: \"no\"\n");
}
