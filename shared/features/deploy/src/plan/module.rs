//! How one module differs from another. Only names are given, since a value may be private.

use std::collections::{BTreeMap, BTreeSet};

use kubefn_api::faults::FILE_NAME;
use kubefn_formats::yaml;
use kubefn_k8s::object::Fields;
use serde_json::Value;

use super::{Difference, compare};
use crate::layer::Contents;

/// The lists of `kubefn.yaml` whose items have names: each one's path, and the word for an item.
const LISTS: [(&[&str], &str); 5] = [
    (&["schedules"], "schedule"),
    (&["triggers"], "trigger"),
    (&["admission", "rules"], "rule"),
    (&["admission", "sidecars"], "sidecar"),
    (&["interpreters"], "interpreter"),
];

/// Its schedules, triggers, rules and other settings, and then its files.
pub fn differences(old: &Contents, new: &Contents) -> Vec<Difference> {
    let mut differences = compare(&parts_of(old), &parts_of(new), changed_fields);
    differences.extend(compare(&files_of(old), &files_of(new), |_, _| {
        String::new()
    }));
    differences
}

fn parts_of(module: &Contents) -> BTreeMap<String, Value> {
    let mut document = yaml::parse(&module.declaration).unwrap_or_default();
    let mut parts = BTreeMap::new();
    for (path, word) in LISTS {
        for item in document.remove(path).unwrap_or_default().list() {
            let word = if item.get("watch").is_some() {
                "watch"
            } else {
                word
            };
            // An interpreter has no name, and goes by its kind.
            let name = item["name"].as_str().unwrap_or(item.kind());
            parts.insert(format!("{word} {name}"), item.clone());
        }
    }
    for (name, cluster) in document.remove(&["clusters"]).unwrap_or_default().entries() {
        parts.insert(format!("cluster {name}"), cluster.clone());
    }
    for (key, value) in document.entries() {
        let is_empty = value.is_null() || value.as_object().is_some_and(|fields| fields.is_empty());
        if !is_empty {
            parts.insert(format!("the field `{key}`"), value.clone());
        }
    }
    parts
}

fn changed_fields(old: Option<&Value>, new: Option<&Value>) -> String {
    let (Some(old), Some(new)) = (old, new) else {
        return String::new();
    };
    let names = old
        .entries()
        .chain(new.entries())
        .map(|(name, _)| name.as_str());
    let changed: BTreeSet<&str> = names.filter(|name| old[name] != new[name]).collect();
    Vec::from_iter(changed).join(", ")
}

fn files_of(module: &Contents) -> BTreeMap<String, &String> {
    let others = module.digests.iter().filter(|(name, _)| *name != FILE_NAME);
    others
        .map(|(name, digest)| (format!("file {name}"), digest))
        .collect()
}
