//! A module's `admission`: rules, sidecars, and what happens when one fails.
//!
//! The doc comments of these types are also the descriptions in the module's JSON schema.

use std::time::Duration;

use kubefn_api::command::{PositiveDuration, Script};
use kubefn_api::faults::Faults;
use kubefn_k8s::matching::{self, Conditions, MetadataSelector, Name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Phase;
use crate::sidecar::Injection;

/// The API server allows no longer timeout.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Rules and sidecars for the objects that a cluster is sent.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Admission {
    /// What a failed mutator or sidecar does to the request. A failed validator always denies.
    pub on_error: OnError,
    /// Nothing runs for objects in these namespaces.
    pub ignore_namespaces: Vec<Name>,
    /// Record on each object which rules changed it or failed.
    pub status_annotation: bool,
    /// What the API server does when the function cannot be reached.
    pub failure_policy: Option<FailurePolicy>,
    /// How long the API server waits for an answer: 10 s by default.
    pub timeout: Option<PositiveDuration>,
    /// Runs ahead of the rules, on each request.
    pub before: Option<Script>,
    /// Runs after them, and also sees `response`.
    pub after: Option<Script>,
    /// Those that match run in this order.
    pub rules: Vec<Rule>,
    /// Containers and volumes to add to new Pods.
    pub sidecars: Vec<Sidecar>,
}

/// `reject` denies the request. `audit` lets it pass with a warning and an audit annotation, and
/// `ignore` lets it pass in silence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    #[default]
    Reject,
    Audit,
    Ignore,
}

/// A webhook's `failurePolicy`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

/// What a request does to its object.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

/// A script for either phase or both, and the requests that it runs for.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// Leads each of its denials and warnings.
    pub name: String,
    /// The requests that it runs for.
    #[serde(rename = "match")]
    pub filter: Match,
    /// Changes `object`.
    pub mutate: Option<Script>,
    /// Calls `deny` or `warn`.
    pub validate: Option<Script>,
    /// Only warn of what it would deny or change.
    #[serde(default)]
    pub warn_only: bool,
}

/// Which requests are meant. All that is given must hold.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Match {
    /// `Pod`, `Worker.example.com` or `workers.example.com`. Without it, every kind.
    pub kinds: Option<Vec<String>>,
    /// Match requests to these subresources, in place of those to the objects themselves.
    pub subresources: Option<Vec<String>>,
    /// By default CREATE and UPDATE, but only CREATE where a Pod is mutated.
    pub operations: Option<Vec<Operation>>,
    /// Only objects in these namespaces.
    pub namespaces: Option<Vec<Name>>,
    /// No objects in these namespaces.
    pub ignore_namespaces: Vec<Name>,
    /// Only objects with these names.
    pub names: Option<Vec<Name>>,
    /// Only objects with these labels.
    pub labels: Option<MetadataSelector>,
    /// Only objects with these annotations.
    pub annotations: Option<MetadataSelector>,
    /// Only objects that have a deletion timestamp, or only those that have none.
    pub deleting: Option<bool>,
}

/// What is added to each new Pod that matches.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Sidecar {
    /// Names it in messages and in the status annotation.
    pub name: String,
    /// The Pods that get it.
    #[serde(rename = "match")]
    pub filter: Match,
    /// Each may have a `resourcesPolicy` in place of `resources`.
    #[serde(default)]
    containers: Vec<Value>,
    /// One with `restartPolicy: Always` may have a `resourcesPolicy` too.
    #[serde(default)]
    init_containers: Vec<Value>,
    /// The volumes that those containers need.
    #[serde(default)]
    volumes: Vec<Value>,
    /// The three lists above, once they have been checked.
    #[serde(skip)]
    pub injection: Injection,
}

/// What can be found wrong with a `match` without knowing its kinds.
#[derive(Debug, thiserror::Error)]
enum MatchError {
    #[error(
        "{0:.100} is no kind such as Pod or Worker.example.com, nor a subresource such as scale"
    )]
    NotAName(String),
    #[error("an empty list matches nothing")]
    EmptyList,
    #[error(transparent)]
    Conditions(#[from] matching::Error),
}

impl Admission {
    /// Reads the module's `admission`, as far as it can be read.
    pub fn read(mut section: Value, faults: &mut Faults) -> Self {
        let rules = faults.read_items(&mut section, "rules", |item, faults| faults.read(item));
        let sidecars =
            faults.read_items(&mut section, "sidecars", |item, faults| faults.read(item));
        // If the rest cannot be read, its fault is noted, and the defaults let checking go on.
        let mut admission: Self = faults.read(section).unwrap_or_default();
        admission.rules = rules;
        admission.sidecars = sidecars;

        if let Some(PositiveDuration(timeout)) = admission.timeout
            && (timeout > LONGEST_TIMEOUT || timeout.subsec_nanos() > 0)
        {
            faults.add(&["timeout"], "must be 1 to 30 whole seconds");
        }
        for rule in &admission.rules {
            faults.within(&["rules", &rule.name], |faults| rule.check(faults));
        }
        for sidecar in &mut admission.sidecars {
            let place = ["sidecars", &sidecar.name];
            sidecar.injection = faults.within(&place, |faults| sidecar.read_injection(faults));
        }
        let rule_names = admission.rules.iter().map(|rule| rule.name.as_str());
        faults.check_names("rules", rule_names);
        let sidecars = admission.sidecars.iter();
        faults.check_names("sidecars", sidecars.map(|sidecar| sidecar.name.as_str()));
        admission
    }

    /// Whether there is anything for a webhook to do.
    pub fn is_used(&self) -> bool {
        !self.rules.is_empty() || !self.sidecars.is_empty()
    }

    /// Each script, with its place in the module.
    pub fn scripts(&self) -> Vec<(Vec<&str>, &Script)> {
        let mut scripts = Vec::new();
        for (key, hook) in [("before", &self.before), ("after", &self.after)] {
            if let Some(script) = hook {
                scripts.push((vec!["admission", key], script));
            }
        }
        for rule in &self.rules {
            for (key, script) in [("mutate", &rule.mutate), ("validate", &rule.validate)] {
                if let Some(script) = script {
                    scripts.push((vec!["admission", "rules", &rule.name, key], script));
                }
            }
        }
        scripts
    }
}

impl Operation {
    /// Whether it stores an object. Only then can a webhook change that object.
    pub fn writes_object(self) -> bool {
        matches!(self, Self::Create | Self::Update)
    }
}

impl Rule {
    /// Its script for this phase, if it has one.
    pub fn script(&self, phase: Phase) -> Option<&Script> {
        match phase {
            Phase::Mutate => self.mutate.as_ref(),
            Phase::Validate => self.validate.as_ref(),
        }
    }

    fn check(&self, faults: &mut Faults) {
        let has_script = self.mutate.is_some() || self.validate.is_some();
        let has_unreadable_script = faults.has("mutate") || faults.has("validate");
        if !has_script && !has_unreadable_script {
            faults.add(&[], "needs `mutate` or `validate`");
        }
        faults.note(&["match"], self.filter.validate());
    }
}

impl Sidecar {
    fn read_injection(&self, faults: &mut Faults) -> Injection {
        faults.note(&["match"], self.filter.validate());
        if !self.filter.names_only_new_pods() {
            faults.add(&["match"], "a sidecar is added only when a Pod is created");
        }
        Injection::read(
            &self.containers,
            &self.init_containers,
            &self.volumes,
            faults,
        )
    }
}

impl Match {
    /// The part that is about the object, and not about the type of request.
    pub fn conditions(&self) -> Conditions<'_> {
        Conditions {
            namespaces: self.namespaces.as_deref(),
            ignore_namespaces: &self.ignore_namespaces,
            names: self.names.as_deref(),
            labels: self.labels.as_ref(),
            annotations: self.annotations.as_ref(),
            deleting: self.deleting,
        }
    }

    /// Whether it names no kind but Pod, no subresource, and no operation but CREATE.
    fn names_only_new_pods(&self) -> bool {
        let operations = self.operations.as_deref();
        self.kinds.as_ref().is_none_or(|kinds| kinds == &["Pod"])
            && self.subresources.is_none()
            && operations.is_none_or(|operations| operations == [Operation::Create])
    }

    fn validate(&self) -> Result<(), MatchError> {
        for word in self.kinds.iter().chain(&self.subresources).flatten() {
            if !is_name_or_wildcard(word) {
                return Err(MatchError::NotAName(word.clone()));
            }
        }
        if self.kinds.as_ref().is_some_and(Vec::is_empty)
            || self.subresources.as_ref().is_some_and(Vec::is_empty)
            || self.operations.as_ref().is_some_and(Vec::is_empty)
        {
            return Err(MatchError::EmptyList);
        }
        Ok(self.conditions().validate()?)
    }
}

fn is_name_or_wildcard(word: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'-';
    word == "*" || (!word.is_empty() && word.bytes().all(is_allowed))
}
