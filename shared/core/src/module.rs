//! `kubefn.yaml`: what a team's module declares.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::command::ClusterSpec;
use crate::{json, text, yaml};

pub const FILE_NAME: &str = "kubefn.yaml";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModuleSpec {
    pub name: String,
    #[serde(default)]
    pub clusters: BTreeMap<String, ClusterSpec>,
    /// All that rhai and kubectl commands may fetch from.
    #[serde(default)]
    pub hosts: Vec<String>,
}

impl ModuleSpec {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        match yaml::parse(&text::decode(bytes)?).map_err(|error| error.to_string())? {
            document if document.is_object() => json::typed(json::without_nulls(document)),
            other => Err(format!("expected a map with at least a `name`, found {}", json::type_name(&other))),
        }
    }
}
