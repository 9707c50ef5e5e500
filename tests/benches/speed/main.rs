//! The figures in docs/speed.md. `make bench` prints them as a table.

#![allow(clippy::unwrap_used, reason = "in a benchmark, a panic is the report")]

mod schedules;

use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use kubefn_executor::Origin;
use kubefn_functions::{Context, Level};
use kubefn_lab::{Function, Lab};
use serde_json::{Value, json};

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

/// The two take turns, so that both meet the same noise. The first round only warms up.
fn compare(
    case: &str,
    other: &str,
    rounds: usize,
    mut ours: impl FnMut() -> Duration,
    mut theirs: impl FnMut() -> Duration,
) {
    let (a, b): (Vec<_>, Vec<_>) = (0..=rounds).map(|_| (ours(), theirs())).skip(1).unzip();
    println!("| {case} | {:.1} ms | {other}: {:.1} ms |", median_ms(a), median_ms(b));
}

struct Stage {
    lab: Lab,
    namespace: String,
    binary: PathBuf,
}

impl Stage {
    fn function(&self) -> Function {
        Function::start(&self.binary, "run", &[("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "1024")]).unwrap()
    }

    fn invoke(&self, function: &Function, mut event: Value) -> Duration {
        event["cluster"] = json!({"kubeconfig": self.lab.kubeconfig().to_string()});
        event["namespace"] = self.namespace.as_str().into();
        let answer = function.invoke(&event).unwrap();
        assert!(!answer.failed, "{}", answer.body);
        answer.time
    }

    fn real(&self, script: &str) -> Duration {
        let mut bash = std::process::Command::new("bash");
        bash.args([
            "-ec",
            &script.replace("kubectl", &format!("{}/kubectl -n {}", self.lab.programs.display(), self.namespace)),
        ]);
        bash.env("KUBECONFIG", self.lab.kubeconfig_path()).env("HOME", &self.lab.directory).stdout(Stdio::null());
        timed(|| assert!(bash.status().unwrap().success()))
    }

    fn add_pods(&self, range: std::ops::Range<usize>) {
        std::thread::scope(|scope| {
            for lane in 0..4 {
                let (mut api, range) = (self.lab.api().unwrap(), range.clone());
                scope.spawn(move || {
                    for index in range.skip(lane).step_by(4) {
                        let metadata =
                            json!({"name": format!("p{index}"), "labels": {"shard": (index % 10).to_string()}});
                        let pod =
                            json!({"metadata": metadata, "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
                        assert_eq!(
                            api.send("POST", &format!("/api/v1/namespaces/{}/pods", self.namespace), Some(&pod))
                                .unwrap()
                                .0,
                            201
                        );
                    }
                });
            }
        });
    }
}

fn main() -> ExitCode {
    if let Some(exit_code) = kubefn_executor::act_as_tool() {
        return exit_code;
    }
    let lab = Lab::from_environment().unwrap();
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("kubefn-lambda");
    let stage = Stage { namespace: lab.namespace().unwrap(), lab, binary };
    println!("| Case | kubefn | Beside |\n|---|--:|---|");
    rhai_alone();
    schedules::ticks(&stage.lab, &stage.binary);
    commands(&stage);
    long_lists(&stage);
    ExitCode::SUCCESS
}

/// In process, from the event's text to its answer.
fn rhai_alone() {
    let (runtime, function) = (
        kubefn_functions::runtime().unwrap(),
        kubefn_functions::Function::new("run", kubefn_executor::Settings::from_environment().unwrap(), Level::Off)
            .unwrap(),
    );
    let (event, context) = (
        json!({"rhai": "input.n + 1", "input": {"n": 1}}).to_string(),
        Context { origin: Origin::Event, request_id: "", deadline: None },
    );
    let times =
        (0..5000).map(|_| timed(|| assert!(runtime.block_on(function.handle(&event, &context)).is_ok()))).collect();
    println!("| A warm rhai command that touches no cluster | {:.0} µs | |", median_ms(times) * 1000.0);
}

fn commands(stage: &Stage) {
    let (warm, mut api) = (stage.function(), stage.lab.api().unwrap());
    let get = "kubectl get sa default -o json";
    let cold = || {
        let started = Instant::now();
        let function = stage.function();
        stage.invoke(&function, json!({"kubectl": get}));
        started.elapsed()
    };
    compare("Process start to a first `get`", "kubectl", 20, cold, || stage.real(get));
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/default", stage.namespace);
    compare(
        "A warm `get`",
        "the bare request",
        500,
        || stage.invoke(&warm, json!({"kubectl": get})),
        || timed(|| drop(api.send("GET", &path, None))),
    );
    let manifests = |name: &str| {
        let map = |index| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("{name}{index}")}, "data": {"v": fastrand::u64(..).to_string()}});
        (0..50).map(|index| map(index).to_string()).collect::<String>()
    };
    let ours = || stage.invoke(&warm, json!({"kubectl": "apply -f -", "stdin": manifests("a")}));
    compare("`apply` of 50 changed objects", "kubectl", 3, ours, || {
        stage.real(&format!("kubectl apply -f - <<< '{}'", manifests("b")))
    });
    let script = format!("for i in $(seq 50); do {get}; done");
    compare(
        "A bash script of 50 calls",
        "kubectl",
        3,
        || stage.invoke(&warm, json!({"shell": script})),
        || stage.real(&script),
    );
    println!("| Peak memory after all of the above | {:.0} MiB | |", warm.peak_resident_mib().unwrap());
}

fn long_lists(stage: &Stage) {
    stage.add_pods(0..10_000);
    let (function, mut api) = (stage.function(), stage.lab.api().unwrap());
    let script = r#"let pods = kube::list("pods"); pods.filter(|| this.metadata.labels.shard == "3").len()"#;
    let bare = || {
        let mut next = Some(String::new());
        timed(|| {
            while let Some(token) = next.take() {
                let page = api
                    .send(
                        "GET",
                        &format!("/api/v1/namespaces/{}/pods?limit=500&continue={token}", stage.namespace),
                        None,
                    )
                    .unwrap()
                    .1;
                let start = String::from_utf8_lossy(&page[..1000]);
                next =
                    start.split_once(r#""continue":""#).and_then(|(_, rest)| rest.split('"').next()).map(str::to_owned);
            }
        })
    };
    compare(
        "A script lists and filters 10,000 pods",
        "the bare requests",
        5,
        || stage.invoke(&function, json!({"rhai": script})),
        bare,
    );
    stage.add_pods(10_000..20_000);
    let function = stage.function();
    for command in ["get pods", "get pods -o name"] {
        stage.invoke(&function, json!({"kubectl": command}));
    }
    println!(
        "| Peak memory for 20,000 pods as a table and as names | {:.0} MiB | |",
        function.peak_resident_mib().unwrap()
    );
}
