//! Choosing objects by namespace, name, labels and annotations. Admission rules and watches use
//! the same fields for it.
//!
//! The doc comments of the types that derive `JsonSchema` are published in the module's schema.

use std::collections::BTreeMap;
use std::fmt;

use kubefn_formats::text::is_dns_label;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::object::{Fields, is_terminating};
use crate::selector::{self, Selector};

/// No name has these characters, so whoever writes one meant a pattern.
const PATTERN_CHARACTERS: [char; 5] = ['*', '^', '$', '|', '['];

/// Why conditions cannot be used as they are written.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0:.100} is no name. For a pattern, use {{regex: ...}}")]
    PatternAsName(String),
    #[error(transparent)]
    Regex(#[from] regex::Error),
    #[error("{0:.100} is no namespace's name")]
    InvalidNamespace(String),
    #[error(transparent)]
    Selector(#[from] selector::Error),
    #[error("an empty `namespaces` or `names` matches nothing")]
    EmptyList,
}

/// A name, or `{regex: ...}`, which must match the whole name.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "NameSpec")]
pub enum Name {
    Exact(String),
    Regex(#[schemars(with = "String")] Regex),
}

// A `Name` as a module writes it.
#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a name, or {regex: ...}"
)]
enum NameSpec {
    Exact(String),
    Regex {
        /// A regular expression that the whole name must match.
        regex: String,
    },
}

impl TryFrom<NameSpec> for Name {
    type Error = Error;

    fn try_from(spec: NameSpec) -> Result<Self, Error> {
        match spec {
            NameSpec::Exact(name) if name.contains(PATTERN_CHARACTERS) => {
                Err(Error::PatternAsName(name))
            }
            NameSpec::Exact(name) => Ok(Self::Exact(name)),
            NameSpec::Regex { regex } => {
                // It must be valid alone, or a stray `)` could break out of the anchors.
                Regex::new(&regex)?;
                Ok(Self::Regex(Regex::new(&format!("^(?:{regex})$"))?))
            }
        }
    }
}

impl Name {
    /// Whether this is the name, or matches the whole of it.
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == name,
            Self::Regex(regex) => regex.is_match(name),
        }
    }

    /// The name, unless this is a pattern.
    pub fn exact(&self) -> Option<&str> {
        match self {
            Self::Exact(name) => Some(name),
            Self::Regex(_) => None,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exact(name) => formatter.write_str(name),
            Self::Regex(regex) => formatter.write_str(regex.as_str()),
        }
    }
}

/// A selector such as `team=shop,!trial`, or a map of exact values.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "MetadataSelectorSpec")]
#[schemars(rename = "Marks")]
pub struct MetadataSelector(#[schemars(with = "String")] pub Selector);

// A `MetadataSelector` as a module writes it.
#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a selector such as `team=shop`, or a map of texts"
)]
#[schemars(rename = "MarksSpec")]
enum MetadataSelectorSpec {
    Selector(String),
    Exact(BTreeMap<String, String>),
}

impl TryFrom<MetadataSelectorSpec> for MetadataSelector {
    type Error = selector::Error;

    fn try_from(spec: MetadataSelectorSpec) -> Result<Self, selector::Error> {
        let selector = match spec {
            MetadataSelectorSpec::Selector(text) => Selector::parse(&text)?,
            MetadataSelectorSpec::Exact(values) => {
                Selector::from_object(&json!({"matchLabels": values}))?
            }
        };
        Ok(Self(selector))
    }
}

/// The parts of an object that conditions look at, found once for any number of conditions.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// A Namespace counts as being in itself. Any other cluster-scoped object is in none.
    pub namespace: Option<&'a str>,
    /// The object's name, which is empty while only `generateName` is set.
    pub name: &'a str,
    labels: &'a Value,
    annotations: &'a Value,
    is_deleting: bool,
}

impl<'a> Candidate<'a> {
    /// Reads an object's metadata.
    pub fn of(object: &'a Value) -> Self {
        let is_namespace = object.api_version() == "v1" && object.kind() == "Namespace";
        let namespace = if is_namespace {
            Some(object.name())
        } else {
            object.namespace()
        };
        let metadata = &object["metadata"];
        Self {
            namespace,
            name: object.name(),
            labels: &metadata["labels"],
            annotations: &metadata["annotations"],
            is_deleting: is_terminating(object),
        }
    }

    /// Takes the namespace and the name from a request, which may have them when its object does
    /// not. What the request lacks stays as the object has it.
    pub fn or_named(mut self, namespace: Option<&'a str>, name: &'a str) -> Self {
        if namespace.is_some() {
            self.namespace = namespace;
        }
        if !name.is_empty() {
            self.name = name;
        }
        self
    }

    /// Whether the object is in one of these namespaces.
    pub fn is_in(&self, namespaces: &[Name]) -> bool {
        self.namespace
            .is_some_and(|namespace| any_matches(namespaces, namespace))
    }
}

fn any_matches(wanted: &[Name], name: &str) -> bool {
    wanted.iter().any(|wanted| wanted.matches(name))
}

/// What an object must be like. Every condition that is given must hold.
pub struct Conditions<'a> {
    /// It is in one of these namespaces.
    pub namespaces: Option<&'a [Name]>,
    /// It is in none of these.
    pub ignore_namespaces: &'a [Name],
    /// It has one of these names.
    pub names: Option<&'a [Name]>,
    /// Its labels match.
    pub labels: Option<&'a MetadataSelector>,
    /// Its annotations match.
    pub annotations: Option<&'a MetadataSelector>,
    /// It is being deleted, or it is not.
    pub deleting: Option<bool>,
}

impl Conditions<'_> {
    /// Whether the object meets every condition.
    pub fn hold_for(&self, candidate: &Candidate) -> bool {
        if let Some(namespaces) = self.namespaces
            && !candidate.is_in(namespaces)
        {
            return false;
        }
        if candidate.is_in(self.ignore_namespaces) {
            return false;
        }
        if let Some(names) = self.names
            && !any_matches(names, candidate.name)
        {
            return false;
        }
        if let Some(MetadataSelector(selector)) = self.labels
            && !selector.matches(candidate.labels)
        {
            return false;
        }
        if let Some(MetadataSelector(selector)) = self.annotations
            && !selector.matches(candidate.annotations)
        {
            return false;
        }
        self.deleting
            .is_none_or(|deleting| deleting == candidate.is_deleting)
    }

    /// Refuses conditions that no object can meet, or that the API server would not accept.
    pub fn validate(&self) -> Result<(), Error> {
        let included = self.namespaces.into_iter().flatten();
        for namespace in included.chain(self.ignore_namespaces) {
            if let Some(name) = namespace.exact()
                && !is_dns_label(name)
            {
                return Err(Error::InvalidNamespace(name.into()));
            }
        }
        // A map can hold keys and values that no label may have. The text form refuses them.
        if let Some(MetadataSelector(selector)) = self.labels {
            Selector::parse(&selector.to_string())?;
        }
        if matches!(self.namespaces, Some([])) || matches!(self.names, Some([])) {
            return Err(Error::EmptyList);
        }
        Ok(())
    }
}
