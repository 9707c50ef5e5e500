//! What a stack's roles may do, wherever in the template that is said.

use std::collections::{BTreeMap, BTreeSet};

use kubefn_k8s::object::Fields;
use serde_json::Value;

use super::{Action, Difference};
use crate::template::Resources;

/// One action of one role on one resource.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Right {
    /// The role's logical id.
    role: String,
    /// Such as `may` or `may not`.
    verb: &'static str,
    action: String,
    /// With the statement's condition, if it has one.
    resource: String,
}

/// The rights that are gained, and then those that are lost.
pub fn differences(old: &Resources, new: &Resources) -> Vec<Difference> {
    let (old, new) = (rights_in(old), rights_in(new));
    let mut differences = grouped(Action::Add, new.difference(&old));
    differences.extend(grouped(Action::Remove, old.difference(&new)));
    differences
}

/// One line for the roles that have the same actions on a resource.
fn grouped<'a>(action: Action, rights: impl Iterator<Item = &'a Right>) -> Vec<Difference> {
    let mut actions: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for right in rights {
        let key = (&right.resource, right.verb, right.role.as_str());
        actions.entry(key).or_default().push(&right.action);
    }
    let mut roles: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for ((resource, verb, role), actions) in actions {
        let detail = format!("{verb} {} on {resource}", actions.join(", "));
        roles.entry(detail).or_default().push(role);
    }
    let to_difference = |(detail, roles): (String, Vec<&str>)| Difference {
        action,
        subject: roles.join(", "),
        detail,
    };
    roles.into_iter().map(to_difference).collect()
}

fn rights_in(resources: &Resources) -> BTreeSet<Right> {
    let mut rights = BTreeSet::new();
    for (id, resource) in resources {
        let properties = &resource.properties;
        match resource.type_name.as_str() {
            "AWS::IAM::Role" => rights.extend(of_role(id, properties, resources)),
            "AWS::IAM::ManagedPolicy" => {
                for role in properties["Roles"].list() {
                    rights.extend(of_policy(id_in(role), properties));
                }
            }
            "AWS::EKS::AccessEntry" => rights.extend(of_access_entry(properties)),
            _ => {}
        }
    }
    rights
}

fn of_role(role: &str, properties: &Value, resources: &Resources) -> Vec<Right> {
    let mut rights = Vec::new();
    for policy in properties["Policies"].list() {
        rights.extend(of_policy(role, policy));
    }
    for arn in properties["ManagedPolicyArns"].list() {
        match resources.get(id_in(arn)) {
            Some(own) => rights.extend(of_policy(role, &own.properties)),
            None => rights.push(Right::new(role, "has", arn.text(), "AWS")),
        }
    }
    if let Some(arn) = properties["PermissionsBoundary"].as_str() {
        rights.push(Right::new(role, "is bounded by", arn, "AWS"));
    }
    rights
}

fn of_policy(role: &str, policy: &Value) -> Vec<Right> {
    let mut rights = Vec::new();
    for statement in policy["PolicyDocument"]["Statement"].list() {
        let verb = if statement["Effect"] == "Allow" {
            "may"
        } else {
            "may not"
        };
        let condition = match statement.get("Condition") {
            Some(condition) => format!(" under the condition {condition}"),
            None => String::new(),
        };
        for action in one_or_many(&statement["Action"]) {
            for resource in one_or_many(&statement["Resource"]) {
                let resource = format!("{}{condition}", resource.text());
                rights.push(Right::new(role, verb, action.text(), &resource));
            }
        }
    }
    rights
}

fn of_access_entry(entry: &Value) -> Vec<Right> {
    let role = id_in(&entry["PrincipalArn"]);
    let cluster = format!("the cluster {}", entry["ClusterName"].text());
    let mut rights = Vec::new();
    for policy in entry["AccessPolicies"].list() {
        let name = policy["PolicyArn"].text().rsplit('/').next().unwrap_or("");
        rights.push(Right::new(role, "has", name, &cluster));
    }
    for group in entry["KubernetesGroups"].list() {
        let group = format!("the group {}", group.text());
        rights.push(Right::new(role, "has", &group, &cluster));
    }
    rights
}

/// The `Name` in `${Name}` or `${Name.Arn}`.
fn id_in(reference: &Value) -> &str {
    let inner = reference
        .text()
        .trim_start_matches("${")
        .trim_end_matches('}');
    inner.trim_end_matches(".Arn")
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(many) => many,
        one => std::slice::from_ref(one),
    }
}

impl Right {
    fn new(role: &str, verb: &'static str, action: &str, resource: &str) -> Self {
        Self {
            role: role.into(),
            verb,
            action: action.into(),
            resource: resource.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_right_is_shown_with_its_condition() {
        let statement = json!({
            "Effect": "Deny",
            "Action": "ec2:*",
            "Resource": "*",
            "Condition": {"Bool": {"a": "true"}},
        });
        let policy = json!({"PolicyDocument": {"Statement": [statement]}});
        let rights = of_policy("Run", &policy);
        assert_eq!(
            grouped(Action::Add, rights.iter())[0].detail,
            r#"may not ec2:* on * under the condition {"Bool":{"a":"true"}}"#
        );
    }
}
