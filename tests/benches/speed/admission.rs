//! `kubefn serve` beside Pepr: the same rules and review, over one HTTPS connection each.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use kubefn_lab::{AWS_VARIABLES, Api, cpu_time, free_ports, until, usage};
use serde_json::{Value, json};

use crate::objects::pod;
use crate::stage::{Stage, module};
use crate::timing::{medians, milliseconds, percentile, shown};

/// How many reviews each server answers for one figure.
const ROUNDS: usize = 4000;
/// Into how many stretches those are divided, in which one server alone is asked.
const STRETCHES: usize = 10;

// `peers/pepr/pepr.ts` has the same two rules.
const MUTATE: &str = r#"
    object.set_label("team", "shop");
    object.edit_containers(|| this.set_path("securityContext.runAsNonRoot", true));
"#;
const VALIDATE: &str = r#"
    if object.spec.containers.some(|| this.securityContext?.privileged == true) {
        deny("privileged")
    }
"#;

/// The path at which a server answers a phase, which is `mutate` or `validate`.
type PathOf = fn(&str) -> String;

/// A running webhook server, which is killed when this is dropped.
struct Server {
    process: Child,
    connection: Api,
    path_of: PathOf,
    review: String,
    cpu_at_first_answer: Duration,
}

impl Server {
    /// Starts a server that will listen on this port, and waits for its first patch.
    fn start(stage: &Stage, mut command: Command, port: u16, path_of: PathOf) -> Self {
        let process = command
            .current_dir(&stage.lab.directory)
            .envs(AWS_VARIABLES)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let review = review().to_string();
        let path = path_of("mutate");
        until(&path, || gives_a_patch(stage, port, &path, &review)).unwrap();
        Self {
            cpu_at_first_answer: cpu_time(process.id()).unwrap(),
            process,
            connection: stage.lab.connect(port).unwrap(),
            path_of,
            review,
        }
    }

    fn time_review(&mut self, phase: &str) -> Duration {
        let path = (self.path_of)(phase);
        let started = Instant::now();
        let sent = self
            .connection
            .send_text("POST", &path, "application/json", &self.review);
        let time = started.elapsed();

        // A rule that fails gets 200 too, but denies the request.
        let (_, body) = sent.unwrap();
        let answer: Value = serde_json::from_slice(&body).unwrap();
        assert_eq!(answer["response"]["allowed"], true, "{answer}");
        assert!(phase == "validate" || answer["response"]["patch"].is_string());
        time
    }

    fn memory_mib(&self) -> f64 {
        usage(self.process.id()).proportional_kib as f64 / 1024.0
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Either step fails only if the server has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn review() -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "u",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "name": "web",
            "namespace": "shop",
            "operation": "CREATE",
            "userInfo": {},
            "object": pod(16),
        },
    })
}

fn gives_a_patch(stage: &Stage, port: u16, path: &str, review: &str) -> bool {
    let Ok(mut connection) = stage.lab.connect(port) else {
        return false;
    };
    match connection.send_text("POST", path, "application/json", review) {
        Ok((200, body)) => String::from_utf8_lossy(&body).contains("JSONPatch"),
        _ => false,
    }
}

/// A rule that the review does not match, by its kind, its namespace or its labels.
fn idle_rule(index: usize) -> Value {
    let filter = match index % 3 {
        0 => json!({"kinds": ["Service"]}),
        1 => json!({"kinds": ["Pod"], "namespaces": [format!("team-{index}")]}),
        _ => json!({"kinds": ["Pod"], "labels": format!("app=a{index}")}),
    };
    json!({
        "name": format!("idle-{index}"),
        "match": filter,
        "mutate": "throw 1",
        "validate": "throw 1",
    })
}

fn start_kubefn(stage: &Stage, idle_rules: usize) -> Server {
    let mut rules: Vec<Value> = (0..idle_rules).map(idle_rule).collect();
    rules.push(json!({
        "name": "pods",
        "match": {"kinds": ["Pod"], "operations": ["CREATE"]},
        "mutate": MUTATE,
        "validate": VALIDATE,
    }));
    let directory = module(json!({"admission": {"rules": rules}}));
    let [port] = free_ports().map(Result::unwrap);
    let mut command = Command::new(stage.packaged.join("kubefn/bootstrap"));
    command
        .args(["serve", "--tls-cert=server.crt", "--tls-key=server.key"])
        .arg(format!("--listen=127.0.0.1:{port}"))
        .arg("--module")
        .arg(directory.path())
        .env("KUBEFN_WEBHOOK_TOKEN", "t");
    Server::start(stage, command, port, |phase| format!("/t/{phase}"))
}

/// Creates the type and the namespace in which Pepr keeps its state.
fn prepare_cluster_for_pepr(stage: &Stage) {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let definition = json!({
        "metadata": {"name": "peprstores.pepr.dev"},
        "spec": {
            "group": "pepr.dev",
            "scope": "Namespaced",
            "names": {"plural": "peprstores", "kind": "PeprStore"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    });
    let namespace = json!({"metadata": {"name": "pepr-system"}});
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let mut api = stage.lab.api().unwrap();
    api.send("POST", definitions, Some(&definition)).unwrap();
    api.send("POST", "/api/v1/namespaces", Some(&namespace))
        .unwrap();
}

fn start_pepr(stage: &Stage, log_level: &str) -> Server {
    let [port] = free_ports().map(Result::unwrap);
    let mut command = Command::new("node");
    command
        .arg(stage.peers.join("pepr/dist/pepr-bench.js"))
        .env("PORT", port.to_string())
        .env("SSL_KEY_PATH", "server.key")
        .env("SSL_CERT_PATH", "server.crt")
        .env("PEPR_API_PATH", "t")
        .env("PEPR_WATCH_MODE", "false")
        .env("KUBECONFIG", "kubeconfig")
        .env("LOG_LEVEL", log_level);
    Server::start(stage, command, port, |phase| format!("/{phase}/t"))
}

/// Measures latency, memory and start-up, and what rules cost that do not match.
pub fn measure(stage: &Stage) -> Vec<String> {
    prepare_cluster_for_pepr(stage);
    // The first start of each program brings its files into memory, so that start is not compared.
    drop(start_kubefn(stage, 0));
    let quiet_pepr = start_pepr(stage, "warn");
    let mut servers = [
        start_kubefn(stage, 0),
        start_pepr(stage, "info"),
        quiet_pepr,
    ];

    let mut table = vec![
        "| Case | kubefn | Pepr 1.1.4 | Pepr without its log |".into(),
        "|---|--:|--:|--:|".into(),
    ];
    for phase in ["mutate", "validate"] {
        let times = time_reviews(&mut servers, phase);
        for percent in [50, 99] {
            let figures = times.each_ref().map(|times| percentile(times, percent));
            table.push(row(&format!("{phase}, p{percent}"), figures, shown));
        }
    }
    let memory = servers.each_ref().map(Server::memory_mib);
    table.push(row("Memory afterwards", memory, |mib| {
        format!("{mib:.0} MiB")
    }));
    let start_up = servers
        .each_ref()
        .map(|server| milliseconds(server.cpu_at_first_answer));
    table.push(row("CPU time from start to first answer", start_up, shown));
    table.push(idle_rules_row(stage));
    table
}

/// The servers take turns by stretches, not by reviews, since Node goes on compiling and collecting
/// garbage while the next server would be answering.
fn time_reviews(servers: &mut [Server; 3], phase: &str) -> [Vec<Duration>; 3] {
    for server in servers.iter_mut() {
        // This stretch only warms up.
        time_stretch(server, phase);
    }
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..STRETCHES {
        for (server, times) in servers.iter_mut().zip(&mut times) {
            times.extend(time_stretch(server, phase));
        }
    }
    times
}

fn time_stretch(server: &mut Server, phase: &str) -> Vec<Duration> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS / STRETCHES {
        times.push(server.time_review(phase));
    }
    times
}

fn row(case: &str, [ours, pepr, quiet_pepr]: [f64; 3], show: fn(f64) -> String) -> String {
    let beside_ours = |theirs: f64| format!("{} ({:.1}×)", show(theirs), theirs / ours);
    format!(
        "| {case} | {} | {} | {} |",
        show(ours),
        beside_ours(pepr),
        beside_ours(quiet_pepr)
    )
}

/// This starts servers of its own, since a connection that has been idle is closed.
fn idle_rules_row(stage: &Stage) -> String {
    let mut plain = start_kubefn(stage, 0);
    let mut crowded = start_kubefn(stage, 200);
    let mut ask_plain = || plain.time_review("mutate");
    let mut ask_crowded = || crowded.time_review("mutate");
    let [plain, crowded] = medians(ROUNDS, [&mut ask_plain, &mut ask_crowded]);
    let percent = (crowded / plain - 1.0) * 100.0;
    format!("| mutate, with 200 more rules that do not match | {percent:+.0}% | | |")
}
