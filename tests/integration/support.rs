//! What all the tests share: the lab, a function with a namespace of its own, and short ways to say
//! what is expected of an answer.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

pub use kubefn_k8s::object::Fields;
use kubefn_k8s::patch;
use kubefn_lab::{Answer, Front, Function, Lab, Message, Reaction};
pub use serde_json::{Value, json};

/// The one lab that all tests share. They keep apart by their namespaces.
pub static LAB: LazyLock<Lab> = LazyLock::new(|| Lab::from_environment().unwrap());

/// A binary of the same build as the tests. `KUBEFN_LAMBDA` can name a packaged function instead.
pub fn binary(name: &str) -> PathBuf {
    if name == "kubefn-lambda"
        && let Some(packaged) = std::env::var_os("KUBEFN_LAMBDA")
    {
        return packaged.into();
    }
    // The tests are in `target/PROFILE/deps`, and the binaries in `target/PROFILE`.
    let tests = std::env::current_exe().unwrap();
    let deps = tests.parent().unwrap();
    deps.parent().unwrap().join(name)
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The text of a file of the checkout.
pub fn read_from_repository(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

/// Starts the `run` function with these environment variables.
pub fn function(variables: &[(&str, &str)]) -> Function {
    Function::start(&binary("kubefn-lambda"), "run", variables).unwrap()
}

/// A command's `cluster`, for this kubeconfig.
pub fn cluster(kubeconfig: &Value) -> Value {
    json!({"kubeconfig": kubeconfig.to_string()})
}

/// The lab's kubeconfig with a merge patch on its cluster and on its user.
pub fn kubeconfig_with(cluster: Value, user: Value) -> Value {
    let mut kubeconfig = LAB.kubeconfig();
    patch::merge(&mut kubeconfig["clusters"][0]["cluster"], &cluster);
    patch::merge(&mut kubeconfig["users"][0]["user"], &user);
    kubeconfig
}

/// A ConfigMap whose one key is `v`.
pub fn config_map(name: &str, value: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name},
        "data": {"v": value},
    })
}

/// A temporary directory with these files, each a relative path and a content.
pub fn directory(files: &[(&str, &str)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = directory.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    directory
}

/// Runs a program to its end, with this input.
pub fn output_of(command: &mut Command, stdin: &str) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A program may end without reading its input.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    child.wait_with_output().unwrap()
}

/// Bytes as text, with any that are not UTF-8 replaced.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Fails with the whole text if it lacks the part.
#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Has a front answer as the API server does when it refuses a request.
pub fn status(code: u16, message: &str) -> Reaction {
    let status = json!({"kind": "Status", "code": code, "message": message});
    Reaction::Answer(Message::response(code, status.to_string()))
}

/// A test bench: a `run` function that stays warm, with a namespace of its own.
pub struct Bench {
    pub function: Function,
    pub namespace: String,
    /// How the function reaches the cluster.
    pub kubeconfig: Value,
}

impl Bench {
    /// A bench with an empty namespace.
    pub fn new() -> Self {
        Self::with(&[])
    }

    /// A bench whose function has these environment variables.
    pub fn with(variables: &[(&str, &str)]) -> Self {
        Self {
            function: function(variables),
            namespace: LAB.namespace().unwrap(),
            kubeconfig: LAB.kubeconfig(),
        }
    }

    /// A bench with the ConfigMaps `a` and `b`, whose `v` is 1.
    pub fn prepared() -> Self {
        let bench = Self::new();
        let manifests = format!("{}{}", config_map("a", "1"), config_map("b", "1"));
        bench.real("create -f -", &manifests);
        bench
    }

    /// Sends the function's requests through a front that reacts to each.
    pub fn behind(
        &mut self,
        react: impl Fn(&Message) -> Reaction + Send + Sync + 'static,
    ) -> Front {
        let front = Front::start(&LAB, react).unwrap();
        self.kubeconfig = LAB.kubeconfig_via(&front.url);
        front
    }

    /// Runs a command, on the bench's cluster and namespace unless it has those fields itself.
    pub fn run(&self, mut event: Value) -> Answer {
        if event.get("cluster").is_none() {
            event["cluster"] = cluster(&self.kubeconfig);
        }
        if event.get("namespace").is_none() {
            event["namespace"] = self.namespace.as_str().into();
        }
        self.function.invoke(&event).unwrap()
    }

    /// The output of a shell script, which must succeed.
    #[track_caller]
    pub fn stdout(&self, script: &str) -> String {
        let result = self.run(json!({"shell": script})).result();
        result["stdout"].text().into()
    }

    /// The output of the real kubectl, which must succeed. The arguments are split at each space.
    #[track_caller]
    pub fn real(&self, arguments: &str, stdin: &str) -> String {
        let mut kubectl = LAB.kubectl();
        kubectl
            .args(["-n", &self.namespace])
            .args(arguments.split(' '));
        let output = output_of(&mut kubectl, stdin);
        let stderr = text(&output.stderr);
        assert!(output.status.success(), "kubectl {arguments}: {stderr}");
        text(&output.stdout)
    }

    /// The namespace's ConfigMaps but the cluster's own, each with its `v`, as in `a=1 b=2`.
    pub fn config_maps(&self) -> String {
        let path = format!("/api/v1/namespaces/{}/configmaps", self.namespace);
        let list = LAB.api().unwrap().get(&path).unwrap();
        let mut by_name = BTreeMap::new();
        for item in list["items"].list() {
            by_name.insert(item.name(), item["data"]["v"].text());
        }
        by_name.remove("kube-root-ca.crt");
        let pairs: Vec<String> = by_name
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        pairs.join(" ")
    }
}

/// Asserts how an invocation ended, and gives what there is to examine further.
pub trait Expect {
    /// The result of an invocation that must have succeeded.
    fn result(self) -> Value;
    /// The message of an invocation that must have failed with this `errorType`.
    fn error(self, error_type: &str) -> String;
    /// A result's changes, each as `action name`, with `?` if uncertain and `*` if unverified.
    fn changes(self) -> Vec<String>;
}

impl Expect for Answer {
    #[track_caller]
    fn result(self) -> Value {
        assert!(
            !self.failed,
            "expected a result, got {}: {}",
            self.body["errorType"],
            self.body["errorMessage"].text()
        );
        self.body
    }

    #[track_caller]
    fn error(self, error_type: &str) -> String {
        assert!(
            self.failed && self.body["errorType"] == error_type,
            "expected {error_type}, got {:.2000}",
            self.body.to_string()
        );
        self.body["errorMessage"].text().into()
    }

    #[track_caller]
    fn changes(self) -> Vec<String> {
        let result = self.result();
        result["changes"].list().iter().map(summarize).collect()
    }
}

fn summarize(change: &Value) -> String {
    let mut summary = format!("{} {}", change["action"].text(), change["name"].text());
    if change["uncertain"] == true {
        summary.push('?');
    }
    if change["unverified"] == true {
        summary.push('*');
    }
    summary
}
