//! What a function finds around it: a module, a store, and AWS.

use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use kubefn_aws::Aws;
use kubefn_clock::Clock;
use kubefn_lab::{AWS_KEY, AWS_VARIABLES, BUCKET, Function};
use kubefn_store::Store;
use tempfile::TempDir;

use crate::support::*;

/// Runs a future on a runtime of its own, since the tests themselves are not async.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(work)
}

/// A name that no other test uses, since all share the lab's servers.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}{:09x}", fastrand::u64(..1 << 36))
}

/// A client for the lab's S3.
pub fn minio() -> Rc<Aws> {
    Rc::new(Aws::at(&LAB.minio_url(), AWS_KEY, AWS_KEY, Clock::system()))
}

/// A client for the lab's other AWS services.
pub fn moto() -> Aws {
    Aws::at(&LAB.moto_url(), AWS_KEY, AWS_KEY, Clock::system())
}

/// The store in this directory.
pub fn store_in(directory: &Path) -> Store {
    Store::open(directory.to_str().unwrap(), &minio()).unwrap()
}

async fn call_sqs(aws: &Aws, action: &'static str, input: Value) -> Value {
    let client = aws.client(None, None).await.unwrap();
    client.sqs(action, input).await.unwrap()
}

/// Makes an empty queue, and returns its URL.
pub async fn new_queue(aws: &Aws) -> String {
    let reply = call_sqs(aws, "CreateQueue", json!({"QueueName": unique("q")})).await;
    reply["QueueUrl"].text().into()
}

/// Takes up to ten messages off the queue, as the records of Lambda's event.
pub async fn receive(aws: &Aws, queue: &str) -> Vec<Value> {
    let request = json!({"QueueUrl": queue, "MaxNumberOfMessages": 10});
    let reply = call_sqs(aws, "ReceiveMessage", request).await;

    let mut records = Vec::new();
    let mut deletions = Vec::new();
    for message in reply["Messages"].list() {
        records.push(json!({
            "eventSource": "aws:sqs",
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
        }));
        deletions.push(json!({
            "Id": message["MessageId"],
            "ReceiptHandle": message["ReceiptHandle"],
        }));
    }
    if !deletions.is_empty() {
        let request = json!({"QueueUrl": queue, "Entries": deletions});
        call_sqs(aws, "DeleteMessageBatch", request).await;
    }
    records
}

/// A module whose one cluster is `lab`, and an empty store on MinIO.
pub struct Deployment {
    /// The module's directory.
    pub module: TempDir,
    /// Where the store is.
    pub location: String,
    /// The environment of its functions and its CLI. Of two with one name, the later counts.
    pub variables: Vec<(&'static str, String)>,
}

impl Deployment {
    /// A deployment whose `kubefn.yaml` has these sections.
    pub fn new(sections: Value) -> Self {
        let location = format!("s3://{BUCKET}/{}", unique("store"));
        let module = directory(&[("log", "")]);
        let variables = vec![
            ("KUBEFN_MODULE", module.path().display().to_string()),
            ("KUBEFN_STORE", location.clone()),
            ("KUBEFN_WEBHOOK_TOKEN", "old,sesame".into()),
            ("AWS_ENDPOINT_URL", LAB.moto_url()),
            ("AWS_ENDPOINT_URL_S3", LAB.minio_url()),
            ("LOG", module.path().join("log").display().to_string()),
        ];
        let deployment = Self {
            module,
            location,
            variables,
        };
        deployment.declare(sections);
        deployment
    }

    /// Replaces `kubefn.yaml`. It gains a name and the cluster, unless the sections give their own.
    pub fn declare(&self, mut sections: Value) {
        let module = sections.map_at(&[]);
        module.entry("name").or_insert("test".into());
        let clusters = json!({"lab": cluster(&LAB.kubeconfig())});
        module.entry("clusters").or_insert(clusters);
        self.write("kubefn.yaml", &sections.to_string());
    }

    /// Writes a file in the module.
    pub fn write(&self, path: &str, content: &str) {
        let path = self.module.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Removes a file from the module.
    pub fn remove(&self, path: &str) {
        std::fs::remove_file(self.module.path().join(path)).unwrap();
    }

    /// The same deployment, with one more environment variable.
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    /// Starts a new instance of one of its functions.
    pub fn start(&self, handler: &str) -> Function {
        let variables: Vec<_> = self
            .variables
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        Function::start(&binary("kubefn-lambda"), handler, &variables).unwrap()
    }

    /// The CLI, in the module's directory and with nothing of the test's own environment.
    pub fn command(&self) -> Command {
        let mut command = Command::new(binary("kubefn"));
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .envs(AWS_VARIABLES)
            .envs(self.variables.clone())
            .current_dir(&self.module);
        command
    }

    /// Runs the CLI. Returns its exit code, and its stdout followed by its stderr.
    pub fn cli(&self, arguments: &str) -> (i32, String) {
        let output = output_of(self.command().args(arguments.split(' ')), "");
        let printed = text(&[output.stdout, output.stderr].concat());
        (output.status.code().unwrap(), printed)
    }

    /// Its store, for a test to look into.
    pub fn store(&self) -> Store {
        Store::open(&self.location, &minio()).unwrap()
    }

    /// The lines that its shell commands have appended to `$LOG`.
    pub fn log(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.module.path().join("log")).unwrap();
        log.lines().map(str::to_owned).collect()
    }
}

/// The event of a tick at this `mm:ss` past ten on one morning.
pub fn tick_event(minute_and_second: &str) -> Value {
    json!({"time": format!("2024-01-08T10:{minute_and_second}Z")})
}

/// Sends that event, and returns the [`runs`] of its answer.
#[track_caller]
pub fn tick(function: &Function, minute_and_second: &str) -> Vec<String> {
    let answer = function.invoke(&tick_event(minute_and_second)).unwrap();
    runs(&answer.result())
}

/// Each run in the `schedule` function's answer, as `schedule mm:ss status`.
pub fn runs(answer: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for run in answer["runs"].list() {
        let schedule = run["schedule"].text();
        let slot = run["scheduledTime"].time().unwrap().strftime("%M:%S");
        let status = run["status"].text();
        lines.push(format!("{schedule} {slot} {status}"));
    }
    lines
}

/// The fields of the function's last log line that tell how its work ended.
pub fn logged_ending(function: &Function) -> Value {
    let log = function.log();
    let mut lines = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let is_of_invocation = |line: &Value| line["function"].is_string();
    let line = lines.rfind(is_of_invocation).expect(&log);
    json!(["level", "command", "exitCode", "errorType", "changes"].map(|field| &line[field]))
}
