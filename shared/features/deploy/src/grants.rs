//! The roles, secrets, parameters and objects that a module names, as ARNs for the functions'
//! policies.

use std::collections::{BTreeMap, BTreeSet};

use kubefn_api::aws_grant::Right;
use kubefn_api::reference::Source;
use kubefn_api::source;
use kubefn_module::spec::ModuleSpec;

use crate::Parameters;

/// `arn:partition:service:region:account:resource`. What follows is a parameter's version.
const PARTS_OF_ARN: usize = 6;
/// Secrets Manager ends each secret's ARN with a dash and six characters of its own.
const ANY_SECRET_SUFFIX: &str = "-??????";

/// Where a name that is not an ARN is looked for.
pub struct Account<'a> {
    pub partition: &'a str,
    pub region: &'a str,
    pub id: &'a str,
}

/// What an ARN is needed for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    ClusterRole,
    ClusterSecret,
    Source,
    Reference,
    /// One of the lists of the module's `aws`.
    Script(Right),
    /// What goes with [`Right::Scale`], and cannot be narrowed to a resource.
    Describe,
}

/// What a module needs.
#[derive(Default)]
pub struct Grants(pub BTreeMap<Purpose, BTreeSet<String>>);

impl Purpose {
    /// The template's parameter in which the stack's owner can name more, with commas between.
    fn parameter(self) -> Option<&'static str> {
        match self {
            Self::ClusterRole => Some("ClusterRoleArns"),
            Self::ClusterSecret => Some("ClusterSecretArns"),
            Self::Source => Some("SourceArns"),
            Self::Reference => Some("ReferenceArns"),
            Self::Script(_) | Self::Describe => None,
        }
    }

    /// What the functions may do with such a resource.
    pub fn actions(self) -> &'static [&'static str] {
        match self {
            Self::ClusterRole => &["sts:AssumeRole"],
            Self::ClusterSecret => &["secretsmanager:GetSecretValue"],
            Self::Source | Self::Script(Right::Read) => &["s3:GetObject"],
            Self::Script(Right::Write) => &["s3:PutObject"],
            Self::Script(Right::Publish) => &["sns:Publish"],
            Self::Script(Right::Send) => &["sqs:SendMessage"],
            Self::Script(Right::Scale) => &[
                "autoscaling:SetDesiredCapacity",
                "autoscaling:TerminateInstanceInAutoScalingGroup",
            ],
            Self::Describe => &[
                "autoscaling:DescribeAutoScalingGroups",
                "ec2:DescribeInstances",
            ],
            Self::Reference => &["secretsmanager:GetSecretValue", "ssm:GetParameter"],
        }
    }
}

impl Grants {
    /// Those of a module whose files have these references.
    pub fn of(module: &ModuleSpec, references: &[Source], account: &Account) -> Self {
        let mut grants = Self::default();
        for cluster in module.all_clusters() {
            // A cluster that has a role has its secret read by that role, and not by ours.
            if let Some(role) = &cluster.role_arn {
                grants.add(Purpose::ClusterRole, [role.clone()]);
            } else if let Some(secret) = &cluster.secret {
                let arns = account.secret_arns(secret, cluster.region.as_deref());
                grants.add(Purpose::ClusterSecret, arns);
            }
        }
        for source in references {
            let arns = match source {
                Source::Secret { id, .. } => account.secret_arns(id, None),
                Source::Parameter(name) => vec![account.parameter_arn(name)],
            };
            grants.add(Purpose::Reference, arns);
        }
        for (_, command) in module.commands() {
            if let Some(source::Source::S3 { url, .. }) = command.program.source()
                && let Some(object) = url.strip_prefix("s3://")
            {
                let arn = format!("arn:{}:s3:::{object}", account.partition);
                grants.add(Purpose::Source, [arn]);
            }
        }
        for right in Right::ALL {
            let entries = module.aws.entries(right).iter();
            grants.add(
                Purpose::Script(right),
                entries.map(|entry| account.granted_arn(right, entry)),
            );
        }
        if !module.aws.auto_scaling_groups.is_empty() {
            grants.add(Purpose::Describe, ["*".to_owned()]);
        }
        grants
    }

    fn add(&mut self, purpose: Purpose, arns: impl IntoIterator<Item = String>) {
        self.0.entry(purpose).or_default().extend(arns);
    }

    /// Whether any of the ARNs is one of this service's.
    pub fn uses(&self, service: &str) -> bool {
        let mut arns = self.0.values().flatten();
        arns.any(|arn| arn.split(':').nth(2) == Some(service))
    }

    /// Takes these ARNs out of the parameters, where the first release kept a module's too.
    pub fn remove_from(&self, parameters: &mut Parameters) {
        for (purpose, arns) in &self.0 {
            if let Some(list) = purpose
                .parameter()
                .and_then(|name| parameters.get_mut(name))
            {
                let others: Vec<&str> =
                    list.split(',').filter(|arn| !arns.contains(*arn)).collect();
                *list = others.join(",");
            }
        }
    }
}

impl Account<'_> {
    /// Whichever account and region the stack is made in.
    pub const OF_STACK: Self = Self {
        partition: "${AWS::Partition}",
        region: "${AWS::Region}",
        id: "${AWS::AccountId}",
    };

    fn granted_arn(&self, right: Right, entry: &str) -> String {
        match right {
            Right::Read | Right::Write => {
                entry.replacen("s3://", &format!("arn:{}:s3:::", self.partition), 1)
            }
            Right::Publish | Right::Send => entry.into(),
            Right::Scale => {
                let group = format!("autoScalingGroup:*:autoScalingGroupName/{entry}");
                self.arn("autoscaling", self.region, &group)
            }
        }
    }

    fn secret_arns(&self, id: &str, region: Option<&str>) -> Vec<String> {
        // An ARN may be given with its suffix or without it.
        if id.starts_with("arn:") {
            return vec![id.into(), format!("{id}{ANY_SECRET_SUFFIX}")];
        }
        let region = region.unwrap_or(self.region);
        let resource = format!("secret:{id}{ANY_SECRET_SUFFIX}");
        vec![self.arn("secretsmanager", region, &resource)]
    }

    /// A policy names a parameter without the `:version` that a reference may have.
    fn parameter_arn(&self, reference: &str) -> String {
        if reference.starts_with("arn:") {
            let parts: Vec<&str> = reference.split(':').take(PARTS_OF_ARN).collect();
            return parts.join(":");
        }
        let name = match reference.split_once(':') {
            Some((name, _version)) => name,
            None => reference,
        };
        let resource = format!("parameter/{}", name.trim_start_matches('/'));
        // AWS's public parameters belong to no account.
        if name.starts_with("/aws/service/") {
            return format!("arn:{}:ssm:{}::{resource}", self.partition, self.region);
        }
        self.arn("ssm", self.region, &resource)
    }

    fn arn(&self, service: &str, region: &str, resource: &str) -> String {
        format!(
            "arn:{}:{service}:{region}:{}:{resource}",
            self.partition, self.id
        )
    }
}
