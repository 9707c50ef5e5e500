//! An account on MiniStack, which runs the real template with the real binary in it, and enforces the
//! roles' policies. Each EKS cluster is the lab.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use kubefn_lab::AWS_VARIABLES;
use zip::CompressionMethod::Stored;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::*;
use crate::surroundings::*;

/// The start of a program for arm64, which is all of a bootstrap that `deploy` looks at.
pub const ARM64_HEADER: &[u8] = b"\x7fELF..............\xb7\0";
/// Makes one call with AWS's own client: the service and the method, with the input on stdin.
const CALL_WITH_BOTOCORE: &str = "
import json, sys, botocore.session
client = botocore.session.get_session().create_client(sys.argv[1], 'us-east-1')
print(json.dumps(getattr(client, sys.argv[2])(**json.load(sys.stdin)), default=str))";
/// A tick comes by the real clock, once a minute.
const WAIT_SECONDS: u32 = 240;

/// The function's binary as `make package` would zip it.
pub static REAL_ZIP: LazyLock<PathBuf> =
    LazyLock::new(|| zip_of("kubefn-lambda.zip", "bootstrap", &binary("kubefn-lambda")));
/// A tools layer that has the lab's helm.
pub static TOOLS_ZIP: LazyLock<PathBuf> =
    LazyLock::new(|| zip_of("kubefn-tools.zip", "bin/helm", &LAB.programs.join("helm")));

fn zip_of(zip_name: &str, entry: &str, program: &Path) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(zip_name);
    let mut zip = ZipWriter::new(File::create(&path).unwrap());
    let options = SimpleFileOptions::default().compression_method(Stored);
    zip.start_file(entry, options.unix_permissions(0o755))
        .unwrap();
    io::copy(&mut File::open(program).unwrap(), &mut zip).unwrap();
    zip.finish().unwrap();
    path
}

/// A zip whose one program has only this header, for a stack whose functions are never called.
pub fn zip_with(program: &str, header: &[u8]) -> tempfile::NamedTempFile {
    let mut zip = ZipWriter::new(tempfile::NamedTempFile::new().unwrap());
    zip.start_file(program, SimpleFileOptions::default())
        .unwrap();
    zip.write_all(header).unwrap();
    zip.finish().unwrap()
}

/// A module on an operator's machine, and the stack that it is deployed as.
pub struct Team {
    pub module: Deployment,
    /// The name of its EKS cluster.
    pub eks: String,
    pub stack: String,
    /// The flag by which each command finds the stack.
    target: String,
    _hollow_zip: Option<tempfile::NamedTempFile>,
}

impl Team {
    /// A team whose functions run, on a cluster of its own name that the module calls `prod`.
    pub fn new(sections: Value) -> Self {
        let eks = unique("eks");
        let team = Self {
            module: in_account().with("KUBEFN_ZIP", REAL_ZIP.display()),
            stack: format!("kubefn-{eks}"),
            target: format!("--eks {eks}"),
            eks,
            _hollow_zip: None,
        };
        team.declare(sections);
        team
    }

    /// A team with no cluster, whose functions are only created. That is much quicker.
    pub fn hollow(sections: Value) -> Self {
        let zip = zip_with("bootstrap", ARM64_HEADER);
        let stack = unique("s");
        let team = Self {
            module: in_account().with("KUBEFN_ZIP", zip.path().display()),
            eks: String::new(),
            target: format!("--stack {stack}"),
            stack,
            _hollow_zip: Some(zip),
        };
        team.declare(sections);
        team
    }

    /// Has its commands act on a stack that another tool has made.
    pub fn aim_at(&mut self, stack: &str) {
        self.stack = stack.into();
        self.target = format!("--stack {stack}");
    }

    /// Replaces `kubefn.yaml`.
    pub fn declare(&self, mut sections: Value) {
        let clusters = match self.eks.as_str() {
            "" => json!({}),
            eks => json!({"prod": {"eks": eks}}),
        };
        sections.map_at(&[]).entry("clusters").or_insert(clusters);
        self.module.declare(sections);
    }

    /// Runs a command of the CLI on the stack. Gives its exit code, and its stdout and then its stderr.
    pub fn attempt(&self, arguments: &str) -> (i32, String) {
        let (command, rest) = arguments.split_once(' ').unwrap_or((arguments, ""));
        self.module
            .cli(format!("{command} {} {rest}", self.target).trim_end())
    }

    /// The same for a command that must succeed.
    #[track_caller]
    pub fn kubefn(&self, arguments: &str) -> String {
        let (exit_code, output) = self.attempt(arguments);
        assert_eq!(exit_code, 0, "{arguments}: {output}");
        output
    }

    /// The same for one that must fail.
    #[track_caller]
    pub fn refused(&self, arguments: &str) -> String {
        let (exit_code, output) = self.attempt(arguments);
        assert_eq!(exit_code, 1, "{arguments}: {output}");
        output
    }

    /// What a command prints with `--json`, whatever its exit code.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        let (_, output) = self.attempt(&format!("{arguments} --json"));
        let first = serde_json::Deserializer::from_str(&output)
            .into_iter()
            .next();
        first
            .and_then(Result::ok)
            .unwrap_or_else(|| panic!("{arguments}: {output}"))
    }

    /// The value of one of the stack's `Parameters`, `Outputs` or `Tags`.
    pub fn described(&self, section: &str, name: &str) -> String {
        let reply = aws(
            "cloudformation",
            "describe_stacks",
            json!({"StackName": self.stack}),
        );
        let prefix = if section == "Tags" {
            ""
        } else {
            section.trim_end_matches('s')
        };
        let mut pairs = reply["Stacks"][0][section].list().iter();
        let pair = pairs.find(|pair| pair[format!("{prefix}Key")] == name);
        pair.map_or("", |pair| pair[format!("{prefix}Value")].text())
            .into()
    }

    /// Waits for a condition. If it never holds, the failure shows the stack's runs and logs.
    #[track_caller]
    pub fn eventually(&self, what: &str, mut holds: impl FnMut() -> bool) {
        for _ in 0..WAIT_SECONDS {
            if holds() {
                return;
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        panic!(
            "waited in vain for {what}:\n{}{}",
            self.attempt("runs").1,
            self.attempt("logs").1
        );
    }
}

fn in_account() -> Deployment {
    let mut deployment = Deployment::new(json!({}));
    deployment.variables = vec![("AWS_ENDPOINT_URL", LAB.ministack_url())];
    deployment.remove("log");
    deployment
}

/// Makes a call in the account, which must succeed, and gives its reply.
#[track_caller]
pub fn aws(service: &str, method: &str, input: Value) -> Value {
    let mut python = Command::new(LAB.programs.with_file_name("ministack").join("bin/python"));
    python
        .args(["-c", CALL_WITH_BOTOCORE, service, method])
        .env_clear()
        .envs(AWS_VARIABLES)
        .env("AWS_ENDPOINT_URL", LAB.ministack_url());
    let output = output_of(&mut python, &input.to_string());
    assert!(
        output.status.success(),
        "{service} {method}: {}",
        text(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Puts an event on the default bus.
pub fn put_event(source: &str, detail: Value) {
    let entry = json!({"Source": source, "DetailType": "Test", "Detail": detail.to_string()});
    aws("events", "put_events", json!({"Entries": [entry]}));
}

/// Waits until a stack is at rest, and gives its status.
pub fn settled(stack_id: &str) -> String {
    loop {
        let reply = aws(
            "cloudformation",
            "describe_stacks",
            json!({"StackName": stack_id}),
        );
        let status = reply["Stacks"][0]["StackStatus"].text();
        if !status.ends_with("_IN_PROGRESS") {
            return status.into();
        }
    }
}
