//! Who is compared in `peers`, and how each is started and asked for the same work.
//!
//! Each contender has a namespace of its own, so that none meets another's objects.

use std::process::Command;
use std::time::Duration;

use kubefn_k8s::object::Fields;
use kubefn_lab::{Answer, Api, BUCKET, Function, Message};
use serde_json::{Value, json};

use crate::objects::{config_map, manifests};
use crate::stage::{Stage, repository};
use crate::timing::timed;

/// The role that is assumed for EKS.
const ROLE: &str = "arn:aws:iam::123456789012:role/bench";
const PRUNE_LABEL: &str = "aws.cdk.eks/prune-c8";

const ASSUME_ROLE_RESPONSE: &str = "<AssumeRoleResponse><AssumeRoleResult><Credentials>\
    <AccessKeyId>ASIADUMMY</AccessKeyId>\
    <SecretAccessKey>dummy</SecretAccessKey>\
    <SessionToken>dummy</SessionToken>\
    <Expiration>2099-01-01T00:00:00Z</Expiration>\
    </Credentials></AssumeRoleResult></AssumeRoleResponse>";
const CALLER_IDENTITY_RESPONSE: &str = "<GetCallerIdentityResponse><GetCallerIdentityResult>\
    <Account>123456789012</Account>\
    </GetCallerIdentityResult></GetCallerIdentityResponse>";

/// Work that kubefn and one peer are both asked for.
#[derive(Clone, Copy)]
pub enum Job {
    /// One `kubectl get`.
    Get,
    /// A bash script of so many.
    GetsInBash(usize),
    /// A client-side apply of so many objects.
    Apply(usize),
    /// A server-side apply of so many objects.
    ServerSideApply(usize),
    /// CloudFormation's Update of one of the CDK's manifests, with so many objects.
    CdkManifest(usize),
    /// The same with a prune label.
    CdkPrunedManifest(usize),
}

/// Whom kubefn is compared with.
#[derive(Clone, Copy, PartialEq)]
pub enum Peer {
    /// A handler that starts the real kubectl.
    Python,
    /// The CDK's kubectl provider.
    Cdk,
}

impl Job {
    /// The peer that takes its event.
    pub fn peer(self) -> Peer {
        match self {
            Self::CdkManifest(_) | Self::CdkPrunedManifest(_) => Peer::Cdk,
            _ => Peer::Python,
        }
    }
}

/// The lab, with a stand-in for AWS.
pub struct Contenders<'a> {
    stage: &'a Stage,
    /// The stand-in's URL.
    aws: String,
}

/// One side of one case.
pub struct Contender<'a> {
    contenders: &'a Contenders<'a>,
    is_kubefn: bool,
    job: Job,
    namespace: String,
    /// What tells its custom resource from the others.
    physical_id: String,
}

impl<'a> Contenders<'a> {
    /// Starts the stand-in for AWS.
    pub fn new(stage: &'a Stage) -> Self {
        Self {
            stage,
            aws: start_aws_stand_in(stage),
        }
    }

    /// kubefn, and the job's peer.
    pub fn for_job(&self, job: Job) -> (Contender<'_>, Contender<'_>) {
        let contender = |is_kubefn| Contender {
            contenders: self,
            is_kubefn,
            job,
            namespace: self.stage.lab.namespace().unwrap(),
            physical_id: format!("kubefn-{:020x}", fastrand::u64(..)),
        };
        (contender(true), contender(false))
    }

    /// A trial that sends only the requests that a job of Python's needs, one after another.
    ///
    /// A bash script must also start some program for each call, so its trial starts an empty one.
    pub fn bare_requests(&self, job: Job) -> impl FnMut() -> Duration {
        let namespace = self.stage.lab.namespace().unwrap();
        let mut api = self.stage.lab.api().unwrap();
        move || match job {
            Job::Get => timed(|| get(&mut api, &namespace)),
            Job::GetsInBash(count) => timed(|| {
                for _ in 0..count {
                    start_empty_program();
                    get(&mut api, &namespace);
                }
            }),
            Job::Apply(count) => time_applies(&mut api, &namespace, count, apply_client_side),
            Job::ServerSideApply(count) => {
                time_applies(&mut api, &namespace, count, apply_server_side)
            }
            Job::CdkManifest(_) | Job::CdkPrunedManifest(_) => unreachable!("it has no bare form"),
        }
    }
}

impl Contender<'_> {
    /// Starts a new process of it. kubefn has a store, as the template gives it.
    pub fn start(&self) -> Function {
        let Contenders { stage, aws } = self.contenders;
        let peer = self.job.peer();
        if !self.is_kubefn {
            return start_python_runtime(stage, aws, peer);
        }
        let variables = [
            ("AWS_ENDPOINT_URL", aws.as_str()),
            ("AWS_ENDPOINT_URL_S3", &stage.lab.minio_url()),
            ("KUBEFN_STORE", &format!("s3://{BUCKET}/peers")),
        ];
        match peer {
            Peer::Python => stage.function("run", &variables),
            Peer::Cdk => stage.function("stack", &variables),
        }
    }

    /// A new event. If it applies objects, each has a value that it has not had before.
    pub fn event(&self) -> Value {
        let namespace = &self.namespace;
        let get = format!("get sa default -n {namespace} -o json");
        let mut event = match self.job {
            Job::Get => json!({"kubectl": get}),
            Job::GetsInBash(count) => {
                json!({"shell": format!("for i in $(seq {count}); do kubectl {get}; done")})
            }
            Job::Apply(count) => {
                json!({"kubectl": "apply -f -", "stdin": manifests(namespace, count)})
            }
            Job::ServerSideApply(count) => json!({
                "kubectl": "apply --server-side --force-conflicts -f -",
                "stdin": manifests(namespace, count),
            }),
            Job::CdkManifest(count) => return self.update_event(count, None),
            Job::CdkPrunedManifest(count) => return self.update_event(count, Some(PRUNE_LABEL)),
        };
        event["cluster"] = self.contenders.stage.cluster();
        event
    }

    fn update_event(&self, count: usize, prune_label: Option<&str>) -> Value {
        let mut objects: Vec<Value> = (0..count)
            .map(|index| config_map(&self.namespace, index))
            .collect();
        let mut properties = json!({"ClusterName": "lab", "RoleArn": ROLE});
        if let Some(prefix) = prune_label {
            let label = format!("{prefix}{}", self.namespace);
            for object in &mut objects {
                object.set(&["metadata", "labels", &label], "");
            }
            properties["PruneLabel"] = label.into();
        }
        properties["Manifest"] = json!(objects).to_string().into();
        json!({
            "RequestType": "Update",
            "ResponseURL": self.contenders.aws,
            "StackId": "s",
            "RequestId": fastrand::u64(..).to_string(),
            "LogicalResourceId": "Bench",
            "PhysicalResourceId": self.physical_id,
            "ResourceType": "Custom::AWSCDK-EKS-KubernetesResource",
            "ResourceProperties": properties,
        })
    }

    /// Fails unless all was printed that the event asks for, or all was written.
    pub fn check(&self, event: &Value, answer: &Answer) {
        assert!(!answer.failed, "{:.1000}", answer.body.to_string());
        let printed = answer.body["stdout"]
            .text()
            .matches("ServiceAccount")
            .count();
        match self.job {
            Job::Get => assert_eq!(printed, 1),
            Job::GetsInBash(count) => assert_eq!(printed, count),
            Job::Apply(count)
            | Job::ServerSideApply(count)
            | Job::CdkManifest(count)
            | Job::CdkPrunedManifest(count) => {
                assert_eq!(self.objects_written_by(event), count, "{}", answer.body);
            }
        }
    }

    fn objects_written_by(&self, event: &Value) -> usize {
        let path = format!(
            "/api/v1/namespaces/{}/configmaps?labelSelector=set",
            self.namespace
        );
        let list = self.contenders.stage.lab.api().unwrap().get(&path).unwrap();
        let event = event.to_string();
        let values = list["items"]
            .list()
            .iter()
            .map(|object| object["data"]["v"].text());
        values.filter(|value| event.contains(value)).count()
    }
}

fn start_python_runtime(stage: &Stage, aws: &str, peer: Peer) -> Function {
    let peers = stage.peers.display();
    let path = format!("{peers}/opt/kubectl:{peers}/opt/awscli:/usr/bin:/bin");
    let python_path = format!("{peers}/kubectl-handler");
    let variables = [
        ("PATH", path.as_str()),
        ("PYTHONPATH", &python_path),
        // kubectl's cache of the cluster's types is here, and so is warm even in a cold start.
        ("HOME", stage.lab.directory.to_str().unwrap()),
        // The CDK's provider writes its files here, in place of /tmp.
        ("TEST_OUTDIR", "."),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL", aws),
    ];
    let handler = match peer {
        Peer::Python => "kubectl",
        Peer::Cdk => "cdk",
    };
    let runtime = repository().join("tests/benches/peers/runtime.py");
    Function::start(&runtime, handler, &variables).unwrap()
}

fn get(api: &mut Api, namespace: &str) {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default");
    let (status, _) = api.send("GET", &path, None).unwrap();
    assert_eq!(status, 200);
}

fn start_empty_program() {
    assert!(Command::new("/bin/true").status().unwrap().success());
}

fn time_applies(
    api: &mut Api,
    namespace: &str,
    count: usize,
    apply: fn(&mut Api, &str, &str),
) -> Duration {
    let mut objects = Vec::new();
    for index in 0..count {
        let path = format!("/api/v1/namespaces/{namespace}/configmaps/c{index}");
        objects.push((path, config_map(namespace, index).to_string()));
    }
    timed(|| {
        for (path, body) in &objects {
            apply(api, path, body);
        }
    })
}

/// Reads the object first, as a client-side apply must, and then patches or creates it.
fn apply_client_side(api: &mut Api, path: &str, body: &str) {
    let (status, _) = api.send("GET", path, None).unwrap();
    if status == 200 {
        let target = format!("{path}?fieldManager=bare");
        patch(api, &target, "application/strategic-merge-patch+json", body);
    } else {
        apply_server_side(api, path, body);
    }
}

fn apply_server_side(api: &mut Api, path: &str, body: &str) {
    let target = format!("{path}?fieldManager=bare&force=true");
    patch(api, &target, "application/apply-patch+yaml", body);
}

fn patch(api: &mut Api, target: &str, content_type: &str, body: &str) {
    let (status, _) = api.send_text("PATCH", target, content_type, body).unwrap();
    assert!(status < 300);
}

/// Stands in for EKS, STS and CloudFormation's bucket, each answering at once. Gives its URL.
fn start_aws_stand_in(stage: &Stage) -> String {
    let kubeconfig = stage.lab.kubeconfig();
    let lab = &kubeconfig["clusters"][0]["cluster"];
    let described_cluster = json!({
        "cluster": {
            "name": "lab",
            "arn": "arn:aws:eks:us-east-1:123456789012:cluster/lab",
            "status": "ACTIVE",
            "endpoint": lab["server"],
            "certificateAuthority": {"data": lab["certificate-authority-data"]},
        },
    });
    let url = kubefn_lab::serve(move |request| {
        // Only the reply to CloudFormation says why a round has failed.
        let sent = String::from_utf8_lossy(&request.body);
        assert!(!sent.contains("FAILED"), "{sent}");
        // Only STS is sent a POST, and nobody reads the bucket's reply.
        let body = match request.method() {
            "POST" if sent.contains("GetCallerIdentity") => CALLER_IDENTITY_RESPONSE.into(),
            "POST" => ASSUME_ROLE_RESPONSE.into(),
            _ => described_cluster.to_string(),
        };
        Some(Message::response(200, body))
    });
    url.unwrap()
}
