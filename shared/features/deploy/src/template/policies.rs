//! The managed policies that give the functions what their module names.
//!
//! The ARNs are in the template, since a parameter holds only 4,096 bytes, and in managed policies,
//! since all of a role's own policies together hold only 10,240.

use kubefn_k8s::object::Fields;
use serde_json::{Value, json};

use super::Template;
use crate::grants::{Grants, Purpose};
use crate::{DeployError, Result};

/// A managed policy holds 6,144 bytes, of which its statements' frames take some.
const ARN_BYTES_IN_POLICY: usize = 5000;
/// A role takes ten. That leaves room for the template's own, and for `CommandPolicyArns`.
const MAX_POLICIES: usize = 6;
/// The quotes and the comma around an ARN.
const FRAME_BYTES: usize = 3;

/// The roles but that of `run`, each with the condition under which it exists.
const OPTIONAL_ROLES: [(&str, &str); 3] = [
    ("HasStacks", "StackRole"),
    ("HasSchedules", "ScheduleRole"),
    ("HasEvents", "EventsRole"),
];

impl Template {
    /// Adds the policies, and gives their number. The module's layer waits for them, so that no
    /// function gets a module before its rights.
    pub fn add_grants(&mut self, grants: &Grants) -> Result<usize> {
        let mut ids = Vec::new();
        // An event's sender must not get at what references name, so `run` has no right to it.
        for (prefix, is_for_references) in [("ModuleAccess", false), ("ModuleReferences", true)] {
            let mut arns = Vec::new();
            for (purpose, of_purpose) in &grants.0 {
                if (*purpose == Purpose::Reference) == is_for_references {
                    arns.extend(of_purpose.iter().map(|arn| (*purpose, arn.as_str())));
                }
            }
            for (index, part) in split_by_size(&arns).into_iter().enumerate() {
                let id = format!("{prefix}{}", index + 1);
                self.0
                    .set(&["Resources", &id], policy(&part, !is_for_references));
                ids.push(id);
            }
        }
        let count = ids.len();
        if count > MAX_POLICIES {
            return Err(DeployError::TooManyGrants);
        }
        if !ids.is_empty() {
            self.0.set(&["Resources", "Module", "DependsOn"], ids);
        }
        Ok(count)
    }
}

type Grant<'a> = (Purpose, &'a str);

fn split_by_size<'a>(grants: &[Grant<'a>]) -> Vec<Vec<Grant<'a>>> {
    let mut parts: Vec<Vec<Grant>> = Vec::new();
    let mut room = 0;
    for grant in grants {
        let bytes = grant.1.len() + FRAME_BYTES;
        match parts.last_mut() {
            Some(part) if bytes <= room => part.push(*grant),
            _ => {
                parts.push(vec![*grant]);
                room = ARN_BYTES_IN_POLICY;
            }
        }
        room = room.saturating_sub(bytes);
    }
    parts
}

fn policy(grants: &[Grant<'_>], is_for_run_too: bool) -> Value {
    let mut statements = Vec::new();
    for alike in grants.chunk_by(|one, next| one.0 == next.0) {
        let arns: Vec<Value> = alike.iter().map(|(_, arn)| in_template(arn)).collect();
        let actions = alike[0].0.actions();
        statements.push(json!({"Effect": "Allow", "Action": actions, "Resource": arns}));
    }
    let mut roles = Vec::from_iter(is_for_run_too.then(|| json!({"Ref": "RunRole"})));
    for (condition, role) in OPTIONAL_ROLES {
        roles.push(json!({"Fn::If": [condition, {"Ref": role}, {"Ref": "AWS::NoValue"}]}));
    }
    json!({
        "Type": "AWS::IAM::ManagedPolicy",
        "Properties": {
            "Roles": roles,
            "PolicyDocument": {"Version": "2012-10-17", "Statement": statements},
        },
    })
}

/// An ARN, in which CloudFormation is to fill in its own pseudo parameters and nothing else.
fn in_template(arn: &str) -> Value {
    if !arn.contains("${AWS::") {
        return arn.into();
    }
    let literal = arn.replace("${", "${!");
    json!({"Fn::Sub": literal.replace("${!AWS::", "${AWS::")})
}
